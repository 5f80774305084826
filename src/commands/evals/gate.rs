//! `--fail-on`. It never passes for want of data.

use anyhow::{Result, bail, ensure};
use spanwatch_model::insight::evals::{Baseline, Change, Review, Tally};
use spanwatch_model::{EvalRun, RunState};
use spanwatch_report::evals::words;
use spanwatch_report::figures;

use crate::cli::FailOn;

/// What was found of the things to fail on. It is an error if the results cannot rule one out.
pub fn offences(
    fail_on: &[FailOn],
    review: &Review,
    given: Option<&[EvalRun]>,
) -> Result<Vec<String>> {
    if fail_on.is_empty() {
        return Ok(Vec::new());
    }
    check_runs(review, "run")?;
    if let Some(given) = given {
        check_runs(&Review::of(given, Baseline::EarlierRuns), "baseline")?;
        ensure!(
            review.evals.iter().any(|eval| eval.baseline.is_some()),
            "the baseline has no pass or failure of any of these evals"
        );
    }

    let tally = Tally::of(review.attempts());
    let mut offences = Vec::new();
    for kind in fail_on {
        let (count, noun, verb) = match kind {
            FailOn::Regression => (review.count(Change::Regressed) as u64, "eval", "regressed"),
            FailOn::Failure => (tally.failed.into(), "attempt", "failed"),
            FailOn::Error => (tally.errored.into(), "attempt", "errored"),
        };
        if count > 0 {
            offences.push(format!("{} {verb}", figures::plural(count, noun)));
        }
    }
    if offences.is_empty() {
        check_evidence(review)?;
        if fail_on.contains(&FailOn::Regression) {
            check_baselines(review)?;
        }
    }
    Ok(offences)
}

fn check_runs(review: &Review, what: &str) -> Result<()> {
    for run in &review.runs {
        let name = words::experiment(words::experiment_of(run));
        match run.state {
            RunState::Finished => {}
            RunState::Unfinished => bail!("the {what} of {name} did not finish"),
            state => bail!("the {what} of {name} did not finish: it is {}", state.name()),
        }
        let unjudged = Tally::of(&run.attempts).unjudged;
        if unjudged > 0 {
            let attempts = figures::plural(unjudged.into(), "attempt");
            bail!("the {what} of {name} has {attempts} without a verdict");
        }
    }
    Ok(())
}

fn check_evidence(review: &Review) -> Result<()> {
    ensure!(!review.runs.is_empty(), "there is no run to judge");
    for run in &review.runs {
        let name = words::experiment(words::experiment_of(run));
        ensure!(Tally::of(&run.attempts).decided() > 0, "no attempt of {name} passed or failed");
    }
    Ok(())
}

/// Only an eval that fails can have regressed.
fn check_baselines(review: &Review) -> Result<()> {
    let has_history = review.evals.iter().any(|eval| eval.baseline.is_some());
    for eval in review.evals.iter().filter(|eval| eval.result.tally.failed > 0) {
        let id = &eval.id;
        ensure!(
            has_history,
            "{id} fails, and there is no earlier run to say whether it regressed. Name one with \
             --baseline."
        );
        ensure!(
            !eval.has_doubtful_baseline,
            "{id} fails, and an earlier verdict that could show a regression cannot be read"
        );
    }
    Ok(())
}
