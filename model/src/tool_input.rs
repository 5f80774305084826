//! What a call was asked to do, whatever its agent calls the arguments.

use std::iter::Sum;
use std::time::Instant;

use crate::diff;
pub use crate::fact::{Progress, Task};

/// Every argument of a call is in exactly one of `path`, `operation` and `arguments`, so a view
/// that shows these three hides none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolInput {
    /// The file or folder that the call names.
    pub path: Option<String>,
    pub operation: Operation,
    /// The remaining arguments, in the order in which they were written.
    pub arguments: Vec<Argument>,
    /// What all of the above would do to files.
    pub changed_files: Vec<ChangedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Shell {
        command: String,
        /// The name of the argument that holds the command. None if it is the whole input.
        argument: Option<&'static str>,
    },
    Edit(Replacement),
    Patch(String),
    Write {
        content: String,
    },
    Read,
    Search,
    /// Gives a subagent a task.
    Delegate {
        task: String,
    },
    /// Puts a plan, in Markdown, before the user.
    Plan(String),
    /// Updates the agent's own list of tasks.
    Tasks,
    Question,
    /// The whole input, which has no named arguments.
    Text(String),
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub value: ArgumentValue,
    /// The same value, if it is a list of a known kind.
    pub list: Option<List>,
    pub is_description: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgumentValue {
    Text(String),
    Json { compact: String, indented: String },
}

/// A list is not complete if its items have members that it leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum List {
    Edits { edits: Vec<Replacement>, is_complete: bool },
    Choices { choices: Vec<ListedChoice>, is_complete: bool },
    Tasks { tasks: Vec<Task>, is_complete: bool },
    Questions { questions: Vec<ListedQuestion>, is_complete: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedQuestion {
    pub text: String,
    pub choices: Vec<ListedChoice>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedChoice {
    pub label: String,
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedFile {
    pub path: String,
    /// Empty if the input only names the file.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Its lines are counted only on demand, since that takes a diff.
    Replacement(Replacement),
    /// The file's own lines of a patch.
    Patched(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
}

/// What a line of a patch is, by how it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchLine {
    Header,
    Added,
    Removed,
    Context,
}

impl ToolInput {
    /// What the agent says that the call is for.
    pub fn description(&self) -> Option<&str> {
        let argument = self.arguments.iter().find(|argument| argument.is_description)?;
        match &argument.value {
            ArgumentValue::Text(text) => Some(text),
            ArgumentValue::Json { .. } => None,
        }
    }
}

impl ChangedFile {
    /// None if the input does not show them. They may be too high once `deadline` has passed.
    pub fn line_counts(&self, deadline: Option<Instant>) -> Option<LineCounts> {
        if self.changes.is_empty() {
            return None;
        }
        let counts = self.changes.iter().map(|change| match change {
            Change::Replacement(replacement) => replacement.line_counts(deadline),
            Change::Patched(hunks) => LineCounts::of_patch(hunks),
        });
        Some(counts.sum())
    }
}

impl Replacement {
    fn line_counts(&self, deadline: Option<Instant>) -> LineCounts {
        let old: Vec<&str> = self.old.lines().collect();
        let new: Vec<&str> = self.new.lines().collect();
        let mut counts = LineCounts::default();
        for stretch in diff::compare(&old, &new, deadline) {
            if !stretch.is_equal {
                counts.added += stretch.new.len() as u64;
                counts.removed += stretch.old.len() as u64;
            }
        }
        counts
    }
}

impl LineCounts {
    fn of_patch(hunks: &str) -> LineCounts {
        let mut counts = LineCounts::default();
        for (kind, _) in PatchLine::all(hunks) {
            match kind {
                PatchLine::Added => counts.added += 1,
                PatchLine::Removed => counts.removed += 1,
                PatchLine::Header | PatchLine::Context => {}
            }
        }
        counts
    }
}

impl Sum for LineCounts {
    fn sum<I: Iterator<Item = LineCounts>>(parts: I) -> LineCounts {
        let mut total = LineCounts::default();
        for part in parts {
            total.added += part.added;
            total.removed += part.removed;
        }
        total
    }
}

impl PatchLine {
    /// Each line, after its kind. `--- a` could also be the removal of the comment `-- a`, so it is a
    /// header only along with a `+++ b` after it.
    pub fn all(patch: &str) -> Vec<(PatchLine, &str)> {
        let mut lines: Vec<(PatchLine, &str)> = Vec::new();
        for line in patch.lines() {
            let mut kind = PatchLine::of(line);
            if let Some((kind_before, before)) = lines.last_mut()
                && before.starts_with("--- ")
                && line.starts_with("+++ ")
            {
                *kind_before = PatchLine::Header;
                kind = PatchLine::Header;
            }
            lines.push((kind, line));
        }
        lines
    }

    fn of(line: &str) -> PatchLine {
        if line.starts_with("@@") || line.starts_with("***") {
            PatchLine::Header
        } else if line.starts_with('+') {
            PatchLine::Added
        } else if line.starts_with('-') {
            PatchLine::Removed
        } else {
            PatchLine::Context
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_sql_comment_is_no_header() {
        let counts = LineCounts::of_patch("--- a.sql\n+++ b.sql\n@@\n--- note\n x\n+++ y\n");
        assert_eq!((counts.added, counts.removed), (1, 1));
    }
}
