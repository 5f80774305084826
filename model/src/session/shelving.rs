//! Moves a session's earlier turns out of memory, along with the facts behind them.

use std::sync::Arc;

use super::groups::Store;
use crate::fact::Kind;
use crate::tree::{Bundle, Shelf, Turn};

/// A turn's root stays in memory, so little is gained by a turn with fewer nodes.
const FEWEST_NODES: usize = 3;

/// What to move, and where to.
pub struct Shelving<'a> {
    pub shelf: &'a mut dyn Shelf,
    /// This many of a session's latest nodes stay.
    pub keep: usize,
    pub reloaded: Reloaded,
}

/// What becomes of the turns that were shelved before, and have been looked at since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reloaded {
    Stay,
    Go,
}

impl Shelving<'_> {
    /// The same turn on the shelf. None if it stays as it is.
    pub(super) fn shelve(&mut self, turn: &Turn, store: &mut Store) -> Option<Turn> {
        if let Some(bundle) = turn.bundle() {
            let is_due = self.reloaded == Reloaded::Go && bundle.is_loaded() && !bundle.is_pinned();
            return is_due.then(|| unload(turn, bundle, store));
        }
        if turn.nodes().len() < FEWEST_NODES || turn.has_open_nodes() || !self.shelf.has_room() {
            return None;
        }
        let nodes = turn.all_nodes();
        let mut places = Vec::with_capacity(nodes.len());
        let mut others = Vec::new();
        // The entities of the root and of legs stay with them, since several parts share them.
        for (index, node) in nodes.iter().enumerate().skip(1).filter(|(_, node)| !node.is_leg()) {
            let first_of_node = places.len();
            for slot in node.entity().keys().filter_map(|key| store.slot_of(key)) {
                let is_placed = places[first_of_node..].iter().any(|&(other, _)| other == slot);
                // A turn's own entity is looked at whenever its group changes.
                let entity = store.entity(slot).filter(|entity| entity.kind() != Kind::Turn);
                let Some(entity) = entity.filter(|_| !is_placed) else { continue };
                if Arc::ptr_eq(entity, node.entity()) {
                    places.push((slot, index));
                } else {
                    places.push((slot, nodes.len() + others.len()));
                    others.push(entity.clone());
                }
            }
        }
        let bundle = Arc::new(Bundle::new(nodes, &others, self.shelf)?);
        for (slot, index) in places {
            store.shelve(slot, bundle.clone(), index);
        }
        Some(turn.shelved(bundle))
    }
}

fn unload(turn: &Turn, loaded: &Arc<Bundle>, store: &mut Store) -> Turn {
    let fresh = Arc::new(loaded.afresh());
    for key in loaded.nodes().iter().flat_map(|node| node.entity().keys()) {
        store.swap_bundle(key, loaded, &fresh);
    }
    turn.shelved(fresh)
}
