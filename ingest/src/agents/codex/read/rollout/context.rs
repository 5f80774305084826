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
    /// Tells the files of one thread apart.
    pub file: Key,
    /// The turn, or in a subagent's file the subagent.
    pub parent: Option<Key>,
    pub ordinal: Option<u64>,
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

    /// The place in the conversation just before the line, to which it can be rewound.
    pub fn point(self) -> Option<Key> {
        Some(point_in(self.file, self.ordinal?))
    }

    /// A node of one line, which has no id and takes no time.
    pub fn remark(self, kind: Kind, out: &Sink<'_>) -> Fact {
        let key = self.file.as_role(Role::Record).and(out.offset().to_le_bytes());
        Fact::new(kind, &DIALECT, key)
            .under(self.parent)
            .starting(self.at)
            .until(self.at)
            .timed(self.precision)
    }
}

pub fn point_in(file: Key, ordinal: u64) -> Key {
    file.and(ordinal.to_le_bytes())
}
