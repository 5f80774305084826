//! One span as an OpenTelemetry SDK prints it.

use spanwatch_model::Time;

use super::otlp::{Attributes, Event, Span, from_micros, from_pairs};
use crate::wire::json::{Object, Raw};

/// What JavaScript writes for the status of a span that failed.
const STATUS_ERROR: u64 = 2;
const FLAT_FIELDS: [&str; 4] = ["trace_id", "span_id", "start_time", "attributes"];

#[derive(Clone, Copy)]
pub enum Sdk {
    /// `ConsoleSpanExporter`, which prints `span.to_json()`.
    Python,
    /// `stdouttrace`.
    Go,
    /// The object that `ConsoleSpanExporter` prints, saved as JSON.
    JavaScript,
    /// The fields of Python's span with the ids at the top, as evaluation tools save it.
    Flat,
}

impl Sdk {
    pub fn of(record: &Object<'_>) -> Option<Sdk> {
        if record.has("start_time") && record.get("context").get("span_id").exists() {
            Some(Sdk::Python)
        } else if record.get("SpanContext").get("SpanID").exists() {
            Some(Sdk::Go)
        } else if ["traceId", "id", "duration", "attributes"].iter().all(|key| record.has(key)) {
            Some(Sdk::JavaScript)
        } else if FLAT_FIELDS.iter().all(|key| record.has(key)) {
            Some(Sdk::Flat)
        } else {
            None
        }
    }

    pub fn span(self, record: &Object<'_>) -> Span {
        match self {
            Sdk::Python => python(record),
            Sdk::Go => go(record),
            Sdk::JavaScript => javascript(record),
            Sdk::Flat => flat(record),
        }
    }
}

fn python(saved: &Object<'_>) -> Span {
    let event = |event: Raw<'_>| Event {
        name: event.get("name").text().into(),
        at: event.get("timestamp").time(),
        attributes: members(event.get("attributes")),
    };
    let status = saved.get("status");
    let has_failed = status.get("status_code").is("ERROR");
    Span {
        trace_id: saved.get("context").get("trace_id").text().into(),
        span_id: saved.get("context").get("span_id").text().into(),
        parent_id: saved.get("parent_id").text().into(),
        name: saved.get("name").text().into(),
        start: saved.get("start_time").time(),
        end: saved.get("end_time").time(),
        attributes: members(saved.get("attributes")),
        events: saved.get("events").items().into_iter().map(event).collect(),
        error: has_failed.then(|| status.get("description").text().into()),
        resource: members(saved.get("resource").get("attributes")),
        ..Span::default()
    }
}

fn go(saved: &Object<'_>) -> Span {
    let attributes = |list: Raw<'_>| from_pairs(list, "Key", |pair| pair.get("Value").get("Value"));
    let event = |event: Raw<'_>| Event {
        name: event.get("Name").text().into(),
        at: event.get("Time").time(),
        attributes: attributes(event.get("Attributes")),
    };
    let status = saved.get("Status");
    let library = saved.get("InstrumentationScope").or(saved.get("InstrumentationLibrary"));
    Span {
        trace_id: saved.get("SpanContext").get("TraceID").text().into(),
        span_id: saved.get("SpanContext").get("SpanID").text().into(),
        parent_id: saved.get("Parent").get("SpanID").text().into(),
        name: saved.get("Name").text().into(),
        start: saved.get("StartTime").time(),
        end: saved.get("EndTime").time(),
        attributes: attributes(saved.get("Attributes")),
        events: saved.get("Events").items().into_iter().map(event).collect(),
        error: status.get("Code").is("Error").then(|| status.get("Description").text().into()),
        resource: attributes(saved.get("Resource")),
        library: library.get("Name").text().into(),
        library_version: library.get("Version").text().into(),
    }
}

fn javascript(saved: &Object<'_>) -> Span {
    let event = |event: Raw<'_>| Event {
        name: event.get("name").text().into(),
        at: seconds_and_nanos(event.get("time")),
        attributes: members(event.get("attributes")),
    };
    let status = saved.get("status");
    let has_failed = status.get("code").u64() == Some(STATUS_ERROR);
    let library = saved.get("instrumentationScope");
    let parent = saved.get("parentSpanContext").get("spanId").or(saved.get("parentId"));
    let start = saved.get("timestamp").f64();
    let end = start.zip(saved.get("duration").f64()).map(|(start, duration)| start + duration);
    Span {
        trace_id: saved.get("traceId").text().into(),
        span_id: saved.get("id").text().into(),
        parent_id: parent.text().into(),
        name: saved.get("name").text().into(),
        start: from_micros(start),
        end: from_micros(end),
        attributes: members(saved.get("attributes")),
        events: saved.get("events").items().into_iter().map(event).collect(),
        error: has_failed.then(|| status.get("message").text().into()),
        resource: members(saved.get("resource").get("attributes")),
        library: library.get("name").text().into(),
        library_version: library.get("version").text().into(),
    }
}

fn flat(saved: &Object<'_>) -> Span {
    let time = |value: Raw<'_>| value.i64().map_or_else(|| value.time(), Time::from_nanos);
    let event = |event: Raw<'_>| Event {
        name: event.get("name").or(event.get("event_name")).text().into(),
        at: time(event.get("timestamp")),
        attributes: members(event.get("attributes")),
    };
    let status = saved.get("status");
    let has_failed = status.get("code").or(status.get("status_code")).text().ends_with("ERROR");
    let message = status.get("description").or(status.get("message"));
    let events = saved.get("span_events").or(saved.get("events"));
    Span {
        trace_id: saved.get("trace_id").text().into(),
        span_id: saved.get("span_id").text().into(),
        parent_id: saved.get("parent_span_id").or(saved.get("parent_id")).text().into(),
        name: saved.get("name").text().into(),
        start: time(saved.get("start_time")),
        end: time(saved.get("end_time")),
        attributes: members(saved.get("attributes")),
        events: events.items().into_iter().map(event).collect(),
        error: has_failed.then(|| message.text().into()),
        resource: members(saved.get("resource").get("attributes")),
        library: saved.get("scope").get("name").text().into(),
        library_version: saved.get("scope").get("version").text().into(),
    }
}

fn members(object: Raw<'_>) -> Attributes {
    object.parse().unwrap_or_default()
}

fn seconds_and_nanos(pair: Raw<'_>) -> Option<Time> {
    let [seconds, nanos]: [i64; 2] = pair.parse()?;
    Time::from_nanos(seconds.checked_mul(1_000_000_000)?.checked_add(nanos)?)
}
