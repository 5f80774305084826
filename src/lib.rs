//! spanwatch: a terminal debugger for AI agents.

mod cli;
mod commands;
mod config;
mod control;
mod hooks;
mod job_control;
mod load;
mod network;
mod output;
mod registry;
mod setup;
mod viewer;

use std::process::ExitCode;

use spanwatch_ingest::api::Registry;

/// Runs the command line, for these agents and formats.
pub fn main(registry: &'static Registry) -> ExitCode {
    registry::set(registry);
    // A write past `ulimit -f` then fails as on a full disk, and does not kill us.
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default()).ok();
    // An agent waits for its hook around every call, so that does not wait for the command line to
    // be built.
    if std::env::args_os().skip(1).eq(["hook"]) {
        hooks::client::run();
        return ExitCode::SUCCESS;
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
