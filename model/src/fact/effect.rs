//! What a node does to the things that outlast it: the agent's list of tasks, and its background
//! shells.

use serde::{Deserialize, Serialize};

/// Of two that are stated for one node, the greater wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Effect {
    /// Replaces the whole list.
    ListsTasks(Vec<Task>),
    /// Changes the tasks that have these ids, and adds those that are new. An empty text leaves a
    /// task's own.
    MergesTasks {
        tasks: Vec<Task>,
        removed: Vec<String>,
    },
    AddsTask {
        id: String,
        text: String,
    },
    /// What is None stays as it was.
    ChangesTask {
        id: String,
        text: Option<String>,
        progress: Option<Progress>,
    },
    RemovesTask {
        id: String,
    },
    /// The call returns, and its command goes on under this id.
    StartsShell {
        id: String,
    },
    /// Stops a background shell, or reports that it has ended.
    EndsShell {
        id: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Task {
    pub id: Option<String>,
    pub text: String,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Progress {
    Pending,
    Started,
    Done,
}
