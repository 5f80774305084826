//! What a session did to files, as far as its edit and write calls show it.

mod net;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use spanwatch_model::insight::Place;
use spanwatch_model::tool_input::{
    Change, ChangedFile, LineCounts, Operation, Replacement, ToolInput,
};
use spanwatch_model::{BodyStore, Field, NodeRef, Session, State, Status, Time, ToolClass};

pub use self::net::{NetDiff, NumberedLine};
use crate::{difference, label, text};

/// Two sessions that edit a file further apart than this are taking turns.
const RECENT: Duration = Duration::from_secs(60 * 60);

/// Reads calls' inputs back.
pub struct Inputs<'a> {
    pub bodies: &'a dyn BodyStore,
    pub parse: &'a dyn Fn(Option<ToolClass>, &str) -> ToolInput,
}

pub struct File {
    /// Absolute, if the session's folder is known. Empty for the edits whose input is withheld.
    pub path: String,
    /// In order of time.
    pub edits: Vec<Edit>,
}

/// What one call did to one file.
#[derive(Clone)]
pub struct Edit {
    pub call: Place,
    /// Empty if the input only names the file.
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub enum Step {
    Write(String),
    Replace(Replacement),
    /// One file's hunks.
    Patch(String),
}

/// A file that another live session edits too.
pub struct SharedFile {
    pub path: String,
    /// This session's latest edit of it.
    pub call: Place,
    pub other: Arc<Session>,
}

/// Whether a call changed a file.
pub fn is_edit(call: NodeRef<'_>) -> bool {
    matches!(call.class(), Some(ToolClass::FileEdit | ToolClass::FileWrite))
        && call.status() == Status::Completed
        && !call.is_copy()
}

/// The files that the chosen calls changed, in order of their first edit.
pub fn files(
    session: &Session,
    inputs: &Inputs<'_>,
    is_chosen: impl Fn(Place) -> bool,
) -> Vec<File> {
    let mut calls = Vec::new();
    for (number, turn) in session.turns.iter().enumerate() {
        let turn = turn.on_loan();
        let edits = turn.nodes().filter(|node| is_edit(*node));
        calls.extend(edits.map(|call| Place::of(number, call)).filter(|call| is_chosen(*call)));
    }
    // Subagents work side by side, so the tree's order is not that of time.
    calls.sort_by_key(|call| call.within(session).end());

    let folder = Path::new(session.about.cwd.get().unwrap_or_default());
    let mut files: Vec<File> = Vec::new();
    let mut positions = BTreeMap::new();
    for call in calls {
        for (mut path, steps) in steps_by_path(call.within(session), inputs) {
            if !path.is_empty() {
                let whole: PathBuf = folder.join(&path).components().collect();
                path = whole.to_string_lossy().into_owned();
            }
            let position = *positions.entry(path.clone()).or_insert(files.len());
            if position == files.len() {
                files.push(File { path, edits: Vec::new() });
            }
            files[position].edits.push(Edit { call, steps });
        }
    }
    files
}

/// The files that this session and another have both edited within the last hour, while both live.
pub fn shared_files<'a>(
    session: &Session,
    all: impl IntoIterator<Item = &'a Arc<Session>>,
    now: Time,
    inputs: &Inputs<'_>,
) -> Vec<SharedFile> {
    let recent = |session: &Session| {
        let is_recent = |call: Place| {
            // The turn's own time is known without taking it off the shelf.
            now.since(session.turns[call.turn].last()) < RECENT
                && now.since(call.within(session).start()) < RECENT
        };
        files(session, inputs, is_recent)
    };
    if session.state == State::Ended {
        return Vec::new();
    }
    let own = recent(session);
    let mut shared = Vec::new();
    for other in all {
        if own.is_empty() || other.state == State::Ended || other.key() == session.key() {
            continue;
        }
        for File { path, .. } in recent(other) {
            // The same relative path can be in two projects.
            if Path::new(&path).is_absolute()
                && let Some(file) = own.iter().find(|file| file.path == path)
                && let Some(latest) = file.edits.last()
            {
                shared.push(SharedFile { path, call: latest.call, other: other.clone() });
            }
        }
    }
    shared
}

impl SharedFile {
    pub fn sentence(&self, session: &Session) -> String {
        let other = label::session(&self.other);
        format!(
            "The live session “{}” is editing {} too.",
            text::fit(&other, 40),
            name(&self.path, session)
        )
    }
}

/// A path without the session's folder.
pub fn name(path: &str, session: &Session) -> String {
    let within =
        session.about.cwd.get().and_then(|folder| Path::new(path).strip_prefix(folder).ok());
    text::line(within.and_then(Path::to_str).unwrap_or(path))
}

impl Edit {
    /// None if the input does not show them.
    pub fn line_counts(&self) -> Option<LineCounts> {
        let change = |step: &Step| match step.clone() {
            Step::Write(new) => Change::Replacement(Replacement { old: String::new(), new }),
            Step::Replace(replacement) => Change::Replacement(replacement),
            Step::Patch(hunks) => Change::Patched(hunks),
        };
        let changes = self.steps.iter().map(change).collect();
        difference::line_counts(&ChangedFile { path: String::new(), changes })
    }

    /// The first line that it changed, if its agent recorded line numbers.
    pub fn first_line(&self) -> Option<u64> {
        let Step::Patch(hunks) = self.steps.first()? else { return None };
        let mut lines = hunks.lines();
        let (_, start) = lines.find_map(difference::start_of_hunk)?;
        Some(start.max(1) + lines.take_while(|line| line.starts_with(' ')).count() as u64)
    }
}

/// The agent's own record of what happened is better than what was asked for.
fn steps_by_path(call: NodeRef<'_>, inputs: &Inputs<'_>) -> Vec<(String, Vec<Step>)> {
    let read = |field, class| {
        let whole = call.pieces(field).first().filter(|piece| piece.gap().is_none())?;
        Some((inputs.parse)(class, &inputs.bodies.text(whole).ok()?))
    };
    let asked = read(Field::Input, call.class());
    let applied = read(Field::Diff, Some(ToolClass::FileEdit));
    // A diff's own header may spell the path in another way, or not at all.
    if let Some([only]) = asked.as_ref().map(|asked| &asked.changed_files[..])
        && let Some(applied) = applied.as_ref().filter(|applied| applied.changed_files.len() <= 1)
        && let Operation::Patch(hunks) = &applied.operation
    {
        return vec![(only.path.clone(), vec![Step::Patch(from_first_hunk(hunks).into())])];
    }
    let named = applied.iter().chain(&asked).find(|input| !input.changed_files.is_empty());
    let Some(named) = named else {
        return vec![(asked.and_then(|asked| asked.path).unwrap_or_default(), Vec::new())];
    };
    if let ([only], Operation::Write { content }) = (&named.changed_files[..], &named.operation) {
        return vec![(only.path.clone(), vec![Step::Write(content.clone())])];
    }
    let step = |change: &Change| match change.clone() {
        Change::Replacement(replacement) => Step::Replace(replacement),
        Change::Patched(hunks) => Step::Patch(hunks),
    };
    let steps = |file: &ChangedFile| (file.path.clone(), file.changes.iter().map(step).collect());
    named.changed_files.iter().map(steps).collect()
}

/// A patch without the lines that name its file.
fn from_first_hunk(patch: &str) -> &str {
    match patch.find("\n@@") {
        Some(end) if !patch.starts_with("@@") => &patch[end + 1..],
        _ => patch,
    }
}
