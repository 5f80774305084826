//! The verdict on a session that is an attempt of an eval.

use serde::Serialize;
use spanwatch_model::{self as model, Evaluation, Verdict};

#[derive(Serialize)]
pub struct Eval<'a> {
    experiment: Option<&'a str>,
    id: Option<&'a str>,
    attempt: Option<u32>,
    verdict: Option<&'static str>,
    reason: Option<&'a str>,
    duration_ms: Option<u64>,
    assertions: Vec<Assertion<'a>>,
    file_changes: Vec<FileChange<'a>>,
}

#[derive(Serialize)]
struct Assertion<'a> {
    name: &'a str,
    passed: Option<bool>,
    gate: bool,
    expected: Option<&'a str>,
    received: Option<&'a str>,
    /// `file:line`.
    source: Option<String>,
}

#[derive(Serialize)]
struct FileChange<'a> {
    path: &'a str,
    change: &'static str,
}

impl Eval<'_> {
    pub fn new(evaluation: &Evaluation) -> Eval<'_> {
        let attempt = &evaluation.attempt;
        Eval {
            experiment: attempt.experiment.as_deref(),
            id: attempt.eval.as_deref(),
            attempt: attempt.number,
            verdict: attempt.verdict.map(Verdict::name),
            reason: attempt.reason.as_deref(),
            duration_ms: attempt.duration.map(|duration| duration.as_millis() as u64),
            assertions: evaluation.assertions.iter().map(assertion).collect(),
            file_changes: evaluation.changes.iter().map(file_change).collect(),
        }
    }
}

fn assertion(assertion: &model::Assertion) -> Assertion<'_> {
    Assertion {
        name: &assertion.name,
        passed: assertion.passed,
        gate: assertion.gates,
        expected: assertion.detail("expected"),
        received: assertion.detail("received"),
        source: assertion.source.as_ref().map(|source| format!("{}:{}", source.file, source.line)),
    }
}

fn file_change(change: &model::FileChange) -> FileChange<'_> {
    FileChange { path: &change.path, change: change.kind.name() }
}
