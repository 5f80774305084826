//! OTLP requests and their records, in protobuf or JSON.

mod exception;
mod json;
pub mod proto;
mod value;
pub mod weight;

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use spanwatch_model::{Encoding, Key, Role, Signal};

pub use exception::Exception;
pub use json::is_request;
pub use proto::{KeyValue, LogRecord, Metric, Span};
pub use value::{Attributes, attributes_to_json, span_in, time};

/// Outside its records, a request may have this many values whatever its size.
pub const MOST_ENVELOPE_VALUES: usize = 1_000_000;
/// A file can hold a day's spans as one request, so there the limit grows with the bytes.
const FEWEST_BYTES_PER_VALUE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Protobuf,
    Json,
}

/// The process and library that a group of records came from.
#[derive(Clone)]
pub struct Scope {
    pub resource: Arc<[KeyValue]>,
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
    #[error("a request has more than {0} records, resources, scopes and attributes of theirs")]
    TooMany(usize),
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
        let limit = MOST_ENVELOPE_VALUES.max(body.len() / FEWEST_BYTES_PER_VALUE);
        Request::decode_within(limit, signal, wire, body)
    }

    /// Fails if there are more than `limit` values outside the records.
    pub fn decode_within(
        limit: usize,
        signal: Option<Signal>,
        wire: Wire,
        body: &Bytes,
    ) -> Result<Request, DecodeError> {
        if weight::is_envelope_over(limit, wire, body) {
            return Err(DecodeError::TooMany(limit));
        }
        let resources = match wire {
            Wire::Json => json::request(body, limit)?,
            Wire::Protobuf => {
                let signal = signal.unwrap_or(Signal::Traces);
                let request = proto::Request::decode(body.clone())?;
                request.resources.into_iter().map(|resource| (signal, resource)).collect()
            }
        };
        let mut groups = Vec::new();
        for (signal, group) in resources {
            let of_resource = Scope::of_resource(group.resource.unwrap_or_default().attributes);
            for library in group.scopes {
                if !library.records.is_empty() {
                    let scope = of_resource.with_library(library.scope.unwrap_or_default());
                    groups.push(Group { signal, scope, records: library.records });
                }
            }
        }
        Ok(Request { wire, groups })
    }

    pub fn records(&self) -> usize {
        self.groups.iter().map(|group| group.records.len()).sum()
    }
}

impl Scope {
    fn of_resource(resource: Vec<KeyValue>) -> Scope {
        let mut process = Key::new(Role::Session, "process");
        for attribute in ["service.name", "service.instance.id", "host.name", "process.pid"] {
            process = process.and(resource.text(attribute).as_bytes());
        }
        let mut service = Key::new(Role::Session, "service");
        for attribute in ["service.namespace", "service.name"] {
            service = service.and(resource.text(attribute).as_bytes());
        }
        let resource = resource.into();
        Scope { resource, name: String::new(), version: String::new(), process, service }
    }

    fn with_library(&self, library: proto::Library) -> Scope {
        Scope {
            name: String::from_utf8_lossy(&library.name).into_owned(),
            version: String::from_utf8_lossy(&library.version).into_owned(),
            ..self.clone()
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

    /// None if it is damaged, or has more than [`weight::MOST_VALUES`].
    pub fn decode(signal: Signal, wire: Wire, bytes: &Bytes) -> Option<Record> {
        if bytes.len() > weight::MOST_VALUES
            && weight::of_record(signal, wire, bytes) > weight::MOST_VALUES
        {
            return None;
        }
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
