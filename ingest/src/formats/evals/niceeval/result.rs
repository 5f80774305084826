//! An attempt's result in generations A, B and C: an entry of `summary.json`, or a `result.json`.

use spanwatch_model::{
    Assertion, Attempt, Cost, Evaluation, Field, Key, Outcome, SourceLine, Tokens, Usage, Verdict,
};

use crate::formats::evals::attempt::{Send, Timing, excerpt, millis};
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
    names.extend(assertion.get("group").str().filter(|_| names.is_empty()));
    names.push(assertion.get("name").text());
    // Without a threshold, the score only repeats the outcome.
    let scored = assertion.has("threshold").then_some(["score", "threshold"]).into_iter().flatten();
    let labels =
        ["expected", "received", "reason", "detail"].into_iter().chain(scored).chain(["evidence"]);
    let place = assertion.get("loc").object();
    let source = place.get("file").str().zip(place.get("line").u64());
    Assertion {
        name: names.join(" › "),
        passed,
        gates: !assertion.get("severity").is("soft"),
        details: labels.filter_map(|label| Some((label, excerpt(assertion.get(label))?))).collect(),
        source: source.map(|(file, line)| SourceLine { file: file.into(), line, text: None }),
    }
}

/// Gives the sends their stored times, which schemas before 8 lack.
pub fn time_sends(result: &Object<'_>, sends: &mut [Send<'_>]) {
    let mut turns: Vec<(Timing, bool)> = Vec::new();
    let mut unvisited = result.get("phases").items();
    while let Some(node) = unvisited.pop().map(Raw::object) {
        if !(node.get("kind").is("turn") || node.get("key").is("agent.turn")) {
            unvisited.extend(node.get("children").items());
        } else if let Some((offset, duration)) =
            millis(node.get("startOffsetMs")).zip(millis(node.get("durationMs")))
        {
            turns.push((Timing { offset, duration }, node.get("failed").is_true()));
        }
    }
    turns.sort_by_key(|(timing, _)| timing.offset);
    for (send, (timing, failed)) in sends.iter_mut().zip(turns) {
        send.timing = Some(timing);
        send.outcome = Some(if failed { Outcome::Failed } else { Outcome::Completed });
    }
}

/// Whether the result says that it has this file: `events` or `trace`.
pub fn promises(result: &Object<'_>, artifact: &str) -> bool {
    let flag = if artifact == "events" { "hasEvents" } else { "hasTrace" };
    result.get(flag).is_true()
        || result.get("artifacts").items().iter().any(|listed| listed.is(artifact))
}

/// The fields that the adapter says it could not capture in full.
pub fn uncaptured(result: &Object<'_>) -> impl Iterator<Item = Field> + use<> {
    let coverage = result.get("evidenceCoverage").or(result.get("coverage")).object();
    let parts = [
        ("events", Field::Records),
        ("actions", Field::Records),
        ("messages", Field::Reply),
        ("usage", Field::Usage),
    ];
    let is_lacking =
        |part| ["partial", "unavailable"].contains(&&*coverage.get(part).get("status").text());
    parts.map(|(part, field)| is_lacking(part).then_some(field)).into_iter().flatten()
}
