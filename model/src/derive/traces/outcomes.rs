//! How a run went, where its spans' own statuses mislead.

use super::calls::calls_without_span;
use crate::derive::forest::{Draft, Forest, NodeId};
use crate::derive::tolerance::JITTER;
use crate::fact::{Field, Hint, Kind, Outcome, Precision, Purpose, Time};

/// A guardrail's requests are outside the conversation. One that trips cancels the request that
/// runs beside it, whose span ends as if all were well.
///
/// ```text
/// guardrail 1..4, failed        guardrail 1..4, failed
///   request 2..3           →      request 2..3, a side call
/// request 1..4, empty           request 1..4, unfinished
/// ```
pub fn set_guardrails_aside(forest: &mut Forest) {
    let mut is_in_guardrail = forest.per_node(false);
    let mut tripped_at = forest.per_node(None);
    for id in forest.walk() {
        let Some(parent) = forest[id].parent() else { continue };
        let is_guardrail = forest[id].hints.has(Hint::Guardrail);
        is_in_guardrail[id] = is_guardrail || is_in_guardrail[parent];
        if is_guardrail && forest[id].has_failed() {
            tripped_at[parent] = forest[id].end;
        }
    }
    for request in forest.of_kind(Kind::Request) {
        if is_in_guardrail[request] {
            forest[request].description.purpose = Purpose::Side;
        } else if let Some(parent) = forest[request].parent()
            && let Some(at) = tripped_at[parent]
            && was_cancelled_at(&forest[request], at)
        {
            forest[request].outcome = Some(Outcome::Unfinished);
            for fact in forest[request].facts_mut() {
                fact.retain_contents(|content| {
                    !(content.field() == Field::Reply && content.is_withheld())
                });
            }
        }
    }
}

fn was_cancelled_at(request: &Draft, at: Time) -> bool {
    let has_reply = request.entity.first_piece(Field::Reply).is_some_and(|it| !it.is_withheld());
    request.outcome == Some(Outcome::Completed)
        && request.entity.usage().is_none()
        && !has_reply
        && request.start() < at
        && request.end.is_some_and(|end| at <= end + JITTER)
}

/// The span around a run often reports success whatever happened inside it. A run died if an agent
/// or a guardrail of its own failed, and no request was answered after that.
///
/// ```text
/// turn, completed           turn, failed, an echo
///   agent, failed      →      agent, failed
/// ```
pub fn fail_runs_that_died(forest: &mut Forest) {
    for root in forest.roots() {
        if forest[root].hints.has(Hint::Trace)
            && forest[root].outcome == Some(Outcome::Completed)
            && has_died(forest, root)
        {
            forest[root].outcome = Some(Outcome::Failed);
            forest[root].provenance.is_echo = true;
        }
    }
}

fn has_died(forest: &Forest, root: NodeId) -> bool {
    let mut failed_at = None;
    let mut answered_at = None;
    let mut steps: Vec<NodeId> = forest.children(root).collect();
    while let Some(id) = steps.pop() {
        let step = &forest[id];
        let can_end_run = step.hints.has(Hint::AgentSpan) || step.hints.has(Hint::Guardrail);
        match step.kind() {
            Kind::Request if step.outcome == Some(Outcome::Completed) => {
                answered_at = answered_at.max(step.end);
            }
            Kind::Other if can_end_run && step.has_failed() => failed_at = failed_at.max(step.end),
            Kind::Other => steps.extend(forest.children(id)),
            _ => {}
        }
    }
    failed_at > answered_at
}

/// A trace's root can be a caller's span, which is sent elsewhere. Once nothing more is to come, an
/// agent whose span covers all the rest says how the turn went.
///
/// ```text
/// turn, a stand-in, unfinished        turn ≈1..≈8, a stand-in
///   agent 1..8                   →      agent 1..8
/// ```
pub fn conclude_runs_without_root(forest: &mut Forest) {
    for root in forest.roots() {
        let turn = &forest[root];
        if !turn.provenance.is_implied || turn.outcome != Some(Outcome::Unfinished) {
            continue;
        }
        let covers_all = |&id: &NodeId| {
            forest[id].hints.has(Hint::AgentSpan)
                && forest[id].start() <= turn.start()
                && forest[id].end >= Some(turn.last)
        };
        let Some(agent) = forest.children(root).find(covers_all) else { continue };
        let Draft { outcome, end, .. } = forest[agent];
        let turn = &mut forest[root];
        turn.outcome = outcome;
        turn.end = end;
        turn.provenance.end = Precision::Estimated;
        turn.provenance.is_untimed = false;
        turn.provenance.is_echo = turn.has_failed();
    }
}

/// Says how little is known of a call that has no span. Most messages have no flag for an error.
///
/// ```text
/// call, completed, with no span    →    call, completed, with a note
/// ```
pub fn note_unseen_outcomes(forest: &mut Forest) {
    for call in calls_without_span(forest) {
        let note = match forest[call].outcome {
            Some(Outcome::Completed) => "inferred: it has no span, and its result may be an error",
            Some(Outcome::Unfinished) => "unknown: it has no span, and no request has its result",
            _ => continue,
        };
        let fact = &mut forest[call].facts_mut()[0];
        *fact = fact.clone().note("outcome", Some(note));
    }
}
