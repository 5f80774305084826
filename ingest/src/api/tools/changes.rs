//! The files that the JSON arguments of an edit or a write would change.

use serde_json::Value;
use spanwatch_model::tool_input::{Change, ChangedFile, Replacement};

use super::keys::{self, text_in};
use super::patches;

/// Agents write one of these, and the last two also under `changes`:
///
/// ```text
/// {"patch": "*** Begin Patch …"}
/// {"path": "a.py", "old": "x", "new": "y"}
/// [{"path": "a.py", "diff": "…"}, …]
/// {"a.py": {"diff": "…"}, …}
/// ```
pub fn files(arguments: &Value) -> Vec<ChangedFile> {
    if let Some(patch) = text_in(arguments, keys::PATCH) {
        let files = patches::files(patch);
        if !files.is_empty() {
            return files;
        }
    }
    match arguments.get(keys::CHANGES).unwrap_or(arguments) {
        Value::Array(listed) => listed.iter().filter_map(file_with_path).collect(),
        Value::Object(by_path) if by_path.values().all(Value::is_object) => {
            by_path.iter().map(|(path, edit)| file(path, edit)).collect()
        }
        edit => Vec::from_iter(file_with_path(edit)),
    }
}

fn file_with_path(edit: &Value) -> Option<ChangedFile> {
    Some(file(text_in(edit, keys::PATH)?, edit))
}

fn file(path: &str, edit: &Value) -> ChangedFile {
    ChangedFile { path: path.to_owned(), changes: changes(edit) }
}

fn changes(edit: &Value) -> Vec<Change> {
    if let Some(edits) = edit[keys::EDITS].as_array() {
        return edits.iter().flat_map(changes).collect();
    }
    if let Some(hunks) = text_in(edit, keys::HUNKS) {
        return Vec::from_iter(patches::change(hunks.lines()));
    }
    let Some(new) = text_in(edit, keys::NEW_TEXT).or(text_in(edit, keys::CONTENT)) else {
        return Vec::new();
    };
    let old = text_in(edit, keys::OLD_TEXT).unwrap_or_default();
    vec![Change::Replacement(Replacement { old: old.to_owned(), new: new.to_owned() })]
}
