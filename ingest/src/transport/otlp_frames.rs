//! Binary OTLP in a file: the bodies of requests as they were sent, or the messages of the
//! Collector's file exporter, each of which follows its length.

use std::io::Read;

use bytes::Bytes;
use prost::Message;
use prost::encoding::decode_varint;
use spanwatch_model::Signal;

use crate::wire::otlp::{Metric, Request, Span, Wire};

/// The tags of protobuf's fields 1 and 2, when they hold messages.
const FIRST_FIELD: u8 = 0x0a;
const SECOND_FIELD: u8 = 0x12;
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const LENGTH_BYTES: usize = 4;
/// A frame's length, an empty resource, and three tags with their lengths.
const LONGEST_HEAD: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A request is a list of resources, and each of those is a whole request too.
    Bodies,
    /// The Collector's `format: proto`, or either of its formats with `compression: zstd`.
    Lengths,
}

/// One request at the start of some bytes.
pub struct Frame<'a> {
    /// With its length.
    pub whole: &'a [u8],
    message: &'a [u8],
}

impl Layout {
    pub fn of(head: &[u8]) -> Option<Layout> {
        if is_request(head) {
            return Some(Layout::Bodies);
        }
        let message = head.get(LENGTH_BYTES..)?;
        // No text starts with a byte below a tab.
        let is_frame = head[0] < b'\t' && (is_request(message) || message.starts_with(ZSTD));
        is_frame.then_some(Layout::Lengths)
    }

    /// Whether [`Layout::of`] may yet find one, once more bytes have come.
    pub fn needs_more_than(head: &[u8]) -> bool {
        head.len() < LONGEST_HEAD && head.first().is_some_and(|&first| first <= FIRST_FIELD)
    }

    /// None until the whole frame is there.
    pub fn frame(self, bytes: &[u8]) -> Option<Frame<'_>> {
        match self {
            Layout::Bodies => {
                let mut rest = bytes.get(1..)?;
                let len = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
                let whole = bytes.get(..(bytes.len() - rest.len()).checked_add(len)?)?;
                Some(Frame { whole, message: whole })
            }
            Layout::Lengths => {
                let len = u32::from_be_bytes(*bytes.first_chunk()?) as usize;
                let whole = bytes.get(..LENGTH_BYTES + len)?;
                Some(Frame { whole, message: &whole[LENGTH_BYTES..] })
            }
        }
    }
}

impl Frame<'_> {
    /// Where the message starts in [`Frame::whole`], unless it is compressed.
    pub fn message_offset(&self) -> Option<usize> {
        if self.message.starts_with(ZSTD) {
            return None;
        }
        Some(self.whole.len() - self.message.len())
    }

    /// The message and its request. None if it is damaged, or longer than `limit`.
    pub fn decode(&self, limit: usize) -> Option<(Bytes, Request)> {
        let body = if self.message.starts_with(ZSTD) {
            let mut inflated = Vec::new();
            let decoder = ruzstd::decoding::StreamingDecoder::new(self.message).ok()?;
            let len = decoder.take(limit as u64).read_to_end(&mut inflated).ok()?;
            if len == limit {
                return None;
            }
            Bytes::from(inflated)
        } else {
            Bytes::copy_from_slice(self.message)
        };
        let wire = if body.starts_with(b"{") { Wire::Json } else { Wire::Protobuf };
        let mut request = Request::decode(None, wire, &body).ok()?;
        if wire == Wire::Protobuf {
            for group in &mut request.groups {
                group.signal = signal_of(&group.records);
            }
        }
        Some((body, request))
    }
}

/// Whether these bytes start with three messages, each inside the one before. Text does not, though
/// it may start with a line feed, which is the first field's tag.
fn is_request(mut bytes: &[u8]) -> bool {
    if bytes.first() != Some(&FIRST_FIELD) {
        return false;
    }
    let mut room = u64::MAX;
    let mut depth = 0;
    while depth < 3 {
        let Some((&(FIRST_FIELD | SECOND_FIELD), mut rest)) = bytes.split_first() else {
            return false;
        };
        match decode_varint(&mut rest) {
            // A resource may be empty.
            Ok(0) => {}
            Ok(len) if len < room => {
                room = len;
                depth += 1;
            }
            _ => return false,
        }
        bytes = rest;
    }
    true
}

/// The three signals have one envelope, so only a record tells them apart.
fn signal_of(records: &[Bytes]) -> Signal {
    let Some(record) = records.first() else { return Signal::Traces };
    if Span::decode(record.clone())
        .is_ok_and(|span| span.trace_id.len() == 16 && span.span_id.len() == 8)
    {
        Signal::Traces
    } else if Metric::decode(record.clone()).is_ok_and(|metric| !metric.name.is_empty()) {
        Signal::Metrics
    } else {
        Signal::Logs
    }
}
