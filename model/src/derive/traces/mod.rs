//! From the spans of an instrumented program to a conversation.
//!
//! A span says what it did, but only its place in the trace says what that was: a call or its echo,
//! an agent or a subagent, a prompt or a task, a new turn or the rest of one. These rules apply to
//! turns with [`Flags::TRACE`].

mod calls;
mod prompts;
mod repeats;
mod resume;

use std::sync::Arc;

use super::forest::{Draft, Forest};
use crate::{Channel, Entity, Fact, Flags, Kind, Outcome};

pub(super) fn arrange(forest: &mut Forest) {
    if !forest
        .drafts
        .iter()
        .any(|draft| draft.is(Flags::TRACE) || draft.entity.channels().contains(Channel::Messages))
    {
        return;
    }
    forest.drafts.iter_mut().for_each(settle_flags);
    repeats::fold_hops(forest);
    repeats::merge_wrappers(forest);
    repeats::merge_stacked(forest);
    calls::time_by_results(forest);
    calls::pair_with_spans(forest);
    calls::adopt_work(forest);
    calls::find_subagents(forest);
    prompts::find(forest);
    resume::join_traces(forest);
    fold_lone_agents(forest);
    mark_echoes(forest);
    lift_out_of_bookkeeping(forest);
}

/// A root is taken for mere structure until something claims its trace.
fn settle_flags(draft: &mut Draft) {
    if draft.is(Flags::TRACE) {
        draft.flags -= Flags::BOOKKEEPING;
        draft.flags.set(Flags::DETACHED, draft.is(Flags::DETACHED | Flags::IMPLIED));
        draft.flags.set(Flags::PLAIN, draft.is(Flags::PLAIN) && !draft.is(Flags::AGENT));
    }
    if draft.kind == Kind::Request && draft.entity.start().is_none() && draft.end.is_some() {
        draft.flags |= Flags::UNTIMED;
    }
}

/// The only agent in a turn or subagent says nothing that its owner's row does not.
fn fold_lone_agents(forest: &mut Forest) {
    let order = forest.order();
    let owners = owners(forest, &order);
    let is_agent = |&index: &usize| {
        forest.drafts[index].kind == Kind::Other && forest.drafts[index].is(Flags::AGENT)
    };
    let mut agents: Vec<(Option<usize>, usize)> =
        order.iter().copied().filter(is_agent).map(|agent| (owners[agent], agent)).collect();
    agents.sort_unstable();
    for siblings in agents.chunk_by(|a, b| a.0 == b.0) {
        let name = |&(_, agent): &(Option<usize>, usize)| forest.drafts[agent].entity.name();
        if siblings.iter().all(|agent| name(agent) == name(&siblings[0])) {
            siblings.iter().for_each(|&(_, agent)| fold(forest, agent));
        }
    }
}

/// An exception fails every wrapper on its way out.
fn mark_echoes(forest: &mut Forest) {
    let has_failed = |draft: &Draft| draft.outcome == Some(Outcome::Failed);
    for index in forest.order() {
        let wrapper = forest.drafts[index].parent.filter(|_| has_failed(&forest.drafts[index]));
        if let Some(wrapper) = wrapper.map(|wrapper| &mut forest.drafts[wrapper])
            && wrapper.is(Flags::BOOKKEEPING)
            && has_failed(wrapper)
        {
            wrapper.flags |= Flags::ECHO;
        }
    }
}

/// Leaves bookkeeping spans with nothing but each other inside, so that hiding them hides no work.
fn lift_out_of_bookkeeping(forest: &mut Forest) {
    let mut visible_parent: Vec<Option<usize>> = vec![None; forest.drafts.len()];
    for index in forest.order() {
        let Some(parent) = forest.drafts[index].parent else { continue };
        let is_hidden = forest.drafts[parent].is(Flags::BOOKKEEPING);
        visible_parent[index] = visible_parent[parent].filter(|_| is_hidden).or(Some(parent));
        if !forest.drafts[index].is(Flags::BOOKKEEPING) {
            forest.drafts[index].parent = visible_parent[index];
        }
    }
}

/// Makes a span bookkeeping. What it consumed is the sum of its children, which are about to leave
/// it.
fn fold(forest: &mut Forest, index: usize) {
    if !forest.drafts[index].children.is_empty() && forest.drafts[index].entity.usage().is_some() {
        edit(forest, index, |fact| fact.usage = None);
    }
    forest.drafts[index].kind = Kind::Other;
    forest.drafts[index].flags |= Flags::BOOKKEEPING;
}

/// For each node, the nearest ancestor that is more than structure.
fn owners(forest: &Forest, order: &[usize]) -> Vec<Option<usize>> {
    let mut owners = vec![None; forest.drafts.len()];
    for &index in order {
        let Some(parent) = forest.drafts[index].parent else { continue };
        owners[index] =
            if forest.drafts[parent].kind == Kind::Other { owners[parent] } else { Some(parent) };
    }
    owners
}

/// The nodes of each tree, root first.
fn trees(forest: &mut Forest) -> Vec<Vec<usize>> {
    let order = forest.order();
    order.chunk_by(|_, &next| forest.drafts[next].parent.is_some()).map(<[usize]>::to_vec).collect()
}

/// Changes this tree's copy of a node's facts.
fn edit(forest: &mut Forest, index: usize, change: impl FnMut(&mut Fact)) {
    Arc::make_mut(&mut forest.drafts[index].entity).facts_mut().iter_mut().for_each(change);
}

/// Removes a node whose facts another has taken in. Its children follow them.
fn replace(forest: &mut Forest, removed: usize, by: usize) {
    forest.drafts[removed].removed = true;
    forest.drafts[removed].parent = Some(by);
}

/// The instrumentation that reported a span, if the reader said.
fn library(entity: &Entity) -> Option<&str> {
    entity.note(Fact::LIBRARY)
}
