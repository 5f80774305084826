//! OTLP/JSON into the same structs as protobuf. It takes what real exporters write, legal or not:
//! numbers as strings, enum names, base64 ids, `null`, snake case and Tempo's older key names.

use std::borrow::Cow;

use base64::Engine;
use bytes::Bytes;
use spanwatch_model::Signal;

use super::proto::Value;
use super::{DecodeError, proto, weight};
use crate::wire::json::{self, Blocks, Nested, Object, Raw, Text, record, text};

const ENVELOPES: [&str; 7] = [
    "resourceSpans",
    "resourceLogs",
    "resourceMetrics",
    "resource_spans",
    "resource_logs",
    "resource_metrics",
    "batches",
];
const LARGEST_DEPTH: usize = 64;

pub fn is_request(members: &Object<'_>) -> bool {
    ENVELOPES.iter().any(|key| members.has(key))
}

record! {
    struct Request<'a> {
        resource_spans: Option<Vec<ResourceGroup<'a>>> =
            "resourceSpans" | "resource_spans" | "batches",
        resource_logs: Option<Vec<ResourceGroup<'a>>> = "resourceLogs" | "resource_logs",
        resource_metrics: Option<Vec<ResourceGroup<'a>>> = "resourceMetrics" | "resource_metrics",
    }
}

record! {
    struct ResourceGroup<'a> {
        resource: Raw<'a> = "resource",
        scopes: Option<Vec<ScopeGroup<'a>>> = "scopeSpans" | "scopeLogs" | "scopeMetrics"
            | "scope_spans" | "scope_logs" | "scope_metrics" | "instrumentationLibrarySpans",
    }
}

record! {
    struct ScopeGroup<'a> {
        scope: Raw<'a> = "scope" | "instrumentationLibrary",
        records: Option<Vec<Raw<'a>>> = "spans" | "logRecords" | "log_records" | "metrics",
    }
}

record! {
    /// The fields of spans, events, links, log records and data points, which overlap more than
    /// they differ.
    struct Record<'a> {
        trace_id: Raw<'a> = "traceId" | "trace_id",
        span_id: Raw<'a> = "spanId" | "span_id",
        parent_span_id: Raw<'a> = "parentSpanId" | "parent_span_id",
        name: Raw<'a> = "name" | "eventName" | "event_name",
        start_time_unix_nano: Raw<'a> = "startTimeUnixNano" | "start_time_unix_nano",
        time_unix_nano: Raw<'a> =
            "timeUnixNano" | "time_unix_nano" | "endTimeUnixNano" | "end_time_unix_nano",
        observed_time_unix_nano: Raw<'a> = "observedTimeUnixNano" | "observed_time_unix_nano",
        severity_number: Raw<'a> = "severityNumber" | "severity_number",
        attributes: Blocks<'a, KeyValue<'a>> = "attributes",
        dropped_attributes_count: Raw<'a> = "droppedAttributesCount" | "dropped_attributes_count",
        events: Blocks<'a, Record<'a>> = "events",
        links: Blocks<'a, Record<'a>> = "links",
        status: Raw<'a> = "status",
        body: Nested<AnyValue<'a>> = "body",
        as_double: Raw<'a> = "asDouble" | "as_double" | "asInt" | "as_int",
    }
}

record! {
    struct KeyValue<'a> {
        key: Cow<'a, str> = "key",
        value: Nested<AnyValue<'a>> = "value",
    }
}

record! {
    struct AnyValue<'a> {
        string_value: Text<'a> = "stringValue" | "string_value",
        int_value: Raw<'a> = "intValue" | "int_value",
        bool_value: Raw<'a> = "boolValue" | "bool_value",
        double_value: Raw<'a> = "doubleValue" | "double_value",
        array_value: Raw<'a> = "arrayValue" | "array_value",
        kvlist_value: Raw<'a> = "kvlistValue" | "kvlist_value",
        bytes_value: Raw<'a> = "bytesValue" | "bytes_value",
    }
}

/// The bytes being read. Text without escapes is shared with them, which also lets its place on
/// disk be found.
#[derive(Clone, Copy)]
struct Source<'a>(&'a Bytes);

/// Fails if its resources have more than `limit` values.
pub fn request(
    body: &Bytes,
    limit: usize,
) -> Result<Vec<(Signal, proto::ResourceGroup)>, DecodeError> {
    if body.is_empty() {
        return Ok(Vec::new());
    }
    let json = text(body);
    if !json.trim_start().starts_with('{') {
        return Err(DecodeError::Json(serde::de::Error::custom("expected a JSON object")));
    }
    let request: Request<'_> = json::read(&json)?;
    let source = Source(body);
    let scope_group = |group: ScopeGroup<'_>| proto::ScopeGroup {
        scope: Some(proto::Library {
            name: source.string(group.scope.get("name")),
            version: source.string(group.scope.get("version")),
        }),
        records: group
            .records
            .iter()
            .flatten()
            .map(|record| source.share(record.json().unwrap_or_default()))
            .collect(),
    };
    let resource_group = |group: ResourceGroup<'_>| proto::ResourceGroup {
        resource: Some(proto::Resource {
            attributes: source
                .attributes(&group.resource.get("attributes").read().unwrap_or_default(), 0),
        }),
        scopes: group.scopes.into_iter().flatten().map(scope_group).collect(),
    };
    let signals = [
        (Signal::Traces, request.resource_spans),
        (Signal::Logs, request.resource_logs),
        (Signal::Metrics, request.resource_metrics),
    ];
    let mut all = Vec::new();
    let mut values = 0;
    for (signal, groups) in signals {
        for group in groups.unwrap_or_default() {
            values += weight::of_json(group.resource.json().unwrap_or_default().as_bytes());
            if values > limit {
                return Err(DecodeError::TooMany(limit));
            }
            all.push((signal, resource_group(group)));
        }
    }
    Ok(all)
}

pub fn span(bytes: &Bytes) -> Option<proto::Span> {
    let source = Source(bytes);
    let json = text(bytes);
    let record: Record<'_> = json::read(&json).ok()?;
    let event = |event: &Record<'_>| proto::Event {
        time_unix_nano: nanos(event.time_unix_nano),
        name: source.string(event.name),
        attributes: source.attributes(&event.attributes, 0),
    };
    let link =
        |link: &Record<'_>| proto::Link { trace_id: id(link.trace_id), span_id: id(link.span_id) };
    let status = record.status.object();
    let code = status.get("code");
    let code = if code.text().to_ascii_uppercase().ends_with("ERROR") {
        proto::STATUS_ERROR
    } else {
        code.i64().unwrap_or(0) as i32
    };
    Some(proto::Span {
        trace_id: id(record.trace_id),
        span_id: id(record.span_id),
        parent_span_id: id(record.parent_span_id),
        name: source.string(record.name),
        start_time_unix_nano: nanos(record.start_time_unix_nano),
        end_time_unix_nano: nanos(record.time_unix_nano),
        attributes: source.attributes(&record.attributes, 0),
        dropped_attributes_count: record.dropped_attributes_count.u64().unwrap_or(0) as u32,
        events: record.events.iter().map(event).collect(),
        links: record.links.iter().map(link).collect(),
        status: Some(proto::Status { message: source.string(status.get("message")), code }),
    })
}

pub fn log(bytes: &Bytes) -> Option<proto::LogRecord> {
    let source = Source(bytes);
    let json = text(bytes);
    let record: Record<'_> = json::read(&json).ok()?;
    Some(proto::LogRecord {
        time_unix_nano: nanos(record.time_unix_nano),
        observed_time_unix_nano: nanos(record.observed_time_unix_nano),
        severity_number: record.severity_number.i64().unwrap_or(0) as i32,
        body: Some(source.any(&record.body, 0)),
        attributes: source.attributes(&record.attributes, 0),
        trace_id: id(record.trace_id),
        span_id: id(record.span_id),
        event_name: source.string(record.name),
    })
}

pub fn metric(bytes: &Bytes) -> Option<proto::Metric> {
    let source = Source(bytes);
    let json = text(bytes);
    let metric: Object<'_> = json::read(&json).ok()?;
    let sum = metric.get("sum").object();
    let point = |point: Record<'_>| proto::DataPoint {
        start_time_unix_nano: nanos(point.start_time_unix_nano),
        time_unix_nano: nanos(point.time_unix_nano),
        as_double: point.as_double.f64(),
        as_int: None,
        attributes: source.attributes(&point.attributes, 0),
    };
    let temporality = sum.get("aggregationTemporality").or(sum.get("aggregation_temporality"));
    let cumulative = temporality.i64() == Some(proto::CUMULATIVE.into())
        || temporality.text().ends_with("CUMULATIVE");
    let points = sum.get("dataPoints").or(sum.get("data_points")).items();
    let data_points = points.into_iter().filter_map(Raw::read).map(point).collect();
    let sum = proto::Sum {
        data_points,
        aggregation_temporality: if cumulative { proto::CUMULATIVE } else { proto::DELTA },
    };
    Some(proto::Metric { name: source.string(metric.get("name")), sum: Some(sum) })
}

fn nanos(value: Raw<'_>) -> u64 {
    value.u64().unwrap_or(0)
}

fn id(value: Raw<'_>) -> Bytes {
    let id = value.text();
    let decoded = hex::decode(&*id).or_else(|_| base64::prelude::BASE64_STANDARD.decode(&*id));
    decoded.unwrap_or_else(|_| id.as_bytes().to_vec()).into()
}

impl Source<'_> {
    fn share(self, text: &str) -> Bytes {
        if self.0.as_ptr_range().contains(&text.as_ptr()) {
            self.0.slice_ref(text.as_bytes())
        } else {
            Bytes::copy_from_slice(text.as_bytes())
        }
    }

    fn string(self, value: Raw<'_>) -> Bytes {
        self.share(&value.text())
    }

    fn attributes(
        self,
        attributes: &Blocks<'_, KeyValue<'_>>,
        depth: usize,
    ) -> Vec<proto::KeyValue> {
        let convert = |pair: &KeyValue<'_>| proto::KeyValue {
            key: self.share(&pair.key),
            value: Some(self.any(&pair.value, depth)),
        };
        attributes.iter().map(convert).collect()
    }

    fn any(self, any: &AnyValue<'_>, depth: usize) -> proto::AnyValue {
        let value = if let Some(text) = &any.string_value.0 {
            Some(Value::Text(self.share(text)))
        } else if let Some(number) = any.int_value.i64() {
            Some(Value::Int(number))
        } else if any.array_value.exists() && depth < LARGEST_DEPTH {
            let items: Blocks<'_, AnyValue<'_>> =
                any.array_value.get("values").read().unwrap_or_default();
            Some(Value::List(proto::List {
                values: items.iter().map(|item| self.any(item, depth + 1)).collect(),
            }))
        } else if any.kvlist_value.exists() && depth < LARGEST_DEPTH {
            let pairs = any.kvlist_value.get("values").read().unwrap_or_default();
            Some(Value::Map(proto::Map { values: self.attributes(&pairs, depth + 1) }))
        } else if let Some(value) = any.bool_value.bool() {
            Some(Value::Bool(value))
        } else if let Some(number) = any.double_value.f64() {
            Some(Value::Double(number))
        } else if let Some(encoded) = any.bytes_value.str() {
            let decoded = base64::prelude::BASE64_STANDARD.decode(&*encoded);
            decoded.ok().map(|bytes| Value::Binary(bytes.into()))
        } else {
            None
        };
        proto::AnyValue { value }
    }
}
