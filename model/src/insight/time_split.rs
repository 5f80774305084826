//! Where a turn's time went. Calls and subagents overlap, so each moment is given to one phase and
//! the parts add up.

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

const PHASE_OF_CLAIM: [Phase; 6] =
    [Phase::You, Phase::Tools, Phase::Retries, Phase::Model, Phase::Tools, Phase::Model];

impl Turn {
    /// The parts add up to the turn's duration, which for an open turn runs to `now`. Only the
    /// first call takes time.
    pub fn time_split(&self, now: Time) -> TimeSplit {
        let measured = self.memo::<super::Memo>().time.get_or_init(|| Box::new(measure(self)));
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
        let own = self.turns.iter().filter(|turn| !turn.root().is_copy());
        own.for_each(|turn| sum += turn.time_split(now));
        sum
    }
}

fn measure(turn: &Turn) -> Measured {
    let (start, end) = (turn.start(), turn.root().end().unwrap_or(turn.last()));
    let mut edges: Vec<(Time, Claim, i32)> = Vec::new();
    claims(turn, |claim, from, until| {
        edges.push((from.clamp(start, end), claim, 1));
        edges.extend(until.map(|until| (until.max(from).clamp(start, end), claim, -1)));
    });
    edges.sort_unstable();

    let mut split = TimeSplit::default();
    let mut active = [0; PHASE_OF_CLAIM.len()];
    let (mut phase, mut since) = (Phase::Unaccounted, start);
    for (at, claim, change) in edges {
        split.0[phase as usize] += at.since(since);
        active[claim as usize] += change;
        phase = active
            .iter()
            .position(|&count| count > 0)
            .map_or(Phase::Unaccounted, |best| PHASE_OF_CLAIM[best]);
        since = at;
    }
    split.0[phase as usize] += end.since(since);
    Measured { split, ongoing: phase }
}

/// Reports each interval that a node accounts for. One without an end is still going on.
fn claims(turn: &Turn, mut claim: impl FnMut(Claim, Time, Option<Time>)) {
    let mut background_until = 0;
    for node in turn.nodes() {
        if node.outlives_parent() {
            background_until = background_until.max(node.after());
        }
        let in_background = node.index < background_until || node.is_side_call();
        match node.kind() {
            Kind::Wait if node.human_prompt().is_some() => {
                claim(Claim::You, node.start(), node.end())
            }
            // A call that hands its work to a model is accounted for by what lies under it.
            Kind::Tool if node.children().any(delegates) => {}
            Kind::Tool if in_background => claim(Claim::BackgroundTools, node.start(), node.end()),
            Kind::Tool => claim(Claim::Tools, node.start(), node.end()),
            Kind::Request if in_background => {
                claim(Claim::BackgroundModel, node.start(), node.end())
            }
            Kind::Request if node.status() == Status::Failed => {
                claim(Claim::Retries, node.start(), retried_at(node))
            }
            Kind::Request => {
                claim(Claim::Retries, node.start(), Some(last_attempt(node)));
                claim(Claim::Model, node.start(), node.end());
                // A request that is dated by its reply began when the step before it ended.
                if node.provenance().start == Precision::Estimated {
                    let before = turn.node(node.index - 1);
                    let ready =
                        before.end().filter(|&end| end <= node.start()).unwrap_or(before.start());
                    claim(Claim::BackgroundModel, ready, Some(node.start()));
                }
            }
            Kind::Other if node.is_compaction() => claim(Claim::Model, node.start(), node.end()),
            _ => {}
        }
    }
}

fn delegates(child: NodeRef<'_>) -> bool {
    child.kind() == Kind::Request || (child.kind() == Kind::Subagent && child.has_children())
}

/// When the attempt after a failed one began, or else when the failed one ended.
fn retried_at(failed: NodeRef<'_>) -> Option<Time> {
    let next = failed
        .parent()
        .filter(|parent| failed.after() < parent.after())
        .map(|_| failed.turn.node(failed.after()));
    failed.end().max(next.filter(|next| next.kind() == Kind::Request).map(|next| next.start()))
}

/// A span covers all attempts at a request, while other channels date only the last.
fn last_attempt(request: NodeRef<'_>) -> Time {
    let facts = request.entity().facts();
    if facts.iter().all(|fact| fact.retries() == 0) {
        return request.start();
    }
    let dated = facts
        .iter()
        .filter(|fact| fact.start_precision() == Precision::Measured)
        .filter_map(|fact| fact.start());
    let failures = request
        .children()
        .filter(|child| child.kind() == Kind::Request)
        .filter_map(|failed| failed.end());
    dated.chain(failures).fold(request.start(), Time::max)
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
        let mut by_remainder = Phase::ALL.map(|phase| phase as usize);
        by_remainder.sort_by_key(|&index| std::cmp::Reverse(scaled[index] % total));
        let missing = if self.total().is_zero() { 0 } else { 100 - percents.iter().sum::<u8>() };
        by_remainder.iter().take(missing.into()).for_each(|&index| percents[index] += 1);
        Phase::ALL.into_iter().zip(percents).filter(|&(_, percent)| percent > 0)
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
        self.0
            .iter_mut()
            .zip(other.0)
            .for_each(|(mine, theirs)| *mine = mine.saturating_add(theirs));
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
