//! Reading decoded records: attributes whose types vary, ids as keys, and times.

use std::borrow::Cow;

use serde_json::json;
use spanwatch_model::{Key, Role, Time};

use super::proto::{AnyValue, KeyValue, LogRecord, STATUS_ERROR, Span, Value};
use crate::wire::json::{Raw, parse_integer, parse_time, text};

/// Producers write numbers and booleans as strings as often as not, so each getter takes both.
pub trait Attributes {
    fn value(&self, key: &str) -> Option<&Value>;

    fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    /// A value of any type as text.
    fn str(&self, key: &str) -> Option<Cow<'_, str>> {
        self.value(key).map(Value::text)
    }

    /// Like [`Attributes::str`], but empty when it is missing.
    fn text(&self, key: &str) -> Cow<'_, str> {
        self.str(key).unwrap_or_default()
    }

    fn is(&self, key: &str, text: &str) -> bool {
        matches!(self.value(key), Some(Value::Text(own)) if own == text)
    }

    fn u64(&self, key: &str) -> Option<u64> {
        match self.value(key)? {
            Value::Int(number) => (*number).try_into().ok(),
            other => parse_integer(&other.text())?.try_into().ok(),
        }
    }

    fn f64(&self, key: &str) -> Option<f64> {
        match self.value(key)? {
            Value::Double(number) => Some(*number),
            other => other.text().parse().ok(),
        }
    }

    fn bool(&self, key: &str) -> Option<bool> {
        match self.value(key)? {
            Value::Bool(value) => Some(*value),
            other => other.text().to_ascii_lowercase().parse().ok(),
        }
    }

    /// The key for an id that this attribute holds.
    fn key(&self, role: Role, key: &str) -> Option<Key> {
        self.str(key).filter(|id| !id.is_empty()).map(|id| Key::new(role, id.as_bytes()))
    }
}

impl Attributes for [KeyValue] {
    /// The last one wins where a key is repeated.
    fn value(&self, key: &str) -> Option<&Value> {
        self.iter().rfind(|attribute| attribute.key == key)?.value.as_ref()?.value.as_ref()
    }
}

pub fn time(nanos: u64) -> Option<Time> {
    Time::from_nanos(nanos.try_into().ok()?)
}

fn is_set(id: &[u8]) -> bool {
    id.iter().any(|&byte| byte != 0)
}

pub fn span_key(trace_id: &[u8], span_id: &[u8]) -> Option<Key> {
    is_set(span_id).then(|| Key::new(Role::Span, trace_id).and(span_id))
}

/// The keys of the trace and the span that a transcript names, in hex.
pub fn span_in(trace_id: Raw<'_>, span_id: Raw<'_>) -> Option<(Key, Key)> {
    let trace = hex::decode(&*trace_id.text()).ok()?;
    let span = hex::decode(&*span_id.text()).ok()?;
    if !is_set(&trace) {
        return None;
    }
    Some((Key::new(Role::Trace, &trace), span_key(&trace, &span)?))
}

impl Value {
    /// A string as it is, and anything else as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Value::Text(bytes) => text(bytes),
            other => other.to_json().to_string().into(),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Value::Text(bytes) => text(bytes).into(),
            Value::Bool(value) => (*value).into(),
            Value::Int(number) => (*number).into(),
            Value::Double(number) => (*number).into(),
            Value::List(list) => list.values.iter().map(|item| any_to_json(Some(item))).collect(),
            Value::Map(map) => attributes_to_json(&map.values),
            Value::Binary(bytes) => format!("[{} bytes]", bytes.len()).into(),
        }
    }
}

fn any_to_json(value: Option<&AnyValue>) -> serde_json::Value {
    value.and_then(|any| any.value.as_ref()).map(Value::to_json).unwrap_or_default()
}

pub fn attributes_to_json(attributes: &[KeyValue]) -> serde_json::Value {
    attributes
        .iter()
        .map(|attribute| (text(&attribute.key), any_to_json(attribute.value.as_ref())))
        .collect()
}

impl Span {
    pub fn name(&self) -> Cow<'_, str> {
        text(&self.name)
    }

    pub fn key(&self) -> Key {
        Key::new(Role::Span, &self.trace_id).and(&self.span_id)
    }

    pub fn parent(&self) -> Option<Key> {
        span_key(&self.trace_id, &self.parent_span_id)
    }

    pub fn trace(&self) -> Key {
        Key::new(Role::Trace, &self.trace_id)
    }

    pub fn start(&self) -> Option<Time> {
        time(self.start_time_unix_nano)
    }

    pub fn end(&self) -> Option<Time> {
        time(self.end_time_unix_nano)
    }

    pub fn has_failed(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.code == STATUS_ERROR)
    }

    /// The attributes of the last event with this name.
    pub fn event(&self, name: &str) -> Option<&[KeyValue]> {
        self.events.iter().rfind(|event| event.name == name).map(|event| &event.attributes[..])
    }

    pub fn status_message(&self) -> Cow<'_, str> {
        self.status.as_ref().map(|status| text(&status.message)).unwrap_or_default()
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        let events = self.events.iter().map(|event| {
            json!({
                "name": text(&event.name),
                "timeUnixNano": event.time_unix_nano,
                "attributes": attributes_to_json(&event.attributes),
            })
        });
        let status = self
            .status
            .as_ref()
            .map(|status| json!({"code": status.code, "message": text(&status.message)}));
        json!({
            "name": self.name(),
            "traceId": hex::encode(&self.trace_id),
            "spanId": hex::encode(&self.span_id),
            "parentSpanId": hex::encode(&self.parent_span_id),
            "startTimeUnixNano": self.start_time_unix_nano,
            "endTimeUnixNano": self.end_time_unix_nano,
            "status": status,
            "attributes": attributes_to_json(&self.attributes),
            "droppedAttributesCount": self.dropped_attributes_count,
            "events": events.collect::<Vec<_>>(),
        })
    }
}

impl LogRecord {
    pub fn name(&self) -> Cow<'_, str> {
        self.attributes.str("event.name").unwrap_or_else(|| text(&self.event_name))
    }

    pub fn body(&self) -> Option<&Value> {
        self.body.as_ref()?.value.as_ref()
    }

    /// None if it has no time at all, which leaves its arrival.
    pub fn time(&self) -> Option<Time> {
        let stamped = || parse_time(&self.attributes.str("event.timestamp")?);
        time(self.time_unix_nano).or_else(stamped).or(time(self.observed_time_unix_nano))
    }

    /// Log records have no id, so one that is sent again is known by its content.
    pub fn key(&self) -> Key {
        Key::new(Role::Record, prost::Message::encode_to_vec(self))
    }

    pub fn span(&self) -> Option<Key> {
        span_key(&self.trace_id, &self.span_id)
    }

    pub fn trace(&self) -> Option<Key> {
        is_set(&self.trace_id).then(|| Key::new(Role::Trace, &self.trace_id))
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        json!({
            "eventName": self.name(),
            "traceId": hex::encode(&self.trace_id),
            "spanId": hex::encode(&self.span_id),
            "timeUnixNano": self.time().map(Time::nanos),
            "body": any_to_json(self.body.as_ref()),
            "attributes": attributes_to_json(&self.attributes),
        })
    }
}
