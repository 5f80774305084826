//! Patches that agents keep as JSON, written out as text.

use serde_json::{Map, Value};

/// All that a file's change may have. One with more stays JSON, so that nothing is hidden.
const CHANGE_MEMBERS: [&str; 4] = ["type", "unified_diff", "move_path", "content"];

/// Reads either of these:
///
/// ```text
/// [{"oldStart": 3, "newStart": 3, "lines": [" a", "-b", "+c"]}, …]
/// {"a.py": {"type": "update", "unified_diff": "@@ -3 +3 @@ …"}, …}
/// ```
pub fn patch(json: &Value) -> Option<String> {
    let patch: Option<String> = match json {
        Value::Array(hunks) => hunks.iter().map(hunk).collect(),
        Value::Object(by_path) => {
            by_path.iter().map(|(path, change)| file(path, change.as_object()?)).collect()
        }
        _ => None,
    };
    patch.filter(|patch| !patch.is_empty())
}

fn hunk(hunk: &Value) -> Option<String> {
    let mut text =
        format!("@@ -{} +{} @@\n", hunk["oldStart"].as_u64()?, hunk["newStart"].as_u64()?);
    for line in hunk["lines"].as_array()? {
        text += line.as_str()?;
        text.push('\n');
    }
    Some(text)
}

fn file(path: &str, change: &Map<String, Value>) -> Option<String> {
    if !change.keys().all(|name| CHANGE_MEMBERS.contains(&name.as_str())) {
        return None;
    }
    let member = |name: &str| change.get(name)?.as_str();
    let (action, start, sign) = match member("type")? {
        "add" => ("Add", "@@ -0 +1 @@\n", "+"),
        "delete" => ("Delete", "@@ -1 +0 @@\n", "-"),
        _ => ("Update", "", ""),
    };
    let mut text = format!("*** {action} File: {path}\n");
    if let Some(moved) = member("move_path") {
        text += &format!("*** Move to: {moved}\n");
    }
    for line in member("unified_diff").unwrap_or_default().lines() {
        text += &format!("{line}\n");
    }
    if let Some(content) = member("content") {
        text += start;
        for line in content.lines() {
            text += &format!("{sign}{line}\n");
        }
    }
    Some(text)
}
