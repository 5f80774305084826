//! OTLP requests, in protobuf or JSON, from the network or a file: decoded, and handed record by
//! record to a producer.

mod json;
pub mod plain;
pub mod proto;
mod value;

use bytes::Bytes;
use prost::Message;
use rayon::prelude::*;
use spanwatch_model::{Encoding, Key, Role, Signal};

pub use proto::{KeyValue, LogRecord, Metric, Span};
pub use value::{Attributes, attributes_to_json, span_in, time};

use crate::registry::{OTLP_PRODUCERS, Reader, RecordFormat};
use crate::sink::Sink;

/// OTLP/JSON in a file, as the Collector's file exporter writes it.
pub static FILE: RecordFormat = RecordFormat {
    recognises: json::is_request,
    reader: |_| Box::new(Readers::default()),
    can_start_at: None,
};

/// Decoded records are several times their encoded size, so a large request is taken in parts.
const DECODED_AT_ONCE: usize = 1024;
const WORTH_A_THREAD: usize = 32;

/// Reads one producer's telemetry. Each method returns whether the record was its own.
pub trait Producer: Send {
    fn span(&mut self, _scope: &Scope, _span: &Span, _out: &mut Sink<'_>) -> bool {
        false
    }

    fn log(&mut self, _scope: &Scope, _log: &LogRecord, _out: &mut Sink<'_>) -> bool {
        false
    }

    fn metric(&mut self, _scope: &Scope, _metric: &Metric, _out: &mut Sink<'_>) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Protobuf,
    Json,
}

/// The process and library that a group of records came from.
pub struct Scope {
    pub resource: Vec<KeyValue>,
    pub name: String,
    pub version: String,
    /// Addresses the session that stands for this process.
    pub process: Key,
}

/// A request whose records are still encoded, so that a bad one costs only itself.
pub struct Request {
    wire: Wire,
    groups: Vec<(Signal, Scope, Vec<Bytes>)>,
}

enum Record {
    Span(Span),
    Log(LogRecord),
    Metric(Metric),
}

/// Every producer's reader, with the state that it keeps between requests.
pub struct Readers(Vec<Box<dyn Producer>>);

impl Request {
    /// JSON names its own signals. Protobuf needs `signal`.
    pub fn decode(signal: Option<Signal>, wire: Wire, body: &Bytes) -> Result<Request, String> {
        let resources = match wire {
            Wire::Json => json::request(body).map_err(|error| error.to_string())?,
            Wire::Protobuf => {
                let request =
                    proto::Request::decode(body.clone()).map_err(|error| error.to_string())?;
                request
                    .resources
                    .into_iter()
                    .map(|resource| (signal.unwrap_or(Signal::Traces), resource))
                    .collect()
            }
        };
        let mut groups = Vec::new();
        for (signal, group) in resources {
            let resource = group.resource.unwrap_or_default().attributes;
            groups.extend(
                group
                    .scopes
                    .into_iter()
                    .map(|group| (signal, Scope::new(&resource, group.scope), group.records)),
            );
        }
        Ok(Request { wire, groups })
    }
}

impl Scope {
    fn new(resource: &[KeyValue], library: Option<proto::Library>) -> Scope {
        let identity = ["service.name", "service.instance.id", "host.name", "process.pid"]
            .map(|key| resource.text(key));
        let process = identity
            .iter()
            .fold(Key::new(Role::Session, "process"), |key, part| key.and(part.as_bytes()));
        let library = library.unwrap_or_default();
        let [name, version] =
            [library.name, library.version].map(|text| String::from_utf8_lossy(&text).into_owned());
        Scope { resource: resource.to_vec(), name, version, process }
    }
}

impl Default for Readers {
    fn default() -> Readers {
        Readers(OTLP_PRODUCERS.iter().map(|producer| producer()).collect())
    }
}

impl Readers {
    /// Returns how many records the request held.
    pub fn read(&mut self, request: Request, out: &mut Sink<'_>) -> u64 {
        let mut count = 0;
        for (signal, scope, records) in request.groups {
            count += records.len() as u64;
            for batch in records.chunks(DECODED_AT_ONCE) {
                let decoding = batch.par_iter().with_min_len(WORTH_A_THREAD);
                let decoded: Vec<_> =
                    decoding.map(|bytes| Record::decode(signal, request.wire, bytes)).collect();
                for (bytes, record) in batch.iter().zip(decoded) {
                    let binary = if signal == Signal::Traces {
                        Encoding::ProtobufSpan
                    } else {
                        Encoding::ProtobufLog
                    };
                    out.begin_record(
                        bytes,
                        if request.wire == Wire::Json { Encoding::Json } else { binary },
                    );
                    match record {
                        Some(record) => self.read_record(&scope, &record, out),
                        None => out.damaged(format!(
                            "a record of the {} signal cannot be decoded",
                            signal.name()
                        )),
                    }
                }
            }
        }
        count
    }

    fn read_record(&mut self, scope: &Scope, record: &Record, out: &mut Sink<'_>) {
        let is_read = self.0.iter_mut().any(|producer| match record {
            Record::Span(span) => producer.span(scope, span, out),
            Record::Log(log) => producer.log(scope, log, out),
            Record::Metric(metric) => producer.metric(scope, metric, out),
        });
        match record {
            Record::Span(span) if !is_read => plain::span(scope, span, out),
            Record::Log(log) if !is_read => plain::log(scope, log, out),
            // Metrics repeat what spans and logs say, so those that nobody reads are no loss.
            _ => {}
        }
    }
}

impl Record {
    fn decode(signal: Signal, wire: Wire, bytes: &Bytes) -> Option<Record> {
        // Each string shares the record's reference count. On the request's own, the threads would
        // contend.
        let bytes = Bytes::from_owner(bytes.clone());
        match signal {
            Signal::Traces => decode(wire, bytes, json::span)
                .filter(|span| !span.span_id.is_empty())
                .map(Record::Span),
            Signal::Logs => decode(wire, bytes, json::log).map(Record::Log),
            Signal::Metrics => decode(wire, bytes, json::metric).map(Record::Metric),
        }
    }
}

fn decode<T: Message + Default>(
    wire: Wire,
    record: Bytes,
    from_json: fn(&Bytes) -> Option<T>,
) -> Option<T> {
    match wire {
        Wire::Protobuf => T::decode(record).ok(),
        Wire::Json => from_json(&record),
    }
}

impl Reader for Readers {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let body = Bytes::copy_from_slice(json.as_bytes());
        let request = Request::decode(None, Wire::Json, &body).map_err(serde::de::Error::custom)?;
        out.within(&body, out.position_of(json.as_bytes()), |out| self.read(request, out));
        Ok(())
    }
}

/// A protobuf record as JSON for people to read.
pub fn describe(encoding: Encoding, record: Bytes) -> Result<String, String> {
    let json = match encoding {
        Encoding::ProtobufSpan => Span::decode(record).map(|span| span.to_json()),
        _ => LogRecord::decode(record).map(|log| log.to_json()),
    };
    json.map(|json| json.to_string()).map_err(|_| crate::bodies::REWRITTEN.to_owned())
}
