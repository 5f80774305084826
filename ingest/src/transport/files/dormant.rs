//! The files that have no reader, and the little that tells when one needs it.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::source::Closed;
use super::stamp::Stamp;

#[derive(Default)]
pub struct Dormant {
    files: FxHashMap<Box<Path>, File>,
    closed: usize,
}

struct File {
    state: Dormancy,
    /// Whether a scan has come by since the last sweep.
    is_seen: bool,
}

#[derive(Clone, Copy)]
pub enum Dormancy {
    /// Nobody has written to it or asked for it.
    Unread(Stamp),
    Closed(Closed),
}

impl Dormant {
    pub fn add(&mut self, path: PathBuf, state: Dormancy) {
        self.take(&path);
        self.closed += usize::from(state.is_closed());
        self.files.insert(path.into(), File { state, is_seen: true });
    }

    /// For a file that a scan has come by.
    pub fn see(&mut self, path: &Path) -> Option<Dormancy> {
        let file = self.files.get_mut(path)?;
        file.is_seen = true;
        Some(file.state)
    }

    pub fn take(&mut self, path: &Path) -> Option<Dormancy> {
        let state = self.files.remove(path)?.state;
        self.closed -= usize::from(state.is_closed());
        Some(state)
    }

    /// How many have been read.
    pub fn closed(&self) -> usize {
        self.closed
    }

    /// Forgets the files that have gone. Every root must have been scanned since the last call.
    pub fn sweep(&mut self) {
        self.files.retain(|_, file| std::mem::take(&mut file.is_seen));
        self.closed = self.files.values().filter(|file| file.state.is_closed()).count();
    }
}

impl Dormancy {
    fn is_closed(self) -> bool {
        matches!(self, Dormancy::Closed(_))
    }
}
