//! Where a turn's time went. Calls and subagents overlap, so each moment is given to one phase and
//! the parts add up.

use std::cmp::Reverse;
use std::iter::Sum;
use std::ops::{AddAssign, Range};
use std::time::Duration;

use super::claims::{Claim, Phase, claims, last_attempt};
use crate::fact::{Kind, Precision, Time};
use crate::session::Session;
use crate::tree::{Figure, Node, NodeRef, Status, Turn};

/// The length of a turn, or of several, by phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeSplit {
    parts: [Part; Phase::ALL.len()],
    /// The turns' own lengths, which can be estimates however their parts are known.
    whole: Part,
}

/// A length of time, and how much of it rests on a guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Part {
    length: Duration,
    guessed: Duration,
}

/// A phase's part of the whole, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub phase: Phase,
    pub percent: Figure<u8>,
}

/// A turn's split up to its last known moment, and the phase that any time after that belongs to.
#[derive(Debug)]
pub(super) struct Measured {
    split: TimeSplit,
    ongoing: (Phase, Precision),
}

/// A moment at which a claim begins or ends. They sort by time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    at: Time,
    claim: Claim,
    precision: Precision,
    /// To the number of such claims: 1 or -1.
    change: i32,
}

/// How many claims of each kind hold at a moment: the measured ones, and the estimated.
#[derive(Default)]
struct Active([[i32; 2]; Claim::ALL.len()]);

impl Turn {
    /// The parts add up to the turn's duration, which for an open turn runs to `now`. Only the
    /// first call takes time.
    pub fn time_split(&self, now: Time) -> TimeSplit {
        self.measured().up_to(now, self.root().is_open().then(|| self.last()))
    }

    /// From the prompt to the first token of the first reply, if the producer reports that.
    pub fn first_token(&self) -> Option<Duration> {
        let answers = |node: &NodeRef<'_>| {
            node.kind() == Kind::Request && node.status() != Status::Failed && !node.is_side_call()
        };
        let request = self.nodes().find(answers)?;
        Some(last_attempt(request).since(self.start()) + request.usage()?.first_token()?)
    }
}

impl Session {
    /// The sum over its own turns. The time between turns is in none of them.
    pub fn time_split(&self, now: Time) -> TimeSplit {
        self.time_splits(now).into_iter().map(|(_, split)| split).sum()
    }

    /// That of each of its own turns, after the position of the turn's first part.
    pub fn time_splits(&self, now: Time) -> Vec<(usize, TimeSplit)> {
        let mut splits = Vec::new();
        for (position, turn) in self.turns.iter().enumerate() {
            if !turn.root().is_copy() && !turn.is_continued() {
                splits.push((position, self.time_split_of_whole(position, now)));
            }
        }
        splits
    }

    /// A step can outlast its part, so the parts' own splits do not add up to their turn's.
    fn time_split_of_whole(&self, position: usize, now: Time) -> TimeSplit {
        let first = &self.turns[position];
        if !first.goes_on() {
            return first.time_split(now);
        }
        let parts = Vec::from_iter(std::iter::once(first).chain(self.later_parts(position)));
        let mut edges = Vec::new();
        let mut last = first.last();
        for part in &parts {
            add_edges(&part.on_loan(), &mut edges);
            last = last.max(part.last());
        }
        let root = first.root().up_to(&parts[parts.len() - 1].root());
        measure_under(&root, edges, last).up_to(now, root.is_open().then_some(last))
    }
}

impl Sum for TimeSplit {
    fn sum<I: Iterator<Item = TimeSplit>>(splits: I) -> TimeSplit {
        let mut sum = TimeSplit::default();
        for split in splits {
            sum += split;
        }
        sum
    }
}

pub(super) fn measure(turn: &Turn) -> Measured {
    let mut edges = Vec::new();
    add_edges(turn, &mut edges);
    measure_under(&turn.root(), edges, turn.last())
}

/// `last` is the latest moment that any node of the turn reaches.
fn measure_under(root: &Node, edges: Vec<Edge>, last: Time) -> Measured {
    let is_guess = root.provenance().is_untimed || root.provenance().has_estimated_time();
    Measured::of(edges, root.start()..root.end().unwrap_or(last), is_guess)
}

fn add_edges(turn: &Turn, edges: &mut Vec<Edge>) {
    claims(turn, |node, claim, from, until| {
        let is_guess = claim == Claim::ProbablyYou || node.provenance().has_estimated_time();
        let precision = if is_guess { Precision::Estimated } else { Precision::Measured };
        edges.push(Edge { at: from, claim, precision, change: 1 });
        if let Some(until) = until {
            edges.push(Edge { at: until.max(from), claim, precision, change: -1 });
        }
    });
}

impl Measured {
    /// `is_guess` says whether the turn's own length is one.
    fn of(mut edges: Vec<Edge>, Range { start, end }: Range<Time>, is_guess: bool) -> Measured {
        edges.sort_unstable();
        let mut split = TimeSplit::default();
        let mut active = Active::default();
        let mut since = start;
        for edge in edges {
            let at = edge.at.clamp(start, end);
            let (phase, precision) = active.winner();
            split.parts[phase as usize].add(at.since(since), precision);
            active.0[edge.claim as usize][edge.precision as usize] += edge.change;
            since = at;
        }
        let (phase, precision) = active.winner();
        split.parts[phase as usize].add(end.since(since), precision);

        let whole = if is_guess { Precision::Estimated } else { Precision::Measured };
        split.whole.add(end.since(start), whole);
        Measured { split, ongoing: (phase, precision) }
    }

    /// `open_since` is the last known moment of a turn that is still open.
    fn up_to(&self, now: Time, open_since: Option<Time>) -> TimeSplit {
        let mut split = self.split;
        if let Some(last) = open_since {
            let (phase, precision) = self.ongoing;
            split.parts[phase as usize].add(now.since(last), precision);
            split.whole.add(now.since(last), Precision::Measured);
        }
        split
    }
}

impl Active {
    fn winner(&self) -> (Phase, Precision) {
        for claim in Claim::ALL {
            for precision in [Precision::Measured, Precision::Estimated] {
                if self.0[claim as usize][precision as usize] > 0 {
                    return (claim.phase(), precision);
                }
            }
        }
        (Phase::Unaccounted, Precision::Measured)
    }
}

impl TimeSplit {
    pub fn total(&self) -> Figure<Duration> {
        self.whole.figure()
    }

    pub fn part(&self, phase: Phase) -> Figure<Duration> {
        self.parts[phase as usize].figure()
    }

    /// Whole percentages that add up to 100, without the phases that round to nothing. There are
    /// none if nothing accounts for any of the time.
    pub fn shares(&self) -> Vec<Share> {
        if self.parts[Phase::Unaccounted as usize].length >= self.whole.length {
            return Vec::new();
        }
        let total = self.whole.length.as_nanos();
        let scaled = self.parts.map(|part| part.length.as_nanos() * 100);
        let mut percents = scaled.map(|part| (part / total) as usize);
        // What rounding down left over goes to the phases that lost most by it.
        let mut by_remainder = Phase::ALL.map(|phase| phase as usize);
        by_remainder.sort_by_key(|&index| Reverse(scaled[index] % total));
        let missing = 100usize.saturating_sub(percents.iter().sum());
        for &index in by_remainder.iter().take(missing) {
            percents[index] += 1;
        }
        let mut shares = Vec::new();
        for (phase, percent) in Phase::ALL.into_iter().zip(percents) {
            if percent > 0 {
                shares.push(Share { phase, percent: self.part(phase).map(|_| percent as u8) });
            }
        }
        shares
    }
}

impl AddAssign for TimeSplit {
    fn add_assign(&mut self, other: TimeSplit) {
        self.whole += other.whole;
        for (mine, theirs) in self.parts.iter_mut().zip(other.parts) {
            *mine += theirs;
        }
    }
}

impl Part {
    fn add(&mut self, length: Duration, precision: Precision) {
        let guessed = if precision == Precision::Estimated { length } else { Duration::ZERO };
        *self += Part { length, guessed };
    }

    /// A guess that is too small to change the figure as it is shown does not make it one.
    fn figure(self) -> Figure<Duration> {
        if self.guessed > self.length / 100 {
            Figure::Estimated(self.length)
        } else {
            Figure::Measured(self.length)
        }
    }
}

impl AddAssign for Part {
    fn add_assign(&mut self, other: Part) {
        self.length = self.length.saturating_add(other.length);
        self.guessed = self.guessed.saturating_add(other.guessed);
    }
}
