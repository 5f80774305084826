//! A session's facts, united into entities by their keys and into groups by their references.
//!
//! A group holds everything that is linked by a key, which usually makes it one turn. A new fact
//! can change the tree only within its group and that group's neighbours in time, so the rest is
//! never derived again.

use std::mem::{replace, swap, take};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::lookalikes::Lookalikes;
use crate::fact::{Entity, Fact, Key, Kind, Role};
use crate::tree::Bundle;

pub(crate) type GroupId = u32;
pub(crate) type SlotId = u32;

/// A group of more slots than this keeps a list of those that changed.
const SMALL: usize = 32;

#[derive(Default)]
pub(crate) struct Store {
    by_key: FxHashMap<Key, SlotId>,
    slots: Vec<Slot>,
    groups: Vec<Group>,
    spare_groups: Vec<GroupId>,
    changed: Vec<GroupId>,
    lookalikes: Lookalikes<SlotId>,
    /// Whether a dialect that is not provisional has reported a request. That hides what only
    /// provisional ones know of.
    has_full_account: bool,
}

struct Slot {
    holds: Holds,
    group: GroupId,
}

#[derive(Default)]
enum Holds {
    /// Its key has only been referred to.
    #[default]
    Nothing,
    Entity(Arc<Entity>),
    /// With the entity's index in the bundle.
    Shelved(Arc<Bundle>, u32),
}

#[derive(Default)]
struct Group {
    slots: Vec<SlotId>,
    changed: bool,
    /// None if any of its slots may have changed.
    changed_slots: Option<Vec<SlotId>>,
}

/// A group that grew, or was emptied.
pub(crate) struct Change {
    pub group: GroupId,
    /// None if any of its slots may have changed.
    pub slots: Option<Vec<SlotId>>,
}

impl Store {
    pub fn add(&mut self, fact: Fact) {
        if !self.has_full_account
            && fact.kind() == Kind::Request
            && !fact.dialect().is_provisional()
        {
            self.has_full_account = true;
            for group in 0..self.groups.len() {
                self.groups[group].changed_slots = None;
                self.touch(group as GroupId);
            }
        }
        let home = self.slot_for(&fact);
        self.by_key.extend(fact.keys().iter().map(|&key| (key, home)));
        for &key in fact.parents() {
            if key.is(Role::Likeness) {
                for other in self.lookalikes.add(key, &fact, home) {
                    self.link(home, other);
                }
                continue;
            }
            match self.by_key.get(&key) {
                Some(&parent) => self.link(home, parent),
                None => {
                    let awaited = self.new_slot(self.slots[home as usize].group);
                    self.by_key.insert(key, awaited);
                }
            }
        }
        self.touch_slot(home);
        self.put(home, fact);
    }

    pub fn entities(&self, group: GroupId) -> impl Iterator<Item = &Arc<Entity>> {
        self.slots(group).iter().filter_map(|&slot| self.entity(slot))
    }

    pub fn entity(&self, slot: SlotId) -> Option<&Arc<Entity>> {
        let entity = match &self.slots[slot as usize].holds {
            Holds::Nothing => return None,
            Holds::Entity(entity) => entity,
            Holds::Shelved(bundle, index) => bundle.entity(*index as usize),
        };
        let is_superseded = self.has_full_account
            && entity.facts().iter().all(|fact| fact.dialect().is_provisional());
        (!is_superseded).then_some(entity)
    }

    /// The slot's entity must lie at this index in the bundle.
    pub fn shelve(&mut self, slot: SlotId, bundle: Arc<Bundle>, index: usize) {
        self.slots[slot as usize].holds = Holds::Shelved(bundle, index as u32);
    }

    /// For two bundles with the same contents.
    pub fn swap_bundle(&mut self, key: Key, old: &Arc<Bundle>, new: &Arc<Bundle>) {
        if let Some(slot) = self.slot_of(key)
            && let Holds::Shelved(bundle, _) = &mut self.slots[slot as usize].holds
            && Arc::ptr_eq(bundle, old)
        {
            *bundle = new.clone();
        }
    }

    pub fn slots(&self, group: GroupId) -> &[SlotId] {
        &self.groups[group as usize].slots
    }

    pub fn slot_of(&self, key: Key) -> Option<SlotId> {
        self.by_key.get(&key).copied()
    }

    /// The spans that are named as parents, and have not come.
    pub fn awaited_spans(&self) -> impl Iterator<Item = SlotId> {
        let spans = self.by_key.iter().filter(|(key, _)| key.is(Role::Span));
        let slots = spans.map(|(_, slot)| *slot);
        slots.filter(|&slot| matches!(self.slots[slot as usize].holds, Holds::Nothing))
    }

    pub fn group_of(&self, slot: SlotId) -> GroupId {
        self.slots[slot as usize].group
    }

    pub fn is_large(&self, group: GroupId) -> bool {
        self.slots(group).len() > SMALL
    }

    /// Since the last call.
    pub fn take_changes(&mut self) -> Vec<Change> {
        let mut changes = Vec::with_capacity(self.changed.len());
        for id in take(&mut self.changed) {
            let fresh_list = self.is_large(id).then(Vec::new);
            let group = &mut self.groups[id as usize];
            group.changed = false;
            changes
                .push(Change { group: id, slots: replace(&mut group.changed_slots, fresh_list) });
        }
        changes
    }

    /// Removes everything that is linked to a key.
    pub fn take_group(&mut self, key: Key) -> Vec<Fact> {
        let Some(&slot) = self.by_key.get(&key) else { return Vec::new() };
        let group = self.slots[slot as usize].group;
        let mut facts = Vec::new();
        for slot in self.retire(group) {
            if let Some(entity) = self.slots[slot as usize].take() {
                for parent in entity.parents() {
                    self.lookalikes.remove(parent, slot);
                }
                facts.extend(Arc::unwrap_or_clone(entity).into_facts());
            }
        }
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
            .filter_map(|mut slot| slot.take())
            .flat_map(|entity| Arc::unwrap_or_clone(entity).into_facts())
    }

    /// The one slot that the fact's keys lead to, or else a new one in a parent's group.
    fn slot_for(&mut self, fact: &Fact) -> SlotId {
        let mut home = None;
        for key in fact.keys() {
            let Some(&slot) = self.by_key.get(key) else { continue };
            match home {
                Some(home) => self.unite(home, slot),
                None => home = Some(slot),
            }
        }
        if let Some(home) = home {
            return home;
        }
        let group = match fact.parents().iter().find_map(|key| self.by_key.get(key)) {
            Some(&parent) => self.slots[parent as usize].group,
            None => self.new_group(),
        };
        self.new_slot(group)
    }

    fn put(&mut self, slot: SlotId, fact: Fact) {
        let slot = &mut self.slots[slot as usize];
        let entity = match slot.take() {
            Some(mut entity) => {
                Arc::make_mut(&mut entity).add(fact);
                entity
            }
            None => Arc::new(Entity::new(fact)),
        };
        slot.holds = Holds::Entity(entity);
    }

    /// Makes two slots one entity.
    fn unite(&mut self, kept: SlotId, dropped: SlotId) {
        if kept == dropped {
            return;
        }
        self.link(kept, dropped);
        self.touch_slot(dropped);
        if let Some(entity) = self.slots[dropped as usize].take() {
            self.by_key.extend(entity.keys().map(|key| (key, kept)));
            for fact in Arc::unwrap_or_clone(entity).into_facts() {
                self.put(kept, fact);
            }
        }
    }

    /// Puts two slots in one group. Moving the smaller group keeps the total cost at n log n.
    fn link(&mut self, a: SlotId, b: SlotId) {
        let mut small = self.slots[a as usize].group;
        let mut large = self.slots[b as usize].group;
        if small == large {
            return;
        }
        if self.groups[small as usize].slots.len() > self.groups[large as usize].slots.len() {
            swap(&mut small, &mut large);
        }
        let moved = self.retire(small);
        for &slot in &moved {
            self.slots[slot as usize].group = large;
            self.touch_slot(slot);
        }
        self.groups[large as usize].slots.extend(moved);
    }

    fn retire(&mut self, group: GroupId) -> Vec<SlotId> {
        self.touch(group);
        self.spare_groups.push(group);
        self.groups[group as usize].changed_slots = None;
        take(&mut self.groups[group as usize].slots)
    }

    fn touch_slot(&mut self, slot: SlotId) {
        let group = self.group_of(slot);
        self.touch(group);
        if let Some(changed) = &mut self.groups[group as usize].changed_slots {
            changed.push(slot);
        }
    }

    fn touch(&mut self, group: GroupId) {
        if !self.groups[group as usize].changed {
            self.groups[group as usize].changed = true;
            self.changed.push(group);
        }
    }

    fn new_group(&mut self) -> GroupId {
        self.spare_groups.pop().unwrap_or_else(|| {
            self.groups.push(Group::default());
            self.groups.len() as GroupId - 1
        })
    }

    fn new_slot(&mut self, group: GroupId) -> SlotId {
        let slot = self.slots.len() as SlotId;
        self.slots.push(Slot { holds: Holds::Nothing, group });
        self.groups[group as usize].slots.push(slot);
        self.touch_slot(slot);
        slot
    }
}

impl Slot {
    fn take(&mut self) -> Option<Arc<Entity>> {
        match take(&mut self.holds) {
            Holds::Nothing => None,
            Holds::Entity(entity) => Some(entity),
            Holds::Shelved(bundle, index) => Some(bundle.entity(index as usize).clone()),
        }
    }
}
