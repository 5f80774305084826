//! Tells apart the calls that share an id, where their records come in no order. Some model servers
//! start their ids again in every reply.
//!
//! A reader gives each sighting of a call a key of its own. Each reply that asks for an id opens a
//! call. Spans, histories and approvals then join the call that fits them best, and open another
//! only if they contradict them all.

mod calls;
mod requests;
mod sighting;

use std::sync::Arc;

use self::requests::Requests;
use self::sighting::Sighting;
use super::entities::Entities;
use crate::fact::{Channel, Entity, Key, Kind, Role};

/// Makes one entity of each call's sightings, and one of its approval's.
///
/// ```text
/// request 1                           request 1
///   call_0 "ls", in its reply           call_0 "ls" 2..3
/// call_0 2..3, a span            →    request 4
/// request 4                             call_0 "make" 5..9
///   call_0 "make", in its reply
/// call_0 5..9, a span
/// ```
pub(super) fn unite(entities: Vec<Arc<Entity>>) -> Vec<Arc<Entity>> {
    if entities.iter().all(|entity| entity.call_id().is_none()) {
        return entities;
    }
    let mut entities = Entities::new(entities);
    for (position, call) in call_keys(&entities) {
        move_to_call(&mut entities, position, call);
    }
    entities.items.into_iter().flatten().collect()
}

/// Each sighting's position, with its call's key. The first call of an id has the id's key. A later
/// one is named for the sighting that opened it, so its key needs no count of those before.
fn call_keys(entities: &Entities) -> Vec<(usize, Key)> {
    let requests = Requests::of(entities);
    let mut sightings = Vec::new();
    for (position, entity) in entities.live() {
        sightings.extend(Sighting::of(position, entity, entities, &requests));
    }
    sightings.sort_by_key(|sighting| (sighting.id, sighting.at, sighting.seen));

    let mut keys = Vec::with_capacity(sightings.len());
    for same_id in sightings.chunk_by(|a, b| a.id == b.id) {
        let id = same_id[0].id;
        // A reader that uses the id as a key knows it to be unique, but hooks give it to the first
        // call that has it.
        let is_unique =
            entities.resolve(id).is_some_and(|(_, call)| call.channels() != Channel::Hooks.into());
        for (number, call) in calls::tell_apart(same_id, &requests).iter().enumerate() {
            let opener = call.opener().key();
            let key =
                if is_unique || number == 0 { id } else { id.and(opener.bits().to_le_bytes()) };
            for position in call.positions() {
                keys.push((position, key));
            }
        }
    }
    keys
}

/// Adds a sighting's facts to its call's entity, or to that of the call's wait.
fn move_to_call(entities: &mut Entities, position: usize, call: Key) {
    let Some(sighting) = entities.items[position].take() else { return };
    let (key, parent) = match sighting.kind() {
        Kind::Wait => (call.as_role(Role::Wait), Some(call)),
        _ => (call, None),
    };
    let home = *entities.by_key.entry(key).or_insert(position);
    for mut fact in Arc::unwrap_or_clone(sighting).into_facts() {
        fact.resolve_sighting();
        let fact = fact.also(key).under(parent);
        match &mut entities.items[home] {
            Some(entity) => Arc::make_mut(entity).add(fact),
            empty => *empty = Some(Arc::new(Entity::new(fact))),
        }
    }
}
