//! The agent's end of hooks: the command that it runs, the breakpoints that this matches, and the
//! sockets that it reaches the keeper and the viewers by.

mod asking;
pub mod breakpoints;
pub mod client;
pub mod folder;
pub mod messages;
pub mod pane;
mod pattern;
pub mod socket;
