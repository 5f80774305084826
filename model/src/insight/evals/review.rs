//! Each experiment's newest run, against what came before.

use std::collections::{BTreeMap, BTreeSet};

use super::causes::{self, SharedCause};
use super::history::{Change, Entry, EvalResult, Histories, histories};
use super::matrix::Matrix;
use crate::fact::{Attempt, EvalRun, Verdict};

#[derive(Clone, Debug, Default)]
pub struct Review {
    /// The newest run of each experiment, with only that experiment's attempts.
    pub runs: Vec<EvalRun>,
    /// The evals of those runs, regressions first.
    pub evals: Vec<ComparedEval>,
    /// The commonest first. Errors in set-up come after the others.
    pub causes: Vec<SharedCause>,
    pub matrix: Matrix,
}

/// Where an eval's earlier result is looked for.
#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    EarlierRuns,
    /// In these runs alone, whatever their age.
    Given(&'a [EvalRun]),
}

#[derive(Clone, Debug)]
pub struct ComparedEval {
    pub experiment: String,
    pub id: String,
    pub change: Change,
    pub result: EvalResult,
    /// Its last execution that passed or failed.
    pub baseline: Option<EvalResult>,
    /// The verdict of each execution, oldest first. The last is that of `result`.
    pub history: Vec<Option<Verdict>>,
    /// A verdict is missing from the baseline or from a run since, so `change` may be wrong.
    pub has_doubtful_baseline: bool,
}

impl Review {
    /// `runs` are as their folders list them, in any order.
    pub fn of(runs: &[EvalRun], baseline: Baseline<'_>) -> Review {
        let own = with_earlier_siblings(runs);
        let own_histories = histories(&own);
        let newest = newest_by_experiment(&own);
        let given = match baseline {
            Baseline::Given(given) => Some(histories(&oldest_first(given.iter().collect()))),
            Baseline::EarlierRuns => None,
        };
        let stand_in = given.as_ref().and_then(only_experiment).filter(|_| newest.len() == 1);

        let mut evals = Vec::new();
        for (&(experiment, id), entries) in &own_histories {
            let Some((last, earlier)) = entries.split_last() else { continue };
            if !newest.get(experiment).is_some_and(|run| std::ptr::eq(*run, last.run)) {
                continue;
            }
            let earlier = match &given {
                Some(given) => {
                    let name = (stand_in.unwrap_or(experiment), id);
                    given.get(&name).map_or(&[][..], Vec::as_slice)
                }
                None => earlier,
            };
            evals.push(compare(experiment, id, last, earlier));
        }
        evals.sort_by_key(|eval| (eval.change, eval.urgency()));

        let runs: Vec<EvalRun> =
            newest.iter().map(|(experiment, run)| only(experiment, run)).collect();
        Review {
            causes: causes::group(runs.iter().flat_map(|run| &run.attempts)),
            matrix: Matrix::of(&own_histories),
            runs,
            evals,
        }
    }

    pub fn count(&self, change: Change) -> usize {
        self.evals.iter().filter(|eval| eval.change == change).count()
    }

    /// How many of an experiment's evals only its earlier runs have. The matrix still counts them.
    pub fn not_run(&self, experiment: usize) -> usize {
        let name = &self.matrix.experiments[experiment];
        let known = self.matrix.rows.iter().filter(|row| row.cells[experiment].is_some());
        known.count() - self.evals.iter().filter(|eval| eval.experiment == *name).count()
    }

    /// Those of the newest runs.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.runs.iter().flat_map(|run| &run.attempts)
    }
}

impl ComparedEval {
    /// Lower comes first.
    fn urgency(&self) -> (bool, bool, bool) {
        let tally = self.result.tally;
        (tally.failed == 0, tally.is_flaky(), tally.errored == 0)
    }
}

fn compare(experiment: &str, id: &str, now: &Entry<'_>, earlier: &[Entry<'_>]) -> ComparedEval {
    let position = earlier.iter().rposition(Entry::can_be_baseline);
    let baseline = position.map(|position| earlier[position].to_result());
    let since_baseline = &earlier[position.unwrap_or(0)..];
    let result = now.to_result();

    let executions = earlier.iter().filter(|entry| entry.is_execution());
    let mut history: Vec<_> = executions.map(|entry| entry.tally().verdict()).collect();
    let verdict = result.tally.verdict();
    if now.is_execution() || history.last() != Some(&verdict) {
        history.push(verdict);
    }
    ComparedEval {
        experiment: experiment.to_owned(),
        id: id.to_owned(),
        change: Change::between(baseline.as_ref().map(|baseline| baseline.tally), result.tally),
        has_doubtful_baseline: since_baseline.iter().any(|entry| entry.executed.unjudged > 0),
        result,
        baseline,
        history,
    }
}

/// Oldest first. A sibling is history only if it began before every run that was asked for.
fn with_earlier_siblings(runs: &[EvalRun]) -> Vec<&EvalRun> {
    let asked_for = runs.iter().filter(|run| !run.is_sibling);
    let first = asked_for.map(|run| run.started).min().flatten();
    oldest_first(runs.iter().filter(|run| !run.is_sibling || run.started < first).collect())
}

fn oldest_first(mut runs: Vec<&EvalRun>) -> Vec<&EvalRun> {
    runs.sort_by_key(|run| (run.started, &run.name));
    runs
}

fn newest_by_experiment<'a>(oldest_first: &[&'a EvalRun]) -> BTreeMap<&'a str, &'a EvalRun> {
    let mut newest = BTreeMap::new();
    for &run in oldest_first.iter().filter(|run| !run.is_sibling) {
        for experiment in &run.experiments {
            newest.insert(experiment.as_str(), run);
        }
        if run.attempts.iter().any(|attempt| attempt.experiment.is_none()) {
            newest.insert("", run);
        }
    }
    // A run that has saved nothing may not have named its experiment either.
    if let Some(&last) = oldest_first.last()
        && last.experiments.is_empty()
    {
        newest.entry("").or_insert(last);
    }
    newest
}

/// One experiment is compared with another, whatever their names, if neither side has a second.
fn only_experiment<'a>(histories: &Histories<'a>) -> Option<&'a str> {
    let names: BTreeSet<&str> = histories.keys().map(|(experiment, _)| *experiment).collect();
    if names.len() == 1 { names.first().copied() } else { None }
}

fn only(experiment: &str, run: &EvalRun) -> EvalRun {
    let mut run = run.clone();
    run.attempts.retain(|attempt| attempt.experiment.as_deref().unwrap_or_default() == experiment);
    run.experiments.retain(|name| name == experiment);
    run
}
