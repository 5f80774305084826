//! Waiting for a person. No convention has a span for it: the question ends one trace, and the
//! answer starts another.

use serde_json::Value;
use spanwatch_model::{Dialect, Fact, Key, Kind, Lifetime, Outcome, Role, Time};

use super::values::string;
use crate::api::Sink;
use crate::wire::otlp::Span;

/// One sighting of a call: the key that only this sighting has, the call's id, and when it was
/// seen.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub key: Key,
    pub id: &'a str,
    pub at: Option<Time>,
}

impl<'a> Sighting<'a> {
    /// A call that a span speaks of.
    pub fn in_span(span: &Span, id: &'a str, at: Option<Time>) -> Sighting<'a> {
        Sighting { key: span.key().as_role(Role::Record).and(id), id, at }
    }

    pub fn call(self, dialect: &'static Dialect) -> Fact {
        Fact::new(Kind::Tool, dialect, self.key).with_id(self.id).sighting(self.id, self.at)
    }

    /// The question whether the call may run. It stays pending after its trace has ended.
    pub fn question(self, dialect: &'static Dialect) -> Fact {
        pause(dialect, self.key.as_role(Role::Wait)).under(self.key).sighting(self.id, self.at)
    }

    /// Emits the answer to the question, and the end of a call that was refused.
    pub fn answer(
        self,
        dialect: &'static Dialect,
        verdict: Outcome,
        at: Option<Time>,
        trace: Key,
        out: &mut Sink<'_>,
    ) {
        out.mention(trace, self.question(dialect).under(trace).until(at).ended(verdict));
        if verdict == Outcome::Rejected {
            let refused = self.call(dialect).under(trace).until(at);
            out.mention(trace, refused.ended(Outcome::Rejected).end_estimated());
        }
    }
}

/// The question about a call, for which this span ended.
pub fn question_at_end(dialect: &'static Dialect, span: &Span, call_id: &str) -> Fact {
    Sighting::in_span(span, call_id, span.end()).question(dialect).starting(span.end())
}

pub fn pause(dialect: &'static Dialect, key: Key) -> Fact {
    Fact::new(Kind::Wait, dialect, key).asked().lasting(Lifetime::Paused)
}

pub fn verdict(approved: bool) -> Outcome {
    if approved { Outcome::Completed } else { Outcome::Rejected }
}

/// Whether this is the result that Google's ADK gives a call which has yet to be approved.
pub fn asks_for_approval(result: &Value) -> bool {
    string(result, &["error"])
        .is_some_and(|error| error.starts_with("This tool call requires confirmation"))
}

/// Whether this is the result that the ADK, the AI SDK or the OpenAI Agents SDK gives a call that
/// was refused.
pub fn is_refusal(result: &Value) -> bool {
    result["error"] == "This tool call is rejected."
        || result["type"] == "execution-denied"
        || (result["denied"] == true
            && result.as_object().is_some_and(|members| members.len() <= 2))
        || result == "Tool execution was not approved."
}
