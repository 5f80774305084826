//! What readers of OTLP remember between requests. Each segment of the journal starts with it, so
//! that the segment reads by itself as it did live.
//!
//! Notes are stored, so their fields keep their names. They outlive `forget`, so they hold hashes,
//! times, counts and models' names, and no id or content.

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};
use spanwatch_model::Key;

/// Notes pass from segment to segment for ever, so only this many entries of a map go along.
const MOST_NOTED: usize = 128;

/// By the name of each reader.
#[derive(Default, Serialize, Deserialize)]
pub struct Notes(Map<String, Value>);

/// A map of which only the entries that were changed last are noted.
#[derive(Deserialize)]
#[serde(from = "Vec<(Key, V)>")]
pub struct Latest<V> {
    /// Each with the number of its last change.
    entries: FxHashMap<Key, (u64, V)>,
    changes: u64,
}

impl Notes {
    pub fn put(&mut self, reader: &str, state: &impl Serialize) {
        let state = serde_json::to_value(state).expect("a reader's state is plain data");
        self.0.insert(reader.into(), state);
    }

    /// A fresh state if there is none that can be read.
    pub fn get<T: DeserializeOwned + Default>(&self, reader: &str) -> T {
        self.0.get(reader).and_then(|state| T::deserialize(state).ok()).unwrap_or_default()
    }
}

impl<V> Latest<V> {
    pub fn get(&self, key: Key) -> Option<&V> {
        self.entries.get(&key).map(|(_, value)| value)
    }

    /// Counts as a change.
    pub fn get_mut(&mut self, key: Key) -> Option<&mut V> {
        let (changed, value) = self.entries.get_mut(&key)?;
        self.changes += 1;
        *changed = self.changes;
        Some(value)
    }

    pub fn get_or_insert_with(&mut self, key: Key, new: impl FnOnce() -> V) -> &mut V {
        let (changed, value) = self.entries.entry(key).or_insert_with(|| (0, new()));
        self.changes += 1;
        *changed = self.changes;
        value
    }

    pub fn insert(&mut self, key: Key, value: V) {
        self.changes += 1;
        self.entries.insert(key, (self.changes, value));
    }

    pub fn remove(&mut self, key: Key) {
        self.entries.remove(&key);
    }
}

impl<V> Default for Latest<V> {
    fn default() -> Latest<V> {
        Latest { entries: FxHashMap::default(), changes: 0 }
    }
}

impl<V> From<Vec<(Key, V)>> for Latest<V> {
    fn from(entries: Vec<(Key, V)>) -> Latest<V> {
        let mut latest = Latest::default();
        for (key, value) in entries {
            latest.insert(key, value);
        }
        latest
    }
}

/// As a list of pairs, oldest first.
impl<V: Serialize> Serialize for Latest<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by_key(|(_, (changed, _))| changed);
        let noted = &entries[entries.len().saturating_sub(MOST_NOTED)..];
        serializer.collect_seq(noted.iter().map(|(key, (_, value))| (key, value)))
    }
}

#[cfg(test)]
mod tests {
    use spanwatch_model::Role;

    use super::*;

    #[test]
    fn only_the_entries_that_were_changed_last_are_noted() {
        let key = |number: usize| Key::new(Role::Session, number.to_string());
        let mut latest = Latest::default();
        for number in 0..=MOST_NOTED {
            latest.insert(key(number), number);
        }
        latest.get_mut(key(0));
        let mut notes = Notes::default();
        notes.put("reader", &latest);
        let noted: Latest<usize> = notes.get("reader");
        assert_eq!([0, 1, 2].map(|number| noted.get(key(number))), [Some(&0), None, Some(&2)]);
    }
}
