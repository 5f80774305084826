//! Finds secrets in text and replaces them in place. Every other byte stays as it was.
//!
//! A secret is known by its [shape](shapes), or by the [name](names) that it is [given
//! to](assignments) together with how its [value](values) looks. Both are also looked for behind
//! [escapes].

mod assignments;
mod escapes;
mod headers;
mod links;
mod literals;
mod names;
mod private_keys;
mod randomness;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::ops::Range;

use escapes::Decoded;

pub const MASK: &str = "[masked]";

/// How many times JSON may have been put into a string. The limit keeps the work linear.
const DEEPEST_NESTING: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub range: Range<usize>,
    /// The mask. For a JSON number it is in quotes, so that the JSON still parses.
    replacement: String,
}

impl Secret {
    fn at(range: Range<usize>) -> Secret {
        Secret { range, replacement: MASK.to_owned() }
    }

    fn json_number(range: Range<usize>) -> Secret {
        Secret { range, replacement: format!("\"{MASK}\"") }
    }
}

/// The secrets in a text, in order and without overlaps.
pub fn find(text: &str) -> Vec<Secret> {
    let mut found = find_nested(text, DEEPEST_NESTING);
    found.sort_by_key(|secret| secret.range.start);

    let mut merged: Vec<Secret> = Vec::new();
    for secret in found {
        match merged.last_mut() {
            Some(last) if secret.range.start < last.range.end => {
                last.range.end = last.range.end.max(secret.range.end)
            }
            _ => merged.push(secret),
        }
    }
    merged
}

/// A part of the text, with the secrets that were [found](find) in the whole of it replaced.
pub fn replace(text: &str, part: Range<usize>, secrets: &[Secret]) -> String {
    let mut masked = String::with_capacity(part.len());
    let mut copied = part.start;
    for secret in secrets {
        if secret.range.end <= part.start || secret.range.start >= part.end {
            continue;
        }
        masked.push_str(&text[copied..secret.range.start.max(copied)]);
        masked.push_str(&secret.replacement);
        copied = secret.range.end.min(part.end);
    }
    masked.push_str(&text[copied..part.end]);
    masked
}

fn find_nested(text: &str, depth_left: usize) -> Vec<Secret> {
    let mut found = shapes::find(text);
    found.extend(assignments::find(text));
    if depth_left == 0 {
        return found;
    }
    if let Some(visible) = Decoded::without_hidden(text) {
        for secret in find_nested(&visible.text, depth_left - 1) {
            found.push(Secret { range: visible.original(secret.range), ..secret });
        }
    }
    for string in Decoded::escaped_strings(text) {
        for secret in find_nested(&string.text, depth_left - 1) {
            let replacement = secret.replacement.replace('\\', r"\\").replace('"', r#"\""#);
            found.push(Secret { range: string.original(secret.range), replacement });
        }
    }
    found
}

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is valid")
}
