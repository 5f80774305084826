//! Eval results folders. Each is claimed as a whole and listed cheaply, and its attempts are loaded
//! one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use spanwatch_model::{EvalRun, Key};

use super::skipped::count_panic;
use super::walk::walk;
use crate::api::{Age, Delivery, Inlet, Loss, Results, ResultsLookup, guard, now};
use crate::transport::error::OpenError;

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
    /// The siblings of the runs that the user named, until they are listed.
    unlisted_siblings: Vec<PathBuf>,
}

struct Folder {
    /// None once it has panicked.
    reader: Option<Box<dyn Results>>,
    runs: Option<Arc<[EvalRun]>>,
    due: Instant,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    AskedFor,
    /// See [`EvalRun::is_sibling`].
    Sibling,
}

/// Whether a path that the user named is for [`ResultsFolders::claim`], which also reports a panic.
pub fn is_results(path: &Path, registry: &dyn ResultsLookup) -> bool {
    guard(|| registry.open_results(path, path).is_some()).unwrap_or(true)
}

impl ResultsFolders {
    /// Lists the results at or under `path`, and reads nothing else.
    pub fn find(path: &Path, inlet: &Inlet) -> Result<ResultsFolders, OpenError> {
        let mut results = ResultsFolders::default();
        for entry in walk(path, |found| results.claim(found, path, inlet)) {
            // A folder that cannot be read could hold the newest run.
            if let Err(error) = entry
                && let Some(unread) = error.path().map(Path::to_owned)
                && (unread == path || unread.is_dir())
                && let Some(cause) = error.into_io_error()
            {
                return Err(OpenError::unreadable(&unread, cause));
            }
        }
        Ok(results)
    }

    /// Whether `path`, found under the path that the user `named`, belongs to a results format. A
    /// new one is listed.
    pub fn claim(&mut self, path: &Path, named: &Path, inlet: &Inlet) -> bool {
        if self.holds(path) {
            return true;
        }
        let is_claimed = self.open(path, named, Role::AskedFor, inlet);
        if is_claimed {
            self.claimed.insert(path.to_owned());
        }
        is_claimed
    }

    /// Lists the other runs of an experiment of which the user named one, to compare that with.
    pub fn list_siblings(&mut self, inlet: &Inlet) {
        for path in std::mem::take(&mut self.unlisted_siblings) {
            self.open(&path, &path, Role::Sibling, inlet);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.claimed.is_empty()
    }

    /// Lists the folders whose time has come, and delivers the listings that changed.
    pub fn refresh(&mut self, inlet: &Inlet) {
        self.list_siblings(inlet);
        let started = Instant::now();
        for (scope, folder) in &mut self.folders {
            if folder.due <= started {
                folder.list(scope, inlet);
                folder.rest(started);
            }
        }
    }

    pub fn load(&mut self, attempt: Key, inlet: &Inlet) {
        for (scope, folder) in &mut self.folders {
            if folder.attempts().any(|listed| listed == attempt) {
                return folder.load(attempt, scope, inlet);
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

    /// Returns whether a format took it.
    fn open(&mut self, path: &Path, named: &Path, role: Role, inlet: &Inlet) -> bool {
        let opened = guard(|| {
            let reader = inlet.registry.open_results(path, named)?;
            let has_siblings = role == Role::AskedFor && path == named;
            let siblings = if has_siblings { reader.siblings() } else { Vec::new() };
            Some((reader.scope().to_owned(), siblings, reader))
        });
        let (scope, siblings, reader) = match opened {
            Ok(Some(opened)) => opened,
            Ok(None) => return false,
            Err(_) => {
                count_panic(path, inlet);
                return true;
            }
        };
        self.unlisted_siblings.extend(siblings);
        let known = self.folders.get(&scope).map(|folder| folder.role);
        if known.is_none() || (known == Some(Role::Sibling) && role == Role::AskedFor) {
            let started = Instant::now();
            let mut folder = Folder { reader: Some(reader), runs: None, due: started, role };
            inlet.send(Delivery::ListingBegun { folder: scope.display().to_string() });
            folder.list(&scope, inlet);
            folder.rest(started);
            self.folders.insert(scope, folder);
        }
        true
    }

    fn holds(&self, path: &Path) -> bool {
        !self.claimed.is_empty() && path.ancestors().any(|above| self.claimed.contains(above))
    }
}

impl Folder {
    fn list(&mut self, scope: &Path, inlet: &Inlet) {
        let Some(reader) = &mut self.reader else { return };
        let mut runs = match guard(|| reader.list(inlet)) {
            Ok(runs) => runs,
            Err(_) => {
                self.reader = None;
                count_panic(scope, inlet);
                self.runs.as_deref().unwrap_or_default().to_vec()
            }
        };
        for run in &mut runs {
            run.is_sibling = self.role == Role::Sibling;
        }
        let runs: Arc<[EvalRun]> = runs.into();
        if self.runs.as_ref() != Some(&runs) {
            self.runs = Some(runs.clone());
            inlet.send(Delivery::Listing { folder: scope.display().to_string(), runs });
        }
    }

    fn rest(&mut self, listing_began: Instant) {
        self.due = Instant::now() + (listing_began.elapsed() * REST).clamp(RELIST, LONGEST_REST);
    }

    /// The session of each attempt in the last listing.
    fn attempts(&self) -> impl Iterator<Item = Key> {
        let runs = self.runs.as_deref().unwrap_or_default();
        runs.iter().flat_map(|run| &run.attempts).map(|attempt| attempt.session)
    }

    fn load(&mut self, attempt: Key, scope: &Path, inlet: &Inlet) {
        let Some(reader) = &mut self.reader else { return };
        let name = scope.display().to_string();
        let mut out = inlet.sink(&name, now());
        if out.guard(Loss::Source, |out| reader.load(attempt, inlet, out)).is_err() {
            self.reader = None;
        }
        inlet.hand_over(out, Age::History);
    }
}
