//! The entities of one stretch of time, before they have parents.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fact::{Entity, Key, Kind};

pub(super) struct Entities {
    /// None once merged into another.
    pub items: Vec<Option<Arc<Entity>>>,
    /// Positions in `items`.
    pub by_key: FxHashMap<Key, usize>,
    /// The positions of those that were joined by name and time.
    pub guessed: FxHashSet<usize>,
}

impl Entities {
    pub fn new(mut entities: Vec<Arc<Entity>>) -> Entities {
        // Every later tie is broken by position, which must not depend on the order of arrival.
        // In order of time, the passes also go through memory in order.
        entities.sort_by_cached_key(|entity| (entity.time(), entity.key()));
        let mut by_key =
            FxHashMap::with_capacity_and_hasher(entities.len() * 2, Default::default());
        for (position, entity) in entities.iter().enumerate() {
            for key in entity.keys() {
                by_key.insert(key, position);
            }
        }
        let items = entities.into_iter().map(Some).collect();
        Entities { items, by_key, guessed: FxHashSet::default() }
    }

    /// Each entity with its position.
    pub fn live(&self) -> impl Iterator<Item = (usize, &Arc<Entity>)> {
        self.items
            .iter()
            .enumerate()
            .filter_map(|(position, item)| Some((position, item.as_ref()?)))
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entity> {
        self.live().map(|(_, entity)| &**entity).filter(move |entity| entity.kind() == kind)
    }

    /// The entity that has a key, with its position.
    pub fn resolve(&self, key: Key) -> Option<(usize, &Entity)> {
        let position = *self.by_key.get(&key)?;
        Some((position, self.items[position].as_deref()?))
    }

    /// Both positions must hold an entity.
    pub fn unite(&mut self, kept: usize, dropped: usize) {
        let absorbed = self.items[dropped].take().expect("the position holds an entity");
        for key in absorbed.keys() {
            self.by_key.insert(key, kept);
        }
        let entity = self.items[kept].as_mut().expect("the position holds an entity");
        Arc::make_mut(entity).add_all(&absorbed);
    }
}
