//! Recognises niceeval's results from any path within them, and lists the runs of every generation.

use std::path::{Path, PathBuf};

use spanwatch_model::{EvalRun, Key, RunState};

use super::folders::layout::{self, ATTEMPT_FILES, holds_steps_or_spans};
use super::folders::{self, Folders};
use super::record::database::{self, Database};
use super::record::file_tree::{self, FileTree};
use super::record::{self, Records};
use super::run::Run;
use crate::api::{Inlet, Results, Sink};
use crate::formats::evals::values::time_in_name;
use crate::transport::files::{Confined, name_of};

const FOLDER: &str = ".niceeval";

struct Niceeval {
    files: Confined,
    /// What the user pointed at: everything, an experiment, a run, an eval or an attempt.
    scope: PathBuf,
    folders: Folders,
    records: Records,
}

pub fn open(path: &Path, named: &Path) -> Option<Box<dyn Results>> {
    let name = name_of(path);
    let is_likely = [FOLDER, database::FILE, "record"].contains(&name)
        || ATTEMPT_FILES.contains(&name)
        || time_in_name(name).is_some();
    if path != named && !is_likely {
        return None;
    }
    let real = path.canonicalize().ok()?;
    let folder = if real.is_dir() { &real } else { real.parent()? };
    let mut own_folder = real.ancestors().find(|above| name_of(above) == FOLDER);
    if own_folder.is_none() && name == FOLDER {
        // It is a link to a folder with another name.
        own_folder = Some(&real);
    }
    let run =
        folder.ancestors().find(|above| layout::has_run_file(above) || file_tree::is_record(above));
    let is_lone = !real.is_dir() && (database::is_record(&real) || holds_steps_or_spans(&real));
    let is_foreign_file =
        real.is_file() && real.extension().is_some_and(|extension| extension != "json");
    if !is_lone && (is_foreign_file || own_folder.or(run).is_none()) {
        return None;
    }
    // A copy of the results under another name ends at the folder that the user named.
    let named = named.canonicalize().ok().filter(|named| run.unwrap_or(folder).starts_with(named));
    let root = own_folder.or(named.as_deref()).or(run).unwrap_or(folder);
    let stands_alone = is_lone && !ATTEMPT_FILES.contains(&name);
    let scope = if stands_alone { &real } else { folder };
    Some(Box::new(Niceeval {
        files: Confined::new(root.to_owned()),
        scope: scope.to_owned(),
        folders: Folders::default(),
        records: Records::default(),
    }))
}

impl Results for Niceeval {
    fn scope(&self) -> &Path {
        &self.scope
    }

    fn list(&mut self, inlet: &Inlet) -> Vec<EvalRun> {
        let mut runs = self.folders.list(&self.files, &self.scope, inlet);
        let trees = self.scope.ancestors().map(Path::to_owned).chain([self.scope.join("record")]);
        for folder in trees {
            if folder.starts_with(&self.files.root) && file_tree::is_record(&folder) {
                let tree = FileTree::new(&self.files, &folder, &self.scope, inlet);
                runs.extend(self.records.list(&folder, &tree));
            }
        }
        let databases = [
            self.scope.clone(),
            self.scope.join(database::FILE),
            self.scope.join("record").join(database::FILE),
        ];
        for file in databases {
            if let Some(database) = Database::open(&self.files, &file, inlet) {
                runs.extend(self.records.list(&file, &database));
            }
        }
        self.apply_session_files(&mut runs, inlet);
        runs.into_iter().map(|run| run.listed).collect()
    }

    fn load(&mut self, session: Key, out: &mut Sink<'_>) {
        if let Some(listed) = self.folders.get(session) {
            folders::load(listed, &self.files, out);
        }
        if let Some(listed) = self.records.get(session) {
            let path = &listed.store_path;
            if let Some(database) = Database::open(&self.files, path, out.inlet()) {
                record::load(listed, &database, out);
            } else {
                record::load(listed, &FileTree::new(&self.files, path, path, out.inlet()), out);
            }
        }
    }
}

impl Niceeval {
    /// Only `sessions/` says that a run was interrupted, or that one exists which has saved nothing
    /// yet.
    fn apply_session_files(&self, runs: &mut Vec<Run>, inlet: &Inlet) {
        let paths = self.files.entries(&self.files.root.join("sessions"));
        let paths = paths
            .iter()
            .filter(|path| name_of(path).starts_with("s_") && name_of(path).ends_with(".json"));
        for saved in paths.filter_map(|path| self.files.json(path, inlet)) {
            let session = saved.object();
            let state = match &*session.get("status").text() {
                "active" => RunState::Unfinished,
                "interrupted" => RunState::Interrupted,
                _ => continue,
            };
            let ids: Vec<_> = session
                .get("experiments")
                .items()
                .iter()
                .map(|entry| entry.get("runId").text())
                .collect();
            let mut is_listed = false;
            for run in runs.iter_mut().filter(|run| ids.iter().any(|id| *id == run.id)) {
                run.listed.state = run.listed.state.max(state);
                is_listed = true;
            }
            if !is_listed && state == RunState::Unfinished && self.scope == self.files.root {
                let listed = EvalRun {
                    name: session.get("sessionId").text().into(),
                    started: session.get("startedAt").time(),
                    state,
                    attempts: Vec::new(),
                };
                runs.push(Run { id: String::new(), listed });
            }
        }
    }
}
