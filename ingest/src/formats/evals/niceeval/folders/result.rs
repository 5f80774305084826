//! An attempt's result in generations A, B and C: an entry of `summary.json`, or a `result.json`.

use std::path::Path;

use spanwatch_model::{
    Assertion, Attempt, Cost, Evaluation, Field, Key, Outcome, SourceLine, Stage, Tokens, Usage,
    Verdict,
};

use super::layout::{Artifact, session_key};
use crate::api::Inlet;
use crate::formats::evals::attempt::{Round, Timing};
use crate::formats::evals::reason::{self, Printed};
use crate::formats::evals::values::{excerpt, millis};
use crate::transport::files::Confined;
use crate::wire::json::{Object, Raw};

/// For a listing, which needs the assertions only of a failure. `folder` has the attempt's files.
///
/// `run` has the fields that generations B and C store once for all of a run's attempts.
pub fn attempt(
    folder: &Path,
    result: &Object<'_>,
    run: &Object<'_>,
    files: &Confined,
    inlet: &Inlet,
) -> Attempt {
    let attempt = unexplained(session_key(folder), result, run);
    if !attempt.is_failure() {
        return attempt;
    }
    evaluation(attempt, folder, result, files, inlet).attempt
}

pub fn evaluation(
    mut attempt: Attempt,
    folder: &Path,
    result: &Object<'_>,
    files: &Confined,
    inlet: &Inlet,
) -> Evaluation {
    if failed_in_setup(result) {
        attempt.stage = Stage::Setup;
    }
    let assertions = result.get("assertions").items().into_iter().map(assertion).collect();
    let mut evaluation = Evaluation::new(attempt, assertions, error(result.get("error")));
    evaluation.description = excerpt(result.get("description"));
    reason::explain(&mut evaluation, || failed_commands(folder, files, inlet));
    evaluation
}

/// An eval's own commands run in the same phase as its turns, so the phase's name does not tell.
fn failed_in_setup(result: &Object<'_>) -> bool {
    let error = result.get("error").object();
    let has_phase = error.has("origin") || error.has("phase");
    has_phase && !promises(result, Artifact::Events) && turns(result).is_empty()
}

fn failed_commands(folder: &Path, files: &Confined, inlet: &Inlet) -> Vec<Printed> {
    let saved = files.json(&folder.join("commands.json"), inlet).unwrap_or_default();
    let mut failed = Vec::new();
    for command in saved.value().items().into_iter().map(Raw::object) {
        if command.get("exitCode").i64() != Some(0) {
            let [line, stdout, stderr] =
                ["display", "stdout", "stderr"].map(|key| command.get(key).text());
            failed.push(Printed::of_streams(&line, &stdout, &stderr));
        }
    }
    failed
}

fn unexplained(session: Key, result: &Object<'_>, run: &Object<'_>) -> Attempt {
    let either = |key: &str| result.get(key).or(run.get(key)).str().map(String::from);
    Attempt {
        experiment: either("experimentId"),
        eval: result.get("id").str().map(String::from),
        number: result.get("attempt").parse(),
        verdict: Verdict::named(&result.get("verdict").or(result.get("outcome")).text()),
        reason: excerpt(result.get("skipReason")),
        model: either("model"),
        started: result.get("startedAt").time(),
        duration: millis(result.get("durationMs")),
        usage: usage(result),
        ..Attempt::new(session)
    }
}

fn usage(result: &Object<'_>) -> Usage {
    let usage = result.get("usage").object();
    let tokens = Tokens {
        input: usage.get("inputTokens").u64(),
        output: usage.get("outputTokens").u64(),
        cache_read: usage.get("cacheReadTokens").u64(),
        cache_write: usage.get("cacheCreationTokens").or(usage.get("cacheWriteTokens")).u64(),
    };
    let cost =
        usage.get("costUSD").or(result.get("estimatedCostUSD")).f64().and_then(Cost::from_usd);
    Usage { tokens, cost, ..Usage::default() }
}

fn error(error: Raw<'_>) -> Option<String> {
    let Some(message) = excerpt(error.get("message")) else { return excerpt(error) };
    let stack = error.get("stack").text();
    let frames = stack.lines().filter(|line| line.trim_start().starts_with("at ")).take(40);
    Some([message.as_str()].into_iter().chain(frames).collect::<Vec<_>>().join("\n"))
}

fn assertion(raw: Raw<'_>) -> Assertion {
    let assertion = raw.object();
    let passed = match &*assertion.get("outcome").text() {
        "passed" => Some(true),
        "failed" => Some(false),
        _ => assertion.get("passed").bool(),
    };
    let mut names: Vec<_> =
        assertion.get("groupPath").items().into_iter().filter_map(Raw::str).collect();
    if names.is_empty() {
        names.extend(assertion.get("group").str());
    }
    names.push(assertion.get("name").text());

    let mut details = Vec::new();
    for label in ["expected", "received", "reason", "detail", "score", "threshold", "evidence"] {
        // Without a threshold, the score only repeats the outcome.
        if label == "score" && !assertion.has("threshold") {
            continue;
        }
        if let Some(value) = excerpt(assertion.get(label)) {
            details.push((label, value));
        }
    }

    if assertion.get("expected").text().starts_with("exit ") {
        describe_command(&mut details);
    }

    let location = assertion.get("loc").object();
    let source = location.get("file").str().zip(location.get("line").u64());
    Assertion {
        name: names.join(" › "),
        passed,
        gates: !assertion.get("severity").is("soft"),
        details,
        source: source.map(|(file, line)| SourceLine { file: file.into(), line, text: None }),
    }
}

/// An assertion about a command has that as its evidence, and this as what it received:
///
/// ```text
/// exit 1 · "…the last words"
/// output tail:
/// FAIL cart.test.js
/// ```
fn describe_command(details: &mut Vec<(&'static str, String)>) {
    let mut output = None;
    for (label, value) in details.iter_mut() {
        if *label == "evidence" {
            *label = "command";
        } else if *label == "received"
            && let Some((exit, rest)) = value.split_once(" · ")
        {
            let tail = rest.split_once("\noutput tail:\n").map(|(_, tail)| tail);
            output = Some(tail.unwrap_or(rest.trim_matches('"')).to_owned());
            *value = exit.to_owned();
        }
    }
    details.extend(output.map(|output| (reason::OUTPUT, output)));
}

/// Gives the rounds their stored times, which schemas before 8 lack.
pub fn time_rounds(result: &Object<'_>, rounds: &mut [Round<'_>]) {
    for (round, (timing, outcome)) in rounds.iter_mut().zip(turns(result)) {
        round.timing = Some(timing);
        round.outcome = Some(outcome);
    }
}

fn turns(result: &Object<'_>) -> Vec<(Timing, Outcome)> {
    let mut turns: Vec<(Timing, Outcome)> = Vec::new();
    let mut unvisited = result.get("phases").items();
    while let Some(phase) = unvisited.pop().map(Raw::object) {
        if !(phase.get("kind").is("turn") || phase.get("key").is("agent.turn")) {
            unvisited.extend(phase.get("children").items());
        } else if let Some(offset) = millis(phase.get("startOffsetMs"))
            && let Some(duration) = millis(phase.get("durationMs"))
        {
            let failed = phase.get("failed").is_true();
            let outcome = if failed { Outcome::Failed } else { Outcome::Completed };
            turns.push((Timing { offset, duration }, outcome));
        }
    }
    turns.sort_by_key(|(timing, _)| timing.offset);
    turns
}

/// Whether the result says that the attempt has this file.
pub fn promises(result: &Object<'_>, artifact: Artifact) -> bool {
    let (flag, name) = match artifact {
        Artifact::Events => ("hasEvents", "events"),
        Artifact::Trace => ("hasTrace", "trace"),
    };
    result.get(flag).is_true() || result.get("artifacts").items().iter().any(|item| item.is(name))
}

/// The fields that the adapter says it could not capture in full.
pub fn uncaptured(result: &Object<'_>) -> Vec<Field> {
    let coverage = result.get("evidenceCoverage").or(result.get("coverage")).object();
    let parts = [
        ("events", Field::Records),
        ("actions", Field::Records),
        ("messages", Field::Reply),
        ("usage", Field::Usage),
    ];
    let mut fields = Vec::new();
    for (part, field) in parts {
        if matches!(&*coverage.get(part).get("status").text(), "partial" | "unavailable") {
            fields.push(field);
        }
    }
    fields
}
