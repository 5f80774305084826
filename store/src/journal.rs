//! Takes sessions out of the journal and the catalog, or copies one out. An agent's own files are
//! never touched.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use spanwatch_ingest::api::Registry;
use spanwatch_ingest::storage::{Recording, journal};
use spanwatch_ingest::transport::sieve::{self, Subject};
use spanwatch_model::Session;
use spanwatch_model::insight::Archived;

use crate::history::Catalog;
use crate::options::Options;

/// Returns how many records were erased.
pub fn erase(session: &Archived, options: &Options) -> io::Result<u64> {
    let subject = Subject { keys: &session.digest.keys, id: &session.digest.id };
    let mut erased = 0;
    // Every segment is looked at, since a record can name a session and give it no fact.
    for segment in segments(options)? {
        match sieve::erase(&segment, &subject, options.registry) {
            Ok(records) => erased += records,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    remove_catalog(options)?;
    Ok(erased)
}

pub fn erase_all(options: &Options) -> io::Result<()> {
    for segment in segments(options)? {
        std::fs::remove_file(segment)?;
    }
    remove_catalog(options)
}

/// Writes what these segments hold of a session to a new recording.
pub fn save(
    session: &Session,
    segments: &[Arc<Path>],
    registry: &'static Registry,
    path: &Path,
) -> io::Result<()> {
    let keys = Vec::from_iter(session.keys.iter().copied());
    let subject = Subject { keys: &keys, id: &session.id() };
    let mut recording = Recording::create(path)?;
    for (stream, segment) in (0..=u16::MAX).cycle().zip(segments) {
        sieve::copy(segment, &subject, registry, stream, &mut recording)?;
    }
    recording.sync()
}

fn segments(options: &Options) -> io::Result<Vec<std::path::PathBuf>> {
    options.journal.as_deref().map_or(Ok(Vec::new()), journal::segments)
}

fn remove_catalog(options: &Options) -> io::Result<()> {
    options.catalog.as_deref().map_or(Ok(()), Catalog::remove)
}
