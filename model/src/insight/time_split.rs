//! Where a turn's time went. Calls and subagents overlap, so each moment is given to one phase and
//! the parts add up.

use std::cmp::Reverse;
use std::ops::AddAssign;
use std::time::Duration;

use crate::fact::{Kind, Precision, Time};
use crate::session::Session;
use crate::tree::{Figure, NodeRef, Status, Turn, UnmarkedWait};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Model,
    Tools,
    /// Calls that may have waited for a person, where nothing marks such waits.
    ToolsOrYou,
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
    ongoing: (Phase, Precision),
}

/// Of several claims to one moment, the first here wins. A call beats a request, since some
/// requests span their calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    You,
    Tools,
    ToolsOrYou,
    ProbablyYou,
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

/// Reports each interval that a node accounts for. One without an end is still going on.
fn claims<'a>(turn: &'a Turn, mut report: impl FnMut(NodeRef<'a>, Claim, Time, Option<Time>)) {
    let mut background_until = 0;
    for node in turn.nodes() {
        if node.outlives_parent() {
            background_until = background_until.max(node.after());
        }
        if node.provenance().is_untimed {
            continue;
        }
        let mut claim = |claim, from, until| report(node, claim, from, until);
        let in_background = node.index < background_until || node.is_side_call();
        let start = node.start();
        let end = node.end();
        match node.kind() {
            Kind::Wait if node.human_prompt().is_some() => claim(Claim::You, start, end),
            // A call that hands its work to a model is accounted for by what lies under it.
            Kind::Tool if node.children().any(delegates) => {}
            Kind::Tool if in_background => claim(Claim::BackgroundTools, start, end),
            Kind::Tool => claim(claim_of_call(node), start, end),
            // This much of a call is the tool's, whatever came before it.
            Kind::Execution if !in_background && node.call().is_some_and(may_have_waited) => {
                claim(Claim::Tools, start, end);
            }
            Kind::Request if in_background => claim(Claim::BackgroundModel, start, end),
            Kind::Request if node.status() == Status::Failed => {
                claim(Claim::Retries, start, retried_at(node));
            }
            Kind::Request => {
                claim(Claim::Retries, start, Some(last_attempt(node)));
                claim(Claim::Model, start, end);
                // A request that is dated by its reply began when the step before it ended, unless
                // that was a reply that left nothing to answer.
                let before = turn.node(node.index - 1);
                if node.provenance().start == Precision::Estimated && before.kind() != Kind::Request
                {
                    let ready = before.end().filter(|&end| end <= start).unwrap_or(before.start());
                    claim(Claim::BackgroundModel, ready, Some(start));
                }
            }
            Kind::Other if node.is_compaction() => claim(Claim::Model, start, end),
            _ => {}
        }
    }
}

fn may_have_waited(call: NodeRef<'_>) -> bool {
    call.provenance().may_have_waited
}

fn claim_of_call(call: NodeRef<'_>) -> Claim {
    let Some(end) = call.end() else {
        return if may_have_waited(call) { Claim::ToolsOrYou } else { Claim::Tools };
    };
    match call.unmarked_wait(end) {
        Some(UnmarkedWait::Probable) => Claim::ProbablyYou,
        Some(UnmarkedWait::Possible) => Claim::ToolsOrYou,
        None => Claim::Tools,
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

impl Claim {
    const ALL: [Claim; 8] = [
        Claim::You,
        Claim::Tools,
        Claim::ToolsOrYou,
        Claim::ProbablyYou,
        Claim::Retries,
        Claim::Model,
        Claim::BackgroundTools,
        Claim::BackgroundModel,
    ];

    fn phase(self) -> Phase {
        match self {
            Claim::You | Claim::ProbablyYou => Phase::You,
            Claim::ToolsOrYou => Phase::ToolsOrYou,
            Claim::Tools | Claim::BackgroundTools => Phase::Tools,
            Claim::Retries => Phase::Retries,
            Claim::Model | Claim::BackgroundModel => Phase::Model,
        }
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

impl Phase {
    pub const ALL: [Phase; 6] = [
        Phase::Model,
        Phase::Tools,
        Phase::ToolsOrYou,
        Phase::You,
        Phase::Retries,
        Phase::Unaccounted,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Phase::Model => "model",
            Phase::Tools => "tools",
            Phase::ToolsOrYou => "tools or you",
            Phase::You => "you",
            Phase::Retries => "retries",
            Phase::Unaccounted => "unaccounted",
        }
    }
}
