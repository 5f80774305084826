//! Tells apart the calls that share an id. Some model servers start their ids again in every reply.
//!
//! A reader gives each sighting of a call a key of its own. Each reply that asks for an id opens a
//! call. Spans, histories and approvals then join the call that fits them best, and open another
//! only if they contradict them all.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::entities::Entities;
use super::tolerance::{JITTER, PAIRING_WINDOW};
use crate::fact::{Entity, Field, Key, Kind, Note, Role, Time};

/// How many of the latest calls with an id are tried as the one that a sighting is of.
const CANDIDATES: usize = 32;
/// How many of the spans around a span are searched.
const DEPTH: usize = 64;

/// Makes one entity of each call's sightings, and one of its approval's.
pub(super) fn unite(entities: Vec<Arc<Entity>>) -> Vec<Arc<Entity>> {
    if entities.iter().all(|entity| sighted(entity).is_none()) {
        return entities;
    }
    let mut entities = Entities::new(entities);
    for (index, call) in Scene::new(&entities).calls() {
        let Some(sighting) = entities.items[index].take() else { continue };
        let is_wait = sighting.kind() == Kind::Wait;
        let key = if is_wait { call.as_role(Role::Wait) } else { call };
        let home = *entities.by_key.entry(key).or_insert(index);
        for mut fact in Arc::unwrap_or_clone(sighting).into_facts() {
            fact.resolve_sighting();
            let fact = fact.also(key).under(is_wait.then_some(call));
            match &mut entities.items[home] {
                Some(entity) => Arc::make_mut(entity).add(fact),
                empty => *empty = Some(Arc::new(Entity::new(fact))),
            }
        }
    }
    entities.items.into_iter().flatten().collect()
}

struct Scene<'a> {
    entities: &'a Entities,
    /// By span or trace, the requests made in it and not by a call within it, in order of time.
    requests: FxHashMap<Key, Vec<(Time, usize)>>,
}

#[derive(Clone, Copy)]
struct Sighting<'a> {
    index: usize,
    entity: &'a Entity,
    id: Key,
    at: Time,
    place: Place,
    /// The request that asked for it. Outside a reply, that is a guess.
    asker: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Reply,
    Span,
    /// The end of a request's input, which holds the results that are new to it.
    News,
    History,
    Approval,
}

/// The sightings of one call, beginning with the one that opened it.
type Call<'a> = SmallVec<[Sighting<'a>; 4]>;

impl<'a> Scene<'a> {
    fn new(entities: &'a Entities) -> Scene<'a> {
        let mut scene = Scene { entities, requests: FxHashMap::default() };
        for (index, request) in entities.live().filter(|(_, entity)| entity.kind() == Kind::Request)
        {
            let Some(start) = request.start().or(request.end()) else { continue };
            let own = request.keys().filter(|key| key.is(Role::Span));
            for scope in own.chain(scene.scopes_within_call(request)).collect::<Vec<_>>() {
                scene.requests.entry(scope).or_default().push((start, index));
            }
        }
        scene.requests.values_mut().for_each(|requests| requests.sort_unstable());
        scene
    }

    /// Each sighting's position, with its call's key. The first call of an id has the id's key.
    fn calls(&self) -> Vec<(usize, Key)> {
        let mut sightings: Vec<_> =
            self.entities.live().filter_map(|(index, it)| self.sighting(index, it)).collect();
        sightings.sort_by_key(|sighting| (sighting.id, sighting.at, sighting.place));
        let mut keys = Vec::with_capacity(sightings.len());
        for same_id in sightings.chunk_by(|a, b| a.id == b.id) {
            let id = same_id[0].id;
            // A reader that uses the id as a key knows it to be unique.
            let is_unique = self.entities.by_key.contains_key(&id);
            for (number, call) in (0u64..).zip(self.tell_apart(same_id)) {
                let key = if is_unique || number == 0 { id } else { id.and(number.to_le_bytes()) };
                keys.extend(call.iter().map(|sighting| (sighting.index, key)));
            }
        }
        keys
    }

    fn sighting(&self, index: usize, entity: &'a Entity) -> Option<Sighting<'a>> {
        let (id, at) = sighted(entity)?;
        let request = |role| {
            entity.parents().filter(|key| key.is(role)).find_map(|key| self.entities.resolve(key))
        };
        let (place, at, asker) = if entity.kind() == Kind::Wait {
            (Place::Approval, at, None)
        } else if let Some((asker, request)) = request(Role::Request) {
            // A streamed request can stay open while its calls run.
            (Place::Reply, request.start().unwrap_or(at), Some(asker))
        } else if entity.keys().any(|key| key.is(Role::Span)) {
            (Place::Span, at, self.request_before(entity, at))
        } else if let Some((_, carrier)) = request(Role::Record) {
            (Place::News, at, self.request_before(carrier, at))
        } else {
            (Place::History, at, None)
        };
        // What a request was sent came before its reply, even where one time is all that is known
        // of both.
        let at = if place == Place::Reply { at + std::time::Duration::from_nanos(1) } else { at };
        Some(Sighting { index, entity, id, at, place, asker })
    }

    /// Sorts the sightings of one id, which are in order of time, into calls.
    fn tell_apart(&self, sightings: &[Sighting<'a>]) -> Vec<Call<'a>> {
        let mut calls: Vec<Call<'a>> = Vec::new();
        let mut call_of: FxHashMap<usize, usize> = FxHashMap::default();
        let named_call = |wait: &Sighting<'_>| {
            let mut parents = wait.entity.parents().filter_map(|key| self.entities.resolve(key));
            parents
                .find(|(_, parent)| sighted(parent).is_some_and(|(id, _)| id == wait.id))
                .map(|(index, _)| index)
        };
        let (named, others): (Vec<_>, Vec<_>) = sightings.iter().partition(|sighting| {
            sighting.place == Place::Approval && named_call(sighting).is_some()
        });
        for sighting in others.into_iter().chain(named) {
            let known = named_call(sighting).and_then(|parent| call_of.get(&parent).copied());
            let position = known.or_else(|| {
                let latest = calls.len().saturating_sub(CANDIDATES)..calls.len();
                let possible = latest.filter(|&call| self.may_be_of(sighting, &calls[call]));
                possible.max_by_key(|&call| (likeness(sighting, &calls[call]), call))
            });
            let position = position.unwrap_or_else(|| {
                calls.push(Call::new());
                calls.len() - 1
            });
            calls[position].push(*sighting);
            call_of.insert(sighting.index, position);
        }
        calls
    }

    fn may_be_of(&self, new: &Sighting<'_>, call: &Call<'_>) -> bool {
        let mut known = telling(call);
        match new.place {
            Place::Reply => known.all(|old| match old.place {
                Place::Reply => self.is_one_request(old.asker, new.asker),
                // Two clocks can disagree by a little.
                _ => call[0].place == Place::Reply || is_early_span_of(old, new),
            }),
            Place::Span => {
                let is_asked_anew =
                    new.asker.is_some() && telling(call).all(|old| old.asker != new.asker);
                !known.any(|old| match old.place {
                    _ if old.entity.outcome().is_none() => false,
                    Place::Span
                        if library(old.entity) != library(new.entity)
                            && overlap(old.entity, new.entity) =>
                    {
                        false
                    }
                    Place::Span => {
                        is_asked_anew || names_differ(old, new) || differ(old, new, Field::Input)
                    }
                    Place::News | Place::History => is_asked_anew && old.at + JITTER < new.at,
                    Place::Reply | Place::Approval => false,
                })
            }
            // Histories spell one call in several ways, so one difference in content proves
            // nothing.
            Place::News | Place::History => !known.any(|old| {
                matches!(old.place, Place::News | Place::History)
                    && (names_differ(old, new)
                        || (differ(old, new, Field::Input) && differ(old, new, Field::Output)))
            }),
            Place::Approval => true,
        }
    }

    /// Whether two requests are one, as reported by a wrapper or by a second source.
    fn is_one_request(&self, a: Option<usize>, b: Option<usize>) -> bool {
        let [Some(first), Some(second)] =
            [a, b].map(|index| self.entities.items[index?].as_deref())
        else {
            return false;
        };
        let wraps = |outer: &Entity, inner| {
            self.scopes_within_call(inner).any(|it| outer.keys().any(|key| key == it))
        };
        let end_together =
            first.end().zip(second.end()).is_some_and(|(a, b)| a.distance(b) <= PAIRING_WINDOW);
        let share_a_clock = first.channels().overlaps(second.channels());
        let coincide = overlap(first, second) || (end_together && !share_a_clock);
        a == b
            || wraps(first, second)
            || wraps(second, first)
            || (library(first) != library(second) && coincide)
    }

    /// The latest request to begin before a time, in the nearest span around an entity that has
    /// one.
    fn request_before(&self, entity: &'a Entity, at: Time) -> Option<usize> {
        self.scopes(entity).find_map(|scope| {
            let requests = self.requests.get(&scope)?;
            requests[..requests.partition_point(|(start, _)| *start < at)]
                .last()
                .map(|(_, request)| *request)
        })
    }

    /// The spans around an entity, innermost first, and then its trace.
    fn scopes(&self, entity: &'a Entity) -> impl Iterator<Item = Key> {
        let parent = |entity: &Entity, role| entity.parents().find(|key| key.is(role));
        let above = move |span: &Key| parent(self.entities.resolve(*span)?.1, Role::Span);
        std::iter::successors(parent(entity, Role::Span), above)
            .take(DEPTH)
            .chain(parent(entity, Role::Trace))
    }

    fn scopes_within_call(&self, entity: &'a Entity) -> impl Iterator<Item = Key> {
        self.scopes(entity).take_while(|&key| {
            self.entities.resolve(key).is_none_or(|(_, it)| it.kind() != Kind::Tool)
        })
    }
}

/// The higher, the likelier that a sighting is of a call.
fn likeness(new: &Sighting<'_>, call: &Call<'_>) -> [bool; 5] {
    let any = |holds: &dyn Fn(&Sighting<'_>) -> bool| telling(call).any(holds);
    let same =
        |field| any(&|old| shown(old, field).is_some() && shown(old, field) == shown(new, field));
    // Each place tells of a call's end once. An approval comes before any does.
    let has_ended = any(&|old| {
        let is_rival =
            old.place == new.place || matches!(new.place, Place::History | Place::Approval);
        is_rival && old.place != Place::Approval && old.entity.outcome().is_some()
    });
    [
        any(&|old| !new.entity.name().is_empty() && old.entity.name() == new.entity.name()),
        same(Field::Input),
        any(&|old| new.asker.is_some() && old.asker == new.asker && old.place <= Place::Span),
        new.place == Place::History && same(Field::Output),
        !has_ended,
    ]
}

/// A call's first sightings. Later ones only repeat them.
fn telling<'c, 'a>(call: &'c Call<'a>) -> impl Iterator<Item = &'c Sighting<'a>> {
    call.iter().take(CANDIDATES)
}

fn is_early_span_of(span: &Sighting<'_>, asked: &Sighting<'_>) -> bool {
    span.place == Place::Span
        && span.asker.is_none()
        && span.at + JITTER >= asked.at
        && !names_differ(span, asked)
        && !differ(span, asked, Field::Input)
}

fn sighted(entity: &Entity) -> Option<(Key, Time)> {
    entity.facts().iter().find_map(|fact| fact.sighted())
}

fn names_differ(a: &Sighting<'_>, b: &Sighting<'_>) -> bool {
    let (a, b) = (a.entity.name(), b.entity.name());
    !a.is_empty() && !b.is_empty() && a != b
}

fn differ(a: &Sighting<'_>, b: &Sighting<'_>, field: Field) -> bool {
    shown(a, field).zip(shown(b, field)).is_some_and(|(a, b)| a != b)
}

/// The hash of a field that was not withheld.
fn shown(sighting: &Sighting<'_>, field: Field) -> Option<u64> {
    let (_, pieces) = sighting.entity.content(field)?;
    (!pieces[0].is_withheld()).then_some(pieces[0].hash())
}

fn library(entity: &Entity) -> Option<&str> {
    entity.note(Note::Library)
}

fn overlap(a: &Entity, b: &Entity) -> bool {
    let reaches =
        |a: &Entity, b: &Entity| a.end().zip(b.start()).is_some_and(|(end, start)| start <= end);
    reaches(a, b) && reaches(b, a)
}
