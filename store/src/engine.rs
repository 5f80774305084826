//! Holds the one model that every source feeds, and takes snapshots of it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use rustc_hash::FxHashSet;
use spanwatch_ingest::api::{Delivery, Inlet, Reading, Registry, now};
use spanwatch_ingest::storage::{Bodies, lock};
use spanwatch_ingest::transport::files::{Order, read_files};
use spanwatch_model::insight::{Archived, Whereabouts};
use spanwatch_model::{Forwarding, Intake, Key, PartSizes, Session, Snapshot, World};

use crate::arguments::Arguments;
use crate::error::Error;
use crate::exits::Exits;
use crate::memory::{Loss, Memory};
use crate::options::Options;
use crate::prices::{self, Overrides};
use crate::recall::{self, Recall};
use crate::recent;

/// How many observations from exporters may wait while the model is busy. Past that they do.
const MOST_DEFERRED: usize = 200_000;
/// The same while [`Engine::is_full`]. The model is then busy with the flood itself, and the more
/// it takes in at once, the longer it takes and the more piles up meanwhile.
const MOST_DEFERRED_WHEN_FULL: usize = 2_000;

/// Transports add to the model on their own threads, so a slow model slows them down and no queue
/// can grow.
pub struct Engine {
    pub(crate) registry: &'static Registry,
    pub bodies: Arc<Bodies>,
    state: Mutex<State>,
    /// What came from exporters while the state was locked.
    deferred: Mutex<Deferred>,
    /// As the memory last said, for those who must not wait for its lock.
    is_full: AtomicBool,
    /// It has a lock of its own so that the screen never waits for the model.
    wishes: Mutex<Wishes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It came in just now.
    News,
    /// Anything else, such as a file's earlier lines or a notice.
    History,
}

#[derive(Default)]
struct State {
    world: World,
    intake: Arc<Intake>,
    /// None where every tree is needed.
    memory: Option<Memory>,
    /// Sessions that were read only because they are tied to one that was asked for.
    hidden: Vec<Key>,
    exits: Exits,
}

#[derive(Default)]
struct Deferred {
    readings: Vec<Reading>,
    observations: usize,
}

/// What the screen wants.
#[derive(Default)]
struct Wishes {
    shown: Option<Key>,
    to_open: Vec<(Key, Arc<Whereabouts>)>,
}

impl Engine {
    pub fn new(registry: &'static Registry, bodies: Bodies) -> Arc<Engine> {
        let intake = Arc::new(Intake { keeping: bodies.keeping(), ..Intake::default() });
        Arc::new(Engine {
            registry,
            bodies: Arc::new(bodies),
            state: Mutex::new(State { intake, ..State::default() }),
            deferred: Mutex::default(),
            is_full: AtomicBool::new(false),
            wishes: Mutex::default(),
        })
    }

    /// From now on sessions out of view are evicted, and come back through `inlet`. A very long
    /// turn comes in parts.
    pub fn limit_memory(&self, max_nodes: Option<usize>, inlet: Inlet) {
        let mut state = self.lock();
        state.memory = Some(Memory::new(max_nodes, Recall::new(inlet)));
        state.world.part_long_turns(PartSizes::default());
    }

    pub fn show(&self, session: Key) {
        lock(&self.wishes).shown = Some(session);
    }

    /// Starts to read a session with the next snapshot, and keeps it until another is shown.
    pub fn open(&self, session: Key, whereabouts: Arc<Whereabouts>) {
        let mut wishes = lock(&self.wishes);
        wishes.shown = Some(session);
        wishes.to_open.push((session, whereabouts));
    }

    /// Says where these sessions lie, so that each is made whole when it matters.
    pub fn add_earlier(&self, sessions: &[&Archived]) {
        // A few at a time, so that nothing waits long for the lock.
        for some in sessions.chunks(500) {
            if let Some(memory) = &mut self.lock().memory {
                memory.add_earlier(some.iter().map(|session| &*session.whereabouts));
            }
        }
    }

    /// Where a session in memory was read from. The files include the journal's.
    pub(crate) fn whereabouts_of(&self, session: &Session) -> rusqlite::Result<Whereabouts> {
        match &self.lock().memory {
            Some(memory) => memory.whereabouts_of(session),
            None => Ok(Whereabouts::default()),
        }
    }

    /// The keys of every session in memory.
    pub(crate) fn session_keys(&self) -> FxHashSet<Key> {
        self.lock().world.holdings().into_iter().flat_map(|held| held.keys).collect()
    }

    /// Reads the newest few files of each agent's folder and of the journal.
    pub fn read_newest(self: &Arc<Self>, count: usize, options: &Options) {
        self.set_prices(&options.prices);
        let inlet = self.inlet(|_| {});
        read_files(recent::newest_files(count, options, &inlet), &inlet);
    }

    /// Reads `paths` to their end.
    pub fn read(self: &Arc<Self>, paths: &[PathBuf], options: &Options) -> Result<(), Error> {
        self.set_prices(&options.prices);
        let inlet = self.inlet(|_| {});
        let arguments = Arguments::sort(paths, self.registry)?;
        let named = arguments.find_sessions(options)?;
        let whereabouts: Whereabouts = named.iter().map(|session| &*session.whereabouts).collect();
        recall::read(&whereabouts, Order::StartFirst, &inlet, |_, _| {});
        let is_named = |key: &Key| named.iter().any(|it| it.digest.keys.contains(key));
        self.lock().hidden =
            whereabouts.addresses.iter().copied().filter(|key| !is_named(key)).collect();
        arguments.read(&inlet)
    }

    /// `changed` is called after each delivery, on the transport's thread.
    pub fn inlet(self: &Arc<Self>, changed: impl Fn(Change) + Send + Sync + 'static) -> Inlet {
        let engine = self.clone();
        let deliver = move |delivery: Delivery| {
            let change = if delivery.arrived().is_some() { Change::News } else { Change::History };
            engine.add(delivery);
            changed(change);
        };
        Inlet::new(self.registry, self.bodies.clone(), deliver)
    }

    pub fn set_prices(&self, overrides: &Overrides) {
        self.lock().world.set_prices(prices::all(overrides));
    }

    pub fn set_listening(&self, addresses: Vec<String>) {
        Arc::make_mut(&mut self.lock().intake).listening = addresses;
    }

    pub fn forwarding(&self) -> Option<Forwarding> {
        self.lock().intake.forwarding.clone()
    }

    /// Whether the last snapshot found more sessions or nodes than are allowed, and evicted some.
    /// Only a snapshot evicts.
    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    pub fn snapshot(&self) -> Snapshot {
        let (mut state, mut snapshot) = self.derive();
        let (shown, to_open) = {
            let mut wishes = lock(&self.wishes);
            (wishes.shown, std::mem::take(&mut wishes.to_open))
        };
        state.trim(shown, &mut snapshot);

        let Some(memory) = &mut state.memory else { return snapshot };
        self.is_full.store(memory.is_full(), Ordering::Relaxed);
        for (key, whereabouts) in to_open {
            memory.open(&whereabouts, snapshot.session(key).map(AsRef::as_ref));
        }
        let shown = shown.and_then(|key| snapshot.session(key)).map(AsRef::as_ref);
        memory.make_whole(shown, snapshot.sessions.iter().map(AsRef::as_ref));
        if let Some(progress) = memory.recall.progress() {
            Arc::make_mut(&mut snapshot.intake).loading = Some(progress);
        }
        snapshot
    }

    /// For a reader that has to see everything: no session or turn leaves memory before it has been
    /// whole in one of these. None while files are being read.
    pub fn complete_snapshot(&self) -> Option<Snapshot> {
        let (mut state, snapshot) = self.derive();
        if snapshot.intake.loading.is_some() {
            return None;
        }
        if let State { memory: Some(memory), world, .. } = &mut *state {
            memory.recall_first_incomplete(snapshot.sessions.iter().map(AsRef::as_ref));
            if memory.recall.is_busy() {
                return None;
            }
            memory.tidy(world, None);
        }
        Some(snapshot)
    }

    /// The sessions as they stand, before any is evicted.
    fn derive(&self) -> (MutexGuard<'_, State>, Snapshot) {
        let mut notices = self.bodies.take_notices();
        let mut state = self.lock();
        self.catch_up(&mut state);
        if let Some(memory) = &mut state.memory {
            notices.extend(memory.take_notices());
        }
        for text in notices {
            state.notify(text);
        }
        let State { exits, world, .. } = &mut *state;
        exits.end_sessions(world, now());
        let mut snapshot =
            Snapshot { sessions: state.world.sessions(now()), intake: state.intake.clone() };
        if !state.hidden.is_empty() {
            snapshot.sessions.retain(|session| !state.hidden.contains(&session.key()));
        }
        (state, snapshot)
    }

    /// An exporter's next request would wait behind a long derivation, so its data waits instead.
    fn add(&self, delivery: Delivery) {
        let mut state = match (self.state.try_lock(), delivery) {
            (Err(TryLockError::WouldBlock), Delivery::Reading(reading))
                if reading.received.is_some() =>
            {
                let mut deferred = lock(&self.deferred);
                deferred.observations += reading.batch.len() + 1;
                deferred.readings.push(reading);
                let most = if self.is_full() { MOST_DEFERRED_WHEN_FULL } else { MOST_DEFERRED };
                if deferred.observations < most {
                    return;
                }
                drop(deferred);
                self.lock()
            }
            (tried, delivery) => {
                let mut state = tried.unwrap_or_else(|error| {
                    drop(error);
                    self.lock()
                });
                self.catch_up(&mut state);
                return state.add(delivery);
            }
        };
        self.catch_up(&mut state);
    }

    fn catch_up(&self, state: &mut State) {
        let deferred = std::mem::take(&mut *lock(&self.deferred));
        for reading in deferred.readings {
            state.add(Delivery::Reading(reading));
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn add(&mut self, delivery: Delivery) {
        if let (Some(memory), Delivery::Reading(reading)) = (&mut self.memory, &delivery) {
            memory.note(reading);
        }
        if let Delivery::Reading(reading) = &delivery {
            self.exits.watch(&reading.launched);
        }
        let arrived = delivery.arrived();
        let batch = delivery.report_to(Arc::make_mut(&mut self.intake));
        self.world.add(batch, arrived);
    }

    /// Brings `snapshot` up to date if it evicts anything.
    fn trim(&mut self, shown: Option<Key>, snapshot: &mut Snapshot) {
        let Some(memory) = &mut self.memory else { return };
        let Some(loss) = memory.tidy(&mut self.world, shown) else { return };
        match loss {
            Loss::Nothing => {}
            Loss::OldestTurns => self.notify(
                "One session has passed max_nodes, so its oldest turns show only in its totals. \
                 `spanwatch export ID` has them."
                    .into(),
            ),
            Loss::Sessions => self.notify(
                "Memory is at its cap (max_nodes), so some of the oldest sessions were closed."
                    .into(),
            ),
        }
        *snapshot = Snapshot { sessions: self.world.sessions(now()), intake: self.intake.clone() };
    }

    fn notify(&mut self, text: String) {
        Arc::make_mut(&mut self.intake).notify(text, now());
    }
}
