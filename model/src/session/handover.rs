//! Joins sessions that have no id in common, because one takes up what the other left: its
//! messages, or a request.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::fact::{Handover, Key, Time};

/// How many of the sessions that left a mark last are considered.
const RIVALS: usize = 64;

#[derive(Default)]
pub(crate) struct Handovers {
    left: BTreeSet<(Key, Time, Time, Key)>,
    /// By mark, the sessions that have found nobody yet.
    wanted: FxHashMap<Key, Vec<(Time, Key)>>,
    changed: BTreeSet<Key>,
}

impl Handovers {
    pub fn add(&mut self, session: Key, handover: Handover) {
        let (Handover::Leaves { mark, .. } | Handover::TakesUp { mark, .. }) = handover;
        match handover {
            Handover::Leaves { from, until, .. } => {
                self.left.insert((mark, from, until, session));
            }
            Handover::TakesUp { at, .. } => {
                self.wanted.entry(mark).or_default().push((at, session))
            }
        }
        self.changed.extend(self.wanted.contains_key(&mark).then_some(mark));
    }

    /// Each session that has newly found a mark, with the sessions that left it, latest first.
    pub fn take_matches(&mut self) -> Vec<(Key, Vec<Key>)> {
        let mut matches = Vec::new();
        for mark in std::mem::take(&mut self.changed) {
            let mut wanted = self.wanted.remove(&mark).unwrap_or_default();
            wanted.retain(|&(at, session)| {
                let before = self.left.range(
                    (mark, Time::MIN, Time::MIN, Key::MIN)..=(mark, at, Time::MAX, Key::MAX),
                );
                let latest = before.rev().take(RIVALS).filter(|(_, _, until, _)| at <= *until);
                let rivals: Vec<Key> = latest.map(|&(.., session)| session).collect();
                let is_alone = rivals.is_empty();
                matches.extend((!is_alone).then_some((at, session, rivals)));
                is_alone
            });
            self.wanted.extend((!wanted.is_empty()).then_some((mark, wanted)));
        }
        matches.sort_unstable();
        matches.into_iter().map(|(_, session, rivals)| (session, rivals)).collect()
    }
}
