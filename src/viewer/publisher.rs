//! Takes snapshots on a thread of its own, so that the screen never waits for the model's lock.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use spanwatch_ingest::api::Inlet;
use spanwatch_ingest::storage::lock;
use spanwatch_model::Snapshot;
use spanwatch_store::{Change, Engine};

use super::message::Message;

/// Sessions fall silent and processes' statuses settle with no data arriving.
const CLOCK: Duration = Duration::from_secs(1);
/// While history loads it is shown this often. News is shown at once. What was read between two
/// snapshots is all in memory, since only a snapshot shelves it.
const HISTORY_FRAME: Duration = Duration::from_millis(40);
/// Under a steady flood, frames come at about the rate of a display.
const BUSY_FRAME: Duration = Duration::from_millis(12);

/// A snapshot that took long is followed by a pause this many times as long, so that deriving one
/// huge turn again and again leaves the transports most of the time.
const REST: u32 = 2;

pub struct Publisher {
    latest: Arc<Latest>,
    changes: Sender<Change>,
}

/// Only the newest snapshot matters.
type Latest = Mutex<Option<Snapshot>>;

impl Publisher {
    pub fn start(engine: Arc<Engine>, messages: Sender<Message>) -> Publisher {
        let (changes, changed) = mpsc::channel();
        let latest = Arc::new(Latest::default());
        let publisher = Publisher { latest: latest.clone(), changes };
        std::thread::spawn(move || publish(&engine, &changed, &latest, &messages));
        publisher
    }

    pub fn inlet(&self, engine: &Arc<Engine>) -> Inlet {
        let changes = self.changes.clone();
        engine.inlet(move |change| {
            changes.send(change).ok();
        })
    }

    pub fn changes(&self) -> Sender<Change> {
        self.changes.clone()
    }

    pub fn take(&self) -> Option<Snapshot> {
        lock(&self.latest).take()
    }
}

fn publish(
    engine: &Engine,
    changes: &Receiver<Change>,
    latest: &Latest,
    messages: &Sender<Message>,
) {
    let mut last = Snapshot::default();
    let mut published = Instant::now();
    let mut rest = Duration::ZERO;
    let mut due = published + CLOCK;
    loop {
        match changes.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(change) => due = due.min(published + pause_after(&last, change).max(rest)),
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if Instant::now() < due {
            continue;
        }
        // The snapshot will have every change that was announced so far.
        while changes.try_recv().is_ok() {}
        let began = Instant::now();
        let snapshot = engine.snapshot();
        due = Instant::now() + CLOCK;
        if snapshot.is_same_as(&last) {
            if published.elapsed() < 4 * CLOCK {
                return_freed_memory();
            }
            continue;
        }
        // A live turn is new in every snapshot, and examining a long one would hold up its frame.
        for session in &snapshot.sessions {
            session.prepare();
        }
        last = snapshot.clone();
        published = Instant::now();
        *lock(latest) = Some(snapshot);
        messages.send(Message::Wake).ok();
        // Sessions pile up during a rest, which makes the next snapshot and its rest longer still.
        rest = if engine.is_full() { Duration::ZERO } else { (published - began) * REST };
    }
}

/// How long after the last snapshot a change is shown at the earliest.
fn pause_after(last: &Snapshot, change: Change) -> Duration {
    let is_loading = last.intake.loading.is_some() && !last.sessions.is_empty();
    match change {
        Change::News => BUSY_FRAME,
        Change::History if is_loading => HISTORY_FRAME,
        Change::History => Duration::ZERO,
    }
}

/// mimalloc gives memory back to the system a second after it was freed, but looks at the time only
/// when another page is freed. An idle viewer would keep all that the last burst needed.
fn return_freed_memory() {
    const PAGE_OF_ITS_OWN: usize = 8 << 20;
    drop(std::hint::black_box(Vec::<u8>::with_capacity(PAGE_OF_ITS_OWN)));
}
