//! Tolerant, borrowing JSON fields: a value of the wrong type costs that field and never its
//! record.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::LazyLock;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use spanwatch_model::Time;

/// Any value, not yet parsed. Missing and `null` are the same.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

/// An object's members in their order, for records that are not worth a struct.
#[derive(Debug, Default)]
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

#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Raw<'a> {
    /// The value in `json`, or a missing one if that is not JSON.
    pub fn of(json: &'a str) -> Raw<'a> {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub fn json(self) -> Option<&'a str> {
        self.0.map(RawValue::get)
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

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.json()?).ok()
    }

    /// Empty unless this is an object.
    pub fn object(self) -> Object<'a> {
        self.parse_if_it_opens_with('{')
    }

    /// Scans the whole value, so take [`Raw::object`] once to read several members.
    pub fn get(self, key: &str) -> Raw<'a> {
        self.object().get(key)
    }

    /// Empty unless this is an array.
    pub fn items(self) -> Vec<Raw<'a>> {
        self.parse_if_it_opens_with('[')
    }

    /// The look at the first character spares building an error for a value of another type.
    fn parse_if_it_opens_with<T: Deserialize<'a> + Default>(self, bracket: char) -> T {
        match self.json() {
            Some(json) if json.starts_with(bracket) => self.parse().unwrap_or_default(),
            _ => T::default(),
        }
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
    let decode = |json: &str| serde_json::from_str::<String>(json).ok();
    decode(json).or_else(|| decode(&repair_surrogates(json)?)).map(Cow::Owned)
}

/// The start of a JSON string literal's text, from at most about `limit` of its bytes.
pub fn decode_string_start(json: &str, limit: usize) -> Option<String> {
    // The cut can fall inside an escape, which is at most six bytes long.
    let longest = limit.min(json.len() - 1);
    for back in 0..=6 {
        let cut = json.floor_char_boundary(longest.saturating_sub(back));
        if cut > 0
            && let Some(text) = decode_string(&format!("{}\"", &json[..cut]))
        {
            return Some(text.into_owned());
        }
    }
    None
}

/// JavaScript cuts strings inside emoji and writes half of the pair, which serde_json refuses.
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

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
                let mut members = Vec::with_capacity(8);
                while let Some((Text(key), value)) = map.next_entry()? {
                    members.push((key, value));
                }
                Ok(Object(members))
            }
        }

        deserializer.deserialize_map(Members)
    }
}

/// The shapes that a tolerant value accepts. Every other shape gives its default.
trait Tolerant<'de>: Default {
    fn from_text(_text: impl FnOnce() -> Cow<'de, str>) -> Self {
        Self::default()
    }

    fn from_object<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Self::default())
    }

    fn from_list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Self::default())
    }
}

impl<'de, T: Deserialize<'de> + Default> Tolerant<'de> for Nested<T> {
    fn from_object<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Nested)
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de> + Default> Tolerant<'de> for Blocks<'a, T> {
    fn from_text(text: impl FnOnce() -> Cow<'de, str>) -> Self {
        Blocks::Text(text())
    }

    fn from_list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Blocks::List)
    }
}

struct AnyShape<T>(PhantomData<T>);

macro_rules! default_for {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<T, E> { Ok(T::default()) })*
    };
}

impl<'de, T: Tolerant<'de>> Visitor<'de> for AnyShape<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    default_for!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<T, E> {
        Ok(T::from_text(|| Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<T, E> {
        Ok(T::from_text(|| Cow::Owned(text.to_owned())))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_object(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::from_list(list)
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Nested<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape(PhantomData))
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de> + Default> Deserialize<'de> for Blocks<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape(PhantomData))
    }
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

    #[test]
    fn a_wrong_type_costs_only_its_field() {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Record<'a> {
            #[serde(borrow)]
            usage: Nested<Object<'a>>,
            content: Blocks<'a, Object<'a>>,
            count: Raw<'a>,
        }
        let record: Record =
            serde_json::from_str(r#"{"usage":[1,{}],"content":7,"count":"12"}"#).unwrap();
        assert_eq!(
            (record.usage.0.0.len(), record.content.iter().count(), record.count.u64()),
            (0, 0, Some(12))
        );
    }
}
