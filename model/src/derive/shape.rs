//! Turns the parents that producers name into the tree that people expect:
//! turn → request → tool → wait, execution or subagent.

use std::time::Duration;

use super::forest::Forest;
use super::{JITTER, PAIRING_WINDOW};
use crate::{Field, Flags, Kind, Outcome, Role, ToolClass};

/// A turn that asks no model and is over this quickly was a slash command.
const COMMAND_TIME: Duration = Duration::from_secs(1);

pub(super) fn arrange(forest: &mut Forest) {
    lift_out_of_executions(forest);
    forest.order();
    attach_subagents(forest);
    attach_to_turns(forest);
    forest.order();
    absorb_opening_prompts(forest);
    gather_subagents_work(forest);
    forest.order();
    for parent in 0..forest.drafts.len() {
        nest_under_requests(forest, parent);
    }
    forest.date();
    classify_turns(forest);
}

/// A subagent's spans name the execution as their parent, but belong beside it, under the call.
fn lift_out_of_executions(forest: &mut Forest) {
    for index in 0..forest.drafts.len() {
        let Some(parent) = forest.drafts[index].parent.map(|parent| &forest.drafts[parent]) else {
            continue;
        };
        if parent.kind == Kind::Execution
            && parent.parent.is_some()
            && forest.drafts[index].kind != Kind::Other
        {
            forest.drafts[index].parent = parent.parent;
        }
    }
}

/// A subagent that names no call belongs to one that was running when it began, preferably one with
/// its task.
fn attach_subagents(forest: &mut Forest) {
    let has_call = |index: usize| {
        forest.drafts[index].parent.is_some_and(|p| forest.drafts[p].kind == Kind::Tool)
    };
    let mut orphans: Vec<usize> =
        forest.of_kind(Kind::Subagent).filter(|&index| !has_call(index)).collect();
    if orphans.is_empty() {
        return;
    }
    orphans.sort_by_key(|&index| forest.drafts[index].start);
    let starts_one =
        |&call: &usize| forest.drafts[call].entity.class() == Some(ToolClass::Subagent);
    let mut calls: Vec<usize> = forest.of_kind(Kind::Tool).filter(starts_one).collect();
    calls.retain(|&call| forest.child(call, Kind::Subagent).is_none());
    for index in orphans {
        let agent = &forest.drafts[index];
        let task = |index: usize| {
            forest.drafts[index].entity.content(Field::Prompt).map(|(_, pieces)| pieces[0].hash)
        };
        let was_running = |call: usize| {
            let draft = &forest.drafts[call];
            draft.start <= agent.start + JITTER
                && draft.end.is_none_or(|end| agent.start <= end + JITTER)
        };
        let fitting = calls
            .iter()
            .enumerate()
            .filter(|&(_, &call)| was_running(call) && !forest.is_within(call, index));
        let best = fitting.min_by_key(|&(_, &call)| {
            (task(call).is_none() || task(call) != task(index), forest.drafts[call].start)
        });
        if let Some((position, _)) = best {
            forest.drafts[index].parent = Some(calls.remove(position));
            forest.drafts[index].flags |= Flags::PLACED_BY_GUESS;
        } else if agent.is(Flags::TENTATIVE) {
            // Nothing started it, so its requests were the agent's own housekeeping.
            for child in agent.children.clone() {
                forest.drafts[child].flags |= Flags::SIDE;
            }
            forest.drafts[index].removed = true;
        }
    }
}

/// Whatever has no parent goes under the latest turn that began before it, or under a stand-in if
/// there is none.
fn attach_to_turns(forest: &mut Forest) {
    let mut turns: Vec<usize> = forest.of_kind(Kind::Turn).collect();
    turns.sort_by_key(|&index| forest.drafts[index].start);
    let mut loose: Vec<usize> =
        (0..forest.drafts.len()).filter(|&i| forest.drafts[i].parent.is_none()).collect();
    loose.retain(|&index| forest.drafts[index].kind != Kind::Turn);
    if let Some(&first) =
        loose.iter().min_by_key(|&&index| forest.drafts[index].start).filter(|_| turns.is_empty())
    {
        let key = forest.drafts[first].entity.key().as_role(Role::Turn).and("stand-in");
        turns.push(forest.stand_in(Kind::Turn, key, first, None));
    }
    for index in loose {
        let begun =
            turns.partition_point(|&turn| forest.drafts[turn].start <= forest.drafts[index].start);
        forest.drafts[index].parent = Some(turns[begun.saturating_sub(1)]);
    }
}

fn absorb_opening_prompts(forest: &mut Forest) {
    for turn in forest.of_kind(Kind::Turn).collect::<Vec<_>>() {
        let Some(first) = forest.children(turn, Kind::Prompt).next() else { continue };
        let (root, prompt) = (&forest.drafts[turn], &forest.drafts[first]);
        let mut told = root
            .entity
            .facts()
            .iter()
            .filter(|fact| fact.contents().iter().any(|c| c.field == Field::Prompt));
        let is_second = told.any(|fact| prompt.entity.channels().contains(fact.channel()));
        if !is_second
            && (root.is(Flags::IMPLIED) || prompt.start.distance(root.start) <= PAIRING_WINDOW)
        {
            let prompt = prompt.entity.clone();
            let (is_trace, derived) = (root.is(Flags::TRACE), (root.flags, root.end, root.outcome));
            forest.merge(turn, &prompt);
            if is_trace {
                // It may have gone on in later traces, which its own facts do not say.
                let root = &mut forest.drafts[turn];
                (root.flags, root.end, root.outcome) = derived;
            }
            forest.drafts[first].removed = true;
        }
    }
}

/// Requests and calls directly under a call that started one subagent are that subagent's.
fn gather_subagents_work(forest: &mut Forest) {
    for index in 0..forest.drafts.len() {
        let draft = &forest.drafts[index];
        let Some(call) = draft.parent.filter(|_| matches!(draft.kind, Kind::Request | Kind::Tool))
        else {
            continue;
        };
        if forest.drafts[call].kind == Kind::Tool {
            let agents: smallvec::SmallVec<[usize; 2]> =
                forest.children(call, Kind::Subagent).take(2).collect();
            if let [agent] = agents[..] {
                forest.drafts[index].parent = Some(agent);
            }
        }
    }
}

/// A call goes under the request before it. A failed attempt goes under the request whose span
/// covers it.
fn nest_under_requests(forest: &mut Forest, parent: usize) {
    let mut latest: Option<usize> = None;
    for position in 0..forest.drafts[parent].children.len() {
        let index = forest.drafts[parent].children[position];
        let (draft, request) =
            (&forest.drafts[index], latest.map(|request| &forest.drafts[request]));
        let fits = request.is_some_and(|request| match draft.kind {
            // If the request that it names is missing, an earlier one that has ended is certainly
            // wrong.
            Kind::Tool => {
                request.outcome != Some(Outcome::Failed)
                    && (request.is_open() || !draft.awaits_request)
            }
            Kind::Request => {
                let retried = request.entity.facts().iter().any(|fact| fact.retries > 0);
                retried
                    && draft.outcome == Some(Outcome::Failed)
                    && request.end.is_some_and(|end| draft.start < end)
            }
            _ => false,
        });
        if fits {
            forest.drafts[index].parent = latest;
            forest.drafts[index].flags |= Flags::PLACED_BY_GUESS;
        } else if draft.kind == Kind::Request && !draft.is(Flags::SIDE) {
            latest = Some(index);
        }
    }
}

/// Finds the turns that are copies or commands, where only their contents show it.
fn classify_turns(forest: &mut Forest) {
    let order = forest.order();
    for turn in order.chunk_by(|_, &next| forest.drafts[next].parent.is_some()).collect::<Vec<_>>()
    {
        let requests = || {
            turn.iter()
                .map(|&index| &forest.drafts[index])
                .filter(|draft| draft.kind == Kind::Request)
        };
        let root = &forest.drafts[turn[0]];
        let answered = |draft: &&super::forest::Draft| !draft.is_open();
        let has_own = requests().filter(answered).any(|request| !request.is(Flags::INHERITED));
        let copied = !has_own
            && (root.is(Flags::INHERITED)
                || requests().any(|request| request.is(Flags::INHERITED)));
        let only_housekeeping = requests().count() > 0
            || root.end.is_some_and(|end| end.since(root.start) < COMMAND_TIME);
        let command = root.is(Flags::TENTATIVE)
            && only_housekeeping
            && requests().all(|request| request.is(Flags::COMPACTION))
            && turn.iter().all(|&index| forest.drafts[index].kind != Kind::Tool);

        forest.drafts[turn[0]].flags.set(Flags::INHERITED, copied);
        if command {
            forest.drafts[turn[0]].flags |= Flags::COMMAND;
        }
        for &index in &turn[1..] {
            if forest.drafts[index]
                .parent
                .is_some_and(|parent| forest.drafts[parent].is(Flags::INHERITED))
            {
                forest.drafts[index].flags |= Flags::INHERITED;
            }
        }
    }
}
