//! The files that an attempt changed, as one change for each over the whole attempt.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use spanwatch_model::{ChangeKind, FileChange, diff};

use crate::formats::evals::values::shortened;
use crate::wire::json::Raw;

/// After this long, a diff that is correct but not the shortest will do.
const DIFF_TIME: Duration = Duration::from_millis(20);

/// One round's change to one file.
pub struct Edit {
    pub path: String,
    pub kind: ChangeKind,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Reads `diff.json`: at first the new files' contents, and later a list of each round's changes.
pub fn from_diff(diff: Raw<'_>) -> Vec<FileChange> {
    let text = |value: Raw<'_>| value.str().map(String::from);
    let mut edits = Vec::new();
    for (path, after) in diff.get("generatedFiles").object().0 {
        edits.push(Edit {
            path: path.into(),
            kind: ChangeKind::Written,
            before: None,
            after: text(after),
        });
    }
    for path in diff.get("deletedFiles").items().into_iter().filter_map(text) {
        edits.push(Edit { path, kind: ChangeKind::Deleted, before: None, after: None });
    }
    for round in diff.items() {
        for (path, change) in round.get("changes").object().0 {
            let change = change.object();
            edits.push(Edit {
                path: path.into(),
                kind: kind(change.get("status")),
                before: text(change.get("before")),
                after: text(change.get("after")),
            });
        }
    }
    net(edits)
}

pub fn kind(name: Raw<'_>) -> ChangeKind {
    match &*name.text() {
        "added" | "created" => ChangeKind::Added,
        "deleted" => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    }
}

/// Compares each file before its first edit with the same file after its last.
pub fn net(edits: Vec<Edit>) -> Vec<FileChange> {
    let mut files: BTreeMap<String, NetEdit> = BTreeMap::new();
    for Edit { path, kind, before, after } in edits {
        let file =
            files.entry(path).or_insert(NetEdit { first: kind, last: kind, before, after: None });
        file.last = kind;
        file.after = after;
    }
    files.into_iter().filter_map(|(path, file)| change(path, file)).collect()
}

/// All the edits of one file.
struct NetEdit {
    first: ChangeKind,
    last: ChangeKind,
    before: Option<String>,
    after: Option<String>,
}

/// None for a file that was added and deleted again.
fn change(path: String, file: NetEdit) -> Option<FileChange> {
    let kind = match (file.first, file.last) {
        (ChangeKind::Added, ChangeKind::Deleted) => return None,
        (_, ChangeKind::Deleted) => ChangeKind::Deleted,
        (ChangeKind::Deleted, _) => ChangeKind::Modified,
        (first, _) => first,
    };
    let NetEdit { mut before, mut after, .. } = file;
    if matches!(kind, ChangeKind::Added | ChangeKind::Written) {
        before.get_or_insert_default();
    }
    if kind == ChangeKind::Deleted {
        after.get_or_insert_default();
    }
    let patch = before.zip(after).map(|(before, after)| {
        shortened(&diff::unified(&before, &after, 2, Some(Instant::now() + DIFF_TIME)))
    });
    Some(FileChange { path, kind, patch })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_of_several_rounds_are_netted() {
        let diff = r#"[
            {"changes": {"a": {"status": "modified", "before": "1\n", "after": "2\n"},
                         "tmp": {"status": "added"}}},
            {"changes": {"a": {"status": "modified", "before": "2\n", "after": "3\n"},
                         "tmp": {"status": "deleted"},
                         "logo.png": {"status": "added", "elided": {}}}}]"#;
        let changes: Vec<_> =
            from_diff(Raw::of(diff)).into_iter().map(|c| (c.path, c.kind, c.patch)).collect();
        let edited = ("a".into(), ChangeKind::Modified, Some("@@ -1 +1 @@\n-1\n+3\n".into()));
        assert_eq!(changes, [edited, ("logo.png".into(), ChangeKind::Added, None)]);
    }
}
