//! Whether a session's process lives, and what it says that it is doing.

use compact_str::CompactString;

use super::channel::Dialect;
use super::key::Key;
use super::time::Time;

/// One version of an agent's status.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Presence {
    pub process: Key,
    pub at: Time,
    pub activity: Activity,
    pub started: Option<Time>,
    /// False when the process cannot be looked up, as from outside its container. Silence then ends
    /// the session.
    pub watched: bool,
    pub dialect: &'static Dialect,
}

/// A status that was watched from its start to its end. It says nothing about the present.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PastStatus {
    pub process: Key,
    pub start: Time,
    pub end: Time,
    pub activity: Activity,
    /// It ended because its process went.
    pub was_last: bool,
    pub dialect: &'static Dialect,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// The process lives, and does not say what it is doing.
    Unknown,
    Idle,
    Busy,
    /// A dialog is open. `tool` is empty unless the status names it.
    Waiting {
        question: bool,
        tool: CompactString,
    },
    /// A notice or a menu is open. It holds the agent up only in the middle of a turn.
    Dialog,
    Gone,
}
