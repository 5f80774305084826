//! A turn that goes on over several traces. Frameworks pause for a person by ending the trace, and
//! a bare model client starts one for each request. Traces meet here only if a key links them, such
//! as a call's id.

use rustc_hash::FxHashSet;

use super::{Forest, edit, fold, trees};
use crate::{Field, Flags, Key, Kind, Role, Time};

pub(super) fn join_traces(forest: &mut Forest) {
    let mut current: Option<(usize, bool)> = None;
    let mut resumed_at: Vec<Time> = Vec::new();
    // The traces in which the calls and waits so far went on.
    let mut carried_into: FxHashSet<Key> = FxHashSet::default();
    for tree in trees(forest) {
        let trace = tree[0];
        if !forest.drafts[trace].is(Flags::TRACE) {
            continue;
        }
        let prompt = |index: usize| {
            forest.drafts[index].entity.content(Field::Prompt).map(|(_, pieces)| &pieces[0])
        };
        let has_text = |index: usize| prompt(index).is_some_and(|text| !text.is_withheld());
        let has_requests = tree.iter().any(|&index| forest.drafts[index].kind == Kind::Request);
        // A withheld prompt is only assumed, and a call that goes on is better evidence.
        let is_carried = forest.drafts[trace].entity.keys().any(|key| carried_into.contains(&key));
        let is_assumed = prompt(trace).is_some() && has_requests && !is_carried;
        let is_prompted =
            is_assumed || has_text(trace) || forest.children(trace, Kind::Prompt).any(has_text);
        let has_work = is_prompted || has_requests;
        let lasting = tree
            .iter()
            .map(|&index| &forest.drafts[index])
            .filter(|draft| matches!(draft.kind, Kind::Tool | Kind::Wait));
        carried_into.extend(
            lasting.flat_map(|draft| draft.entity.parents()).filter(|key| key.is(Role::Trace)),
        );
        match &mut current {
            Some((turn, has_begun)) if !(is_prompted && *has_begun) => {
                resumed_at.push(forest.drafts[trace].start);
                *has_begun |= has_work;
                continue_turn(forest, *turn, trace, is_prompted);
            }
            _ => current = Some((trace, has_work)),
        }
    }
    answer_pauses(forest, &resumed_at);
}

fn continue_turn(forest: &mut Forest, turn: usize, trace: usize, is_prompted: bool) {
    let root = forest.drafts[trace].entity.clone();
    if let Some((_, prompt)) = root.content(Field::Prompt) {
        edit(forest, trace, |fact| fact.contents.retain(|content| content.field != Field::Prompt));
        if is_prompted {
            edit(forest, turn, |fact| *fact = fact.clone().with(prompt.iter().cloned()));
        }
    }
    let (end, outcome, last) =
        (forest.drafts[trace].end, forest.drafts[trace].outcome, forest.drafts[trace].last);
    let first = &mut forest.drafts[turn];
    if last >= first.last {
        (first.end, first.outcome, first.last) = (end, outcome, last);
    }
    forest.drafts[trace].parent = Some(turn);
    if end.is_none() {
        // It has no span to show.
        forest.drafts[trace].removed = true;
    }
    fold(forest, trace);
}

/// A pause that no record ends was over when the next trace began.
fn answer_pauses(forest: &mut Forest, resumed_at: &[Time]) {
    let is_pause = |&wait: &usize| forest.drafts[wait].is(Flags::DETACHED);
    let mut pauses: Vec<usize> = forest.of_kind(Kind::Wait).filter(is_pause).collect();
    pauses.sort_by_key(|&wait| forest.drafts[wait].start);
    let mut open: Vec<usize> = Vec::new();
    for wait in pauses {
        let draft = &forest.drafts[wait];
        if draft.is_open() {
            open.push(wait);
        } else if draft.is(Flags::RESUMES) {
            // This answer does not say what it answers.
            let answer = draft.entity.clone();
            forest.drafts[wait].removed = true;
            open.pop().into_iter().for_each(|question| forest.merge(question, &answer));
        }
    }
    for wait in open {
        let draft = &forest.drafts[wait];
        let call = draft
            .parent
            .map(|parent| &forest.drafts[parent])
            .filter(|parent| parent.kind == Kind::Tool);
        if call.is_some_and(|call| call.outcome.is_none()) {
            continue;
        }
        let resumed = resumed_at.get(resumed_at.partition_point(|&at| at < draft.start)).copied();
        let draft = &mut forest.drafts[wait];
        draft.removed = resumed.is_none() && draft.is(Flags::TENTATIVE);
        draft.flags.set(Flags::END_ESTIMATED, resumed.is_some());
        draft.end = resumed;
    }
}
