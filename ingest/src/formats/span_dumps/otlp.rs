//! A span of any dump, and its form in OTLP/JSON.

use serde_json::{Map, Value, json};
use spanwatch_model::Time;

use crate::wire::json::Raw;

pub type Attributes = Map<String, Value>;

#[derive(Default)]
pub struct Span {
    pub trace_id: String,
    pub span_id: String,
    pub parent_id: String,
    pub name: String,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub attributes: Attributes,
    pub events: Vec<Event>,
    /// The message of a span that failed.
    pub error: Option<String>,
    pub resource: Attributes,
    pub library: String,
    pub library_version: String,
}

pub struct Event {
    pub name: String,
    pub at: Option<Time>,
    pub attributes: Attributes,
}

impl Span {
    pub fn into_request(self) -> Value {
        let mut events = Vec::new();
        for event in self.events {
            events.push(json!({
                "name": event.name,
                "timeUnixNano": event.at.map(Time::nanos),
                "attributes": key_values(event.attributes),
            }));
        }
        let span = json!({
            "traceId": hex_id(&self.trace_id, 32),
            "spanId": hex_id(&self.span_id, 16),
            "parentSpanId": hex_id(&self.parent_id, 16),
            "name": self.name,
            "startTimeUnixNano": self.start.map(Time::nanos),
            "endTimeUnixNano": self.end.map(Time::nanos),
            "attributes": key_values(self.attributes),
            "events": events,
            "status": self.error.map(|message| json!({"code": "ERROR", "message": message})),
        });
        let scope = json!({"name": self.library, "version": self.library_version});
        json!({"resourceSpans": [{
            "resource": {"attributes": key_values(self.resource)},
            "scopeSpans": [{"scope": scope, "spans": [span]}],
        }]})
    }
}

pub fn from_micros(micros: Option<f64>) -> Option<Time> {
    Time::from_nanos((micros?.round() as i64).checked_mul(1000)?)
}

/// From a list of objects that each hold a key and a value.
pub fn from_pairs(list: Raw<'_>, key: &str, value: fn(Raw<'_>) -> Raw<'_>) -> Attributes {
    let mut attributes = Attributes::new();
    for pair in list.items() {
        attributes.insert(pair.get(key).text().into(), value(pair).parse().unwrap_or_default());
    }
    attributes
}

/// Dumps put `0x` before an id, leave out its leading zeros, and write zeros for none.
fn hex_id(id: &str, digits: usize) -> String {
    let id = id.trim_start_matches("0x").trim_start_matches('0');
    if id.is_empty() { String::new() } else { format!("{id:0>digits$}") }
}

fn key_values(attributes: Attributes) -> Value {
    attributes.into_iter().map(|(key, value)| json!({"key": key, "value": any(value)})).collect()
}

fn any(value: Value) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Bool(value) => json!({"boolValue": value}),
        Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
        Value::Number(number) => json!({"intValue": number}),
        Value::String(text) => json!({"stringValue": text}),
        Value::Array(items) => {
            json!({"arrayValue": {"values": items.into_iter().map(any).collect::<Value>()}})
        }
        Value::Object(members) => json!({"kvlistValue": {"values": key_values(members)}}),
    }
}
