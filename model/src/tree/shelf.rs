//! A turn's nodes out of memory. They come back by themselves when they are next looked at.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;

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

/// Until this is dropped, a shelved turn that has been loaded stays in memory.
pub struct Pin {
    _count: Arc<()>,
}

/// The nodes of one turn, and the entities that they were derived from. Each kind is loaded by
/// itself, since drawing needs only the first and deriving again often only the second.
pub(crate) struct Bundle {
    shelved: Arc<dyn Shelved>,
    node_count: usize,
    /// Where the nodes' bytes end.
    split: usize,
    nodes: OnceLock<Box<[Node]>>,
    /// Those of the entities that no node has as they are.
    others: OnceLock<Box<[Arc<Entity>]>>,
    pins: Arc<()>,
}

impl Bundle {
    pub fn new(nodes: &[Node], others: &[Arc<Entity>], shelf: &mut dyn Shelf) -> Option<Bundle> {
        let bytes = postcard::to_stdvec(nodes).ok()?;
        let split = bytes.len();
        let shelved = shelf.put(&postcard::to_extend(others, bytes).ok()?)?;
        Some(Bundle::unloaded(shelved, nodes.len(), split))
    }

    /// The same contents, not loaded.
    pub fn afresh(&self) -> Bundle {
        Bundle::unloaded(self.shelved.clone(), self.node_count, self.split)
    }

    pub fn nodes(&self) -> &[Node] {
        self.nodes.get_or_init(|| self.read_nodes())
    }

    /// The nodes' entities count first, and then the others.
    pub fn entity(&self, index: usize) -> &Arc<Entity> {
        if index < self.node_count {
            return &self.nodes()[index].entity;
        }
        let others = self.others.get_or_init(|| decode(&self.shelved.read()[self.split..]));
        &others[index - self.node_count]
    }

    pub fn has_loaded_nodes(&self) -> bool {
        self.nodes.get().is_some()
    }

    /// Whether any of it is in memory.
    pub fn is_loaded(&self) -> bool {
        self.has_loaded_nodes() || self.others.get().is_some()
    }

    pub fn pin(&self) -> Pin {
        Pin { _count: self.pins.clone() }
    }

    pub fn is_pinned(&self) -> bool {
        Arc::strong_count(&self.pins) > 1
    }

    /// A copy that this does not keep.
    pub fn read_nodes(&self) -> Box<[Node]> {
        decode(&self.shelved.read()[..self.split])
    }

    fn unloaded(shelved: Arc<dyn Shelved>, node_count: usize, split: usize) -> Bundle {
        let (nodes, others) = (OnceLock::new(), OnceLock::new());
        Bundle { shelved, node_count, split, nodes, others, pins: Arc::default() }
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("a shelf gives back what was put on it")
}

impl fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Bundle").field("is_loaded", &self.is_loaded()).finish()
    }
}
