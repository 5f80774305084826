//! Keeps memory level: sessions that nobody is looking at shrink to their totals.
//!
//! One that came from files alone loses nothing, since they are read again when it is shown or
//! grows. Any other is shrunk only past the cap, and the user is told.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use spanwatch_ingest::api::{Delivery, Inlet, Registry, now};
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Batch, Key, Observation, Session, State, World};

/// About 700 MB.
const DEFAULT_CAP: usize = 1_000_000;
/// Below this many nodes nothing is shrunk, so switching between everyday sessions never reads a
/// file again.
const COMFORTABLE: usize = 30_000;
/// How many observations pass between two looks at the total.
const LOOK_EVERY: usize = 20_000;
/// Sessions that one of this many latest deliveries addressed may be in the middle of being read.
const LATEST: u64 = 8;

pub struct Memory {
    cap: usize,
    /// In a command that prints totals, sessions need not be over to be shrunk.
    only_totals: bool,
    shown: Option<Key>,
    origins: HashMap<Key, Origin>,
    deliveries: u64,
    since_look: usize,
    /// Sessions that were shrunk and can be read again.
    shelved: BTreeSet<Key>,
}

/// Where the observations for one address came from.
#[derive(Default)]
struct Origin {
    files: Vec<Arc<Path>>,
    /// Some came over the network or through a pipe.
    is_fleeting: bool,
    delivery: u64,
}

/// A session to read again.
pub struct Restoration {
    pub session: Arc<Session>,
    files: BTreeSet<Arc<Path>>,
}

impl Memory {
    pub fn for_viewer(cap: Option<usize>) -> Memory {
        let (origins, shelved) = Default::default();
        Memory {
            cap: cap.unwrap_or(DEFAULT_CAP),
            only_totals: false,
            shown: None,
            origins,
            deliveries: 0,
            since_look: 0,
            shelved,
        }
    }

    pub fn for_totals() -> Memory {
        Memory { only_totals: true, ..Memory::for_viewer(Some(usize::MAX)) }
    }

    /// Returns whether it is time to call [`Memory::trim`].
    pub fn note(&mut self, delivery: &Delivery) -> bool {
        let Delivery::Reading(delivery) = delivery else { return false };
        self.deliveries += 1;
        for run in delivery.batch.chunk_by(|a, b| a.0 == b.0) {
            let origin = self.origins.entry(run[0].0).or_default();
            origin.delivery = self.deliveries;
            // Only facts are dropped, so a source that gave nothing else need not be read again.
            if !run
                .iter()
                .any(|(_, seen)| matches!(seen, Observation::Fact(_) | Observation::Stray { .. }))
            {
                continue;
            }
            origin.is_fleeting |= delivery.file.is_none();
            origin
                .files
                .extend(delivery.file.clone().filter(|file| origin.files.last() != Some(file)));
        }
        self.since_look += delivery.batch.len();
        self.since_look >= LOOK_EVERY.min(self.cap)
    }

    /// Shrinks the sessions that have been quiet longest. Returns how many lost their tree for
    /// good.
    pub fn trim(&mut self, world: &mut World) -> usize {
        self.since_look = 0;
        // With one large session there is nothing to shrink, and deriving it here would only hold
        // up its reader.
        let is_busy = |origin: &Origin| origin.delivery + LATEST > self.deliveries;
        if self.origins.iter().all(|(key, origin)| {
            is_busy(origin) && !(origin.is_fleeting && world.size(*key) > self.cap)
        }) {
            return 0;
        }
        let sessions = world.sessions(now());
        let mut held: Vec<(u64, usize, &Arc<Session>)> = Vec::new();
        for (size, session) in sessions
            .iter()
            .map(|session| (world.size(session.key()), session))
            .filter(|(size, _)| *size > 0)
        {
            held.push((
                self.origins_of(session).map(|origin| origin.delivery).max().unwrap_or(0),
                size,
                session,
            ));
        }
        held.sort_by_key(|(delivery, ..)| *delivery);
        let mut total: usize = held.iter().map(|(_, size, _)| size).sum();
        let comfortable = if self.only_totals { 0 } else { COMFORTABLE.min(self.cap) };
        let mut lost = 0;
        for for_good in [false, true] {
            for &(delivery, size, session) in &held {
                let is_shown = self.shown.is_some_and(|shown| session.keys.contains(&shown));
                let is_quiet = delivery + LATEST <= self.deliveries
                    && session.state != State::Waiting
                    && !is_shown;
                let can_go = match for_good {
                    true => total > self.cap,
                    false => {
                        total > comfortable && (self.only_totals || session.state == State::Ended)
                    }
                };
                let awaits_restoring = session.keys.iter().any(|key| self.shelved.contains(key));
                // An endless session would pass any cap, so it starts afresh even while it is in
                // view.
                let is_overgrown = for_good && size > self.cap && session.state != State::Waiting;
                if (is_quiet || is_overgrown)
                    && can_go
                    && !awaits_restoring
                    && self.is_fleeting(session) == for_good
                {
                    world.shrink(session.key());
                    self.shelved.extend((!for_good).then_some(session.key()));
                    (total, lost) = (total - size, lost + usize::from(for_good));
                }
            }
        }
        lost
    }

    /// The shrunk sessions that are wanted whole again. Each is returned once.
    pub fn take_restorations<'a>(
        &mut self,
        shown: Option<Key>,
        sessions: impl Iterator<Item = &'a Arc<Session>>,
    ) -> Vec<Restoration> {
        self.shown = shown;
        let is_shown =
            |session: &Session| self.shown.is_some_and(|shown| session.keys.contains(&shown));
        let wanted = sessions.filter(|session| {
            session.has_grown_since_shrinking() || (session.is_shrunk() && is_shown(session))
        });
        let mut restorations = Vec::new();
        for session in wanted.collect::<Vec<_>>() {
            if session.keys.iter().filter(|key| self.shelved.remove(key)).count() > 0 {
                let files = self
                    .origins_of(session)
                    .flat_map(|origin| origin.files.iter().cloned())
                    .collect();
                restorations.push(Restoration { session: session.clone(), files });
            }
        }
        restorations
    }

    fn is_fleeting(&self, session: &Session) -> bool {
        self.origins_of(session).any(|origin| origin.is_fleeting)
    }

    fn origins_of(&self, session: &Session) -> impl Iterator<Item = &Origin> {
        session.keys.iter().filter_map(|key| self.origins.get(key))
    }
}

impl Restoration {
    /// What the session's files say about it. An error leaves the session as it is, with its
    /// totals.
    pub fn read(
        &self,
        registry: &'static Registry,
        bodies: &Arc<Bodies>,
    ) -> std::io::Result<Batch> {
        let batch = Arc::new(Mutex::new(Batch::new()));
        let (collected, keys) = (batch.clone(), self.session.keys.clone());
        let deliver = move |delivery: Delivery| {
            let own =
                delivery.into_batch().into_iter().filter(|(address, _)| keys.contains(address));
            collected.lock().map(|mut batch| batch.extend(own)).ok();
        };
        let inlet = Inlet { registry, bodies: bodies.clone(), deliver: Arc::new(deliver) };
        self.files.iter().try_for_each(|file| {
            spanwatch_ingest::transport::files::read_alone(file, &inlet).map(drop)
        })?;
        Ok(batch.lock().map(|mut batch| std::mem::take(&mut *batch)).unwrap_or_default())
    }
}
