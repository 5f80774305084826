//! One call, reported more than once: by a wrapper, by each hop of a protocol, or by a second
//! instrumentation.

use std::sync::Arc;

use super::{Forest, edit, fold, library, owners, replace};
use crate::derive::PAIRING_WINDOW;
use crate::{Flags, Kind, Outcome};

/// How many of the requests that end next are tried as a request's double.
const NEIGHBOURS: usize = 8;

/// A tool span inside another is the same call if it is a hop, or if it has the same name and no id
/// of its own.
pub(super) fn fold_hops(forest: &mut Forest) {
    let order = forest.order();
    let owners = owners(forest, &order);
    let is_hop = |&index: &usize| {
        let inner = &forest.drafts[index];
        let outer = owners[index]
            .map(|owner| &forest.drafts[owner])
            .filter(|outer| outer.kind == Kind::Tool);
        let echoes = |name: &str| inner.entity.id().is_none() && inner.entity.name() == name;
        inner.kind == Kind::Tool
            && outer.is_some_and(|outer| inner.is(Flags::HOP) || echoes(outer.entity.name()))
    };
    for hop in order.iter().copied().filter(is_hop).collect::<Vec<_>>() {
        edit(forest, hop, |fact| fact.contents.retain(|content| !content.is_withheld()));
        fold(forest, hop);
        let call = std::iter::successors(owners[hop], |&outer| owners[outer])
            .find(|&outer| forest.drafts[outer].kind == Kind::Tool);
        let call_failed =
            call.is_some_and(|call| forest.drafts[call].outcome == Some(Outcome::Failed));
        forest.drafts[hop].flags.set(Flags::ECHO, call_failed);
    }
}

/// A model span around other model spans is not a call itself. Around one, it may know more of what
/// was said.
pub(super) fn merge_wrappers(forest: &mut Forest) {
    let order = forest.order();
    let owners = owners(forest, &order);
    let mut inside: Vec<Vec<usize>> = vec![Vec::new(); forest.drafts.len()];
    for &index in order.iter().rev() {
        if forest.drafts[index].kind != Kind::Request {
            continue;
        }
        let mut calls = std::mem::take(&mut inside[index]);
        let succeeded = |call: &&usize| forest.drafts[**call].outcome != Some(Outcome::Failed);
        match calls.iter().filter(succeeded).count() {
            _ if calls.is_empty() => calls.push(index),
            0 | 1 => {
                let call = *calls.iter().find(succeeded).unwrap_or(&calls[0]);
                // Only the wrapper's tools belong to the request. The rest happened beside it.
                let is_beside = |child: &usize| forest.drafts[*child].kind != Kind::Tool;
                let beside: Vec<usize> =
                    forest.drafts[index].children.iter().copied().filter(is_beside).collect();
                for &child in beside.iter().chain(&calls) {
                    forest.drafts[child].parent = forest.drafts[index].parent;
                }
                absorb(forest, call, index);
            }
            _ => {
                forest.drafts[index].kind = Kind::Other;
                calls.clear();
            }
        }
        if let Some(wrapper) =
            owners[index].filter(|&owner| forest.drafts[owner].kind == Kind::Request)
        {
            inside[wrapper].extend(calls);
        }
    }
}

/// Two instrumentations that know nothing of each other report the same tokens at the same time.
pub(super) fn merge_stacked(forest: &mut Forest) {
    let mut requests: Vec<usize> = forest.of_kind(Kind::Request).collect();
    requests.sort_by_key(|&request| forest.drafts[request].end);
    for (position, &first) in requests.iter().enumerate() {
        let mut later = requests[position + 1..].iter().copied().take(NEIGHBOURS);
        let Some(second) = later.find(|&second| is_double(forest, first, second)) else { continue };
        // The framework's span begins first, and is the one that has a place in the tree.
        let mut pair = [first, second];
        pair.sort_by_key(|&request| {
            (forest.drafts[request].entity.start().is_none(), forest.drafts[request].start)
        });
        if !forest.is_within(pair[0], pair[1]) {
            absorb(forest, pair[0], pair[1]);
            forest.drafts[pair[0]].flags |= Flags::JOINED_BY_GUESS;
        }
    }
}

fn is_double(forest: &Forest, a: usize, b: usize) -> bool {
    let (a, b) = (&forest.drafts[a], &forest.drafts[b]);
    let [tokens, others] = [a, b].map(|draft| {
        let tokens = draft.entity.usage()?.tokens;
        tokens.prompt().zip(tokens.output)
    });
    !(a.removed || b.removed)
        && (tokens.is_some() && tokens == others)
        && library(&a.entity).zip(library(&b.entity)).is_some_and(|(a, b)| a != b)
        && a.end.zip(b.end).is_some_and(|(a, b)| a.distance(b) <= PAIRING_WINDOW)
}

/// Gives a request what its repeat knows. Its times, outcome and provenance stay its own.
fn absorb(forest: &mut Forest, kept: usize, repeat: usize) {
    let other = forest.drafts[repeat].entity.clone();
    let own = forest.drafts[kept].entity.clone();
    let usage = own
        .usage()
        .into_iter()
        .chain(other.usage())
        .reduce(|own, other| own.or(&other))
        .map(Box::new);
    edit(forest, kept, |fact| {
        fact.usage.clone_from(&usage);
        fact.contents
            .retain(|content| !content.is_withheld() || other.content(content.field).is_none());
    });
    let entity = Arc::make_mut(&mut forest.drafts[kept].entity);
    for mut fact in other.facts().iter().cloned() {
        (fact.start, fact.end, fact.outcome, fact.usage) = (None, None, None, None);
        if let Some(own) = own.facts().iter().find(|own| own.channel() == fact.channel()) {
            (fact.dialect, fact.record) = (own.dialect, own.record);
            fact.notes.retain(|(label, _)| own.notes().all(|(known, _)| known != *label));
        }
        if !own.name().is_empty() {
            fact.name = own.name().into();
        }
        entity.add(fact);
    }
    let carried = forest.drafts[repeat].flags & (Flags::RESUMES | Flags::CONTINUES);
    forest.drafts[kept].flags |= carried;
    replace(forest, repeat, kept);
}
