//! Attributes and their values.

use std::borrow::Cow;

use base64::Engine;
use bytes::Bytes;

use crate::wire::json::{Invalid, Parser, Raw, Text};
use crate::wire::otlp::proto::{self, AnyValue, KeyValue, Value};

const LARGEST_DEPTH: usize = 64;
/// Growing a list of attributes from nothing costs as much as filling it.
const FIRST_ROOM: usize = 16;

/// The bytes being read. Text without escapes is shared with them, which also lets its place on
/// disk be found.
#[derive(Clone, Copy)]
pub struct Source<'a>(pub &'a Bytes);

impl Source<'_> {
    pub(super) fn share(self, text: &str) -> Bytes {
        if self.0.as_ptr_range().contains(&text.as_ptr()) {
            self.0.slice_ref(text.as_bytes())
        } else {
            Bytes::copy_from_slice(text.as_bytes())
        }
    }

    pub(super) fn string(self, value: Raw<'_>) -> Bytes {
        self.share(&value.text())
    }

    pub(super) fn attributes(
        self,
        parser: &mut Parser<'_>,
        depth: usize,
    ) -> Result<Vec<KeyValue>, Invalid> {
        let mut pairs = Vec::new();
        parser.items_if_list(|parser| {
            if pairs.is_empty() {
                pairs.reserve(FIRST_ROOM);
            }
            let pair = pairs.push_mut(KeyValue { key: Bytes::new(), value: None });
            parser.members_if_object(|key, parser| {
                match &*key {
                    "key" => pair.key = self.share(&parser.read::<Cow<'_, str>>()?),
                    "value" => pair.value = Some(self.any(parser, depth)?),
                    _ => parser.pass()?,
                }
                Ok(())
            })
        })?;
        Ok(pairs)
    }

    /// Empty if the list is missing or damaged.
    pub(super) fn attributes_in(self, list: Raw<'_>, depth: usize) -> Vec<KeyValue> {
        let mut parser = Parser::new(list.json().unwrap_or_default());
        self.attributes(&mut parser, depth).unwrap_or_default()
    }

    /// Some exporters write every kind of value, and all but one as `null`.
    pub(super) fn any(self, parser: &mut Parser<'_>, depth: usize) -> Result<AnyValue, Invalid> {
        let mut any = AnyValue::default();
        parser.members_if_object(|key, parser| {
            let value = match &*key {
                "stringValue" | "string_value" => {
                    parser.read::<Text<'_>>()?.0.map(|text| Value::Text(self.share(&text)))
                }
                "intValue" | "int_value" => parser.raw()?.i64().map(Value::Int),
                "boolValue" | "bool_value" => parser.raw()?.bool().map(Value::Bool),
                "doubleValue" | "double_value" => parser.raw()?.f64().map(Value::Double),
                "arrayValue" | "array_value" => self.list(parser.raw()?, depth),
                "kvlistValue" | "kvlist_value" => self.map(parser.raw()?, depth),
                "bytesValue" | "bytes_value" => binary(parser.raw()?),
                _ => return parser.pass(),
            };
            if any.value.is_none() {
                any.value = value;
            }
            Ok(())
        })?;
        Ok(any)
    }

    fn list(self, list: Raw<'_>, depth: usize) -> Option<Value> {
        if !list.exists() || depth >= LARGEST_DEPTH {
            return None;
        }
        let mut values = Vec::new();
        for item in list.get("values").items() {
            let mut parser = Parser::new(item.json().unwrap_or_default());
            values.push(self.any(&mut parser, depth + 1).unwrap_or_default());
        }
        Some(Value::List(proto::List { values }))
    }

    fn map(self, map: Raw<'_>, depth: usize) -> Option<Value> {
        if !map.exists() || depth >= LARGEST_DEPTH {
            return None;
        }
        Some(Value::Map(proto::Map { values: self.attributes_in(map.get("values"), depth + 1) }))
    }
}

fn binary(base64: Raw<'_>) -> Option<Value> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(&*base64.str()?).ok()?;
    Some(Value::Binary(bytes.into()))
}
