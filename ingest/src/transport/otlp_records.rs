//! Hands each record of an OTLP request to the producer that claims it.

use std::sync::MutexGuard;

use bytes::Bytes;
use spanwatch_model::{Encoding, Signal, Time};

use super::number_stub;
use crate::api::{
    Lookup, Loss, NewProducer, Notes, Origin, Producer, Reader, RecordFormat, Series, Sink,
};
use crate::storage::journal::ReaderState;
use crate::storage::lock;
use crate::wire::otlp::weight::{self, MOST_VALUES};
use crate::wire::otlp::{DecodeError, Group, Record, Request, Scope, Wire, is_request};

/// OTLP/JSON in a file, as the Collector's file exporter writes it.
pub static FILE: RecordFormat = RecordFormat {
    recognises: is_request,
    reader: |origin| Box::new(Readers::of(origin)),
    can_start_at: None,
};

/// Every producer's reader, with the state that it keeps between requests.
#[derive(Default)]
pub struct Readers {
    series: Series,
    /// Empty until there is a [`Lookup`].
    makers: Vec<NewProducer>,
}

impl Readers {
    pub fn new(origin: &Origin, lookup: &'static dyn Lookup) -> Readers {
        Readers { makers: lookup.producers(), ..Readers::of(origin) }
    }

    fn of(origin: &Origin) -> Readers {
        Readers { series: origin.series.clone().unwrap_or_default(), makers: Vec::new() }
    }

    /// Returns how many records the request held.
    pub fn read(&mut self, request: Request, out: &mut Sink<'_>) -> u64 {
        let records = request.records() as u64;
        for group in request.groups {
            self.read_group(group, request.wire, out);
        }
        records
    }

    fn read_group(&mut self, mut group: Group, wire: Wire, out: &mut Sink<'_>) {
        let signal = group.signal;
        let encoding = match (wire, signal) {
            (Wire::Json, _) => Encoding::Json,
            (Wire::Protobuf, Signal::Traces) => Encoding::ProtobufSpan,
            (Wire::Protobuf, Signal::Logs | Signal::Metrics) => Encoding::ProtobufLog,
        };
        for (bytes, record) in group.take_records(wire) {
            out.begin_record(&bytes, encoding);
            match record {
                Some(record) => self.read_record(&group.scope, &record, out),
                None if weight::is_record_over(signal, wire, &bytes) => {
                    out.damaged(format!("a record has more than {MOST_VALUES} values"));
                }
                None => {
                    let signal = signal.name();
                    out.damaged(format!("a record of the {signal} signal cannot be decoded"));
                }
            }
        }
    }

    /// Every exporter shares these readers, so a panic costs only the record and one producer's
    /// state.
    pub fn read_record(&mut self, scope: &Scope, record: &Record, out: &mut Sink<'_>) {
        if let Record::Log(log) = record
            && number_stub::read(log, out)
        {
            return;
        }
        for (index, producer) in self.producers().iter_mut().enumerate() {
            let is_read = out.guard(Loss::Record, |out| match record {
                Record::Span(span) => producer.span(scope, span, out),
                Record::Log(log) => producer.log(scope, log, out),
                Record::Metric(metric) => producer.metric(scope, metric, out),
            });
            match is_read {
                Ok(false) => {}
                Ok(true) => return,
                Err(_) => {
                    *producer = self.makers[index]();
                    return;
                }
            }
        }
    }

    pub fn read_notes(&mut self, json: &[u8]) -> serde_json::Result<()> {
        let notes = serde_json::from_slice(json)?;
        for producer in self.producers().iter_mut() {
            producer.read_notes(&notes);
        }
        Ok(())
    }

    fn producers(&self) -> MutexGuard<'_, Vec<Box<dyn Producer>>> {
        let mut producers = lock(&self.series.0);
        if producers.is_empty() {
            *producers = self.makers.iter().map(|make| make()).collect();
        }
        producers
    }
}

impl ReaderState for Readers {
    fn is_midway(&self, now: Time) -> bool {
        self.producers().iter().any(|producer| producer.is_midway(now))
    }

    fn notes(&self) -> Vec<u8> {
        let mut notes = Notes::default();
        for producer in self.producers().iter() {
            producer.write_notes(&mut notes);
        }
        serde_json::to_vec(&notes).expect("notes are JSON already")
    }
}

impl Reader for Readers {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let body = Bytes::copy_from_slice(json.as_bytes());
        let request = match Request::decode(None, Wire::Json, &body) {
            Ok(request) => request,
            Err(DecodeError::Json(error)) => return Err(error),
            Err(error) => {
                out.damaged(error.to_string());
                return Ok(());
            }
        };
        out.within(&body, out.position_of(json.as_bytes()), |out| self.read(request, out));
        Ok(())
    }

    fn set_lookup(&mut self, lookup: &'static dyn Lookup) {
        self.makers = lookup.producers();
    }
}
