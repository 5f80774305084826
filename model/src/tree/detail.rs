//! What a node is, and how derivation came to know it.

use serde::{Deserialize, Serialize};

use crate::fact::{
    Author, Description, Hint, Hints, Kind, Lifetime, Precision, Purpose, ToolClass, WaitReason,
};

/// A node's [`Kind`], with what can be said of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    Turn {
        author: Author,
        lifetime: Lifetime,
        /// Its root span is a framework's internal step.
        is_bookkeeping: bool,
    },
    Subagent {
        lifetime: Lifetime,
    },
    Tool {
        class: Option<ToolClass>,
        lifetime: Lifetime,
    },
    Request {
        purpose: Purpose,
    },
    Wait {
        reason: WaitReason,
        lifetime: Lifetime,
        /// A person, or a hook in their place, was asked. No rule settled it.
        is_asked: bool,
    },
    Execution,
    Prompt {
        author: Author,
    },
    Other {
        step: Step,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Work,
    /// A framework's internal step, which is folded away by default.
    Bookkeeping,
    Compaction,
    /// One that the agent began by itself, because the context was full.
    AutomaticCompaction,
}

/// How far a node can be trusted. Only derivation writes this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    pub start: Precision,
    pub end: Precision,
    /// It is over, but nothing says how long it took.
    pub is_untimed: bool,
    /// Copied from another session, as in a fork. It is shown but not counted.
    pub is_copy: bool,
    /// Known only because a child names it.
    pub is_implied: bool,
    /// A span that no producer claims.
    pub is_plain_span: bool,
    /// Facts with no id in common were paired by name and time.
    pub is_joined_by_guess: bool,
    /// Its parent was chosen by time.
    pub is_placed_by_guess: bool,
    /// Its failure only repeats that of the call around it, or of the work inside it.
    pub is_echo: bool,
    /// A call whose time may include a wait for a person that nothing marks.
    pub may_have_waited: bool,
    /// A permission that was answered, though nothing says how.
    pub is_answer_unseen: bool,
    /// A turn that its own records say the user took back.
    pub is_abandoned: bool,
    /// The root of a part of a turn or a leg of a subagent, and not the first.
    pub is_continued: bool,
    /// The same, and not the last. It ends where the next begins.
    pub goes_on: bool,
}

impl Detail {
    pub(crate) fn new(kind: Kind, description: Description, hints: Hints) -> Detail {
        let Description { author, purpose, reason, lifetime, class, is_asked, is_bookkeeping } =
            description;
        match kind {
            Kind::Turn => Detail::Turn { author, lifetime, is_bookkeeping },
            Kind::Subagent => Detail::Subagent { lifetime },
            Kind::Tool => Detail::Tool { class, lifetime },
            Kind::Request => Detail::Request { purpose },
            Kind::Wait => Detail::Wait { reason, lifetime, is_asked },
            Kind::Execution => Detail::Execution,
            Kind::Prompt => Detail::Prompt { author },
            Kind::Other if purpose == Purpose::Compaction && hints.has(Hint::Automatic) => {
                Detail::Other { step: Step::AutomaticCompaction }
            }
            Kind::Other if purpose == Purpose::Compaction => {
                Detail::Other { step: Step::Compaction }
            }
            Kind::Other if is_bookkeeping => Detail::Other { step: Step::Bookkeeping },
            Kind::Other => Detail::Other { step: Step::Work },
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Detail::Turn { .. } => Kind::Turn,
            Detail::Subagent { .. } => Kind::Subagent,
            Detail::Tool { .. } => Kind::Tool,
            Detail::Request { .. } => Kind::Request,
            Detail::Wait { .. } => Kind::Wait,
            Detail::Execution => Kind::Execution,
            Detail::Prompt { .. } => Kind::Prompt,
            Detail::Other { .. } => Kind::Other,
        }
    }
}

impl Provenance {
    pub fn has_estimated_time(self) -> bool {
        self.start == Precision::Estimated || self.end == Precision::Estimated
    }
}
