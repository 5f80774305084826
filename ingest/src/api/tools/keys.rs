//! The names that agents give their tools' arguments. Of several names for one thing, the first
//! that a call has counts.

pub type Keys = &'static [&'static str];

pub const PATH: Keys = &["file_path", "filePath", "notebook_path", "path", "dir_path"];
pub const COMMAND: Keys = &["command", "cmd"];
pub const PATTERN: Keys = &["pattern", "globPattern"];
/// What a subagent is to do.
pub const TASK: Keys = &["prompt", "task"];

pub const OLD_TEXT: Keys = &["old_string", "oldString", "oldText", "old_str", "old"];
pub const NEW_TEXT: Keys = &["new_string", "newString", "newText", "new_str", "new"];
/// The whole of a file.
pub const CONTENT: Keys = &["content", "file_text"];
/// A patch that names its files.
pub const PATCH: Keys = &["patch", "patchText", "input"];
/// A patch of one file, which is named beside it.
pub const HUNKS: Keys = &["unified_diff", "diff", "patch"];
/// Several replacements in one file.
pub const EDITS: &str = "edits";
/// Several files, as a list or by their paths.
pub const CHANGES: &str = "changes";

pub const TASK_LIST: Keys = &["todos", "plan"];
pub const TASK_TEXT: Keys = &["content", "step", "text", DESCRIPTION];
pub const TASK_STATUS: &str = "status";
/// In place of a status, a flag.
pub const TASK_IS_DONE: &str = "completed";
pub const MERGES_TASKS: &str = "merge";

pub const QUESTIONS: &str = "questions";
pub const QUESTION: &str = "question";
pub const CHOICES: &str = "options";
pub const ID: &str = "id";
pub const LABEL: &str = "label";
pub const DESCRIPTION: &str = "description";

/// In order of how much they say about a call.
pub const HEADLINE: &[Keys] = &[
    COMMAND,
    PATTERN,
    PATH,
    &["url", "query", "skill", QUESTION, QUESTIONS],
    &[DESCRIPTION],
    TASK,
    &["goal", "task_name", "message", "plan"],
];

/// How many of [`HEADLINE`] say more than a [`TITLE`].
pub const PLAINEST_HEADLINES: usize = 4;
pub const TITLE: Keys = &["subject", "summary", "title", "element", "reason", "intent"];
pub const TASK_ID: Keys = &["taskId", "task_id"];
pub const PLAN: Keys = &["plan"];

/// The first of these members that is text.
pub fn text_in(value: &serde_json::Value, keys: Keys) -> Option<&str> {
    keys.iter().find_map(|key| value.get(key)?.as_str())
}
