//! Keeps a viewer's memory level: sessions that nobody is looking at are forgotten, and recalled
//! from their files and the journal when they matter again. The earlier turns of a large session go
//! to the shelf.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use spanwatch_ingest::api::Reading;
use spanwatch_model::insight::Whereabouts;
use spanwatch_model::{Holding, Key, Reloaded, Session, Shelving, State, World};

use crate::recall::{Absence, Directory, Origins, Recall};
use crate::shelf::FileShelf;

/// In nodes, which take up to about a kilobyte each.
const DEFAULT_CAP: usize = 1_000_000;
/// Below this many nodes ended sessions stay, so switching between everyday ones reads no file.
const COMFORTABLE: usize = 30_000;
/// Each frame looks at every session in memory, so a server's idle ones must not pile up.
const MOST_SESSIONS: usize = 1_000;
/// The latest few have tabs, and one of them is about to take the screen.
const LATEST: usize = 3;
/// With more live sessions than this, only the one on screen is made whole.
const MOST_KEPT_WHOLE: usize = 64;
/// How many of a session's latest nodes stay in memory. Its earlier turns lie on the shelf.
const KEPT_NODES: usize = 3_000;
/// What is left of a session that passes the cap by itself is all loaded and derived again.
const MOST_LEFT: usize = 100_000;
/// How many observations pass between two looks at the total.
const LOOK_EVERY: usize = 2_000;

pub struct Memory {
    cap: usize,
    pub recall: Recall,
    directory: Directory,
    shelf: FileShelf,
    origins: Origins,
    since_look: usize,
    /// Whether the last tidying found more nodes or sessions than are allowed, and some to evict.
    is_full: bool,
    /// The latest, until it has been told.
    directory_failure: Option<rusqlite::Error>,
}

/// What a trim has cost the user.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Nothing,
    OldestTurns,
    Sessions,
}

impl Memory {
    pub fn new(cap: Option<usize>, recall: Recall) -> Memory {
        Memory {
            cap: cap.unwrap_or(DEFAULT_CAP),
            recall,
            directory: Directory::default(),
            shelf: FileShelf::new(),
            origins: Origins::default(),
            since_look: 0,
            is_full: false,
            directory_failure: None,
        }
    }

    pub fn note(&mut self, reading: &Reading) {
        self.since_look += reading.batch.len();
        self.origins.note(reading);
    }

    /// Notes where sessions lay when the viewer started, since the follower reads only recent files.
    pub fn add_earlier<'a>(&mut self, places: impl Iterator<Item = &'a Whereabouts>) {
        if let Err(error) = self.directory.add(places, Absence::NeverRead) {
            self.directory_failure = Some(error);
        }
        self.origins.forget_lookups();
    }

    /// The files and keys of a session in memory, with those of the turns that it has dropped.
    pub fn whereabouts_of(&self, session: &Session) -> rusqlite::Result<Whereabouts> {
        let keys = || session.keys.iter().copied();
        let files = self.origins.files_of(&session.keys);
        let own = Whereabouts { files, addresses: keys().collect() };
        if !session.has_dropped_turns() {
            return Ok(own);
        }
        Ok(Whereabouts::from_iter([&own, &self.directory.get(keys())?]))
    }

    /// Starts to recall what is missing from the session on screen, or else from a live one.
    pub fn make_whole<'a>(
        &mut self,
        shown: Option<&'a Session>,
        sessions: impl Iterator<Item = &'a Session>,
    ) {
        let mut live: Vec<&Session> = sessions.filter(|it| it.state != State::Ended).collect();
        if live.len() > MOST_KEPT_WHOLE {
            live.retain(|session| session.state == State::Waiting);
        }
        self.recall_first_incomplete(shown.into_iter().chain(live));
    }

    /// Starts nothing while a recall is under way.
    pub fn recall_first_incomplete<'a>(&mut self, sessions: impl Iterator<Item = &'a Session>) {
        for session in sessions {
            // The recall that ends asks for a snapshot, which comes back here.
            if self.recall.is_busy() {
                return;
            }
            let missing = self.take_missing(session);
            if !missing.files.is_empty() {
                self.recall.start(missing);
            }
        }
    }

    /// Reads a session that the user has asked for, unless it is in memory already.
    pub fn open(&mut self, whereabouts: &Whereabouts, in_memory: Option<&Session>) {
        let evicted = self.directory.take(whereabouts.addresses.iter().copied(), |_| true);
        let evicted = self.unless_failed(evicted);
        let mut unread = whereabouts.clone();
        if let Some(session) = in_memory {
            let read = self.origins.files_of(&session.keys);
            unread.files.retain(|file| !read.contains(file));
        }
        // It may have grown between the survey that listed it and its eviction.
        self.recall.start(Whereabouts::from_iter([&unread, &evicted]));
    }

    /// None if it is not yet time to look at what is in memory.
    pub fn tidy(&mut self, world: &mut World, shown: Option<Key>) -> Option<Loss> {
        self.is_full = false;
        let reloaded = self.shelf.take_reloaded();
        if self.since_look < LOOK_EVERY.min(self.cap) && reloaded == Reloaded::Stay {
            return None;
        }
        let loss = self.trim(world, shown);
        world.shelve(Shelving { shelf: &mut self.shelf, keep: KEPT_NODES.min(self.cap), reloaded });
        Some(loss)
    }

    /// Forgets the sessions that have been quiet longest. It goes a quarter below each limit, so
    /// that this is seldom needed.
    fn trim(&mut self, world: &mut World, shown: Option<Key>) -> Loss {
        self.since_look = 0;
        let mut holdings = world.holdings();
        holdings.sort_by_key(|held| held.view.as_ref().map(|session| session.heard));
        let mut nodes: usize = holdings.iter().map(|held| held.size).sum();
        let mut sessions = holdings.len();
        let is_over_limit = nodes > self.cap || sessions > MOST_SESSIONS;
        let below = |now: usize, limit: usize| if now > limit { limit - limit / 4 } else { limit };
        let comfortable = below(nodes, COMFORTABLE.min(self.cap));
        let most_nodes = below(nodes, self.cap);
        let most_sessions = below(sessions, MOST_SESSIONS);

        let mut loss = Loss::Nothing;
        let mut evicted = Vec::new();
        let earlier = holdings.len().saturating_sub(LATEST);
        for (index, held) in holdings.iter().enumerate() {
            let view = held.view.as_deref();
            let is_shown = shown.is_some_and(|key| held.keys.contains(&key));
            if is_shown || index >= earlier || view.is_some_and(|it| it.state == State::Waiting) {
                // A saved file has an end, so its session stays whole however large it is.
                if held.size > self.cap
                    && self.origins.has_grown_from_journal(&held.keys)
                    && world.drop_oldest_turns(key_of(held), MOST_LEFT.min(self.cap / 2))
                {
                    loss = loss.max(Loss::OldestTurns);
                    self.forget_dropped_traces(held, world);
                }
                continue;
            }
            // It may be a part that has yet to be joined to the session in view.
            if held.keys.iter().any(|&key| self.recall.is_reading(key)) {
                continue;
            }
            // Only a conversation can be found again in the list of sessions.
            let is_listed = view.is_none_or(Session::is_conversation);
            let can_return = is_listed && !self.origins.is_irreplaceable(&held.keys);
            let is_over = view.is_some_and(|session| session.state == State::Ended);
            let is_surplus = sessions > most_sessions || (is_over && nodes > comfortable);
            if (can_return && is_surplus) || nodes > most_nodes {
                if !can_return {
                    loss = Loss::Sessions;
                }
                nodes -= held.size;
                sessions -= 1;
                evicted.push(held);
            }
        }
        self.is_full = is_over_limit && !evicted.is_empty();
        self.evict(&evicted, world);
        loss
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// What has gone wrong with the temporary files since the last call.
    pub fn take_notices(&mut self) -> Vec<String> {
        let mut notices = Vec::new();
        if let Some(error) = self.shelf.take_failure() {
            notices
                .push(format!("Cannot write to TMPDIR, so earlier turns stay in memory: {error}."));
        }
        if let Some(error) = self.directory_failure.take() {
            notices.push(format!(
                "Cannot use TMPDIR, so an earlier session that goes on may show only in part: \
                 {error}."
            ));
        }
        notices
    }

    fn evict(&mut self, holdings: &[&Holding], world: &mut World) {
        if holdings.is_empty() {
            return;
        }
        let mut places = Vec::new();
        for held in holdings {
            let files = self.origins.files_of(&held.keys);
            // Without its originals, a fork's copies would come back as its own requests.
            let addresses: BTreeSet<Key> =
                held.keys.iter().chain(&held.originals).copied().collect();
            places.push(Whereabouts { files, addresses: addresses.into_iter().collect() });
        }
        self.note_evicted(&places);
        world.forget(&Vec::from_iter(holdings.iter().map(|held| key_of(held))));
        self.origins.retain(|key| world.knows(key));
    }

    /// An endless conversation has ever more traces. The directory keeps those of dropped turns,
    /// so that it can still be recalled and saved whole.
    fn forget_dropped_traces(&mut self, held: &Holding, world: &mut World) {
        // A recall could bring them back, and each would then start another.
        if self.recall.is_busy() {
            return;
        }
        let mut addresses = world.forget_dropped_traces(key_of(held));
        if !addresses.is_empty() {
            let files = self.origins.files_of(&addresses);
            // The greatest key is the id's. It stays, and has long been looked up, so nothing is
            // recalled because of this.
            addresses.extend(held.keys.get_max());
            addresses.sort_unstable();
            self.note_evicted(&[Whereabouts { files, addresses: addresses.into() }]);
        }
        self.origins.retain(|key| world.knows(key));
    }

    fn note_evicted(&mut self, places: &[Whereabouts]) {
        if let Err(error) = self.directory.add(places.iter(), Absence::Evicted) {
            self.directory_failure = Some(error);
        }
    }

    fn take_missing(&mut self, session: &Session) -> Whereabouts {
        let new_keys = self.origins.mark_looked_up(&session.keys);
        if new_keys.is_empty() {
            return Whereabouts::default();
        }
        // A conversation gets a key with each trace, and the directory seldom knows it.
        let read = LazyCell::new(|| self.origins.files_of(&session.keys));
        let has_read = |path: &Path| read.iter().any(|file| **file == *path);
        let missing = self.directory.take(new_keys.into_iter(), has_read);
        self.unless_failed(missing)
    }

    fn unless_failed(&mut self, found: rusqlite::Result<Whereabouts>) -> Whereabouts {
        found.unwrap_or_else(|error| {
            self.directory_failure = Some(error);
            Whereabouts::default()
        })
    }
}

fn key_of(held: &Holding) -> Key {
    *held.keys.get_min().expect("a session has a key")
}
