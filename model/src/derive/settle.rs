//! Decides how each node ended, or that it is still open, where its own facts do not say.

use super::dialogs::ready_at;
use super::forest::Forest;
use super::{Context, JITTER};
use crate::{Flags, Kind, Outcome, Time};

pub(super) fn outcomes(forest: &mut Forest, context: &Context<'_>) {
    let order = forest.order();
    for &index in order.iter().rev() {
        conclude(forest, index);
    }
    for index in forest.of_kind(Kind::Wait).collect::<Vec<_>>() {
        time_wait(forest, index);
    }
    close(forest, &order, context);
}

/// Whether anything may still be open once the facts and the next turn have had their say.
pub(super) fn depends_on_liveness(forest: &Forest, context: &Context<'_>) -> bool {
    let may_outlive =
        |draft: &super::forest::Draft| draft.is(Flags::DETACHED) || draft.kind == Kind::Subagent;
    let drafts = || forest.drafts.iter().filter(|draft| !draft.removed);
    !context.followed || (drafts().any(may_outlive) && drafts().any(|draft| draft.is_open()))
}

/// Takes a node's outcome from its own end and from its children.
fn conclude(forest: &mut Forest, index: usize) {
    let draft = &forest.drafts[index];
    let ended = draft.end.map(|_| Outcome::Completed);
    let mut detached = false;
    let outcome = draft.outcome.or_else(|| match draft.kind {
        Kind::Tool => {
            let (wait, run) =
                (forest.child(index, Kind::Wait), forest.child(index, Kind::Execution));
            // A framework that pauses by ending its trace leaves the call's span behind, though the
            // call goes on.
            detached = wait.is_some_and(|wait| wait.is(Flags::DETACHED) && wait.is_open());
            let denied =
                wait.and_then(|wait| wait.outcome).filter(|&outcome| outcome == Outcome::Rejected);
            run.map_or(denied, |run| run.outcome).or(ended).filter(|_| !detached)
        }
        Kind::Turn | Kind::Subagent => {
            ended.or_else(|| has_answered(forest, index).then_some(Outcome::Completed))
        }
        Kind::Prompt => Some(Outcome::Completed),
        // The status says when a dialog closed, but not how.
        Kind::Wait => ended.filter(|_| {
            !draft.is(Flags::ASKED)
                || draft.parent.is_none_or(|p| forest.drafts[p].kind != Kind::Tool)
        }),
        Kind::Request | Kind::Execution | Kind::Other => ended,
    });
    let call = draft
        .parent
        .map(|parent| &forest.drafts[parent])
        .filter(|parent| parent.kind == Kind::Tool);
    detached |= draft.kind == Kind::Subagent
        && call.and_then(|call| call.end).is_some_and(|end| draft.last > end + JITTER);
    // A turn is over when its last request is, however long its background work goes on.
    let answered_at = matches!(draft.kind, Kind::Turn | Kind::Subagent)
        .then(|| last_request(forest, index))
        .flatten();
    let answered_at = answered_at.and_then(|request| forest.drafts[request].end);

    let draft = &mut forest.drafts[index];
    if draft.outcome.is_none() && outcome.is_some() {
        draft.end = draft.end.or(answered_at);
    }
    draft.outcome = outcome;
    if detached {
        draft.flags |= Flags::DETACHED;
        draft.end = draft.end.filter(|_| outcome.is_some());
    }
}

fn last_request(forest: &Forest, index: usize) -> Option<usize> {
    forest.children(index, Kind::Request).rfind(|&request| !forest.drafts[request].is(Flags::SIDE))
}

/// Not every channel marks a turn's end, but a reply that asks for no tool is one.
fn has_answered(forest: &Forest, index: usize) -> bool {
    let draft = &forest.drafts[index];
    let Some(last) = last_request(forest, index) else { return draft.is(Flags::COMMAND) };
    let reply = &forest.drafts[last];
    let goes_on =
        |&child: &usize| forest.drafts[child].start > reply.start && forest.drafts[child].is_open();
    !draft.is(Flags::PLAIN)
        && reply.outcome == Some(Outcome::Completed)
        && !reply.is(Flags::CONTINUES)
        && forest.child(last, Kind::Tool).is_none()
        && !draft.children.iter().any(goes_on)
}

/// Fills in what a wait's facts leave out from the call around it.
fn time_wait(forest: &mut Forest, index: usize) {
    let wait = &forest.drafts[index];
    let Some(call) = wait.parent.filter(|&parent| forest.drafts[parent].kind == Kind::Tool) else {
        return;
    };
    let (tool, run) = (&forest.drafts[call], forest.child(call, Kind::Execution));
    let outcome = wait.outcome.or(match tool.outcome {
        Some(Outcome::Rejected) => tool.outcome,
        _ if run.is_some() => Some(Outcome::Completed),
        Some(Outcome::Failed) if !wait.is(Flags::QUESTION) => Some(Outcome::Completed),
        Some(Outcome::Failed) => Some(Outcome::Unfinished),
        // The dialog has closed and the call was not refused.
        other => other.or(wait.end.map(|_| Outcome::Completed)),
    });
    let ends_with_call = outcome == Some(Outcome::Rejected) || wait.is(Flags::QUESTION);
    let run_start = run
        .filter(|run| !run.is(Flags::START_ESTIMATED) && !wait.is(Flags::QUESTION))
        .map(|run| run.start);
    let end = wait.end.or(run_start).or(tool.end.filter(|_| ends_with_call));
    let mut start = wait.start;
    if wait.is(Flags::START_ESTIMATED) && wait.entity.start().is_none() {
        // A call that is known only from its answer was asked about when the reply ended.
        let reply = tool
            .parent
            .map(|parent| &forest.drafts[parent])
            .filter(|parent| parent.kind == Kind::Request);
        let asked = reply
            .and_then(|reply| reply.end)
            .filter(|_| tool.is(Flags::START_ESTIMATED) && wait.is(Flags::ASKED));
        let ready = ready_at(forest, call, end.or(tool.end).unwrap_or(Time::MAX));
        let earlier_call = Some(ready).filter(|&ready| ready > tool.start);
        start = earlier_call
            .or(asked.filter(|&asked| asked < ready))
            .unwrap_or(ready)
            .min(end.unwrap_or(Time::MAX));
    }

    let wait = &mut forest.drafts[index];
    (wait.start, wait.end, wait.outcome) = (start, end, outcome);
    if outcome.is_some() && end.is_none() {
        wait.flags |= Flags::UNTIMED;
        wait.last = start;
    }
    forest.drafts[call].start = forest.drafts[call].start.min(start);
}

/// Closes what was left open when its parent ended, the next turn began or the process went away.
fn close(forest: &mut Forest, order: &[usize], context: &Context<'_>) {
    let last_turn = order.iter().rfind(|&&index| forest.drafts[index].parent.is_none()).copied();
    // For each node, the time before which its children must have begun to be over with it.
    let mut over_for_children: Vec<Option<Time>> = vec![None; forest.drafts.len()];
    for &index in order {
        let draft = &forest.drafts[index];
        let over = match draft.parent {
            _ if draft.is(Flags::DETACHED) => None,
            Some(parent) => over_for_children[parent],
            None if context.followed || Some(index) != last_turn => Some(Time::MAX),
            None => context.liveness.idle.filter(|&idle| draft.start < idle).map(|_| Time::MAX),
        };
        let stopped = context.liveness.stopped.is_some_and(|stopped| draft.last <= stopped);
        if draft.outcome.is_none() && (stopped || over.is_some_and(|over| draft.start <= over)) {
            let call = draft
                .parent
                .map(|parent| &forest.drafts[parent])
                .filter(|parent| parent.kind == Kind::Tool);
            let call = call.filter(|call| !call.is(Flags::UNTIMED) && !draft.is(Flags::DETACHED));
            let shares_its_end = matches!(draft.kind, Kind::Execution | Kind::Subagent);
            let with_call =
                call.filter(|_| shares_its_end).and_then(|call| call.outcome.zip(call.end));
            let draft = &mut forest.drafts[index];
            (draft.outcome, draft.end) = (
                Some(with_call.map_or(Outcome::Unfinished, |ended| ended.0)),
                with_call.map(|ended| ended.1),
            );
            draft.flags.set(Flags::UNTIMED, with_call.is_none());
        }
        let draft = &forest.drafts[index];
        // The calls of a request, and the children of a plain span, can outlive it.
        let ends_children =
            draft.outcome.is_some() && draft.kind != Kind::Request && !draft.is(Flags::PLAIN);
        over_for_children[index] =
            over.max(ends_children.then(|| draft.end.unwrap_or(draft.last) + JITTER));
    }
}
