//! The line of a text in which a pattern first matches.

use spanwatch_model::Field;
use spanwatch_model::query::Search;

use super::values::values_in;
use crate::events::Masking;

/// How many bytes of a line are kept on each side of the match's start. Minified text is one line.
const REACH: usize = 500;
/// Stands for the line if masking has taken the match out of it.
const IN_A_SECRET: &str = "[masked]";

/// A secret can be known by what stands on another line, so the whole text is masked first.
pub(super) fn first_match(
    whole: &str,
    field: Field,
    pattern: &Search,
    masking: Masking<'_>,
) -> Option<String> {
    let line = line_in(whole, field, pattern)?;
    let masked = masking.name(whole);
    if masked == whole {
        return Some(line);
    }
    Some(line_in(&masked, field, pattern).unwrap_or_else(|| IN_A_SECRET.to_owned()))
}

fn line_in(text: &str, field: Field, pattern: &Search) -> Option<String> {
    line_in_plain(values_in(text, field).as_deref().unwrap_or(text), pattern)
}

fn line_in_plain(text: &str, pattern: &Search) -> Option<String> {
    let at = pattern.regex().find(text)?.start();
    let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
    let start = text.floor_char_boundary(at.saturating_sub(REACH)).max(line_start);
    let end = text.floor_char_boundary(at + REACH).min(line_end);
    let before = if start > line_start { "…" } else { "" };
    let after = if end < line_end { "…" } else { "" };
    Some(format!("{before}{}{after}", text[start..end].trim_end_matches('\r')))
}
