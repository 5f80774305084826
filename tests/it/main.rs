//! The real binary and the whole pipeline, end to end. These link as one program.

#![allow(clippy::unwrap_used, reason = "a test's helpers should fail as loudly as the test")]

mod answering;
mod background;
mod claude_code;
mod codex;
mod conventions;
mod copilot_cli;
mod evals;
mod eve;
mod evidence;
mod exports;
mod fixtures;
mod forward;
mod fuzz;
mod gemini_cli;
mod genai;
mod insights;
mod layers;
mod manual;
mod masking;
mod memory;
mod opencode;
mod other_agents;
mod outline;
mod pi;
mod pitfalls;
mod properties;
mod receiver;
mod recordings;
mod regressions;
mod run;
mod run_browser;
mod sandbox;
mod saved_files;
mod saved_traces;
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
