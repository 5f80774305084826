//! Where text lies on disk, and the files that keep what cannot be read again.

pub(crate) mod bodies;
pub mod journal;
mod locking;
pub(crate) mod recording;
pub(crate) mod spool;

pub use bodies::Bodies;
pub use locking::lock;
pub use recording::{Recording, is_unnamed};
