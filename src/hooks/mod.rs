//! Agents' hooks: the command that they run, the socket that it reaches the viewer by, and the
//! settings that call it.

pub mod breakpoints;
pub mod client;
mod connections;
mod pattern;
mod queue;
pub mod server;
mod shell;
pub mod socket;
pub mod wiring;
