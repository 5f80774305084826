//! Joins two sources that share no session id, by something that both saw at about the same time.
//!
//! A shared key would do it too, but would also join every two sessions that happen to have that key.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::{Dialect, Fact, Flags, Key, Kind, Time};

/// How far apart the two sides may date what they saw.
const WINDOW: Duration = Duration::from_secs(30);

/// One side of a meeting. It pairs with at most one of the other side, and their sessions become one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendezvous {
    /// What both sides know, such as an agent's name and its task.
    pub clue: Key,
    pub at: Time,
    pub side: Side,
    /// Tells this sighting from another, so that reading twice counts once.
    pub node: Key,
    /// Set where the caller's node is a subagent and the callee's a turn, which then becomes that subagent's work.
    pub delegates: Option<&'static Dialect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// It asked for the work.
    Caller,
    /// It did the work.
    Callee,
}

#[derive(Default)]
pub(crate) struct Meetings(FxHashMap<Key, Vec<Waiting>>);

struct Waiting {
    session: Key,
    rendezvous: Rendezvous,
    met: bool,
}

impl Meetings {
    /// If the other side is known, returns its session, and any fact that makes one node of the two.
    pub fn meet(&mut self, session: Key, new: Rendezvous) -> Option<(Key, Option<Fact>)> {
        let known = self.0.entry(new.clue).or_insert_with(|| Vec::with_capacity(1));
        let distance = |known: &Waiting| known.rendezvous.at.distance(new.at);
        // A clue can come up any number of times, so they are kept in order and only the near ones are looked at.
        let from = known.partition_point(|known| known.rendezvous.at < new.at - WINDOW);
        let to = known.partition_point(|known| known.rendezvous.at <= new.at + WINDOW);
        let near = &mut known[from..to];
        if near.iter().any(|known| (known.session, known.rendezvous.node) == (session, new.node)) {
            return None;
        }
        let free = near.iter_mut().filter(|known| !known.met && known.rendezvous.side != new.side);
        let joined = free.min_by_key(|known| distance(known)).map(|other| {
            other.met = true;
            let subagent = new.delegates.map(|dialect| Fact::new(Kind::Subagent, dialect, new.node));
            let flags = Flags::DELEGATED | Flags::JOINED_BY_GUESS;
            (other.session, subagent.map(|fact| fact.also(other.rendezvous.node).flagged(flags)))
        });
        let position = known.partition_point(|known| known.rendezvous.at <= new.at);
        known.insert(position, Waiting { session, rendezvous: new, met: joined.is_some() });
        joined
    }
}
