//! `spanwatch evals`: each experiment's newest run, against what came before.

mod gate;
mod results;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;
use spanwatch_model::Intake;
use spanwatch_model::insight::evals::{Baseline, Review};
use spanwatch_report::{evals, json, notices};

pub use self::results::Results;
use crate::cli::EvalsArgs;
use crate::output;

/// Where niceeval and agent-eval save their results.
const LOCAL_FOLDERS: [&str; 2] = [".niceeval", "results"];

pub fn run(args: &EvalsArgs) -> Result<ExitCode> {
    let path = match &args.path {
        Some(path) => path.clone(),
        None => local_results()?,
    };
    let mut results = Results::list(&path)?;
    let mut given = None;
    match &args.baseline {
        Some(path) => given = Some(Results::list(path).context("the baseline cannot be read")?),
        None => results.add_siblings(),
    }
    let review = review(&mut results, given.as_ref())?;
    let intake = intake_of(&results, given.as_ref());

    // A reader that has had enough must not turn a regression into a success.
    if let Err(error) = print(&review, &intake, args)
        && !output::is_closed_pipe(&error)
    {
        return Err(error);
    }
    let given_runs = given.as_ref().map(Results::runs);
    let offences = gate::offences(&args.fail_on, &review, given_runs.as_deref())?;
    if offences.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    output::warn(&format!("--fail-on: {}", offences.join(", ")));
    Ok(ExitCode::FAILURE)
}

/// What `diff` prints for two runs.
pub fn print_difference(before: &Results, after: &mut Results) -> Result<()> {
    let review = review(after, Some(before))?;
    name_damage(&intake_of(after, Some(before)));
    let mut out = output::stdout();
    evals::plain::write(&review, &TimeZone::system(), &mut out)?;
    Ok(out.flush()?)
}

pub fn local_results() -> Result<PathBuf> {
    match LOCAL_FOLDERS.map(Path::new).into_iter().find(|folder| folder.is_dir()) {
        Some(folder) => Ok(folder.to_owned()),
        None => bail!("there is no .niceeval folder here, and no results folder. Name a path."),
    }
}

fn review(results: &mut Results, given: Option<&Results>) -> Result<Review> {
    let given = given.map(Results::runs);
    let baseline = given.as_deref().map_or(Baseline::EarlierRuns, Baseline::Given);
    let mut review = Review::of(&results.runs(), baseline);
    if results.read_usage(review.matrix.attempts())? {
        review = Review::of(&results.runs(), baseline);
    }
    evals::mask_secrets(&mut review);
    Ok(review)
}

/// With what was skipped on both sides.
fn intake_of(results: &Results, given: Option<&Results>) -> Intake {
    let mut intake = results.intake();
    if let Some(given) = given {
        intake.skipped.extend(given.intake().skipped);
    }
    intake
}

fn print(review: &Review, intake: &Intake, args: &EvalsArgs) -> Result<()> {
    name_damage(intake);
    if args.json {
        return output::print_json(&json::Evals::new(review, intake));
    }
    let mut out = output::stdout();
    if args.markdown {
        evals::markdown::write(review, &mut out)?;
    } else {
        evals::plain::write(review, &TimeZone::system(), &mut out)?;
    }
    Ok(out.flush()?)
}

fn name_damage(intake: &Intake) {
    for ((source, reason), skipped) in intake.skipped.iter().filter(|(_, skipped)| skipped.damaged)
    {
        output::warn(&format!("Skipped {}", notices::skipped(source, reason, skipped)));
    }
}
