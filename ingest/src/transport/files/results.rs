//! Eval results folders. Each is claimed as a whole and listed cheaply, and its attempts are loaded
//! one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use spanwatch_model::{EvalRun, Key};

use super::skipped::count_panic;
use crate::api::{Age, Delivery, Inlet, Loss, Registry, Results, Sink, guard, now};

/// A folder is listed again after this long, or after `REST` times as long as its last listing
/// took.
const RELIST: Duration = Duration::from_millis(500);
const REST: u32 = 100;
const LONGEST_REST: Duration = Duration::from_secs(20);

/// The results folders that have been claimed.
#[derive(Default)]
pub struct ResultsFolders {
    folders: BTreeMap<PathBuf, Folder>,
    /// The paths that led to them.
    claimed: BTreeSet<PathBuf>,
}

struct Folder {
    /// None once it has panicked.
    reader: Option<Box<dyn Results>>,
    runs: Option<Arc<[EvalRun]>>,
    due: Instant,
}

/// Whether a path that the user named is for [`ResultsFolders::claim`], which also reports a panic.
pub fn is_results(path: &Path, registry: &Registry) -> bool {
    guard(|| registry.open_results(path, path).is_some()).unwrap_or(true)
}

impl ResultsFolders {
    /// Whether `path`, found under the path that the user `named`, belongs to a results format. A
    /// new one is listed.
    pub fn claim(&mut self, path: &Path, named: &Path, inlet: &Inlet) -> bool {
        if self.holds(path) {
            return true;
        }
        let opened = guard(|| {
            let reader = inlet.registry.open_results(path, named)?;
            Some((reader.scope().to_owned(), reader))
        });
        match opened {
            Ok(None) => return false,
            Ok(Some((scope, reader))) => {
                let folder = Folder { reader: Some(reader), runs: None, due: Instant::now() };
                self.folders.entry(scope).or_insert(folder);
                self.refresh(inlet);
            }
            Err(_) => count_panic(path, inlet),
        }
        self.claimed.insert(path.to_owned());
        true
    }

    pub fn is_empty(&self) -> bool {
        self.claimed.is_empty()
    }

    /// Lists the folders whose time has come, and delivers the listings that changed.
    pub fn refresh(&mut self, inlet: &Inlet) {
        let started = Instant::now();
        for (scope, folder) in &mut self.folders {
            if folder.due <= started {
                folder.list(scope, inlet);
                folder.due =
                    Instant::now() + (started.elapsed() * REST).clamp(RELIST, LONGEST_REST);
            }
        }
    }

    pub fn load(&mut self, attempt: Key, inlet: &Inlet) {
        for (scope, folder) in &mut self.folders {
            if folder.attempts().any(|listed| listed == attempt) {
                folder.load(attempt, scope, inlet);
            }
        }
    }

    pub fn load_all(&mut self, inlet: &Inlet) {
        for (scope, folder) in &mut self.folders {
            let attempts: BTreeSet<Key> = folder.attempts().collect();
            for attempt in attempts {
                folder.load(attempt, scope, inlet);
            }
        }
    }

    fn holds(&self, path: &Path) -> bool {
        !self.claimed.is_empty() && path.ancestors().any(|above| self.claimed.contains(above))
    }
}

impl Folder {
    fn list(&mut self, scope: &Path, inlet: &Inlet) {
        let Some(reader) = &mut self.reader else { return };
        let Ok(runs) = guard(|| reader.list(inlet)) else {
            self.reader = None;
            return count_panic(scope, inlet);
        };
        let runs: Arc<[EvalRun]> = runs.into();
        if self.runs.as_ref() != Some(&runs) {
            self.runs = Some(runs.clone());
            inlet.send(Delivery::Listing { folder: scope.display().to_string(), runs });
        }
    }

    /// The session of each attempt in the last listing.
    fn attempts(&self) -> impl Iterator<Item = Key> {
        let runs = self.runs.as_deref().unwrap_or_default();
        runs.iter().flat_map(|run| &run.attempts).map(|attempt| attempt.session)
    }

    fn load(&mut self, attempt: Key, scope: &Path, inlet: &Inlet) {
        let Some(reader) = &mut self.reader else { return };
        let name = scope.display().to_string();
        let mut out = Sink::new(inlet, &name, now());
        if out.guard(Loss::Source, |out| reader.load(attempt, out)).is_err() {
            self.reader = None;
        }
        out.deliver(Age::History);
    }
}
