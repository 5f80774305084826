//! Derives only the last turns of a segment that has very many.
//!
//! Some model servers start their call ids again in every reply. That links all of a conversation's
//! turns, although a new one hardly ever makes a difference to any but the last.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::reach::{Earlier, Reach};
use super::sample::{Sample, Sampler};
use crate::derive::{Context, Derived};
use crate::fact::{Key, Time};
use crate::tree::Turn;

pub(super) struct LastTurns<'a> {
    pub old: &'a Derived,
    pub sampler: Sampler<'a>,
    pub context: &'a Context<'a>,
}

impl LastTurns<'_> {
    /// The segment after a change. None if it has to be derived whole.
    pub fn derive(&self, reach: Reach) -> Option<Derived> {
        // A dialog is matched to a call among all of them.
        if !self.context.liveness.dialogs.is_empty() || self.context.unclaimed.is_some() {
            return None;
        }
        let old = &self.old.turns;
        let mut since = self.sampler.dates.back_from(reach.since, self.sampler.sizes.context)?;
        // Each round begins at an earlier turn than the last.
        loop {
            let first = last_break(old, self.position_at(since)?)?;
            let loose = self.loose_turns(first, reach.earlier);
            let new = self.sample(first, &loose).derive(self.context);
            let (earlier, later) =
                new.turns.split_at(new.turns.partition_point(|it| it.start() < old[first].start()));
            match self.first_affected(earlier, &loose, reach) {
                Some(start) => since = start,
                None => return self.spliced(first, later, new.end),
            }
        }
    }

    /// Of the last turn to begin by a time.
    fn position_at(&self, time: Time) -> Option<usize> {
        self.old.turns.partition_point(|turn| turn.start() <= time).checked_sub(1)
    }

    /// The positions of the turns before `first` whose loose ends a change may tie up.
    fn loose_turns(&self, first: usize, earlier: Earlier) -> Vec<usize> {
        let loose = (0..first).rev().filter(|&position| self.old.turns[position].has_loose_ends());
        if earlier >= Earlier::Ending { loose.collect() } else { self.as_context(loose) }
    }

    /// As many of these turns as make up the context.
    fn as_context(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut chosen = Vec::new();
        let mut nodes = 0;
        for position in positions {
            if nodes >= self.sampler.sizes.context {
                break;
            }
            chosen.push(position);
            nodes += self.old.turns[position].nodes().len();
        }
        chosen
    }

    fn sample(&self, first: usize, loose: &[usize]) -> Sample<'_> {
        let old = &self.old.turns;
        let mut sample = self.sampler.sample_of_undated();
        sample.add_turns(old, first..old.len());

        let mut others = BTreeSet::from_iter(self.as_context((0..first).rev()));
        others.extend(loose);
        // A call is told from the last one with its id, and only the very first gets the id's key.
        for id in sample.call_ids() {
            let seen = self.sampler.dates.last_sighting(id, old[first].start());
            others.extend(seen.and_then(|time| self.position_at(time)));
        }
        for position in others {
            sample.add_turns(old, position..position + 1);
        }
        sample
    }

    /// When the first turn begins that was to be kept, but which the change makes a difference to.
    /// `sampled` are the sample's turns from before those that it was taken for.
    fn first_affected(&self, sampled: &[Arc<Turn>], loose: &[usize], reach: Reach) -> Option<Time> {
        let may_be_new = |key: Key| {
            let time =
                self.sampler.store.slot_of(key).and_then(|slot| self.sampler.dates.time_of(slot));
            time.is_some_and(|time| time >= reach.since)
        };
        let mut affected = Vec::new();
        for turn in sampled {
            if turn.nodes().any(|node| node.entity().keys().any(may_be_new)) {
                affected.push(turn);
            }
        }
        let by_key: FxHashMap<Key, &Arc<Turn>> =
            sampled.iter().map(|turn| (turn.root().key(), turn)).collect();
        for old in loose.iter().map(|&position| &self.old.turns[position]) {
            if by_key.get(&old.root().key()).is_none_or(|new| !stands_as(new, old)) {
                affected.push(old);
            }
        }
        affected.iter().map(|turn| turn.start()).min()
    }

    /// None unless the new turns begin as the old ones did, and none has to come in parts.
    fn spliced(&self, first: usize, new: &[Arc<Turn>], end: Time) -> Option<Derived> {
        let (old, opening) = (&self.old.turns, new.first()?);
        if opening.root().key() != old[first].root().key()
            || opening.start() != old[first].start()
            || new.iter().any(|turn| turn.nodes().len() > self.sampler.sizes.first)
        {
            return None;
        }
        Some(Derived {
            turns: old[..first].iter().chain(new).cloned().collect(),
            claimed: Vec::new(),
            start: self.old.start,
            end: old[..first].iter().map(|turn| turn.last()).fold(end, Time::max),
        })
    }
}

/// The last position, up to `latest`, at which a turn begins after all in the turns before it.
pub(super) fn last_break(turns: &[Arc<Turn>], latest: usize) -> Option<usize> {
    let mut found = None;
    let mut reached = None;
    for (position, turn) in turns[..=latest].iter().enumerate() {
        if !turn.is_continued() && reached.is_some_and(|reached| reached < turn.start()) {
            found = Some(position);
        }
        reached = reached.max(Some(turn.start().max(turn.last_dated())));
    }
    found
}

fn stands_as(new: &Turn, old: &Turn) -> bool {
    let (new, old) = (&new.rollup, &old.rollup);
    new.totals == old.totals
        && new.open == old.open
        && new.pending == old.pending
        && new.loose_ends == old.loose_ends
}
