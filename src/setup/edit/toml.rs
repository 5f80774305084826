//! Edits of TOML text. Each gives None if the document has another shape than the edit needs.

use spanwatch_ingest::api::wiring::Addition;
use toml_edit::{Array, DocumentMut, Item, RawString, Table};

use super::part::Part;

pub fn add(text: &str, addition: &Addition) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let section = document.entry(&addition.section).or_insert(Item::Table(Table::new()));
    let section = section.as_table_like_mut()?;
    let value = addition.toml_value();
    if addition.is_element {
        match section.entry(&addition.key).or_insert(Array::new().into()) {
            Item::ArrayOfTables(tables) => {
                tables.push(value.as_inline_table()?.clone().into_table())
            }
            list => list.as_array_mut()?.push(value),
        }
    } else {
        section.insert(&addition.key, value.into());
    }
    Some(with_line_ends_of(text, &document))
}

pub fn replace(text: &str, new: &Addition, index: usize) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let value = new.toml_value();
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
    Some(with_line_ends_of(text, &document))
}

pub fn take_out(text: &str, part: Part<'_>) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    match part {
        Part::Section { section } => {
            document.remove(section)?;
        }
        Part::Key { section, key } => {
            let section = document.get_mut(section)?;
            section.as_table_like_mut()?.remove(key);
            if let Some(table) = section.as_table_mut() {
                drop_needless_header(table);
            }
        }
        Part::Element { section, key, index } => match document.get_mut(section)?.get_mut(key)? {
            Item::ArrayOfTables(tables) => {
                tables.remove(index);
            }
            list => {
                list.as_array_mut()?.remove(index);
            }
        },
    }
    Some(with_line_ends_of(text, &document))
}

/// toml_edit writes every line end as LF, and gives the last line one.
fn with_line_ends_of(original: &str, document: &DocumentMut) -> String {
    let mut edited = document.to_string();
    if !original.is_empty() && !original.ends_with('\n') && edited.ends_with('\n') {
        edited.pop();
    }
    if original.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    }
}

/// A table that holds only tables had no header of its own until a key was added to it.
fn drop_needless_header(table: &mut Table) {
    let decor = table.decor();
    if !table.is_empty() && !has_comment(decor.prefix()) && !has_comment(decor.suffix()) {
        table.set_implicit(true);
    }
}

fn has_comment(text: Option<&RawString>) -> bool {
    text.and_then(RawString::as_str).is_some_and(|text| text.contains('#'))
}
