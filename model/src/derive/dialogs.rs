//! Matches the stretches in which an agent's status said "waiting" to the calls that it was asking
//! about.
//!
//! The status does not name the call, and the call's own record is often held back until the
//! answer. Naming the wrong command is worse than naming none, so a call is chosen only on
//! evidence.

use std::time::Duration;

use super::forest::{Draft, Forest, NodeId};
use super::link::fill_in_starts;
use super::statuses::Dialog;
use super::tolerance::{JITTER, PAIRING_WINDOW};
use crate::fact::{Entity, Fact, Hint, Key, Kind, Outcome, Time, WaitReason};

/// A dialog opens within this time of its call's record, unless a hook delays it.
const PROMPTLY: Duration = Duration::from_millis(400);

/// Gives each dialog to its call, and returns the keys of those that found one.
///
/// ```text
/// call 3                      call 3
///                        →      wait 3..8
/// status: waiting 3..8
/// ```
pub(super) fn attach(forest: &mut Forest, dialogs: &[Dialog]) -> Vec<Key> {
    let mut claimed = Vec::new();
    for dialog in dialogs.iter().filter(|dialog| dialog.is_about_a_call()) {
        let Some(call) = asked_about(forest, dialog) else { continue };
        match forest.latest_child(call, Kind::Wait) {
            Some(wait) => forest.merge(wait, &Entity::new(wait_fact(dialog))),
            None => {
                let wait = forest.add(Draft::of_fact(wait_fact(dialog)), Some(call));
                forest[wait].provenance.is_placed_by_guess = true;
            }
        }
        claimed.push(dialog.key);
    }
    claimed
}

/// Shows a dialog without its call: under the request whose reply is being held back, or else under
/// the last turn.
///
/// ```text
/// turn                        turn
///   request 1, open      →      request 1, open
/// status: waiting 3               wait 3
/// ```
pub(super) fn attach_unclaimed(forest: &mut Forest, dialog: &Dialog) {
    let parent = match open_requests(forest, dialog)[..] {
        [request] => Some(request),
        _ => forest.of_kind(Kind::Turn).into_iter().max_by_key(|&turn| forest[turn].start()),
    };
    forest.add(Draft::of_fact(wait_fact(dialog)), parent);
    fill_in_starts(forest);
}

/// Gives a turn the dialogs that held it up and belong to no call: notices, and prompts that closed
/// before their call was found.
///
/// ```text
/// turn 0..9                   turn 0..9
///                        →      wait 3..8
/// status: waiting 3..8
/// ```
pub(super) fn attach_to_turns(forest: &mut Forest, dialogs: &[Dialog], claimed: &[Key]) {
    for dialog in dialogs {
        // An open prompt may be about a call of any turn, which only the timeline can tell.
        let is_open_prompt = dialog.is_about_a_call() && dialog.end.is_none();
        if is_open_prompt || claimed.contains(&dialog.key) || is_shown_already(forest, dialog) {
            continue;
        }
        let begun = forest.roots().into_iter().rfind(|&turn| forest[turn].start() <= dialog.start);
        if let Some(turn) = begun
            && forest[turn].end.is_none_or(|end| end > dialog.start)
        {
            let mut wait = wait_fact(dialog).hint(Hint::AnswerUnseen);
            if dialog.end.is_some() {
                wait = wait.ended(Outcome::Completed);
            }
            forest.add(Draft::of_fact(wait), Some(turn));
            forest[turn].last = forest[turn].last.max(dialog.end.unwrap_or(dialog.start));
        }
    }
}

/// Whether another channel has a prompt that was open when this dialog closed.
fn is_shown_already(forest: &Forest, dialog: &Dialog) -> bool {
    let Some(closed) = dialog.end else { return false };
    forest.ids().any(|id| {
        let wait = &forest[id];
        wait.kind() == Kind::Wait
            && wait.description.is_asked
            && !wait.entity.channels().contains(dialog.dialect.channel)
            && wait.start() < closed
            && wait.end.is_none_or(|end| closed <= end + PROMPTLY)
    })
}

/// When a call's turn to be asked about came: the calls of one reply are asked about one after the
/// other.
pub(super) fn ready_at(forest: &Forest, call: NodeId, by: Time) -> Time {
    let mut ready = forest[call].start();
    let Some(parent) = forest[call].parent() else { return ready };
    for sibling in forest.children_of_kind(parent, Kind::Tool) {
        if sibling == call {
            break;
        }
        if let Some(end) = forest[sibling].end
            && end <= by + JITTER
        {
            ready = ready.max(end);
        }
    }
    ready
}

fn wait_fact(dialog: &Dialog) -> Fact {
    Fact::new(Kind::Wait, dialog.dialect, dialog.wait_key())
        .named(&dialog.tool)
        .starting(dialog.start)
        .until(dialog.end)
        .waiting_for(dialog.reason)
        .asked()
}

fn open_requests(forest: &Forest, dialog: &Dialog) -> Vec<NodeId> {
    let mut requests = forest.of_kind(Kind::Request);
    requests.retain(|&id| {
        let request = &forest[id];
        request.is_open() && !request.is_side_call() && request.start() <= dialog.start
    });
    requests
}

fn asked_about(forest: &Forest, dialog: &Dialog) -> Option<NodeId> {
    let mut candidates = forest.of_kind(Kind::Tool);
    candidates.retain(|&call| could_ask(forest, call, dialog));
    candidates.sort_by_key(|&call| forest[call].start());

    // Several calls can wait at once while hooks hide their dialogs. One that began with this
    // dialog is the one shown.
    let mut first_waiting = None;
    for &call in &candidates {
        let Some(wait) = forest.latest_child(call, Kind::Wait) else { continue };
        if forest[wait].start().distance(dialog.start) <= PROMPTLY {
            return Some(call);
        }
        first_waiting = first_waiting.or(Some(call));
    }
    if first_waiting.is_some() {
        return first_waiting;
    }

    // While a reply is missing, the call in question may be in it.
    let is_reply_missing = !open_requests(forest, dialog).is_empty();
    let window = if is_reply_missing { PROMPTLY } else { PAIRING_WINDOW };
    for &call in &candidates {
        if ready_at(forest, call, dialog.start).distance(dialog.start) <= window {
            return Some(call);
        }
    }
    match candidates[..] {
        [only] if !is_reply_missing && forest[only].end.is_none() => Some(only),
        _ => None,
    }
}

fn could_ask(forest: &Forest, id: NodeId, dialog: &Dialog) -> bool {
    let call = &forest[id];
    let was_open =
        call.start() <= dialog.start + PROMPTLY && call.end.is_none_or(|end| end > dialog.start);
    if !was_open || (!dialog.tool.is_empty() && dialog.tool != call.entity.name()) {
        return false;
    }
    for kind in [Kind::Execution, Kind::Subagent] {
        if forest.latest_child(id, kind).is_some_and(|run| forest[run].start() <= dialog.start) {
            return false;
        }
    }
    if let Some(wait) = forest.latest_child(id, Kind::Wait) {
        let wait = &forest[wait];
        let was_answered = wait.end.is_some_and(|end| end + JITTER < dialog.start);
        let has_dialog = wait.entity.channels().contains(dialog.dialect.channel);
        return wait.description.is_asked && !was_answered && !has_dialog;
    }
    if dialog.reason == WaitReason::Question {
        return false;
    }
    match call.end {
        // A call that finished well before the dialog closed was running beside it.
        Some(end) => dialog.end.is_some_and(|closed| closed <= end + PROMPTLY),
        None => true,
    }
}
