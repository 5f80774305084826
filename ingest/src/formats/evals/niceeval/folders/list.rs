//! Lists the runs in the folder that the user named, with their attempts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spanwatch_model::{Attempt, EvalRun, Key, Role, RunState};

use super::layout::{self, RUN_FILES, SUMMARY};
use super::listed::{Listed, ResultSource};
use super::result;
use crate::api::Inlet;
use crate::formats::evals::niceeval::run::Run;
use crate::formats::evals::values::time_in_name;
use crate::transport::files::{Confined, name_of};
use crate::wire::json::{Object, Raw};

const NEWEST_SCHEMA: u64 = 15;
/// The folders in `.niceeval` that are not experiments.
const OTHER_FOLDERS: [&str; 4] = ["sessions", "locks", "record", "coordination"];

#[derive(Default)]
pub struct Folders {
    /// A finished run does not change, so it is read once.
    finished: FxHashMap<PathBuf, Run>,
    attempts: FxHashMap<Key, Listed>,
    /// Where generation A's attempts have their files, by their [`identity`].
    originals: Option<FxHashMap<Key, PathBuf>>,
}

impl Folders {
    pub fn list(&mut self, files: &Confined, scope: &Path, inlet: &Inlet) -> Vec<Run> {
        let mut inside = scope.ancestors().take_while(|above| above.starts_with(&files.root));
        let run_above = inside.find(|above| layout::is_run(above));
        if !scope.is_dir() || (run_above.is_none() && layout::has_attempt_files(scope)) {
            return self.lone(scope).into_iter().collect();
        }
        let folders = match run_above {
            Some(folder) => vec![folder.to_owned()],
            None => run_folders_below(files, scope),
        };
        let mut runs = Vec::new();
        for folder in &folders {
            if let Some(run) = self.finished.get(folder) {
                runs.push(run.clone());
                continue;
            }
            let run = self.run(files, folder, scope, inlet);
            if run.listed.state == RunState::Finished && !files.has_damage_in(folder) {
                self.finished.insert(folder.clone(), run.clone());
            }
            runs.push(run);
        }
        self.name_experiments_by_folder(&folders, &mut runs);
        runs
    }

    pub fn get(&self, session: Key) -> Option<&Listed> {
        self.attempts.get(&session)
    }

    /// A run whose own file cannot be read has the experiment of the other runs in its folder, or
    /// else the folder's name. The runs of generation A, which have no suffix, are in no such folder.
    fn name_experiments_by_folder(&mut self, folders: &[PathBuf], runs: &mut [Run]) {
        for (index, folder) in folders.iter().enumerate() {
            if !runs[index].listed.experiments.is_empty() || name_of(folder).ends_with('Z') {
                continue;
            }
            let beside =
                folders.iter().zip(&*runs).filter(|(own, _)| own.parent() == folder.parent());
            let known = beside.filter_map(|(_, run)| run.listed.experiments.first()).next();
            let by_folder = folder.parent().map(name_of).unwrap_or_default();
            let name = known.map_or(by_folder, String::as_str).to_owned();
            let run = &mut runs[index].listed;
            run.add_experiment(&name);
            for attempt in &mut run.attempts {
                attempt.experiment = Some(name.clone());
                if let Some(listed) = self.attempts.get_mut(&attempt.session) {
                    listed.attempt.experiment = Some(name.clone());
                }
            }
        }
    }

    /// An attempt's folder or one of its files, copied out of its run.
    fn lone(&mut self, path: &Path) -> Option<Run> {
        if !path.is_dir() && !layout::holds_steps_or_spans(path) {
            return None;
        }
        let attempt = self.keep(Listed {
            attempt: Attempt::new(Key::new(Role::Session, path.as_os_str().as_encoded_bytes())),
            path: path.into(),
            result: ResultSource::Missing,
            agent: None,
        });
        let name = path.display().to_string();
        let listed = EvalRun::new(name, None, RunState::Finished, vec![attempt]);
        Some(Run { id: String::new(), listed })
    }

    fn run(&mut self, files: &Confined, folder: &Path, scope: &Path, inlet: &Inlet) -> Run {
        let saved = RUN_FILES
            .iter()
            .find_map(|name| files.json(&folder.join(name), inlet))
            .unwrap_or_default();
        let run = saved.object();
        if let Some(schema) = run.get("schemaVersion").u64()
            && schema > NEWEST_SCHEMA
        {
            let reason = format!(
                "niceeval.results schema {schema} is newer than known, \
                 and is read as far as possible"
            );
            files.damaged(folder, &reason, inlet);
        }
        let within = if scope.starts_with(folder) { scope } else { folder };
        let found = if run.has("results") {
            self.summarised(files, folder, within, &run, inlet)
        } else {
            let attempts = layout::attempt_folders(within);
            attempts.iter().map(|own| Listed::in_folder(files, folder, own, &run, inlet)).collect()
        };
        let mut listed = EvalRun::new(
            name_of(folder).into(),
            run.get("startedAt").time().or(time_in_name(name_of(folder))),
            if run.has("completedAt") { RunState::Finished } else { RunState::Unfinished },
            found.into_iter().map(|listed| self.keep(listed)).collect(),
        );
        listed.ended = run.get("completedAt").time();
        if let Some(experiment) = run.get("experimentId").str() {
            listed.add_experiment(&experiment);
        }
        Run { id: run.get("runId").text().into(), listed }
    }

    /// A reused attempt has its original's key, and does not replace it.
    fn keep(&mut self, listed: Listed) -> Attempt {
        let attempt = listed.attempt.clone();
        if !(attempt.reused && self.attempts.contains_key(&attempt.session)) {
            self.attempts.insert(attempt.session, listed);
        }
        attempt
    }

    /// The attempts in generation A's `summary.json`.
    fn summarised(
        &mut self,
        files: &Confined,
        folder: &Path,
        within: &Path,
        run: &Object<'_>,
        inlet: &Inlet,
    ) -> Vec<Listed> {
        let mut found = Vec::new();
        for (index, entry) in run.get("results").items().into_iter().enumerate() {
            let result = entry.object();
            let mut path = match result.get("artifactsDir").str() {
                Some(own) => folder.join(&*own),
                None => folder.join(format!("attempt {index}")),
            };
            if !path.starts_with(within) && within != folder {
                continue;
            }
            let mut reused = false;
            if !path.exists() {
                let all_runs = folder.parent().unwrap_or(folder);
                let originals =
                    self.originals.get_or_insert_with(|| originals(files, all_runs, inlet));
                if let Some(original) = originals.get(&identity(&result)) {
                    path.clone_from(original);
                    reused = true;
                }
            }
            let attempt = result::attempt(&path, &result, run, files, inlet);
            found.push(Listed {
                attempt: Attempt { reused, ..attempt },
                path,
                result: ResultSource::Entry(entry.json().unwrap_or_default().into()),
                agent: result.get("agent").or(run.get("agent")).str().map(Arc::from),
            });
        }
        found
    }
}

/// The runs in a folder, and in the experiments in it.
fn run_folders_below(files: &Confined, scope: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in files.entries(scope) {
        if layout::is_run(&entry) {
            folders.push(entry);
        } else if !OTHER_FOLDERS.contains(&name_of(&entry)) {
            folders.extend(files.entries(&entry).into_iter().filter(|run| layout::is_run(run)));
        }
    }
    folders
}

/// What a later run of generation A repeats of an attempt when it reuses that one.
fn identity(result: &Object<'_>) -> Key {
    let parts = ["artifactsDir", "fingerprint", "startedAt"].map(|name| result.get(name).text());
    Key::new(Role::Record, parts.join("\n"))
}

fn originals(files: &Confined, all_runs: &Path, inlet: &Inlet) -> FxHashMap<Key, PathBuf> {
    let mut originals = FxHashMap::default();
    for run in files.entries(all_runs) {
        let summary = files.json(&run.join(SUMMARY), inlet).unwrap_or_default();
        for result in summary.object().get("results").items().into_iter().map(Raw::object) {
            let Some(own) = result.get("artifactsDir").str() else { continue };
            let folder = run.join(&*own);
            if folder.exists() {
                originals.insert(identity(&result), folder);
            }
        }
    }
    originals
}
