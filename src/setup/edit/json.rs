//! Edits of JSON text. Each gives None if the document has another shape than the edit needs.

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;
use spanwatch_ingest::api::wiring::Addition;

use super::part::Part;

pub fn add(text: &str, addition: &Addition) -> Option<String> {
    let root = parse(text)?;
    let section = root.object_value_or_create()?.object_value_or_create(&addition.section)?;
    let value = to_input(&addition.value);
    if addition.is_element {
        section.array_value_or_create(&addition.key)?.append(value);
    } else if let Some(property) = section.get(&addition.key) {
        property.set_value(value);
    } else {
        section.append(&addition.key, value);
    }
    Some(root.to_string())
}

pub fn replace(text: &str, new: &Addition, index: usize) -> Option<String> {
    let root = parse(text)?;
    let list = root.object_value()?.object_value(&new.section)?.array_value(&new.key)?;
    list.elements().get(index)?.as_object()?.replace_with(to_input(&new.value));
    Some(root.to_string())
}

pub fn take_out(text: &str, part: Part<'_>) -> Option<String> {
    let root = parse(text)?;
    let section = root.object_value()?.get(part.section())?;
    match part {
        Part::Section { .. } => section.remove(),
        Part::Key { key, .. } => section.object_value()?.get(key)?.remove(),
        Part::Element { key, index, .. } => {
            section.object_value()?.array_value(key)?.elements().into_iter().nth(index)?.remove();
        }
    }
    Some(root.to_string())
}

fn parse(text: &str) -> Option<CstRootNode> {
    CstRootNode::parse(text, &Default::default()).ok()
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(to_input).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(key, it)| (key.clone(), to_input(it))).collect())
        }
    }
}
