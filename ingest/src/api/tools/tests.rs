use spanwatch_model::ToolClass;
use spanwatch_model::tool_input::{ArgumentValue, List, Operation, Replacement, ToolInput};

use super::{headline, parse};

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
fn a_number_keeps_its_last_digit() {
    let input = parse(None, r#"{"latitude": 31.245270191439438}"#);
    let ArgumentValue::Json { compact, .. } = &input.arguments[0].value else { panic!("a text") };
    assert_eq!(compact, "31.245270191439438");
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

#[track_caller]
fn check_headline(arguments: &str, expected: &str) {
    assert_eq!(headline(arguments).as_deref(), Some(expected));
}

#[test]
fn tasks_have_words() {
    let list = |first: &str, second: &str| {
        let task = |text, status| format!(r#"{{"content": "{text}", "status": "{status}"}}"#);
        format!(r#"{{"todos": [{}, {}]}}"#, task("Read", first), task("Fix", second))
    };
    check_headline(&list("completed", "in_progress"), "1/2 Fix");
    check_headline(&list("pending", "pending"), "0/2 Read");
    check_headline(&list("completed", "completed"), "2/2 done");
    check_headline(&list("completed", "cancelled"), "1/1 done");
    check_headline(r#"{"taskId": "3", "status": "in_progress"}"#, "#3 in progress");
    check_headline(r#"{"description": "At length", "subject": "Fix the tax"}"#, "Fix the tax");
}

#[test]
fn any_other_object_is_a_list_in_which_no_value_is_cut() {
    check_headline("{}", "");
    check_headline(
        r#"{"city": "Oslo", "when": {"days": 3}, "note": null}"#,
        r#"city="Oslo" days=3"#,
    );
    check_headline(r#"{"rows": [{"a": 1}, {"a": 2}], "ids": [1,2]}"#, "rows ×2 ids=[1,2]");
    let long = "x".repeat(50);
    check_headline(&format!(r#"{{"a": "{long}{long}", "b": 1}}"#), "a=… b=1");
    check_headline(&format!(r#"{{"a": "{long}", "b": "{long}"}}"#), &format!(r#"a="{long}" …"#));
}

#[test]
fn a_diff_that_is_kept_as_json_is_a_patch() {
    let operation = |json| parse(Some(ToolClass::FileEdit), json).operation;
    assert_eq!(
        operation(r#"[{"oldStart": 3, "newStart": 4, "lines": [" a", "-b"]}]"#),
        Operation::Patch("@@ -3 +4 @@\n a\n-b\n".into())
    );
    assert_eq!(
        operation(r#"{"a.py": {"type": "add", "content": "x"}}"#),
        Operation::Patch("*** Add File: a.py\n@@ -0 +1 @@\n+x\n".into())
    );
    assert_eq!(operation(r#"{"a.py": {"type": "add", "mode": "755"}}"#), Operation::Other);
}

#[test]
fn tasks_and_questions_with_other_members_are_not_complete() {
    for (arguments, expected) in [
        (r#"{"todos": [{"content": "a", "status": "pending", "activeForm": "b"}]}"#, true),
        (r#"{"todos": [{"content": "a", "description": "b"}]}"#, false),
        (r#"{"questions": [{"question": "a", "header": "b", "options": [{"label": "c"}]}]}"#, true),
        (r#"{"questions": [{"question": "a", "options": [{"label": "c", "run": "d"}]}]}"#, false),
    ] {
        let input = parse(None, arguments);
        let Some(List::Tasks { is_complete, .. } | List::Questions { is_complete, .. }) =
            input.arguments[0].list
        else {
            panic!("{arguments}");
        };
        assert_eq!(is_complete, expected, "{arguments}");
    }
}

#[test]
fn a_plan_goes_by_its_title() {
    assert_eq!(headline(r##"{"plan": "# Round once\n\n- [ ] tax.py"}"##).unwrap(), "Round once");
}
