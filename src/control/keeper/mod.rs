//! The keeper takes each hook's record into the journal, where every other viewer finds it. One
//! viewer or recorder has that job, and the others wait to take it over.

mod processes;
mod queue;

use std::fs::File;
use std::io;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use spanwatch_ingest::api::Inlet;
use spanwatch_ingest::formats::hooks::HookRecord;
use spanwatch_ingest::transport::feed::Feed;

use self::processes::Processes;
use self::queue::{Entry, Queue};
use super::connections::{self, Incoming};
use super::panes::Panes;
use crate::hooks::folder::try_lock;
use crate::hooks::messages::{Arrival, Request};
use crate::hooks::socket::Endpoint;
use crate::network::Listening;
use crate::registry::registry;

/// After this long with no hook, few calls or prompts are still open, so the journal may begin a
/// segment.
const QUIET: Duration = Duration::from_secs(15 * 60);
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Keeper {
    is_ours: Arc<AtomicBool>,
    queue: Queue,
}

struct Server {
    keeper: Keeper,
    listening: Listening,
    panes: Panes,
    processes: Processes,
    on_hook: Box<dyn Fn() + Send>,
}

impl Keeper {
    /// Takes the job now, or else the moment that the process which has it ends.
    pub fn start(
        inlet: Inlet,
        listening: Listening,
        on_hook: impl Fn() + Send + 'static,
    ) -> io::Result<Keeper> {
        let lock = Endpoint::Keeper.open_lock()?;
        let keeper = Keeper { is_ours: Arc::default(), queue: start_queue(inlet) };
        let server = Server {
            keeper: keeper.clone(),
            listening,
            panes: Panes::default(),
            processes: Processes::start(keeper.queue.clone()),
            on_hook: Box::new(on_hook),
        };
        if try_lock(&lock)? {
            let listener = server.listen()?;
            std::thread::spawn(move || server.serve(&listener, lock));
        } else {
            std::thread::spawn(move || server.take_over(lock));
        }
        Ok(keeper)
    }

    /// Once it is, it stays so.
    pub fn is_ours(&self) -> bool {
        self.is_ours.load(Relaxed)
    }

    /// Waits a moment for what hooks have sent so far to reach the journal.
    pub fn flush(&self) {
        if self.is_ours() {
            // Requests are read in order, so those before this one are queued once it has a reply.
            Endpoint::Keeper.status();
            self.queue.flush(LONGEST_FLUSH);
        }
    }
}

fn start_queue(inlet: Inlet) -> Queue {
    let mut feed = Feed::new("hooks", inlet.clone());
    Queue::start(move |entry| match entry {
        Entry::Record(record) => {
            feed.allow_split(QUIET);
            feed.add(&record);
        }
        Entry::Settlement(record) => feed.add(&record),
        Entry::Notice(text) => inlet.notify(text),
    })
}

impl Server {
    fn take_over(self, lock: File) {
        match lock.lock().and_then(|()| self.listen()) {
            Ok(listener) => self.serve(&listener, lock),
            Err(error) => self.keeper.queue.notify(format!("Cannot take the hooks over: {error}.")),
        }
    }

    fn listen(&self) -> io::Result<UnixListener> {
        let listener = Endpoint::Keeper.listen()?;
        self.keeper.is_ours.store(true, Relaxed);
        Ok(listener)
    }

    fn serve(mut self, listener: &UnixListener, _lock: File) {
        connections::serve(listener, |incoming| self.handle(incoming));
    }

    fn handle(&mut self, incoming: Incoming) {
        let Incoming::Request(request, stream) = incoming else {
            return self.keeper.queue.notify("A hook's payload was cut off, and is lost.");
        };
        match request {
            Request::Status => connections::reply(&stream, &self.listening.status()),
            Request::Hook(arrival) => self.take_hook(arrival),
            Request::Settlement(record) => self.keeper.queue.add_settlement(record),
            Request::Pane(keys) => connections::reply(&stream, &self.panes.find(&keys)),
            Request::BreakpointsChanged => {}
        }
    }

    fn take_hook(&mut self, arrival: Arrival) {
        let record = match HookRecord::parse(&arrival.record, registry()) {
            Ok(record) => record,
            Err(error) => return log::warn!("{error}"),
        };
        (self.on_hook)();
        self.panes.note(&record, arrival.pane.as_ref());
        if let Some(parent) = arrival.parent {
            self.processes.note(&record, parent);
        }
        if record.awaits_answer() {
            self.keeper.queue.add(arrival.record);
        } else {
            self.keeper.queue.add_unless_full(arrival.record);
        }
    }
}
