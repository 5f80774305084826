//! Facts in, session tree out.
//!
//! A session is a set of [`Fact`]s, and its tree is a pure function of that set: the order in which
//! facts arrive, and how often, makes no difference. This crate does no I/O, knows no wire format,
//! and reads the clock only to give up a slow diff.
//!
//! Each module uses only those before it: `diff`, `paths`, `fact`, `request`, `tool_input`, `tree`,
//! `derive`, `session`, `insight`, `permissions`, `query`, `control`.

pub mod control;
mod derive;
pub mod diff;
mod fact;
pub mod insight;
pub mod paths;
pub mod permissions;
pub mod query;
pub mod request;
mod session;
pub mod tool_input;
mod tree;

pub use fact::*;
pub use insight::{ChannelTotals, Coverage, Diagnosis, Event, EventKind, Gap, Moment};
pub use session::*;
pub use tree::*;
