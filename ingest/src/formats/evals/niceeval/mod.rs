//! niceeval's results, in every layout that it has had. They can lie side by side in one
//! `.niceeval` folder.
//!
//! | generation | a run is | read by |
//! | --- | --- | --- |
//! | A | `<time>/summary.json` | `folders`, `result`, `events` |
//! | B, C | `<experiment>/<time>-<random>/snapshot.json` or `run.json` | the same |
//! | D, E | `record/runs/<id>/` | `record`, `record_tree`, `conversation`, `assertions` |
//! | F | rows of `record.sqlite` | `record`, `database`, and the same |

mod assertions;
mod changes;
mod conversation;
mod database;
mod events;
mod folders;
mod gaps;
mod record;
mod record_tree;
mod result;
mod trace;

use std::path::{Path, PathBuf};

use spanwatch_model::{About, EvalRun, Key, Rank, Ranked, RunState};

use self::database::Database;
use self::folders::Folders;
use self::record::Records;
use self::record_tree::RecordTree;
use super::attempt::time_in_name;
use crate::api::{Inlet, Results, Sink};
use crate::transport::files::{Confined, head, name_of};

const FOLDER: &str = ".niceeval";
const DATABASE: &str = "record.sqlite";
const ATTEMPT_FILES: [&str; 2] = ["events.json", "trace.json"];

struct Niceeval {
    files: Confined,
    /// What the user pointed at: everything, an experiment, a run, an eval or an attempt.
    scope: PathBuf,
    folders: Folders,
    records: Records,
}

/// A run, with the id that the session files know it by.
#[derive(Clone)]
struct Run {
    id: String,
    listed: EvalRun,
}

pub fn open(path: &Path, named: &Path) -> Option<Box<dyn Results>> {
    let name = name_of(path);
    let is_likely = [FOLDER, DATABASE, "record"].contains(&name) || ATTEMPT_FILES.contains(&name);
    if !(path == named || is_likely || time_in_name(name).is_some()) {
        return None;
    }
    let real = path.canonicalize().ok()?;
    let folder = if real.is_dir() { &real } else { real.parent()? };
    let own_folder = real.ancestors().find(|above| name_of(above) == FOLDER);
    let own_folder = own_folder.or((name == FOLDER).then_some(&*real));
    let run =
        folder.ancestors().find(|above| folders::is_run(above) || record_tree::is_record(above));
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
    let (files, scope) = (Confined::new(root.to_owned()), scope.to_owned());
    Some(Box::new(Niceeval {
        files,
        scope,
        folders: Folders::default(),
        records: Records::default(),
    }))
}

fn holds_steps_or_spans(file: &Path) -> bool {
    let head = head(file);
    events::is_events(&head) || trace::is_trace(&head)
}

fn about(agent: Option<&str>, id: Option<&str>) -> About {
    About {
        agent: Ranked::new(Rank::Own, agent),
        id: Ranked::new(Rank::Own, id),
        ..About::default()
    }
}

impl Results for Niceeval {
    fn scope(&self) -> &Path {
        &self.scope
    }

    fn list(&mut self, inlet: &Inlet) -> Vec<EvalRun> {
        let mut runs = self.folders.list(&self.files, &self.scope, inlet);
        let trees = self.scope.ancestors().map(Path::to_owned).chain([self.scope.join("record")]);
        for folder in trees
            .filter(|folder| folder.starts_with(&self.files.root) && record_tree::is_record(folder))
        {
            runs.extend(
                self.records
                    .list(&folder, &RecordTree::new(&self.files, &folder, &self.scope, inlet)),
            );
        }
        for file in [
            self.scope.clone(),
            self.scope.join(DATABASE),
            self.scope.join("record").join(DATABASE),
        ] {
            if let Some(database) = Database::open(&self.files, &file, inlet) {
                runs.extend(self.records.list(&file, &database));
            }
        }
        self.apply_session_files(&mut runs, inlet);
        runs.into_iter().map(|run| run.listed).collect()
    }

    fn load(&mut self, session: Key, out: &mut Sink<'_>) {
        self.folders.load(&self.files, session, out);
        let Some(place) = self.records.place_of(session) else { return };
        match Database::open(&self.files, place, out.inlet()) {
            Some(database) => self.records.load(session, &database, out),
            None => self.records.load(
                session,
                &RecordTree::new(&self.files, place, place, out.inlet()),
                out,
            ),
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
                (run.listed.state, is_listed) = (run.listed.state.max(state), true);
            }
            if !is_listed && state == RunState::Unfinished && self.scope == self.files.root {
                let (name, started) =
                    (session.get("sessionId").text().into(), session.get("startedAt").time());
                runs.push(Run {
                    id: String::new(),
                    listed: EvalRun { name, started, state, attempts: Vec::new() },
                });
            }
        }
    }
}
