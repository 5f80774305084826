//! Generations D and E on disk: `record/runs/<run>/attempts/<attempt>/attachments/<family>/`.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use spanwatch_model::RunState;

use super::store::{Owner, Slot, Store, StoredRun, objects};
use crate::api::Inlet;
use crate::transport::files::{Confined, Saved, head, name_of};
use crate::wire::json::Object;

const KNOWN_FORMATS: [&str; 3] =
    ["niceeval.record", "niceeval.record.source-receipts", "niceeval.record.attachments"];

pub struct FileTree<'a> {
    files: &'a Confined,
    folder: &'a Path,
    scope: &'a Path,
    inlet: &'a Inlet,
}

pub fn is_record(folder: &Path) -> bool {
    head(&folder.join("record.json")).contains("\"niceeval.")
}

impl<'a> FileTree<'a> {
    pub fn new(
        files: &'a Confined,
        folder: &'a Path,
        scope: &'a Path,
        inlet: &'a Inlet,
    ) -> FileTree<'a> {
        FileTree { files, folder, scope, inlet }
    }

    fn folder_of(&self, owner: &Owner) -> PathBuf {
        let run = self.folder.join("runs").join(&owner.run);
        match &owner.attempt {
            Some(attempt) => run.join("attempts").join(attempt),
            None => run,
        }
    }

    fn attachment(&self, owner: &Owner, family: &str) -> PathBuf {
        self.folder_of(owner).join(format!("attachments/niceeval.{family}"))
    }

    fn is_in_scope(&self, path: &Path) -> bool {
        path.starts_with(self.scope) || self.scope.starts_with(path)
    }

    /// A run without its document and its slots.
    fn bare_run(&self, folder: &Path) -> StoredRun {
        let is_complete = folder.join("complete").exists();
        StoredRun {
            id: name_of(folder).to_owned(),
            document: Saved::default(),
            experiment: None,
            started: None,
            state: if is_complete { RunState::Finished } else { RunState::Unfinished },
            slots: Vec::new(),
        }
    }

    fn whole_run(&self, folder: &Path) -> StoredRun {
        let mut run = self.bare_run(folder);
        run.document = self.files.json(&folder.join("run.json"), self.inlet).unwrap_or_default();
        // A copy that went through git or an archive can lose the empty file that marks a run as
        // complete.
        let document = run.document.object();
        if document.has("completedAt") {
            run.state = RunState::Finished;
        }
        let planned = objects(document.get("expectedSlots"));
        let planned: FxHashMap<_, _> =
            planned.iter().map(|slot| (slot.get("slotId").text(), slot)).collect();
        for path in self.files.entries(&folder.join("members")) {
            let Some(member) = self.files.json(&path, self.inlet) else {
                // Its name still says which attempt has lost its verdict.
                let id = name_of(&path).trim_end_matches(".json");
                if let Some(plan) = planned.get(id)
                    && folder.starts_with(self.scope)
                {
                    run.slots.push(unreadable_slot(&run.id, id, plan));
                }
                continue;
            };
            let member = member.object();
            let attempt = member.get("attempt").object();
            let Some(id) = attempt.get("attemptId").str() else {
                if member.get("action").is("interrupted") {
                    run.state = run.state.max(RunState::Interrupted);
                }
                continue;
            };
            let owner =
                Owner { run: attempt.get("originRunId").text().into(), attempt: Some(id.into()) };
            if !folder.starts_with(self.scope) && !self.is_in_scope(&self.folder_of(&owner)) {
                continue;
            }
            let own =
                self.files.required_json(&self.folder_of(&owner).join("attempt.json"), self.inlet);
            let own = own.as_ref().map(Saved::object).unwrap_or_default();
            let plan = |name| {
                planned
                    .get(&member.get("slotId").text())
                    .map(|slot| slot.get(name))
                    .unwrap_or_default()
            };
            if own.get("outcome").is("interrupted") {
                run.state = run.state.max(RunState::Interrupted);
            }
            run.slots.push(Slot {
                eval: own.get("evalId").or(plan("evalId")).str().map(String::from),
                ordinal: plan("attemptOrdinal").parse(),
                outcome: own.get("outcome").text().into(),
                locator: None,
                owner,
            });
        }
        run
    }
}

fn unreadable_slot(run: &str, id: &str, plan: &Object<'_>) -> Slot {
    Slot {
        owner: Owner { run: run.into(), attempt: Some(format!("{run}-{id}")) },
        eval: plan.get("evalId").str().map(String::from),
        ordinal: plan.get("attemptOrdinal").parse(),
        outcome: String::new(),
        locator: None,
    }
}

impl Store for FileTree<'_> {
    fn runs(&self, is_known: &dyn Fn(&str) -> bool) -> Vec<StoredRun> {
        let marker = self.folder.join("record.json");
        let saved = self.files.json(&marker, self.inlet).unwrap_or_default();
        let format = saved.object().get("format").text();
        if !KNOWN_FORMATS.contains(&&*format) {
            let reason = format!(
                "the format `{format:.80}` is not a known one, and is read as far as possible"
            );
            self.files.damaged(&marker, &reason, self.inlet);
        }
        let folders = self.files.entries(&self.folder.join("runs"));
        let runs = folders.iter().filter(|folder| self.is_in_scope(folder) && folder.is_dir());
        let read = |folder: &PathBuf| {
            if is_known(name_of(folder)) { self.bare_run(folder) } else { self.whole_run(folder) }
        };
        runs.map(read).collect()
    }

    fn payload(&self, owner: &Owner, family: &str) -> Option<Saved> {
        let folder = self.attachment(owner, family);
        if let Some(payload) = self.files.json(&folder.join("payload.json"), self.inlet) {
            return Some(payload);
        }
        // The last format before SQLite names a payload by its hash.
        let envelope = self.files.json(&folder.join("attachment.json"), self.inlet)?;
        let path = match envelope.value().get("payload").get("sha256").str() {
            Some(hash) => folder.join(format!("payload/sha256/{hash}")),
            None => folder.join("payload.json"),
        };
        self.files.required_json(&path, self.inlet)
    }

    fn content(&self, owner: &Owner, family: &str, handle: &str) -> Option<Saved> {
        let path = self.attachment(owner, family).join("blobs").join(handle);
        // The second read only reports that the file is missing.
        self.files.read(&path, self.inlet).or_else(|| self.files.required_json(&path, self.inlet))
    }

    fn has(&self, owner: &Owner, family: &str) -> bool {
        self.attachment(owner, family).exists()
    }
}
