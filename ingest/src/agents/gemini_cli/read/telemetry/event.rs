//! One log event.

use std::time::Duration;

use spanwatch_model::{Channel, Counted, Dialect, Key, Role, Time};

use crate::wire::otlp::{Attributes, KeyValue, LogRecord};

pub static DIALECT: Dialect = Dialect {
    name: "Gemini CLI log events",
    channel: Channel::Logs,
    counts: Counted::all().difference(Counted::CALL_IDS),
    expects: &[],
};

pub struct Event<'a> {
    pub log: &'a LogRecord,
    pub attributes: &'a [KeyValue],
    pub session: Key,
    pub at: Time,
}

impl Event<'_> {
    pub fn key(&self, role: Role) -> Key {
        self.log.key().as_role(role)
    }

    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.attributes.u64("duration_ms").unwrap_or(0))
    }
}
