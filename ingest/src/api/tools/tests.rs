use spanwatch_model::ToolClass;
use spanwatch_model::tool_input::{List, Operation, Replacement, ToolInput};

use super::parse;

fn argument_names(input: &ToolInput) -> Vec<&str> {
    input.arguments.iter().map(|argument| argument.name.as_str()).collect()
}

#[track_caller]
fn check_files(arguments: &str, expected: &[&str]) {
    let mut found = Vec::new();
    for file in parse(Some(ToolClass::FileEdit), arguments).changed_files {
        match file.line_counts(None) {
            Some(lines) => found.push(format!("{} +{} -{}", file.path, lines.added, lines.removed)),
            None => found.push(file.path),
        }
    }
    assert_eq!(found, expected);
}

#[test]
fn edits_and_patches_give_their_files_and_lines() {
    check_files(
        r#"{"file_path": "a.py", "old_string": "x\ny", "new_string": "x\nz\nw"}"#,
        &["a.py +2 -1"],
    );
    check_files(
        "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Add File: b\n+z\n*** End Patch",
        &["a +1 -1", "b +1 -0"],
    );
    check_files("--- a/a\n+++ b/a\n@@\n---x\n--- a/b\n+++ b/b\n+y", &["a +0 -1", "b +1 -0"]);
    check_files(r#"{"changes": [{"path": "c", "kind": "update"}]}"#, &["c"]);
    check_files(r#"{"d": {"unified_diff": "@@\n+x"}}"#, &["d +1 -0"]);
}

#[test]
fn a_member_that_the_operation_does_not_hold_stays_an_argument() {
    let shell = r#"{"timeout": 5, "command": ["sh"], "cmd": "ls", "path": "a", "file_path": "b"}"#;
    let input = parse(Some(ToolClass::Shell), shell);
    assert_eq!(input.path.as_deref(), Some("b"));
    assert_eq!(input.operation, Operation::Shell { command: "ls".into(), argument: Some("cmd") });
    assert_eq!(argument_names(&input), ["timeout", "command", "path"]);

    let edit = r#"{"oldString": "x", "newString": "y", "new": "z", "patch": "+w"}"#;
    let input = parse(Some(ToolClass::FileEdit), edit);
    assert_eq!(input.operation, Operation::Edit(Replacement { old: "x".into(), new: "y".into() }));
    assert_eq!(argument_names(&input), ["new", "patch"]);
}

#[test]
fn a_list_of_edits_says_whether_it_leaves_a_member_out() {
    let is_complete = |edit: &str| {
        let input = parse(Some(ToolClass::FileEdit), &format!(r#"{{"edits": [{edit}]}}"#));
        matches!(input.arguments[0].list, Some(List::Edits { is_complete: true, .. }))
    };
    assert!(is_complete(r#"{"old_string": "x", "new_string": "y"}"#));
    assert!(!is_complete(r#"{"old_string": "x", "new_string": "y", "replace_all": true}"#));
    assert!(!is_complete(r#"{"old_string": "x", "new_string": ["y"]}"#));
}
