//! A turn's nodes out of memory. They come back by themselves when they are next looked at.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use super::node::Node;
use crate::fact::Entity;

/// Keeps bytes somewhere other than in memory.
pub trait Shelf {
    /// None if there is no room.
    fn put(&mut self, bytes: &[u8]) -> Option<Arc<dyn Shelved>>;

    /// False for a while after there was none, so that nothing is prepared for it in vain.
    fn has_room(&self) -> bool;
}

/// Bytes on a [`Shelf`]. They are needed until this is dropped.
pub trait Shelved: Send + Sync {
    fn read(&self) -> Vec<u8>;
}

/// The nodes of one turn, and the entities that they were derived from.
pub(crate) struct Bundle {
    shelved: Arc<dyn Shelved>,
    loaded: OnceLock<Contents>,
}

#[derive(Deserialize)]
struct Contents {
    nodes: Box<[Node]>,
    /// Those of the entities that no node has as they are.
    others: Box<[Arc<Entity>]>,
}

impl Bundle {
    pub fn new(nodes: &[Node], others: &[Arc<Entity>], shelf: &mut dyn Shelf) -> Option<Bundle> {
        let bytes = postcard::to_stdvec(&(nodes, others)).ok()?;
        Some(Bundle { shelved: shelf.put(&bytes)?, loaded: OnceLock::new() })
    }

    /// The same contents, not loaded.
    pub fn afresh(&self) -> Bundle {
        Bundle { shelved: self.shelved.clone(), loaded: OnceLock::new() }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.contents().nodes
    }

    /// The nodes' entities count first, and then the others.
    pub fn entity(&self, index: usize) -> &Arc<Entity> {
        let Contents { nodes, others } = self.contents();
        match nodes.get(index) {
            Some(node) => &node.entity,
            None => &others[index - nodes.len()],
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some()
    }

    /// A copy that this does not keep.
    pub fn read_nodes(&self) -> Box<[Node]> {
        self.read().nodes
    }

    fn contents(&self) -> &Contents {
        self.loaded.get_or_init(|| self.read())
    }

    fn read(&self) -> Contents {
        postcard::from_bytes(&self.shelved.read()).expect("a shelf gives back what was put on it")
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Bundle").field("is_loaded", &self.is_loaded()).finish()
    }
}
