//! OTLP requests and their records, in protobuf or JSON.

mod json;
pub mod proto;
mod value;

use bytes::Bytes;
use prost::Message;
use spanwatch_model::{Encoding, Key, Role, Signal};

pub use json::is_request;
pub use proto::{KeyValue, LogRecord, Metric, Span};
pub use value::{Attributes, attributes_to_json, span_in, time};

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
    pub wire: Wire,
    pub groups: Vec<(Signal, Scope, Vec<Bytes>)>,
}

pub enum Record {
    Span(Span),
    Log(LogRecord),
    Metric(Metric),
}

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

impl Record {
    pub fn decode(signal: Signal, wire: Wire, bytes: &Bytes) -> Option<Record> {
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

/// A protobuf record as JSON for people to read.
pub fn describe(encoding: Encoding, record: Bytes) -> Option<String> {
    let json = match encoding {
        Encoding::ProtobufSpan => Span::decode(record).map(|span| span.to_json()),
        _ => LogRecord::decode(record).map(|log| log.to_json()),
    };
    Some(json.ok()?.to_string())
}
