//! The real binary and the whole pipeline, end to end. These link as one program.

#![allow(clippy::unwrap_used, reason = "a test's helpers should fail as loudly as the test")]

mod codex;
mod fixtures;
mod genai;
mod outline;
mod properties;
mod recordings;
mod sandbox;
mod screens;
mod streams;
#[allow(dead_code)]
mod terminal;
