//! Keeps memory level: sessions that nobody is looking at shrink to their totals.
//!
//! One that came from files alone loses nothing, since they are read again when it is shown or
//! grows. Any other is shrunk only past the cap, and the user is told.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use spanwatch_ingest::api::{Delivery, Registry, collect_batch, now};
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::read_alone;
use spanwatch_model::{Batch, Key, Observation, Session, State, World};

/// In nodes, which take up to about a kilobyte each.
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
    restorable: BTreeSet<Key>,
}

/// Where the observations for one address came from.
#[derive(Default)]
struct Origin {
    files: Vec<Arc<Path>>,
    /// Some came over the network or through a pipe, and cannot be read again.
    has_streamed: bool,
    /// The number of the last delivery that addressed it.
    last_delivery: u64,
}

/// A session whose tree is in memory.
struct Held<'a> {
    session: &'a Session,
    size: usize,
    last_delivery: u64,
}

/// A session to read again.
pub struct Restoration {
    pub session: Arc<Session>,
    files: BTreeSet<Arc<Path>>,
}

impl Memory {
    pub fn for_viewer(cap: Option<usize>) -> Memory {
        Memory {
            cap: cap.unwrap_or(DEFAULT_CAP),
            only_totals: false,
            shown: None,
            origins: HashMap::new(),
            deliveries: 0,
            since_look: 0,
            restorable: BTreeSet::new(),
        }
    }

    pub fn for_totals() -> Memory {
        Memory { only_totals: true, ..Memory::for_viewer(Some(usize::MAX)) }
    }

    /// Returns whether it is time to call [`Memory::trim`].
    pub fn note(&mut self, delivery: &Delivery) -> bool {
        let Delivery::Reading(reading) = delivery else { return false };
        self.deliveries += 1;
        for run in reading.batch.chunk_by(|a, b| a.0 == b.0) {
            let origin = self.origins.entry(run[0].0).or_default();
            origin.last_delivery = self.deliveries;
            // Only facts are dropped, so a source that gave nothing else need not be read again.
            let has_facts = run
                .iter()
                .any(|(_, seen)| matches!(seen, Observation::Fact(_) | Observation::Stray { .. }));
            if !has_facts {
                continue;
            }
            match &reading.file {
                Some(file) if origin.files.last() == Some(file) => {}
                Some(file) => origin.files.push(file.clone()),
                None => origin.has_streamed = true,
            }
        }
        self.since_look += reading.batch.len();
        self.since_look >= LOOK_EVERY.min(self.cap)
    }

    /// Shrinks the sessions that have been quiet longest. Returns how many lost their tree for
    /// good.
    pub fn trim(&mut self, world: &mut World) -> usize {
        self.since_look = 0;
        if !self.may_have_something_to_shrink(world) {
            return 0;
        }
        let sessions = world.sessions(now());
        let mut held = Vec::new();
        for session in sessions.iter() {
            let size = world.size(session.key());
            if size > 0 {
                let deliveries = self.origins_of(session).map(|origin| origin.last_delivery);
                held.push(Held { session, size, last_delivery: deliveries.max().unwrap_or(0) });
            }
        }
        held.sort_by_key(|held| held.last_delivery);
        let mut total: usize = held.iter().map(|held| held.size).sum();

        let comfortable = if self.only_totals { 0 } else { COMFORTABLE.min(self.cap) };
        for held in &held {
            if total > comfortable && self.can_shrink_until_wanted(held) {
                world.shrink(held.session.key());
                self.restorable.insert(held.session.key());
                total -= held.size;
            }
        }
        let mut lost = 0;
        for held in &held {
            if total > self.cap && self.can_shrink_for_good(held) {
                world.shrink(held.session.key());
                total -= held.size;
                lost += 1;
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
        let mut restorations = Vec::new();
        for session in sessions {
            let is_wanted = session.has_grown_since_shrinking()
                || (session.is_shrunk() && self.is_shown(session));
            if !is_wanted || !self.is_restorable(session) {
                continue;
            }
            for key in session.keys.iter() {
                self.restorable.remove(key);
            }
            let files =
                self.origins_of(session).flat_map(|origin| &origin.files).cloned().collect();
            restorations.push(Restoration { session: session.clone(), files });
        }
        restorations
    }

    /// With one large session there is nothing to shrink, and deriving it to find that out would
    /// only hold up its reader.
    fn may_have_something_to_shrink(&self, world: &World) -> bool {
        self.origins.iter().any(|(key, origin)| {
            !self.is_latest(origin.last_delivery)
                || (origin.has_streamed && world.size(*key) > self.cap)
        })
    }

    fn can_shrink_until_wanted(&self, held: &Held<'_>) -> bool {
        let session = held.session;
        (self.only_totals || session.state == State::Ended)
            && self.is_quiet(held)
            && !self.has_streamed(session)
            && !self.is_restorable(session)
    }

    fn can_shrink_for_good(&self, held: &Held<'_>) -> bool {
        let session = held.session;
        // An endless session would pass any cap, so it starts afresh even while it is in view.
        let is_overgrown = held.size > self.cap && session.state != State::Waiting;
        (self.is_quiet(held) || is_overgrown)
            && self.has_streamed(session)
            && !self.is_restorable(session)
    }

    fn is_quiet(&self, held: &Held<'_>) -> bool {
        !self.is_latest(held.last_delivery)
            && held.session.state != State::Waiting
            && !self.is_shown(held.session)
    }

    fn is_latest(&self, delivery: u64) -> bool {
        delivery + LATEST > self.deliveries
    }

    fn is_shown(&self, session: &Session) -> bool {
        self.shown.is_some_and(|shown| session.keys.contains(&shown))
    }

    fn is_restorable(&self, session: &Session) -> bool {
        session.keys.iter().any(|key| self.restorable.contains(key))
    }

    fn has_streamed(&self, session: &Session) -> bool {
        self.origins_of(session).any(|origin| origin.has_streamed)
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
        let keys = self.session.keys.clone();
        let is_own = move |address| keys.contains(&address);
        collect_batch(registry, bodies.clone(), is_own, |inlet| {
            for file in &self.files {
                read_alone(file, inlet)?;
            }
            Ok(())
        })
    }
}
