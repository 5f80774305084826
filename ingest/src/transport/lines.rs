//! Finds the record in a line, among the padding and prefixes that writers put around it.

use serde::de::IgnoredAny;

const BOM: &[u8] = b"\xef\xbb\xbf";

pub fn is_whole_json(bytes: &[u8]) -> bool {
    matches!(bytes.last(), Some(b'}' | b']'))
        && record_in_line(bytes)
            .is_some_and(|json| serde_json::from_slice::<IgnoredAny>(json).is_ok())
}

/// The record in a line, which may be a server-sent event's. None for a line that holds none.
pub fn record_in_line(line: &[u8]) -> Option<&[u8]> {
    let is_event_field =
        [&b":"[..], b"event:", b"id:", b"retry:"].iter().any(|field| line.starts_with(field));
    let record = line.strip_prefix(b"data:").map_or(line, trim_start);
    (!record.is_empty() && !is_event_field).then_some(record)
}

/// A crash can leave a run of NUL before the next line.
pub fn trim_start(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
    &bytes[bytes.iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == 0).count()..]
}

pub fn trim(bytes: &[u8]) -> &[u8] {
    trim_start(bytes).trim_ascii_end()
}
