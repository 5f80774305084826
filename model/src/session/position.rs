//! Where a group of linked facts lies in its session's order of time.

use smallvec::SmallVec;

use super::groups::{GroupId, SlotId, Store};
use crate::fact::{Channels, Entity, Key, Kind, Time};

/// The key breaks ties the same way whatever the order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub time: Time,
    has_no_turn: bool,
    key: Key,
}

/// The turns that a group holds.
#[derive(Clone, Copy)]
pub(super) struct Turns {
    pub channels_of_first: Channels,
    pub start_of_last: Option<Time>,
}

/// The few entities that decide a group's position. With them, a large group can be placed again
/// by a look at only what has changed.
#[derive(Default)]
pub(super) struct Landmarks {
    least_key: Option<(Key, SlotId)>,
    earliest: Option<(Time, SlotId)>,
    turns: SmallVec<[SlotId; 2]>,
}

impl Landmarks {
    pub fn of(group: GroupId, store: &Store) -> Landmarks {
        Landmarks::among(store.slots(group).iter().copied(), store)
    }

    pub fn after_change(&self, changed: &[SlotId], group: GroupId, store: &Store) -> Landmarks {
        let mut slots = [changed, &self.turns].concat();
        slots.extend(self.least_key.map(|(_, slot)| slot));
        slots.extend(self.earliest.map(|(_, slot)| slot));
        slots.sort_unstable();
        slots.dedup();
        let new = Landmarks::among(slots.into_iter(), store);
        // If the earliest entity has moved later, any other may be the earliest now.
        if new.first_event().unwrap_or(Time::MAX) > self.first_event().unwrap_or(Time::MAX) {
            return Landmarks::of(group, store);
        }
        new
    }

    /// None for a group that has no time.
    pub fn position(&self, store: &Store) -> Option<(Position, Option<Turns>)> {
        let (key, _) = self.least_key?;
        let turns = self.turns.iter().filter_map(|&slot| store.entity(slot));
        let mut turns: SmallVec<[&Entity; 2]> = turns.map(|turn| &**turn).collect();
        turns.sort_by_key(|turn| (turn.start().unwrap_or(Time::MAX), turn.key()));
        let time = turns.first().and_then(|turn| turn.start()).or(self.first_event())?;
        let summary = turns.first().map(|first| Turns {
            channels_of_first: first.channels(),
            start_of_last: turns.iter().filter_map(|turn| turn.start()).max(),
        });
        Some((Position { time, has_no_turn: turns.is_empty(), key }, summary))
    }

    fn among(slots: impl Iterator<Item = SlotId>, store: &Store) -> Landmarks {
        let mut found = Landmarks::default();
        for slot in slots {
            let Some(entity) = store.entity(slot) else { continue };
            if found.least_key.is_none_or(|(least, _)| entity.key() < least) {
                found.least_key = Some((entity.key(), slot));
            }
            if let Some(time) = entity.time()
                && found.first_event().is_none_or(|first| time < first)
            {
                found.earliest = Some((time, slot));
            }
            if entity.kind() == Kind::Turn {
                found.turns.push(slot);
            }
        }
        found
    }

    fn first_event(&self) -> Option<Time> {
        self.earliest.map(|(time, _)| time)
    }
}
