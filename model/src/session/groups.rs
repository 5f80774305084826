//! A session's facts, united into entities by their keys and into groups by their references.
//!
//! A group holds everything that is linked by a key, which usually makes it one turn. A new fact
//! can change the tree only within its group and that group's neighbours in time, so the rest is
//! never derived again.

use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::fact::{Entity, Fact, Key, Kind};

pub(crate) type GroupId = u32;

#[derive(Default)]
pub(crate) struct Store {
    by_key: FxHashMap<Key, u32>,
    slots: Vec<Slot>,
    groups: Vec<Group>,
    spare_groups: Vec<GroupId>,
    changed: Vec<GroupId>,
    /// Whether a channel other than a stand-in has reported a request.
    has_full_account: bool,
}

/// Empty while its key has only been referred to.
struct Slot {
    entity: Option<Arc<Entity>>,
    group: GroupId,
}

#[derive(Default)]
struct Group {
    slots: Vec<u32>,
    changed: bool,
}

impl Store {
    pub fn add(&mut self, fact: Fact) {
        if !self.has_full_account
            && fact.kind() == Kind::Request
            && !fact.dialect().is_provisional()
        {
            self.has_full_account = true;
            (0..self.groups.len()).for_each(|group| self.touch(group as GroupId));
        }
        let mut home = None;
        for key in fact.keys() {
            if let Some(&slot) = self.by_key.get(key) {
                home = Some(home.map_or(slot, |home| self.unite(home, slot)));
            }
        }
        let home = home.unwrap_or_else(|| {
            let parent = fact.parents().iter().find_map(|key| self.by_key.get(key));
            let group = parent
                .map(|&slot| self.slots[slot as usize].group)
                .unwrap_or_else(|| self.new_group());
            self.new_slot(group)
        });
        self.by_key.extend(fact.keys().iter().map(|&key| (key, home)));
        for &key in fact.parents() {
            match self.by_key.get(&key) {
                Some(&parent) => self.link(home, parent),
                None => {
                    let awaited = self.new_slot(self.slots[home as usize].group);
                    self.by_key.insert(key, awaited);
                }
            }
        }
        self.touch(self.slots[home as usize].group);
        self.put(home, fact);
    }

    pub fn entities(&self, group: GroupId) -> impl Iterator<Item = &Arc<Entity>> {
        let slots = self.groups[group as usize].slots.iter();
        let is_superseded = |entity: &Entity| {
            self.has_full_account
                && entity.facts().iter().all(|fact| fact.dialect().is_provisional())
        };
        slots
            .filter_map(|&slot| self.slots[slot as usize].entity.as_ref())
            .filter(move |entity| !is_superseded(entity))
    }

    /// The groups that grew, or were emptied, since the last call.
    pub fn take_changed(&mut self) -> Vec<GroupId> {
        let changed = take(&mut self.changed);
        changed.iter().for_each(|&group| self.groups[group as usize].changed = false);
        changed
    }

    /// Removes everything that is linked to a key.
    pub fn take_group(&mut self, key: Key) -> Vec<Fact> {
        let Some(&slot) = self.by_key.get(&key) else { return Vec::new() };
        let group = self.slots[slot as usize].group;
        let slots = self.retire(group);
        let entities = slots.into_iter().filter_map(|slot| self.slots[slot as usize].entity.take());
        let facts: Vec<Fact> =
            entities.flat_map(|entity| Arc::unwrap_or_clone(entity).into_facts()).collect();
        for key in facts.iter().flat_map(|fact| fact.keys().iter().chain(fact.parents())) {
            self.by_key.remove(key);
        }
        facts
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn into_facts(self) -> impl Iterator<Item = Fact> {
        self.slots
            .into_iter()
            .filter_map(|slot| slot.entity)
            .flat_map(|e| Arc::unwrap_or_clone(e).into_facts())
    }

    fn put(&mut self, slot: u32, fact: Fact) {
        match &mut self.slots[slot as usize].entity {
            Some(entity) => Arc::make_mut(entity).add(fact),
            empty => *empty = Some(Arc::new(Entity::new(fact))),
        }
    }

    /// Makes two slots one entity, and returns the slot that holds it.
    fn unite(&mut self, kept: u32, dropped: u32) -> u32 {
        if kept == dropped {
            return kept;
        }
        self.link(kept, dropped);
        if let Some(entity) = self.slots[dropped as usize].entity.take() {
            self.by_key.extend(entity.keys().map(|key| (key, kept)));
            Arc::unwrap_or_clone(entity).into_facts().for_each(|fact| self.put(kept, fact));
        }
        kept
    }

    /// Puts two slots in one group. Moving the smaller group keeps the total cost at n log n.
    fn link(&mut self, a: u32, b: u32) {
        let mut groups = [a, b].map(|slot| self.slots[slot as usize].group);
        if groups[0] == groups[1] {
            return;
        }
        groups.sort_by_key(|&group| self.groups[group as usize].slots.len());
        let [small, large] = groups;
        let moved = self.retire(small);
        moved.iter().for_each(|&slot| self.slots[slot as usize].group = large);
        self.groups[large as usize].slots.extend(moved);
        self.touch(large);
    }

    fn retire(&mut self, group: GroupId) -> Vec<u32> {
        self.touch(group);
        self.spare_groups.push(group);
        take(&mut self.groups[group as usize].slots)
    }

    fn touch(&mut self, group: GroupId) {
        if !std::mem::replace(&mut self.groups[group as usize].changed, true) {
            self.changed.push(group);
        }
    }

    fn new_group(&mut self) -> GroupId {
        self.spare_groups.pop().unwrap_or_else(|| {
            self.groups.push(Group::default());
            self.groups.len() as GroupId - 1
        })
    }

    fn new_slot(&mut self, group: GroupId) -> u32 {
        let slot = self.slots.len() as u32;
        self.slots.push(Slot { entity: None, group });
        self.groups[group as usize].slots.push(slot);
        slot
    }
}
