//! Where the observations in memory came from, by their addresses.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spanwatch_ingest::api::Reading;
use spanwatch_ingest::storage::journal;
use spanwatch_model::{Key, Observation};

#[derive(Default)]
pub struct Origins(FxHashMap<Key, Origin>);

#[derive(Default)]
struct Origin {
    files: Vec<Arc<Path>>,
    /// Some of its facts are in no file that could be read again.
    is_irreplaceable: bool,
    /// Whether the directory has been asked for the rest of it.
    is_looked_up: bool,
}

impl Origins {
    pub fn note(&mut self, reading: &Reading) {
        let mut previous = None;
        for (address, seen) in &reading.batch {
            if seen.only_title().is_some() {
                continue;
            }
            let home = seen.home(*address);
            let is_fact = matches!(seen, Observation::Fact(_) | Observation::Stray { .. });
            if previous.replace((home, is_fact)) == Some((home, is_fact)) {
                continue;
            }
            // A stray is in its process's session until its trace has one.
            for key in [home, *address] {
                let origin = self.0.entry(key).or_default();
                match &reading.file {
                    Some(file) if origin.files.contains(file) => {}
                    Some(file) => origin.files.push(file.clone()),
                    None => origin.is_irreplaceable |= is_fact,
                }
            }
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(Key) -> bool) {
        self.0.retain(|key, _| is_kept(*key));
    }

    /// Returns those that were not marked yet.
    pub fn mark_looked_up<'k>(&mut self, keys: impl IntoIterator<Item = &'k Key>) -> Vec<Key> {
        let mut new_keys = Vec::new();
        for &key in keys {
            if !std::mem::replace(&mut self.0.entry(key).or_default().is_looked_up, true) {
                new_keys.push(key);
            }
        }
        new_keys
    }

    pub fn forget_lookups(&mut self) {
        for origin in self.0.values_mut() {
            origin.is_looked_up = false;
        }
    }

    /// The files that have given these addresses something.
    pub fn files_of<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> Vec<Arc<Path>> {
        let mut files: Vec<Arc<Path>> =
            self.of(keys).flat_map(|origin| origin.files.iter().cloned()).collect();
        files.sort_unstable();
        files.dedup();
        files
    }

    pub fn is_irreplaceable<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> bool {
        self.of(keys).any(|origin| origin.is_irreplaceable)
    }

    pub fn has_grown_from_journal<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> bool {
        let is_segment = |file: &Arc<Path>| journal::holds(file);
        self.of(keys).any(|origin| origin.is_irreplaceable || origin.files.iter().any(is_segment))
    }

    fn of<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> impl Iterator<Item = &Origin> {
        keys.into_iter().filter_map(|key| self.0.get(key))
    }
}
