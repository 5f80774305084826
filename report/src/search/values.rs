//! A call's arguments as the tool got them: without their names and JSON's escapes.

use serde_json::Value;
use spanwatch_model::{BodyError, BodyStore, Content, Field, Location};

/// Reads a call's input back as its values, each on lines of its own, and other texts as they are.
pub struct ArgumentValues<'a>(pub &'a dyn BodyStore);

impl BodyStore for ArgumentValues<'_> {
    fn text(&self, content: &Content) -> Result<String, BodyError> {
        let text = self.0.text(content)?;
        Ok(values_in(&text, content.field()).unwrap_or(text))
    }

    fn record(&self, location: Location) -> Result<String, BodyError> {
        self.0.record(location)
    }
}

/// None for a text that is no list of arguments.
pub(super) fn values_in(text: &str, field: Field) -> Option<String> {
    if field != Field::Input {
        return None;
    }
    let Ok(arguments @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) else {
        return None;
    };
    let mut values = Vec::new();
    collect(arguments, &mut values);
    Some(values.join("\n"))
}

fn collect(value: Value, values: &mut Vec<String>) {
    match value {
        Value::String(text) => values.push(text),
        Value::Number(number) => values.push(number.to_string()),
        Value::Array(items) => {
            for item in items {
                collect(item, values);
            }
        }
        Value::Object(members) => {
            for (_, member) in members {
                collect(member, values);
            }
        }
        Value::Bool(_) | Value::Null => {}
    }
}
