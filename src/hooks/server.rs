//! The viewer's end of the socket: takes each hook into the model, and holds those that await an
//! answer.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use spanwatch_ingest::api::{Inlet, now};
use spanwatch_ingest::formats::hooks::Hook;
use spanwatch_ingest::transport::feed::Feed;
use spanwatch_model::control::{Answer, Hooks};

use super::breakpoints::Breakpoints;
use super::client::LONGEST_STOP;
use super::connections::Incoming;
use super::queue::{Entry, Queue};
use super::socket::{Arrival, Claim, Reply, Request, Status};
use super::{connections, socket};
use crate::control::Desk;
use crate::registry::registry;

/// How often a held hook is told that we are still here, which is also how its going is noticed.
const HEARTBEAT: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
/// A client reads whatever it is sent.
const CLIENT_PATIENCE: Duration = Duration::from_secs(1);
/// How long a prompt is held when the agent shows no dialog meanwhile.
const HIDDEN_DIALOG: Duration = Duration::from_secs(6);
/// The same for a scripted run, which has no dialog to show and would otherwise wait for ever.
const NO_DIALOG: Duration = Duration::from_secs(60);

struct Server {
    status: Status,
    desk: Arc<Desk>,
    queue: Queue,
}

/// Takes the socket now, or else as soon as the viewer that has it quits. The error says why it is
/// not now.
pub fn start(status: Status, desk: Arc<Desk>, inlet: Inlet) -> io::Result<()> {
    let mut feed = Feed::hooks(inlet.clone());
    let queue = Queue::start(move |entry| match entry {
        Entry::Record(record) => feed.add(&record),
        Entry::Notice(text) => inlet.notify(text),
    });
    let server = Arc::new(Server { status, desk, queue });
    let (mut claim, result) = match server.claim() {
        Ok(claim) => (Some(claim), Ok(())),
        Err(error) => (None, Err(error)),
    };
    std::thread::spawn(move || {
        loop {
            if let Some(claim) = &claim {
                // It fails when descriptors run out, which passes.
                connections::serve(&claim.listener, |incoming| server.handle(incoming)).ok();
            }
            std::thread::sleep(RETRY);
            if claim.is_none() {
                claim = server.claim().ok();
            }
        }
    });
    result
}

impl Server {
    fn claim(&self) -> io::Result<Claim> {
        let claim = self.try_claim();
        if claim.is_err() {
            self.desk.set_hooks(Hooks::Unavailable);
        }
        claim
    }

    fn try_claim(&self) -> io::Result<Claim> {
        let claim = socket::claim()?.ok_or_else(|| io::Error::other("another viewer has them"))?;
        let left = Breakpoints::published();
        let notice = left.as_ref().map(inherited_notice);
        self.desk.take_hooks(left.unwrap_or_default())?;
        if let Some(notice) = notice {
            self.queue.notify(notice);
        }
        Ok(claim)
    }

    fn handle(self: &Arc<Self>, incoming: Incoming) {
        match incoming {
            Incoming::Request(Request::Status, stream) => _ = socket::send(&stream, &self.status),
            Incoming::Request(Request::Hook(arrival), stream) => self.take_hook(arrival, stream),
            Incoming::Broken => self.queue.notify("A hook's payload was cut off, and is lost."),
        }
    }

    fn take_hook(self: &Arc<Self>, arrival: Arrival, stream: UnixStream) {
        let Some(hook) = Hook::parse(&arrival.record, registry().tools()) else { return };
        self.desk.set_hooks(Hooks::Heard);
        if let Some(pane) = &arrival.pane
            && !hook.is_codex()
        {
            self.desk.set_pane(hook.session(), pane.clone());
        }
        if !hook.awaits_answer() {
            return self.queue.add_unless_full(arrival.record);
        }
        self.queue.add(arrival.record.clone());
        // macOS refuses these once the client has closed its end, which the first heartbeat then
        // notices.
        stream.set_nonblocking(false).ok();
        stream.set_write_timeout(Some(CLIENT_PATIENCE)).ok();
        let server = self.clone();
        // If there is no thread to be had, the stream closes.
        std::thread::Builder::new().spawn(move || server.hold(&arrival, &stream)).ok();
    }

    /// Closing the stream without a reply hands the prompt back.
    fn hold(&self, arrival: &Arrival, stream: &UnixStream) -> Option<()> {
        let hook = Hook::parse(&arrival.record, registry().tools())?;
        let mut offer = hook.offer()?;
        if !hook.is_stopped() && self.desk.is_served(offer.session) {
            return None;
        }
        let patience = match () {
            () if hook.is_stopped() => Some(LONGEST_STOP),
            () if arrival.is_scripted => Some(NO_DIALOG),
            () => hook.hides_dialog().then_some(HIDDEN_DIALOG),
        };
        offer.deadline = patience.map(|patience| offer.since + patience);
        let (sender, answers) = mpsc::channel();
        let id = self.desk.post(offer, move |answer| drop(sender.send(answer)));
        let answer = loop {
            if self.desk.is_hung()
                || self.desk.is_overdue(id)
                || socket::send(stream, &Reply::Hold).is_err()
            {
                self.desk.withdraw(id, "handed back to the agent");
            }
            match answers.recv_timeout(HEARTBEAT) {
                Ok(answer) => break answer,
                Err(RecvTimeoutError::Disconnected) => break Answer::HandBack,
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        let settled = now();
        let is_sent = socket::send(stream, &Reply::Print(hook.reply(&answer))).is_ok();
        if !is_sent && answer != Answer::HandBack {
            self.queue.notify("The agent had stopped waiting, so your answer was not delivered.");
        }
        self.queue.add(hook.settlement(if is_sent { &answer } else { &Answer::HandBack }, settled));
        Some(())
    }
}

fn inherited_notice(left: &Breakpoints) -> String {
    let mut names = left.patterns.clone();
    names.extend(left.paused.iter().map(|session| format!("a pause of session {session}")));
    format!(
        "Still set from a viewer that died: {}. Remove them here, or quit to lift them all.",
        names.join(", ")
    )
}
