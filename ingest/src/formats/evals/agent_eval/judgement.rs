//! An attempt's verdict, and the reason for it. `result.json` says only `passed` or `failed`: why
//! is in the output of the tests and the scripts, which lies beside it.

use std::path::Path;
use std::time::Duration;

use spanwatch_model::{Attempt, Evaluation, Key, Role, Stage, UsageSource, Verdict};

use crate::api::Inlet;
use crate::formats::evals::reason::{self, Fault, FaultKind, Printed, Reason};
use crate::formats::evals::values::excerpt;
use crate::transport::files::{Confined, name_of};
use crate::wire::json::{Object, Raw};

pub const RESULT: &str = "result.json";

/// The tests or a script, and what looks wrong in its output.
struct Check {
    printed: Printed,
    fault: Option<Fault>,
}

pub fn number_of(folder: &Path) -> Option<u32> {
    name_of(folder).strip_prefix("run-")?.parse().ok()
}

pub fn judge(folder: &Path, files: &Confined, inlet: &Inlet) -> Evaluation {
    let saved = files.required_json(&folder.join(RESULT), inlet).unwrap_or_default();
    let result = saved.object();
    let attempt = attempt(folder, &files.root, &result);
    let mut evaluation = Evaluation::new(attempt, Vec::new(), excerpt(result.get("error")));
    if evaluation.attempt.verdict != Some(Verdict::Failed) {
        return evaluation;
    }
    let outputs = result.get("outputPaths").object();
    match &evaluation.error {
        // There is no status for an attempt that never got as far as its tests. Unless its error
        // says that they ran, it is one that has no outputs.
        Some(error) if outputs.0.is_empty() && !error.contains("tests failed") => {
            // A timeout and an abort lose the transcript of an agent that did begin.
            let was_cut_off = error.contains("timed out") || error.starts_with("Aborted");
            if !result.has("transcriptPath") && !result.has("transcriptRawPath") && !was_cut_off {
                evaluation.attempt.stage = Stage::Setup;
            }
            evaluation.attempt.verdict = Some(Verdict::Errored);
        }
        _ => explain_by_outputs(&mut evaluation, &outputs, folder, files, inlet),
    }
    if evaluation.attempt.reason.is_none() {
        reason::explain(&mut evaluation, Vec::new);
    }
    classify(&mut evaluation, folder, files, inlet);
    evaluation
}

fn attempt(folder: &Path, run: &Path, result: &Object<'_>) -> Attempt {
    let experiment = run.parent().map(name_of).unwrap_or_default();
    let eval = folder.parent().and_then(|eval| eval.strip_prefix(run).ok());
    let eval = eval.map(|eval| eval.display().to_string());
    let key = Key::new(Role::Session, experiment)
        .and(name_of(run))
        .and(eval.as_deref().unwrap_or_default())
        .and(name_of(folder));
    let seconds = result.get("duration").f64();
    Attempt {
        experiment: Some(experiment.into()),
        eval,
        number: number_of(folder),
        verdict: Verdict::named(&result.get("status").text()),
        model: result.get("model").str().map(String::from),
        duration: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        usage_source: UsageSource::UnreadTranscript,
        ..Attempt::new(key)
    }
}

fn explain_by_outputs(
    evaluation: &mut Evaluation,
    outputs: &Object<'_>,
    folder: &Path,
    files: &Confined,
    inlet: &Inlet,
) {
    let read = |name: &str, path: Raw<'_>| {
        let path = folder.join(path.str()?.trim_start_matches("./"));
        let printed = Printed::new(name, &files.required(&path, inlet)?.text);
        Some(Check { fault: printed.fault(), printed })
    };
    let scripts = outputs.get("scripts").object();
    let mut checks = Vec::from_iter(read("the eval's tests", outputs.get("eval")));
    for (name, path) in &scripts.0 {
        checks.extend(read(&format!("npm run {name}"), *path));
    }

    // No exit code is saved, so the output with the plainest fault is taken to be the one.
    let faults = checks.iter().filter_map(|check| Some((&check.printed, check.fault.as_ref()?)));
    let plainest = faults.min_by_key(|(_, fault)| fault.kind);
    if let Some((printed, fault)) = plainest {
        let doubt = if fault.kind == FaultKind::Mention { " probably" } else { "" };
        let lead = format!("{}{doubt} failed", printed.command);
        Reason::of_fault(&lead, fault).give_to(&mut evaluation.attempt);
        evaluation.outputs.push(printed.excerpt(Some(fault)));
        return;
    }
    // Scripts stop at the first that fails. That is no clue if an output is missing.
    let is_whole = checks.len() == scripts.0.len() + usize::from(outputs.has("eval"));
    if is_whole && let Some(Check { printed, .. }) = checks.last() {
        let last_line = printed.last_line().unwrap_or("it printed nothing");
        let line = format!("{} probably failed: {last_line}", printed.command);
        Reason::plain(&line).give_to(&mut evaluation.attempt);
    }
    evaluation.outputs = checks.iter().map(|check| check.printed.excerpt(None)).collect();
}

/// agent-eval can have a model classify an eval that never passed. It throws away the failures
/// that were not the agent's, so they are no evidence here either.
fn classify(evaluation: &mut Evaluation, folder: &Path, files: &Confined, inlet: &Inlet) {
    let Some(saved) = files.json(&folder.with_file_name("classification.json"), inlet) else {
        return;
    };
    let classification = saved.object();
    let kind = classification.get("failureType").text();
    let why = excerpt(classification.get("failureReason")).unwrap_or_default();
    let line = format!("{kind}: {why}");
    let is_no_evidence = matches!(&*kind, "infra" | "timeout");
    let attempt = &mut evaluation.attempt;
    if attempt.reason.is_none() || (is_no_evidence && evaluation.error.is_none()) {
        Reason::plain(&format!("classified as {line}")).give_to(attempt);
    }
    if is_no_evidence {
        attempt.verdict = Some(Verdict::Errored);
    }
    evaluation.classification = Some(line);
}
