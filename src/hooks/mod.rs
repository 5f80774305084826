//! The agent's end of hooks: the command that it runs, the breakpoints that this matches, and the
//! socket that it reaches the viewer by.

pub mod breakpoints;
pub mod client;
pub mod pane;
mod pattern;
pub mod socket;
