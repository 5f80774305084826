//! What formats and agents implement, and what they are given to do it with.
//!
//! The `Registry` lists the agents, so it lies above all that they implement. What lies below sees
//! it through a trait: a `Sink` as a `Roster`, a reader as a `Lookup`, and an `Inlet` as a
//! `ResultsLookup`.

mod agent;
mod clock;
mod delivery;
mod family;
mod format;
mod guard;
pub mod hooks;
mod inlet;
mod notes;
pub mod permissions;
mod places;
pub mod process;
mod registry;
mod roster;
pub mod route;
mod running;
pub mod shell;
mod sink;
mod tool_names;
pub mod tools;
pub mod wiring;

pub use agent::*;
pub use clock::*;
pub use delivery::*;
pub use format::*;
pub use guard::*;
pub use inlet::*;
pub use notes::*;
pub use places::*;
pub use registry::*;
pub use roster::*;
pub use running::RunningCommand;
pub use sink::*;
