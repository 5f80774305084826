//! The argument that names a call on screen. It is looked for in every call as it is read, so this
//! borrows from the input and does not parse all of it.

use std::borrow::Cow;

use super::keys;
use super::patches::{PATCH_START, patched_files};
use crate::wire::json::{Object, Raw};

/// The argument that says most about a call, or the first file of a patch.
pub fn headline(arguments: &str) -> Option<Cow<'_, str>> {
    if arguments.starts_with(PATCH_START) {
        return patched_files(arguments).first().map(|&file| file.into());
    }
    if !arguments.starts_with('{') {
        return None;
    }
    let members: Object<'_> = serde_json::from_str(arguments).ok()?;
    for key in keys::HEADLINE.iter().copied().flatten() {
        if let Some(words) = words(members.get(key)) {
            return Some(words);
        }
    }
    match members.0[..] {
        [(_, only)] => words(only),
        _ => None,
    }
}

fn words(value: Raw<'_>) -> Option<Cow<'_, str>> {
    let words = value.str().or_else(|| words_of_list(value))?;
    if words.trim().is_empty() { None } else { Some(words) }
}

/// An argument vector, or the first of a list of questions.
fn words_of_list(list: Raw<'_>) -> Option<Cow<'_, str>> {
    let items = list.items();
    let strings: Option<Vec<_>> = items.iter().map(|item| item.str()).collect();
    match strings {
        Some(strings) => Some(strings.join(" ").into()),
        None => items.first()?.get(keys::QUESTION).str(),
    }
}
