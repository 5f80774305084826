//! One module for each command.

mod diff;
mod doctor;
mod events;
mod export;
mod manual;
pub mod record;
mod run;
mod setup;
mod summary;
mod verdicts;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use spanwatch_model::{Session, Snapshot};
use spanwatch_ui::App;

use crate::cli::{Cli, Command};
use crate::viewer;
use crate::viewer::Inputs;

/// A real Claude Code run against a scripted model.
const DEMO: &[(&str, &[u8])] = &[
    ("demo transcript", include_bytes!("../../fixtures/demo/transcript.jsonl.gz")),
    ("demo subagent", include_bytes!("../../fixtures/demo/subagent.jsonl.gz")),
    ("demo telemetry", include_bytes!("../../fixtures/demo/otlp.spanwatch.gz")),
];

pub fn run(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        None => viewer::run(Inputs::Paths(cli.paths), &cli.view, |_| {})?,
        Some(Command::Demo(view)) => viewer::run(Inputs::Bundled(DEMO), &view, App::replay)?,
        Some(Command::Replay(args)) => {
            viewer::run(Inputs::Paths(or_local_results(args.paths)?), &args.view, App::replay)?
        }
        Some(Command::Hook) => crate::hooks::client::run(),
        Some(Command::Run(args)) => return run::run(args),
        Some(Command::Setup(args)) => setup::run(&args)?,
        Some(Command::Completions { shell }) => manual::completions(shell)?,
        Some(Command::Man) => manual::man()?,
        Some(Command::Licences) => manual::licences()?,
        Some(Command::Record(args)) => record::run(&args)?,
        Some(Command::Summary(args)) => summary::run(&args)?,
        Some(Command::Events(args)) => events::run(&args)?,
        Some(Command::Diff(args)) => diff::run(args)?,
        Some(Command::Export(args)) => export::run(&args)?,
        Some(Command::Doctor(args)) => return doctor::run(&args),
    }
    Ok(ExitCode::SUCCESS)
}

/// The run browser starts at the newest run.
fn or_local_results(paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    if !paths.is_empty() {
        return Ok(paths);
    }
    let local = PathBuf::from(".niceeval");
    anyhow::ensure!(
        local.is_dir(),
        "there is no .niceeval folder here. Name the file or folder to replay."
    );
    Ok(vec![local])
}

/// The sessions that reports speak of, oldest first.
fn conversations(snapshot: &Snapshot) -> Vec<&Arc<Session>> {
    let mut sessions: Vec<_> =
        snapshot.sessions.iter().filter(|session| session.is_conversation()).collect();
    sessions.sort_by_key(|session| (session.start(), session.key()));
    sessions
}

/// The conversations whose id starts with `id`, or all of them. It is an error if there are none.
fn chosen<'a>(snapshot: &'a Snapshot, id: Option<&str>) -> Result<Vec<&'a Arc<Session>>> {
    let mut sessions = conversations(snapshot);
    anyhow::ensure!(!sessions.is_empty(), "there is no session in it");
    let Some(id) = id else { return Ok(sessions) };
    let is_whole = sessions.iter().any(|session| session.id() == id);
    sessions
        .retain(|session| if is_whole { session.id() == id } else { session.id().starts_with(id) });
    anyhow::ensure!(
        !sessions.is_empty(),
        "no session's id starts with `{id}`. `spanwatch summary` lists them."
    );
    Ok(sessions)
}
