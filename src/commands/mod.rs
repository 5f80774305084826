//! One module for each command.

mod diff;
mod doctor;
mod evals;
mod events;
mod export;
mod forget;
mod manual;
mod permissions;
pub mod record;
mod run;
mod search;
mod sessions;
mod setup;
mod status;
mod summary;
mod usage;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use spanwatch_ui::App;

use crate::cli::{Cli, Command};
use crate::viewer;
use crate::viewer::Inputs;

/// Real runs of Claude Code and Codex against scripted models. The first is the latest, so it is
/// the one that plays.
const DEMO: &[(&str, &[u8])] = &[
    ("demo transcript", include_bytes!("../../fixtures/demo/transcript.jsonl.gz")),
    ("demo subagent", include_bytes!("../../fixtures/demo/subagent.jsonl.gz")),
    ("demo telemetry", include_bytes!("../../fixtures/demo/otlp.spanwatch.gz")),
    ("demo dead-code", include_bytes!("../../fixtures/demo/earlier/dead-code.jsonl.gz")),
    ("demo refunds", include_bytes!("../../fixtures/demo/earlier/refunds.jsonl.gz")),
    ("demo prices", include_bytes!("../../fixtures/demo/earlier/prices.jsonl.gz")),
    (
        "demo prices-subagent",
        include_bytes!("../../fixtures/demo/earlier/prices-subagent.jsonl.gz"),
    ),
    ("demo image", include_bytes!("../../fixtures/demo/earlier/image.jsonl.gz")),
];

pub fn run(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        None => viewer::run(Inputs::Paths(cli.paths), &cli.view, |_| {})?,
        Some(Command::Demo(view)) => viewer::run(Inputs::Bundled(DEMO), &view, App::demo)?,
        Some(Command::Replay(args)) => {
            viewer::run(Inputs::Paths(or_local_results(args.paths)?), &args.view, App::replay)?
        }
        Some(Command::Hook { agent }) => crate::hooks::client::run(agent.as_deref()),
        Some(Command::Run(args)) => return run::run(args),
        Some(Command::Setup(args)) => setup::run(&args)?,
        Some(Command::Completions { shell }) => manual::completions(shell)?,
        Some(Command::Man) => manual::man()?,
        Some(Command::Licences) => manual::licences()?,
        Some(Command::Record(args)) => record::run(&args)?,
        Some(Command::Summary(args)) => summary::run(&args)?,
        Some(Command::Usage(args)) => usage::run(&args)?,
        Some(Command::Search(args)) => return search::run(&args),
        Some(Command::Status(args)) => status::run(&args)?,
        Some(Command::Forget(args)) => forget::run(&args)?,
        Some(Command::Events(args)) => events::run(&args)?,
        Some(Command::Diff(args)) => diff::run(args)?,
        Some(Command::Evals(args)) => return evals::run(&args),
        Some(Command::Permissions(args)) => permissions::run(&args)?,
        Some(Command::Export(args)) => export::run(&args)?,
        Some(Command::Doctor(args)) => return doctor::run(&args),
    }
    Ok(ExitCode::SUCCESS)
}

/// The run browser starts at the newest run.
fn or_local_results(paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    if paths.is_empty() { Ok(vec![evals::local_results()?]) } else { Ok(paths) }
}
