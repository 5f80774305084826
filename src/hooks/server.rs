//! The viewer's end of the socket: takes each hook into the model, and holds those that await an answer.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use spanwatch_ingest::{Feed, Hook, Inlet};
use spanwatch_model::control::{Answer, Hooks};

use super::client::LONGEST_STOP;
use super::socket::{self, Arrival, Claim, Reply, Request, Status};
use crate::control::Desk;
use crate::engine::now;

/// How often a held hook is told that we are still here, which is also how its going is noticed.
const HEARTBEAT: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
/// A client writes as soon as it has connected, and reads whatever it is sent.
const CLIENT_PATIENCE: Duration = Duration::from_secs(1);
/// How long a prompt is held when the agent shows no dialog meanwhile.
const HIDDEN_DIALOG: Duration = Duration::from_secs(6);
/// The same for a scripted run, which has no dialog to show and would otherwise wait for ever.
const NO_DIALOG: Duration = Duration::from_secs(60);
const MOST_QUEUED: usize = 64;

struct Server {
    status: Status,
    desk: Arc<Desk>,
    inlet: Inlet,
    /// The model can be busy for seconds, which a held hook would take for a hung viewer.
    records: SyncSender<String>,
}

/// Takes the socket now, or else as soon as the viewer that has it quits. The error says why it is not now.
pub fn start(status: Status, desk: Arc<Desk>, inlet: Inlet) -> Result<(), String> {
    let (records, queued) = mpsc::sync_channel::<String>(MOST_QUEUED);
    let mut feed = Feed::hooks(inlet.clone());
    std::thread::spawn(move || queued.iter().for_each(|record| feed.add(&record)));
    let server = Arc::new(Server { status, desk, inlet, records });
    let mut claim = server.claim();
    let result = claim.as_ref().map(drop).map_err(String::clone);
    std::thread::spawn(move || {
        loop {
            if let Ok(claim) = &claim {
                // One at a time, which keeps the hooks in the order in which they fired.
                claim.listener.incoming().map_while(Result::ok).for_each(|stream| drop(server.accept(stream)));
            }
            std::thread::sleep(RETRY);
            claim = claim.or_else(|_| server.claim());
        }
    });
    result
}

impl Server {
    fn claim(&self) -> Result<Claim, String> {
        let claimed = socket::claim().and_then(|claim| {
            let claim = claim.ok_or_else(|| io::Error::other("another viewer has them"))?;
            self.desk.set_hooks(Hooks::Listening);
            // This also replaces the breakpoints that an earlier viewer left.
            self.desk.edit_breakpoints(|_| {}).map(|()| claim)
        });
        claimed.map_err(|error| {
            self.desk.set_hooks(Hooks::Unavailable);
            error.to_string()
        })
    }

    fn accept(self: &Arc<Self>, stream: UnixStream) -> io::Result<()> {
        // macOS refuses these once the client has closed its end, but what it wrote can still be read.
        stream.set_read_timeout(Some(CLIENT_PATIENCE)).ok();
        stream.set_write_timeout(Some(CLIENT_PATIENCE)).ok();
        let arrival = match socket::receive(&mut BufReader::new(&stream)) {
            Ok(Request::Status) => return socket::send(&stream, &self.status),
            Ok(Request::Hook(arrival)) => arrival,
            Err(error) => {
                self.inlet.notify("A hook's payload was cut off, and is lost.".into());
                return Err(error);
            }
        };
        let Some(hook) = Hook::parse(&arrival.record) else { return Ok(()) };
        self.desk.set_hooks(Hooks::Heard);
        if let Some(pane) = arrival.pane.clone().filter(|_| !hook.is_codex()) {
            self.desk.set_pane(hook.session(), pane);
        }
        self.record(&arrival.record);
        if hook.awaits_answer() {
            let server = self.clone();
            std::thread::Builder::new().spawn(move || server.hold(&arrival, &stream))?;
        }
        Ok(())
    }

    /// Closing the stream without a reply hands the prompt back.
    fn hold(&self, arrival: &Arrival, stream: &UnixStream) -> Option<()> {
        let hook = Hook::parse(&arrival.record)?;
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
            if self.desk.is_hung() || self.desk.is_overdue(id) || socket::send(stream, &Reply::Hold).is_err() {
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
            self.inlet.notify("The agent had stopped waiting, so your answer was not delivered.".into());
        }
        self.record(&hook.settlement(if is_sent { &answer } else { &Answer::HandBack }, settled));
        Some(())
    }

    fn record(&self, record: &str) {
        self.records.send(record.to_owned()).ok();
    }
}
