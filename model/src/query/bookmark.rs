//! Finding a node again after new facts have moved it.

use std::sync::Arc;

use crate::fact::{Key, Time};
use crate::insight::Place;
use crate::session::Session;
use crate::tree::{NodeRef, Turn};

/// How many turns on each side of a bookmark are looked through.
const NEARBY_TURNS: usize = 20;

/// A way back to a node in a later snapshot, where the indexes of its [`Place`] no longer hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub key: Key,
    /// The start of its turn, which says where to look.
    pub turn_start: Time,
    /// Its index in that turn, where it usually still is.
    index: usize,
}

impl Bookmark {
    pub fn of(node: NodeRef<'_>) -> Bookmark {
        Bookmark { key: node.key(), turn_start: node.turn.start(), index: node.index }
    }

    /// Needs nothing from the shelf. `session` must be the one that the place came from.
    pub fn at(place: Place, session: &Session) -> Bookmark {
        Bookmark {
            key: place.key,
            turn_start: session.turns[place.turn].start(),
            index: place.node,
        }
    }

    /// Looks only in the turns near where it was, so the time taken does not grow with the session.
    pub fn find(self, session: &Session) -> Option<Place> {
        let likely = self.likely_turn(session);
        let turn = session.turns.get(likely)?;
        if self.index < turn.nodes().len() && turn.node(self.index).entity().has_key(self.key) {
            return Some(Place::of(likely, turn.node(self.index)));
        }
        for distance in 0..NEARBY_TURNS {
            for position in likely.checked_sub(distance).into_iter().chain([likely + distance + 1])
            {
                // A turn that a node has just moved to is in memory, since it was derived anew.
                let is_worth_a_look =
                    |turn: &&Arc<Turn>| position.abs_diff(likely) <= 1 || !turn.is_on_shelf();
                let turn = session.turns.get(position).filter(is_worth_a_look);
                if let Some(node) = turn.and_then(|turn| turn.find(self.key)) {
                    return Some(Place::of(position, node));
                }
            }
        }
        None
    }

    /// The index of the turn that it was in, going by the time alone.
    pub fn likely_turn(self, session: &Session) -> usize {
        session.turns_begun_by(self.turn_start).saturating_sub(1)
    }
}

/// Looks through every turn, the latest first. A turn in parts is found at its first.
pub fn find_node(session: &Session, key: Key) -> Option<Place> {
    for (number, turn) in session.turns.iter().enumerate().rev() {
        if let Some(node) = turn.on_loan().find(key)
            && !(node.provenance().is_continued && number > 0)
        {
            return Some(Place::of(number, node));
        }
    }
    None
}
