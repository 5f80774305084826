//! Unites entities that are the same node but share no key. These joins are guesses, so they are
//! made afresh each time.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::PAIRING_WINDOW;
use crate::{Channel, Entity, Field, Flags, Key, Kind, Role, Time};

/// How many of an entity's neighbours in time are tried as its partner.
const NEIGHBOURS: usize = 12;

pub(super) struct Entities {
    /// None once merged into another.
    pub items: Vec<Option<Arc<Entity>>>,
    pub by_key: FxHashMap<Key, usize>,
    /// Those that were joined by name and time.
    pub guessed: FxHashSet<usize>,
}

impl Entities {
    pub fn new(mut entities: Vec<Arc<Entity>>) -> Entities {
        // Every later tie is broken by position, which must not depend on the order of arrival.
        entities.sort_by_cached_key(|entity| entity.key());
        let mut by_key =
            FxHashMap::with_capacity_and_hasher(entities.len() * 2, Default::default());
        by_key.extend(
            entities
                .iter()
                .enumerate()
                .flat_map(|(index, entity)| entity.keys().map(move |k| (k, index))),
        );
        Entities {
            items: entities.into_iter().map(Some).collect(),
            by_key,
            guessed: FxHashSet::default(),
        }
    }

    pub fn pair(&mut self) {
        let first = self.live().next().map(|(_, entity)| entity.channels());
        if self.live().all(|(_, entity)| Some(entity.channels()) == first) {
            return;
        }
        self.pair_by_time(Kind::Request);
        self.pair_by_time(Kind::Tool);
        self.pair_by_time(Kind::Other);
        self.pair_by_time(Kind::Prompt);
        self.pair_by_children(Kind::Subagent);
        self.pair_by_children(Kind::Turn);
        self.pair_by_time(Kind::Turn);
        self.pair_parts_of_calls();
    }

    pub fn live(&self) -> impl Iterator<Item = (usize, &Arc<Entity>)> {
        self.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.as_ref()?)))
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (usize, &Arc<Entity>)> {
        self.live().filter(move |(_, entity)| entity.kind() == kind)
    }

    pub fn resolve(&self, key: Key) -> Option<(usize, &Entity)> {
        let index = *self.by_key.get(&key)?;
        Some((index, self.items[index].as_deref()?))
    }

    /// Unites the entities that hold two keys, unless they are known to be different things.
    fn unite(&mut self, a: Key, b: Key) -> Option<usize> {
        let ((kept, first), (dropped, second)) = (self.resolve(a)?, self.resolve(b)?);
        if !may_be_one(first, second) {
            return None;
        }
        let absorbed = self.items[dropped].take()?;
        self.by_key.extend(absorbed.keys().map(|key| (key, kept)));
        let entity = Arc::make_mut(self.items[kept].as_mut()?);
        absorbed.facts().iter().for_each(|fact| entity.add(fact.clone()));
        Some(kept)
    }

    /// A child has one parent. If two channels name different ones of the same kind, those are the
    /// same.
    fn pair_by_children(&mut self, kind: Kind) {
        let mut pairs = Vec::new();
        for (_, child) in self.live().filter(|(_, child)| child.facts().len() > 1) {
            let is_kind =
                |key: &Key| self.resolve(*key).is_some_and(|(_, parent)| parent.kind() == kind);
            let parents: SmallVec<[Key; 4]> = child.parents().filter(is_kind).collect();
            pairs.extend(parents.iter().skip(1).map(|&other| (parents[0], other)));
        }
        for (a, b) in pairs {
            self.unite(a, b);
        }
    }

    /// A call waits once and runs once.
    fn pair_parts_of_calls(&mut self) {
        let mut parts: Vec<(usize, Kind, Key)> = Vec::new();
        for (_, part) in
            self.live().filter(|(_, part)| matches!(part.kind(), Kind::Wait | Kind::Execution))
        {
            if part.flags().contains(Flags::STOP) {
                continue;
            }
            let call = part
                .parents()
                .filter_map(|key| self.resolve(key))
                .find(|(_, call)| call.kind() == Kind::Tool);
            parts.extend(call.map(|(call, _)| (call, part.kind(), part.key())));
        }
        parts.sort_unstable();
        for same in parts.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            for other in &same[1..] {
                self.unite(same[0].2, other.2);
            }
        }
    }

    fn pair_by_time(&mut self, kind: Kind) {
        if self.of_kind(kind).all(|(_, entity)| entity.id().is_some()) {
            return;
        }
        let mut candidates = Vec::new();
        for clock in [Entity::start, Entity::end] {
            let mut timed: Vec<(Time, &Entity)> =
                self.of_kind(kind).filter_map(|(_, e)| Some((clock(e)?, &**e))).collect();
            timed.sort_by_key(|(time, _)| *time);
            for (position, (_, a)) in timed.iter().enumerate() {
                let later =
                    timed[position + 1..].iter().take(NEIGHBOURS).filter(|(_, b)| may_be_one(a, b));
                candidates.extend(
                    later.filter_map(|(_, b)| Some((unlikeness(kind, a, b)?, a.key(), b.key()))),
                );
            }
        }
        candidates.sort_unstable();
        for (_, a, b) in candidates {
            let united = self.unite(a, b);
            self.guessed.extend(united);
        }
    }
}

/// A channel never reports one node as two, and two ids of the producer's name two nodes.
fn may_be_one(a: &Entity, b: &Entity) -> bool {
    !a.channels().overlaps(b.channels()) && (a.id().is_none() || b.id().is_none())
}

/// None when two entities cannot be the same node. Otherwise the lower, the likelier.
fn unlikeness(kind: Kind, a: &Entity, b: &Entity) -> Option<(bool, Duration)> {
    let starts = a.start().zip(b.start()).map(|(a, b)| a.distance(b));
    let ends = a.end().zip(b.end()).map(|(a, b)| a.distance(b));
    let near = |distance: Option<Duration>| distance.filter(|distance| *distance <= PAIRING_WINDOW);
    match kind {
        Kind::Request => {
            let prompt = |entity: &Entity| entity.usage().and_then(|usage| usage.tokens.prompt());
            if let Some((first, second)) = prompt(a).zip(prompt(b)) {
                return ends
                    .or(starts)
                    .filter(|_| first == second)
                    .map(|distance| (false, distance));
            }
            let alike = a.flags().contains(Flags::SIDE) == b.flags().contains(Flags::SIDE)
                && same_agent(a, b);
            near(if a.end().is_some() && b.end().is_some() { ends } else { starts })
                .filter(|_| alike)
                .map(|d| (true, d))
        }
        Kind::Tool => {
            if !(a.name() == b.name() || a.name().is_empty() || b.name().is_empty()) {
                return None;
            }
            // A call in a model's messages finds its span later, when their places in the trace are
            // known.
            let both = a.channels() | b.channels();
            if both.contains(Channel::Messages) && both.contains(Channel::Spans) {
                return None;
            }
            let input =
                |entity: &Entity| entity.content(Field::Input).map(|(_, pieces)| pieces[0].hash);
            let inputs_differ = input(a).is_none() || input(a) != input(b);
            // A call can be asked for long before it starts, so its end says more.
            let distance =
                if ends.is_some() { near(ends) } else { starts.filter(|_| overlap(a, b)) };
            distance.map(|distance| (inputs_differ, distance))
        }
        Kind::Other => {
            let compactions = (a.flags() & b.flags()).contains(Flags::COMPACTION);
            near(ends).filter(|_| compactions).map(|distance| (false, distance))
        }
        _ => near(starts).map(|distance| (false, distance)),
    }
}

fn same_agent(a: &Entity, b: &Entity) -> bool {
    let agent = |entity: &Entity| entity.parents().filter(|key| key.is(Role::Agent)).min();
    agent(a) == agent(b)
}

fn overlap(a: &Entity, b: &Entity) -> bool {
    let reaches = |a: &Entity, b: &Entity| {
        a.end().zip(b.start()).is_none_or(|(end, start)| start <= end + PAIRING_WINDOW)
    };
    reaches(a, b) && reaches(b, a)
}
