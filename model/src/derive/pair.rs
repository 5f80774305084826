//! Unites entities that are the same node but share no key. These joins are guesses, so they are
//! made afresh each time.

use std::time::Duration;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::entities::Entities;
use super::tolerance::{JITTER, PAIRING_WINDOW};
use crate::fact::{
    Channel, Content, Entity, Field, Key, Kind, Precision, Purpose, Role, Time, WaitReason,
};

/// How many of an entity's neighbours in time are tried as its partner.
const NEIGHBOURS: usize = 12;

/// How unlike two entities are. The lower, the likelier that they are one node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unlikeness {
    /// They have the same prompt size or input, or there is no content to compare.
    SameContent(Duration),
    /// Only their names and times are alike.
    Nearby(Duration),
}

/// Hooks give a call whose id repeats a key of its own, which a reader that takes over in the middle
/// of the call does not know.
///
/// ```text
/// call_0 "ls" 1.., in a hook     →    call_0 "ls" 1..5
/// call_0 "ls" ..5, in a hook
/// ```
pub(super) fn across_readers(entities: &mut Entities) {
    let (mut starts, mut ends) = (Vec::new(), Vec::new());
    for (position, call) in entities.live() {
        if call.kind() != Kind::Tool || call.channels() != Channel::Hooks.into() {
            continue;
        }
        let likeness = (call.id().map(str::to_owned), call.name().to_owned(), input_hash(call));
        match (call.start(), call.end()) {
            (Some(start), None) => starts.push((likeness, start, position)),
            (None, Some(end)) if call.id().is_some() => ends.push((likeness, end, position)),
            _ => {}
        }
    }
    starts.sort_unstable();
    ends.sort_unstable();
    for (likeness, end, dropped) in ends {
        let until = starts.partition_point(|(other, start, _)| (other, start) <= (&likeness, &end));
        if starts[..until].last().is_some_and(|(other, ..)| *other == likeness) {
            let (.., kept) = starts.remove(until - 1);
            entities.unite(kept, dropped);
        }
    }
}

/// Makes one node of each that two channels report. The steps below show how.
pub(super) fn across_channels(entities: &mut Entities) {
    let first = entities.live().next().map(|(_, entity)| entity.channels());
    if entities.live().all(|(_, entity)| Some(entity.channels()) == first) {
        return;
    }
    by_time(entities, Kind::Request);
    by_time(entities, Kind::Tool);
    by_time(entities, Kind::Other);
    by_time(entities, Kind::Prompt);
    // The children that were just paired can show which parents are the same.
    by_children(entities, Kind::Subagent);
    by_children(entities, Kind::Turn);
    by_time(entities, Kind::Turn);
    by_call(entities);
    by_answer(entities);
}

/// Pairs what two channels saw at about the same time, the likeliest pairs first.
///
/// ```text
/// Bash, in the transcript, ends at 4.0 s    →    Bash, in both
/// Bash, in a span with no id, ends at 4.1 s
/// ```
fn by_time(entities: &mut Entities, kind: Kind) {
    let mut ids = FxHashSet::default();
    if entities.of_kind(kind).all(|entity| entity.id().is_some_and(|id| ids.insert(id))) {
        return;
    }
    let mut candidates = Vec::new();
    for clock in [Entity::start, Entity::end] {
        let mut timed: Vec<(Time, &Entity)> = Vec::new();
        for entity in entities.of_kind(kind) {
            if let Some(time) = clock(entity) {
                timed.push((time, entity));
            }
        }
        timed.sort_by_key(|(time, _)| *time);
        for (position, (_, a)) in timed.iter().enumerate() {
            for (_, b) in timed[position + 1..].iter().take(NEIGHBOURS) {
                if may_be_one(a, b)
                    && let Some(unlikeness) = unlikeness(kind, a, b)
                {
                    candidates.push((unlikeness, a.key(), b.key()));
                }
            }
        }
    }
    candidates.sort_unstable();
    for (_, a, b) in candidates {
        if let Some(united) = unite(entities, a, b) {
            entities.guessed.insert(united);
        }
    }
}

/// A child has one parent. If two channels name different ones of the same kind, those are the
/// same.
///
/// ```text
/// turn, in the transcript
///   request ─┐ one request    →    turn, in both
/// turn, in spans                     request
///   request ─┘
/// ```
fn by_children(entities: &mut Entities, kind: Kind) {
    let is_of_kind =
        |key: &Key| entities.resolve(*key).is_some_and(|(_, parent)| parent.kind() == kind);
    let mut pairs = Vec::new();
    for (_, child) in entities.live() {
        if child.facts().len() == 1 {
            continue;
        }
        let parents: SmallVec<[Key; 4]> = child.parents().filter(is_of_kind).collect();
        for &other in parents.iter().skip(1) {
            pairs.push((parents[0], other));
        }
    }
    for (a, b) in pairs {
        unite(entities, a, b);
    }
}

/// A call waits once and runs once.
///
/// ```text
/// call                      call
///   wait, in hooks     →      wait, in both
///   wait, in spans
/// ```
fn by_call(entities: &mut Entities) {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Part {
        call: usize,
        kind: Kind,
        key: Key,
    }

    let mut parts = Vec::new();
    for (_, part) in entities.live() {
        let kind = part.kind();
        if !matches!(kind, Kind::Wait | Kind::Execution)
            || part.description().reason == WaitReason::Breakpoint
        {
            continue;
        }
        let mut parents = part.parents().filter_map(|key| entities.resolve(key));
        if let Some((call, _)) = parents.find(|(_, parent)| parent.kind() == Kind::Tool) {
            parts.push(Part { call, kind, key: part.key() });
        }
    }
    parts.sort_unstable();
    for same in parts.chunk_by(|a, b| a.call == b.call && a.kind == b.kind) {
        for other in &same[1..] {
            unite(entities, same[0].key, other.key);
        }
    }
}

/// A prompt's span comes before that of its call, and until then only its end says which it is.
///
/// ```text
/// call 1..                      call 1..
///   wait 2..8, in hooks    →      wait 2..8, in both
/// wait 6..8, in spans
/// ```
fn by_answer(entities: &mut Entities) {
    let is_call = |key: Key| entities.resolve(key).is_some_and(|(_, it)| it.kind() == Kind::Tool);
    let (mut placed, mut strays) = (Vec::new(), Vec::new());
    for wait in entities.of_kind(Kind::Wait).filter(|wait| wait.description().is_asked) {
        let Some(end) = wait.end() else { continue };
        if wait.parents().any(is_call) {
            placed.push((end, wait.key()));
        } else if wait.channels() == Channel::Spans.into() {
            strays.push((end, wait.key()));
        }
    }
    placed.sort_unstable();
    for (end, stray) in strays {
        let from = placed.partition_point(|(other, _)| *other + JITTER < end);
        let until = placed.partition_point(|(other, _)| *other <= end + JITTER);
        if let [(_, only)] = placed[from..until] {
            unite(entities, only, stray);
        }
    }
}

/// Unites the entities that hold two keys, unless they are known to be different things. Returns
/// the position of the result.
fn unite(entities: &mut Entities, a: Key, b: Key) -> Option<usize> {
    let (kept, first) = entities.resolve(a)?;
    let (dropped, second) = entities.resolve(b)?;
    if !may_be_one(first, second) {
        return None;
    }
    entities.unite(kept, dropped);
    Some(kept)
}

/// A channel never reports one node as two, and two ids of the producer's name two nodes. One id
/// is no key if other calls may have it too.
fn may_be_one(a: &Entity, b: &Entity) -> bool {
    let is_same_call_id = a.kind() == Kind::Tool && a.id() == b.id();
    !a.channels().overlaps(b.channels())
        && (a.id().is_none() || b.id().is_none() || is_same_call_id)
}

/// None when two entities cannot be the same node.
fn unlikeness(kind: Kind, a: &Entity, b: &Entity) -> Option<Unlikeness> {
    match kind {
        Kind::Request => unlikeness_of_requests(a, b),
        Kind::Tool => unlikeness_of_calls(a, b),
        Kind::Other => {
            let is_compaction =
                |entity: &Entity| entity.description().purpose == Purpose::Compaction;
            if !is_compaction(a) || !is_compaction(b) {
                return None;
            }
            near(distance(a.end(), b.end())?).map(Unlikeness::SameContent)
        }
        _ => near(distance(a.start(), b.start())?).map(Unlikeness::SameContent),
    }
}

fn unlikeness_of_requests(a: &Entity, b: &Entity) -> Option<Unlikeness> {
    let apart = distance(a.end(), b.end()).or(distance(a.start(), b.start()))?;
    let prompt_size = |entity: &Entity| entity.usage()?.tokens.prompt();
    if let (Some(first), Some(second)) = (prompt_size(a), prompt_size(b)) {
        return (first == second).then_some(Unlikeness::SameContent(apart));
    }
    let is_side_call = |entity: &Entity| entity.description().purpose != Purpose::Conversation;
    let agent = |entity: &Entity| entity.parents().filter(|key| key.is(Role::Agent)).min();
    if is_side_call(a) != is_side_call(b) || agent(a) != agent(b) {
        return None;
    }
    near(apart).map(Unlikeness::Nearby)
}

fn unlikeness_of_calls(a: &Entity, b: &Entity) -> Option<Unlikeness> {
    let differ_in_name = a.name() != b.name() && !a.name().is_empty() && !b.name().is_empty();
    // An agent's hooks can have a name of their own for a tool, such as `Bash` for any shell.
    let may_be_renamed = a.id().is_some()
        && a.id() == b.id()
        && a.class() == b.class()
        && (a.channels() | b.channels()).contains(Channel::Hooks);
    if differ_in_name && !may_be_renamed {
        return None;
    }
    // A call in a model's messages finds its span later, when their places in the trace are known.
    let both = a.channels() | b.channels();
    if both.contains(Channel::Messages) && both.contains(Channel::Spans) {
        return None;
    }
    // A call can be asked for long before it starts, so its end says more.
    let apart = match distance(a.end(), b.end()) {
        Some(ends) if ends <= PAIRING_WINDOW => ends,
        _ if ended_well_before(a, b) || ended_well_before(b, a) => return None,
        // Some channels give all the calls of one reply the end of the slowest.
        Some(ends) if may_have_ended_at(a, b) || may_have_ended_at(b, a) => ends,
        Some(_) => return None,
        None => distance(a.start(), b.start())?,
    };
    if input_hash(a).is_some() && input_hash(a) == input_hash(b) {
        Some(Unlikeness::SameContent(apart))
    } else {
        Some(Unlikeness::Nearby(apart))
    }
}

fn input_hash(call: &Entity) -> Option<u64> {
    call.first_piece(Field::Input).map(Content::hash)
}

fn distance(a: Option<Time>, b: Option<Time>) -> Option<Duration> {
    Some(a?.distance(b?))
}

fn near(distance: Duration) -> Option<Duration> {
    (distance <= PAIRING_WINDOW).then_some(distance)
}

/// Whether a call's end is only an estimate, and it was open when the other ended.
fn may_have_ended_at(call: &Entity, other: &Entity) -> bool {
    let is_estimate =
        call.timed_end().is_some_and(|fact| fact.end_precision() == Precision::Estimated);
    is_estimate && call.start() <= other.end() && other.end() <= call.end()
}

/// Whether one is known to have ended well before another began.
fn ended_well_before(first: &Entity, second: &Entity) -> bool {
    match (first.end(), second.start()) {
        (Some(end), Some(start)) => end + PAIRING_WINDOW < start,
        _ => false,
    }
}
