//! Takes sessions out of the journal and the catalog, or copies one out. An agent's own files are
//! never touched.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use spanwatch_ingest::api::Places;
use spanwatch_ingest::storage::{Recording, is_unnamed, journal};
use spanwatch_ingest::transport::files::in_parallel;
use spanwatch_ingest::transport::sieve::{self, Subject};
use spanwatch_model::insight::{Archived, Whereabouts};
use spanwatch_model::{Key, Session};

use crate::catalog::Catalog;
use crate::engine::Engine;
use crate::options::Options;

pub struct Saved {
    /// With none, no recording was made.
    pub records: u64,
    /// The files that have the rest of the session. Their readers find those that belong with them.
    pub files: Vec<Arc<Path>>,
}

/// Returns how many records were erased. `all` has the sessions whose records are to stay.
pub fn erase(session: &Archived, all: &[Archived], options: &Options) -> io::Result<u64> {
    let taken: FxHashSet<Key> = all.iter().flat_map(|it| it.digest.keys.iter().copied()).collect();
    let subject = Subject { keys: &session.digest.keys, id: &session.digest.id, taken: &taken };
    let mut erased = 0;
    // Every segment is looked at, since a record can name a session and give it no fact.
    let erase_from = |segment: &PathBuf| sieve::erase(segment, &subject, options.registry);
    for result in in_parallel(&segments(options)?, erase_from) {
        erased += unless_gone(result)?;
    }
    remove_catalog(options)?;
    Ok(erased)
}

pub fn erase_all(options: &Options) -> io::Result<()> {
    for segment in segments(options)? {
        unless_gone(std::fs::remove_file(segment))?;
    }
    remove_catalog(options)
}

/// In bytes.
pub fn size(options: &Options) -> io::Result<u64> {
    let mut size = 0;
    for segment in segments(options)? {
        size += unless_gone(segment.metadata().map(|found| found.len()))?;
    }
    Ok(size)
}

/// Writes what the journal holds of a session in memory to a new recording.
pub fn save(session: &Session, engine: &Engine, path: &Path) -> io::Result<Saved> {
    let Whereabouts { files, addresses } =
        engine.whereabouts_of(session).map_err(io::Error::other)?;
    let (mut segments, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| journal::holds(file));
    // A descriptor that was closed may be in other use by now.
    let open = engine.bodies.own_segments();
    segments.retain(|segment| !is_unnamed(segment) || open.contains(segment));
    let mut saved = Saved { records: 0, files: main_files(files, engine) };
    if segments.is_empty() {
        return Ok(saved);
    }

    let subject = Subject { keys: &addresses, id: &session.id(), taken: &engine.session_keys() };
    let mut recording = Recording::create(path)?;
    let copied = copy(&subject, &segments, engine, &mut recording);
    if !matches!(copied, Ok(1..)) {
        std::fs::remove_file(path)?;
    }
    saved.records = copied?;
    Ok(saved)
}

fn copy(
    subject: &Subject<'_>,
    segments: &[Arc<Path>],
    engine: &Engine,
    recording: &mut Recording,
) -> io::Result<u64> {
    let mut copied = 0;
    for (stream, segment) in (0..=u16::MAX).cycle().zip(segments) {
        copied += unless_gone(sieve::copy(segment, subject, engine.registry, stream, recording))?;
    }
    recording.sync()?;
    Ok(copied)
}

/// Leaves out a process's status and its locks, which go with the process, and subagents' files, which lie
/// deeper than their session's.
fn main_files(mut files: Vec<Arc<Path>>, engine: &Engine) -> Vec<Arc<Path>> {
    for home in engine.registry.homes(&Places::of_this_process()) {
        if home.whole {
            files.retain(|file| !file.starts_with(&home.folder));
        }
    }
    files.retain(|file| file.extension().is_none_or(|extension| extension != "lock"));
    let depth = files.iter().map(|file| file.components().count()).min();
    files.retain(|file| Some(file.components().count()) == depth);
    files
}

/// Any process can drop an old segment at any time.
fn unless_gone<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}

fn segments(options: &Options) -> io::Result<Vec<PathBuf>> {
    options.journal.as_deref().map_or(Ok(Vec::new()), journal::segments)
}

fn remove_catalog(options: &Options) -> io::Result<()> {
    options.catalog.as_deref().map_or(Ok(()), Catalog::remove)
}
