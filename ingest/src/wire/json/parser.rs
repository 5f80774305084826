//! Steps through JSON text with jiter, and gives slices of that text.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, Peek};
use serde::de::IgnoredAny;

/// Records can hold records of their own type, and each level takes stack.
const DEEPEST: usize = 128;

pub struct Parser<'a> {
    /// What `jiter` was given.
    json: &'a str,
    jiter: Jiter<'a>,
    depth: usize,
}

/// The text is not JSON, or a value has a type that is not tolerated.
pub struct Invalid;

impl<'a> Parser<'a> {
    pub fn new(json: &'a str) -> Parser<'a> {
        Parser { json, jiter: Jiter::new(json.as_bytes()), depth: 0 }
    }

    /// The type of the next value.
    pub fn peek(&mut self) -> Result<Peek, Invalid> {
        Ok(self.jiter.peek()?)
    }

    /// Steps over the next value, and returns it as it is written.
    pub fn skip(&mut self) -> Result<&'a str, Invalid> {
        let peek = self.peek()?;
        let start = self.jiter.current_index();
        match self.jiter.known_skip(peek) {
            Ok(()) => Ok(&self.json[start..self.jiter.current_index()]),
            Err(_) => self.skip_leniently(start),
        }
    }

    /// Steps over a value that nobody reads.
    pub fn pass(&mut self) -> Result<(), Invalid> {
        self.skip()?;
        Ok(())
    }

    /// Steps over the next value with `read`, and also returns it as it is written.
    pub fn with_text<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Invalid>,
    ) -> Result<(&'a str, T), Invalid> {
        self.peek()?;
        let before = self.rest();
        let value = read(self)?;
        Ok((&before[..before.len() - self.rest().len()], value))
    }

    fn rest(&self) -> &'a str {
        &self.json[self.jiter.current_index()..]
    }

    /// jiter refuses half an emoji, and more than 200 levels, even in a value that nobody reads.
    #[cold]
    fn skip_leniently(&mut self, start: usize) -> Result<&'a str, Invalid> {
        let json = &self.json[start..];
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
        let Some(Ok(_)) = values.next() else { return Err(Invalid) };
        let (value, rest) = json.split_at(values.byte_offset());
        *self = Parser { depth: self.depth, ..Parser::new(rest) };
        Ok(value)
    }

    /// The text of the next value. If that is no string, or holds half an emoji, the parser stays
    /// before it.
    pub fn string(&mut self) -> Option<Cow<'a, str>> {
        Some(slice_or_copy(self.json, self.jiter.next_str().ok()?))
    }

    /// The next value must be an object. `read` gets each key, and must step over its value.
    pub fn members(
        &mut self,
        mut read: impl FnMut(Cow<'a, str>, &mut Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        if self.depth == DEEPEST {
            return Err(Invalid);
        }
        self.depth += 1;
        let mut next = self.jiter.next_object()?;
        while let Some(key) = next {
            read(slice_or_copy(self.json, key), self)?;
            next = self.jiter.next_key()?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// The next value must be a list. `read` must step over one item.
    pub fn items(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        let mut next = self.jiter.next_array()?;
        while next.is_some() {
            read(self)?;
            next = self.jiter.array_step()?;
        }
        Ok(())
    }

    /// Like [`Parser::members`], but any other value is stepped over.
    pub fn members_if_object(
        &mut self,
        read: impl FnMut(Cow<'a, str>, &mut Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        if self.peek()? == Peek::Object { self.members(read) } else { self.pass() }
    }

    /// Like [`Parser::items`], but `null` is an empty list.
    pub fn items_or_null(
        &mut self,
        read: impl FnMut(&mut Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        if self.peek()? == Peek::Null { self.pass() } else { self.items(read) }
    }

    /// Like [`Parser::items`], but any other value is stepped over.
    pub fn items_if_list(
        &mut self,
        read: impl FnMut(&mut Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        if self.peek()? == Peek::Array { self.items(read) } else { self.pass() }
    }

    /// Fails unless only blank space is left.
    pub fn finish(mut self) -> Result<(), Invalid> {
        Ok(self.jiter.finish()?)
    }
}

impl From<JiterError> for Invalid {
    fn from(_: JiterError) -> Invalid {
        Invalid
    }
}

/// jiter lends a string only until its next step, though one without escapes lies in `json`.
fn slice_or_copy<'a>(json: &'a str, text: &str) -> Cow<'a, str> {
    let start = text.as_ptr().addr().wrapping_sub(json.as_ptr().addr());
    match json.get(start..start.wrapping_add(text.len())) {
        Some(slice) => Cow::Borrowed(slice),
        None => Cow::Owned(text.to_owned()),
    }
}
