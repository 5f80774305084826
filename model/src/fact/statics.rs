//! Serializes a reference to a static as a number, which holds only within this process.

use std::sync::{PoisonError, RwLock};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Those that have been serialized so far. There are a few dozen at most.
pub(super) struct Statics<T: ?Sized + 'static>(RwLock<Vec<&'static T>>);

pub(super) trait Static: 'static {
    fn statics() -> &'static Statics<Self>;
}

impl Static for str {
    fn statics() -> &'static Statics<str> {
        static NAMES: Statics<str> = Statics::new();
        &NAMES
    }
}

impl<T: ?Sized> Statics<T> {
    pub const fn new() -> Statics<T> {
        Statics(RwLock::new(Vec::new()))
    }

    fn number_of(&self, value: &'static T) -> usize {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(number) = known.iter().position(|other| std::ptr::eq(*other, value)) {
            return number;
        }
        known.push(value);
        known.len() - 1
    }

    fn get<E: Error>(&self, number: usize) -> Result<&'static T, E> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        known.get(number).copied().ok_or_else(|| E::custom("serialized by another process"))
    }
}

pub(super) fn serialize<T: Static + ?Sized, S: Serializer>(
    value: &&'static T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    T::statics().number_of(*value).serialize(serializer)
}

pub(super) fn deserialize<'de, T: Static + ?Sized, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<&'static T, D::Error> {
    T::statics().get(usize::deserialize(deserializer)?)
}

pub(super) mod optional {
    use super::{Deserialize, Deserializer, Serialize, Serializer, Static};

    pub fn serialize<T: Static, S: Serializer>(
        value: &Option<&'static T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        value.map(|value| T::statics().number_of(value)).serialize(serializer)
    }

    pub fn deserialize<'de, T: Static, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<&'static T>, D::Error> {
        Option::deserialize(deserializer)?.map(|number| T::statics().get(number)).transpose()
    }
}
