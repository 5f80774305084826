//! Reads from a call's input what it acted on: a command, an address, or files with the lines that
//! changed.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use spanwatch_model::{BodyStore, Field, NodeRef, ToolClass};

/// A preview shorter than this has not been cut, so the input on disk need not be read.
const WHOLE_PREVIEW: usize = 80;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub name: String,
    /// Lines added and removed, where the input shows them.
    pub lines: Option<[u64; 2]>,
}

pub fn targets(call: NodeRef<'_>, bodies: &dyn BodyStore) -> Vec<Target> {
    let Some(preview) = call.preview(Field::Input) else { return Vec::new() };
    let whole = || bodies.text(call.content(Field::Input)?.1.first()?).ok();
    let found = match call.entity().class() {
        Some(ToolClass::FileEdit | ToolClass::FileWrite) => whole().map(|input| changes(&input)),
        Some(ToolClass::FileRead) if preview.len() >= WHOLE_PREVIEW => whole().and_then(|input| {
            Some(vec![Target { name: path(&serde_json::from_str(&input).ok()?)?, lines: None }])
        }),
        _ => None,
    };
    found
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| vec![Target { name: preview.into(), lines: None }])
}

fn changes(input: &str) -> Vec<Target> {
    let Ok(arguments) = serde_json::from_str::<Value>(input) else { return patched(input) };
    let in_patch =
        text(&arguments, &["patch", "input"]).map(patched).filter(|files| !files.is_empty());
    let change = |name: String, change: &Value| Target { name, lines: lines(change) };
    in_patch.unwrap_or_else(|| match arguments.get("changes").unwrap_or(&arguments) {
        Value::Array(listed) => {
            listed.iter().filter_map(|one| Some(change(path(one)?, one))).collect()
        }
        Value::Object(by_path) if by_path.values().all(Value::is_object) => {
            by_path.iter().map(|(name, one)| change(name.clone(), one)).collect()
        }
        one => path(one).map(|name| change(name, one)).into_iter().collect(),
    })
}

fn text<'a>(arguments: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| arguments.get(name)?.as_str())
}

fn path(arguments: &Value) -> Option<String> {
    text(arguments, &["file_path", "filePath", "notebook_path", "path"]).map(str::to_owned)
}

fn lines(change: &Value) -> Option<[u64; 2]> {
    if let Some(edits) = change["edits"].as_array() {
        return edits.iter().filter_map(lines).reduce(sum);
    }
    if let Some(patch) = text(change, &["unified_diff", "diff", "patch"]) {
        return patch.lines().map(patch_line).reduce(sum);
    }
    let old = text(change, &["old_string", "oldString", "oldText", "old"]).unwrap_or_default();
    let new = text(change, &["new_string", "newString", "newText", "new", "content"])?;
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(Duration::from_millis(50)).diff_slices(&old, &new);
    let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count() as u64;
    Some([ChangeTag::Insert, ChangeTag::Delete].map(count))
}

/// The files of a unified diff, or of a patch with `*** Update File:` headers.
fn patched(patch: &str) -> Vec<Target> {
    let mut files: Vec<Target> = Vec::new();
    for line in patch.lines() {
        let named =
            line.strip_prefix("*** ").and_then(|header| Some(header.split_once(" File: ")?.1));
        match named.or(line.strip_prefix("+++ b/")) {
            Some(name) => files.push(Target { name: name.to_owned(), lines: None }),
            None => files.last_mut().into_iter().for_each(|file| {
                file.lines = Some(sum(file.lines.unwrap_or_default(), patch_line(line)));
            }),
        }
    }
    files
}

fn patch_line(line: &str) -> [u64; 2] {
    [("+", "+++ "), ("-", "--- ")]
        .map(|(sign, header)| u64::from(line.starts_with(sign) && !line.starts_with(header)))
}

pub fn sum(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_and_patches_give_their_files_and_lines() {
        let found = |input| {
            changes(input).into_iter().map(|file| (file.name, file.lines)).collect::<Vec<_>>()
        };
        let edit = r#"{"file_path": "a.py", "old_string": "x\ny", "new_string": "x\nz\nw"}"#;
        assert_eq!(found(edit), [("a.py".into(), Some([2, 1]))]);
        let patch =
            "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Add File: b\n+z\n*** End Patch";
        assert_eq!(found(patch), [("a".into(), Some([1, 1])), ("b".into(), Some([1, 0]))]);
        assert_eq!(
            found(r#"{"changes": [{"path": "c", "kind": "update"}]}"#),
            [("c".into(), None)]
        );
    }
}
