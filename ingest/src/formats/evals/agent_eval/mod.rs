//! agent-eval's results: `<experiment>/<time>/<eval>/run-<n>/`. Each run's folder is claimed by
//! itself.

mod judgement;
mod project;
mod transcript;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use spanwatch_model::{Attempt, EvalRun, Key, RunState};

use self::judgement::{RESULT, number_of};
use super::values::time_in_name;
use crate::api::{Inlet, Results, Sink};
use crate::transport::files::{Confined, head, name_of};

const SUMMARY: &str = "summary.json";
/// An eval's name can have slashes, but not this many.
const DEEPEST: usize = 5;
/// No summary is believed that counts more attempts.
const MOST_ATTEMPTS: u64 = 1000;
/// An eval's files are written within moments, in no order that can be relied on.
const SETTLING: Duration = Duration::from_secs(5);

struct AgentEval {
    /// Its root is the run's folder.
    files: Confined,
    scope: PathBuf,
    folders: FxHashMap<Key, PathBuf>,
    /// Evals that need not be read again, and when their folders had last changed.
    settled: FxHashMap<PathBuf, (SystemTime, Vec<Attempt>)>,
}

/// The folder of one eval in one run.
struct EvalFolder {
    path: PathBuf,
    /// Those of its attempts.
    numbers: BTreeSet<u32>,
    has_summary: bool,
}

pub fn open(path: &Path, named: &Path) -> Option<Box<dyn Results>> {
    if path != named && time_in_name(name_of(path)).is_none() {
        return None;
    }
    let real = path.canonicalize().ok()?;
    let folder = if real.is_dir() { &real } else { real.parent()? };
    let run = folder.ancestors().find(|above| time_in_name(name_of(above)).is_some())?;
    let mut in_run = folder.ancestors().take_while(|above| *above != run);
    let scope = in_run.find(|above| number_of(above).is_some()).unwrap_or(folder);
    let results = AgentEval {
        files: Confined::new(run.into()),
        scope: scope.into(),
        folders: FxHashMap::default(),
        settled: FxHashMap::default(),
    };
    let is_ours = results.eval_folders().iter().any(EvalFolder::is_agent_evals);
    if is_ours { Some(Box::new(results)) } else { None }
}

impl Results for AgentEval {
    fn scope(&self) -> &Path {
        &self.scope
    }

    fn list(&mut self, inlet: &Inlet) -> Vec<EvalRun> {
        let evals = self.eval_folders();
        // agent-eval's housekeeping deletes runs.
        if evals.is_empty() {
            return Vec::new();
        }
        let mut attempts = Vec::new();
        for eval in &evals {
            attempts.extend(self.attempts(eval, inlet));
        }
        let is_whole = evals.iter().all(|eval| eval.has_summary);
        let state = if is_whole { RunState::Finished } else { RunState::Unfinished };
        let name = name_of(&self.files.root);
        vec![EvalRun::new(name.into(), time_in_name(name), state, attempts)]
    }

    fn load(&mut self, session: Key, inlet: &Inlet, out: &mut Sink<'_>) {
        let Some(folder) = self.folders.get(&session) else { return };
        let mut evaluation = judgement::judge(folder, &self.files, inlet);
        evaluation.changes = project::changes(folder, &self.files, inlet);
        transcript::emit(folder, evaluation, &self.files, inlet, out);
    }

    fn siblings(&self) -> Vec<PathBuf> {
        let experiment = self.files.root.parent().and_then(|folder| folder.read_dir().ok());
        let paths = experiment.into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| time_in_name(name_of(path)).is_some()).collect()
    }
}

impl AgentEval {
    fn eval_folders(&self) -> Vec<EvalFolder> {
        let mut evals = Vec::new();
        if let (Some(number), Some(eval)) = (number_of(&self.scope), self.scope.parent()) {
            // One attempt is whole without its eval's summary.
            evals.push(EvalFolder {
                path: eval.into(),
                numbers: [number].into(),
                has_summary: true,
            });
        } else {
            find_evals(&self.scope, DEEPEST, &mut evals);
        }
        evals.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        evals
    }

    fn attempts(&mut self, eval: &EvalFolder, inlet: &Inlet) -> Vec<Attempt> {
        let modified = eval.path.metadata().and_then(|metadata| metadata.modified()).ok();
        if let Some((known, attempts)) = self.settled.get(&eval.path)
            && Some(*known) == modified
        {
            return attempts.clone();
        }
        let mut numbers = eval.numbers.clone();
        if eval.path.starts_with(&self.scope) {
            // The summary shows up an attempt whose whole folder is missing.
            let summary = self.files.json(&eval.path.join(SUMMARY), inlet).unwrap_or_default();
            let made = summary.object().get("totalRuns").u64().unwrap_or(0);
            numbers.extend(1..=made.min(MOST_ATTEMPTS) as u32);
        }
        let mut attempts = Vec::new();
        for number in numbers {
            let folder = eval.attempt_folder(number);
            let attempt = judgement::judge(&folder, &self.files, inlet).attempt;
            self.folders.insert(attempt.session, folder);
            attempts.push(attempt);
        }
        if let Some(modified) = modified
            && modified.elapsed().is_ok_and(|age| age > SETTLING)
            && !self.files.has_damage_in(&eval.path)
        {
            self.settled.insert(eval.path.clone(), (modified, attempts.clone()));
        }
        attempts
    }
}

impl EvalFolder {
    /// A run whose every result is lost must still be found, or an older one would pass for it.
    fn is_agent_evals(&self) -> bool {
        let has_own_file = |&number: &u32| {
            [RESULT, transcript::RAW]
                .iter()
                .any(|name| self.attempt_folder(number).join(name).exists())
        };
        self.numbers.iter().any(has_own_file)
            || head(&self.path.join(SUMMARY)).contains("totalRuns")
    }

    fn attempt_folder(&self, number: u32) -> PathBuf {
        self.path.join(format!("run-{number}"))
    }
}

/// An attempt can hold a copy of its whole project, so the search stops at its folder.
fn find_evals(folder: &Path, depth: usize, evals: &mut Vec<EvalFolder>) {
    let Ok(entries) = folder.read_dir() else { return };
    let mut eval = EvalFolder { path: folder.into(), numbers: BTreeSet::new(), has_summary: false };
    for entry in entries.flatten() {
        let path = entry.path();
        if let Some(number) = number_of(&path) {
            eval.numbers.insert(number);
        } else if name_of(&path) == SUMMARY {
            eval.has_summary = true;
        } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_evals(&path, depth - 1, evals);
        }
    }
    if !eval.numbers.is_empty() || eval.has_summary {
        evals.push(eval);
    }
}
