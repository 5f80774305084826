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
/// A list of attributes starts with room for the usual ones, since growing it costs as much as
/// filling it.
const USUAL_MOST_ATTRIBUTES: usize = 48;
const USUAL_ATTRIBUTE_LEN: usize = 32;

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

impl Scope {
    /// For a record that is read again by itself.
    pub fn unknown() -> Scope {
        let nobody = Key::new(Role::Session, "");
        Scope {
            resource: Arc::default(),
            name: String::new(),
            version: String::new(),
            process: nobody,
            service: nobody,
        }
    }
}

/// A request whose records can be decoded one by one, so that a bad one costs only itself.
pub struct Request {
    pub wire: Wire,
    pub groups: Vec<Group>,
}

/// The records of one signal from one library.
pub struct Group {
    pub signal: Signal,
    pub scope: Scope,
    pub records: Vec<Bytes>,
    /// All of `records` if finding them has decoded them too, and else empty.
    decoded: Vec<Record>,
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
        let groups = match wire {
            Wire::Json => json::request(body, limit)?,
            Wire::Protobuf => protobuf_groups(signal.unwrap_or(Signal::Traces), body)?,
        };
        Ok(Request { wire, groups })
    }

    pub fn records(&self) -> usize {
        self.groups.iter().map(|group| group.records.len()).sum()
    }
}

impl Group {
    /// Each record's bytes, and what [`Record::decode`] makes of them. One that is used before the
    /// next is decoded stays in the processor's cache, which saves more than threads would.
    pub fn take_records(
        &mut self,
        wire: Wire,
    ) -> impl Iterator<Item = (Bytes, Option<Record>)> + use<> {
        let signal = self.signal;
        let mut decoded = std::mem::take(&mut self.decoded).into_iter();
        std::mem::take(&mut self.records).into_iter().map(move |bytes| {
            let record = decoded.next().or_else(|| Record::decode(signal, wire, &bytes));
            (bytes, record)
        })
    }
}

fn protobuf_groups(signal: Signal, body: &Bytes) -> Result<Vec<Group>, DecodeError> {
    let mut groups = Vec::new();
    for group in proto::Request::decode(body.clone())?.resources {
        let of_resource = Scope::of_resource(group.resource.unwrap_or_default().attributes);
        for library in group.scopes {
            if !library.records.is_empty() {
                let scope = of_resource.with_library(library.scope.unwrap_or_default());
                groups.push(Group { signal, scope, records: library.records, decoded: Vec::new() });
            }
        }
    }
    Ok(groups)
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
        if weight::is_record_over(signal, wire, bytes) {
            return None;
        }
        let record = match wire {
            Wire::Json => json::Source(bytes).decode(signal)?,
            Wire::Protobuf => Record::from_protobuf(signal, bytes.clone()).ok()?,
        };
        record.is_sound().then_some(record)
    }

    fn from_protobuf(signal: Signal, bytes: Bytes) -> Result<Record, prost::DecodeError> {
        Ok(match signal {
            Signal::Traces => {
                let room = (bytes.len() / USUAL_ATTRIBUTE_LEN).min(USUAL_MOST_ATTRIBUTES);
                let mut span = Span { attributes: Vec::with_capacity(room), ..Span::default() };
                span.merge(bytes)?;
                Record::Span(span)
            }
            Signal::Logs => Record::Log(LogRecord::decode(bytes)?),
            Signal::Metrics => Record::Metric(Metric::decode(bytes)?),
        })
    }

    fn is_sound(&self) -> bool {
        !matches!(self, Record::Span(span) if span.span_id.is_empty())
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
