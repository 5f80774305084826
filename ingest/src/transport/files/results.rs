//! Eval results folders. Each is claimed as a whole and listed cheaply, and its attempts are loaded
//! one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use spanwatch_model::{EvalRun, Key};

use crate::api::{Delivery, Inlet, Results, Sink, now};

/// A folder is listed again after this long, or after `REST` times as long as its last listing
/// took.
const RELIST: Duration = Duration::from_millis(500);
const REST: u32 = 100;

/// The results folders that have been claimed.
#[derive(Default)]
pub struct Shelf {
    folders: BTreeMap<PathBuf, Listed>,
    /// The paths that led to them.
    claimed: BTreeSet<PathBuf>,
}

struct Listed {
    results: Box<dyn Results>,
    runs: Option<Arc<[EvalRun]>>,
    due: Instant,
}

impl Shelf {
    /// Whether `path`, found under the path that the user `named`, belongs to a results format. A
    /// new one is listed.
    pub fn claim(&mut self, path: &Path, named: &Path, inlet: &Inlet) -> bool {
        if self.holds(path) {
            return true;
        }
        let Some(results) = inlet.registry.open_results(path, named) else { return false };
        self.claimed.insert(path.to_owned());
        self.folders.entry(results.scope().to_owned()).or_insert(Listed {
            results,
            runs: None,
            due: Instant::now(),
        });
        self.refresh(inlet);
        true
    }

    pub fn holds(&self, path: &Path) -> bool {
        !self.claimed.is_empty() && path.ancestors().any(|above| self.claimed.contains(above))
    }

    pub fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }

    /// Lists the folders whose time has come, and delivers the listings that changed.
    pub fn refresh(&mut self, inlet: &Inlet) {
        let started = Instant::now();
        for (scope, listed) in self.folders.iter_mut().filter(|(_, listed)| listed.due <= started) {
            let runs: Arc<[EvalRun]> = listed.results.list(inlet).into();
            listed.due =
                Instant::now() + RELIST.max(started.elapsed() * REST).min(Duration::from_secs(20));
            if listed.runs.as_ref() != Some(&runs) {
                listed.runs = Some(runs.clone());
                (inlet.deliver)(Delivery::Listing { folder: scope.display().to_string(), runs });
            }
        }
    }

    pub fn load(&mut self, attempt: Key, inlet: &Inlet) {
        self.load_where(|session| session == attempt, inlet);
    }

    pub fn load_all(&mut self, inlet: &Inlet) {
        self.load_where(|_| true, inlet);
    }

    fn load_where(&mut self, wanted: impl Fn(Key) -> bool, inlet: &Inlet) {
        for (scope, Listed { results, runs, .. }) in &mut self.folders {
            let attempts = runs.iter().flat_map(|runs| runs.iter()).flat_map(|run| &run.attempts);
            let sessions: BTreeSet<Key> =
                attempts.map(|attempt| attempt.session).filter(|&key| wanted(key)).collect();
            let name = scope.display().to_string();
            for session in sessions {
                let mut out = Sink::new(inlet, &name, now());
                results.load(session, &mut out);
                out.deliver(false);
            }
        }
    }
}
