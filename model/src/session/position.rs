//! Where a group of linked facts lies in its session's order of time.

use super::groups::{GroupId, SlotId, Store};
use crate::fact::{Channels, Key, Kind, Time};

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
    first_turn: Option<(Time, Key, SlotId)>,
    /// Of those that have a start.
    last_turn: Option<(Time, SlotId)>,
}

impl Landmarks {
    pub fn of(group: GroupId, store: &Store) -> Landmarks {
        Landmarks::among(store.slots(group).iter().copied(), store)
    }

    pub fn after_change(&self, changed: &[SlotId], group: GroupId, store: &Store) -> Landmarks {
        let mut slots = changed.to_vec();
        slots.extend(self.least_key.map(|(_, slot)| slot));
        slots.extend(self.earliest.map(|(_, slot)| slot));
        slots.extend(self.first_turn.map(|(_, _, slot)| slot));
        slots.extend(self.last_turn.map(|(_, slot)| slot));
        let new = Landmarks::among(slots.into_iter(), store);
        let begins_later =
            new.first_event().unwrap_or(Time::MAX) > self.first_event().unwrap_or(Time::MAX);
        let first_turn_is_later =
            self.first_turn.is_some_and(|old| new.first_turn.is_none_or(|new| new > old));
        let last_turn_is_earlier = new.last_turn < self.last_turn;
        // Any other entity may then have taken that place.
        if begins_later || first_turn_is_later || last_turn_is_earlier {
            return Landmarks::of(group, store);
        }
        new
    }

    /// None for a group that has no time.
    pub fn position(&self, store: &Store) -> Option<(Position, Option<Turns>)> {
        let (key, _) = self.least_key?;
        let first = self.first_turn.and_then(|(_, _, slot)| store.entity(slot));
        let time = first.and_then(|turn| turn.start()).or(self.first_event())?;
        let summary = first.map(|first| Turns {
            channels_of_first: first.channels(),
            start_of_last: self.last_turn.map(|(start, _)| start),
        });
        Some((Position { time, has_no_turn: first.is_none(), key }, summary))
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
                let turn = (entity.start().unwrap_or(Time::MAX), entity.key(), slot);
                found.first_turn = Some(found.first_turn.map_or(turn, |first| first.min(turn)));
                found.last_turn = found.last_turn.max(entity.start().map(|start| (start, slot)));
            }
        }
        found
    }

    fn first_event(&self) -> Option<Time> {
        self.earliest.map(|(time, _)| time)
    }
}
