//! When each call id was seen and each trace began, in a segment of many turns.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::groups::SlotId;
use crate::fact::{Entity, Key, Role, Time};

#[derive(Default)]
pub(super) struct Links {
    /// By the id of the call.
    sightings: BTreeSet<(Key, Time, SlotId)>,
    /// By trace, the earliest time of anything in it.
    beginnings: FxHashMap<Key, Time>,
}

impl Links {
    /// Returns the entity's `own` time, or else any within its turn. That will do where whole turns
    /// are derived.
    pub fn note(&mut self, slot: SlotId, entity: &Entity, own: Option<Time>) -> Option<Time> {
        let sighted = entity.sighted();
        // A history has no times, and nor has a trace until its root has come.
        let seen = sighted.map(|it| it.at).filter(|&at| at < Time::MAX);
        let begun = || entity.keys().find_map(|key| self.beginnings.get(&key).copied());
        let time = own.or(seen).or_else(begun)?;
        if let Some(sighted) = sighted {
            self.sightings.insert((sighted.id, time, slot));
        }
        for trace in entity.parents().filter(|key| key.is(Role::Trace)) {
            let beginning = self.beginnings.entry(trace).or_insert(time);
            *beginning = time.min(*beginning);
        }
        Some(time)
    }

    /// The latest first. A slot stays listed at times that it no longer has.
    pub fn sightings_before(&self, id: Key, before: Time) -> impl Iterator<Item = (Time, SlotId)> {
        let earlier = self.sightings.range((id, Time::MIN, 0)..(id, before, 0));
        earlier.rev().map(|&(_, time, slot)| (time, slot))
    }
}
