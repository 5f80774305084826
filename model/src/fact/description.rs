//! What a fact says that its node is.
//!
//! When two facts disagree, the variant that comes last in each of these enums wins, since it is
//! the more specific one. [`Kind`] is the exception.

use serde::{Deserialize, Serialize};

/// When facts about one node disagree, the kind that comes first here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// An interaction: a prompt and all the work that it caused. Always a root.
    Turn,
    Subagent,
    Tool,
    Request,
    /// Blocked on the user, or on a rule that answers in their place.
    Wait,
    Execution,
    /// Something that a person typed. The one that opened its turn merges into it, and later ones
    /// are rows of their own.
    Prompt,
    /// A hook, guardrail, handoff, compaction or application span.
    Other,
}

/// For a wait, `Completed` is approved or answered, `Unfinished` is unanswered and `Rejected` is
/// denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    Completed,
    Failed,
    Unfinished,
    Rejected,
}

/// Who wrote a prompt, or opened a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Author {
    #[default]
    Person,
    /// A slash command.
    Command,
    /// The agent's own machinery, as with a subagent's report.
    Agent,
}

/// Why a request was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Conversation,
    /// Something outside the conversation, such as a title.
    Side,
    Compaction,
}

/// What a wait is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum WaitReason {
    #[default]
    Permission,
    Question,
    SignIn,
    /// A notice or a menu that holds the agent up, and is about no call.
    Dialog,
    /// One of our breakpoints. The agent can still ask about the call afterwards.
    Breakpoint,
}

/// Whether a node is over when its parent is, or for a turn when the next one begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lifetime {
    #[default]
    WithParent,
    /// A subagent or a call that runs in the background.
    Background,
    /// A wait for which a framework has ended its trace, or the call that such a wait holds up.
    Paused,
    /// A turn that stands for a trace, which may go on beside later ones.
    Concurrent,
}

/// What a tool does, whatever its agent calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ToolClass {
    Shell,
    FileRead,
    FileEdit,
    FileWrite,
    Search,
    WebFetch,
    WebSearch,
    Subagent,
    Mcp,
    Question,
    Todo,
}

/// All of the above but the kind and the outcome.
///
/// Facts about one node can differ in kind, and derivation can change it again: an agent's span
/// becomes a subagent. So every part is kept until the end, when `Detail` picks those that apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Description {
    pub author: Author,
    pub purpose: Purpose,
    pub reason: WaitReason,
    pub lifetime: Lifetime,
    pub class: Option<ToolClass>,
    /// A person, or a hook in their place, was asked. No rule settled the wait.
    pub is_asked: bool,
    /// A framework's internal step, which is folded away by default.
    pub is_bookkeeping: bool,
}

impl Description {
    pub fn merged(self, other: Description) -> Description {
        Description {
            author: self.author.max(other.author),
            purpose: self.purpose.max(other.purpose),
            reason: self.reason.max(other.reason),
            lifetime: self.lifetime.max(other.lifetime),
            class: self.class.max(other.class),
            is_asked: self.is_asked || other.is_asked,
            is_bookkeeping: self.is_bookkeeping || other.is_bookkeeping,
        }
    }
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Kind::Turn,
        Kind::Subagent,
        Kind::Tool,
        Kind::Request,
        Kind::Wait,
        Kind::Execution,
        Kind::Prompt,
        Kind::Other,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Turn => "turn",
            Kind::Subagent => "subagent",
            Kind::Tool => "tool",
            Kind::Request => "request",
            Kind::Wait => "wait",
            Kind::Execution => "execution",
            Kind::Prompt => "prompt",
            Kind::Other => "other",
        }
    }
}

impl ToolClass {
    /// Whether such a tool is done within moments, whatever it is asked.
    pub(crate) fn is_quick(self) -> bool {
        use ToolClass::{FileEdit, FileRead, FileWrite, Search, Todo};
        matches!(self, FileRead | FileEdit | FileWrite | Search | Todo)
    }

    pub fn name(self) -> &'static str {
        match self {
            ToolClass::Shell => "shell",
            ToolClass::FileRead => "file_read",
            ToolClass::FileEdit => "file_edit",
            ToolClass::FileWrite => "file_write",
            ToolClass::Search => "search",
            ToolClass::WebFetch => "web_fetch",
            ToolClass::WebSearch => "web_search",
            ToolClass::Subagent => "subagent",
            ToolClass::Mcp => "mcp",
            ToolClass::Question => "question",
            ToolClass::Todo => "todo",
        }
    }
}
