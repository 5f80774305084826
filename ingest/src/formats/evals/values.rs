//! Times and texts, as results folders spell them.

use std::borrow::Cow;
use std::time::Duration;

use spanwatch_model::Time;

use crate::wire::json::{Raw, parse_time};

/// The time in a folder name that starts like `2027-01-02T12-30-10-363Z` or
/// `2027-01-02T12-30-10.363Z`.
pub fn time_in_name(name: &str) -> Option<Time> {
    let (date, clock) = name.get(..24)?.strip_suffix('Z')?.split_once('T')?;
    let parts: Vec<&str> = clock.split(['-', '.', ':']).collect();
    let [hour, minute, second, millis] = parts[..] else { return None };
    parse_time(&format!("{date}T{hour}:{minute}:{second}.{millis}Z"))
}

pub fn millis(value: Raw<'_>) -> Option<Duration> {
    Duration::try_from_secs_f64(value.f64()? / 1000.0).ok()
}

/// A string's text or another value's JSON, cut to what is worth keeping in memory.
pub fn excerpt(value: Raw<'_>) -> Option<String> {
    let text = value.str().or(value.json().map(Cow::Borrowed))?;
    if text.is_empty() { None } else { Some(shortened(&text)) }
}

pub fn shortened(text: &str) -> String {
    const LONGEST: usize = 16 << 10;
    let kept = &text[..text.floor_char_boundary(LONGEST)];
    match text.len() - kept.len() {
        0 => kept.to_owned(),
        rest => format!("{kept}\n… and {rest} more bytes in the results folder"),
    }
}

/// Lines count from 1.
pub fn source_line(source: &str, line: u64) -> Option<String> {
    let index = usize::try_from(line).ok()?.checked_sub(1)?;
    Some(shortened(source.lines().nth(index)?.trim()))
}
