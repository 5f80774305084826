//! The engine: sources in, snapshots out.

mod engine;
mod memory;
pub mod prices;

pub use engine::*;
pub use memory::Memory;
