//! Synthetic OTLP/JSON, for what no recording has.

use std::sync::Arc;

use serde_json::{Value, json};
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Batch, Session, Time, World};

use crate::fixtures;

/// A span's trace, its own id and its parent's, with 0 for none.
pub type Ids = (u32, u32, u32);

const EPOCH_MS: u64 = 1_800_000_000_000;

/// One line of an OTLP file. Times are in milliseconds.
pub fn span(
    process: &str,
    (trace, id, parent): Ids,
    times: (u64, u64),
    attributes: Value,
) -> Value {
    let nanos = |ms: u64| ((EPOCH_MS + ms) * 1_000_000).to_string();
    let span = json!({
        "traceId": format!("{trace:032x}"),
        "spanId": format!("{id:016x}"),
        "parentSpanId": if parent == 0 { String::new() } else { format!("{parent:016x}") },
        "name": attributes["name"].as_str().unwrap_or("span"),
        "startTimeUnixNano": nanos(times.0),
        "endTimeUnixNano": nanos(times.1),
        "attributes": key_values(&attributes),
    });
    let resource = json!({"service.name": "app", "service.instance.id": process});
    json!({"resourceSpans": [{
        "resource": {"attributes": key_values(&resource)},
        "scopeSpans": [{"scope": {"name": "test"}, "spans": [span]}],
    }]})
}

pub fn with_event(mut line: Value, name: &str, attributes: Value) -> Value {
    let span = &mut line["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    let event = json!({
        "name": name,
        "timeUnixNano": span["endTimeUnixNano"],
        "attributes": key_values(&attributes),
    });
    span["events"] =
        span["events"].as_array().into_iter().flatten().cloned().chain([event]).collect();
    line
}

pub fn failed(mut line: Value) -> Value {
    line["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["status"] = json!({"code": 2});
    line
}

pub fn from_library(name: &str, mut line: Value) -> Value {
    line["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] = name.into();
    line
}

pub fn from_service(name: &str, mut line: Value) -> Value {
    line["resourceSpans"][0]["resource"]["attributes"] = key_values(&json!({"service.name": name}));
    line
}

/// Attributes with more added, or some replaced.
pub fn and(mut attributes: Value, more: Value) -> Value {
    attributes.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    attributes
}

fn key_values(attributes: &Value) -> Value {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let members = attributes.as_object().unwrap().iter();
    members.map(|(key, value)| json!({"key": key, "value": {"stringValue": text(value)}})).collect()
}

/// The attributes of a request. The texts are the user's and the model's in turn, and the last is
/// the reply.
pub fn chat(texts: &[impl AsRef<str>]) -> Value {
    let roles = ["user", "assistant"].into_iter().cycle();
    let message =
        |(text, role)| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    let mut input: Vec<Value> = texts.iter().map(AsRef::as_ref).zip(roles).map(message).collect();
    let output = input.pop();
    json!({
        "gen_ai.operation.name": "chat",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.input.messages": input,
        "gen_ai.output.messages": [output],
    })
}

pub fn file(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub fn observe(lines: &[Value]) -> (Batch, Arc<Bodies>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("traces.jsonl");
    std::fs::write(&path, file(lines)).unwrap();
    fixtures::observe_paths(&[path])
}

/// The sessions while their process is still running, in order of time.
pub fn live(batch: Batch) -> Vec<Arc<Session>> {
    let mut world = World::default();
    world.add(batch, None);
    let mut sessions: Vec<_> = world.sessions(Time::MIN).into_iter().collect();
    sessions.sort_by_key(|session| session.start());
    sessions
}
