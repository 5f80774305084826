//! Adds values to the text of a settings file and takes them out again, leaving the rest as it was
//! written.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use super::file::Format;

/// A value under `section.key`. Both agents' settings have that shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub section: String,
    pub key: String,
    pub value: Value,
    /// Whether the key holds a list, of which the value is one element.
    pub is_element: bool,
}

impl Addition {
    pub fn key([section, key]: [&str; 2], value: Value) -> Addition {
        Addition { section: section.into(), key: key.into(), value, is_element: false }
    }

    pub fn element(place: [&str; 2], value: Value) -> Addition {
        Addition { is_element: true, ..Addition::key(place, value) }
    }

    /// Every entry under `hooks.<Event>`, which is where both agents keep them.
    pub fn hooks_in(document: &Value) -> Vec<Addition> {
        let mut hooks = Vec::new();
        for (event, entries) in document["hooks"].as_object().into_iter().flatten() {
            for entry in entries.as_array().into_iter().flatten() {
                hooks.push(Addition::element(["hooks", event], entry.clone()));
            }
        }
        hooks
    }

    pub fn name(&self) -> String {
        format!("{}.{}", self.section, self.key)
    }

    /// What the document holds under this key.
    pub fn current<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        document.get(&self.section)?.get(&self.key)
    }

    pub fn is_in(&self, document: &Value) -> bool {
        if self.is_element {
            self.index_in(document).is_some()
        } else {
            self.current(document) == Some(&self.value)
        }
    }

    /// Whether it is an element with others after it.
    pub fn is_followed_in(&self, document: &Value) -> bool {
        let length = self.current(document).and_then(Value::as_array).map_or(0, Vec::len);
        self.index_in(document).is_some_and(|index| index + 1 < length)
    }

    /// For the user to read.
    pub fn described(&self, format: Format) -> String {
        let list = if self.is_element { "[]" } else { "" };
        format!("{}{list} = {}", self.name(), self.value_in(format))
    }

    /// As Codex's `-c` takes it.
    pub fn as_override(&self) -> String {
        format!("{}={}", self.name(), self.value_in(Format::Toml))
    }

    /// On one line.
    fn value_in(&self, format: Format) -> String {
        match format {
            Format::Json => self.value.to_string(),
            Format::Toml => toml_value(&self.value).to_string(),
        }
    }

    fn index_in(&self, document: &Value) -> Option<usize> {
        self.current(document)?.as_array()?.iter().rposition(|element| *element == self.value)
    }
}

/// A key's value is replaced, and an element goes at the end of its list.
pub fn add(format: Format, text: &str, addition: &Addition) -> Result<String> {
    let edited = match format {
        Format::Json => add_json(text, addition),
        Format::Toml => edit_toml(text, |document| add_toml(document, addition)),
    };
    // Reading it back catches what an edit cannot see, such as a key that is there twice.
    let edited =
        edited.filter(|text| format.parse(text).is_ok_and(|document| addition.is_in(&document)));
    edited
        .with_context(|| format!("{} has a shape that spanwatch does not expect", addition.name()))
}

/// Puts `new` where `old` is, so that no other element moves.
pub fn replace(format: Format, text: &str, old: &Addition, new: &Addition) -> Result<String> {
    let Some(index) = old.index_in(&format.parse(text)?) else { return add(format, text, new) };
    let edited = match format {
        Format::Json => replace_json(text, new, index),
        Format::Toml => edit_toml(text, |document| replace_toml(document, new, index)),
    };
    let edited =
        edited.filter(|text| format.parse(text).is_ok_and(|document| new.is_in(&document)));
    edited.with_context(|| format!("{} has a shape that spanwatch does not expect", new.name()))
}

/// Changes nothing if the value is no longer there as it was added.
pub fn remove(format: Format, text: &str, addition: &Addition) -> Result<String> {
    let document = format.parse(text)?;
    if !addition.is_in(&document) {
        return Ok(text.to_owned());
    }
    let index = addition.index_in(&document).filter(|_| addition.is_element);
    take_out(format, text, &addition.section, Some(&addition.key), index)
}

/// Removes a section, or a list in one, if it is empty.
pub fn prune(format: Format, text: &str, section: &str, key: Option<&str>) -> Result<String> {
    let document = format.parse(text)?;
    let is_empty = match key {
        Some(key) => document[section][key].as_array().is_some_and(Vec::is_empty),
        None => document[section].as_object().is_some_and(serde_json::Map::is_empty),
    };
    if is_empty { take_out(format, text, section, key, None) } else { Ok(text.to_owned()) }
}

fn take_out(
    format: Format,
    text: &str,
    section: &str,
    key: Option<&str>,
    index: Option<usize>,
) -> Result<String> {
    let edited = match format {
        Format::Json => take_out_json(text, section, key, index),
        Format::Toml => edit_toml(text, |document| take_out_toml(document, section, key, index)),
    };
    let edited = edited.filter(|text| format.parse(text).is_ok());
    edited.with_context(|| format!("{section} has a shape that spanwatch does not expect"))
}

fn add_json(text: &str, Addition { section, key, value, is_element }: &Addition) -> Option<String> {
    let root = CstRootNode::parse(text, &Default::default()).ok()?;
    let section = root.object_value_or_create()?.object_value_or_create(section)?;
    match section.get(key) {
        _ if *is_element => _ = section.array_value_or_create(key)?.append(json_value(value)),
        Some(property) => property.set_value(json_value(value)),
        None => _ = section.append(key, json_value(value)),
    }
    Some(root.to_string())
}

fn replace_json(text: &str, new: &Addition, index: usize) -> Option<String> {
    let root = CstRootNode::parse(text, &Default::default()).ok()?;
    let list = root.object_value()?.object_value(&new.section)?.array_value(&new.key)?;
    list.elements().get(index)?.as_object()?.replace_with(json_value(&new.value));
    Some(root.to_string())
}

fn take_out_json(
    text: &str,
    section: &str,
    key: Option<&str>,
    index: Option<usize>,
) -> Option<String> {
    let root = CstRootNode::parse(text, &Default::default()).ok()?;
    let section = root.object_value()?.get(section)?;
    match (key, index) {
        (None, _) => section.remove(),
        (Some(key), None) => section.object_value()?.get(key)?.remove(),
        (Some(key), Some(index)) => {
            section.object_value()?.array_value(key)?.elements().into_iter().nth(index)?.remove()
        }
    }
    Some(root.to_string())
}

fn edit_toml(text: &str, edit: impl FnOnce(&mut DocumentMut) -> Option<()>) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    edit(&mut document)?;
    // toml_edit writes every line end as LF.
    let edited = document.to_string();
    Some(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

fn add_toml(
    document: &mut DocumentMut,
    Addition { section, key, value, is_element }: &Addition,
) -> Option<()> {
    let section =
        document.entry(section).or_insert(Item::Table(Table::new())).as_table_like_mut()?;
    let value = toml_value(value);
    if !is_element {
        section.insert(key, value.into());
        return Some(());
    }
    match section.entry(key).or_insert(toml_edit::Array::new().into()) {
        Item::ArrayOfTables(tables) => tables.push(value.as_inline_table()?.clone().into_table()),
        list => list.as_array_mut()?.push(value),
    }
    Some(())
}

fn replace_toml(document: &mut DocumentMut, new: &Addition, index: usize) -> Option<()> {
    let value = toml_value(&new.value);
    match document.get_mut(&new.section)?.get_mut(&new.key)? {
        Item::ArrayOfTables(tables) => {
            // The table itself stays, with its place in the file and the comments above it.
            let table = tables.get_mut(index)?;
            table.clear();
            table.extend(value.as_inline_table()?.clone());
        }
        list => {
            list.as_array_mut()?.replace(index, value);
        }
    }
    Some(())
}

fn take_out_toml(
    document: &mut DocumentMut,
    section: &str,
    key: Option<&str>,
    index: Option<usize>,
) -> Option<()> {
    let Some(key) = key else { return document.remove(section).map(drop) };
    let section = document.get_mut(section)?;
    let Some(index) = index else {
        section.as_table_like_mut()?.remove(key);
        section.as_table_mut().into_iter().for_each(drop_needless_header);
        return Some(());
    };
    match section.get_mut(key)? {
        Item::ArrayOfTables(tables) => _ = tables.remove(index),
        list => _ = list.as_array_mut()?.remove(index),
    }
    Some(())
}

/// A table that holds only tables had no header of its own until a key was added to it.
fn drop_needless_header(table: &mut Table) {
    let around = [table.decor().prefix(), table.decor().suffix()];
    let has_comment = around
        .into_iter()
        .flatten()
        .any(|text| text.as_str().is_some_and(|text| text.contains('#')));
    if !table.is_empty() && !has_comment {
        table.set_implicit(true);
    }
}

fn json_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(json_value).collect()),
        Value::Object(map) => CstInputValue::Object(
            map.iter().map(|(key, it)| (key.clone(), json_value(it))).collect(),
        ),
    }
}

fn toml_value(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().unwrap_or_default().into(),
        Value::Null | Value::String(_) => value.as_str().unwrap_or_default().into(),
        Value::Array(list) => list.iter().map(toml_value).collect(),
        Value::Object(map) => map.iter().map(|(key, it)| (key.as_str(), toml_value(it))).collect(),
    }
}
