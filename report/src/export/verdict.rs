//! How an eval's attempt was judged. All text in it is masked and cleaned.

use spanwatch_model::{Assertion, Evaluation, FileChange, Verdict};

use super::texts::Texts;
use crate::difference::{self, DiffLine};
use crate::figures;

pub(super) struct Judgement {
    pub verdict: Option<Verdict>,
    /// Its experiment, eval and number.
    pub attempt: String,
    /// `2 of 3 assertions met`.
    pub score: Option<String>,
    pub reason: Option<String>,
    pub error: Option<String>,
    /// What explains the verdict comes first.
    pub checks: Vec<Check>,
    pub changes: Vec<Change>,
}

/// An assertion.
pub(super) struct Check {
    pub result: CheckResult,
    pub name: String,
    /// Such as `expected` and `received`, each with its value.
    pub details: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CheckResult {
    NotMet,
    NotEvaluated,
    /// Not met, which does not fail the attempt.
    SoftlyNotMet,
    Met,
}

pub(super) struct Change {
    pub path: String,
    pub kind: &'static str,
    /// Empty if the contents were not saved.
    pub diff: Vec<DiffLine>,
}

impl Judgement {
    pub fn new(evaluation: &Evaluation, texts: &Texts<'_>) -> Judgement {
        let Evaluation { attempt, assertions, error, changes, .. } = evaluation;
        let names: Vec<String> =
            attempt.experiment.iter().cloned().chain(attempt.label()).collect();
        let met = assertions.iter().filter(|assertion| assertion.passed == Some(true)).count();
        let score =
            format!("{met} of {} met", figures::plural(assertions.len() as u64, "assertion"));
        let mut checks: Vec<Check> =
            assertions.iter().filter_map(|assertion| check(assertion, texts)).collect();
        checks.sort_by_key(|check| check.result);
        Judgement {
            verdict: attempt.verdict,
            attempt: texts.identifier(&names.join(" ")),
            score: if assertions.is_empty() { None } else { Some(score) },
            reason: texts.line(attempt.reason.as_deref()),
            error: texts.block(error.as_deref()),
            checks,
            changes: changes.iter().filter_map(|file| change(file, texts)).collect(),
        }
    }
}

impl CheckResult {
    pub fn name(self) -> &'static str {
        match self {
            CheckResult::NotMet => "not met",
            CheckResult::NotEvaluated => "not evaluated",
            CheckResult::SoftlyNotMet => "not met (soft)",
            CheckResult::Met => "met",
        }
    }
}

/// None if no content is let out, since a name often quotes what was expected.
fn check(assertion: &Assertion, texts: &Texts<'_>) -> Option<Check> {
    let result = match assertion.passed {
        Some(true) => CheckResult::Met,
        Some(false) if assertion.gates => CheckResult::NotMet,
        Some(false) => CheckResult::SoftlyNotMet,
        None => CheckResult::NotEvaluated,
    };
    let mut details = Vec::new();
    for (label, value) in &assertion.details {
        details.push((*label, texts.block(Some(value))?));
    }
    if let Some(source) = &assertion.source {
        let line = source.text.as_deref().unwrap_or_default();
        let place = format!("{}:{}\n{line}", source.file, source.line);
        details.push(("source", texts.block(Some(&place))?));
    }
    Some(Check { result, name: texts.line(Some(&assertion.name))?, details })
}

fn change(file: &FileChange, texts: &Texts<'_>) -> Option<Change> {
    let patch = texts.block(file.patch.as_deref()).unwrap_or_default();
    let path = texts.line(Some(&file.path))?;
    Some(Change { path, kind: file.kind.name(), diff: difference::of_patch(&patch) })
}
