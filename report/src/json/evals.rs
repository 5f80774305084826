//! `evals --json`.

use std::time::Duration;

use serde::Serialize;
use spanwatch_model::insight::evals::{
    self, ComparedEval, EvalResult, Matrix, Review, SharedCause, Tally,
};
use spanwatch_model::{self as model, EvalRun, Intake, Stage, Verdict};

use super::skipped::Skipped;
use crate::evals::words;
use crate::figures;

#[derive(Serialize)]
pub struct Evals<'a> {
    version: u32,
    runs: Vec<Run<'a>>,
    evals: Vec<Eval<'a>>,
    causes: Vec<Cause<'a>>,
    matrix: Vec<Column<'a>>,
    skipped: Vec<Skipped<'a>>,
}

#[derive(Serialize)]
struct Run<'a> {
    experiment: &'a str,
    name: &'a str,
    state: &'static str,
    started: Option<String>,
    duration_ms: Option<u64>,
    running: Option<u32>,
    queued: Option<u32>,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize)]
struct Counts {
    passed: u32,
    failed: u32,
    errored: u32,
    skipped: u32,
    without_verdict: u32,
}

#[derive(Serialize)]
struct Eval<'a> {
    experiment: &'a str,
    id: &'a str,
    #[serde(flatten)]
    counts: Counts,
    flaky: bool,
    change: &'static str,
    reused: bool,
    reason: Option<&'a str>,
    baseline: Option<RunResult<'a>>,
    history: Vec<Option<&'static str>>,
}

#[derive(Serialize)]
struct RunResult<'a> {
    run: &'a str,
    started: Option<String>,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize)]
struct Cause<'a> {
    cause: &'a str,
    verdict: &'static str,
    setup: bool,
    attempts: Vec<Attempt<'a>>,
}

#[derive(Serialize)]
struct Attempt<'a> {
    experiment: &'a str,
    id: &'a str,
    attempt: Option<u32>,
}

#[derive(Serialize)]
struct Column<'a> {
    experiment: &'a str,
    pass_rate: Option<f64>,
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    cost_standing: &'static str,
    attempts_duration_ms: Option<u64>,
    evals: Vec<Cell<'a>>,
}

#[derive(Serialize)]
struct Cell<'a> {
    id: &'a str,
    #[serde(flatten)]
    result: RunResult<'a>,
}

impl<'a> Evals<'a> {
    pub fn new(review: &'a Review, intake: &'a Intake) -> Evals<'a> {
        let matrix = &review.matrix;
        Evals {
            version: 1,
            runs: review.runs.iter().map(run).collect(),
            evals: review.evals.iter().map(eval).collect(),
            causes: review.causes.iter().map(cause).collect(),
            matrix: (0..matrix.experiments.len()).map(|index| column(matrix, index)).collect(),
            skipped: Skipped::all(intake),
        }
    }
}

fn run(run: &EvalRun) -> Run<'_> {
    Run {
        experiment: words::experiment_of(run),
        name: &run.name,
        state: run.state.name(),
        started: run.started.map(figures::timestamp),
        duration_ms: run.duration().map(millis),
        running: run.pending.map(|pending| pending.running),
        queued: run.pending.map(|pending| pending.queued),
        counts: counts(Tally::of(&run.attempts)),
    }
}

fn counts(tally: Tally) -> Counts {
    let Tally { passed, failed, errored, skipped, unjudged } = tally;
    Counts { passed, failed, errored, skipped, without_verdict: unjudged }
}

fn eval(eval: &ComparedEval) -> Eval<'_> {
    Eval {
        experiment: &eval.experiment,
        id: &eval.id,
        counts: counts(eval.result.tally),
        flaky: eval.result.tally.is_flaky(),
        change: eval.change.name(),
        reused: eval.result.is_reused(),
        reason: words::reason(&eval.result),
        baseline: eval.baseline.as_ref().map(run_result),
        history: eval.history.iter().map(|verdict| verdict.map(Verdict::name)).collect(),
    }
}

fn run_result(result: &EvalResult) -> RunResult<'_> {
    RunResult {
        run: &result.run,
        started: result.started.map(figures::timestamp),
        counts: counts(result.tally),
    }
}

fn cause(cause: &SharedCause) -> Cause<'_> {
    Cause {
        cause: &cause.line,
        verdict: cause.verdict.name(),
        setup: cause.stage == Stage::Setup,
        attempts: cause.attempts.iter().map(attempt).collect(),
    }
}

fn attempt(attempt: &model::Attempt) -> Attempt<'_> {
    Attempt {
        experiment: attempt.experiment.as_deref().unwrap_or_default(),
        id: attempt.eval.as_deref().unwrap_or_default(),
        attempt: attempt.number,
    }
}

fn column(matrix: &Matrix, index: usize) -> Column<'_> {
    let totals = evals::totals(matrix.column(index));
    let mut cells = Vec::new();
    for row in &matrix.rows {
        if let Some(result) = &row.cells[index] {
            cells.push(Cell { id: &row.eval, result: run_result(result) });
        }
    }
    Column {
        experiment: &matrix.experiments[index],
        pass_rate: Tally::of(matrix.column(index)).pass_rate(),
        tokens: totals.tokens.total(),
        cost_usd: totals.cost().value().map(|cost| cost.usd()),
        cost_standing: totals.cost().standing(),
        attempts_duration_ms: words::attempts_duration(matrix.column(index)).value().map(millis),
        evals: cells,
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
