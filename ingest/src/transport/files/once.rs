//! Reads files and folders to their end, for the commands that print and exit.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::fs::OFlags;

use super::results::{ResultsFolders, is_results};
use super::series::{SeriesByFolder, is_in_series};
use super::skipped::{count_damaged, count_unknown};
use super::source::{Found, Mode, Source};
use super::walk::walk;
use crate::api::{Age, Inlet, Registry, Series};
use crate::storage::bodies::open_regular;
use crate::storage::{Bodies, lock};
use crate::transport::decoder::LONGEST_RECORD;
use crate::transport::error::OpenError;
use crate::transport::stream::{decode, read_stream};
use crate::wire::json;

/// Fails on a path that is missing, or that holds nothing in a known format. Inside a folder, a bad
/// file is counted.
pub fn read_paths(paths: &[PathBuf], inlet: &Inlet) -> Result<(), OpenError> {
    let seen = Mutex::new(BTreeSet::new());
    let mut series = SeriesByFolder::default();
    for (number, path) in (1..).zip(paths) {
        let metadata =
            std::fs::metadata(path).map_err(|error| OpenError::unreadable(path, error))?;
        if metadata.is_dir() {
            path.read_dir().map_err(|error| OpenError::unreadable(path, error))?;
        }
        if metadata.is_dir() || is_results(path, inlet.registry) {
            if !read_folder(path, inlet, &seen) {
                let what = "a folder with nothing in a format that spanwatch knows".into();
                return Err(OpenError::Unknown { name: path.display().to_string(), what });
            }
        } else if metadata.is_file() {
            read_file(path, series.of(path), inlet, &seen)?;
        } else {
            let pipe =
                std::fs::File::open(path).map_err(|error| OpenError::unreadable(path, error))?;
            read_stream(pipe, &path.display().to_string(), Some(number), Age::History, inlet)?;
        }
    }
    Ok(())
}

/// Fails on a path that a viewer could never show, without reading more of it than it takes to
/// know.
pub fn check_path(path: &Path, registry: &'static Registry) -> Result<(), OpenError> {
    let unreadable = |error| OpenError::unreadable(path, error);
    if !std::fs::metadata(path).map_err(unreadable)?.is_file() || is_results(path, registry) {
        return Ok(());
    }
    let nowhere =
        Inlet { registry, bodies: Arc::new(Bodies::new(None, None)), deliver: Arc::new(drop) };
    let mut source = Source::new(path.to_owned(), Mode::Follow(Found::Named));
    while source.step(&nowhere).map_err(unreadable)?.has_more && !source.is_recognised() {}
    source.foreign().map_or(Ok(()), Err)
}

/// Returns whether any file was recognised.
fn read_folder(folder: &Path, inlet: &Inlet, seen: &Mutex<BTreeSet<PathBuf>>) -> bool {
    let mut files = Vec::new();
    let mut results = ResultsFolders::default();
    for entry in walk(folder, |path| results.claim(path, folder, inlet)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let reason = match error.io_error() {
                    Some(cause) => format!("cannot be read: {cause}"),
                    None => "cannot be read: its link leads back to a folder above".into(),
                };
                count_damaged(error.path().unwrap_or(folder), &reason, inlet);
            }
        }
    }
    results.load_all(inlet);
    let has_known_files = read_files(files, inlet, seen);
    has_known_files || !results.is_empty()
}

/// Reads in order of name, on several threads. Returns whether any file was recognised.
fn read_files(mut files: Vec<PathBuf>, inlet: &Inlet, seen: &Mutex<BTreeSet<PathBuf>>) -> bool {
    files.sort_unstable_by(|a, b| b.cmp(a));
    let in_series: Vec<PathBuf> = files.extract_if(.., |file| is_in_series(file)).collect();
    let workers =
        std::thread::available_parallelism().map_or(1, NonZero::get).min(files.len() / 8 + 1);
    let queue = Mutex::new(files);
    let take_next = || lock(&queue).pop();
    let recognised = AtomicBool::new(false);
    let read = |path: &Path, series| match read_file(path, series, inlet, seen) {
        Ok(true) => recognised.store(true, Ordering::Relaxed),
        Ok(false) => {}
        Err(OpenError::Unreadable { source, .. }) => {
            count_damaged(path, &format!("cannot be read: {source}"), inlet);
        }
        Err(OpenError::Unknown { what, .. }) => count_unknown(path, &what, inlet),
    };
    let work = || {
        while let Some(path) = take_next() {
            read(&path, None);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..workers {
            scope.spawn(work);
        }
        let mut series = SeriesByFolder::default();
        for path in in_series.iter().rev() {
            read(path, series.of(path));
        }
        work();
    });
    recognised.into_inner()
}

/// Reads a file and those that belong with it. Returns whether it was recognised, which an empty
/// file is not.
fn read_file(
    path: &Path,
    series: Option<Series>,
    inlet: &Inlet,
    seen: &Mutex<BTreeSet<PathBuf>>,
) -> Result<bool, OpenError> {
    if !lock(seen).insert(std::path::absolute(path).unwrap_or_else(|_| path.to_owned())) {
        return Ok(true);
    }
    let mut source = Source::new(path.to_owned(), Mode::Once).in_series(series);
    let mut related = BTreeSet::new();
    loop {
        let step = source.step(inlet).map_err(|error| OpenError::unreadable(path, error))?;
        related.extend(step.related);
        if !step.has_more {
            break;
        }
    }
    source.finish(inlet);
    for path in related.iter().filter(|path| path.exists()) {
        read_folder(path, inlet, seen);
    }
    source.foreign().map_or(Ok(source.is_recognised()), Err)
}

/// Reads a file without those that its reader asks for. Returns whether it was recognised.
pub fn read_alone(path: &Path, inlet: &Inlet) -> io::Result<bool> {
    let mut source = Source::new(path.to_owned(), Mode::Once);
    while source.step(inlet)?.has_more {}
    source.finish(inlet);
    Ok(source.is_recognised())
}

/// The text of a small document, however it was saved.
pub fn read_document(path: &Path) -> io::Result<String> {
    let file = open_regular(path, OFlags::empty())?;
    let mut bytes = Vec::new();
    decode(file)?.take(LONGEST_RECORD as u64).read_to_end(&mut bytes)?;
    Ok(json::text(&bytes).into_owned())
}
