//! Adds values to the text of a settings file and takes them out again, leaving the rest as it was
//! written.

mod inline;
mod json;
mod part;
mod toml;

use anyhow::Result;
use serde_json::Map;
use spanwatch_ingest::api::wiring::{Addition, Syntax, WiringError};

use self::part::Part;

/// A key's value is replaced, and an element goes at the end of its list.
pub fn add(syntax: Syntax, text: &str, addition: &Addition) -> Result<String> {
    let edited = match syntax {
        Syntax::Json | Syntax::Jsonc => {
            inline::add(text, addition).or_else(|| json::add(text, addition))
        }
        Syntax::Toml => toml::add(text, addition),
    };
    verified(syntax, edited, addition)
}

/// Puts `new` where `old` is, so that no other element moves.
pub fn replace(syntax: Syntax, text: &str, old: &Addition, new: &Addition) -> Result<String> {
    let Some(index) = old.index_in(&syntax.parse(text)?) else { return add(syntax, text, new) };
    let edited = match syntax {
        Syntax::Json | Syntax::Jsonc => json::replace(text, new, index),
        Syntax::Toml => toml::replace(text, new, index),
    };
    verified(syntax, edited, new)
}

/// Changes nothing if the value is no longer there as it was added.
pub fn remove(syntax: Syntax, text: &str, addition: &Addition) -> Result<String> {
    let document = syntax.parse(text)?;
    if !addition.is_in(&document) {
        return Ok(text.to_owned());
    }
    let Addition { section, key, .. } = addition;
    if addition.is_element
        && let Some(index) = addition.index_in(&document)
    {
        return take_out(syntax, text, Part::Element { section, key, index });
    }
    take_out(syntax, text, Part::Key { section, key })
}

pub fn remove_section_if_empty(syntax: Syntax, text: &str, section: &str) -> Result<String> {
    if syntax.parse(text)?[section].as_object().is_some_and(Map::is_empty) {
        return take_out(syntax, text, Part::Section { section });
    }
    Ok(text.to_owned())
}

pub fn remove_list_if_empty(
    syntax: Syntax,
    text: &str,
    section: &str,
    key: &str,
) -> Result<String> {
    if syntax.parse(text)?[section][key].as_array().is_some_and(Vec::is_empty) {
        return take_out(syntax, text, Part::Key { section, key });
    }
    Ok(text.to_owned())
}

fn take_out(syntax: Syntax, text: &str, part: Part<'_>) -> Result<String> {
    let edited = match syntax {
        Syntax::Json | Syntax::Jsonc => {
            inline::take_out(text, part).or_else(|| json::take_out(text, part))
        }
        Syntax::Toml => toml::take_out(text, part),
    };
    if let Some(text) = edited
        && syntax.parse(&text).is_ok()
    {
        return Ok(text);
    }
    Err(WiringError::UnexpectedShape { name: part.section().to_owned() }.into())
}

/// Reading the text back catches what an edit cannot see, such as a key that is there twice.
fn verified(syntax: Syntax, edited: Option<String>, addition: &Addition) -> Result<String> {
    if let Some(text) = edited
        && syntax.parse(&text).is_ok_and(|document| addition.is_in(&document))
    {
        return Ok(text);
    }
    Err(WiringError::UnexpectedShape { name: addition.name() }.into())
}
