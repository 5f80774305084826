//! The items of a turn that a request can be about.

use crate::wire::json::{Object, Raw};

pub const CALL_ITEMS: [&str; 3] = ["commandExecution", "fileChange", "mcpToolCall"];

/// The changes of a `fileChange` item, as one patch.
pub fn patch(item: &Object<'_>) -> Option<String> {
    if !item.get("type").is("fileChange") {
        return None;
    }
    let changes = item.get("changes").items();
    if changes.is_empty() {
        return None;
    }
    let mut patch = String::from("*** Begin Patch\n");
    for change in changes {
        add_change(change, &mut patch);
    }
    Some(patch)
}

/// The `diff` of a file that is added or deleted is its bare text.
fn add_change(change: Raw<'_>, patch: &mut String) {
    let kind = change.get("kind");
    let (verb, sign) = match &*kind.get("type").text() {
        "add" => ("Add", "+"),
        "delete" => ("Delete", "-"),
        _ => ("Update", ""),
    };
    *patch += &format!("*** {verb} File: {}\n", change.get("path").text());
    if let Some(path) = kind.get("move_path").str() {
        *patch += &format!("*** Move to: {path}\n");
    }
    for line in change.get("diff").text().split_terminator('\n') {
        *patch += &format!("{sign}{line}\n");
    }
}
