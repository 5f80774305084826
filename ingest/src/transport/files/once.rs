//! Reads files and folders to their end, for the commands that print and exit.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::results::Shelf;
use super::source::Source;
use super::{OpenError, walk};
use crate::api::{Inlet, Registry, Sink, now};
use crate::storage::Bodies;
use crate::storage::bodies::lock;
use crate::transport::stream::read_stream;

/// Fails on a path that is missing, or that holds nothing in a known format. Inside a folder, a bad
/// file is counted.
pub fn read_paths(paths: &[PathBuf], inlet: &Inlet) -> Result<(), OpenError> {
    let seen = Mutex::new(BTreeSet::new());
    for (number, path) in (1..).zip(paths) {
        let metadata =
            std::fs::metadata(path).map_err(|error| OpenError::unreadable(path, error))?;
        if metadata.is_dir() {
            path.read_dir().map_err(|error| OpenError::unreadable(path, error))?;
        }
        if metadata.is_dir() || inlet.registry.open_results(path, path).is_some() {
            if !read_folder(path, inlet, &seen) {
                let what = "a folder with nothing in a format that spanwatch knows".into();
                return Err(OpenError::Unknown { name: path.display().to_string(), what });
            }
        } else if metadata.is_file() {
            read_file(path, inlet, &seen)?;
        } else {
            let pipe =
                std::fs::File::open(path).map_err(|error| OpenError::unreadable(path, error))?;
            read_stream(pipe, &path.display().to_string(), Some(number), false, inlet)?;
        }
    }
    Ok(())
}

/// Fails on a path that a viewer could never show, without reading more of it than it takes to
/// know.
pub fn check_path(path: &Path, registry: &'static Registry) -> Result<(), OpenError> {
    let unreadable = |error| OpenError::unreadable(path, error);
    if !std::fs::metadata(path).map_err(unreadable)?.is_file()
        || registry.open_results(path, path).is_some()
    {
        return Ok(());
    }
    let nowhere =
        Inlet { registry, bodies: Arc::new(Bodies::new(None, None)), deliver: Arc::new(drop) };
    let mut source = Source::new(path.to_owned(), false, true);
    while source.step(&nowhere).map_err(unreadable)?.0 && !source.is_recognised() {}
    source.foreign().map_or(Ok(()), Err)
}

/// Returns whether any file was recognised.
fn read_folder(folder: &Path, inlet: &Inlet, seen: &Mutex<BTreeSet<PathBuf>>) -> bool {
    let (mut files, mut shelf) = (Vec::new(), Shelf::default());
    for entry in walk(folder, |path| shelf.claim(path, folder, inlet)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let why = error
                    .io_error()
                    .map_or("its link leads back to a folder above".into(), ToString::to_string);
                count(
                    error.path().unwrap_or(folder),
                    &format!("cannot be read: {why}"),
                    true,
                    inlet,
                )
            }
        }
    }
    shelf.load_all(inlet);
    files.sort_unstable_by(|a, b| b.cmp(a));
    let workers =
        std::thread::available_parallelism().map_or(1, NonZero::get).min(files.len() / 8 + 1);
    let (queue, recognised) = (Mutex::new(files), AtomicBool::new(!shelf.is_empty()));
    let work = || {
        while let Some(path) = { lock(&queue).pop() } {
            match read_file(&path, inlet, seen) {
                Ok(known) => drop(recognised.fetch_or(known, Ordering::Relaxed)),
                Err(OpenError::Unreadable { source, .. }) => {
                    count(&path, &format!("cannot be read: {source}"), true, inlet)
                }
                Err(OpenError::Unknown { what, .. }) if looks_like_records(&path) => {
                    count(&path, &what, false, inlet)
                }
                Err(OpenError::Unknown { .. }) => {}
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..workers {
            scope.spawn(work);
        }
        work();
    });
    recognised.into_inner()
}

/// Reads a file and those that belong with it. Returns whether it was recognised, which an empty
/// file is not.
fn read_file(
    path: &Path,
    inlet: &Inlet,
    seen: &Mutex<BTreeSet<PathBuf>>,
) -> Result<bool, OpenError> {
    if !lock(seen).insert(std::path::absolute(path).unwrap_or_else(|_| path.to_owned())) {
        return Ok(true);
    }
    let mut source = Source::new(path.to_owned(), false, false);
    let mut related = BTreeSet::new();
    loop {
        let (more, paths) =
            source.step(inlet).map_err(|error| OpenError::unreadable(path, error))?;
        related.extend(paths);
        if !more {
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
pub fn read_alone(path: &Path, inlet: &Inlet) -> std::io::Result<bool> {
    let mut source = Source::new(path.to_owned(), false, false);
    while source.step(inlet)?.0 {}
    source.finish(inlet);
    Ok(source.is_recognised())
}

/// Folders hold all sorts of files. Only those that might have been meant for us are worth a
/// mention.
pub(super) fn looks_like_records(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["jsonl", "ndjson", "spanwatch"].iter().any(|known| extension == *known)
    })
}

pub(super) fn count(path: &Path, reason: &str, damaged: bool, inlet: &Inlet) {
    let name = path.display().to_string();
    let mut out = Sink::new(inlet, &name, now());
    out.skip(reason.to_owned(), damaged);
    out.deliver(false);
}
