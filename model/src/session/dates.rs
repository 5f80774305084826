//! The entities of one segment in order of time, so that the latest can be had without the rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::groups::{SlotId, Store};
use crate::fact::{Entity, Kind, Time};

/// How many levels up an entity with no time looks for an ancestor that has one.
const LEVELS: usize = 4;

#[derive(Default)]
pub(super) struct Dates {
    /// Every slot of the segment, with its place in `order` unless it is empty or a turn.
    slots: FxHashMap<SlotId, Option<Time>>,
    /// Those with no time come first, at [`Time::MIN`].
    order: BTreeSet<(Time, SlotId)>,
    /// As they were when they were noted.
    turns: FxHashMap<SlotId, Arc<Entity>>,
}

impl Dates {
    pub fn of(slots: impl Iterator<Item = SlotId>, store: &Store) -> Dates {
        let mut dates = Dates::default();
        for slot in slots {
            dates.note(slot, store);
        }
        dates
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Takes note of a slot that is new or has changed. Returns the earliest time that this can
    /// make a difference to.
    pub fn note(&mut self, slot: SlotId, store: &Store) -> Time {
        let entity = store.entity(slot);
        if entity.is_some() && self.turns.get(&slot) == entity {
            return Time::MAX;
        }
        let before = self.remove(slot);
        match entity {
            None => {
                self.slots.insert(slot, None);
                before
            }
            Some(turn) if turn.kind() == Kind::Turn => {
                self.slots.insert(slot, None);
                self.turns.insert(slot, turn.clone());
                Time::MIN
            }
            Some(entity) => {
                let time = time_of(entity, store).unwrap_or(Time::MIN);
                self.slots.insert(slot, Some(time));
                self.order.insert((time, slot));
                before.min(time)
            }
        }
    }

    /// Returns the earliest time that this can make a difference to.
    pub fn remove(&mut self, slot: SlotId) -> Time {
        if let Some(Some(time)) = self.slots.remove(&slot) {
            self.order.remove(&(time, slot));
            return time;
        }
        if self.turns.remove(&slot).is_some() { Time::MIN } else { Time::MAX }
    }

    /// The time that lies this many entities before another. None if there are fewer.
    pub fn back_from(&self, time: Time, count: usize) -> Option<Time> {
        let (earlier, _) = self.order.range(..(time, 0)).nth_back(count)?;
        Some(*earlier)
    }

    /// All from a time on, along with the turns and what has no time.
    pub fn since(&self, since: Time) -> FxHashSet<SlotId> {
        let mut slots: FxHashSet<SlotId> = self.turns.keys().copied().collect();
        slots.extend(self.order.range(..(Time::MIN, SlotId::MAX)).map(|(_, slot)| slot));
        slots.extend(self.order.range((since, 0)..).map(|(_, slot)| slot));
        slots
    }
}

/// A turn's time says too little about when something in it happened.
fn time_of<'a>(mut entity: &'a Entity, store: &'a Store) -> Option<Time> {
    for _ in 0..LEVELS {
        if let Some(time) = entity.time() {
            return Some(time);
        }
        let parents = entity.parents().filter_map(|key| store.entity(store.slot_of(key)?));
        entity = parents.filter(|parent| parent.kind() != Kind::Turn).max_by_key(|it| it.time())?;
    }
    None
}
