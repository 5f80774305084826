//! What stands in for a numbered log record that was erased or left out of a copy. A process counts
//! on from one session into the next, which would otherwise seem to have lost records.

use bytes::Bytes;
use prost::Message;
use serde_json::{Value, json};
use spanwatch_model::{Batch, Key, Observation, Role, Time};

use crate::api::Sink;
use crate::wire::otlp::{Attributes, KeyValue, LogRecord, Wire, proto};

const ATTRIBUTE: &str = "spanwatch.record_number";
/// A field of a log record that no reader knows.
const PADDING_TAG: u8 = 15 << 3 | 2;

#[derive(Clone, Copy)]
pub struct NumberStub {
    pub number: u64,
    at: Time,
}

/// Whether the record was a stub.
pub fn read(log: &LogRecord, out: &mut Sink<'_>) -> bool {
    let (Some(number), Some(at)) = (log.attributes.u64(ATTRIBUTE), log.time()) else {
        return false;
    };
    out.observe(address(), Observation::Numbered { number, at });
    true
}

/// Where stubs go, which is no real session.
pub fn address() -> Key {
    Key::new(Role::Session, "left out")
}

/// A request for the logs signal, in JSON.
pub fn request(stubs: &[NumberStub]) -> Vec<u8> {
    let records: Vec<Value> = stubs.iter().map(NumberStub::json).collect();
    json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).to_string().into_bytes()
}

impl NumberStub {
    /// `batch` is what a reader made of one record.
    pub fn of(batch: &Batch) -> Option<NumberStub> {
        batch.iter().find_map(|(_, observation)| match *observation {
            Observation::Numbered { number, at } => Some(NumberStub { number, at }),
            _ => None,
        })
    }

    /// As a record of exactly this size. None if it does not fit.
    pub fn sized(&self, size: usize, wire: Wire) -> Option<Vec<u8>> {
        let mut record = match wire {
            Wire::Json => self.json().to_string().into_bytes(),
            Wire::Protobuf => self.protobuf(),
        };
        let room = size.checked_sub(record.len())?;
        if wire == Wire::Json {
            record.resize(size, b' ');
            return Some(record);
        }
        // A length can be written with more bytes than it needs. With four, any size can be met.
        let padding = room.checked_sub(5)?;
        let digit = |place: usize| (padding >> (7 * place)) as u8 & 0x7f;
        record.extend([PADDING_TAG, digit(0) | 0x80, digit(1) | 0x80, digit(2) | 0x80, digit(3)]);
        record.resize(size, 0);
        Some(record)
    }

    fn json(&self) -> Value {
        json!({
            "timeUnixNano": self.at.nanos().to_string(),
            "attributes": [{"key": ATTRIBUTE, "value": {"stringValue": self.number.to_string()}}],
        })
    }

    fn protobuf(&self) -> Vec<u8> {
        let number = proto::Value::Text(self.number.to_string().into());
        let attribute = KeyValue {
            key: Bytes::from_static(ATTRIBUTE.as_bytes()),
            value: Some(proto::AnyValue { value: Some(number) }),
        };
        let time_unix_nano = self.at.nanos() as u64;
        LogRecord { time_unix_nano, attributes: vec![attribute], ..LogRecord::default() }
            .encode_to_vec()
    }
}
