//! Waiting for a person. No dialect has a span for it: the question ends one trace, and the answer starts another.

use serde_json::Value;
use spanwatch_model::{Dialect, Fact, Flags, Key, Kind, Outcome, Role, Time};

use super::values::string;
use crate::sink::Sink;

/// The question whether a call may run. It stays pending after its trace has ended.
pub fn of_call(dialect: &'static Dialect, call: &str) -> Fact {
    pause(dialect, Key::new(Role::Wait, call)).under(Key::new(Role::Tool, call))
}

pub fn pause(dialect: &'static Dialect, key: Key) -> Fact {
    Fact::new(Kind::Wait, dialect, key).flagged(Flags::ASKED | Flags::DETACHED)
}

pub fn answer(dialect: &'static Dialect, call: &str, approved: bool, at: Option<Time>, trace: Key, out: &mut Sink<'_>) {
    out.mention(trace, of_call(dialect, call).under(trace).until(at).ended(verdict(approved)));
    if !approved {
        let refused = Fact::new(Kind::Tool, dialect, Key::new(Role::Tool, call)).id(call).under(trace);
        out.mention(trace, refused.until(at).ended(Outcome::Rejected).flagged(Flags::END_ESTIMATED));
    }
}

pub fn verdict(approved: bool) -> Outcome {
    if approved { Outcome::Completed } else { Outcome::Rejected }
}

/// Whether this is the result that Google's ADK gives a call which has yet to be approved.
pub fn asks_for_approval(result: &Value) -> bool {
    string(result, &["error"]).is_some_and(|error| error.starts_with("This tool call requires confirmation"))
}

/// Whether this is the result that the ADK, the AI SDK or the OpenAI Agents SDK gives a call that was refused.
pub fn is_refusal(result: &Value) -> bool {
    result["error"] == "This tool call is rejected."
        || result["type"] == "execution-denied"
        || (result["denied"] == true && result.as_object().is_some_and(|members| members.len() <= 2))
        || result == "Tool execution was not approved."
}
