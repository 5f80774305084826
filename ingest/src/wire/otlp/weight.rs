//! Counts the values in encoded OTLP, without decoding it.
//!
//! An empty message takes two or three bytes on the wire and up to 400 in memory, so a limit on
//! bytes bounds nothing. Each count here may be too high while it is under its limit, where that
//! saves a pass, and is exact enough above it.

use prost::encoding::{WireType, decode_key, decode_varint};
use spanwatch_model::Signal;

use super::Wire;

/// In one record. A hundred embeddings have 300,000.
pub const MOST_VALUES: usize = 500_000;
/// Readers parse the JSON inside a text, at a small part of a value's cost for each item.
const ITEMS_IN_TEXT_PER_VALUE: usize = 8;
/// In JSON, how many brackets are open around a request's records.
const DEPTH_OF_RECORDS: usize = 6;
/// prost decodes nothing deeper.
const DEEPEST: usize = 100;

/// The protobuf messages that hold others.
#[derive(Clone, Copy)]
enum Message {
    Request,
    ResourceGroup,
    ScopeGroup,
    Span,
    Event,
    Log,
    Metric,
    Sum,
    Point,
    /// A resource or a map.
    Pairs,
    Pair,
    Any,
    List,
}

/// Whether a record has more than [`MOST_VALUES`].
pub fn is_record_over(signal: Signal, wire: Wire, bytes: &[u8]) -> bool {
    bytes.len() > MOST_VALUES && of_record(signal, wire, bytes) > MOST_VALUES
}

fn of_record(signal: Signal, wire: Wire, bytes: &[u8]) -> usize {
    if wire == Wire::Json {
        return of_json(bytes);
    }
    let message = match signal {
        Signal::Traces => Message::Span,
        Signal::Logs => Message::Log,
        Signal::Metrics => Message::Metric,
    };
    let fields = fields(message, bytes, 0);
    if bytes.len() <= MOST_VALUES * ITEMS_IN_TEXT_PER_VALUE {
        return fields;
    }
    fields.max(separators(bytes) / ITEMS_IN_TEXT_PER_VALUE)
}

pub fn of_json(json: &[u8]) -> usize {
    let at_most = separators(json);
    if at_most <= MOST_VALUES {
        return at_most;
    }
    json_values(json, usize::MAX).max(at_most / ITEMS_IN_TEXT_PER_VALUE)
}

/// Whether a request has more than `limit` values, with each of its records counted as one.
pub fn is_envelope_over(limit: usize, wire: Wire, body: &[u8]) -> bool {
    if body.len() / 2 <= limit {
        return false;
    }
    match wire {
        Wire::Json => separators(body) > limit && json_values(body, DEPTH_OF_RECORDS) > limit,
        Wire::Protobuf => fields(Message::Request, body, 0) > limit,
    }
}

/// No JSON has more values than this, nor has the JSON in its strings.
pub(super) fn separators(bytes: &[u8]) -> usize {
    b",{[".iter().map(|&separator| memchr::memchr_iter(separator, bytes).count()).sum()
}

/// The items and members inside at most `deepest` brackets.
fn json_values(json: &[u8], deepest: usize) -> usize {
    let mut values = 0;
    let mut depth = 0usize;
    let mut is_first = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_whitespace() {
            continue;
        }
        let begins_value = *byte == b',' || (is_first && !matches!(byte, b'}' | b']'));
        if begins_value && depth <= deepest {
            values += 1;
        }
        is_first = matches!(byte, b'{' | b'[');
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => bytes = after_string(bytes.as_slice()).iter(),
            _ => {}
        }
    }
    values
}

/// `text` starts after the opening quote.
fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(found) = memchr::memchr2(b'"', b'\\', text) {
        if text[found] == b'"' {
            return &text[found + 1..];
        }
        text = text.get(found + 2..).unwrap_or_default();
    }
    &[]
}

/// The texts and messages in a message, at any depth. Damage ends the count, as it does decoding.
fn fields(message: Message, mut bytes: &[u8], depth: usize) -> usize {
    let mut count = 0;
    while let Some((tag, content)) = next_delimited(&mut bytes) {
        count += 1;
        if let Some(inner) = message.inner(tag)
            && depth < DEEPEST
        {
            count += fields(inner, content, depth + 1);
        }
    }
    count
}

/// The next field that has a length. Those of the other kinds take no memory of their own.
fn next_delimited<'a>(bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    loop {
        let (tag, kind) = decode_key(bytes).ok()?;
        match kind {
            WireType::LengthDelimited => {
                let len = usize::try_from(decode_varint(bytes).ok()?).ok()?;
                return Some((tag, bytes.split_off(..len)?));
            }
            WireType::Varint => {
                decode_varint(bytes).ok()?;
            }
            WireType::SixtyFourBit => *bytes = bytes.get(8..)?,
            WireType::ThirtyTwoBit => *bytes = bytes.get(4..)?,
            WireType::StartGroup | WireType::EndGroup => {}
        }
    }
}

impl Message {
    /// The tags are those of [`super::proto`].
    fn inner(self, tag: u32) -> Option<Message> {
        use Message::*;
        match (self, tag) {
            (Request, 1) => Some(ResourceGroup),
            (ResourceGroup, 1) | (Any, 6) => Some(Pairs),
            (ResourceGroup, 2) => Some(ScopeGroup),
            (Span, 9) | (Event, 3) | (Log, 6) | (Point, 7) | (Pairs, 1) => Some(Pair),
            (Span, 11) => Some(Event),
            (Log, 5) | (Pair, 2) | (List, 1) => Some(Any),
            (Metric, 7) => Some(Sum),
            (Sum, 1) => Some(Point),
            (Any, 5) => Some(List),
            _ => None,
        }
    }
}
