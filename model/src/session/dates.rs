//! The entities of one segment in order of time, so that some can be had without the rest.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::groups::{SlotId, Store};
use super::links::Links;
use super::reach::{Earlier, Reach};
use crate::fact::{Entity, Key, Kind, Time};
use crate::tree::Turn;

/// How many levels up an entity with no time looks for an ancestor that has one.
const LEVELS: usize = 4;

pub(super) struct Dates {
    /// Every slot of the segment, with its place in `order` unless it is empty or the root's.
    slots: FxHashMap<SlotId, Option<Time>>,
    /// Those with no time come first, at [`Time::MIN`].
    order: BTreeSet<(Time, SlotId)>,
    /// Turns and subagents as they were when noted, since readers mention them with each step.
    agents: FxHashMap<SlotId, Arc<Entity>>,
    shape: Shape,
}

/// Why the segment is large.
enum Shape {
    /// Its last turn is in parts.
    LongTurn { root_keys: Vec<Key>, subagents_in_legs: Vec<Key> },
    /// Calls that share an id link its turns.
    ManyTurns(Links),
}

impl Dates {
    pub fn of_long_turn(
        slots: impl Iterator<Item = SlotId>,
        root: &Entity,
        store: &Store,
    ) -> Dates {
        let root_keys = root.keys().collect();
        Dates::of(slots, Shape::LongTurn { root_keys, subagents_in_legs: Vec::new() }, store)
    }

    pub fn of_many_turns(slots: impl Iterator<Item = SlotId>, store: &Store) -> Dates {
        Dates::of(slots, Shape::ManyTurns(Links::default()), store)
    }

    fn of(slots: impl Iterator<Item = SlotId>, shape: Shape, store: &Store) -> Dates {
        let mut dates = Dates {
            slots: FxHashMap::default(),
            order: BTreeSet::new(),
            agents: FxHashMap::default(),
            shape,
        };
        dates.note_all(slots, store);
        dates
    }

    /// `turns` are the segment's, as they now stand.
    pub fn note_legs(&mut self, turns: &[Arc<Turn>]) {
        let Shape::LongTurn { subagents_in_legs, .. } = &mut self.shape else { return };
        let parts = turns.iter().rev().take_while(|turn| turn.is_continued());
        *subagents_in_legs = parts.flat_map(|part| part.legs()).map(|leg| leg.key()).collect();
    }

    pub fn has_many_turns(&self) -> bool {
        matches!(self.shape, Shape::ManyTurns(_))
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn has(&self, slot: SlotId) -> bool {
        self.slots.contains_key(&slot)
    }

    pub fn time_of(&self, slot: SlotId) -> Option<Time> {
        *self.slots.get(&slot)?
    }

    /// When a call with this id was last seen before a time. None in a long turn.
    pub fn last_sighting(&self, id: Key, before: Time) -> Option<Time> {
        let Shape::ManyTurns(links) = &self.shape else { return None };
        let is_current = |&(time, slot): &(Time, SlotId)| self.time_of(slot) == Some(time);
        links.sightings_before(id, before).find(is_current).map(|(time, _)| time)
    }

    /// Takes note of slots that are new or have changed. Turns go last, since one may be dated by
    /// what is in it.
    pub fn note_all(&mut self, slots: impl Iterator<Item = SlotId>, store: &Store) -> Reach {
        let is_turn = |slot: &SlotId| store.entity(*slot).is_some_and(|it| it.kind() == Kind::Turn);
        let (turns, others): (Vec<SlotId>, Vec<SlotId>) = slots.partition(is_turn);
        let mut reach = Reach::NOTHING;
        for slot in others.into_iter().chain(turns) {
            reach = reach.and(self.note(slot, store));
        }
        reach
    }

    fn note(&mut self, slot: SlotId, store: &Store) -> Reach {
        let entity = store.entity(slot);
        if let Some((old, new)) = self.agents.get(&slot).zip(entity)
            && (old == new || self.changes_only_first_leg(old, new))
        {
            self.agents.insert(slot, new.clone());
            return Reach::NOTHING;
        }
        let mut reach = self.remove(slot);
        self.slots.insert(slot, None);
        let Some(entity) = entity else { return reach };
        if matches!(entity.kind(), Kind::Turn | Kind::Subagent) {
            self.agents.insert(slot, entity.clone());
        }
        if entity.kind() == Kind::Turn {
            if let Shape::LongTurn { root_keys, .. } = &self.shape
                && root_keys.iter().any(|&key| entity.has_key(key))
            {
                return reach.and(Reach::only(Earlier::Root));
            }
            // A trace that continues the turn ends its pauses.
            reach = reach.and(Reach::only(Earlier::LooseEnds));
        }
        let mut time = date(entity, store);
        if let Shape::ManyTurns(links) = &mut self.shape {
            time = links.note(slot, entity, time);
        }
        let time = time.unwrap_or(Time::MIN);
        self.slots.insert(slot, Some(time));
        self.order.insert((time, slot));
        reach.and(Reach::since(time))
    }

    /// The [tail](super::tail) finds such a leg by itself.
    fn changes_only_first_leg(&self, old: &Entity, new: &Entity) -> bool {
        let Shape::LongTurn { subagents_in_legs, .. } = &self.shape else { return false };
        subagents_in_legs.iter().any(|&key| new.has_key(key))
            && old.without_additions() == new.without_additions()
    }

    pub fn remove(&mut self, slot: SlotId) -> Reach {
        let was_an_agent = self.agents.remove(&slot).is_some();
        if let Some(Some(time)) = self.slots.remove(&slot) {
            self.order.remove(&(time, slot));
            return Reach::since(time);
        }
        if was_an_agent { Reach::only(Earlier::Root) } else { Reach::NOTHING }
    }

    /// The time that lies this many entities before another. None if there are fewer.
    pub fn back_from(&self, time: Time, count: usize) -> Option<Time> {
        let (earlier, _) = self.order.range(..(time, 0)).nth_back(count)?;
        Some(*earlier)
    }

    pub fn within(&self, stretch: &Range<Time>) -> impl Iterator<Item = SlotId> {
        self.order.range((stretch.start, 0)..(stretch.end, 0)).map(|(_, slot)| *slot)
    }

    pub fn undated(&self) -> impl Iterator<Item = SlotId> {
        self.order.range(..(Time::MIN, SlotId::MAX)).map(|(_, slot)| *slot)
    }
}

/// A turn's time says too little about when something in it happened.
fn date<'a>(mut entity: &'a Entity, store: &'a Store) -> Option<Time> {
    for _ in 0..LEVELS {
        if let Some(time) = entity.time() {
            return Some(time);
        }
        let parents = entity.parents().filter_map(|key| store.entity(store.slot_of(key)?));
        entity = parents.filter(|parent| parent.kind() != Kind::Turn).max_by_key(|it| it.time())?;
    }
    None
}
