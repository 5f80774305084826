//! Derives only the last parts of a very long turn, and those earlier ones that go on beside them or
//! that the turn's end or root makes a difference to.

use std::sync::Arc;

use super::reach::{Earlier, Reach};
use super::sample::{Sample, Sampler};
use crate::derive::{self, Context, Derived, Dialog};
use crate::fact::{Entity, Field, Key, Time};
use crate::tree::{Cutter, Node, NodeRef, Turn};

/// A segment whose last turn is in parts.
pub(super) struct Tail<'a> {
    pub old: &'a Derived,
    pub sampler: Sampler<'a>,
    pub context: &'a Context<'a>,
    pub next_turn: Time,
}

/// The parts to derive again, by their positions in the turn.
struct Plan {
    /// This and all after it. It is never the turn's first part.
    first: usize,
    /// Those before `first` that keep their bounds.
    revisited: Vec<usize>,
    earlier: Earlier,
}

/// Why a plan was not enough.
enum Shortfall {
    /// The parts before this time may hold.
    Since(Time),
    LooseEnds,
}

const WHOLE: Shortfall = Shortfall::Since(Time::MIN);

impl Tail<'_> {
    /// The segment after a change. None if it has to be derived whole.
    pub fn derive(&self, reach: Reach) -> Option<Derived> {
        let mut earlier = reach.earlier;
        // Other turns have loose ends too, and share out by time what names no turn.
        if earlier >= Earlier::Ending && !self.other_turns().is_empty() {
            return None;
        }
        let mut before = self.sampler.dates.back_from(reach.since, self.sampler.sizes.context)?;
        loop {
            let plan = self.plan(before, earlier)?;
            match self.carry_out(&plan) {
                Ok(derived) => return Some(derived),
                Err(Shortfall::Since(time)) => before = time.min(self.parts()[plan.first].cut()),
                Err(Shortfall::LooseEnds) => earlier = Earlier::LooseEnds,
            }
        }
    }

    /// Those before the one in parts.
    fn other_turns(&self) -> &[Arc<Turn>] {
        let opening = self.old.turns.iter().rposition(|turn| !turn.is_continued());
        &self.old.turns[..opening.unwrap_or(0)]
    }

    fn parts(&self) -> &[Arc<Turn>] {
        &self.old.turns[self.other_turns().len()..]
    }

    fn plan(&self, before: Time, earlier: Earlier) -> Option<Plan> {
        let parts = self.parts();
        let first = parts.iter().rposition(|part| part.is_continued() && part.cut() < before)?;
        let mut revisited = Vec::new();
        for (position, part) in parts[..first].iter().enumerate() {
            let is_affected = match earlier {
                Earlier::Nothing => false,
                Earlier::LooseEnds | Earlier::Ending => part.has_loose_ends(),
                Earlier::Root => self.depends_on_root(part),
            };
            if is_affected || self.lacks_additions(part) || part.last_dated() > parts[first].cut() {
                revisited.push(position);
            }
        }
        // A part that is revisited is loaded along with its facts, so this would save nothing.
        if revisited.len() > parts.len() / 2 {
            return None;
        }
        Some(Plan { first, revisited, earlier })
    }

    fn depends_on_root(&self, part: &Turn) -> bool {
        self.stored(part.root().get()).any(|root| derive::depends_on_root(part, root))
    }

    /// Whether it has the first leg of a subagent that has been given more text since.
    fn lacks_additions(&self, part: &Turn) -> bool {
        let mut first_legs = part.legs().into_iter().filter(|leg| !leg.is_later_leg());
        first_legs.any(|leg| {
            let is_stale = |stored: &Arc<Entity>, field: Field| {
                stored.content(field).is_some_and(|now| leg.content(field) != Some(now))
            };
            self.stored(&leg).any(|it| Field::ADDITIONS.iter().any(|&field| is_stale(it, field)))
        })
    }

    /// The entities that a node was derived from, as they are now.
    fn stored(&self, node: &Node) -> impl Iterator<Item = &Arc<Entity>> {
        let store = self.sampler.store;
        node.entity().keys().filter_map(move |key| store.entity(store.slot_of(key)?))
    }

    fn carry_out(&self, plan: &Plan) -> Result<Derived, Shortfall> {
        let new = self.sample(plan).derive(self.context);
        let turn = self.turn_in(&new, plan)?;
        let in_legs = turn.in_legs(self.sampler.sizes, &self.known_legs(plan));
        let turn = in_legs.as_ref().unwrap_or(turn);
        let cutter = Cutter { turn, sizes: self.sampler.sizes, next_turn: self.next_turn };
        self.check_starts(cutter, plan)?;
        let parts = self.parts_with(cutter, plan)?;
        self.check_endings(&parts, plan)?;

        let mut turns = self.old.turns.clone();
        turns.truncate(self.other_turns().len());
        turns.extend(parts);
        let mut end = self.old.end;
        if plan.earlier >= Earlier::Ending {
            // The sample has all that may go on.
            end = turns.iter().map(|part| part.last()).fold(Time::MIN, Time::max);
        }
        Ok(Derived {
            turns,
            claimed: self.claimed(self.parts()[plan.first].cut(), &new),
            start: self.old.start.min(new.start),
            end: end.max(new.end),
        })
    }

    /// The later legs that had begun by the cut. The sample has too little to tell where they begin.
    fn known_legs(&self, plan: &Plan) -> Vec<NodeRef<'_>> {
        let cut = self.parts()[plan.first].cut();
        let legs = self.parts()[..=plan.first].iter().flat_map(|part| part.legs());
        legs.filter(|leg| leg.is_later_leg() && leg.start() <= cut).collect()
    }

    /// All parts of the turn: those that the plan names from the sample, and the old others.
    fn parts_with(&self, cutter: Cutter<'_>, plan: &Plan) -> Result<Vec<Arc<Turn>>, Shortfall> {
        let (parts, turn) = (self.parts(), cutter.turn);
        let cut = parts[plan.first].cut();
        let mut turns = Vec::new();
        // In the sample, the index after the last step that has been taken.
        let mut taken = 1;
        for (position, old) in parts[..plan.first].iter().enumerate() {
            if plan.revisited.binary_search(&position).is_ok() {
                let first_step = first_step_after(taken, old, turn, cut)?;
                let part = cutter.part_from(first_step, old.start());
                taken = first_step + part.nodes().len() - 1;
                let next = parts[position + 1].cut();
                if !part.goes_on() || turn.node(taken).start() != next {
                    return Err(Shortfall::Since(next));
                }
                turns.push(Arc::new(part));
            } else if plan.earlier == Earlier::Root {
                turns.push(Arc::new(old.under_root_of(turn)));
            } else {
                turns.push(old.clone());
            }
        }
        let first_step = first_step_after(taken, &parts[plan.first], turn, cut)?;
        turns.extend(cutter.parts_from(first_step, parts[plan.first].start()));
        Ok(turns)
    }

    fn sample(&self, plan: &Plan) -> Sample<'_> {
        let parts = self.parts();
        let mut sample = self.sampler.sample_of_undated();
        sample.add_past(&parts[..plan.first]);
        for run in plan.revisited.chunk_by(|before, after| before + 1 == *after) {
            sample.add_parts(parts, run[0]..run[0] + run.len());
        }
        sample.add_parts(parts, plan.first..parts.len());
        sample
    }

    /// The sample's version of the turn in parts, if that is still the same turn and the only one
    /// with news.
    fn turn_in<'d>(&self, new: &'d Derived, plan: &Plan) -> Result<&'d Turn, Shortfall> {
        let (turn, others) = new.turns.split_last().ok_or(WHOLE)?;
        let (root, old_root) = (turn.root(), self.parts()[0].root());
        let is_same_turn = if plan.earlier == Earlier::Root {
            let awaits_span =
                || self.sampler.store.awaited_spans().any(|slot| self.sampler.dates.has(slot));
            others.is_empty() && derive::can_succeed(&old_root, &root, awaits_span)
        } else {
            root.key() == old_root.key()
                && root.detail() == old_root.detail()
                && root.is_copy() == old_root.is_copy()
        };
        let cut = self.parts()[plan.first].cut();
        let has_news_elsewhere =
            others.iter().flat_map(|turn| turn.nodes()).any(|node| node.dated() > cut);
        if !is_same_turn || has_news_elsewhere || !turn.can_be_parted() {
            return Err(WHOLE);
        }
        Ok(turn)
    }

    /// Whether the parts up to the cut still start where they did, given when the turn is over.
    fn check_starts(&self, cutter: Cutter<'_>, plan: &Plan) -> Result<(), Shortfall> {
        let mut previous = cutter.turn.start();
        for part in &self.parts()[1..=plan.first] {
            if cutter.start_of_part(part.cut(), previous) != Some(part.start()) {
                return Err(Shortfall::Since(part.cut()));
            }
            previous = part.start();
        }
        Ok(())
    }

    /// Whether the plan covers what follows from how the root and the subagents in legs now end.
    fn check_endings(&self, new: &[Arc<Turn>], plan: &Plan) -> Result<(), Shortfall> {
        let old = self.parts();
        let is_open = |parts: &[Arc<Turn>]| parts[parts.len() - 1].root().is_open();
        let mut has_other_end = is_open(old) != is_open(new);
        let old_legs = last_legs(old);
        for leg in last_legs(new) {
            let Some(old) = old_legs.iter().find(|old| old.is_leg_of(&leg)) else { continue };
            // Every leg has it.
            if leg.detail() != old.detail() {
                return Err(WHOLE);
            }
            has_other_end |= leg.end() != old.end();
        }
        // What is left open is closed along with them.
        if has_other_end
            && plan.earlier == Earlier::Nothing
            && old[..plan.first].iter().any(|part| part.has_loose_ends())
        {
            return Err(Shortfall::LooseEnds);
        }
        Ok(())
    }

    fn claimed(&self, cut: Time, new: &Derived) -> Vec<Key> {
        let recent = self.context.liveness.dialogs_within(cut, Time::MAX);
        let is_recent = |key: &Key| recent.iter().any(|dialog: &Dialog| dialog.key == *key);
        let mut claimed = self.old.claimed.clone();
        claimed.retain(|key| !is_recent(key));
        claimed.extend(new.claimed.iter().copied().filter(is_recent));
        claimed
    }
}

fn last_legs(parts: &[Arc<Turn>]) -> Vec<NodeRef<'_>> {
    parts.iter().flat_map(|part| part.legs()).filter(|leg| !leg.provenance().goes_on).collect()
}

/// The index in the sample of the step that an old part begins with, if it is as it was. The steps
/// from `index` up to there belong to parts that are kept, so they must have nothing after the `cut`.
fn first_step_after(
    index: usize,
    old: &Turn,
    sample: &Turn,
    cut: Time,
) -> Result<usize, Shortfall> {
    if !old.is_continued() {
        return Ok(1);
    }
    let wanted = old.node(1);
    for step in sample.steps_from(index) {
        if step.index > 1 && step.start() == wanted.start() && step.key() == wanted.key() {
            return Ok(step.index);
        }
        if step.subtree().any(|node| node.dated() > cut) {
            return Err(Shortfall::Since(step.start().min(old.cut())));
        }
    }
    Err(Shortfall::Since(old.cut()))
}
