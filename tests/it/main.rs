//! The real binary and the whole pipeline, end to end. These link as one program.

#![allow(clippy::unwrap_used, reason = "a test's helpers should fail as loudly as the test")]

mod answering;
mod background;
mod codex;
mod conventions;
mod evals;
mod eve;
mod exports;
mod fixtures;
mod forward;
mod fuzz;
mod genai;
mod insights;
mod layers;
mod manual;
mod masking;
mod memory;
mod other_agents;
mod outline;
mod pitfalls;
mod properties;
mod receiver;
mod recordings;
mod run;
mod run_browser;
mod sandbox;
mod saved_files;
mod screens;
mod script;
mod setup;
mod setup_check;
mod streams;
mod survival;
mod terminal;
mod time_travel;
mod watching;
mod wire;
