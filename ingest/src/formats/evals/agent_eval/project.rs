//! `project/`: the copy of an attempt's files that `copyFiles` asks for.

use std::path::Path;

use spanwatch_model::{ChangeKind, FileChange, diff};
use walkdir::{DirEntry, WalkDir};

use crate::api::Inlet;
use crate::formats::evals::values::shortened;
use crate::transport::files::{Confined, name_of};

/// The harness puts these into every project.
const HARNESS_FILES: [&str; 4] = ["EVAL.ts", "EVAL.tsx", "PROMPT.md", "vitest.config.ts"];
const IGNORED_FOLDERS: [&str; 3] = ["node_modules", ".git", "__agent_eval__"];
/// Later files, and larger ones, are named without their contents.
const MOST_READ: usize = 50;
const LARGEST_READ: u64 = 256 << 10;

pub fn changes(attempt: &Path, files: &Confined, inlet: &Inlet) -> Vec<FileChange> {
    let Ok(project) = files.resolve(&attempt.join("project")) else { return Vec::new() };
    // Every eval has a `package.json`. Where that was copied, all of the project may have been.
    let is_all = project.join("package.json").exists();
    let kind = if is_all { ChangeKind::Kept } else { ChangeKind::Written };

    let is_wanted = |entry: &DirEntry| !IGNORED_FOLDERS.contains(&name_of(entry.path()));
    let entries = WalkDir::new(&project).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let mut changes = Vec::new();
    for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
        let Ok(path) = entry.path().strip_prefix(&project) else { continue };
        let path = path.display().to_string();
        if HARNESS_FILES.contains(&path.as_str()) {
            continue;
        }
        let is_small = entry.metadata().is_ok_and(|metadata| metadata.len() <= LARGEST_READ);
        let mut patch = None;
        if is_small
            && changes.len() < MOST_READ
            && let Some(saved) = files.read(entry.path(), inlet)
            && !saved.text.contains('\0')
        {
            patch = Some(shortened(&diff::unified("", &saved.text, 0, None)));
        }
        changes.push(FileChange { path, kind, patch });
    }
    changes
}
