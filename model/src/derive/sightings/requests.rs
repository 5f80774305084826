//! Which request came before a span, and which requests are one that was reported twice.

use rustc_hash::FxHashMap;

use crate::derive::entities::Entities;
use crate::derive::tolerance::PAIRING_WINDOW;
use crate::derive::traces::are_twins;
use crate::fact::{Entity, Key, Kind, Note, Role, Time};

/// How many of the spans around a span are searched.
const DEPTH: usize = 64;

pub(super) struct Requests<'a> {
    entities: &'a Entities,
    /// By span or trace, the requests made in it and not by a call within it, in order of time.
    by_scope: FxHashMap<Key, Vec<Request>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    start: Time,
    position: usize,
}

impl<'a> Requests<'a> {
    pub fn of(entities: &'a Entities) -> Requests<'a> {
        let mut by_scope: FxHashMap<Key, Vec<Request>> = FxHashMap::default();
        for (position, entity) in entities.live() {
            if entity.kind() == Kind::Request
                && let Some(start) = entity.start().or(entity.end())
            {
                let own = entity.keys().filter(|key| key.is(Role::Span));
                for scope in own.chain(scopes_within_call(entity, entities)) {
                    by_scope.entry(scope).or_default().push(Request { start, position });
                }
            }
        }
        for requests in by_scope.values_mut() {
            requests.sort_unstable();
        }
        Requests { entities, by_scope }
    }

    /// The position of the latest request to begin before a time, in the nearest span around an
    /// entity that has one.
    pub fn latest_before(&self, entity: &Entity, at: Time) -> Option<usize> {
        for scope in scopes(entity, self.entities) {
            let Some(requests) = self.by_scope.get(&scope) else { continue };
            let begun = requests.partition_point(|request| request.start < at);
            if let Some(latest) = requests[..begun].last() {
                return Some(latest.position);
            }
        }
        None
    }

    /// Whether the requests at two positions are one, as reported by a wrapper or by a second
    /// library.
    pub fn are_one(&self, a: usize, b: usize) -> bool {
        let (Some(first), Some(second)) = (&self.entities.items[a], &self.entities.items[b]) else {
            return false;
        };
        if a == b || self.wraps(first, second) || self.wraps(second, first) {
            return true;
        }
        let end_together =
            first.end().zip(second.end()).is_some_and(|(a, b)| a.distance(b) <= PAIRING_WINDOW);
        let share_a_clock = first.channels().overlaps(second.channels());
        let coincide = overlap(first, second) || (end_together && !share_a_clock);
        (coincide && libraries_differ(first, second)) || are_twins(first, second)
    }

    fn wraps(&self, outer: &Entity, inner: &Entity) -> bool {
        scopes_within_call(inner, self.entities).any(|scope| outer.has_key(scope))
    }
}

pub(super) fn libraries_differ(a: &Entity, b: &Entity) -> bool {
    a.note(Note::Library) != b.note(Note::Library)
}

/// False unless both have a start and an end.
pub(super) fn overlap(a: &Entity, b: &Entity) -> bool {
    let reaches =
        |a: &Entity, b: &Entity| a.end().zip(b.start()).is_some_and(|(end, start)| start <= end);
    reaches(a, b) && reaches(b, a)
}

/// The spans around an entity, innermost first, and then its trace.
fn scopes(entity: &Entity, entities: &Entities) -> impl Iterator<Item = Key> {
    let parent = |entity: &Entity, role| entity.parents().find(|key| key.is(role));
    let above = move |span: &Key| parent(entities.resolve(*span)?.1, Role::Span);
    let spans = std::iter::successors(parent(entity, Role::Span), above);
    spans.take(DEPTH).chain(parent(entity, Role::Trace))
}

/// The same, up to the first span that is a call.
fn scopes_within_call(entity: &Entity, entities: &Entities) -> impl Iterator<Item = Key> {
    scopes(entity, entities).take_while(|&scope| {
        entities.resolve(scope).is_none_or(|(_, around)| around.kind() != Kind::Tool)
    })
}
