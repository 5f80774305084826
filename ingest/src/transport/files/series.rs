//! OTLP requests that were saved one to a file. Those of a folder are read in order of name, as if
//! one receiver had got them, since a record can depend on an earlier one.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::api::Series;

#[derive(Default)]
pub struct SeriesByFolder(FxHashMap<PathBuf, Series>);

impl SeriesByFolder {
    /// None for a file that stands alone.
    pub fn of(&mut self, file: &Path) -> Option<Series> {
        if !is_in_series(file) {
            return None;
        }
        Some(self.0.entry(file.parent()?.to_owned()).or_default().clone())
    }
}

/// The order must be settled before a file is opened, so this goes by names such as `001.pb` and
/// `002.logs.json`. What a file holds is still recognised by its content.
pub fn is_in_series(file: &Path) -> bool {
    let name = file.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_telling = |part| matches!(part, "pb" | "binpb" | "logs" | "traces" | "metrics");
    name.split('.').skip(1).any(is_telling)
}
