//! Reads a record into a struct in one pass. serde could do that with jiter too, but could then not
//! keep a value as it is written.

use std::borrow::Cow;

use jiter::Peek;
use serde::de::{Error, IgnoredAny};

use super::parser::{Invalid, Parser};
use super::{Blocks, Nested, Object, Raw, Text};

pub trait FromJson<'a>: Default {
    /// Takes in the parser's next value. It works in place, since a record can have a hundred
    /// fields.
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid>;
}

/// Declares a struct with the keys of each field. A field that is missing has its default, and
/// other keys are skipped.
///
/// ```text
/// record! {
///     struct Usage<'a> {
///         input: Raw<'a> = "input_tokens" | "inputTokens",
///     }
/// }
/// ```
macro_rules! record {
    (
        $(#[$doc:meta])*
        $visibility:vis struct $name:ident<$life:lifetime> {
            $($(#[$field_doc:meta])* $field_visibility:vis $field:ident: $type:ty = $keys:pat,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Default)]
        $visibility struct $name<$life> {
            $($(#[$field_doc])* $field_visibility $field: $type,)*
        }

        impl<$life> $crate::wire::json::FromJson<$life> for $name<$life> {
            fn fill(
                &mut self,
                parser: &mut $crate::wire::json::Parser<$life>,
            ) -> Result<(), $crate::wire::json::Invalid> {
                parser.members(|key, parser| match &*key {
                    $($keys => self.$field.fill(parser),)*
                    _ => parser.pass(),
                })
            }
        }
    };
}

pub(crate) use record;

/// All of `json` as one value.
pub fn read<'a, T: FromJson<'a>>(json: &'a str) -> serde_json::Result<T> {
    let mut value = T::default();
    match fill_from(json, &mut value) {
        Ok(()) => Ok(value),
        Err(Invalid) => Err(why_invalid(json)),
    }
}

/// serde_json has the words for a syntax error, and its place.
pub fn why_invalid(json: &str) -> serde_json::Error {
    match serde_json::from_str::<IgnoredAny>(json) {
        Ok(_) => Error::custom("a value is of the wrong type"),
        Err(error) => error,
    }
}

impl<'a> Parser<'a> {
    /// The next value.
    pub fn read<T: FromJson<'a>>(&mut self) -> Result<T, Invalid> {
        let mut value = T::default();
        value.fill(self)?;
        Ok(value)
    }

    pub fn raw(&mut self) -> Result<Raw<'a>, Invalid> {
        self.read()
    }
}

pub(super) fn fill_from<'a>(json: &'a str, value: &mut impl FromJson<'a>) -> Result<(), Invalid> {
    let mut parser = Parser::new(json);
    value.fill(&mut parser)?;
    parser.finish()
}

impl<'a> FromJson<'a> for Raw<'a> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        let json = parser.skip()?;
        self.0 = if json == "null" { None } else { Some(json) };
        Ok(())
    }
}

impl<'a> FromJson<'a> for Text<'a> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        self.0 = match parser.string() {
            Some(text) => Some(text),
            None => super::decode_string(parser.skip()?),
        };
        Ok(())
    }
}

impl<'a> FromJson<'a> for Cow<'a, str> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        let mut text = Text::default();
        text.fill(parser)?;
        *self = text.0.ok_or(Invalid)?;
        Ok(())
    }
}

impl<'a> FromJson<'a> for Object<'a> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        self.0.reserve(8);
        parser.members(|key, parser| self.0.push_mut((key, Raw::default())).1.fill(parser))
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Nested<T> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        if parser.peek()? == Peek::Object { self.0.fill(parser) } else { parser.pass() }
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Blocks<'a, T> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        if parser.peek()? == Peek::Array {
            let mut list = Vec::new();
            list.fill(parser)?;
            *self = Blocks::List(list);
        } else {
            let mut text = Text::default();
            text.fill(parser)?;
            *self = text.0.map_or(Blocks::None, Blocks::Text);
        }
        Ok(())
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Vec<T> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        parser.items(|parser| self.push_mut(T::default()).fill(parser))
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Option<T> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        if parser.peek()? == Peek::Null {
            return parser.pass();
        }
        self.get_or_insert_default().fill(parser)
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Box<T> {
    fn fill(&mut self, parser: &mut Parser<'a>) -> Result<(), Invalid> {
        T::fill(self, parser)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    record! {
        struct Record<'a> {
            usage: Nested<Object<'a>> = "usage",
            content: Blocks<'a, Record<'a>> = "content",
            count: Raw<'a> = "count" | "n",
        }
    }

    fn check(json: &str) -> Record<'_> {
        read(json).unwrap()
    }

    #[test]
    fn a_wrong_type_costs_only_its_field() {
        let record = check(r#"{"usage":[1,{}],"content":7,"count":"12"}"#);
        assert_eq!(
            (record.usage.0.0.len(), record.content.iter().count(), record.count.u64()),
            (0, 0, Some(12))
        );
    }

    #[test]
    fn a_key_may_be_escaped_or_repeated() {
        assert_eq!(check(r#"{"count": 1, "\u006e": 2}"#).count.u64(), Some(2));
    }

    #[test]
    fn half_an_emoji_or_a_deep_value_leaves_the_record_where_it_is() {
        let deep = "[".repeat(500) + &"]".repeat(500);
        let json = format!(r#"{{"a": {deep}, "content": "b\ud83d", "count": ["\ud83d"] }}"#);
        let record = check(&json);
        assert!(matches!(record.content, Blocks::Text(text) if text == "b\u{fffd}"));
        let count = record.count.json().unwrap();
        assert_eq!(count, r#"["\ud83d"]"#);
        assert!(json.as_bytes().as_ptr_range().contains(&count.as_ptr()));
    }

    #[test]
    fn what_is_not_one_record_is_refused() {
        let endless = r#"{"content":["#.repeat(100_000) + &"]}".repeat(100_000);
        for json in [r#"{"a": "b"#, r#"{"a": tru}"#, r#"{"n": 1}{"n": 2}"#, "7", &endless] {
            assert!(read::<Record<'_>>(json).is_err());
        }
    }
}
