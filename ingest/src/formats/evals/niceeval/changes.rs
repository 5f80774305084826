//! The files that an attempt changed, as one change for each over the whole attempt.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use spanwatch_model::{ChangeKind, FileChange, diff};

use crate::formats::evals::attempt::shortened;
use crate::wire::json::Raw;

/// After this long, a diff that is correct but not the shortest will do.
const DIFF_TIME: Duration = Duration::from_millis(20);

/// One send's change to one file.
pub struct Edit {
    pub path: String,
    pub kind: ChangeKind,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Reads `diff.json`: at first the new files' contents, and later a list of each send's changes.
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
    for (path, change) in
        diff.items().into_iter().flat_map(|window| window.get("changes").object().0)
    {
        let change = change.object();
        let (before, after) = (text(change.get("before")), text(change.get("after")));
        edits.push(Edit { path: path.into(), kind: kind(change.get("status")), before, after });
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
    let mut files: BTreeMap<String, (Edit, ChangeKind)> = BTreeMap::new();
    for edit in edits {
        match files.get_mut(&edit.path) {
            Some((first, last)) => (first.after, *last) = (edit.after, edit.kind),
            None => {
                let kind = edit.kind;
                files.insert(edit.path.clone(), (edit, kind));
            }
        }
    }
    files.into_values().filter_map(|(first, last)| change(first, last)).collect()
}

fn change(edit: Edit, last: ChangeKind) -> Option<FileChange> {
    let kind = match (edit.kind, last) {
        (ChangeKind::Added, ChangeKind::Deleted) => return None,
        (_, ChangeKind::Deleted) => ChangeKind::Deleted,
        (ChangeKind::Deleted, _) => ChangeKind::Modified,
        (first, _) => first,
    };
    let before =
        edit.before.or(matches!(kind, ChangeKind::Added | ChangeKind::Written).then(String::new));
    let after = edit.after.or((kind == ChangeKind::Deleted).then(String::new));
    let patch = before.zip(after).map(|(before, after)| {
        shortened(&diff::unified(&before, &after, 2, Some(Instant::now() + DIFF_TIME)))
    });
    Some(FileChange { path: edit.path, kind, patch })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_of_several_sends_are_netted() {
        let diff = r#"[
            {"changes": {"a": {"status": "modified", "before": "1\n", "after": "2\n"}, "tmp": {"status": "added"}}},
            {"changes": {"a": {"status": "modified", "before": "2\n", "after": "3\n"}, "tmp": {"status": "deleted"},
                         "logo.png": {"status": "added", "elided": {}}}}]"#;
        let changes: Vec<_> =
            from_diff(Raw::of(diff)).into_iter().map(|c| (c.path, c.kind, c.patch)).collect();
        let edited = ("a".into(), ChangeKind::Modified, Some("@@ -1 +1 @@\n-1\n+3\n".into()));
        assert_eq!(changes, [edited, ("logo.png".into(), ChangeKind::Added, None)]);
    }
}
