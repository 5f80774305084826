//! Watches the processes that sessions run in, for the agents that leave no other sign of a kill.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use spanwatch_ingest::api::hooks::Event;
use spanwatch_ingest::api::now;
use spanwatch_ingest::api::process::{Identity, Life};
use spanwatch_ingest::formats::hooks::{HookRecord, exit_record};
use spanwatch_ingest::storage::lock;

use super::queue::Queue;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Silence has ended a session by then. A server can outlive its sessions by weeks.
const LONGEST_WATCH: Duration = Duration::from_secs(6 * 3600);

#[derive(Clone, Default)]
pub struct Processes(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// By the session's id.
    watched: Mutex<HashMap<String, Watched>>,
    added: Condvar,
}

struct Watched {
    process: Identity,
    heard: Instant,
}

impl Processes {
    /// Each session whose process goes gets a record in the queue.
    pub fn start(queue: Queue) -> Processes {
        let processes = Processes::default();
        let watcher = processes.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(LOOK_EVERY);
                for session in watcher.take_exited() {
                    queue.add(exit_record(&session, now()));
                }
            }
        });
        processes
    }

    /// `parent` is the process that ran the record's hook.
    pub fn note(&self, record: &HookRecord<'_>, parent: Identity) {
        let session = &*record.hook.session;
        let mut watched = lock(&self.0.watched);
        if matches!(record.hook.event, Event::SessionEnd) {
            watched.remove(session);
            return;
        }
        let is_known = watched.get(session).is_some_and(|known| known.process == parent);
        if is_known || record.runs_session(parent.pid) {
            watched.insert(session.to_owned(), Watched { process: parent, heard: Instant::now() });
            self.0.added.notify_one();
        }
    }

    /// Sleeps while there is nothing to watch.
    fn take_exited(&self) -> Vec<String> {
        let waited = self.0.added.wait_while(lock(&self.0.watched), |watched| watched.is_empty());
        let Ok(mut watched) = waited else { return Vec::new() };
        watched.retain(|_, session| session.heard.elapsed() < LONGEST_WATCH);

        let mut lives = HashMap::new();
        let exited = watched.extract_if(|_, Watched { process, .. }| {
            *lives.entry(process.clone()).or_insert_with(|| process.life()) == Life::Dead
        });
        exited.map(|(session, _)| session).collect()
    }
}
