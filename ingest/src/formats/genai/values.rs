//! Attribute values as JSON, however they were written: structured, in a string, over indexed keys,
//! or by Python.

use std::collections::BTreeMap;
use std::str::Chars;

use serde_json::Value;

use crate::wire::json::{decode_string, repair_surrogates};
use crate::wire::otlp::{Attributes, KeyValue};

/// What instrumentations write in the place of content. The misspelling is one's own.
const MARKERS: [&str; 5] = ["__REDACTED__", "<elided>", "readacted", "[REDACTED]", "<REDACTED>"];
/// No convention nests keys deeper than this.
const DEEPEST_KEY: usize = 12;

/// The first of these attributes that holds content, parsed if it is JSON and as text if it is not.
pub fn content(attributes: &[KeyValue], keys: &[&str]) -> Option<Value> {
    let mut values =
        keys.iter().filter_map(|key| attributes.value(key)).map(|value| parsed(value.to_json()));
    values.find(|value| !is_marker(value))
}

/// The first of these attributes that is not empty, without the quotes of those that encode
/// everything as JSON.
pub fn label(attributes: &[KeyValue], keys: &[&str]) -> Option<String> {
    let labels = keys.iter().filter_map(|key| attributes.str(key));
    labels.map(|label| label.trim_matches('"').to_owned()).find(|label| !label.is_empty())
}

/// None for `{}`, which some write in the place of content.
pub fn unless_empty(value: Option<Value>) -> Option<Value> {
    value.filter(|value| value.as_object().is_none_or(|members| !members.is_empty()))
}

pub fn is_marker(value: &Value) -> bool {
    value.as_str().is_some_and(|text| MARKERS.contains(&text))
}

/// Decodes a string that holds a JSON object, list or string, even twice over.
pub fn parsed(mut value: Value) -> Value {
    while let Some(json) =
        value.as_str().filter(|text| text.trim_start().starts_with(['{', '[', '"']))
    {
        let decode = |json: &str| serde_json::from_str(json).ok();
        match decode(json).or_else(|| decode(&repair_surrogates(json)?)) {
            Some(inner) => value = inner,
            None => break,
        }
    }
    value
}

/// A string as it is, and anything else as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Like [`text`], but a value with numbers that printing can change, such as `1.10` or one of 26
/// digits, is given as the attribute that holds it has it.
pub fn text_as_written(value: &Value, attributes: &[KeyValue]) -> String {
    if has_float(value) {
        for attribute in attributes {
            let own = attribute.value.as_ref().and_then(|any| any.value.as_ref());
            let Some(Value::String(mut written)) = own.map(|own| own.to_json()) else { continue };
            while let Some(inner) = decode_string(&written) {
                written = inner.into_owned();
            }
            if parsed(written.as_str().into()) == *value {
                return written;
            }
        }
    }
    text(value)
}

fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(members) => members.values().any(has_float),
        other => other.is_f64(),
    }
}

/// The first of these members that is not null. A name may be a path, as in `function/name`.
pub fn member<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let find = |name: &&str| name.split('/').try_fold(object, |value, key| value.get(key));
    names.iter().filter_map(find).find(|value| !value.is_null())
}

pub fn string<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| member(object, &[name])?.as_str().filter(|text| !text.is_empty()))
}

pub fn items(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The list that keys such as `prefix.0.role` spell out.
pub fn indexed(attributes: &[KeyValue], prefix: &str) -> Option<Value> {
    let mut root = Branch::default();
    for attribute in attributes {
        let path =
            attribute.key.strip_prefix(prefix.as_bytes()).and_then(|rest| rest.strip_prefix(b"."));
        let Some(path) = path.and_then(|path| str::from_utf8(path).ok()) else { continue };
        if path.starts_with(|first: char| first.is_ascii_digit()) {
            let mut leaf = &mut root;
            for key in path.splitn(DEEPEST_KEY, '.') {
                leaf = leaf.children.entry((key.parse().ok(), key)).or_default();
            }
            leaf.value = attribute
                .value
                .as_ref()
                .and_then(|any| any.value.as_ref())
                .map(|value| value.to_json());
        }
    }
    (!root.children.is_empty()).then(|| root.into_json())
}

#[derive(Default)]
struct Branch<'a> {
    value: Option<Value>,
    /// Indexes sort as numbers.
    children: BTreeMap<(Option<u64>, &'a str), Branch<'a>>,
}

impl Branch<'_> {
    fn into_json(self) -> Value {
        match self.children.keys().next() {
            None => self.value.unwrap_or_default(),
            Some((Some(_), _)) => self.children.into_values().map(Branch::into_json).collect(),
            Some((None, _)) => self
                .children
                .into_iter()
                .map(|((_, key), child)| (key, child.into_json()))
                .collect(),
        }
    }
}

/// The value of a Python `repr` that holds only dictionaries, lists, strings, numbers and
/// constants.
pub fn from_python(repr: &str) -> Option<Value> {
    let mut json = String::with_capacity(repr.len());
    let mut rest = repr;
    while let Some(first) = rest.chars().next() {
        let constants = [("None", "null"), ("True", "true"), ("False", "false")];
        if let Some((python, same)) = constants.iter().find(|(python, _)| rest.starts_with(python))
        {
            json.push_str(same);
            rest = &rest[python.len()..];
        } else if matches!(first, '\'' | '"') {
            let (text, after) = python_string(&rest[1..], first)?;
            json.push_str(&Value::String(text).to_string());
            rest = after;
        } else {
            json.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    serde_json::from_str(&json).ok()
}

/// The text up to the closing quote, and what follows that.
fn python_string(rest: &str, quote: char) -> Option<(String, &str)> {
    let mut text = String::new();
    let mut chars = rest.chars();
    loop {
        text.push(match chars.next()? {
            end if end == quote => return Some((text, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'x' => hex_escape(&mut chars, 2)?,
                'u' => hex_escape(&mut chars, 4)?,
                'U' => hex_escape(&mut chars, 8)?,
                escaped => escaped,
            },
            plain => plain,
        });
    }
}

fn hex_escape(chars: &mut Chars<'_>, length: usize) -> Option<char> {
    let digits: String = chars.take(length).collect();
    let code = u32::from_str_radix(&digits, 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_python_repr_is_read_without_touching_its_strings() {
        let repr = r#"{'a': None, 'b': ["it's None", 'x\n\'\xe9'], 'c': True}"#;
        assert_eq!(
            from_python(repr),
            Some(json!({"a": null, "b": ["it's None", "x\n'é"], "c": true}))
        );
        assert_eq!(from_python("{'a': Thing(1)}"), None);
    }

    #[test]
    fn what_is_not_json_stays_text() {
        assert_eq!(parsed(json!(r#""{\"a\":1}""#)), json!({"a": 1}));
        assert_eq!(parsed(json!(r#"[{"role": "us"#)), json!(r#"[{"role": "us"#));
    }
}
