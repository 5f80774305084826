//! spanwatch: a terminal debugger for AI agents.

mod cli;
mod commands;
mod config;
mod control;
mod engine;
mod export;
mod hooks;
mod network;
mod output;
mod prices;
mod setup;
mod viewer;

use std::process::ExitCode;

fn main() -> ExitCode {
    match commands::run(clap::Parser::parse()) {
        Ok(status) => status,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::warn(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
