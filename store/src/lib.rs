//! The engine: sources in, snapshots out.

mod arguments;
mod engine;
mod error;
mod memory;
pub mod prices;

pub use arguments::{Arguments, Pipe};
pub use engine::{Change, Engine};
pub use error::Error;
pub use memory::Memory;
