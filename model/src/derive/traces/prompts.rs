//! Finds what a person asked. Requests and agents each carry the user text that ends their input,
//! so one prompt is offered many times, and so are subagents' tasks.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Forest, edit, owners, trees};
use crate::{Content, Entity, Fact, Field, Flags, Kind, Role, Time};

/// This many bytes of a text are enough to know it inside another.
const TELLING_START: usize = 24;

/// A text, and the node that offered it.
type Offer = (usize, Content);

pub(super) fn find(forest: &mut Forest) {
    let trees = trees(forest);
    let owners = owners(forest, &trees.concat());
    for tree in trees {
        if !forest.drafts[tree[0]].is(Flags::TRACE) {
            continue;
        }
        let mut by_owner: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        for &index in tree.iter().filter(|&&index| speaks(forest, index)) {
            let is_owner = matches!(forest.drafts[index].kind, Kind::Turn | Kind::Subagent);
            let owner = if is_owner { Some(index) } else { owners[index] };
            by_owner.entry(owner.unwrap_or(tree[0])).or_default().push(index);
        }
        let busy = running_calls(forest, &tree);
        for &owner in &tree {
            let Some(mut speakers) = by_owner.remove(&owner) else { continue };
            speakers.sort_by_key(|&index| forest.drafts[index].start);
            let offers = match forest.drafts[owner].kind {
                Kind::Turn => new_prompts(forest, &speakers, &busy),
                Kind::Subagent => opening(forest, &speakers).into_iter().collect(),
                // A request that a call made is the only place for what it asked.
                _ => speakers
                    .iter()
                    .filter_map(|&index| offer(forest, index))
                    .filter(|o| !o.1.is_withheld())
                    .collect(),
            };
            speakers.iter().for_each(|&index| tidy(forest, index));
            place(forest, owner, offers);
        }
    }
}

fn speaks(forest: &Forest, index: usize) -> bool {
    forest.drafts[index].kind == Kind::Request || forest.drafts[index].is(Flags::AGENT)
}

fn offer(forest: &Forest, index: usize) -> Option<Offer> {
    let draft = &forest.drafts[index];
    let (_, pieces) = draft.entity.content(Field::Prompt).filter(|_| !draft.is(Flags::RESUMES))?;
    Some((index, pieces[0].clone()))
}

/// What a run began with. The model's input is believed before an agent's, which can be any
/// argument.
fn opening(forest: &Forest, speakers: &[usize]) -> Option<Offer> {
    let is_request = |index: &usize| forest.drafts[*index].kind == Kind::Request;
    let (requests, agents): (Vec<usize>, Vec<usize>) =
        speakers.iter().copied().partition(is_request);
    if requests
        .first()
        .or(agents.first())
        .is_some_and(|&first| forest.drafts[first].is(Flags::RESUMES))
    {
        return None;
    }
    let until_answered =
        requests.iter().position(|&request| forest.drafts[request].entity.usage().is_some());
    let attempts = &requests[..until_answered.map_or(requests.len(), |position| position + 1)];
    let offers = attempts.iter().chain(&agents).filter_map(|&index| offer(forest, index));
    let first = offers.min_by_key(|(_, text)| text.is_withheld())?;
    let bare = agents
        .iter()
        .filter_map(|&agent| offer(forest, agent))
        .find(|(_, task)| wraps(&first.1, task));
    bare.or(Some(first))
}

/// Whether a framework put its own words around a task, as far as the texts' starts can tell.
fn wraps(sent: &Content, task: &Content) -> bool {
    let start = &task.preview[..task.preview.floor_char_boundary(TELLING_START)];
    !start.is_empty() && task.size < sent.size && sent.preview.contains(start)
}

/// An agent's run has one prompt. Outside any agent, each new text is one, unless a call was
/// waiting for it.
fn new_prompts(forest: &Forest, speakers: &[usize], busy: &[(Time, Time)]) -> Vec<Offer> {
    let run_of = |index: usize| {
        let ancestors = std::iter::successors(Some(index), |&above| forest.drafts[above].parent);
        ancestors.filter(|&above| forest.drafts[above].is(Flags::AGENT)).last().unwrap_or(index)
    };
    let mut offers: Vec<Offer> = opening(forest, speakers).into_iter().collect();
    let mut texts: FxHashSet<u64> = offers.iter().map(|(_, text)| text.hash).collect();
    let mut runs: FxHashSet<usize> = FxHashSet::default();
    for &request in speakers.iter().filter(|&&index| forest.drafts[index].kind == Kind::Request) {
        let is_first = runs.is_empty();
        if !runs.insert(run_of(request)) || is_first {
            continue;
        }
        let draft = &forest.drafts[request];
        let begun = &busy[..busy.partition_point(|(start, _)| *start <= draft.start)];
        let is_awaited =
            begun.last().is_some_and(|(_, until)| draft.end.unwrap_or(Time::MAX) <= *until);
        let new = offer(forest, request)
            .filter(|(_, text)| !text.is_withheld() && !is_awaited && texts.insert(text.hash));
        offers.extend(new);
    }
    offers
}

/// When each call began, with the latest end of any that had begun by then.
fn running_calls(forest: &Forest, tree: &[usize]) -> Vec<(Time, Time)> {
    let calls =
        tree.iter().map(|&index| &forest.drafts[index]).filter(|draft| draft.kind == Kind::Tool);
    let open_until = |has_outcome: bool, start| if has_outcome { start } else { Time::MAX };
    let mut busy: Vec<(Time, Time)> = calls
        .map(|call| {
            (call.start, call.end.unwrap_or(open_until(call.outcome.is_some(), call.start)))
        })
        .collect();
    busy.sort_unstable();
    for position in 1..busy.len() {
        busy[position].1 = busy[position].1.max(busy[position - 1].1);
    }
    busy
}

/// Drops the offer, and the empty reply that only said that nothing was withheld.
fn tidy(forest: &mut Forest, index: usize) {
    let entity = &forest.drafts[index].entity;
    let is_empty = |text: &Content| text.gap.is_none() && text.size.is_none();
    let said_nothing =
        entity.content(Field::Reply).is_some_and(|(_, pieces)| pieces.iter().all(is_empty));
    if said_nothing || entity.content(Field::Prompt).is_some() {
        let is_dropped = |field| field == Field::Prompt || (said_nothing && field == Field::Reply);
        edit(forest, index, |fact| fact.contents.retain(|content| !is_dropped(content.field)));
    }
}

/// The first prompt is its owner's. Later ones are rows of their own.
fn place(forest: &mut Forest, owner: usize, offers: Vec<Offer>) {
    let is_run = matches!(forest.drafts[owner].kind, Kind::Turn | Kind::Subagent);
    for (position, (speaker, text)) in offers.into_iter().enumerate() {
        let (entity, start) = (forest.drafts[speaker].entity.clone(), forest.drafts[speaker].start);
        if is_run && position > 0 {
            let mut prompt = Fact::new(
                Kind::Prompt,
                entity.facts()[0].dialect,
                entity.key().as_role(Role::Record).and("prompt"),
            );
            prompt.record = entity.facts()[0].record;
            let prompt = prompt.from(start - std::time::Duration::from_nanos(1)).with([text]);
            forest.add(Arc::new(Entity::new(prompt)), Some(owner));
        } else {
            let holder =
                Arc::make_mut(&mut forest.drafts[if is_run { owner } else { speaker }].entity);
            let fact = &holder.facts()[0];
            let told =
                Fact::new(fact.kind, fact.dialect, fact.keys[0]).flagged(fact.flags).with([text]);
            holder.add(told);
        }
    }
}
