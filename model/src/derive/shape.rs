//! Turns the parents that producers name into the tree that people expect:
//! turn → request → tool → wait, execution or subagent.

use std::time::Duration;

use smallvec::SmallVec;

use super::forest::{Draft, Forest, NodeId};
use super::tolerance::{JITTER, PAIRING_WINDOW};
use crate::fact::{
    Author, Channel, Content, Field, Hint, Kind, Purpose, Role, ToolClass, WaitReason,
};

/// A turn that asks no model and is over this quickly was a slash command.
const COMMAND_TIME: Duration = Duration::from_secs(1);
/// No person answers a dialog this soon after a breakpoint has let its call go.
const QUICKEST_ANSWER: Duration = Duration::from_millis(500);

/// A subagent's spans name the execution as their parent, but belong beside it, under the call.
///
/// ```text
/// call                 call
///   execution     →      execution
///     request            request
/// ```
pub(super) fn lift_out_of_executions(forest: &mut Forest) {
    for id in forest.ids().collect::<Vec<_>>() {
        if forest[id].kind() != Kind::Other
            && let Some(execution) = forest.parent_of_kind(id, Kind::Execution)
            && let Some(call) = forest[execution].parent()
        {
            forest.set_parent(id, call);
        }
    }
}

/// A subagent that names no call belongs to one that was running when it began, preferably one with
/// its task.
///
/// ```text
/// turn                 turn
///   Task 1..9     →      Task 1..9
/// subagent 2               subagent 2
/// ```
pub(super) fn attach_subagents(forest: &mut Forest) {
    let mut orphans = subagents_without_call(forest);
    if orphans.is_empty() {
        return;
    }
    orphans.sort_by_key(|&agent| forest[agent].start());
    let mut free_calls = forest.of_kind(Kind::Tool);
    free_calls.retain(|&call| {
        forest[call].description.class == Some(ToolClass::Subagent)
            && forest.latest_child(call, Kind::Subagent).is_none()
    });
    for agent in orphans {
        let Some(call) = likeliest_call(forest, agent, &free_calls) else { continue };
        free_calls.retain(|&free| free != call);
        forest.set_parent(agent, call);
        forest[agent].provenance.is_placed_by_guess = true;
    }
}

fn subagents_without_call(forest: &Forest) -> Vec<NodeId> {
    let mut agents = forest.of_kind(Kind::Subagent);
    agents.retain(|&agent| forest.parent_of_kind(agent, Kind::Tool).is_none());
    agents
}

fn likeliest_call(forest: &Forest, agent: NodeId, calls: &[NodeId]) -> Option<NodeId> {
    let began = forest[agent].start();
    let was_running = |call: NodeId| {
        forest[call].start() <= began + JITTER
            && forest[call].end.is_none_or(|end| began <= end + JITTER)
    };
    let task = |id: NodeId| forest[id].entity.first_piece(Field::Prompt).map(Content::hash);
    let has_its_task = |call: NodeId| task(call).is_some() && task(call) == task(agent);
    let possible =
        calls.iter().copied().filter(|&call| was_running(call) && !forest.is_within(call, agent));
    possible.min_by_key(|&call| (!has_its_task(call), forest[call].start()))
}

/// Whatever has no parent goes under the latest turn that began before it, or under a stand-in if
/// there is none.
///
/// ```text
/// turn 0             turn 0
/// request 1     →      request 1
/// turn 5             turn 5
/// ```
pub(super) fn attach_to_turns(forest: &mut Forest) {
    let mut loose = forest.roots();
    loose.retain(|&id| forest[id].kind() != Kind::Turn);
    let Some(&first) = loose.iter().min_by_key(|&&id| (forest[id].start(), id)) else { return };

    let mut turns = forest.of_kind(Kind::Turn);
    turns.sort_by_key(|&turn| forest[turn].start());
    if turns.is_empty() {
        let entity = &forest[first].entity;
        let key = entity.key().as_role(Role::Turn).and("stand-in");
        turns.push(forest.add(Draft::stand_in(Kind::Turn, key, entity), None));
    }
    for id in loose {
        let begun = turns.partition_point(|&turn| forest[turn].start() <= forest[id].start());
        forest.set_parent(id, turns[begun.saturating_sub(1)]);
    }
}

/// A doubtful subagent that no call started was the agent's own warm-up.
///
/// ```text
/// turn                   turn
///   subagent?       →      request, a side call
///     request
/// ```
pub(super) fn dissolve_warm_ups(forest: &mut Forest) {
    for agent in subagents_without_call(forest) {
        if !forest[agent].hints.has(Hint::MaybeWarmUp) {
            continue;
        }
        for request in forest.children_of_kind(agent, Kind::Request).collect::<Vec<_>>() {
            let purpose = &mut forest[request].description.purpose;
            *purpose = Purpose::Side.max(*purpose);
        }
        forest.remove(agent);
    }
}

/// A side call's file can repeat the conversation, so only what it alone has is the side call.
///
/// ```text
/// request?          request, a side call
/// request      →    request
/// ```
pub(super) fn mark_side_calls(forest: &mut Forest) {
    for request in forest.of_kind(Kind::Request) {
        let draft = &mut forest[request];
        if draft.hints.has(Hint::MaybeSideCall) {
            draft.description.purpose = Purpose::Side.max(draft.description.purpose);
        }
    }
}

/// A call that always asks a person does not get that far if it is invalid.
///
/// ```text
/// question, failed, unasked    →    question, failed
///   wait
/// ```
pub(super) fn drop_unasked_waits(forest: &mut Forest) {
    for wait in forest.of_kind(Kind::Wait) {
        if let Some(call) = forest.parent_of_kind(wait, Kind::Tool)
            && forest[call].has_failed()
            && forest[call].hints.has(Hint::Unasked)
            && forest[wait].is_open()
        {
            forest.remove(wait);
        }
    }
}

/// An agent's own records take the pause at a breakpoint, or the answer given there, for a prompt.
///
/// ```text
/// call                             call
///   breakpoint 1..5           →      breakpoint 1..5
///   wait 1..5, in transcript
/// ```
pub(super) fn drop_echoes_of_stops(forest: &mut Forest) {
    for stop in forest.of_kind(Kind::Wait) {
        if forest[stop].description.reason != WaitReason::Breakpoint {
            continue;
        }
        let (Some(call), Some(let_go)) = (forest[stop].parent(), forest[stop].end) else {
            continue;
        };
        let is_echo = |wait: &NodeId| {
            let wait = &forest[*wait];
            wait.description.is_asked
                && wait.description.reason == WaitReason::Permission
                && !wait.entity.channels().contains(Channel::Hooks)
                && wait.end.is_some_and(|end| end <= let_go + QUICKEST_ANSWER)
        };
        let echoes: Vec<NodeId> =
            forest.children_of_kind(call, Kind::Wait).filter(is_echo).collect();
        for echo in echoes {
            forest.remove(echo);
        }
    }
}

/// The prompt that opened a turn is part of the turn's own row.
///
/// ```text
/// turn 0                    turn 0 "Fix it"
///   prompt 0 "Fix it"  →      prompt 9 "And test it"
///   prompt 9 "And test it"
/// ```
pub(super) fn absorb_opening_prompts(forest: &mut Forest) {
    for turn in forest.of_kind(Kind::Turn) {
        let Some(prompt) = forest.children_of_kind(turn, Kind::Prompt).next() else { continue };
        if !opens(&forest[prompt], &forest[turn]) {
            continue;
        }
        let entity = forest[prompt].entity.clone();
        let Draft { description, hints, provenance, end, outcome, .. } = forest[turn];
        forest.merge(turn, &entity);
        if hints.has(Hint::Trace) {
            // It may have gone on in later traces, which its own facts do not say.
            let root = &mut forest[turn];
            root.description = description;
            root.hints = hints;
            root.provenance = provenance;
            root.end = end;
            root.outcome = outcome;
        }
        forest.remove(prompt);
    }
}

fn opens(prompt: &Draft, turn: &Draft) -> bool {
    for fact in turn.entity.facts() {
        let has_prompt = !fact.pieces(Field::Prompt).is_empty();
        if has_prompt && prompt.entity.channels().contains(fact.channel()) {
            // That channel gave the turn a prompt already, so this is a second one.
            return false;
        }
    }
    turn.provenance.is_implied || prompt.start().distance(turn.start()) <= PAIRING_WINDOW
}

/// Requests and calls directly under a call that started one subagent are that subagent's.
///
/// ```text
/// Task                Task
///   subagent     →      subagent
///   request               request
/// ```
pub(super) fn gather_subagents_work(forest: &mut Forest) {
    for call in forest.of_kind(Kind::Tool) {
        let agents: SmallVec<[NodeId; 2]> =
            forest.children_of_kind(call, Kind::Subagent).take(2).collect();
        let [agent] = agents[..] else { continue };
        for child in forest.children(call).collect::<Vec<_>>() {
            if matches!(forest[child].kind(), Kind::Request | Kind::Tool) {
                forest.set_parent(child, agent);
            }
        }
    }
}

/// A call goes under the request before it. A failed attempt goes under the request whose span
/// covers it.
///
/// ```text
/// turn                        turn
///   request 1..6                request 1..6
///   request 2, failed    →        request 2, failed
///   call 7                        call 7
/// ```
pub(super) fn nest_under_requests(forest: &mut Forest) {
    let mut moves = Vec::new();
    for parent in forest.ids() {
        let mut latest_request: Option<NodeId> = None;
        for child in forest.children(parent) {
            if let Some(request) = latest_request
                && belongs_under(&forest[child], &forest[request])
            {
                moves.push((child, request));
            } else if forest[child].kind() == Kind::Request && !forest[child].is_side_call() {
                latest_request = Some(child);
            }
        }
    }
    for (child, request) in moves {
        forest.set_parent(child, request);
        forest[child].provenance.is_placed_by_guess = true;
    }
}

fn belongs_under(child: &Draft, request: &Draft) -> bool {
    match child.kind() {
        // If the request that it names is missing, an earlier one that has ended is certainly
        // wrong.
        Kind::Tool => !request.has_failed() && (request.is_open() || !child.awaits_request),
        Kind::Request => {
            child.has_failed()
                && request.entity.was_retried()
                && request.end.is_some_and(|end| child.start() < end)
        }
        _ => false,
    }
}

/// Spans do not tell a slash command from a prompt, but a command does no work beyond compacting.
///
/// ```text
/// turn "/compact"             turn "/compact", a command
///   request, compaction  →      request, compaction
/// ```
pub(super) fn mark_commands(forest: &mut Forest) {
    for turn in forest.roots() {
        if forest[turn].hints.has(Hint::MaybeCommand) && did_no_work(forest, turn) {
            forest[turn].description.author = Author::Command;
        }
    }
}

fn did_no_work(forest: &Forest, turn: NodeId) -> bool {
    let mut has_compacted = false;
    for id in forest.subtree(turn) {
        match forest[id].kind() {
            Kind::Request if forest[id].description.purpose == Purpose::Compaction => {
                has_compacted = true;
            }
            Kind::Request | Kind::Tool => return false,
            _ => {}
        }
    }
    let root = &forest[turn];
    has_compacted || root.end.is_some_and(|end| end.since(root.start()) < COMMAND_TIME)
}

/// A turn with no answered request of its own is a copy if any part of it is. So is all that lies
/// under a copy.
///
/// ```text
/// turn                    turn, a copy
///   request, a copy  →      request, a copy
///     call                    call, a copy
/// ```
pub(super) fn mark_copies(forest: &mut Forest) {
    for turn in forest.roots() {
        let subtree = forest.subtree(turn);
        let mut has_copy = forest[turn].provenance.is_copy;
        let mut has_own_answer = false;
        for &id in &subtree {
            let draft = &forest[id];
            if draft.kind() == Kind::Request {
                has_copy |= draft.provenance.is_copy;
                has_own_answer |= !draft.provenance.is_copy && !draft.is_open();
            }
        }
        forest[turn].provenance.is_copy = has_copy && !has_own_answer;
        for id in subtree {
            if forest[id].parent().is_some_and(|parent| forest[parent].provenance.is_copy) {
                forest[id].provenance.is_copy = true;
            }
        }
    }
}
