//! JSON arrays written an item at a time, so that a large session is never in memory whole.

use std::io::{self, Write};

use serde_json::Value;

use crate::text;

/// Writes what goes between the brackets.
pub struct JsonList<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
    is_empty: bool,
}

impl<'a> JsonList<'a> {
    pub fn new(out: &'a mut dyn Write, separator: &'static str) -> JsonList<'a> {
        JsonList { out, separator, is_empty: true }
    }

    pub fn push(&mut self, item: &Value) -> io::Result<()> {
        if !self.is_empty {
            write!(self.out, "{}", self.separator)?;
        }
        self.is_empty = false;
        write!(self.out, "{}", text::inert_json(&item.to_string()))
    }
}
