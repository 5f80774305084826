//! Breakpoints. The hook itself matches them, from a file beside the socket, so it knows that a
//! call must not run even when the viewer says nothing, and no other call ever waits for the
//! viewer. All viewers share that file.
//!
//! The file outlives a viewer that dies. Its breakpoints then hold for the sessions that they
//! covered, each of which has an empty file of its own, so that hooks and the viewer can add one
//! without a lock.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use spanwatch_ingest::formats::hooks::NextCall;

pub use super::pattern::parse;
use super::{folder, pattern};

const FILE: &str = "breakpoints.json";
const LOCK: &str = "breakpoints.lock";
const COVERED: &str = "covered";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Breakpoints {
    /// Each is `TOOL` or `TOOL:ARGUMENT`, where `*` stands for any text.
    pub patterns: Vec<String>,
    /// The ids of the sessions that stop before every call.
    pub paused: BTreeSet<String>,
}

impl Breakpoints {
    /// The viewers that set them may have died since.
    pub fn published() -> Option<Breakpoints> {
        match Breakpoints::read() {
            Ok(set) => Some(set),
            Err(error) => {
                if error.kind() != ErrorKind::NotFound {
                    log::warn!("cannot read the breakpoints: {error}");
                }
                None
            }
        }
    }

    fn read() -> io::Result<Breakpoints> {
        let json = fs::read(folder::existing_folder()?.join(FILE))?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// Keeps other viewers from editing the file, until the lock is dropped.
    pub fn lock() -> io::Result<File> {
        folder::lock_briefly(LOCK)
    }

    /// A hook sees the old file or the new one, never a part.
    pub fn publish(&self) -> io::Result<()> {
        let folder = folder::existing_folder()?;
        if self.patterns.is_empty() && self.paused.is_empty() {
            if let Err(error) = fs::remove_file(folder.join(FILE))
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error);
            }
        } else {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.persist(folder.join(FILE))?;
        }
        if self.patterns.is_empty()
            && let Err(error) = fs::remove_dir_all(folder.join(COVERED))
            && error.kind() != ErrorKind::NotFound
        {
            log::warn!("cannot forget which sessions the breakpoints covered: {error}");
        }
        Ok(())
    }

    /// What stops this call, if anything does.
    pub fn stopping(&self, call: &NextCall<'_>) -> Option<&str> {
        if let Some(pattern) = pattern::first_match(&self.patterns, call) {
            return Some(pattern);
        }
        if self.paused.contains(&*call.session) { Some("pause") } else { None }
    }

    pub fn set_paused(&mut self, session: String, is_paused: bool) {
        if is_paused {
            self.paused.insert(session);
        } else {
            self.paused.remove(&session);
        }
    }

    /// Adds the pattern, or removes it if it is set.
    pub fn toggle(&mut self, pattern: String) {
        if self.patterns.contains(&pattern) {
            self.patterns.retain(|set| *set != pattern);
        } else {
            self.patterns.push(pattern);
        }
    }

    pub fn add(&mut self, patterns: &[String]) {
        for pattern in patterns {
            if !self.patterns.contains(pattern) {
                self.patterns.push(pattern.clone());
            }
        }
    }
}

/// Notes that the breakpoints hold for this session even if the viewer dies.
pub fn cover(session: &str) -> io::Result<()> {
    let marker = marker(session)?;
    if !marker.exists() {
        fs::create_dir_all(marker.parent().expect("a marker is in a folder"))?;
        File::create(marker)?;
    }
    Ok(())
}

pub fn is_covered(session: &str) -> bool {
    marker(session).is_ok_and(|marker| marker.exists())
}

/// A session's id is untrusted, so the name is its hash.
fn marker(session: &str) -> io::Result<PathBuf> {
    let name = format!("{:016x}", spanwatch_model::hash(session.as_bytes()));
    Ok(folder::existing_folder()?.join(COVERED).join(name))
}
