//! Joins the calls that a model asked for to the spans that ran them, and finds the agents that
//! they started.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::prompts::holds;
use super::structure::owners;
use crate::derive::forest::{Draft, Forest, NodeId};
use crate::derive::tolerance::JITTER;
use crate::fact::{Channel, Field, Hint, Key, Kind, Role, Time};

/// How many of the nearest calls are tried as the one that a span belongs to.
const CANDIDATES: usize = 64;

/// A call that is known from a model's messages and has no span yet. They sort by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Asked {
    start: Time,
    call: NodeId,
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    NameAndInput,
    Name,
}

/// A call with no span was over when the first request that carries its result began.
///
/// The call's facts name each such request among their parents, in [`Role::Record`]. That role is
/// never the nearest, so it does not move the call.
///
/// ```text
/// request 1..2                       request 1..2
///   call 2..?                   →      call 2..7
/// request 7, with its result         request 7
/// ```
pub fn time_calls_by_results(forest: &mut Forest) {
    let mut starts: FxHashMap<Key, Time> = FxHashMap::default();
    for request in forest.of_kind(Kind::Request) {
        for key in forest[request].entity.keys() {
            if key.is(Role::Record) {
                starts.insert(key, forest[request].start());
            }
        }
    }
    for call in calls_without_span(forest) {
        let carriers = forest[call].entity.parents().filter_map(|key| starts.get(&key));
        let Some(&end) = carriers.min() else { continue };
        forest.set_start(call, forest[call].start().min(end));
        forest[call].end = Some(end);
        forest[call].last = end;
    }
}

/// A tool span with no id ran a call of its name that was open at the time: one with its input, or
/// else the first.
///
/// ```text
/// request                         request
///   lookup, in its reply     →      lookup, in both
/// lookup, a span
/// ```
pub fn pair_calls_with_spans(forest: &mut Forest) {
    let mut tools = forest.of_kind(Kind::Tool);
    tools.sort_by_key(|&tool| forest[tool].start());
    let mut asked_by_name: FxHashMap<String, Vec<Asked>> = FxHashMap::default();
    for &call in &tools {
        if has_no_span(&forest[call]) {
            let asked = asked_by_name.entry(forest[call].entity.name().to_owned()).or_default();
            asked.push(Asked { start: forest[call].start(), call });
        }
    }
    // Spans that can be told by their input choose first.
    for evidence in [Evidence::NameAndInput, Evidence::Name] {
        for &span in &tools {
            let ran = &forest[span];
            if ran.is_removed() || ran.entity.channels().contains(Channel::Messages) {
                continue;
            }
            let Some(asked) = asked_by_name.get_mut(ran.entity.name()) else { continue };
            let Some(position) = call_run_by(forest, ran, asked, evidence) else { continue };
            let call = asked[position].call;
            if forest.is_within(call, span) {
                continue;
            }
            // A span that only paused leaves its call to the one that runs it.
            if forest.latest_child(span, Kind::Wait).is_none() {
                asked.remove(position);
            }
            join(forest, call, span);
        }
    }
}

/// The position in `asked` of the first fitting call of the latest request.
fn call_run_by(
    forest: &Forest,
    span: &Draft,
    asked: &[Asked],
    evidence: Evidence,
) -> Option<usize> {
    let request_start = |position: usize| match forest[asked[position].call].parent() {
        Some(request) => forest[request].start(),
        None => Time::MIN,
    };
    let fits = |&position: &usize| {
        let call = &forest[asked[position].call];
        (call.entity.id().is_none() || span.entity.id().is_none())
            && request_start(position) <= span.start()
            && call.end.is_none_or(|end| span.start() <= end)
            && (evidence == Evidence::Name || have_same_input(call, span))
    };
    // A streamed request can stay open while its calls run, which dates them after their spans.
    let reach = span.end.unwrap_or(span.start()) + JITTER;
    let begun = asked.partition_point(|asked| asked.start <= reach);
    let nearby = begun.saturating_sub(CANDIDATES)..asked.len().min(begun + CANDIDATES);
    nearby.filter(fits).min_by_key(|&position| (Reverse(request_start(position)), position))
}

fn join(forest: &mut Forest, call: NodeId, span: NodeId) {
    // Where a reply left its calls out, they are known only from the next request's history.
    if forest.parent_of_kind(call, Kind::Request).is_none() && !forest.is_within(span, call) {
        forest.set_parent(call, forest[span].parent());
    }
    let entity = forest[span].entity.clone();
    forest.merge(call, &entity);
    forest[call].provenance.is_joined_by_guess = true;
    forest.replace(span, call);
}

/// A call with no span has no children. The agents and requests that ran wholly inside it, beside
/// its request, are its. A call with a span gets only an agent whose task is its input, which some
/// instrumentations put beside the caller.
///
/// ```text
/// request 1..2            request 1..2
///   call 2..9        →      call 2..9
/// agent 3..8                  agent 3..8
/// ```
pub fn adopt_work(forest: &mut Forest) {
    let owners = owners(forest);
    // By the owner of the request that asked for them.
    let mut calls_by_owner: FxHashMap<Option<NodeId>, Vec<Asked>> = FxHashMap::default();
    for call in forest.of_kind(Kind::Tool) {
        if let Some(request) = owners[call]
            && forest[request].kind() == Kind::Request
        {
            let asked = Asked { start: forest[call].start(), call };
            calls_by_owner.entry(owners[request]).or_default().push(asked);
        }
    }
    for calls in calls_by_owner.values_mut() {
        calls.sort_unstable();
    }

    let mut has_moved = forest.per_node(false);
    for id in forest.walk() {
        if forest.parent_of_kind(id, Kind::Other).is_some_and(|parent| has_moved[parent]) {
            has_moved[id] = true;
            continue;
        }
        let work = &forest[id];
        if (work.kind() == Kind::Request || work.hints.has(Hint::AgentSpan))
            && let Some(calls) = calls_by_owner.get(&owners[id])
            && let Some(call) = call_around(forest, id, calls)
        {
            forest.set_parent(id, call);
            forest[id].provenance.is_placed_by_guess = true;
            has_moved[id] = true;
        }
    }
}

/// The latest of `calls` that began before some work and ended after it.
fn call_around(forest: &Forest, work: NodeId, calls: &[Asked]) -> Option<NodeId> {
    let end = forest[work].end?;
    let begun = calls.partition_point(|asked| asked.start <= forest[work].start());
    let mut latest_first = calls[..begun].iter().rev().take(CANDIDATES).map(|asked| asked.call);
    latest_first.find(|&call| {
        forest[call].end >= Some(end)
            && (has_no_span(&forest[call]) || gave_task(forest, call, work))
            && !forest.is_within(call, work)
    })
}

fn gave_task(forest: &Forest, call: NodeId, agent: NodeId) -> bool {
    if forest[call].has_children() {
        return false;
    }
    let Some(request) = forest.children_of_kind(agent, Kind::Request).next() else { return false };
    let Some(task) = forest[request].entity.first_piece(Field::Prompt) else { return false };
    forest[call].entity.first_piece(Field::Input).is_some_and(|input| holds(input, task))
}

/// The outermost agent span under a call is a subagent. It goes directly under its call, where the
/// other passes look for it.
///
/// ```text
/// call                call
///   wrapper      →      wrapper
///     agent             subagent
/// ```
pub fn find_subagents(forest: &mut Forest) {
    // For each node, the call above it, if nothing but structure lies between.
    let mut call_above = forest.per_node(None);
    for id in forest.walk() {
        let Some(parent) = forest[id].parent() else { continue };
        call_above[id] = match forest[parent].kind() {
            Kind::Tool => Some(parent),
            Kind::Other => call_above[parent],
            _ => None,
        };
        if let Some(call) = call_above[id]
            && forest[id].kind() == Kind::Other
            && forest[id].hints.has(Hint::AgentSpan)
        {
            forest.set_kind(id, Kind::Subagent);
            forest.set_parent(id, call);
        }
    }
}

pub(super) fn calls_without_span(forest: &Forest) -> Vec<NodeId> {
    let mut calls = forest.of_kind(Kind::Tool);
    calls.retain(|&call| has_no_span(&forest[call]));
    calls
}

fn has_no_span(call: &Draft) -> bool {
    call.entity.channels() == Channel::Messages.into()
}

fn have_same_input(call: &Draft, span: &Draft) -> bool {
    let Some(asked) = call.entity.first_piece(Field::Input) else { return false };
    let Some(ran) = span.entity.first_piece(Field::Input) else { return false };
    if asked.is_withheld() {
        return false;
    }
    // Some instrumentations give a lone argument without its name, which leaves only the headlines
    // alike.
    let is_either_bare = asked.body().is_none() || ran.body().is_none();
    asked.hash() == ran.hash() || (is_either_bare && asked.preview() == ran.preview())
}
