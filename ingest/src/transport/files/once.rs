//! Reads files and folders to their end, for the commands that print and exit.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::OFlags;

use super::results::{ResultsFolders, is_results};
use super::series::{SeriesByFolder, is_in_series};
use super::skipped::{count_damaged, count_unknown, count_walk_error};
use super::source::{Found, Mode, Source};
use super::walk::walk;
use crate::api::{Age, Inlet, Registry, Series};
use crate::storage::bodies::open_regular;
use crate::storage::{Bodies, journal, lock};
use crate::transport::decoder::LONGEST_RECORD;
use crate::transport::error::OpenError;
use crate::transport::stream::{decode, read_stream};
use crate::wire::json;

/// What reading one file showed.
#[derive(Default)]
pub struct FileRead {
    /// An empty file is not.
    pub is_recognised: bool,
    /// Whether its bytes are its records, with no compression or database around them.
    pub is_plain: bool,
    /// Whether an error kept it from being read to its end.
    pub has_failed: bool,
    /// The files and folders that belong with it. They need not exist.
    pub related: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Order {
    StartFirst,
    /// Where the format allows it, so that the last turns can be shown at once.
    EndFirst,
}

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
    let nowhere = Inlet::new(registry, Arc::new(Bodies::new(None, None)), drop);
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
            Err(error) => count_walk_error(&error, folder, inlet),
        }
    }
    results.load_all(inlet);
    let has_known_files = read_unseen(files, inlet, seen);
    has_known_files || !results.is_empty()
}

/// Reads files and those that belong with them. A bad one is only counted.
pub fn read_files(files: Vec<PathBuf>, inlet: &Inlet) {
    read_unseen(files, inlet, &Mutex::default());
}

/// Reads in order of name, on several threads. Returns whether any file was recognised.
fn read_unseen(mut files: Vec<PathBuf>, inlet: &Inlet, seen: &Mutex<BTreeSet<PathBuf>>) -> bool {
    files.sort_unstable();
    let read = |path: &Path, series| {
        let read = read_file(path, series, inlet, seen);
        read.inspect_err(|error| count(path, error, inlet)).unwrap_or(false)
    };
    let in_series: Vec<PathBuf> = files.extract_if(.., |file| is_in_series(file)).collect();
    let mut recognised = in_parallel(&files, |path| read(path, None));
    let mut series = SeriesByFolder::default();
    for path in in_series {
        recognised.push(read(&path, series.of(&path)));
    }
    recognised.contains(&true)
}

/// Takes the items in order, and returns the results in no order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let queue = Mutex::new(items.iter());
    let take_next = || lock(&queue).next();
    let results = Mutex::new(Vec::new());
    let work_through = || {
        while let Some(item) = take_next() {
            let result = work(item);
            lock(&results).push(result);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(work_through);
        }
        work_through();
    });
    std::mem::take(&mut lock(&results))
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
    let read = read_one(Source::new(path.to_owned(), Mode::Once).in_series(series), inlet, |_| {})?;
    for path in read.related.iter().filter(|path| path.exists()) {
        read_folder(path, inlet, seen);
    }
    Ok(read.is_recognised)
}

/// Reads a file without those that its reader asks for. Returns whether it was recognised.
pub fn read_alone(path: &Path, inlet: &Inlet) -> io::Result<bool> {
    match read_one(Source::new(path.to_owned(), Mode::Once), inlet, |_| {}) {
        Ok(read) => Ok(read.is_recognised),
        Err(OpenError::Unknown { .. }) => Ok(false),
        Err(OpenError::Unreadable { source, .. }) => Err(source),
    }
}

/// Reads a file with the readers of OTLP in `series`, and leaves their state there.
pub fn read_in_series(path: &Path, series: Series, inlet: &Inlet) -> Result<(), OpenError> {
    read_one(Source::new(path.to_owned(), Mode::Once).in_series(Some(series)), inlet, |_| {})?;
    Ok(())
}

/// Reads a file alone, as one of many, so that a bad one is only counted. After each step
/// `progress` is told how many bytes are left.
pub fn read_counted(
    path: &Path,
    order: Order,
    inlet: &Inlet,
    progress: impl FnMut(u64),
) -> FileRead {
    let mode = match order {
        Order::StartFirst => Mode::Once,
        Order::EndFirst => Mode::Follow(Found::Named),
    };
    read_one(Source::new(path.to_owned(), mode), inlet, progress).unwrap_or_else(|error| {
        count(path, &error, inlet);
        let has_failed = matches!(error, OpenError::Unreadable { .. });
        FileRead { has_failed, ..FileRead::default() }
    })
}

fn read_one(
    mut source: Source,
    inlet: &Inlet,
    mut progress: impl FnMut(u64),
) -> Result<FileRead, OpenError> {
    let path = &source.path().to_owned();
    let mut related = BTreeSet::new();
    loop {
        let step = source.step(inlet).map_err(|error| OpenError::unreadable(path, error))?;
        related.extend(step.related);
        progress(source.unread());
        if !step.has_more {
            break;
        }
    }
    source.finish(inlet);
    if let Some(error) = source.foreign() {
        return Err(error);
    }
    let is_recognised = source.is_recognised();
    Ok(FileRead { is_recognised, is_plain: source.is_plain(), has_failed: false, related })
}

fn count(path: &Path, error: &OpenError, inlet: &Inlet) {
    match error {
        // The journal drops its oldest segments at any time, and says so itself.
        OpenError::Unreadable { source, .. }
            if source.kind() == io::ErrorKind::NotFound && journal::holds(path) => {}
        OpenError::Unreadable { source, .. } => {
            count_damaged(path, &format!("cannot be read: {source}"), inlet);
        }
        OpenError::Unknown { what, .. } => count_unknown(path, what, inlet),
    }
}

/// The text of a small document, however it was saved.
pub fn read_document(path: &Path) -> io::Result<String> {
    let file = open_regular(path, OFlags::empty())?;
    let mut bytes = Vec::new();
    decode(file)?.take(LONGEST_RECORD as u64).read_to_end(&mut bytes)?;
    Ok(json::text(&bytes).into_owned())
}
