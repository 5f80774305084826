//! A turn that goes on over several traces. Frameworks pause for a person by ending the trace, and
//! a bare model client starts one for each request. Traces meet here only if a key links them, such
//! as a call's id.

use rustc_hash::FxHashSet;

use super::structure::make_bookkeeping;
use crate::derive::forest::{Forest, NodeId};
use crate::fact::{Field, Hint, Key, Kind, Precision, Role, Time};

/// The turn that the next trace may continue.
struct Current {
    turn: NodeId,
    /// Whether it has had a prompt or a request.
    has_begun: bool,
}

/// A trace with no prompt of its own is the rest of the turn before it, and ends that turn's pause.
///
/// ```text
/// turn "Refund it" 0..2         turn "Refund it" 0..9
///   wait 2..?              →      wait 2..≈7
/// turn 7..9                       bookkeeping 7..9
///   request                         request
/// ```
pub fn join_traces(forest: &mut Forest) {
    let mut current: Option<Current> = None;
    let mut resumed_at: Vec<Time> = Vec::new();
    // The traces in which the calls and waits so far went on.
    let mut carried_into: FxHashSet<Key> = FxHashSet::default();
    for trace in forest.roots() {
        if !forest[trace].hints.has(Hint::Trace) {
            continue;
        }
        let tree = forest.subtree(trace);
        let root = &forest[trace].entity;
        let has_requests = tree.iter().any(|&id| forest[id].kind() == Kind::Request);
        // A withheld prompt is only assumed, and a call that goes on is better evidence.
        let is_carried = root.keys().any(|key| carried_into.contains(&key));
        let is_assumed = root.content(Field::Prompt).is_some() && has_requests && !is_carried;
        let is_prompted = is_assumed || has_readable_prompt(forest, trace);
        let has_work = is_prompted || has_requests;
        for id in tree {
            if matches!(forest[id].kind(), Kind::Tool | Kind::Wait) {
                carried_into.extend(forest[id].entity.parents().filter(|key| key.is(Role::Trace)));
            }
        }

        match &mut current {
            Some(current) if !(is_prompted && current.has_begun) => {
                resumed_at.push(forest[trace].start());
                current.has_begun |= has_work;
                if is_prompted {
                    copy_prompt(forest, trace, current.turn);
                }
                continue_turn(forest, current.turn, trace);
            }
            _ => current = Some(Current { turn: trace, has_begun: has_work }),
        }
    }
    for pause in match_answers_to_pauses(forest) {
        end_pause(forest, pause, &resumed_at);
    }
}

fn has_readable_prompt(forest: &Forest, trace: NodeId) -> bool {
    let is_readable = |id: NodeId| {
        forest[id].entity.first_piece(Field::Prompt).is_some_and(|text| !text.is_withheld())
    };
    is_readable(trace) || forest.children_of_kind(trace, Kind::Prompt).any(is_readable)
}

fn copy_prompt(forest: &mut Forest, from: NodeId, to: NodeId) {
    let source = forest[from].entity.clone();
    let Some((_, pieces)) = source.content(Field::Prompt) else { return };
    for fact in forest[to].facts_mut() {
        for piece in pieces {
            fact.add_content(piece.clone());
        }
    }
}

fn continue_turn(forest: &mut Forest, turn: NodeId, trace: NodeId) {
    for fact in forest[trace].facts_mut() {
        fact.retain_contents(|content| content.field() != Field::Prompt);
    }
    if forest[trace].last >= forest[turn].last {
        forest[turn].end = forest[trace].end;
        forest[turn].outcome = forest[trace].outcome;
        forest[turn].last = forest[trace].last;
    }
    forest.set_parent(trace, turn);
    if forest[trace].end.is_some() {
        make_bookkeeping(forest, trace);
    } else {
        // It has no span to show.
        forest.remove(trace);
    }
}

/// An answer that does not say what it answers ends the latest pause. Returns those left open.
fn match_answers_to_pauses(forest: &mut Forest) -> Vec<NodeId> {
    let mut pauses = forest.of_kind(Kind::Wait);
    pauses.retain(|&wait| forest[wait].outlives_parent());
    pauses.sort_by_key(|&wait| forest[wait].start());
    let mut open = Vec::new();
    for wait in pauses {
        if forest[wait].is_open() {
            open.push(wait);
        } else if forest[wait].hints.has(Hint::AnswersLatestPause) {
            let answer = forest[wait].entity.clone();
            forest.remove(wait);
            if let Some(question) = open.pop() {
                forest.merge(question, &answer);
            }
        }
    }
    open
}

/// A pause that no record ends was over when the next trace began, unless its call still waits.
fn end_pause(forest: &mut Forest, pause: NodeId, resumed_at: &[Time]) {
    let call = forest.parent_of_kind(pause, Kind::Tool);
    if call.is_some_and(|call| forest[call].outcome.is_none()) {
        return;
    }
    let earlier = resumed_at.partition_point(|&at| at < forest[pause].start());
    if let Some(&resumed) = resumed_at.get(earlier) {
        forest[pause].end = Some(resumed);
        forest[pause].provenance.end = Precision::Estimated;
    } else if forest[pause].hints.has(Hint::MaybePause) {
        forest.remove(pause);
    }
}
