//! The line of a text in which a pattern first matches.

use serde_json::Value;
use spanwatch_model::Field;
use spanwatch_model::query::Search;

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

/// A call's arguments are searched as the tool got them: without their names and JSON's escapes.
fn line_in(text: &str, field: Field, pattern: &Search) -> Option<String> {
    if field == Field::Input
        && let Ok(arguments @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text)
    {
        return line_in_values(&arguments, pattern);
    }
    line_in_plain(text, pattern)
}

fn line_in_values(value: &Value, pattern: &Search) -> Option<String> {
    match value {
        Value::String(text) => line_in_plain(text, pattern),
        Value::Number(number) => line_in_plain(&number.to_string(), pattern),
        Value::Array(items) => items.iter().find_map(|item| line_in_values(item, pattern)),
        Value::Object(members) => members.values().find_map(|item| line_in_values(item, pattern)),
        Value::Bool(_) | Value::Null => None,
    }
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
