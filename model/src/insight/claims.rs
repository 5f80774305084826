//! Which phase each node of a turn claims its time for.

use crate::fact::{Field, Kind, Precision, Time};
use crate::tree::{NodeRef, Status, Turn, UnmarkedWait};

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

/// Of several claims to one moment, the first here wins. A call beats a request, since some
/// requests span their calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    You,
    Tools,
    ToolsOrYou,
    ProbablyYou,
    Retries,
    Model,
    BackgroundTools,
    BackgroundModel,
}

/// Reports each interval that a node accounts for. One without an end is still going on.
pub(super) fn claims<'a>(
    turn: &'a Turn,
    mut report: impl FnMut(NodeRef<'a>, Claim, Time, Option<Time>),
) {
    if turn.has_spread_times() {
        return;
    }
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
            Kind::Tool if node.children().any(delegates) => {
                if let Some(work) = node.children().find(|&child| delegates(child))
                    && may_have_waited(node)
                    && !in_background
                {
                    claim(Claim::ToolsOrYou, start, Some(work.start()));
                }
            }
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

/// The time of a subagent whose work is missing is unaccounted for, and not its call's.
fn delegates(child: NodeRef<'_>) -> bool {
    match child.kind() {
        Kind::Request => true,
        Kind::Subagent => child.has_children() || child.gap(Field::Usage).is_some(),
        _ => false,
    }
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
pub(super) fn last_attempt(request: NodeRef<'_>) -> Time {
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
    pub const ALL: [Claim; 8] = [
        Claim::You,
        Claim::Tools,
        Claim::ToolsOrYou,
        Claim::ProbablyYou,
        Claim::Retries,
        Claim::Model,
        Claim::BackgroundTools,
        Claim::BackgroundModel,
    ];

    pub fn phase(self) -> Phase {
        match self {
            Claim::You | Claim::ProbablyYou => Phase::You,
            Claim::ToolsOrYou => Phase::ToolsOrYou,
            Claim::Tools | Claim::BackgroundTools => Phase::Tools,
            Claim::Retries => Phase::Retries,
            Claim::Model | Claim::BackgroundModel => Phase::Model,
        }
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
