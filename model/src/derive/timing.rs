//! Better starts for the nodes that a channel dates only by when their records were written.

use super::forest::{Draft, Forest, NodeId};
use super::tolerance::{JITTER, PAIRING_WINDOW};
use crate::fact::{Channel, Hint, Kind, Precision, Time, ToolClass};

/// A request that is dated by its reply began when the prompt or the last result before it came.
///
/// ```text
/// turn 0                     turn 0
///   request ≈5..6              request ≈0..6
///     call 6..7         →        call 6..7
///   request ≈9..9              request ≈7..9
/// ```
pub(super) fn start_requests_when_ready(forest: &mut Forest) {
    for agent in forest.walk() {
        if !matches!(forest[agent].kind(), Kind::Turn | Kind::Subagent) {
            continue;
        }
        let mut ready = forest[agent].start();
        for step in forest.children(agent).collect::<Vec<_>>() {
            if forest[step].is_side_call() && forest[step].kind() == Kind::Request {
                continue;
            }
            if is_dated_by_reply(&forest[step]) && ready < forest[step].start() {
                forest.set_start(step, ready);
            }
            ready = ready.max(done_at(forest, step));
        }
    }
}

fn is_dated_by_reply(step: &Draft) -> bool {
    step.hints.has(Hint::DatedByReply) && step.is_start_estimated()
}

/// When a step and the calls that it asked for were over, as far as is known.
fn done_at(forest: &Forest, step: NodeId) -> Time {
    let mut done = forest[step].end.unwrap_or(forest[step].start());
    for call in forest.children_of_kind(step, Kind::Tool) {
        if !forest[call].outlives_parent() {
            done = done.max(forest[call].end.unwrap_or(forest[call].start()));
        }
    }
    done
}

/// A subagent began with its call if nothing says when, or if its records open with copies of
/// earlier ones.
///
/// ```text
/// Task 50..60               Task 50..60
///   subagent 0..59     →      subagent ≈50..59
/// ```
pub(super) fn start_subagents_with_their_calls(forest: &mut Forest) {
    for agent in forest.of_kind(Kind::Subagent) {
        let Some(call) = forest.parent_of_kind(agent, Kind::Tool) else { continue };
        let (own, called) = (&forest[agent], forest[call].start());
        let is_undated = own.entity.start().is_none() && !own.has_children();
        let is_early = own.start() + PAIRING_WINDOW < called && own.last > called;
        if (is_undated || is_early) && !forest[call].is_start_estimated() {
            start_at_about(forest, agent, called);
        }
    }
}

/// A transcript dates a call by the reply that asks for it. A quick one that ends only after an
/// earlier, slow one of that reply was queued behind it.
///
/// ```text
/// request                 request
///   Bash 1..60       →      Bash 1..60
///   Edit 1..61              Edit ≈60..61
/// ```
pub(super) fn start_queued_calls(forest: &mut Forest) {
    for request in forest.of_kind(Kind::Request) {
        let mut busy_until = Time::MIN;
        for call in forest.children_of_kind(request, Kind::Tool).collect::<Vec<_>>() {
            let draft = &forest[call];
            let Some(end) = draft.end else { continue };
            if draft.description.class.is_some_and(ToolClass::is_quick)
                && !draft.has_children()
                && draft.entity.channels() == Channel::Transcript.into()
                && draft.start() + PAIRING_WINDOW < busy_until
                && busy_until <= end + JITTER
            {
                start_at_about(forest, call, busy_until.min(end));
            }
            busy_until = busy_until.max(end);
        }
    }
}

fn start_at_about(forest: &mut Forest, id: NodeId, start: Time) {
    forest.set_start(id, start);
    forest[id].provenance.start = Precision::Estimated;
}
