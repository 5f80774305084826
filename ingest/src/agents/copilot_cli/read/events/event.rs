//! One event, and where it stands in its session.

use spanwatch_model::{Dialect, Fact, Key, Kind, Role, Time};

use crate::wire::json::{Nested, Object, Raw, record};

record! {
    pub struct Line<'a> {
        pub kind: Raw<'a> = "type",
        pub id: Raw<'a> = "id",
        pub timestamp: Raw<'a> = "timestamp",
        pub agent_id: Raw<'a> = "agentId",
        /// The stream has such events, and the file does not.
        pub ephemeral: Raw<'a> = "ephemeral",
        pub data: Nested<Object<'a>> = "data",
        /// Only in the stream's last line.
        pub session_id: Raw<'a> = "sessionId",
    }
}

pub struct Event<'a> {
    pub line: &'a Line<'a>,
    pub dialect: &'static Dialect,
    pub session: Key,
    /// The event's own. A fork of the session, and the stream, have the same.
    pub key: Key,
    pub at: Time,
    /// None for the main agent.
    pub agent: Option<Key>,
    pub turn: Option<Key>,
}

impl Line<'_> {
    /// Older versions name a subagent only by the call that started it.
    pub fn agent(&self) -> Option<Key> {
        let id = self.agent_id.or(self.data.get("parentToolCallId")).str()?;
        Some(Key::new(Role::Agent, &*id))
    }
}

impl<'a> Event<'a> {
    pub fn get(&self, member: &str) -> Raw<'a> {
        self.line.data.get(member)
    }

    pub fn fact(&self, kind: Kind, key: Key) -> Fact {
        Fact::new(kind, self.dialect, key)
    }

    /// A node of the subagent or the turn that the event belongs to.
    pub fn node(&self, kind: Kind, key: Key) -> Fact {
        self.fact(kind, key).under(self.agent.or(self.turn))
    }
}
