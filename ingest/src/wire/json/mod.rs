//! Tolerant, borrowing JSON fields: a value of the wrong type costs that field and never its
//! record.

mod parser;
mod record;

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use spanwatch_model::Time;

pub use self::parser::{Invalid, Parser};
pub(crate) use self::record::record;
pub use self::record::{FromJson, read, why_invalid};

/// Any value, not yet parsed. Missing and `null` are the same.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Raw<'a>(Option<&'a str>);

/// An object's members in their order, for records that are not worth a struct.
#[derive(Debug, Default, Hash)]
pub struct Object<'a>(pub Vec<(Cow<'a, str>, Raw<'a>)>);

/// An object read as `T` in the same pass as its parent. Anything else reads as `T::default()`.
#[derive(Debug, Default)]
pub struct Nested<T>(pub T);

/// A list of objects, or the plain string that some producers write in its place.
#[derive(Debug, Default)]
pub enum Blocks<'a, T> {
    #[default]
    None,
    Text(Cow<'a, str>),
    List(Vec<Nested<T>>),
}

/// A string that is decoded in the same pass as its parent. Any other value is None.
#[derive(Default)]
pub struct Text<'a>(pub Option<Cow<'a, str>>);

impl<'a> Raw<'a> {
    /// The value in `json`, or a missing one if that is not JSON.
    pub fn of(json: &'a str) -> Raw<'a> {
        Raw(Some(json)).read().unwrap_or_default()
    }

    /// The value that `text` starts with, whatever follows it.
    pub fn first_in(text: &'a str) -> Raw<'a> {
        Parser::new(text).skip().map(Raw::of).unwrap_or_default()
    }

    pub fn json(self) -> Option<&'a str> {
        self.0
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    pub fn or(self, other: Raw<'a>) -> Raw<'a> {
        Raw(self.0.or(other.0))
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        decode_string(self.json()?)
    }

    /// A string's text, or else nothing.
    pub fn text(self) -> Cow<'a, str> {
        self.str().unwrap_or_default()
    }

    pub fn is(self, text: &str) -> bool {
        self.str().is_some_and(|own| own == text)
    }

    /// The text of a number or a boolean, whether or not it was written as a string.
    fn scalar(self) -> Option<&'a str> {
        self.json().map(|json| json.trim_matches('"'))
    }

    pub fn bool(self) -> Option<bool> {
        self.scalar()?.parse().ok()
    }

    pub fn is_true(self) -> bool {
        self.bool() == Some(true)
    }

    pub fn f64(self) -> Option<f64> {
        self.scalar()?.parse().ok()
    }

    pub fn i64(self) -> Option<i64> {
        parse_integer(self.scalar()?)
    }

    pub fn u64(self) -> Option<u64> {
        self.i64()?.try_into().ok()
    }

    /// An RFC 3339 time, or a number of milliseconds since 1970.
    pub fn time(self) -> Option<Time> {
        parse_time(self.scalar()?).or_else(|| Time::from_millis(self.i64()?))
    }

    pub fn read<T: FromJson<'a>>(self) -> Option<T> {
        let mut value = T::default();
        record::fill_from(self.json()?, &mut value).ok()?;
        Some(value)
    }

    /// [`Raw::read`] for serde's types.
    pub fn parse<T: DeserializeOwned>(self) -> Option<T> {
        let json = self.json()?;
        let parse = |json: &str| serde_json::from_str(json).ok();
        parse(json).or_else(|| parse(&repair_surrogates(json)?))
    }

    /// Empty unless this is an object.
    pub fn object(self) -> Object<'a> {
        self.read().unwrap_or_default()
    }

    /// Scans the whole value, so take [`Raw::object`] once to read several members.
    pub fn get(self, key: &str) -> Raw<'a> {
        self.object().get(key)
    }

    /// Empty unless this is an array.
    pub fn items(self) -> Vec<Raw<'a>> {
        self.read().unwrap_or_default()
    }
}

impl<'a> Object<'a> {
    pub fn get(&self, key: &str) -> Raw<'a> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).exists()
    }
}

impl<T> Blocks<'_, T> {
    pub fn exists(&self) -> bool {
        !matches!(self, Blocks::None)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let list = if let Blocks::List(list) = self { &list[..] } else { &[] };
        list.iter().map(|block| &block.0)
    }
}

impl<T> std::ops::Deref for Nested<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Like `String::from_utf8_lossy`, which is several times slower on valid text.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// A whole number, also where JavaScript wrote it as `1e+21` or `12.0`.
pub fn parse_integer(text: &str) -> Option<i64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let number: f64 = text.parse().ok()?;
    number.is_finite().then_some(number as i64)
}

pub fn parse_time(text: &str) -> Option<Time> {
    Time::from_nanos(text.parse::<jiff::Timestamp>().ok()?.as_nanosecond().try_into().ok()?)
}

/// The text of a JSON string literal, and None for any other value.
pub fn decode_string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Some(Cow::Borrowed(inner));
    }
    let decode = |json: &str| {
        let mut parser = Parser::new(json);
        let text = parser.string()?.into_owned();
        parser.finish().ok().map(|()| text)
    };
    decode(json).or_else(|| decode(&repair_surrogates(json)?)).map(Cow::Owned)
}

/// The start of a JSON string literal's text, from at most about `limit` of its bytes.
pub fn decode_string_start(json: &str, limit: usize) -> Option<String> {
    // The cut can fall inside an escape, which is at most six bytes long.
    let longest = limit.min(json.len() - 1);
    for back in 0..=6 {
        let cut = json.floor_char_boundary(longest.saturating_sub(back));
        if cut > 0
            && let Some(text) = decode_string(&[&json[..cut], "\""].concat())
        {
            return Some(text.into_owned());
        }
    }
    None
}

/// JavaScript cuts strings inside emoji and writes half of the pair, which parsers refuse.
/// Returns the text with each such half as `\ufffd`, or None if it has none.
pub fn repair_surrogates(json: &str) -> Option<String> {
    static ESCAPE: LazyLock<regex::Regex> = LazyLock::new(|| {
        // An escaped backslash and a whole pair match too, so that neither is taken for a half.
        let pattern =
            r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})";
        regex::Regex::new(pattern).expect("the pattern is valid")
    });
    let repair = |found: &regex::Captures<'_>| {
        if found.get(1).is_some() { r"\ufffd".into() } else { found[0].to_owned() }
    };
    Some(ESCAPE.replace_all(json, repair).into_owned()).filter(|repaired| repaired != json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_becomes_a_replacement_character() {
        assert_eq!(
            decode_string(r#""a\ud83d b\ud83d\ude00 \\ud83d""#).unwrap(),
            "a\u{fffd} b😀 \\ud83d"
        );
    }

    #[test]
    fn the_start_of_a_string_can_be_cut_anywhere() {
        let json = r#""é\n\u00e9\ud83d\ude00\\ end""#;
        for limit in 1..40 {
            let start = decode_string_start(json, limit).unwrap();
            assert!(
                "é\né😀\\ end".starts_with(start.trim_end_matches('\u{fffd}')),
                "{limit}: {start}"
            );
        }
    }
}
