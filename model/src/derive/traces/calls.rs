//! Joins the calls that a model asked for to the spans that ran them, and finds the agents that
//! they started.

use rustc_hash::FxHashMap;

use super::{Forest, owners, replace};
use crate::derive::JITTER;
use crate::derive::forest::Draft;
use crate::{Channel, Field, Flags, Key, Kind, Role, Time};

/// How many of the latest calls are tried as the one that a span belongs to.
const CANDIDATES: usize = 64;

/// A call with no span was over when the first request that carries its result began. It names each
/// of them as a parent, in [`Role::Record`], which is never the nearest.
pub(super) fn time_by_results(forest: &mut Forest) {
    let mut starts: FxHashMap<Key, Time> = FxHashMap::default();
    for request in forest.of_kind(Kind::Request).map(|request| &forest.drafts[request]) {
        starts.extend(
            request
                .entity
                .keys()
                .filter(|key| key.is(Role::Record))
                .map(|key| (key, request.start)),
        );
    }
    for call in
        forest.drafts.iter_mut().filter(|draft| draft.kind == Kind::Tool && has_no_span(draft))
    {
        if let Some(&end) = call.entity.parents().filter_map(|key| starts.get(&key)).min() {
            (call.start, call.end, call.last) = (call.start.min(end), Some(end), end);
        }
    }
}

/// A tool span with no id ran a call of its name that was open at the time: one with its input, or
/// else the first.
pub(super) fn pair_with_spans(forest: &mut Forest) {
    forest.order();
    let mut tools: Vec<usize> = forest.of_kind(Kind::Tool).collect();
    tools.sort_by_key(|&tool| (forest.drafts[tool].start, tool));
    let mut asked: FxHashMap<String, Vec<(Time, usize)>> = FxHashMap::default();
    for &call in tools.iter().filter(|&&call| has_no_span(&forest.drafts[call])) {
        let draft = &forest.drafts[call];
        asked.entry(draft.entity.name().to_owned()).or_default().push((draft.start, call));
    }
    // Spans that can be told by their input choose first.
    for by_input in [true, false] {
        for &span in &tools {
            let ran = &forest.drafts[span];
            let is_single = !ran.removed && !ran.entity.channels().contains(Channel::Messages);
            let Some(calls) = asked.get_mut(ran.entity.name()).filter(|_| is_single) else {
                continue;
            };
            // A streamed request can stay open while its calls run, which dates them after their
            // spans.
            let reach = ran.end.unwrap_or(ran.start) + JITTER;
            let asked_by = |call: usize| {
                forest.drafts[call].parent.map_or(Time::MIN, |by| forest.drafts[by].start)
            };
            let fits = |&position: &usize| {
                let call = &forest.drafts[calls[position].1];
                (call.entity.id().is_none() || ran.entity.id().is_none())
                    && asked_by(calls[position].1) <= ran.start
                    && call.end.is_none_or(|end| ran.start <= end)
                    && (!by_input || same_input(call, ran))
            };
            let begun = calls.partition_point(|(start, _)| *start <= reach);
            let nearby = begun.saturating_sub(CANDIDATES)..calls.len().min(begun + CANDIDATES);
            let latest_first =
                |&position: &usize| (std::cmp::Reverse(asked_by(calls[position].1)), position);
            let Some(position) = nearby.filter(fits).min_by_key(latest_first) else { continue };
            let call = calls[position].1;
            if forest.is_within(call, span) {
                continue;
            }
            // A span that only paused leaves its call to the one that runs it.
            if forest.child(span, Kind::Wait).is_none() {
                calls.remove(position);
            }
            // Where a reply left its calls out, they are known only from the next request's
            // history.
            if forest.drafts[call]
                .parent
                .is_none_or(|parent| forest.drafts[parent].kind != Kind::Request)
            {
                forest.drafts[call].parent = forest.drafts[span].parent;
            }
            let entity = forest.drafts[span].entity.clone();
            forest.merge(call, &entity);
            forest.drafts[call].flags |= Flags::JOINED_BY_GUESS;
            replace(forest, span, call);
        }
    }
}

/// A call with no span has no children. The agents and requests that ran wholly inside it, beside
/// its request, are its.
pub(super) fn adopt_work(forest: &mut Forest) {
    let order = forest.order();
    let owners = owners(forest, &order);
    let mut calls: Vec<(Option<usize>, Time, usize)> = Vec::new();
    for call in forest.of_kind(Kind::Tool).filter(|&call| has_no_span(&forest.drafts[call])) {
        let request = owners[call].filter(|&owner| forest.drafts[owner].kind == Kind::Request);
        calls.extend(request.map(|request| (owners[request], forest.drafts[call].start, call)));
    }
    calls.sort_unstable();
    let mut adopted = vec![false; forest.drafts.len()];
    for index in order {
        let work = &forest.drafts[index];
        adopted[index] = work
            .parent
            .is_some_and(|parent| adopted[parent] && forest.drafts[parent].kind == Kind::Other);
        let Some(end) = work
            .end
            .filter(|_| !adopted[index] && (work.kind == Kind::Request || work.is(Flags::AGENT)))
        else {
            continue;
        };
        let begun = calls
            .partition_point(|&(owner, start, _)| (owner, start) <= (owners[index], work.start));
        let nearby = calls[..begun]
            .iter()
            .rev()
            .take(CANDIDATES)
            .take_while(|(owner, ..)| *owner == owners[index]);
        let mut around =
            nearby.map(|&(.., call)| call).filter(|&call| forest.drafts[call].end >= Some(end));
        if let Some(call) = around.find(|&call| !forest.is_within(call, index)) {
            forest.drafts[index].parent = Some(call);
            forest.drafts[index].flags |= Flags::PLACED_BY_GUESS;
            adopted[index] = true;
        }
    }
}

/// The outermost agent span under a call is a subagent.
pub(super) fn find_subagents(forest: &mut Forest) {
    let mut is_under_call = vec![false; forest.drafts.len()];
    for index in forest.order() {
        let Some(parent) = forest.drafts[index].parent else { continue };
        let above = forest.drafts[parent].kind;
        is_under_call[index] =
            above == Kind::Tool || (above == Kind::Other && is_under_call[parent]);
        let draft = &mut forest.drafts[index];
        if is_under_call[index] && draft.kind == Kind::Other && draft.is(Flags::AGENT) {
            draft.kind = Kind::Subagent;
            // It goes directly under its call, where the other rules look for it.
            while let Some(wrapper) =
                forest.drafts[index].parent.filter(|&p| forest.drafts[p].kind == Kind::Other)
            {
                forest.drafts[index].parent = forest.drafts[wrapper].parent;
            }
        }
    }
}

fn has_no_span(call: &Draft) -> bool {
    call.entity.channels() == Channel::Messages.into()
}

/// Some instrumentations give a lone argument without its name, which leaves only the headlines
/// alike.
fn same_input(a: &Draft, b: &Draft) -> bool {
    let [a, b] =
        [a, b].map(|draft| draft.entity.content(Field::Input).map(|(_, pieces)| &pieces[0]));
    let is_bare = |input: &crate::Content| input.body.is_none();
    a.zip(b).is_some_and(|(a, b)| {
        !a.is_withheld()
            && (a.hash == b.hash || (a.preview == b.preview && (is_bare(a) || is_bare(b))))
    })
}
