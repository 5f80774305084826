//! Some turns of a large segment, or parts of a very long turn, with enough of the rest for the
//! passes to treat them as they would in the whole.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::dates::Dates;
use super::groups::{SlotId, Store};
use crate::derive::{self, Context, Derived, Dialog, Liveness, PAIRING_WINDOW};
use crate::fact::{Entity, Key, Kind, Time};
use crate::tree::{NodeRef, PartSizes, Turn};

/// What samples are taken from.
#[derive(Clone, Copy)]
pub(super) struct Sampler<'a> {
    pub dates: &'a Dates,
    pub store: &'a Store,
    pub sizes: PartSizes,
}

pub(super) struct Sample<'a> {
    from: Sampler<'a>,
    slots: FxHashSet<SlotId>,
    /// Those of which it has everything.
    stretches: Vec<Range<Time>>,
    /// The keys of its nodes that are waits. Some were made of a dialog, and have no slot.
    waits: FxHashSet<Key>,
}

impl<'a> Sampler<'a> {
    pub fn empty_sample(self) -> Sample<'a> {
        let (slots, waits) = (FxHashSet::default(), FxHashSet::default());
        Sample { from: self, slots, stretches: Vec::new(), waits }
    }

    /// What has no time may belong anywhere.
    pub fn sample_of_undated(self) -> Sample<'a> {
        Sample { slots: self.dates.undated().collect(), ..self.empty_sample() }
    }
}

impl Sample<'_> {
    /// All that some of a turn's `parts` were derived from, all that has come in their time since,
    /// and the steps on either side.
    pub fn add_parts(&mut self, parts: &[Arc<Turn>], chosen: Range<usize>) {
        let (earlier, later) = (&parts[..chosen.start], &parts[chosen.end..]);
        let start = if earlier.is_empty() { Time::MIN } else { parts[chosen.start].cut() };
        let stretch = start..later.first().map_or(Time::MAX, |next| next.cut());
        self.slots.extend(self.from.dates.within(&stretch));
        self.stretches.push(stretch);
        // A node can be dated long before the step that it is in.
        self.add_nodes(parts[chosen.clone()].iter().flat_map(|part| part.nodes()));
        self.add_steps_that_reach(start, earlier);
        let has_own_steps = |part: &&Arc<Turn>| !part.has_only_legs();
        let before = earlier.iter().rev().filter(has_own_steps);
        self.add_steps(before.flat_map(|part| part.root().children_backwards()));
        self.add_steps(later.iter().filter(has_own_steps).flat_map(|part| part.root().children()));
        if let Some(next) = later.first() {
            self.add_start_of(next.node(1));
        }
        for leg in parts[chosen].iter().flat_map(|part| part.legs()) {
            self.add_other_legs(leg, earlier, later);
        }
    }

    /// All that some of a segment's `turns` were derived from, and all that has come in their time
    /// since.
    pub fn add_turns(&mut self, turns: &[Arc<Turn>], chosen: Range<usize>) {
        let end = turns.get(chosen.end).map_or(Time::MAX, |next| next.start());
        self.slots.extend(self.from.dates.within(&(turns[chosen.start].start()..end)));
        self.add_nodes(turns[chosen].iter().flat_map(|turn| turn.nodes()));
    }

    /// The ids that its calls have, and others may have too.
    pub fn call_ids(&self) -> FxHashSet<Key> {
        let entities = self.slots.iter().filter_map(|&slot| self.from.store.entity(slot));
        entities.filter_map(|entity| entity.call_id()).collect()
    }

    /// What any later step can depend on: how the turn opened, and whatever has not ended.
    pub fn add_past(&mut self, parts: &[Arc<Turn>]) {
        self.add_steps(parts[0].root().children());
        let unsettled = parts.iter().rev().filter(|part| part.has_loose_ends());
        let loose = unsettled.flat_map(|part| part.nodes()).filter(|node| node.is_loose_end());
        self.add_nodes(loose.take(self.from.sizes.context));
    }

    pub fn derive(self, context: &Context<'_>) -> Derived {
        let mut liveness: Liveness = context.liveness.clone();
        liveness.dialogs.retain(|dialog| self.needs(dialog));
        derive::turns(self.with_ancestors(), &Context { liveness: &liveness, ..*context })
    }

    /// Its entities, unless one has a parent that is not among them.
    pub fn entities_if_self_contained(self) -> Option<Vec<Arc<Entity>>> {
        let own = self.slots.iter().filter_map(|&slot| self.from.store.entity(slot)).count();
        Some(self.with_ancestors()).filter(|entities| entities.len() == own)
    }

    /// An earlier step can go on past a time, and must then be there to hold its nodes. One that
    /// goes on until just before it is a neighbour, however early it began.
    fn add_steps_that_reach(&mut self, time: Time, parts: &[Arc<Turn>]) {
        let near = self.from.dates.back_from(time, self.from.sizes.context).unwrap_or(Time::MIN);
        let reaching = parts.iter().filter(|part| part.last_dated() >= near);
        for step in reaching.flat_map(|part| part.root().children()) {
            let last = step.subtree().map(|node| node.dated()).fold(Time::MIN, Time::max);
            if last > time {
                self.add_nodes(step.subtree());
            } else if last >= near {
                self.add_neighbour(step);
            }
        }
    }

    /// How a leg's subagent opened and where it stands now, and its work on either side.
    fn add_other_legs(&mut self, leg: NodeRef<'_>, earlier: &[Arc<Turn>], later: &[Arc<Turn>]) {
        for parts in [earlier, later] {
            let mut others = Vec::from_iter(parts.iter().flat_map(|part| part.legs()));
            others.retain(|other| other.is_leg_of(&leg));
            let (Some(&first), Some(&last)) = (others.first(), others.last()) else { continue };
            self.add_nodes(first.ancestors());
            self.add_start_of(first);
            self.add_end_of(last);
        }
    }

    /// As many of the main agent's as make up the context.
    fn add_steps<'t>(&mut self, steps: impl Iterator<Item = NodeRef<'t>>) {
        let mut count = 0;
        for step in steps.filter(|step| !step.is_later_leg()) {
            self.add_neighbour(step);
            count += step.subtree().len();
            if count >= self.from.sizes.context {
                break;
            }
        }
    }

    /// Of a huge step, its two ends are enough.
    fn add_neighbour(&mut self, step: NodeRef<'_>) {
        self.add_nodes(step.subtree().take(self.from.sizes.later));
        self.add_end_of(step);
    }

    fn add_start_of(&mut self, node: NodeRef<'_>) {
        self.add_nodes(node.subtree().take(self.from.sizes.context));
    }

    fn add_end_of(&mut self, node: NodeRef<'_>) {
        self.add_nodes(node.subtree().rev().take(self.from.sizes.context));
    }

    fn add_nodes<'t>(&mut self, nodes: impl Iterator<Item = NodeRef<'t>>) {
        for node in nodes {
            self.slots.extend(node.entity().keys().filter_map(|key| self.from.store.slot_of(key)));
            if node.kind() == Kind::Wait {
                self.waits.extend(node.entity().keys());
            }
        }
    }

    fn needs(&self, dialog: &Dialog) -> bool {
        let is_near =
            |it: &Range<Time>| it.start <= dialog.start + PAIRING_WINDOW && dialog.start < it.end;
        self.stretches.iter().any(is_near) || self.waits.contains(&dialog.wait_key())
    }

    fn with_ancestors(mut self) -> Vec<Arc<Entity>> {
        let mut entities = Vec::with_capacity(self.slots.len());
        let mut pending: Vec<SlotId> = self.slots.iter().copied().collect();
        while let Some(slot) = pending.pop() {
            let Some(entity) = self.from.store.entity(slot) else { continue };
            for parent in entity.parents().filter_map(|key| self.from.store.slot_of(key)) {
                if self.slots.insert(parent) {
                    pending.push(parent);
                }
            }
            entities.push(entity.clone());
        }
        entities
    }
}
