//! One module for each command.

mod doctor;
mod record;
mod summary;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use spanwatch_model::{Session, Snapshot};

use crate::cli::{Cli, Command};

pub fn run(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        None => anyhow::bail!("give a command"),
        Some(Command::Record(args)) => record::run(&args)?,
        Some(Command::Summary(args)) => summary::run(&args)?,
        Some(Command::Doctor(args)) => return doctor::run(&args),
    }
    Ok(ExitCode::SUCCESS)
}

/// The sessions that reports speak of, oldest first.
fn conversations(snapshot: &Snapshot) -> Vec<&Arc<Session>> {
    let mut sessions: Vec<_> = snapshot.sessions.iter().filter(|session| session.is_conversation()).collect();
    sessions.sort_by_key(|session| (session.start(), session.key()));
    sessions
}
