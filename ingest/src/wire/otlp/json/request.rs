//! A request's resources and libraries, and where its records lie.

use bytes::Bytes;
use spanwatch_model::Signal;

use super::values::Source;
use crate::wire::json::{self, Invalid, Object, Parser, Raw};
use crate::wire::otlp::{DecodeError, Group, Record, Scope, proto, weight};

/// A request with at most this many values has its records decoded in the same pass. Exporters'
/// usual batch of 512 spans has about 60,000.
const MOST_IN_ONE_PASS: usize = weight::MOST_VALUES / 2;

#[derive(Clone, Copy, PartialEq)]
enum Records {
    Decoded,
    OnlyFound,
}

struct ResourceGroup<'a> {
    signal: Signal,
    resource: Raw<'a>,
    libraries: Vec<LibraryGroup<'a>>,
}

#[derive(Default)]
struct LibraryGroup<'a> {
    library: Raw<'a>,
    records: Vec<Bytes>,
    decoded: Vec<Record>,
}

struct Reader<'a> {
    source: Source<'a>,
    records: Records,
}

pub fn is_request(members: &Object<'_>) -> bool {
    members.0.iter().any(|(key, value)| signal_of(key).is_some() && value.exists())
}

/// Fails if its resources have more than `limit` values.
pub fn request(body: &Bytes, limit: usize) -> Result<Vec<Group>, DecodeError> {
    if body.is_empty() {
        return Ok(Vec::new());
    }
    let json = json::text(body);
    if !json.trim_start().starts_with('{') {
        return Err(DecodeError::Json(serde::de::Error::custom("expected a JSON object")));
    }
    let source = Source(body);
    let read = |records| Reader { source, records }.request(&json);
    // A damaged record spoils the one pass. In two passes it costs only itself.
    let resources = if weight::separators(body) <= MOST_IN_ONE_PASS {
        read(Records::Decoded).or_else(|Invalid| read(Records::OnlyFound))
    } else {
        read(Records::OnlyFound)
    };
    let resources = resources.map_err(|Invalid| json::why_invalid(&json))?;

    let mut groups = Vec::new();
    let mut values = 0;
    for ResourceGroup { signal, resource, libraries } in resources {
        values += weight::of_json(resource.json().unwrap_or_default().as_bytes());
        if values > limit {
            return Err(DecodeError::TooMany(limit));
        }
        let of_resource = Scope::of_resource(source.attributes_in(resource.get("attributes"), 0));
        for LibraryGroup { library, records, decoded } in libraries {
            if records.is_empty() {
                continue;
            }
            let scope = of_resource.with_library(proto::Library {
                name: source.string(library.get("name")),
                version: source.string(library.get("version")),
            });
            groups.push(Group { signal, scope, records, decoded });
        }
    }
    Ok(groups)
}

fn signal_of(key: &str) -> Option<Signal> {
    match key {
        "resourceSpans" | "resource_spans" | "batches" => Some(Signal::Traces),
        "resourceLogs" | "resource_logs" => Some(Signal::Logs),
        "resourceMetrics" | "resource_metrics" => Some(Signal::Metrics),
        _ => None,
    }
}

impl Reader<'_> {
    fn request<'a>(&self, json: &'a str) -> Result<Vec<ResourceGroup<'a>>, Invalid> {
        let mut resources = Vec::new();
        let mut parser = Parser::new(json);
        parser.members(|key, parser| {
            let Some(signal) = signal_of(&key) else { return parser.pass() };
            parser.items_or_null(|parser| {
                resources.push(self.resource(signal, parser)?);
                Ok(())
            })
        })?;
        parser.finish()?;
        Ok(resources)
    }

    fn resource<'a>(
        &self,
        signal: Signal,
        parser: &mut Parser<'a>,
    ) -> Result<ResourceGroup<'a>, Invalid> {
        let mut group = ResourceGroup { signal, resource: Raw::default(), libraries: Vec::new() };
        parser.members(|key, parser| {
            match &*key {
                "resource" => group.resource = parser.raw()?,
                "scopeSpans"
                | "scopeLogs"
                | "scopeMetrics"
                | "scope_spans"
                | "scope_logs"
                | "scope_metrics"
                | "instrumentationLibrarySpans" => {
                    parser.items_or_null(|parser| {
                        group.libraries.push(self.library(signal, parser)?);
                        Ok(())
                    })?;
                }
                _ => parser.pass()?,
            }
            Ok(())
        })?;
        Ok(group)
    }

    fn library<'a>(
        &self,
        signal: Signal,
        parser: &mut Parser<'a>,
    ) -> Result<LibraryGroup<'a>, Invalid> {
        let mut group = LibraryGroup::default();
        parser.members(|key, parser| {
            match &*key {
                "scope" | "instrumentationLibrary" => group.library = parser.raw()?,
                "spans" | "logRecords" | "log_records" | "metrics" => {
                    parser.items_or_null(|parser| self.add_record(signal, parser, &mut group))?;
                }
                _ => parser.pass()?,
            }
            Ok(())
        })?;
        Ok(group)
    }

    fn add_record(
        &self,
        signal: Signal,
        parser: &mut Parser<'_>,
        group: &mut LibraryGroup<'_>,
    ) -> Result<(), Invalid> {
        if self.records == Records::OnlyFound {
            group.records.push(self.source.share(parser.skip()?));
            return Ok(());
        }
        let (json, record) = parser.with_text(|parser| self.source.record(signal, parser))?;
        if !record.is_sound() {
            return Err(Invalid);
        }
        group.records.push(self.source.share(json));
        group.decoded.push(record);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::otlp::{Attributes, Wire};

    /// The `text` of each span, or None for a damaged one. One pass and two must agree.
    fn check(spans: &[&str], expected: &[Option<&str>]) {
        let spans = spans.join(" , ");
        let body = format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[ {spans} ]}}]}}]}}"#);
        let groups = request(&body.into(), usize::MAX).unwrap();
        let Group { records, decoded, .. } = &groups[0];
        let text = |record: &Record| match record {
            Record::Span(span) => span.attributes.text("text").into_owned(),
            _ => panic!("not a span"),
        };
        let mut texts = Vec::new();
        for bytes in records {
            texts.push(Record::decode(Signal::Traces, Wire::Json, bytes).as_ref().map(text));
        }
        assert_eq!(Vec::from_iter(texts.iter().map(Option::as_deref)), expected);
        if expected.contains(&None) {
            assert!(decoded.is_empty());
        } else {
            assert_eq!(Vec::from_iter(decoded.iter().map(text).map(Some)), texts);
        }
    }

    fn span(value: &str) -> String {
        format!(r#"{{"spanId":"01","attributes":[{{"value":{value},"key":"text"}}]}}"#)
    }

    #[test]
    fn half_an_emoji_does_not_move_the_records_after_it() {
        let spans = [span(r#"{"stringValue":"a\ud83d"}"#), span(r#"{"stringValue":"b"}"#)];
        check(&[&spans[0], &spans[1]], &[Some("a\u{fffd}"), Some("b")]);
    }

    #[test]
    fn kinds_of_value_that_are_null_are_not_the_value() {
        check(&[&span(r#"{"stringValue":null,"intValue":"7","arrayValue":null}"#)], &[Some("7")]);
    }

    #[test]
    fn a_damaged_record_costs_only_itself() {
        let sound = span(r#"{"boolValue":true}"#);
        for damaged in ["7", "null", "{}", r#"{"spanId":"02","attributes":[{"key":1}]}"#] {
            check(&[&sound, damaged, &sound], &[Some("true"), None, Some("true")]);
        }
    }
}
