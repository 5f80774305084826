//! What every fact from one line of a rollout has in common.

use spanwatch_model::{Channel, Counted, Dialect, Fact, Key, Kind, Precision, Role, Time};

use crate::api::Sink;

pub static DIALECT: Dialect = Dialect {
    name: "Codex rollout",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
};

/// Where and when a line happened.
#[derive(Clone, Copy)]
pub struct Context {
    pub session: Key,
    /// The turn, or in a subagent's file the subagent.
    pub parent: Option<Key>,
    pub at: Time,
    pub precision: Precision,
}

impl Context {
    pub fn is_in_subagent(self) -> bool {
        self.parent.is_some_and(|parent| parent.is(Role::Agent))
    }

    /// A fact about the turn or subagent that the line is in.
    pub fn owner(self) -> Option<Fact> {
        let kind = if self.is_in_subagent() { Kind::Subagent } else { Kind::Turn };
        Some(Fact::new(kind, &DIALECT, self.parent?))
    }

    /// A node of one line, which has no id and takes no time.
    pub fn remark(self, kind: Kind, out: &Sink<'_>) -> Fact {
        let key = self.session.as_role(Role::Record).and(out.offset().to_le_bytes());
        Fact::new(kind, &DIALECT, key)
            .under(self.parent)
            .starting(self.at)
            .until(self.at)
            .timed(self.precision)
    }
}
