//! One value that wiring adds to an agent's settings.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::WiringError;

/// A value under `section.key`. Receipts store these fields, so their names must stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub section: String,
    pub key: String,
    pub value: Value,
    /// Whether the key holds a list, of which the value is one element.
    pub is_element: bool,
}

impl Addition {
    pub fn key(section: &str, key: &str, value: impl Into<Value>) -> Addition {
        Addition {
            section: section.into(),
            key: key.into(),
            value: value.into(),
            is_element: false,
        }
    }

    pub fn element(section: &str, key: &str, value: impl Into<Value>) -> Addition {
        Addition { is_element: true, ..Addition::key(section, key, value) }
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

    /// Its position in the list under its key.
    pub fn index_in(&self, document: &Value) -> Option<usize> {
        self.current(document)?.as_array()?.iter().rposition(|element| *element == self.value)
    }

    /// A key's value is replaced, and an element goes at the end of its list.
    pub fn add_to(&self, document: &mut Value) -> Result<(), WiringError> {
        let unexpected = || WiringError::UnexpectedShape { name: self.name() };
        let sections = document.as_object_mut().ok_or_else(unexpected)?;
        let section = sections.entry(&self.section).or_insert(json!({}));
        let keys = section.as_object_mut().ok_or_else(unexpected)?;
        if self.is_element {
            let list = keys.entry(&self.key).or_insert(json!([]));
            list.as_array_mut().ok_or_else(unexpected)?.push(self.value.clone());
        } else {
            keys.insert(self.key.clone(), self.value.clone());
        }
        Ok(())
    }

    /// The value as TOML, which prints on one line.
    pub fn toml_value(&self) -> toml_edit::Value {
        to_toml(&self.value)
    }
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().unwrap_or_default().into(),
        Value::Null | Value::String(_) => value.as_str().unwrap_or_default().into(),
        Value::Array(list) => list.iter().map(to_toml).collect(),
        Value::Object(map) => map.iter().map(|(key, it)| (key.as_str(), to_toml(it))).collect(),
    }
}
