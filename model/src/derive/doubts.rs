//! Marks the figures that the evidence does not bear out.

use std::ops::Range;

use super::forest::{Draft, Forest, NodeId};
use super::tolerance::{JITTER, PAIRING_WINDOW};
use crate::fact::{Cause, Channel, Content, Field, Hint, Kind, Outcome, Purpose, Remedy, Time};

static MISSING_WORK: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This subagent ran, but none of its requests was read, so tokens and cost are lower bounds. \
     Its file is missing, or was not among those opened.",
    &[],
);

static UNCOUNTED_COMPACTION: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The agent's file leaves out the request that wrote this summary, so tokens and cost are lower \
     bounds unless the session's own total covers it.",
    &[],
);

static PLACEHOLDER: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The agent saved this reply without its final count of output tokens, so output and cost are \
     lower bounds.",
    &[],
);

/// Text has about four bytes to a token, and none has this many.
const MOST_BYTES_PER_TOKEN: u64 = 8;

/// A call may have waited for a person unless something would have shown that. `watched` is
/// when the agent's status was seen, with every dialog in it.
///
/// ```text
/// call 1..9, may have waited          call 1..9, may have waited
/// call 9..19, may have waited    →    call 9..19
///   execution 9..19                     execution 9..19
/// ```
pub(super) fn mark_unmarked_waits(forest: &mut Forest, watched: &[Range<Time>]) {
    for call in forest.of_kind(Kind::Tool) {
        let draft = &forest[call];
        let is_watched = lies_within(draft, watched)
            || draft.entity.channels().contains(Channel::Hooks)
            || draft.hints.has(Hint::Unasked);
        let may_have_waited = match forest.latest_child(call, Kind::Wait).map(|id| &forest[id]) {
            // A person was asked, but nothing says how much of the call's time that took.
            Some(wait) => wait.description.is_asked && wait.provenance.is_untimed,
            None => {
                draft.hints.has(Hint::MayHaveWaited) && !is_watched && !ran_at_once(forest, call)
            }
        };
        forest[call].provenance.may_have_waited = may_have_waited;
    }
}

/// A call that nothing has said to have failed may have failed all the same.
///
/// ```text
/// call, completed, outcome unstated    →    call, completed, with a note
/// ```
pub(super) fn note_unstated_outcomes(forest: &mut Forest) {
    for call in forest.of_kind(Kind::Tool) {
        let draft = &forest[call];
        if draft.hints.has(Hint::OutcomeUnstated) && draft.outcome == Some(Outcome::Completed) {
            let note = "inferred: nothing flags an error, and its result may be one";
            let fact = &mut forest[call].facts_mut()[0];
            *fact = fact.clone().note("outcome", Some(note));
        }
    }
}

fn lies_within(call: &Draft, watched: &[Range<Time>]) -> bool {
    let begun = &watched[..watched.partition_point(|it| it.start <= call.start() + JITTER)];
    begun.last().is_some_and(|during| call.end.unwrap_or(call.last) - JITTER <= during.end)
}

/// Whether a call's work is known to have begun too soon for anyone to have been asked.
fn ran_at_once(forest: &Forest, call: NodeId) -> bool {
    forest.children(call).any(|child| {
        matches!(forest[child].kind(), Kind::Execution | Kind::Subagent)
            && forest[child].entity.start().is_some()
            && forest[child].start() <= forest[call].start() + PAIRING_WINDOW
    })
}

/// Transcripts keep a subagent's work apart from its parent's, so it can be missing. Once the work
/// is there, a reader's own word that it is missing no longer holds.
///
/// ```text
/// subagent              subagent, usage missing
/// subagent         →    subagent
///   request               request
/// ```
pub(super) fn mark_missing_work(forest: &mut Forest) {
    for agent in forest.of_kind(Kind::Subagent) {
        let has_work = forest
            .children(agent)
            .any(|child| matches!(forest[child].kind(), Kind::Request | Kind::Subagent));
        let draft = &mut forest[agent];
        let has_gap = draft.entity.content(Field::Usage).is_some();
        if has_work && has_gap {
            for fact in draft.facts_mut() {
                fact.retain_contents(|content| content.field() != Field::Usage);
            }
        } else if !has_work
            && !has_gap
            && draft.entity.usage().is_none()
            && draft.entity.channels().contains(Channel::Transcript)
        {
            draft.facts_mut()[0].add_content(Content::withheld(Field::Usage, &MISSING_WORK));
        }
    }
}

/// A compaction is one of a session's largest requests, and some transcripts have only its result.
///
/// ```text
/// turn                 turn
///   compaction    →      compaction, usage missing
/// ```
pub(super) fn mark_uncounted_compactions(forest: &mut Forest) {
    let is_compaction = |id: &NodeId| forest[*id].description.purpose == Purpose::Compaction;
    if forest.of_kind(Kind::Request).iter().any(is_compaction) {
        return;
    }
    let mut compactions = forest.of_kind(Kind::Other);
    compactions.retain(is_compaction);
    for compaction in compactions {
        let entity = &forest[compaction].entity;
        if entity.channels().contains(Channel::Transcript)
            && entity.usage().is_none_or(|usage| usage.tokens.total().is_none())
            && entity.content(Field::Usage).is_none()
        {
            let gap = Content::withheld(Field::Usage, &UNCOUNTED_COMPACTION);
            forest[compaction].facts_mut()[0].add_content(gap);
        }
    }
}

/// A doubtful output count is a placeholder if it is too low for what the reply says.
///
/// ```text
/// request, 1 token?          request, usage missing
///   Write, 3 kB         →      Write, 3 kB
/// ```
pub(super) fn mark_placeholders(forest: &mut Forest) {
    for request in forest.of_kind(Kind::Request) {
        let draft = &forest[request];
        if !draft.hints.has(Hint::MaybePlaceholder) {
            continue;
        }
        let Some(tokens) = draft.entity.usage().and_then(|usage| usage.tokens.output) else {
            continue;
        };
        let mut written = size_of(draft, Field::Reply) + size_of(draft, Field::Thinking);
        for call in forest.children_of_kind(request, Kind::Tool) {
            written += size_of(&forest[call], Field::Input);
        }
        if written > tokens.saturating_mul(MOST_BYTES_PER_TOKEN) {
            let gap = Content::withheld(Field::Usage, &PLACEHOLDER);
            forest[request].facts_mut()[0].add_content(gap);
        }
    }
}

fn size_of(draft: &Draft, field: Field) -> u64 {
    let Some((_, pieces)) = draft.entity.content(field) else { return 0 };
    pieces.iter().filter_map(Content::size).map(|size| u64::from(size.get())).sum()
}

/// A clock that was set back in the middle of a node leaves no way to tell how long it took.
///
/// ```text
/// call 50..9    →    call 50..50, untimed
/// ```
pub(super) fn mark_reversed_times(forest: &mut Forest) {
    for id in forest.ids().collect::<Vec<_>>() {
        let draft = &mut forest[id];
        if draft.end.is_some_and(|end| end + PAIRING_WINDOW < draft.start()) {
            draft.provenance.is_untimed = true;
        }
    }
}
