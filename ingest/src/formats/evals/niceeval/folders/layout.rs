//! Tells the folders of runs and attempts by the files in them.

use std::path::{Component, Path, PathBuf};

use spanwatch_model::{Key, Role};

use super::events;
use crate::formats::evals::niceeval::trace;
use crate::formats::evals::values::time_in_name;
use crate::transport::files::{head, name_of};

pub const RESULT: &str = "result.json";
pub const SUMMARY: &str = "summary.json";
pub const RUN_FILES: [&str; 3] = ["run.json", "snapshot.json", SUMMARY];
pub const ATTEMPT_FILES: [&str; 2] = [Artifact::Events.file_name(), Artifact::Trace.file_name()];

/// The files that hold an attempt's steps and its spans.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Artifact {
    Events,
    Trace,
}

impl Artifact {
    pub const fn file_name(self) -> &'static str {
        match self {
            Artifact::Events => "events.json",
            Artifact::Trace => "trace.json",
        }
    }
}

/// A run that has not ended may have no file yet, and is known by its name.
pub fn is_run(folder: &Path) -> bool {
    time_in_name(name_of(folder)).is_some() || has_run_file(folder)
}

/// Other programs use these file names too, and so does generation D.
pub fn has_run_file(folder: &Path) -> bool {
    let is_ours = |name: &str| {
        let head = head(&folder.join(name));
        let is_unversioned =
            ["\"skipped\"", "\"errored\"", "\"results\""].iter().all(|key| head.contains(key));
        head.contains("\"niceeval.results\"") || (name == SUMMARY && is_unversioned)
    };
    RUN_FILES.into_iter().any(is_ours)
}

pub fn has_attempt_files(folder: &Path) -> bool {
    ATTEMPT_FILES.iter().any(|name| holds_steps_or_spans(&folder.join(name)))
}

pub fn holds_steps_or_spans(file: &Path) -> bool {
    let head = head(file);
    events::is_events(&head) || trace::is_trace(&head)
}

/// An eval's id keeps its slashes, so attempts lie at any depth and are known by their files.
pub fn attempt_folders(within: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut unvisited = vec![within.to_owned()];
    while let Some(folder) = unvisited.pop() {
        // Asking for one file takes fewer system calls than listing the folder.
        if attempt_number(name_of(&folder)).is_some() && folder.join(RESULT).exists() {
            folders.push(folder);
            continue;
        }
        let Ok(entries) = folder.read_dir() else { continue };
        let mut is_attempt = false;
        for entry in entries.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                unvisited.push(entry.path());
            } else {
                let name = entry.file_name();
                is_attempt |=
                    [RESULT, "o11y.json"].iter().chain(&ATTEMPT_FILES).any(|n| name == *n);
            }
        }
        if is_attempt {
            folders.push(folder);
        }
    }
    folders.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    folders
}

/// From its folder's name.
pub fn attempt_number(name: &str) -> Option<u32> {
    name.strip_prefix('a')?.parse().ok()
}

pub fn run_folder_above(path: &Path) -> Option<&Path> {
    path.ancestors().find(|above| time_in_name(name_of(above)).is_some())
}

/// An attempt is the folder of its files. The path is taken from its run on, so that a copy is the
/// same attempt.
pub fn session_key(folder: &Path) -> Key {
    let above_run = run_folder_above(folder).and_then(Path::parent);
    let own = above_run.and_then(|above| folder.strip_prefix(above).ok()).unwrap_or(folder);
    let parts = own.components().map(Component::as_os_str);
    parts.fold(Key::new(Role::Session, "niceeval"), |key, part| key.and(part.as_encoded_bytes()))
}
