//! Agents' hooks: the command that they run, the socket that it reaches the viewer by, and the settings that call it.

pub mod breakpoints;
pub mod client;
pub mod server;
pub mod socket;
pub mod wiring;
