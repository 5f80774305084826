//! Takes snapshots on a thread of its own, so that the screen never waits for the model's lock.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use spanwatch_ingest::api::Inlet;
use spanwatch_model::Snapshot;
use spanwatch_store::Engine;

use super::Message;

/// Sessions fall silent and processes' statuses settle with no data arriving.
const CLOCK: Duration = Duration::from_secs(1);
/// While history loads it is shown this often. News is shown at once.
const HISTORY_FRAME: Duration = Duration::from_millis(100);
/// Under a steady flood, frames come at about the rate of a display.
const BUSY_FRAME: Duration = Duration::from_millis(12);

pub struct Publisher {
    /// Only the newest matters.
    latest: Arc<Mutex<Option<Snapshot>>>,
    /// Each says whether a change is news.
    changes: Sender<bool>,
}

impl Publisher {
    pub fn start(engine: Arc<Engine>, messages: Sender<Message>) -> Publisher {
        let (changes, changed) = mpsc::channel::<bool>();
        let latest = Arc::new(Mutex::new(None));
        let slot = latest.clone();
        std::thread::spawn(move || {
            let (mut last, mut published) = (Snapshot::default(), Instant::now());
            let mut due = published + CLOCK;
            loop {
                match changed.recv_timeout(due.saturating_duration_since(Instant::now())) {
                    Ok(is_news) => {
                        let is_flood = last.intake.loading.is_some() && !last.sessions.is_empty();
                        let rest = if !is_news && is_flood {
                            HISTORY_FRAME
                        } else if is_news {
                            BUSY_FRAME
                        } else {
                            Duration::ZERO
                        };
                        due = due.min(published + rest);
                    }
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {}
                }
                if Instant::now() < due {
                    continue;
                }
                changed.try_iter().for_each(drop);
                let snapshot = engine.snapshot();
                due = Instant::now() + CLOCK;
                if !snapshot.is_same_as(&last) {
                    // A live turn is new in every snapshot, and examining a long one would hold up
                    // its frame.
                    snapshot
                        .sessions
                        .iter()
                        .filter_map(|session| session.turns.back())
                        .for_each(|turn| turn.prepare());
                    (last, published) = (snapshot.clone(), Instant::now());
                    slot.lock().map(|mut slot| slot.replace(snapshot)).ok();
                    messages.send(Message::Wake).ok();
                }
            }
        });
        Publisher { latest, changes }
    }

    pub fn inlet(&self, engine: &Arc<Engine>) -> Inlet {
        let changes = self.changes.clone();
        engine.inlet(move |is_news| _ = changes.send(is_news))
    }

    pub fn changes(&self) -> Sender<bool> {
        self.changes.clone()
    }

    pub fn take(&self) -> Option<Snapshot> {
        self.latest.lock().ok()?.take()
    }
}
