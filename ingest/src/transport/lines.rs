//! Finds the record in a line, among the padding and prefixes that writers put around it.

use std::ops::Range;

use serde::de::IgnoredAny;

/// Each can read on to the end of the line. A torn record has one for each level that it is in.
const MOST_FALSE_STARTS: usize = 64;
const BOM: &[u8] = b"\xef\xbb\xbf";

pub fn is_whole_json(bytes: &[u8]) -> bool {
    matches!(bytes.last(), Some(b'}' | b']'))
        && record_in_line(bytes)
            .is_some_and(|json| serde_json::from_slice::<IgnoredAny>(json).is_ok())
}

/// Whether a line opens an object and breaks off where an indenter would, as `{"spans": [` does.
pub fn starts_value(line: &[u8]) -> bool {
    let line = trim(line);
    line.len() > 1 && line.starts_with(b"{") && matches!(line.last(), Some(b'{' | b'[' | b','))
}

/// The length of a whole record that the next one follows with no line end. Otherwise 0.
pub fn joined_record(bytes: &[u8]) -> usize {
    if !bytes.starts_with(b"{") || memchr::memmem::find(bytes, b"}{").is_none() {
        return 0;
    }
    whole_value(bytes).unwrap_or(0)
}

/// The record in a line, which may be a server-sent event's. None for a line that holds none.
pub fn record_in_line(line: &[u8]) -> Option<&[u8]> {
    let is_event_field =
        [&b":"[..], b"event:", b"id:", b"retry:"].iter().any(|field| line.starts_with(field));
    let record = line.strip_prefix(b"data:").map_or(line, trim_start);
    (!record.is_empty() && !is_event_field).then_some(record)
}

/// The whole records in a line that is not one record. `is_record` tells one from an object inside
/// a torn record.
///
/// ```text
/// {"a":{"b":1},"c{"a":2}{"a":3}    →    {"a":2}  {"a":3}
/// ```
pub fn whole_records(line: &[u8], is_record: impl Fn(&[u8]) -> bool) -> Vec<Range<usize>> {
    let mut records: Vec<Range<usize>> = Vec::new();
    let mut position = 0;
    let mut false_starts = 0;
    while let Some(distance) = memchr::memmem::find(&line[position..], b"{\"")
        && false_starts < MOST_FALSE_STARTS
    {
        let start = position + distance;
        let Some(len) = whole_value(&line[start..]) else {
            false_starts += 1;
            position = start + 1;
            continue;
        };
        let end = start + len;
        let previous_end = records.last().map_or(0, |previous| previous.end);
        let is_outermost = trim(&line[previous_end..start]).is_empty();
        let ends_cleanly = matches!(trim_start(&line[end..]).first(), None | Some(b'{'));
        if is_outermost || (ends_cleanly && is_record(&line[start..end])) {
            records.push(start..end);
        }
        position = end;
    }
    records
}

/// The length of the JSON value that these bytes start with.
fn whole_value(bytes: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(values.byte_offset())
}

/// A crash can leave a run of NUL before the next line.
pub fn trim_start(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
    &bytes[bytes.iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == 0).count()..]
}

pub fn trim(bytes: &[u8]) -> &[u8] {
    trim_start(bytes).trim_ascii_end()
}
