//! Text as its reader would see it, with the way back to the original bytes.
//!
//! `\n` in a JSON string hides where a line begins, and a colour code can stand between a name and
//! its value.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::text::ESCAPE_SEQUENCE;

/// Terminal escape sequences, and characters that take no room.
static HIDDEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{ESCAPE_SEQUENCE}|[\p{{Cf}}\p{{Cc}}--\t\n\r]")));

static STRING_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\\(?:[nrt"'/\\]|u[0-9a-fA-F]{4})"#));

pub struct Decoded {
    pub text: String,
    /// Offsets at which the decoded text and the original go on alike, in order.
    anchors: Vec<Anchor>,
}

struct Anchor {
    decoded: usize,
    original: usize,
}

impl Decoded {
    /// None if nothing in the text is hidden.
    pub fn without_hidden(text: &str) -> Option<Decoded> {
        Decoded::new(text, 0..text.len(), &HIDDEN, |_| None)
    }

    /// Each stretch between double quotes or line ends that has escapes in it.
    ///
    /// Quotes are not paired up, so this also works for JSON that was cut short or is part of other
    /// text.
    pub fn escaped_strings(text: &str) -> Vec<Decoded> {
        let mut strings = Vec::new();
        let bytes = text.as_bytes();
        let mut end = 0;
        while let Some(distance) = text[end..].find('\\') {
            let backslash = end + distance;
            let start =
                text[end..backslash].rfind(['"', '\n']).map_or(end, |quote| end + quote + 1);
            end = backslash;
            while end < bytes.len() && !matches!(bytes[end], b'"' | b'\n') {
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            end = end.min(bytes.len());
            strings.extend(Decoded::new(text, start..end, &STRING_ESCAPE, unescape));
        }
        strings
    }

    /// Where a range of the decoded text came from.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        // What was dropped right before or after the range is no part of it.
        let first =
            &self.anchors[self.anchors.partition_point(|anchor| anchor.decoded <= range.start) - 1];
        let next = self.anchors.partition_point(|anchor| anchor.decoded < range.end);
        let end = match self.anchors.get(next) {
            Some(anchor) if anchor.decoded == range.end => anchor.original,
            _ => self.anchors[next - 1].original + (range.end - self.anchors[next - 1].decoded),
        };
        first.original + (range.start - first.decoded)..end
    }

    fn new(
        whole: &str,
        part: Range<usize>,
        escape: &Regex,
        decode: fn(&str) -> Option<char>,
    ) -> Option<Decoded> {
        let source = &whole[part.clone()];
        let mut text = String::new();
        let mut anchors = Vec::new();
        let mut copied = 0;
        for found in escape.find_iter(source) {
            anchors.push(Anchor { decoded: text.len(), original: part.start + copied });
            text.push_str(&source[copied..found.start()]);
            anchors.push(Anchor { decoded: text.len(), original: part.start + found.start() });
            text.extend(decode(found.as_str()));
            copied = found.end();
        }
        if anchors.is_empty() {
            return None;
        }
        anchors.push(Anchor { decoded: text.len(), original: part.start + copied });
        text.push_str(&source[copied..]);
        Some(Decoded { text, anchors })
    }
}

fn unescape(escape: &str) -> Option<char> {
    match escape.as_bytes()[1] {
        b'n' => Some('\n'),
        b'r' => Some('\r'),
        b't' => Some('\t'),
        b'u' => {
            let code = u32::from_str_radix(&escape[2..], 16).ok()?;
            Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        other => Some(other.into()),
    }
}
