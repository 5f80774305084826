//! Where a turn's time went. Calls and subagents overlap, so each moment is given to one phase and
//! the parts add up.

use std::cmp::Reverse;
use std::ops::AddAssign;
use std::time::Duration;

use super::claims::{Claim, Phase, claims, last_attempt};
use crate::fact::{Kind, Precision, Time};
use crate::session::Session;
use crate::tree::{Figure, NodeRef, Status, Turn};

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
        let measured = self.measured();
        let mut split = measured.split;
        if self.root().is_open() {
            let (phase, precision) = measured.ongoing;
            split.parts[phase as usize].add(now.since(self.last()), precision);
            split.whole.add(now.since(self.last()), Precision::Measured);
        }
        split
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
        let mut sum = TimeSplit::default();
        for turn in &self.turns {
            if !turn.root().is_copy() {
                sum += turn.time_split(now);
            }
        }
        sum
    }
}

pub(super) fn measure(turn: &Turn) -> Measured {
    let start = turn.start();
    let end = turn.root().end().unwrap_or(turn.last());
    let mut edges = Vec::new();
    claims(turn, |node, claim, from, until| {
        let is_guess = claim == Claim::ProbablyYou || node.provenance().has_estimated_time();
        let precision = if is_guess { Precision::Estimated } else { Precision::Measured };
        edges.push(Edge { at: from.clamp(start, end), claim, precision, change: 1 });
        if let Some(until) = until {
            edges.push(Edge {
                at: until.max(from).clamp(start, end),
                claim,
                precision,
                change: -1,
            });
        }
    });
    edges.sort_unstable();

    let mut split = TimeSplit::default();
    let mut active = Active::default();
    let mut since = start;
    for edge in edges {
        let (phase, precision) = active.winner();
        split.parts[phase as usize].add(edge.at.since(since), precision);
        active.0[edge.claim as usize][edge.precision as usize] += edge.change;
        since = edge.at;
    }
    let (phase, precision) = active.winner();
    split.parts[phase as usize].add(end.since(since), precision);

    let root = turn.root().provenance();
    let is_guess = root.is_untimed || root.has_estimated_time();
    split
        .whole
        .add(end.since(start), if is_guess { Precision::Estimated } else { Precision::Measured });
    Measured { split, ongoing: (phase, precision) }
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
