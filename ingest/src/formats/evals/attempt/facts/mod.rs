//! The facts of an attempt, round by round.

mod context;
mod from_spans;
mod from_steps;
mod turns;
mod waits;

pub use turns::emit;
