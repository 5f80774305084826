//! PEM and PGP private keys.
//!
//! A key that was cut short has no last line, and a file that was read has numbers or quotes
//! between its lines. Code that only mentions the first line has no key after it, and stays.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::randomness::is_made_of_words;
use super::{Secret, pattern};

static BEGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"));
static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"-----END [A-Z0-9 ]*-----"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/]{16,}=*"));

/// Room for a header such as `DEK-Info`, or for the file name that `grep` puts before each line.
const WIDEST_GAP: usize = 200;
/// Keys are wrapped at 64 characters or more.
const FULL_LINE: usize = 60;

pub fn find(text: &str) -> Vec<Secret> {
    let mut keys = Vec::new();
    let mut from = 0;
    while let Some(begin) = BEGIN.find_at(text, from) {
        from = begin.end();
        if let Some(end) = end_of_key(text, begin.end()) {
            keys.push(Secret::at(begin.start()..end));
            from = end;
        }
    }
    keys
}

fn end_of_key(text: &str, body: usize) -> Option<usize> {
    let mut end = body;
    loop {
        let near = &text[..text.floor_char_boundary(end + WIDEST_GAP + FULL_LINE)];
        let last_line = END.find_at(near, end);
        let before_last_line = &near[..last_line.map_or(near.len(), |line| line.start())];
        match next_line(before_last_line, end) {
            // The line may go on beyond what is near.
            Some(line) => end = BASE64.find_at(text, line.start)?.end(),
            None if end == body => return None,
            None => return Some(last_line.map_or(end, |line| line.end())),
        }
    }
}

/// A full line of base64, or a shorter one that follows with no word between.
fn next_line(text: &str, from: usize) -> Option<Range<usize>> {
    for found in BASE64.find_iter(&text[from..]) {
        let gap = &text[from..from + found.start()];
        let is_adjacent = gap.split(|c: char| !c.is_ascii_alphabetic()).all(|word| word.len() < 2);
        if (is_adjacent || found.len() >= FULL_LINE) && !is_made_of_words(found.as_str()) {
            return Some(from + found.start()..from + found.end());
        }
    }
    None
}
