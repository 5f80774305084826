//! Takes a recording apart into frames, and its OTLP requests into single records. It goes by
//! `docs/recording.md` and the wire formats alone, so that it shares no mistake with the readers.

use std::io::Read;
use std::path::Path;

use serde_json::Value;

const FIRST_LINE: &[u8] = b"spanwatch-recording 1\n";
const MARKER: &[u8] = b"\xffSWF";
const HEADER_LEN: usize = 24;

/// The lists that lead from a request to its records, whatever the signal.
const PROTOBUF_PATH: &[u64] = &[1, 2, 2];
const JSON_PATH: &[&[&str]] = &[
    &["resourceSpans", "resourceLogs", "resourceMetrics"],
    &["scopeSpans", "scopeLogs", "scopeMetrics"],
    &["spans", "logRecords", "metrics"],
];

#[derive(Clone)]
pub struct Frame {
    kind: u16,
    stream: u16,
    arrived: u64,
    payload: Vec<u8>,
}

/// The frames of a gzipped recording.
pub fn read(path: &Path) -> Vec<Frame> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).unwrap();
    flate2::read::MultiGzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    let mut rest = bytes.strip_prefix(FIRST_LINE).unwrap();
    let mut frames = Vec::new();
    while !rest.is_empty() {
        let len = u32::from_le_bytes(rest[8..12].try_into().unwrap()) as usize;
        frames.push(Frame {
            kind: u16::from_le_bytes(rest[4..6].try_into().unwrap()),
            stream: u16::from_le_bytes(rest[6..8].try_into().unwrap()),
            arrived: u64::from_le_bytes(rest[12..20].try_into().unwrap()),
            payload: rest[HEADER_LEN..HEADER_LEN + len].to_vec(),
        });
        rest = &rest[HEADER_LEN + len..];
    }
    frames
}

pub fn write(path: &Path, frames: &[Frame]) {
    let mut bytes = FIRST_LINE.to_vec();
    for frame in frames {
        let mut header = MARKER.to_vec();
        header.extend(frame.kind.to_le_bytes());
        header.extend(frame.stream.to_le_bytes());
        header.extend((frame.payload.len() as u32).to_le_bytes());
        header.extend(frame.arrived.to_le_bytes());
        bytes.extend(&header);
        bytes.extend((spanwatch_model::hash(&header) as u32).to_le_bytes());
        bytes.extend(&frame.payload);
    }
    std::fs::write(path, bytes).unwrap();
}

impl Frame {
    pub fn is_otlp(&self) -> bool {
        self.kind <= 5
    }

    pub fn has_spans(&self) -> bool {
        matches!(self.kind, 0 | 3)
    }

    /// A request for each of its spans, log records or metrics.
    pub fn split(&self) -> Vec<Frame> {
        let payloads = match self.kind {
            0..=2 => split_protobuf(&self.payload, PROTOBUF_PATH),
            3..=5 => {
                let request = serde_json::from_slice(&self.payload).unwrap();
                let parts = split_json(&request, JSON_PATH);
                parts.iter().map(|part| part.to_string().into_bytes()).collect()
            }
            _ => vec![self.payload.clone()],
        };
        payloads.into_iter().map(|payload| Frame { payload, ..*self }).collect()
    }
}

/// A copy of `message` for each item at the end of `path`, with no other item in it.
fn split_json(message: &Value, path: &[&[&str]]) -> Vec<Value> {
    let Some((names, deeper)) = path.split_first() else { return vec![message.clone()] };
    let mut parts = Vec::new();
    for &name in *names {
        let mut others = message.clone();
        let Value::Array(items) = others[name].take() else { continue };
        for item in items.iter().flat_map(|item| split_json(item, deeper)) {
            let mut part = others.clone();
            part[name] = Value::Array(vec![item]);
            parts.push(part);
        }
    }
    parts
}

/// The same for protobuf. Every field of the messages on the path is length-delimited.
fn split_protobuf(mut message: &[u8], path: &[u64]) -> Vec<Vec<u8>> {
    let Some((&list, deeper)) = path.split_first() else { return vec![message.to_vec()] };
    let mut others = Vec::new();
    let mut items = Vec::new();
    while !message.is_empty() {
        let tag = take_varint(&mut message);
        assert_eq!(tag & 7, 2, "a length-delimited field");
        let len = take_varint(&mut message) as usize;
        let value = message.split_off(..len).unwrap();
        if tag >> 3 == list {
            items.extend(split_protobuf(value, deeper));
        } else {
            others.extend(field(tag >> 3, value));
        }
    }
    items.iter().map(|item| [others.clone(), field(list, item)].concat()).collect()
}

fn field(number: u64, value: &[u8]) -> Vec<u8> {
    [&varint(number << 3 | 2), &varint(value.len() as u64), value].concat()
}

fn take_varint(bytes: &mut &[u8]) -> u64 {
    let mut value = 0;
    let mut shift = 0;
    loop {
        let byte = *bytes.split_off_first().unwrap();
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return value;
        }
        shift += 7;
    }
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
