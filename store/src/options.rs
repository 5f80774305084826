//! What the config says about the store.

use std::path::PathBuf;

use spanwatch_ingest::api::{Home, Places, Registry};
use spanwatch_ingest::storage::journal::{self, Retention};

use crate::catalog::Catalog;
use crate::prices::Overrides;

#[derive(Clone)]
pub struct Options {
    pub registry: &'static Registry,
    pub places: Places,
    pub prices: Overrides,
    /// The journal's folder. None if nothing is to outlive the process.
    pub journal: Option<PathBuf>,
    /// The catalog's file. None likewise.
    pub catalog: Option<PathBuf>,
}

impl Options {
    /// Deletes what is past the limits. With no time to keep anything, there is then neither a
    /// journal nor a catalog.
    pub fn keep_only(&mut self, retention: Retention) {
        if let Some(folder) = &self.journal {
            journal::prune(folder, retention);
        }
        if retention.age.is_zero() {
            self.journal = None;
            if let Some(Err(error)) = self.catalog.take().map(|path| Catalog::remove(&path)) {
                log::warn!("cannot remove the catalog: {error}");
            }
        }
    }

    /// The agents' folders and the journal.
    pub fn homes(&self) -> Vec<Home> {
        let mut homes = self.registry.homes(&self.places);
        homes.extend(self.journal_home(journal::is_segment));
        homes
    }

    /// The same for a process that writes to the journal, and has read that part already.
    pub fn homes_to_follow(&self) -> Vec<Home> {
        let mut homes = self.registry.homes(&self.places);
        homes.extend(self.journal_to_follow());
        homes
    }

    /// What other processes write to the journal.
    pub fn journal_to_follow(&self) -> Option<Home> {
        self.journal_home(journal::is_anothers_segment)
    }

    fn journal_home(&self, holds: fn(&std::path::Path) -> bool) -> Option<Home> {
        Some(Home { folder: self.journal.clone()?, local: None, holds, whole: false })
    }
}
