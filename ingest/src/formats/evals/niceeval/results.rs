//! Recognises niceeval's results from any path within them, and lists the runs of every generation.

use std::path::{Path, PathBuf};

use spanwatch_model::{EvalRun, Key};

use super::folders::layout::{self, ATTEMPT_FILES, holds_steps_or_spans};
use super::folders::{self, Folders};
use super::invocation::{self, Invocations};
use super::record::database::{self, Database};
use super::record::file_tree::{self, FileTree};
use super::record::{self, Records};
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
    invocations: Invocations,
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
        invocations: Invocations::default(),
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
        let mut invocations = invocation::from_files(&self.files, inlet);
        let databases = [
            self.scope.clone(),
            self.scope.join(database::FILE),
            self.scope.join("record").join(database::FILE),
        ];
        for file in databases {
            if let Some(database) = Database::open(&self.files, &file, inlet) {
                runs.extend(self.records.list(&file, &database));
                invocations.extend(database.invocations());
            }
        }
        let mut unsaved = Vec::new();
        for invocation in &invocations {
            unsaved.extend(self.invocations.apply(invocation, &mut runs));
        }
        let mut listed: Vec<EvalRun> = runs.into_iter().map(|run| run.listed).collect();
        // In a narrower scope, these may be runs that only lie outside it.
        if self.scope == self.files.root {
            listed.extend(unsaved);
        }
        listed
    }

    fn load(&mut self, session: Key, inlet: &Inlet, out: &mut Sink<'_>) {
        if let Some(listed) = self.folders.get(session) {
            folders::load(listed, &self.files, inlet, out);
        }
        if let Some(listed) = self.records.get(session) {
            let path = &listed.store_path;
            if let Some(database) = Database::open(&self.files, path, inlet) {
                record::load(listed, &database, out);
            } else {
                record::load(listed, &FileTree::new(&self.files, path, path, inlet), out);
            }
        }
    }

    fn siblings(&self) -> Vec<PathBuf> {
        let holds_runs = |folder: &Path| {
            if file_tree::is_record(folder) {
                return Some(folder.to_owned());
            }
            if layout::is_run(folder) { folder.parent().map(Path::to_owned) } else { None }
        };
        let holder = self.scope.ancestors().find_map(holds_runs);
        let is_wider = |holder: &PathBuf| *holder != self.scope;
        Vec::from_iter(holder.filter(is_wider).filter(|path| path.starts_with(&self.files.root)))
    }
}
