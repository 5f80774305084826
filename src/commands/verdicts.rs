//! What `summary` says about the attempts of eval runs.

use std::io::{self, Write};

use serde_json::{Value, json};
use spanwatch_model::{Assertion, EvalRun, Evaluation};
use spanwatch_report::{figures, text};

pub fn eval_json(evaluation: &Evaluation) -> Value {
    let attempt = &evaluation.attempt;
    let changes = evaluation
        .changes
        .iter()
        .map(|change| json!({"path": change.path, "change": change.kind.name()}));
    json!({
        "experiment": attempt.experiment,
        "id": attempt.eval,
        "attempt": attempt.number,
        "verdict": attempt.verdict.map(|verdict| verdict.name()),
        "reason": attempt.reason,
        "duration_ms": attempt.duration.map(|duration| duration.as_millis() as u64),
        "assertions": evaluation.assertions.iter().map(assertion_json).collect::<Value>(),
        "file_changes": changes.collect::<Value>(),
    })
}

fn assertion_json(assertion: &Assertion) -> Value {
    let detail = |wanted| {
        assertion.details.iter().find(|(label, _)| *label == wanted).map(|(_, value)| value)
    };
    json!({
        "name": assertion.name,
        "passed": assertion.passed,
        "gate": assertion.gates,
        "expected": detail("expected"),
        "received": detail("received"),
        "source": assertion.source.as_ref().map(|source| format!("{}:{}", source.file, source.line)),
    })
}

/// Each run's count of verdicts, and why each of its failures failed. Oldest first, like the table
/// above it.
pub fn print(out: &mut impl Write, runs: &[EvalRun]) -> io::Result<()> {
    for run in runs.iter().rev() {
        let tally = figures::verdicts(&run.attempts);
        writeln!(out, "\nRun {}: {tally}", text::line(&run.name))?;
        if let Some(gap) = run.gap() {
            writeln!(out, "  {}", gap.explanation)?;
        }
        for attempt in run.attempts.iter().filter(|attempt| attempt.is_failure()) {
            let name = [attempt.experiment.clone(), attempt.label()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" ");
            let reason =
                attempt.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let line = text::line(&format!("{name}{reason}"));
            writeln!(out, "  {:9}{}", figures::verdict(attempt.verdict), text::fit(&line, 160))?;
        }
    }
    Ok(())
}
