//! `spanwatch status`: one line for tmux or a shell prompt.

use std::io::IsTerminal;

use anyhow::Result;
use spanwatch_report::json;
use spanwatch_report::status::Status;
use spanwatch_store::recent;

use crate::cli::StatusArgs;
use crate::config::Config;
use crate::output;

pub fn run(args: &StatusArgs) -> Result<()> {
    let sessions = recent::open_sessions(&Config::load()?.open_store());
    let status = Status::new(sessions.iter());
    if args.json {
        return output::print_json(&json::Status::new(&status));
    }
    // A status bar shows nothing, where a person would wonder at an empty line.
    if status.sessions.is_empty() && std::io::stdout().is_terminal() {
        return output::print(b"No session is open.\n");
    }
    output::print((status.line() + "\n").as_bytes())
}
