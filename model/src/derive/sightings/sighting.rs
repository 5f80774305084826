//! One record of a call: where it was seen, when, and what it shows.

use std::time::Duration;

use super::requests::Requests;
use crate::derive::entities::Entities;
use crate::fact::{Entity, Field, Key, Kind, Role, Time};

#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    /// Its position among the entities.
    pub position: usize,
    pub entity: &'a Entity,
    /// The key of the call's id.
    pub id: Key,
    pub at: Time,
    pub seen: Seen,
    /// The position of the request that asked for it. Outside a reply, that is a guess.
    pub asker: Option<usize>,
    /// The position of a sighting with the same id that it names as its parent.
    pub parent: Option<usize>,
}

/// Sightings of the same moment are taken in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Seen {
    InReply,
    AsSpan,
    /// At the end of a request's input, which holds the results that are new to it.
    AsNewResult,
    InHistory,
    AsApproval,
}

impl<'a> Sighting<'a> {
    /// None for an entity that is no sighting.
    pub fn of(
        position: usize,
        entity: &'a Entity,
        entities: &'a Entities,
        requests: &Requests<'a>,
    ) -> Option<Sighting<'a>> {
        let sighted = entity.sighted()?;
        let parent_in = |role| {
            entity.parents().filter(|key| key.is(role)).find_map(|key| entities.resolve(key))
        };
        let mut parents = entity.parents().filter_map(|key| entities.resolve(key));
        let same_id = parents.find(|(_, parent)| parent.call_id() == Some(sighted.id));
        let mut sighting = Sighting {
            position,
            entity,
            id: sighted.id,
            at: sighted.at,
            seen: Seen::InHistory,
            asker: None,
            parent: same_id.map(|(position, _)| position),
        };
        if entity.kind() == Kind::Wait {
            sighting.seen = Seen::AsApproval;
        } else if let Some((asker, request)) = parent_in(Role::Request) {
            sighting.seen = Seen::InReply;
            sighting.asker = Some(asker);
            // A streamed request can stay open while its calls run, so its start dates the reply.
            // The nanosecond puts the reply after the results in the same request's input.
            sighting.at = request.start().unwrap_or(sighted.at) + Duration::from_nanos(1);
        } else if entity.keys().any(|key| key.is(Role::Span)) {
            sighting.seen = Seen::AsSpan;
            sighting.asker = requests.latest_before(entity, sighted.at);
        } else if let Some((_, receiver)) = parent_in(Role::Record) {
            sighting.seen = Seen::AsNewResult;
            sighting.asker = requests.latest_before(receiver, sighted.at);
        }
        Some(sighting)
    }

    pub fn is_in_an_input(&self) -> bool {
        matches!(self.seen, Seen::AsNewResult | Seen::InHistory)
    }

    pub fn has_ended(&self) -> bool {
        self.entity.outcome().is_some()
    }

    pub fn has_name_of(&self, other: &Sighting<'_>) -> bool {
        !self.entity.name().is_empty() && self.entity.name() == other.entity.name()
    }

    /// False if either has no name.
    pub fn differs_in_name(&self, other: &Sighting<'_>) -> bool {
        let (own, theirs) = (self.entity.name(), other.entity.name());
        !own.is_empty() && !theirs.is_empty() && own != theirs
    }

    /// False if either does not show the field.
    pub fn agrees_in(&self, field: Field, other: &Sighting<'_>) -> bool {
        self.shown(field).zip(other.shown(field)).is_some_and(|(own, theirs)| own == theirs)
    }

    /// False if either does not show the field.
    pub fn differs_in(&self, field: Field, other: &Sighting<'_>) -> bool {
        self.shown(field).zip(other.shown(field)).is_some_and(|(own, theirs)| own != theirs)
    }

    /// The hash of a field that was not withheld.
    fn shown(&self, field: Field) -> Option<u64> {
        let piece = self.entity.first_piece(field)?;
        if piece.is_withheld() { None } else { Some(piece.hash()) }
    }
}
