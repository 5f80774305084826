//! spanwatch: a terminal debugger for AI agents.

mod addresses;
mod cli;
mod commands;
mod config;
mod control;
mod debug_log;
mod hooks;
mod job_control;
mod load;
mod network;
mod output;
mod panics;
mod progress;
mod registry;
mod setup;
mod viewer;

use std::ffi::OsString;
use std::process::ExitCode;

use spanwatch_ingest::api::Registry;

/// Runs the command line, for these agents and formats.
pub fn main(registry: &'static Registry) -> ExitCode {
    registry::set(registry);
    panics::install_hook();
    // A write past `ulimit -f` then fails as on a full disk, and does not kill us.
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default()).ok();
    let log = debug_log::start();
    // A hook says nothing of a log that cannot be opened, since its agent would show that.
    if run_hook() {
        return ExitCode::SUCCESS;
    }
    if let Err(error) = log {
        output::warn(&format!("spanwatch: {error:#}"));
    }
    match commands::run(clap::Parser::parse()) {
        Ok(status) => status,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::warn(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Returns whether the command was `hook`. An agent waits for that around every call, so it does
/// not wait for clap to build the whole command line.
fn run_hook() -> bool {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let words: Option<Vec<&str>> = arguments.iter().map(|word| word.to_str()).collect();
    match words.as_deref() {
        Some(["hook"]) => hooks::client::run(None),
        Some(["hook", "--agent", agent]) => hooks::client::run(Some(agent)),
        Some(["hook", option]) if let Some(agent) = option.strip_prefix("--agent=") => {
            hooks::client::run(Some(agent));
        }
        _ => return false,
    }
    true
}
