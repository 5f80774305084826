//! Watches the statuses that readers report, and writes each to the journal when it is over.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{Activity, Batch, Channel, Key, Observation, Presence};

use super::record::Record;
use crate::api::{Delivery, Inlet, Places, Registry};
use crate::storage::lock;
use crate::transport::feed::Feed;
use crate::transport::files::Follower;

/// Each record stands alone, so the journal may begin a segment at any short pause.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct StatusLog {
    inlet: Inlet,
    state: Arc<Mutex<State>>,
    is_writer: Arc<OnceLock<Box<dyn Fn() -> bool + Send + Sync>>>,
}

struct State {
    feed: Feed,
    /// By session and process.
    current: FxHashMap<(Key, Key), Presence>,
}

impl StatusLog {
    /// It writes nothing before [`StatusLog::write_while`].
    pub fn new(inlet: Inlet) -> StatusLog {
        let feed = Feed::new("statuses", inlet.clone());
        let state = Arc::new(Mutex::new(State { feed, current: FxHashMap::default() }));
        StatusLog { inlet, state, is_writer: Arc::default() }
    }

    /// Several processes see the same statuses, and only one is to write them. The others keep up,
    /// so that they can take over without a gap.
    pub fn write_while(&self, is_writer: impl Fn() -> bool + Send + Sync + 'static) {
        self.is_writer.get_or_init(|| Box::new(is_writer));
    }

    /// An inlet that shows this log all that it passes on to `inlet`.
    pub fn beside(&self, inlet: Inlet) -> Inlet {
        let (log, pass_on) = (self.clone(), inlet.deliver.clone());
        let deliver = move |delivery: Delivery| {
            if let Delivery::Reading(reading) = &delivery {
                log.note(&reading.batch);
            }
            pass_on(delivery);
        };
        inlet.delivering_to(deliver)
    }

    /// Follows the status files for this log alone, in a process that does not read them anyway.
    pub fn follow(&self, registry: &Registry, places: &Places) -> Follower {
        let agents = registry.agents.iter();
        let folders = agents.filter_map(|agent| agent.status_folder(places)).collect();
        let nowhere = self.inlet.delivering_to(drop);
        Follower::start(folders, Vec::new(), self.beside(nowhere))
    }

    fn note(&self, batch: &Batch) {
        let mut seen = Vec::new();
        for (session, observation) in batch {
            if let Observation::Presence(presence) = observation
                && presence.dialect.channel == Channel::Status
            {
                seen.push((*session, presence));
            }
        }
        if seen.is_empty() {
            return;
        }

        let mut state = lock(&self.state);
        // A status that begins and ends in one reading was left by a process that died unwatched,
        // so only those from earlier readings are written.
        for &(session, next) in &seen {
            if let Some(record) = state.end(session, next)
                && self.is_writer.get().is_some_and(|is_writer| is_writer())
            {
                state.write(&record);
            }
        }
        for (session, presence) in seen {
            if matches!(presence.activity, Activity::Gone | Activity::Unknown) {
                state.current.remove(&(session, presence.process));
            } else {
                state.current.insert((session, presence.process), presence.clone());
            }
        }
    }
}

impl State {
    /// The record of the status that `next` replaces. A file can be rewritten with the same one.
    fn end(&mut self, session: Key, next: &Presence) -> Option<Record> {
        let last = self.current.remove(&(session, next.process))?;
        if next.at <= last.at && next.activity != Activity::Gone {
            return None;
        }
        Record::new(session, &last, next)
    }

    fn write(&mut self, record: &Record) {
        self.feed.allow_split(PAUSE);
        self.feed.add(&serde_json::to_string(record).expect("a record has only plain fields"));
    }
}
