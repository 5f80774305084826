//! An attempt's result in generations A, B and C: an entry of `summary.json`, or a `result.json`.

use spanwatch_model::{
    Assertion, Attempt, Cost, Evaluation, Field, Key, Outcome, SourceLine, Tokens, Usage, Verdict,
};

use super::layout::Artifact;
use crate::formats::evals::attempt::{Round, Timing};
use crate::formats::evals::values::{excerpt, millis};
use crate::wire::json::{Object, Raw};

/// `run` has the fields that generations B and C store once for all of a run's attempts.
pub fn evaluation(session: Key, result: &Object<'_>, run: &Object<'_>) -> Evaluation {
    let either = |key: &str| result.get(key).or(run.get(key)).str().map(String::from);
    let attempt = Attempt {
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
    };
    let assertions = result.get("assertions").items().into_iter().map(assertion).collect();
    let evaluation = Evaluation::new(attempt, assertions, error(result.get("error")));
    Evaluation { description: excerpt(result.get("description")), ..evaluation }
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

/// Gives the rounds their stored times, which schemas before 8 lack.
pub fn time_rounds(result: &Object<'_>, rounds: &mut [Round<'_>]) {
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
    for (round, (timing, outcome)) in rounds.iter_mut().zip(turns) {
        round.timing = Some(timing);
        round.outcome = Some(outcome);
    }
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
