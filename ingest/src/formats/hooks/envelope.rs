//! Writes a record: the agent's payload, and what `spanwatch hook` adds to it.

use serde_json::json;
use spanwatch_model::Time;

pub struct Envelope<'a> {
    pub at: Time,
    pub id: String,
    pub agent: Option<&'a str>,
    /// The breakpoint that holds the call.
    pub breakpoint: Option<String>,
}

impl Envelope<'_> {
    /// The record for a payload, on one line.
    pub fn wrap(&self, payload: &str) -> String {
        let mut members = json!({"id": self.id});
        if let Some(agent) = self.agent {
            members["agent"] = json!(agent);
        }
        if let Some(breakpoint) = &self.breakpoint {
            members["stopped"] = json!(breakpoint);
        }
        members["at_unix_ms"] = json!(self.at.millis());
        let members = members.to_string();
        let unclosed = &members[..members.len() - 1];
        // The payload is not parsed and written again, since it can hold half a surrogate pair,
        // which would not parse.
        let payload = payload.trim().replace(['\n', '\r'], " ");
        format!("{unclosed},\"payload\":{payload}}}")
    }
}

/// The record that the process of the session with this id has gone.
pub fn exit_record(session: &str, at: Time) -> String {
    json!({"at_unix_ms": at.millis(), "exited": session}).to_string()
}
