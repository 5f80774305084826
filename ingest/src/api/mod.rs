//! What formats and agents implement, and what they are given to do it with.

mod agent;
mod clock;
mod delivery;
mod format;
mod guard;
pub mod hooks;
pub mod permissions;
mod places;
pub mod process;
mod registry;
pub mod route;
mod running;
pub mod shell;
mod sink;
pub mod tools;
pub mod wiring;

pub use agent::*;
pub use clock::*;
pub use delivery::*;
pub use format::*;
pub use guard::*;
pub use places::*;
pub use registry::*;
pub use running::RunningCommand;
pub use sink::*;
