//! One call, reported more than once: by a wrapper, by each hop of a protocol, or by a second
//! instrumentation.

use std::sync::Arc;

use super::structure::{make_bookkeeping, owners};
use super::twins::are_twins;
use crate::derive::forest::{Draft, Forest, NodeId, PerNode};
use crate::fact::{Channel, Field, Hint, Kind};

/// How many of the requests that end next are tried as a request's twin.
const NEIGHBOURS: usize = 8;

/// A request that is known only from the log event at its end has no duration.
///
/// ```text
/// request ?..4    →    request 4, untimed
/// ```
pub fn mark_untimed_requests(forest: &mut Forest) {
    for id in forest.of_kind(Kind::Request) {
        let request = &mut forest[id];
        if request.entity.start().is_none() && request.end.is_some() {
            request.provenance.is_untimed = true;
        }
    }
}

/// A tool span inside another is the same call if it is a hop, or if it has the same name and no id
/// of its own.
///
/// ```text
/// call lookup                  call lookup
///   call lookup, over MCP  →     lookup, bookkeeping
/// ```
pub fn fold_hops(forest: &mut Forest) {
    let owners = owners(forest);
    let mut hops = forest.walk();
    hops.retain(|&id| owners[id].is_some_and(|owner| is_hop(&forest[id], &forest[owner])));
    for hop in hops {
        for fact in forest[hop].facts_mut() {
            fact.retain_contents(|content| !content.is_withheld());
        }
        make_bookkeeping(forest, hop);
        let mut outward = std::iter::successors(owners[hop], |&outer| owners[outer]);
        let call = outward.find(|&outer| forest[outer].kind() == Kind::Tool);
        forest[hop].provenance.is_echo = call.is_some_and(|call| forest[call].has_failed());
    }
}

fn is_hop(inner: &Draft, outer: &Draft) -> bool {
    if inner.kind() != Kind::Tool || outer.kind() != Kind::Tool {
        return false;
    }
    inner.hints.has(Hint::Hop)
        || (inner.entity.id().is_none() && inner.entity.name() == outer.entity.name())
}

/// A model span around other model spans is not a request itself. Around one that succeeded, it may
/// know more of what was said. Around several, it is only a step.
///
/// ```text
/// request, the framework's         request, failed
///   request, failed           →    request, from both
///   request, the client's            call
///   call
/// ```
pub fn merge_wrappers(forest: &mut Forest) {
    let owners = owners(forest);
    // For each model span, the real requests that were found inside it.
    let mut inside: PerNode<Vec<NodeId>> = forest.per_node(Vec::new());
    for id in forest.walk().into_iter().rev() {
        if forest[id].kind() != Kind::Request {
            continue;
        }
        let mut requests = std::mem::take(&mut inside[id]);
        let successes: Vec<NodeId> =
            requests.iter().copied().filter(|&request| !forest[request].has_failed()).collect();
        if requests.is_empty() {
            requests.push(id);
        } else if successes.len() <= 1 {
            let kept = successes.first().copied().unwrap_or(requests[0]);
            unwrap_requests(forest, id, &requests);
            absorb(forest, kept, id);
        } else {
            forest.set_kind(id, Kind::Other);
            requests.clear();
        }
        if let Some(wrapper) = owners[id]
            && forest[wrapper].kind() == Kind::Request
        {
            inside[wrapper].extend(requests);
        }
    }
}

/// Only the wrapper's tools belong to the request. The rest happened beside it.
fn unwrap_requests(forest: &mut Forest, wrapper: NodeId, requests: &[NodeId]) {
    let mut beside: Vec<NodeId> = forest.children(wrapper).collect();
    beside.retain(|&child| forest[child].kind() != Kind::Tool);
    for &id in beside.iter().chain(requests) {
        forest.set_parent(id, forest[wrapper].parent());
    }
}

/// Two instrumentations that know nothing of each other report the same tokens at the same time.
///
/// ```text
/// request 1..4, 120 tokens, the framework's    →    request 1..4, from both
/// request 2..4, 120 tokens, the client's
/// ```
pub fn merge_twins(forest: &mut Forest) {
    let mut requests = forest.of_kind(Kind::Request);
    requests.sort_by_key(|&request| forest[request].end);
    for (position, &first) in requests.iter().enumerate() {
        if forest[first].is_removed() {
            continue;
        }
        let mut later = requests[position + 1..].iter().copied().take(NEIGHBOURS);
        let is_twin = |&second: &NodeId| {
            !forest[second].is_removed() && are_twins(&forest[first].entity, &forest[second].entity)
        };
        let Some(second) = later.find(is_twin) else { continue };
        // The framework's span begins first, and is the one that has a place in the tree.
        let mut pair = [first, second];
        pair.sort_by_key(|&id| (forest[id].entity.start().is_none(), forest[id].start()));
        let [kept, repeat] = pair;
        if !forest.is_within(kept, repeat) {
            absorb(forest, kept, repeat);
            forest[kept].provenance.is_joined_by_guess = true;
        }
    }
}

/// A span's tokens are not missing if another report of its request has them, or an agent's sum.
///
/// ```text
/// agent, 120 tokens                 →    agent, 120 tokens
///   request, tokens withheld               request
/// ```
pub fn drop_filled_usage_gaps(forest: &mut Forest) {
    let mut is_summed = forest.per_node(false);
    for id in forest.walk() {
        let draft = &forest[id];
        let has_tokens = draft.entity.usage().is_some_and(|usage| usage.tokens.total().is_some());
        // An agent's sum leaves out what its calls start.
        let is_in_a_sum =
            draft.kind() != Kind::Tool && draft.parent().is_some_and(|parent| is_summed[parent]);
        is_summed[id] = has_tokens || is_in_a_sum;
        let span = draft.entity.fact_from(Channel::Spans);
        if is_summed[id] && span.is_some_and(|span| !span.pieces(Field::Usage).is_empty()) {
            for fact in forest[id].facts_mut() {
                if fact.channel() == Channel::Spans {
                    fact.retain_contents(|content| content.field() != Field::Usage);
                }
            }
        }
    }
}

/// Gives a request what its repeat knows. Its times, outcome and provenance stay its own.
fn absorb(forest: &mut Forest, kept: NodeId, repeat: NodeId) {
    let own = forest[kept].entity.clone();
    let other = forest[repeat].entity.clone();
    let usage = match (own.usage(), other.usage()) {
        (Some(own), Some(other)) => Some(own.or(&other)),
        (own, other) => own.or(other),
    };
    for fact in forest[kept].facts_mut() {
        fact.set_usage(usage);
        fact.retain_contents(|content| {
            !content.is_withheld() || other.content(content.field()).is_none()
        });
    }
    for fact in other.facts() {
        let mut supplement = fact.as_supplement_to(own.fact_from(fact.channel()));
        if !own.name().is_empty() {
            supplement = supplement.named(own.name());
        }
        Arc::make_mut(&mut forest[kept].entity).add(supplement);
    }
    for hint in [Hint::Resumes, Hint::AsksForTools] {
        if forest[repeat].hints.has(hint) {
            forest[kept].hints.insert(hint);
        }
    }
    forest.replace(repeat, kept);
}
