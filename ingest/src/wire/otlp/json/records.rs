//! Spans, log records and metrics.

use base64::Engine;
use bytes::Bytes;
use spanwatch_model::Signal;

use super::values::Source;
use crate::wire::json::{self, Invalid, Object, Parser, Raw};
use crate::wire::otlp::{Record, proto};

impl Source<'_> {
    /// All the bytes as one record.
    pub fn decode(self, signal: Signal) -> Option<Record> {
        let json = json::text(self.0);
        let mut parser = Parser::new(&json);
        let record = self.record(signal, &mut parser).ok()?;
        parser.finish().ok()?;
        Some(record)
    }

    pub(super) fn record(self, signal: Signal, parser: &mut Parser<'_>) -> Result<Record, Invalid> {
        Ok(match signal {
            Signal::Traces => Record::Span(self.span(parser)?),
            Signal::Logs => Record::Log(self.log(parser)?),
            Signal::Metrics => Record::Metric(self.metric(&parser.read()?)),
        })
    }

    fn span(self, parser: &mut Parser<'_>) -> Result<proto::Span, Invalid> {
        let mut span = proto::Span { status: Some(Default::default()), ..Default::default() };
        parser.members(|key, parser| {
            match &*key {
                "traceId" | "trace_id" => span.trace_id = id(parser.raw()?),
                "spanId" | "span_id" => span.span_id = id(parser.raw()?),
                "parentSpanId" | "parent_span_id" => span.parent_span_id = id(parser.raw()?),
                "name" => span.name = self.string(parser.raw()?),
                "startTimeUnixNano" | "start_time_unix_nano" => {
                    span.start_time_unix_nano = nanos(parser.raw()?);
                }
                "endTimeUnixNano" | "end_time_unix_nano" => {
                    span.end_time_unix_nano = nanos(parser.raw()?);
                }
                "attributes" => span.attributes = self.attributes(parser, 0)?,
                "droppedAttributesCount" | "dropped_attributes_count" => {
                    span.dropped_attributes_count = parser.raw()?.u64().unwrap_or(0) as u32;
                }
                "events" => parser.items_if_list(|parser| {
                    span.events.push(self.event(parser)?);
                    Ok(())
                })?,
                "links" => span.links = parser.raw()?.items().into_iter().map(link).collect(),
                "status" => span.status = Some(self.status(&parser.raw()?.object())),
                _ => parser.pass()?,
            }
            Ok(())
        })?;
        Ok(span)
    }

    fn event(self, parser: &mut Parser<'_>) -> Result<proto::Event, Invalid> {
        let mut event = proto::Event::default();
        parser.members_if_object(|key, parser| {
            match &*key {
                "timeUnixNano" | "time_unix_nano" => event.time_unix_nano = nanos(parser.raw()?),
                "name" => event.name = self.string(parser.raw()?),
                "attributes" => event.attributes = self.attributes(parser, 0)?,
                _ => parser.pass()?,
            }
            Ok(())
        })?;
        Ok(event)
    }

    fn status(self, status: &Object<'_>) -> proto::Status {
        let code = status.get("code");
        let code = if code.text().to_ascii_uppercase().ends_with("ERROR") {
            proto::STATUS_ERROR
        } else {
            code.i64().unwrap_or(0) as i32
        };
        proto::Status { message: self.string(status.get("message")), code }
    }

    fn log(self, parser: &mut Parser<'_>) -> Result<proto::LogRecord, Invalid> {
        let mut log = proto::LogRecord { body: Some(Default::default()), ..Default::default() };
        parser.members(|key, parser| {
            match &*key {
                "timeUnixNano" | "time_unix_nano" => log.time_unix_nano = nanos(parser.raw()?),
                "observedTimeUnixNano" | "observed_time_unix_nano" => {
                    log.observed_time_unix_nano = nanos(parser.raw()?);
                }
                "severityNumber" | "severity_number" => {
                    log.severity_number = severity(parser.raw()?)
                }
                "body" => log.body = Some(self.any(parser, 0)?),
                "attributes" => log.attributes = self.attributes(parser, 0)?,
                "traceId" | "trace_id" => log.trace_id = id(parser.raw()?),
                "spanId" | "span_id" => log.span_id = id(parser.raw()?),
                "eventName" | "event_name" | "name" => log.event_name = self.string(parser.raw()?),
                _ => parser.pass()?,
            }
            Ok(())
        })?;
        Ok(log)
    }

    fn metric(self, metric: &Object<'_>) -> proto::Metric {
        let sum = metric.get("sum").object();
        let temporality = sum.get("aggregationTemporality").or(sum.get("aggregation_temporality"));
        let cumulative = temporality.i64() == Some(proto::CUMULATIVE.into())
            || temporality.text().ends_with("CUMULATIVE");
        let points = sum.get("dataPoints").or(sum.get("data_points")).items();
        let sum = proto::Sum {
            data_points: points.into_iter().map(|point| self.point(&point.object())).collect(),
            aggregation_temporality: if cumulative { proto::CUMULATIVE } else { proto::DELTA },
        };
        proto::Metric { name: self.string(metric.get("name")), sum: Some(sum) }
    }

    fn point(self, point: &Object<'_>) -> proto::DataPoint {
        let either = |camel, snake| point.get(camel).or(point.get(snake));
        proto::DataPoint {
            start_time_unix_nano: nanos(either("startTimeUnixNano", "start_time_unix_nano")),
            time_unix_nano: nanos(either("timeUnixNano", "time_unix_nano")),
            as_double: either("asDouble", "as_double").or(either("asInt", "as_int")).f64(),
            as_int: None,
            attributes: self.attributes_in(point.get("attributes"), 0),
        }
    }
}

fn link(link: Raw<'_>) -> proto::Link {
    let link = link.object();
    proto::Link {
        trace_id: id(link.get("traceId").or(link.get("trace_id"))),
        span_id: id(link.get("spanId").or(link.get("span_id"))),
    }
}

/// A number, or a name such as `SEVERITY_NUMBER_WARN2`. Each level has four numbers.
fn severity(value: Raw<'_>) -> i32 {
    let text = value.text();
    let name = text.trim_start_matches("SEVERITY_NUMBER_");
    let levels = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];
    for (below, level) in (0..).step_by(4).zip(levels) {
        if let Some(step) = name.strip_prefix(level) {
            return below + i32::from(step.parse::<u8>().unwrap_or(1));
        }
    }
    value.i64().unwrap_or(0) as i32
}

fn nanos(value: Raw<'_>) -> u64 {
    value.u64().unwrap_or(0)
}

fn id(value: Raw<'_>) -> Bytes {
    let id = value.text();
    let mut bytes = vec![0; id.len() / 2];
    if hex::decode_to_slice(&*id, &mut bytes).is_ok() {
        return bytes.into();
    }
    base64::prelude::BASE64_STANDARD.decode(&*id).unwrap_or_else(|_| id.as_bytes().to_vec()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_severity_is_a_number_or_its_name() {
        let names =
            [("TRACE", 1), ("WARN2", 14), ("ERROR", 17), ("FATAL4", 24), ("UNSPECIFIED", 0)];
        for (name, number) in names {
            for json in [format!(r#""SEVERITY_NUMBER_{name}""#), number.to_string()] {
                let record = Bytes::from(format!(r#"{{"severityNumber": {json}}}"#));
                let Some(Record::Log(log)) = Source(&record).decode(Signal::Logs) else {
                    panic!("{json} is not read");
                };
                assert_eq!(log.severity_number, number, "{json}");
            }
        }
    }
}
