//! Bytes in, facts out, and all that is known about each agent.
//!
//! Each module uses only those before it: `wire`, `storage`, `api`, `transport`, `formats`,
//! `agents`, `registry`.

pub mod agents;
pub mod api;
pub mod formats;
pub mod registry;
pub mod storage;
pub mod transport;
pub mod wire;
