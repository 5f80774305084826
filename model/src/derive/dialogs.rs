//! Matches the stretches in which an agent's status said "waiting" to the calls that it was asking
//! about.
//!
//! The status does not name the call, and the call's own record is often held back until the
//! answer. Naming the wrong command is worse than naming none, so a call is chosen only on
//! evidence.

use std::sync::Arc;
use std::time::Duration;

use super::forest::Forest;
use super::{JITTER, PAIRING_WINDOW};
use crate::presence::Dialog;
use crate::{Entity, Fact, Flags, Key, Kind, Role, Time};

/// A dialog opens within this time of its call's record, unless a hook delays it.
const PROMPTLY: Duration = Duration::from_millis(400);

pub(crate) fn dialogs_within(dialogs: &[Dialog], start: Time, end: Time) -> &[Dialog] {
    let from = &dialogs[dialogs.partition_point(|dialog| dialog.start < start)..];
    &from[..from.partition_point(|dialog| dialog.start <= end)]
}

/// Returns the keys of the dialogs that found their call.
pub(super) fn attach(forest: &mut Forest, dialogs: &[Dialog]) -> Vec<Key> {
    let mut claimed = Vec::new();
    for dialog in dialogs {
        let Some(call) = asked_about(forest, dialog) else { continue };
        let known =
            forest.children(call, Kind::Wait).rfind(|&wait| !forest.drafts[wait].is(Flags::STOP));
        match known {
            Some(wait) => forest.merge(wait, &entity(dialog)),
            None => {
                let wait = forest.add(Arc::new(entity(dialog)), Some(call));
                forest.drafts[wait].flags |= Flags::PLACED_BY_GUESS;
                forest.drafts[call].children.push(wait);
            }
        }
        claimed.push(dialog.key);
    }
    claimed
}

/// Shows a dialog without its call: under the request whose reply is being held back, or else under
/// the last turn.
pub(super) fn attach_unclaimed(forest: &mut Forest, dialog: &Dialog) {
    let open: Vec<usize> = open_requests(forest, dialog).collect();
    let last_turn = forest.of_kind(Kind::Turn).max_by_key(|&turn| forest.drafts[turn].start);
    let parent = if let [request] = open[..] { Some(request) } else { last_turn };
    forest.add(Arc::new(entity(dialog)), parent);
    forest.date();
}

fn entity(dialog: &Dialog) -> Entity {
    let fact =
        Fact::new(Kind::Wait, dialog.dialect, dialog.key.as_role(Role::Wait)).named(&dialog.tool);
    Entity::new(
        fact.from(dialog.start)
            .until(dialog.end)
            .flagged(Flags::ASKED)
            .flagged_if(dialog.question, Flags::QUESTION),
    )
}

fn open_requests(forest: &Forest, dialog: &Dialog) -> impl Iterator<Item = usize> {
    forest.of_kind(Kind::Request).filter(|&index| {
        let request = &forest.drafts[index];
        request.is_open() && !request.is(Flags::SIDE) && request.start <= dialog.start
    })
}

fn asked_about(forest: &Forest, dialog: &Dialog) -> Option<usize> {
    let mut candidates: Vec<usize> =
        forest.of_kind(Kind::Tool).filter(|&call| could_ask(forest, call, dialog)).collect();
    candidates.sort_by_key(|&call| forest.drafts[call].start);
    // Several calls can wait at once while hooks hide their dialogs. One that began with this
    // dialog is the one shown.
    let waits = candidates.iter().filter_map(|&call| Some((call, forest.child(call, Kind::Wait)?)));
    if let Some((known, _)) =
        waits.min_by_key(|(_, wait)| wait.start.distance(dialog.start) > PROMPTLY)
    {
        return Some(known);
    }
    // While a reply is missing, the call in question may be in it.
    let reply_missing = open_requests(forest, dialog).next().is_some();
    let window = if reply_missing { PROMPTLY } else { PAIRING_WINDOW };
    let timely = candidates
        .iter()
        .find(|&&call| ready_at(forest, call, dialog.start).distance(dialog.start) <= window);
    timely.copied().or_else(|| {
        candidates.first().copied().filter(|_| {
            candidates.len() == 1 && !reply_missing && forest.drafts[candidates[0]].end.is_none()
        })
    })
}

fn could_ask(forest: &Forest, call: usize, dialog: &Dialog) -> bool {
    let draft = &forest.drafts[call];
    let over = |end: Option<Time>| end.is_some_and(|end| end + JITTER < dialog.start);
    let already_ran =
        [Kind::Execution, Kind::Subagent].into_iter().filter_map(|kind| forest.child(call, kind));
    let wait = forest.child(call, Kind::Wait);
    draft.start <= dialog.start + PROMPTLY
        && draft.end.is_none_or(|end| end > dialog.start)
        && (dialog.tool.is_empty() || dialog.tool == draft.entity.name())
        && !already_ran.into_iter().any(|run| run.start <= dialog.start)
        && match wait {
            Some(wait) => {
                wait.is(Flags::ASKED)
                    && !over(wait.end)
                    && !wait.entity.channels().contains(dialog.dialect.channel)
            }
            // A call that finished well before the dialog closed was running beside it.
            None => {
                !dialog.question
                    && draft
                        .end
                        .is_none_or(|end| dialog.end.is_some_and(|closed| closed <= end + PROMPTLY))
            }
        }
}

/// When a call's turn to be asked about came: the calls of one reply are asked about one after the
/// other.
pub(super) fn ready_at(forest: &Forest, call: usize, by: Time) -> Time {
    let draft = &forest.drafts[call];
    let siblings = draft.parent.into_iter().flat_map(|parent| forest.children(parent, Kind::Tool));
    let earlier = siblings
        .take_while(|&sibling| sibling != call)
        .filter_map(|sibling| forest.drafts[sibling].end);
    earlier.filter(|&end| end <= by + JITTER).fold(draft.start, Time::max)
}
