//! Derives only the last parts of a very long turn, along with enough of the rest for the passes
//! to treat them as they would in the whole.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::dates::Dates;
use super::groups::{SlotId, Store};
use crate::derive::{self, Context, Derived, Dialog, Liveness, PAIRING_WINDOW};
use crate::fact::{Entity, Key, Time};
use crate::tree::{NodeRef, PartSizes, Turn};

/// A segment whose last turn is in parts.
pub(super) struct Tail<'a> {
    pub old: &'a Derived,
    pub dates: &'a Dates,
    pub store: &'a Store,
    pub context: &'a Context<'a>,
    pub sizes: PartSizes,
    /// When the next turn begins.
    pub until: Time,
}

impl Tail<'_> {
    /// The segment after changes to nothing before `changed`. None if it has to be derived whole.
    pub fn derive(&self, changed: Time) -> Option<Derived> {
        let mut before = self.dates.back_from(changed, self.sizes.context)?;
        loop {
            let first = self.last_part_that_begins_before(before)?;
            let new = self.derive_from(first);
            match self.first_outdated(first, &new) {
                Some(time) => before = time.min(self.old.turns[first].start()),
                None => return self.with_new_parts(first, new),
            }
        }
    }

    /// Its position among the segment's turns. The turn's first part is never chosen.
    fn last_part_that_begins_before(&self, time: Time) -> Option<usize> {
        let parts = self.old.turns.iter().enumerate().rev();
        let mut continued = parts.take_while(|(_, part)| part.is_continued());
        continued.find(|(_, part)| part.start() < time).map(|(position, _)| position)
    }

    /// A tree that is right from the part at `first` on, and has only samples of the earlier ones.
    fn derive_from(&self, first: usize) -> Derived {
        let (earlier, later) = self.old.turns.split_at(first);
        let cut = later[0].start();
        let mut slots = self.dates.since(cut);
        // A node can be dated long before the step that it is in.
        let later_nodes = later.iter().flat_map(|part| part.nodes());
        for node in self.samples(earlier).into_iter().chain(later_nodes) {
            slots.extend(node.entity().keys().filter_map(|key| self.store.slot_of(key)));
        }
        let dialogs =
            self.context.liveness.dialogs_within(cut - PAIRING_WINDOW, Time::MAX).to_vec();
        let liveness = Liveness { dialogs, ..self.context.liveness.clone() };
        let context = Context { liveness: &liveness, ..*self.context };
        derive::turns(self.with_ancestors(slots), &context)
    }

    /// What later steps can depend on: the turn's first steps, the last ones before them, and
    /// whatever has not ended.
    fn samples<'a>(&self, earlier: &'a [Arc<Turn>]) -> Vec<NodeRef<'a>> {
        let opening = earlier.iter().rposition(|turn| !turn.is_continued()).unwrap_or(0);
        let parts = &earlier[opening..];
        let last_steps = parts.iter().rev().flat_map(|part| part.root().children_backwards());
        let mut nodes = self.nodes_of(parts[0].root().children());
        nodes.extend(self.nodes_of(last_steps));
        let unsettled = parts.iter().rev().filter(|part| part.has_loose_ends());
        let loose = unsettled.flat_map(|part| part.nodes()).filter(|node| node.is_loose_end());
        nodes.extend(loose.take(self.sizes.context));
        nodes
    }

    /// Those of as many whole steps as make up the context.
    fn nodes_of<'a>(&self, steps: impl Iterator<Item = NodeRef<'a>>) -> Vec<NodeRef<'a>> {
        let mut nodes = Vec::new();
        for step in steps {
            nodes.extend(step.subtree());
            if nodes.len() >= self.sizes.context {
                break;
            }
        }
        nodes
    }

    fn with_ancestors(&self, mut slots: FxHashSet<SlotId>) -> Vec<Arc<Entity>> {
        let mut entities = Vec::with_capacity(slots.len());
        let mut pending: Vec<SlotId> = slots.iter().copied().collect();
        while let Some(slot) = pending.pop() {
            let Some(entity) = self.store.entity(slot) else { continue };
            for parent in entity.parents().filter_map(|key| self.store.slot_of(key)) {
                if slots.insert(parent) {
                    pending.push(parent);
                }
            }
            entities.push(entity.clone());
        }
        entities
    }

    /// None if the parts before `first` still hold. Otherwise a time up to which they may.
    fn first_outdated(&self, first: usize, new: &Derived) -> Option<Time> {
        let cut = self.old.turns[first].start();
        let old_root = self.old.turns.last()?.root();
        let Some((turn, other_turns)) = new.turns.split_last() else { return Some(Time::MIN) };
        let root = turn.root();
        let is_same_turn = root.key() == old_root.key()
            && root.detail() == old_root.detail()
            && root.is_copy() == old_root.is_copy();
        let has_news_elsewhere =
            other_turns.iter().flat_map(|turn| turn.nodes()).any(|node| node.dated() > cut);
        if !is_same_turn || has_news_elsewhere || !turn.can_be_parted() {
            return Some(Time::MIN);
        }
        if let Some(end) = root.end().filter(|end| *end <= cut) {
            return Some(end);
        }
        // What is left open is closed along with the root.
        if root.is_open() != old_root.is_open()
            && let Some(part) = self.old.turns[..first].iter().find(|part| part.has_loose_ends())
        {
            return Some(part.start());
        }
        let Some(first_step) = self.first_step(first, turn) else { return Some(cut) };
        let earlier_steps = root.children().take_while(|step| step.index < first_step);
        for step in earlier_steps {
            if step.subtree().any(|node| node.dated() > cut) {
                return Some(step.start());
            }
        }
        None
    }

    /// The index in `turn` of the step that the part at `first` begins with, if it is as it was.
    fn first_step(&self, first: usize, turn: &Turn) -> Option<usize> {
        let old = self.old.turns[first].node(1);
        let mut steps = turn.root().children();
        let step = steps.find(|step| step.start() == old.start() && step.key() == old.key())?;
        (step.index > 1).then_some(step.index)
    }

    fn with_new_parts(&self, first: usize, new: Derived) -> Option<Derived> {
        let turn = new.turns.last()?;
        let parts = turn.parts_from(self.first_step(first, turn)?, self.sizes, self.until);
        let mut turns = self.old.turns.clone();
        turns.truncate(first);
        turns.extend(parts.into_iter().map(Arc::new));

        let cut = self.old.turns[first].start();
        let recent = self.context.liveness.dialogs_within(cut, Time::MAX);
        let is_recent = |key: &Key| recent.iter().any(|dialog: &Dialog| dialog.key == *key);
        let mut claimed = self.old.claimed.clone();
        claimed.retain(|key| !is_recent(key));
        claimed.extend(new.claimed.into_iter().filter(is_recent));
        Some(Derived { turns, claimed, start: self.old.start, end: self.old.end.max(new.end) })
    }
}
