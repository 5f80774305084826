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

pub(super) struct Sample<'a> {
    dates: &'a Dates,
    store: &'a Store,
    sizes: PartSizes,
    slots: FxHashSet<SlotId>,
    /// Those of which it has everything.
    stretches: Vec<Range<Time>>,
    /// The keys of its nodes that are waits. Some were made of a dialog, and have no slot.
    waits: FxHashSet<Key>,
}

impl<'a> Sample<'a> {
    pub fn new(dates: &'a Dates, store: &'a Store, sizes: PartSizes) -> Sample<'a> {
        let slots = dates.undated().collect();
        Sample { dates, store, sizes, slots, stretches: Vec::new(), waits: FxHashSet::default() }
    }

    /// All that some of a turn's `parts` were derived from, all that has come in their time since,
    /// and the steps on either side.
    pub fn add_parts(&mut self, parts: &[Arc<Turn>], chosen: Range<usize>) {
        let (earlier, later) = (&parts[..chosen.start], &parts[chosen.end..]);
        let start = if earlier.is_empty() { Time::MIN } else { parts[chosen.start].start() };
        let stretch = start..later.first().map_or(Time::MAX, |next| next.start());
        self.slots.extend(self.dates.within(&stretch));
        self.stretches.push(stretch);
        // A node can be dated long before the step that it is in.
        self.add_nodes(parts[chosen].iter().flat_map(|part| part.nodes()));
        self.add_steps_that_reach(start, earlier);
        self.add_steps(earlier.iter().rev().flat_map(|part| part.root().children_backwards()));
        self.add_steps(later.iter().flat_map(|part| part.root().children()));
    }

    /// All that some of a segment's `turns` were derived from, and all that has come in their time
    /// since.
    pub fn add_turns(&mut self, turns: &[Arc<Turn>], chosen: Range<usize>) {
        let end = turns.get(chosen.end).map_or(Time::MAX, |next| next.start());
        self.slots.extend(self.dates.within(&(turns[chosen.start].start()..end)));
        self.add_nodes(turns[chosen].iter().flat_map(|turn| turn.nodes()));
    }

    /// The ids that its calls have, and others may have too.
    pub fn call_ids(&self) -> FxHashSet<Key> {
        let entities = self.slots.iter().filter_map(|&slot| self.store.entity(slot));
        entities.filter_map(|entity| Some(entity.sighted()?.id)).collect()
    }

    /// What any later step can depend on: how the turn opened, and whatever has not ended.
    pub fn add_past(&mut self, parts: &[Arc<Turn>]) {
        self.add_steps(parts[0].root().children());
        let unsettled = parts.iter().rev().filter(|part| part.has_loose_ends());
        let loose = unsettled.flat_map(|part| part.nodes()).filter(|node| node.is_loose_end());
        self.add_nodes(loose.take(self.sizes.context));
    }

    pub fn derive(self, context: &Context<'_>) -> Derived {
        let mut liveness: Liveness = context.liveness.clone();
        liveness.dialogs.retain(|dialog| self.needs(dialog));
        derive::turns(self.with_ancestors(), &Context { liveness: &liveness, ..*context })
    }

    /// An earlier step can go on past a time, and must then be there to hold its nodes. One that
    /// goes on until just before it is a neighbour, however early it began.
    fn add_steps_that_reach(&mut self, time: Time, parts: &[Arc<Turn>]) {
        let near = self.dates.back_from(time, self.sizes.context).unwrap_or(Time::MIN);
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

    /// As many as make up the context.
    fn add_steps<'t>(&mut self, steps: impl Iterator<Item = NodeRef<'t>>) {
        let mut count = 0;
        for step in steps {
            self.add_neighbour(step);
            count += step.subtree().len();
            if count >= self.sizes.context {
                break;
            }
        }
    }

    /// Of a huge step, its two ends are enough.
    fn add_neighbour(&mut self, step: NodeRef<'_>) {
        self.add_nodes(step.subtree().take(self.sizes.later));
        self.add_nodes(step.subtree().skip(self.sizes.later).rev().take(self.sizes.context));
    }

    fn add_nodes<'t>(&mut self, nodes: impl Iterator<Item = NodeRef<'t>>) {
        for node in nodes {
            self.slots.extend(node.entity().keys().filter_map(|key| self.store.slot_of(key)));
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
            let Some(entity) = self.store.entity(slot) else { continue };
            for parent in entity.parents().filter_map(|key| self.store.slot_of(key)) {
                if self.slots.insert(parent) {
                    pending.push(parent);
                }
            }
            entities.push(entity.clone());
        }
        entities
    }
}
