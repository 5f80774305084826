//! The viewer's end of the hooks' socket: takes each hook into the model, and holds those that
//! await an answer.

mod connections;
mod held;
mod queue;

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use spanwatch_ingest::formats::hooks::HookRecord;
use spanwatch_ingest::transport::feed::Feed;
use spanwatch_model::control::Hooks;

use self::connections::Incoming;
use self::held::HeldHook;
use self::queue::{Entry, Queue};
use super::hook_state::HookState;
use super::routes::Routes;
use crate::hooks::breakpoints::Breakpoints;
use crate::hooks::socket::{self, Arrival, Claim, Request, Status};
use crate::registry::registry;

const RETRY: Duration = Duration::from_secs(1);

struct Server {
    status: Status,
    hooks: Arc<HookState>,
    routes: Routes,
    queue: Queue,
}

/// Takes the socket now, or else as soon as the viewer that has it quits. The error says why it is
/// not now.
pub fn start(status: Status, hooks: Arc<HookState>, routes: Routes) -> io::Result<()> {
    let inlet = routes.inlet.clone();
    let mut feed = Feed::new("hooks", inlet.clone());
    let queue = Queue::start(move |entry| match entry {
        Entry::Record(record) => feed.add(&record),
        Entry::Notice(text) => inlet.notify(text),
    });
    let server = Server { status, hooks, routes, queue };
    match server.claim() {
        Ok(claim) => {
            std::thread::spawn(move || server.serve(&claim));
            Ok(())
        }
        Err(error) => {
            server.hooks.set_status(Hooks::Unavailable);
            std::thread::spawn(move || server.serve(&server.wait_for_claim()));
            Err(error)
        }
    }
}

impl Server {
    fn claim(&self) -> io::Result<Claim> {
        let claim = socket::claim()?.ok_or_else(|| io::Error::other("another viewer has them"))?;
        let left = Breakpoints::published();
        let notice = left.as_ref().map(inherited_notice);
        self.hooks.take_over(left.unwrap_or_default())?;
        if let Some(notice) = notice {
            self.queue.notify(notice);
        }
        Ok(claim)
    }

    fn wait_for_claim(&self) -> Claim {
        loop {
            std::thread::sleep(RETRY);
            if let Ok(claim) = self.claim() {
                return claim;
            }
        }
    }

    fn serve(&self, claim: &Claim) {
        loop {
            // It fails when descriptors run out, which passes.
            if let Err(error) = connections::serve(&claim.listener, |it| self.handle(it)) {
                log::warn!("cannot accept hooks: {error}");
            }
            std::thread::sleep(RETRY);
        }
    }

    fn handle(&self, incoming: Incoming) {
        match incoming {
            Incoming::Request(Request::Status, stream) => {
                if let Err(error) = socket::send(&stream, &self.status) {
                    log::debug!("cannot tell a client our status: {error}");
                }
            }
            Incoming::Request(Request::Hook(arrival), stream) => self.take_hook(arrival, stream),
            Incoming::Broken => self.queue.notify("A hook's payload was cut off, and is lost."),
        }
    }

    fn take_hook(&self, arrival: Arrival, stream: UnixStream) {
        let record = match HookRecord::parse(&arrival.record, registry()) {
            Ok(record) => record,
            Err(error) => {
                log::warn!("{error}");
                return;
            }
        };
        self.hooks.set_status(Hooks::Heard);
        if let Some(pane) = &arrival.pane
            && record.protocol.runs_in_terminal()
        {
            self.hooks.set_pane(record.session(), pane.clone());
        }
        if !record.awaits_answer() {
            self.queue.add_unless_full(arrival.record);
            return;
        }
        self.queue.add(arrival.record.clone());
        // Holding the hook would hide the dialog that the other route shares with the user.
        if !record.is_stopped() && self.routes.desk.has_route_to(record.session()) {
            return;
        }
        let held = HeldHook { arrival, stream, queue: self.queue.clone() };
        self.routes.serve_once("a held hook", Box::new(held));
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
