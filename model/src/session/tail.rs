//! Derives only the last parts of a very long turn, and those earlier ones that go on beside them or
//! that the turn's end or root makes a difference to.

use std::sync::Arc;

use super::dates::Dates;
use super::groups::Store;
use super::reach::{Earlier, Reach};
use super::sample::Sample;
use crate::derive::{self, Context, Derived, Dialog};
use crate::fact::{Key, Time};
use crate::tree::{PartSizes, Turn};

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

impl Tail<'_> {
    /// The segment after a change. None if it has to be derived whole.
    pub fn derive(&self, reach: Reach) -> Option<Derived> {
        let mut earlier = reach.earlier;
        // Other turns have loose ends too, and share out by time what names no turn.
        if earlier >= Earlier::Ending && !self.other_turns().is_empty() {
            return None;
        }
        let mut before = self.dates.back_from(reach.since, self.sizes.context)?;
        loop {
            let plan = self.plan(before, earlier)?;
            match self.carry_out(&plan) {
                Ok(derived) => return Some(derived),
                Err(Shortfall::Since(time)) => before = time.min(self.parts()[plan.first].start()),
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
        let first = parts.iter().rposition(|part| part.is_continued() && part.start() < before)?;
        let mut revisited = Vec::new();
        for (position, part) in parts[..first].iter().enumerate() {
            let is_affected = match earlier {
                Earlier::Nothing => false,
                Earlier::LooseEnds | Earlier::Ending => part.has_loose_ends(),
                Earlier::Root => self.depends_on_root(part),
            };
            if is_affected || part.last_dated() > parts[first].start() {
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
        let slots = part.root().get().entity().keys().filter_map(|key| self.store.slot_of(key));
        let mut roots = slots.filter_map(|slot| self.store.entity(slot));
        roots.any(|root| derive::depends_on_root(part, root))
    }

    fn carry_out(&self, plan: &Plan) -> Result<Derived, Shortfall> {
        let new = self.sample(plan).derive(self.context);
        let turn = self.turn_in(&new, plan)?;
        self.check_root(turn, plan)?;

        let mut turns = self.old.turns.clone();
        turns.truncate(self.other_turns().len());
        turns.extend(self.parts_with(turn, plan)?);
        let mut end = self.old.end;
        if plan.earlier >= Earlier::Ending {
            // The sample has all that may go on.
            end = turns.iter().map(|part| part.last()).fold(Time::MIN, Time::max);
        }
        Ok(Derived {
            turns,
            claimed: self.claimed(self.parts()[plan.first].start(), &new),
            start: self.old.start.min(new.start),
            end: end.max(new.end),
        })
    }

    /// All parts of the turn: those that the plan names from the sample's `turn`, and the old others.
    fn parts_with(&self, turn: &Turn, plan: &Plan) -> Result<Vec<Arc<Turn>>, Shortfall> {
        let parts = self.parts();
        let cut = parts[plan.first].start();
        let mut turns = Vec::new();
        // In the sample, the index after the last step that has been taken.
        let mut taken = 1;
        for (position, old) in parts[..plan.first].iter().enumerate() {
            if plan.revisited.binary_search(&position).is_ok() {
                let first_step = first_step_after(taken, old, turn, cut)?;
                let part = turn.part_from(first_step, self.sizes, self.until);
                if !part.goes_on() || part.root().end() != old.root().end() {
                    return Err(Shortfall::Since(parts[position + 1].start()));
                }
                taken = first_step + part.nodes().len() - 1;
                turns.push(Arc::new(part));
            } else if plan.earlier == Earlier::Root {
                turns.push(Arc::new(old.under_root_of(turn)));
            } else {
                turns.push(old.clone());
            }
        }
        let first_step = first_step_after(taken, &parts[plan.first], turn, cut)?;
        turns.extend(turn.parts_from(first_step, self.sizes, self.until).into_iter().map(Arc::new));
        Ok(turns)
    }

    fn sample(&self, plan: &Plan) -> Sample<'_> {
        let parts = self.parts();
        let mut sample = Sample::new(self.dates, self.store, self.sizes);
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
        const WHOLE: Shortfall = Shortfall::Since(Time::MIN);
        let (turn, others) = new.turns.split_last().ok_or(WHOLE)?;
        let (root, old_root) = (turn.root(), self.parts()[0].root());
        let is_same_turn = if plan.earlier == Earlier::Root {
            let awaits_span = || self.store.awaited_spans().any(|slot| self.dates.has(slot));
            others.is_empty() && derive::can_succeed(&old_root, &root, awaits_span)
        } else {
            root.key() == old_root.key()
                && root.detail() == old_root.detail()
                && root.is_copy() == old_root.is_copy()
        };
        let cut = self.parts()[plan.first].start();
        let has_news_elsewhere =
            others.iter().flat_map(|turn| turn.nodes()).any(|node| node.dated() > cut);
        if !is_same_turn || has_news_elsewhere || !turn.can_be_parted() {
            return Err(WHOLE);
        }
        Ok(turn)
    }

    /// Whether the plan covers what follows from the way that the sample's root has ended.
    fn check_root(&self, turn: &Turn, plan: &Plan) -> Result<(), Shortfall> {
        let (earlier, later) = self.parts().split_at(plan.first);
        let cut = later[0].start();
        let root = turn.root();
        if let Some(end) = root.end().filter(|end| *end <= cut) {
            return Err(Shortfall::Since(end));
        }
        // What is left open is closed along with the root.
        if plan.earlier == Earlier::Nothing
            && root.is_open() != later[later.len() - 1].root().is_open()
            && earlier.iter().any(|part| part.has_loose_ends())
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
            return Err(Shortfall::Since(step.start().min(old.start())));
        }
    }
    Err(Shortfall::Since(old.start()))
}
