//! Patches: unified diffs, and those that begin with `*** Begin Patch`.

use std::ops::Range;

use spanwatch_model::tool_input::{Change, ChangedFile};

pub const PATCH_START: &str = "*** Begin Patch";

/// Each is followed by a path, and begins that file's part of the patch.
const FILE_MARKERS: [&str; 3] = ["*** Add File:", "*** Update File:", "*** Delete File:"];
const MOVE_MARKER: &str = "*** Move to:";
const UNIFIED_FILE_MARKER: &str = "+++ b/";

/// The files that a patch in this text adds, changes, deletes or moves a file to.
pub fn patched_files(text: &str) -> Vec<&str> {
    let Some((_, patch)) = text.split_once(PATCH_START) else { return Vec::new() };
    let mut files = Vec::new();
    for line in patch.lines() {
        // Codex ignores blank space around a marker.
        let line = line.trim_start();
        if let Some(file) = marked_file(line).or(line.strip_prefix(MOVE_MARKER)) {
            files.push(file.trim());
        }
    }
    files
}

/// The first patch that a script has as a quoted string, and where that string lies.
pub fn quoted_patch(script: &str) -> Option<(String, Range<usize>)> {
    let start = script.find(&format!("\"{PATCH_START}"))?;
    let mut strings = serde_json::Deserializer::from_str(&script[start..]).into_iter::<String>();
    let patch = strings.next()?.ok()?;
    Some((patch, start..start + strings.byte_offset()))
}

/// Each file of a patch of either kind, with its own lines.
pub fn files(patch: &str) -> Vec<ChangedFile> {
    let mut files = Vec::new();
    let mut lines = patch.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(path) = file_begun_by(line) else { continue };
        let own_lines = std::iter::from_fn(|| lines.next_if(|line| file_begun_by(line).is_none()));
        let mut own_lines: Vec<&str> = own_lines.collect();
        // The first half of the next file's header.
        if lines.peek().is_some_and(|next| next.starts_with(UNIFIED_FILE_MARKER)) {
            own_lines.pop_if(|line| line.starts_with("--- "));
        }
        let changes = Vec::from_iter(change(own_lines.into_iter()));
        files.push(ChangedFile { path: path.to_owned(), changes });
    }
    files
}

/// None if there are no lines.
pub fn change<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Change> {
    let hunks: String = lines.flat_map(|line| [line, "\n"]).collect();
    (!hunks.is_empty()).then_some(Change::Patched(hunks))
}

fn file_begun_by(line: &str) -> Option<&str> {
    marked_file(line).map(str::trim_start).or(line.strip_prefix(UNIFIED_FILE_MARKER))
}

fn marked_file(line: &str) -> Option<&str> {
    FILE_MARKERS.iter().find_map(|marker| line.strip_prefix(marker))
}
