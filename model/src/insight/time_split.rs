//! Where a turn's time went. Calls and subagents overlap, so each moment is given to one phase and
//! the parts add up.

use std::cmp::Reverse;
use std::ops::{AddAssign, Index};
use std::time::Duration;

use crate::fact::{Kind, Precision, Time};
use crate::session::Session;
use crate::tree::{NodeRef, Status, Turn};

/// The length of a turn, or of several, by phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeSplit([Duration; Phase::ALL.len()]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Model,
    Tools,
    /// Waiting for a person.
    You,
    /// Failed attempts at a request, and the pauses after them.
    Retries,
    Unaccounted,
}

/// A turn's split up to its last known moment, and the phase that any time after that belongs to.
#[derive(Debug)]
pub(super) struct Measured {
    split: TimeSplit,
    ongoing: Phase,
}

/// Of several claims to one moment, the first here wins. A call beats a request, since some
/// requests span their calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    You,
    Tools,
    Retries,
    Model,
    BackgroundTools,
    BackgroundModel,
}

/// A moment at which a claim begins or ends. They sort by time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    at: Time,
    claim: Claim,
    /// To the number of such claims: 1 or -1.
    change: i32,
}

impl Turn {
    /// The parts add up to the turn's duration, which for an open turn runs to `now`. Only the
    /// first call takes time.
    pub fn time_split(&self, now: Time) -> TimeSplit {
        let measured = self.measured();
        let mut split = measured.split;
        if self.root().is_open() {
            split.0[measured.ongoing as usize] += now.since(self.last());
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
    claims(turn, |claim, from, until| {
        edges.push(Edge { at: from.clamp(start, end), claim, change: 1 });
        if let Some(until) = until {
            edges.push(Edge { at: until.max(from).clamp(start, end), claim, change: -1 });
        }
    });
    edges.sort_unstable();

    let mut split = TimeSplit::default();
    let mut active = [0; Claim::ALL.len()];
    let mut phase = Phase::Unaccounted;
    let mut since = start;
    for edge in edges {
        split.0[phase as usize] += edge.at.since(since);
        active[edge.claim as usize] += edge.change;
        let best = Claim::ALL.into_iter().find(|&claim| active[claim as usize] > 0);
        phase = best.map_or(Phase::Unaccounted, Claim::phase);
        since = edge.at;
    }
    split.0[phase as usize] += end.since(since);
    Measured { split, ongoing: phase }
}

/// Reports each interval that a node accounts for. One without an end is still going on.
fn claims(turn: &Turn, mut claim: impl FnMut(Claim, Time, Option<Time>)) {
    if turn.has_spread_times() {
        return;
    }
    let mut background_until = 0;
    for node in turn.nodes() {
        if node.outlives_parent() {
            background_until = background_until.max(node.after());
        }
        let in_background = node.index < background_until || node.is_side_call();
        let start = node.start();
        let end = node.end();
        match node.kind() {
            Kind::Wait if node.human_prompt().is_some() => claim(Claim::You, start, end),
            // A call that hands its work to a model is accounted for by what lies under it.
            Kind::Tool if node.children().any(delegates) => {}
            Kind::Tool if in_background => claim(Claim::BackgroundTools, start, end),
            Kind::Tool => claim(Claim::Tools, start, end),
            Kind::Request if in_background => claim(Claim::BackgroundModel, start, end),
            Kind::Request if node.status() == Status::Failed => {
                claim(Claim::Retries, start, retried_at(node));
            }
            Kind::Request => {
                claim(Claim::Retries, start, Some(last_attempt(node)));
                claim(Claim::Model, start, end);
                // A request that is dated by its reply began when the step before it ended.
                if node.provenance().start == Precision::Estimated {
                    let before = turn.node(node.index - 1);
                    let ready = before.end().filter(|&end| end <= start).unwrap_or(before.start());
                    claim(Claim::BackgroundModel, ready, Some(start));
                }
            }
            Kind::Other if node.is_compaction() => claim(Claim::Model, start, end),
            _ => {}
        }
    }
}

fn delegates(child: NodeRef<'_>) -> bool {
    child.kind() == Kind::Request || (child.kind() == Kind::Subagent && child.has_children())
}

/// When the attempt after a failed one began, or else when the failed one ended.
fn retried_at(failed: NodeRef<'_>) -> Option<Time> {
    let has_next_sibling = failed.parent().is_some_and(|parent| failed.after() < parent.after());
    if has_next_sibling {
        let next = failed.turn.node(failed.after());
        if next.kind() == Kind::Request {
            return failed.end().max(Some(next.start()));
        }
    }
    failed.end()
}

/// A span covers all attempts at a request, while other channels date only the last.
fn last_attempt(request: NodeRef<'_>) -> Time {
    let mut latest = request.start();
    if !request.entity().was_retried() {
        return latest;
    }
    for fact in request.entity().facts() {
        if fact.start_precision() == Precision::Measured
            && let Some(start) = fact.start()
        {
            latest = latest.max(start);
        }
    }
    for failed in request.children() {
        if failed.kind() == Kind::Request
            && let Some(end) = failed.end()
        {
            latest = latest.max(end);
        }
    }
    latest
}

impl Claim {
    const ALL: [Claim; 6] = [
        Claim::You,
        Claim::Tools,
        Claim::Retries,
        Claim::Model,
        Claim::BackgroundTools,
        Claim::BackgroundModel,
    ];

    fn phase(self) -> Phase {
        match self {
            Claim::You => Phase::You,
            Claim::Tools | Claim::BackgroundTools => Phase::Tools,
            Claim::Retries => Phase::Retries,
            Claim::Model | Claim::BackgroundModel => Phase::Model,
        }
    }
}

impl TimeSplit {
    pub fn total(&self) -> Duration {
        self.0.iter().sum()
    }

    /// Whole percentages that add up to 100, without the phases that round to nothing.
    pub fn shares(&self) -> impl Iterator<Item = (Phase, u8)> + use<> {
        let total = self.total().as_nanos().max(1);
        let scaled = self.0.map(|part| part.as_nanos() * 100);
        let mut percents = scaled.map(|part| (part / total) as u8);
        // What rounding down left over goes to the phases that lost most by it.
        let mut by_remainder = Phase::ALL.map(|phase| phase as usize);
        by_remainder.sort_by_key(|&index| Reverse(scaled[index] % total));
        let missing = if self.total().is_zero() { 0 } else { 100 - percents.iter().sum::<u8>() };
        for &index in by_remainder.iter().take(missing.into()) {
            percents[index] += 1;
        }
        // Time of which nothing is known has no split.
        let is_known = self[Phase::Unaccounted] < self.total();
        Phase::ALL.into_iter().zip(percents).filter(move |&(_, percent)| is_known && percent > 0)
    }
}

impl Index<Phase> for TimeSplit {
    type Output = Duration;

    fn index(&self, phase: Phase) -> &Duration {
        &self.0[phase as usize]
    }
}

impl AddAssign for TimeSplit {
    fn add_assign(&mut self, other: TimeSplit) {
        for (mine, theirs) in self.0.iter_mut().zip(other.0) {
            *mine = mine.saturating_add(theirs);
        }
    }
}

impl Phase {
    pub const ALL: [Phase; 5] =
        [Phase::Model, Phase::Tools, Phase::You, Phase::Retries, Phase::Unaccounted];

    pub fn name(self) -> &'static str {
        match self {
            Phase::Model => "model",
            Phase::Tools => "tools",
            Phase::You => "you",
            Phase::Retries => "retries",
            Phase::Unaccounted => "unaccounted",
        }
    }
}
