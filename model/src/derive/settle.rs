//! Decides how each node ended, or that it is still open, where its own facts do not say.

use super::dialogs::ready_at;
use super::forest::{Draft, Forest, NodeId};
use super::liveness::Liveness;
use super::tolerance::JITTER;
use crate::fact::{Author, Channel, Fact, Hint, Kind, Lifetime, Outcome, Precision, Time};

/// Whether anything may still be open once the facts and the next turn have had their say.
pub(super) fn has_work_that_can_outlive_its_turn(forest: &Forest) -> bool {
    let can_outlive =
        |id: NodeId| forest[id].outlives_parent() || forest[id].kind() == Kind::Subagent;
    forest.ids().any(can_outlive) && forest.ids().any(|id| forest[id].is_open())
}

/// A turn that went on after the agent gave up has not failed, whatever a channel said back then.
///
/// ```text
/// turn 0..2, failed               turn 0..
///   request, gave up        →       request, gave up
///   request 8..9                    request 8..9
/// ```
pub(super) fn reopen_recovered_turns(forest: &mut Forest) {
    for turn in forest.roots() {
        let gave_up = |id: NodeId| forest[id].hints.has(Hint::GaveUp);
        if forest[turn].has_failed()
            && forest.children(turn).any(gave_up)
            && last_request(forest, turn).is_some_and(|last| !forest[last].has_failed())
        {
            forest[turn].outcome = None;
            forest[turn].end = None;
        }
    }
}

/// Takes a node's outcome from its own end and from its children.
///
/// ```text
/// turn                            turn, completed
///   request, completed              request, completed
///     call                     →      call, failed
///       execution, failed               execution, failed
///   request, completed              request, completed
/// ```
pub(super) fn conclude_from_children(forest: &mut Forest) {
    for id in forest.walk().into_iter().rev() {
        if forest[id].outcome.is_none() {
            match forest[id].kind() {
                Kind::Tool => conclude_call(forest, id),
                Kind::Turn | Kind::Subagent => conclude_agent(forest, id),
                Kind::Wait => conclude_wait(forest, id),
                Kind::Prompt => forest[id].outcome = Some(Outcome::Completed),
                Kind::Request | Kind::Execution | Kind::Other => {
                    forest[id].outcome = completed_if_ended(&forest[id]);
                }
            }
        }
        if forest[id].kind() == Kind::Subagent && outlasts_its_call(forest, id) {
            forest[id].description.lifetime = Lifetime::Background;
        }
    }
}

fn completed_if_ended(draft: &Draft) -> Option<Outcome> {
    draft.end.map(|_| Outcome::Completed)
}

fn conclude_call(forest: &mut Forest, call: NodeId) {
    let wait = forest.latest_child(call, Kind::Wait).map(|wait| &forest[wait]);
    // A framework that pauses by ending its trace leaves the call's span behind, though the call
    // goes on.
    if wait.is_some_and(|wait| wait.outlives_parent() && wait.is_open()) {
        forest[call].description.lifetime = Lifetime::Paused;
        forest[call].end = None;
        return;
    }
    let is_denied = wait.is_some_and(|wait| wait.outcome == Some(Outcome::Rejected));
    let from_children = match forest.latest_child(call, Kind::Execution) {
        Some(execution) => forest[execution].outcome,
        None if is_denied => Some(Outcome::Rejected),
        None => None,
    };
    forest[call].outcome = from_children.or(completed_if_ended(&forest[call]));
}

/// A turn is over when its last request is, however long its background work goes on.
fn conclude_agent(forest: &mut Forest, agent: NodeId) {
    if forest[agent].end.is_some() {
        forest[agent].outcome = Some(Outcome::Completed);
        return;
    }
    match last_request(forest, agent) {
        Some(request) if forest[request].hints.has(Hint::GaveUp) => {
            forest[agent].outcome = Some(Outcome::Failed);
            forest[agent].end = forest[request].end;
        }
        Some(request) if is_final_reply(forest, agent, request) => {
            forest[agent].outcome = Some(Outcome::Completed);
            forest[agent].end = forest[request].end;
        }
        None if forest[agent].description.author == Author::Command => {
            forest[agent].outcome = Some(Outcome::Completed);
        }
        _ => {}
    }
}

fn last_request(forest: &Forest, agent: NodeId) -> Option<NodeId> {
    forest.children_of_kind(agent, Kind::Request).rfind(|&id| !forest[id].is_side_call())
}

/// Not every channel marks a turn's end, but a reply that asks for no tool is one.
fn is_final_reply(forest: &Forest, agent: NodeId, request: NodeId) -> bool {
    let reply = &forest[request];
    let goes_on = |child: NodeId| forest[child].start() > reply.start() && forest[child].is_open();
    !forest[agent].provenance.is_plain_span
        && reply.outcome == Some(Outcome::Completed)
        && !reply.hints.has(Hint::AsksForTools)
        && forest.latest_child(request, Kind::Tool).is_none()
        && !forest.children(agent).any(goes_on)
}

fn conclude_wait(forest: &mut Forest, wait: NodeId) {
    // The status says when a dialog closed, but not how. Its call will tell.
    let has_call = forest.parent_of_kind(wait, Kind::Tool).is_some();
    if !(forest[wait].description.is_asked && has_call) {
        forest[wait].outcome = completed_if_ended(&forest[wait]);
    }
}

fn outlasts_its_call(forest: &Forest, agent: NodeId) -> bool {
    let Some(call) = forest.parent_of_kind(agent, Kind::Tool) else { return false };
    forest[call].end.is_some_and(|end| forest[agent].last > end + JITTER)
}

/// Fills in what a wait's facts leave out from the call around it.
///
/// ```text
/// call 1..9               call 1..9
///   wait ?           →      wait 1..7, approved
///   execution 7..9          execution 7..9
/// ```
pub(super) fn time_waits(forest: &mut Forest) {
    let mut timed = Vec::new();
    for wait in forest.of_kind(Kind::Wait) {
        let Some(call) = forest.parent_of_kind(wait, Kind::Tool) else { continue };
        let execution = forest.latest_child(call, Kind::Execution).map(|id| &forest[id]);
        let outcome = outcome_of_wait(&forest[wait], &forest[call], execution);
        let end = end_of_wait(&forest[wait], &forest[call], execution, outcome);
        let start = start_of_wait(forest, wait, call, end);

        forest.set_start(wait, start);
        let has_run = matches!(forest[call].outcome, Some(Outcome::Completed | Outcome::Failed));
        let draft = &mut forest[wait];
        draft.provenance.is_answer_unseen &= !has_run;
        draft.end = end;
        draft.outcome = outcome;
        if outcome.is_some() && end.is_none() {
            draft.provenance.is_untimed = true;
            draft.last = start;
        }
        timed.push((call, start));
    }
    // This can change the order of the calls, which the timing of their waits goes by.
    for (call, start) in timed {
        forest.set_start(call, forest[call].start().min(start));
    }
}

fn outcome_of_wait(wait: &Draft, call: &Draft, execution: Option<&Draft>) -> Option<Outcome> {
    // A refusal that was only inferred from the hooks' silence is overturned by a call that ran.
    let is_inferred_refusal = wait.outcome == Some(Outcome::Rejected)
        && wait.provenance.end == Precision::Estimated
        && wait.entity.timed_end().is_some_and(|fact| fact.channel() == Channel::Hooks);
    if is_inferred_refusal && !wait.is_question() && call.entity.outcome() == Some(Outcome::Failed)
    {
        return Some(Outcome::Completed);
    }
    if wait.outcome.is_some() {
        return wait.outcome;
    }
    if execution.is_some() && call.outcome != Some(Outcome::Rejected) {
        return Some(Outcome::Completed);
    }
    match call.outcome {
        Some(Outcome::Failed) if wait.is_question() => Some(Outcome::Unfinished),
        // It was allowed to run, and then failed.
        Some(Outcome::Failed) => Some(Outcome::Completed),
        Some(outcome) => Some(outcome),
        // The dialog has closed and the call was not refused.
        None => completed_if_ended(wait),
    }
}

fn end_of_wait(
    wait: &Draft,
    call: &Draft,
    execution: Option<&Draft>,
    outcome: Option<Outcome>,
) -> Option<Time> {
    if wait.end.is_some() {
        return wait.end;
    }
    if wait.is_question() {
        return call.end;
    }
    match execution {
        Some(execution) if !execution.is_start_estimated() => Some(execution.start()),
        _ if outcome == Some(Outcome::Rejected) => call.end,
        _ => None,
    }
}

fn start_of_wait(forest: &Forest, wait: NodeId, call: NodeId, end: Option<Time>) -> Time {
    if !forest[wait].is_start_estimated() || forest[wait].entity.start().is_some() {
        return forest[wait].start();
    }
    let mut start = ready_at(forest, call, end.or(forest[call].end).unwrap_or(Time::MAX));
    let followed_another_call = start > forest[call].start();
    // A call that is known only from its answer was asked about when the reply ended.
    if !followed_another_call
        && forest[call].is_start_estimated()
        && forest[wait].description.is_asked
        && let Some(request) = forest.parent_of_kind(call, Kind::Request)
        && let Some(replied) = forest[request].end
    {
        start = start.min(replied);
    }
    start.min(end.unwrap_or(Time::MAX))
}

/// Closes what was left open when its parent ended, the next turn began or the process went away.
///
/// ```text
/// turn                     turn, unfinished
///   call, running     →      call, unfinished
/// turn                     turn
/// ```
pub(super) fn close_what_is_over(forest: &mut Forest, liveness: &Liveness, is_followed: bool) {
    let last_turn = forest.roots().pop();
    // For each node, the time by which its children must have begun to be over with it.
    let mut closes_children_until = forest.per_node(None);
    for id in forest.walk() {
        let draft = &forest[id];
        let closes_until = if draft.outlives_parent() {
            None
        } else if let Some(parent) = draft.parent() {
            closes_children_until[parent]
        } else {
            let is_idle = liveness.idle.is_some_and(|idle| draft.start() < idle);
            (is_followed || Some(id) != last_turn || is_idle).then_some(Time::MAX)
        };
        let is_over = closes_until.is_some_and(|until| draft.start() <= until)
            || liveness.stopped.is_some_and(|stopped| draft.last <= stopped);
        if draft.outcome.is_none() && is_over {
            close(forest, id);
        }

        closes_children_until[id] = closes_until;
        let draft = &forest[id];
        // The calls of a request, and the children of a plain span, can outlive it.
        let can_be_outlived = draft.kind() == Kind::Request || draft.provenance.is_plain_span;
        if draft.outcome.is_some() && !can_be_outlived {
            let end = draft.end.unwrap_or(draft.last);
            closes_children_until[id] = closes_until.max(Some(end + JITTER));
        }
    }
}

/// An execution or a subagent ends with its call. Anything else is unfinished, at an unknown time.
fn close(forest: &mut Forest, id: NodeId) {
    if matches!(forest[id].kind(), Kind::Execution | Kind::Subagent)
        && !forest[id].outlives_parent()
        && let Some(call) = forest.parent_of_kind(id, Kind::Tool)
        && !forest[call].provenance.is_untimed
        && let (Some(outcome), Some(end)) = (forest[call].outcome, forest[call].end)
    {
        let draft = &mut forest[id];
        draft.outcome = Some(outcome);
        draft.end = Some(end);
        draft.provenance.is_untimed = false;
    } else {
        let draft = &mut forest[id];
        draft.outcome = Some(Outcome::Unfinished);
        draft.end = None;
        draft.provenance.is_untimed = true;
    }
}

/// A turn whose end proves nothing is unfinished if a call of its last request is.
///
/// ```text
/// turn, completed            turn, unfinished
///   request             →      request
///     call, unfinished           call, unfinished
/// ```
pub(super) fn cut_short_with_last_call(forest: &mut Forest) {
    for turn in forest.roots() {
        let proves_completion = |fact: &Fact| {
            fact.outcome() == Some(Outcome::Completed) && !fact.hints().has(Hint::EndsEitherWay)
        };
        let draft = &forest[turn];
        if draft.outcome != Some(Outcome::Completed)
            || !draft.hints.has(Hint::EndsEitherWay)
            || draft.entity.facts().iter().any(proves_completion)
        {
            continue;
        }
        let Some(request) = last_request(forest, turn) else { continue };
        let is_unfinished = |call: NodeId| forest[call].outcome == Some(Outcome::Unfinished);
        if forest.children_of_kind(request, Kind::Tool).any(is_unfinished) {
            forest[turn].outcome = Some(Outcome::Unfinished);
        }
    }
}

/// A turn or subagent that is over has failed if its last request did, unless it was interrupted.
///
/// ```text
/// turn, completed            turn, failed
///   request, failed     →      request, failed
/// ```
pub(super) fn fail_with_last_request(forest: &mut Forest) {
    for agent in forest.ids().collect::<Vec<_>>() {
        let draft = &forest[agent];
        let was_interrupted = draft.entity.outcome() == Some(Outcome::Unfinished);
        if !matches!(draft.kind(), Kind::Turn | Kind::Subagent)
            || !matches!(draft.outcome, Some(Outcome::Completed | Outcome::Unfinished))
            || was_interrupted
        {
            continue;
        }
        // A program can make several requests at once, so the last is the last to end.
        let requests = forest.children_of_kind(agent, Kind::Request);
        let last = requests
            .filter(|&id| !forest[id].is_side_call())
            .max_by_key(|&id| forest[id].end.unwrap_or(forest[id].start()));
        if last.is_some_and(|last| forest[last].has_failed()) {
            forest[agent].outcome = Some(Outcome::Failed);
            forest[agent].provenance.is_echo = true;
        }
    }
}
