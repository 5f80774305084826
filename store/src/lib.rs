//! The engine: sources in, snapshots out. And the history: every session there is, through a
//! catalog, whether or not it is in memory.

mod arguments;
mod catalog;
mod collection;
mod engine;
mod error;
mod exits;
mod history;
pub mod journal;
mod memory;
mod options;
pub mod permissions;
pub mod prices;
pub mod projects;
mod recall;
pub mod recent;
pub mod search;
mod shelf;
pub mod upkeep;

pub use arguments::{Arguments, Pipe, with_id};
pub use collection::Collection;
pub use engine::{Change, Engine};
pub use error::Error;
pub use history::{History, Progress, Survey};
pub use options::Options;
pub use recall::follow_session;
