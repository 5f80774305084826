//! Derives what these generations do not store: an attempt's verdict, duration and totals.

use std::time::Duration;

use spanwatch_model::{Attempt, Cost, Evaluation, Stage, Tokens, Usage};

use super::assertions;
use super::payloads::{Observed, Payloads};
use super::store::{Owner, Slot, Store, objects, pointed_to};
use crate::formats::evals::reason::{self, Printed};
use crate::formats::evals::values::{excerpt, millis};
use crate::wire::json::{Object, Raw};

pub struct Judgement {
    /// Only a failure has its assertions, and they have no lines of source.
    pub evaluation: Evaluation,
    pub requests: Option<u64>,
}

struct Totals {
    usage: Usage,
    requests: Option<u64>,
}

pub fn judge(
    mut attempt: Attempt,
    slot: &Slot,
    payloads: &Payloads,
    observed: &Observed<'_>,
    store: &dyn Store,
) -> Judgement {
    let verdict = assertions::verdict(&slot.outcome, payloads.assertions.as_ref());
    let Totals { usage, requests } = totals(&slot.owner, payloads, observed, store);
    attempt.verdict = verdict;
    attempt.duration = observed.intervals.iter().filter_map(end_of).max();
    attempt.usage = usage;

    let diagnostic =
        observed.diagnostics.iter().find(|diagnostic| diagnostic.get("kind").is("execution-error"));
    let mut error = diagnostic.and_then(|diagnostic| excerpt(diagnostic.get("summary")));
    if error.is_none() && slot.outcome == "interrupted" {
        error = Some("interrupted".to_owned());
    }
    if diagnostic.is_some_and(|diagnostic| came_in_setup(diagnostic, observed)) {
        attempt.stage = Stage::Setup;
    }

    let mut evaluation = Evaluation::new(attempt, Vec::new(), error);
    if evaluation.attempt.is_failure()
        && let Some(payload) = &payloads.assertions
    {
        evaluation.assertions = assertions::read(&payload.object(), &slot.owner, store);
    }
    reason::explain(&mut evaluation, || failed_commands(&slot.owner, payloads, store));
    Judgement { evaluation, requests }
}

/// A timeout can lose every trace of the turn that it ended.
fn came_in_setup(error: &Object<'_>, observed: &Observed<'_>) -> bool {
    let has_turns = !observed.turns.is_empty()
        || !observed.conversation.get("turns").items().is_empty()
        || observed.intervals.iter().any(|interval| interval.get("phase").is("agent.send"));
    !has_turns && !error.get("code").text().contains("timeout")
}

/// Generation D's. Later ones have only what an assertion kept of its command.
fn failed_commands(owner: &Owner, payloads: &Payloads, store: &dyn Store) -> Vec<Printed> {
    let text = |stream: Raw<'_>| match stream.get("storage").get("text").str() {
        Some(text) => text.into_owned(),
        None => pointed_to(stream, owner, "observability", store).unwrap_or_default().text,
    };
    let commands = payloads.observability.object().get("commands-data").get("commands");
    let mut failed = Vec::new();
    for command in objects(commands) {
        let result = command.get("result").object();
        if result.get("outcome").get("exitCode").i64() != Some(0) {
            let line = command.get("manifest").get("invocation").get("command").text();
            let [stdout, stderr] = ["stdout", "stderr"].map(|key| text(result.get(key)));
            failed.push(Printed::of_streams(&line, &stdout, &stderr));
        }
    }
    failed
}

fn end_of(interval: &Object<'_>) -> Option<Duration> {
    millis(interval.get("startOffsetMs"))?.checked_add(millis(interval.get("durationMs"))?)
}

fn totals(
    owner: &Owner,
    payloads: &Payloads,
    observed: &Observed<'_>,
    store: &dyn Store,
) -> Totals {
    let mut totals = observed_totals(&observed.usage);
    let is_generation_d = !payloads.observability.text.is_empty();
    if is_generation_d {
        return totals;
    }
    if let Some(calls) = store.payload(owner, "adapter-usage")
        && observed.usage.is_empty()
    {
        totals = adapter_totals(&calls.object());
    }
    let cost = store.payload(owner, "attempt-cost").unwrap_or_default();
    let amount = |basis| cost.object().get(basis).get("amountUSD").f64().and_then(Cost::from_usd);
    totals.usage.cost = amount("observed").or(totals.usage.cost).or(amount("estimated"));
    totals
}

fn observed_totals(observations: &[Object<'_>]) -> Totals {
    let mut tokens = Tokens::default();
    let mut cost = None;
    let mut requests = 0;
    for observation in observations {
        match &*observation.get("kind").text() {
            "token-bucket" => tokens = tokens + bucket(observation),
            "provider-cost" => cost = Cost::sum(cost, dollars(observation)),
            "request" => requests += 1,
            _ => {}
        }
    }
    Totals { usage: Usage { cost, ..tokens.into() }, requests: (requests > 0).then_some(requests) }
}

fn bucket(observation: &Object<'_>) -> Tokens {
    let count = observation.get("tokens").u64();
    let mut tokens = Tokens::default();
    match &*observation.get("bucket").text() {
        "input" => tokens.input = count,
        "output" => tokens.output = count,
        "cache-read" => tokens.cache_read = count,
        "cache-write" => tokens.cache_write = count,
        _ => {}
    }
    tokens
}

/// A custom adapter reports each model call, and no turns.
fn adapter_totals(payload: &Object<'_>) -> Totals {
    let calls = objects(payload.get("calls").or(payload.get("items")));
    let mut usage = Usage::default();
    for call in &calls {
        let tokens = Tokens {
            input: call.get("inputTokens").u64(),
            output: call.get("outputTokens").u64(),
            cache_read: call.get("cacheReadTokens").u64(),
            cache_write: call.get("cacheWriteTokens").u64(),
        };
        usage.tokens = usage.tokens + tokens;
        usage.cost = Cost::sum(usage.cost, dollars(&call.get("cost").object()));
    }
    let answered = calls.iter().filter(|call| !call.get("status").is("failed")).count();
    Totals { usage, requests: if calls.is_empty() { None } else { Some(answered as u64) } }
}

fn dollars(amount: &Object<'_>) -> Option<Cost> {
    if amount.get("currency").str().is_some_and(|currency| !currency.eq_ignore_ascii_case("usd")) {
        return None;
    }
    Cost::from_usd(amount.get("amount").f64()?)
}
