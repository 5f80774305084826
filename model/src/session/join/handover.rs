//! Matches sessions that have no id in common, because one takes up what the other left: its
//! messages, or a response's id.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fact::{Handover, Key, Time};

/// How many of the sessions that left a mark last are considered.
const CANDIDATES: usize = 64;

#[derive(Default)]
pub(super) struct Handovers {
    left: BTreeSet<Left>,
    /// By mark, the sessions that have found nobody yet.
    unmatched: FxHashMap<Key, Vec<Taker>>,
    /// The marks of `unmatched` for which something has come since the last search.
    changed: BTreeSet<Key>,
    /// Each mark that has been taken up, with the session that left it.
    taken: FxHashSet<(Key, Key)>,
}

/// A session that has newly found the mark that it takes up. They sort by time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Match {
    at: Time,
    pub session: Key,
    pub mark: Key,
    /// Latest first.
    pub left_by: Vec<Key>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Left {
    mark: Key,
    from: Time,
    until: Time,
    session: Key,
}

struct Taker {
    at: Time,
    session: Key,
}

impl Handovers {
    pub fn add(&mut self, session: Key, handover: Handover) {
        match handover {
            Handover::Leaves { mark, from, until } => {
                self.left.insert(Left { mark, from, until, session });
                if self.unmatched.contains_key(&mark) {
                    self.changed.insert(mark);
                }
            }
            Handover::TakesUp { mark, at } => {
                self.unmatched.entry(mark).or_default().push(Taker { at, session });
                self.changed.insert(mark);
            }
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(Key) -> bool) {
        self.left.retain(|left| is_kept(left.session));
        self.taken.retain(|&(_, session)| is_kept(session));
        self.unmatched.retain(|_, takers| {
            takers.retain(|taker| is_kept(taker.session));
            !takers.is_empty()
        });
    }

    /// In order of time. Each is returned only once.
    pub fn take_matches(&mut self) -> Vec<Match> {
        let mut matches = Vec::new();
        for mark in std::mem::take(&mut self.changed) {
            for taker in self.unmatched.remove(&mark).unwrap_or_default() {
                let left_by = self.sessions_that_left(mark, taker.at);
                if left_by.is_empty() {
                    self.unmatched.entry(mark).or_default().push(taker);
                } else {
                    matches.push(Match { at: taker.at, session: taker.session, mark, left_by });
                }
            }
        }
        matches.sort_unstable();
        matches
    }

    pub fn take(&mut self, mark: Key, left_by: Key) {
        self.taken.insert((mark, left_by));
    }

    pub fn is_taken(&self, mark: Key, left_by: Key) -> bool {
        self.taken.contains(&(mark, left_by))
    }

    /// Those whose mark could be taken up at a time, latest first.
    fn sessions_that_left(&self, mark: Key, at: Time) -> Vec<Key> {
        let first = Left { mark, from: Time::MIN, until: Time::MIN, session: Key::MIN };
        let last = Left { mark, from: at, until: Time::MAX, session: Key::MAX };
        let latest = self.left.range(first..=last).rev().take(CANDIDATES);
        latest.filter(|left| at <= left.until).map(|left| left.session).collect()
    }
}
