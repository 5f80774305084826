//! Which files there are, and whether one is as it was, without reading them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use spanwatch_model::{Time, hash};

use super::series::is_in_series;
use super::skipped::count_walk_error;
use super::walk::walk;
use crate::api::{Inlet, ResultsLookup, guard};
use crate::transport::sqlite;

/// What `stat` says of a file. Any write changes it, even one that puts the size and date back.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    pub hash: u64,
    pub len: u64,
    pub modified: Time,
    /// When the file or its metadata last changed, which no program can set.
    pub changed: Time,
}

impl Version {
    /// A database's version covers its log. None for a file that is gone.
    pub fn of(path: &Path) -> Option<Version> {
        let own = Version::of_one(path)?;
        let Some(log) = sqlite::log_of(path).and_then(|log| Version::of_one(&log)) else {
            return Some(own);
        };
        Some(Version {
            hash: own.hash ^ log.hash,
            len: own.len + log.len,
            modified: own.modified.max(log.modified),
            changed: own.changed.max(log.changed),
        })
    }

    fn of_one(path: &Path) -> Option<Version> {
        let found = path.metadata().ok()?;
        let nanos =
            |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        let modified = nanos(found.mtime(), found.mtime_nsec());
        let changed = nanos(found.ctime(), found.ctime_nsec());
        let fields = [found.ino(), found.len(), modified as u64, changed as u64];
        Some(Version {
            hash: hash(fields.map(u64::to_le_bytes).as_flattened()),
            len: found.len(),
            modified: Time::from_nanos(modified).unwrap_or(Time::MIN),
            changed: Time::from_nanos(changed).unwrap_or(Time::MIN),
        })
    }
}

/// The files at or under a path, if it exists. What cannot be looked at is counted.
pub fn list_files(root: &Path, inlet: &Inlet) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if matches!(root.try_exists(), Ok(false)) {
        return files;
    }
    for entry in walk(root, |_| false) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => count_walk_error(&error, root, inlet),
        }
    }
    files
}

/// Whether each file at or under a path reads the same by itself. An eval framework's results and a
/// series of OTLP bodies do not.
pub fn is_read_file_by_file(root: &Path, registry: &dyn ResultsLookup) -> bool {
    let is_results =
        |path: &Path| guard(|| registry.open_results(path, root).is_some()).unwrap_or(true);
    let mut entries = walk(root, |_| false).flatten();
    !entries.any(|entry| is_results(entry.path()) || is_in_series(entry.path()))
}
