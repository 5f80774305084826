//! OTLP requests and their records, in protobuf or JSON.

mod exception;
mod json;
pub mod proto;
mod value;

use bytes::Bytes;
use prost::Message;
use spanwatch_model::{Encoding, Key, Role, Signal};

pub use exception::Exception;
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
    /// What all the processes of one service have in common.
    pub service: Key,
}

/// A request whose records are still encoded, so that a bad one costs only itself.
pub struct Request {
    pub wire: Wire,
    pub groups: Vec<Group>,
}

/// The records of one signal from one library.
pub struct Group {
    pub signal: Signal,
    pub scope: Scope,
    pub records: Vec<Bytes>,
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Protobuf(#[from] prost::DecodeError),
}

pub enum Record {
    Span(Span),
    Log(LogRecord),
    Metric(Metric),
}

impl Request {
    /// JSON names its own signals. Protobuf needs `signal`.
    pub fn decode(
        signal: Option<Signal>,
        wire: Wire,
        body: &Bytes,
    ) -> Result<Request, DecodeError> {
        let resources = match wire {
            Wire::Json => json::request(body)?,
            Wire::Protobuf => {
                let signal = signal.unwrap_or(Signal::Traces);
                let request = proto::Request::decode(body.clone())?;
                request.resources.into_iter().map(|resource| (signal, resource)).collect()
            }
        };
        let mut groups = Vec::new();
        for (signal, group) in resources {
            let resource = group.resource.unwrap_or_default().attributes;
            for library in group.scopes {
                let scope = Scope::new(&resource, library.scope);
                groups.push(Group { signal, scope, records: library.records });
            }
        }
        Ok(Request { wire, groups })
    }
}

impl Scope {
    fn new(resource: &[KeyValue], library: Option<proto::Library>) -> Scope {
        let mut process = Key::new(Role::Session, "process");
        for attribute in ["service.name", "service.instance.id", "host.name", "process.pid"] {
            process = process.and(resource.text(attribute).as_bytes());
        }
        let mut service = Key::new(Role::Session, "service");
        for attribute in ["service.namespace", "service.name"] {
            service = service.and(resource.text(attribute).as_bytes());
        }
        let library = library.unwrap_or_default();
        Scope {
            resource: resource.to_vec(),
            name: String::from_utf8_lossy(&library.name).into_owned(),
            version: String::from_utf8_lossy(&library.version).into_owned(),
            process,
            service,
        }
    }
}

impl Record {
    pub fn trace(&self) -> Option<Key> {
        match self {
            Record::Span(span) => Some(span.trace()),
            Record::Log(log) => log.trace(),
            Record::Metric(_) => None,
        }
    }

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
