//! Jaeger's JSON, as its API and its "Download JSON" give it.

use serde_json::Value;

use super::otlp::{Attributes, Event, Span, from_micros, from_pairs};
use crate::wire::json::{Object, Raw};

pub fn recognises(record: &Object<'_>) -> bool {
    let is_trace = |trace: &Object<'_>| trace.has("traceID") && trace.has("spans");
    is_trace(record) || record.get("data").items().first().is_some_and(|it| is_trace(&it.object()))
}

/// A record is one trace, or a list of them.
pub fn spans(record: &Object<'_>) -> Vec<Span> {
    let listed: Vec<Object<'_>> = record.get("data").items().into_iter().map(Raw::object).collect();
    let mut spans = Vec::new();
    for trace in listed.iter().chain([record]) {
        let processes = trace.get("processes").object();
        for saved in trace.get("spans").items().into_iter().map(Raw::object) {
            let process = saved.get("process").or(processes.get(&saved.get("processID").text()));
            spans.push(span(&saved, process));
        }
    }
    spans
}

fn span(saved: &Object<'_>, process: Raw<'_>) -> Span {
    let mut resource = tags(process.get("tags"));
    resource.insert("service.name".into(), process.get("serviceName").text().into());

    // Jaeger has no fields for a status or a library, and keeps them as tags.
    let mut attributes = tags(saved.get("tags"));
    let has_failed = attributes.remove("error") == Some(Value::Bool(true))
        || take(&mut attributes, &["otel.status_code"]) == "ERROR";
    let message = take(&mut attributes, &["otel.status_description"]);

    let references = saved.get("references").items();
    let parent = references.iter().find(|reference| reference.get("refType").is("CHILD_OF"));
    let start = saved.get("startTime").f64();
    let end = start.zip(saved.get("duration").f64()).map(|(start, duration)| start + duration);
    Span {
        trace_id: saved.get("traceID").text().into(),
        span_id: saved.get("spanID").text().into(),
        parent_id: parent.map(|parent| parent.get("spanID").text().into()).unwrap_or_default(),
        name: saved.get("operationName").text().into(),
        start: from_micros(start),
        end: from_micros(end),
        events: saved.get("logs").items().into_iter().map(event).collect(),
        error: has_failed.then_some(message),
        library: take(&mut attributes, &["otel.scope.name", "otel.library.name"]),
        library_version: take(&mut attributes, &["otel.scope.version", "otel.library.version"]),
        attributes,
        resource,
    }
}

fn event(log: Raw<'_>) -> Event {
    let mut attributes = tags(log.get("fields"));
    let name = take(&mut attributes, &["event"]);
    Event { name, at: from_micros(log.get("timestamp").f64()), attributes }
}

fn tags(list: Raw<'_>) -> Attributes {
    from_pairs(list, "key", |tag| tag.get("value"))
}

/// Removes the first of these tags that is there. Empty if none is.
fn take(attributes: &mut Attributes, keys: &[&str]) -> String {
    match keys.iter().find_map(|key| attributes.remove(*key)) {
        Some(Value::String(text)) => text,
        _ => String::new(),
    }
}
