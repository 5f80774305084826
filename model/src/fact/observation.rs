//! What readers hand to the model.

use super::about::About;
use super::channel::{Channel, Dialect};
use super::content::{Cause, Field, Remedy};
use super::key::Key;
use super::presence::{PastStatus, Presence};
use super::statement::Fact;
use super::time::Time;
use super::usage::Usage;

/// Observations, each addressed to a session by a key of role [`crate::Role::Session`] or
/// [`crate::Role::Trace`].
pub type Batch = Vec<(Key, Observation)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Fact(Fact),
    /// A fact that names no session. It waits in the addressed one, which stands for its process,
    /// until anything is addressed to its trace. It must have the trace as one of its keys or
    /// parents.
    Stray {
        trace: Key,
        fact: Fact,
    },
    /// The addressed session and this one are the same: a subagent's thread and its parent's, or a
    /// trace and its owner.
    SameSession(Key),
    Delegation(Delegation),
    Handover(Handover),
    Twin(Twin),
    About(Box<About>),
    Presence(Presence),
    PastStatus(PastStatus),
    /// The source is a finished one, such as a saved run, and covers the time up to this.
    Over(Time),
    /// A record's number in a series that its process counts from zero. A hole in the series is a
    /// lost export.
    Numbered {
        number: u64,
        at: Time,
    },
    /// The turn that began `at` went on from this point of the conversation. If a later turn goes
    /// on from the same point, the conversation was rewound, and the turns from the one to the
    /// other are abandoned.
    Continues {
        point: Key,
        at: Time,
    },
    Report(Box<Report>),
    Gap(SessionGap),
}

/// One side of the giving of a task. A turn that is nobody's task stays a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delegation {
    /// What both sides know, such as the agent's name and the task's text.
    pub task: Key,
    pub at: Time,
    pub side: Side,
    pub node: Key,
    pub dialect: &'static Dialect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The node is a subagent that was started.
    Caller,
    /// The node is a turn, which may be that subagent's work.
    Callee,
}

/// One side of a join. Unlike a shared key it has a direction and a time, so two runs that merely
/// say the same things stay apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    /// A session that takes up this mark between these times is the same session.
    Leaves {
        mark: Key,
        from: Time,
        until: Time,
    },
    TakesUp {
        mark: Key,
        at: Time,
    },
}

/// A request that a second instrumentation may report too, in a trace of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Twin {
    /// What both know, such as the process and the tokens.
    pub mark: Key,
    pub library: Key,
    pub start: Time,
    pub end: Time,
}

/// A producer's own total for a stretch of a session. Reports of one channel add up, unless they
/// share a key.
///
/// A session's totals are at least what each channel reports, except that metrics count only when
/// nothing else does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub key: Key,
    pub channel: Channel,
    pub at: Option<Time>,
    pub usage: Usage,
    pub llm_requests: Option<u64>,
}

/// Something missing that belongs to no node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionGap {
    pub field: Field,
    pub remedy: &'static Remedy,
    /// Tells one occurrence from another, so that reading twice counts once.
    pub key: Key,
}

impl SessionGap {
    /// The rest of a pipe whose reader went first. It counts only if a turn was under way, and a
    /// transcript makes up for it.
    pub const REST_OF_PIPE: SessionGap =
        SessionGap { field: Field::Records, remedy: &PIPE_LEFT, key: Key::MIN };
}

static PIPE_LEFT: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The viewer that this run was piped to ended before the run did.",
    &[],
);

impl Report {
    pub(crate) fn absorb(&mut self, other: Report) {
        self.at = self.at.max(other.at);
        self.usage = self.usage.larger(&other.usage);
        self.llm_requests = self.llm_requests.max(other.llm_requests);
    }
}
