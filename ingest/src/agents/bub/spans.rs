//! bub's spans. They carry both the GenAI conventions and OpenInference, and only the first is
//! read.

use serde_json::Value;
use spanwatch_model::{About, Cause, Fact, Kind, Observation, Rank, Ranked, Remedy};

use super::keys::{AGENT, request_key, tape_key};
use super::prompt::typed;
use crate::api::{Producer, Sink};
use crate::formats::genai::step::Operation;
use crate::formats::genai::{Hidden, semconv};
use crate::wire::otlp::{Attributes, Scope, Span};

static LEFT_OUT: Remedy = Remedy::new(
    Cause::NotRecorded,
    "bub exports all the content that it has, and had none here.",
    &[],
);

const SESSION_ATTRIBUTES: [&str; 2] = ["gen_ai.conversation.id", "session.id"];

struct Spans;

pub fn spans() -> Box<dyn Producer> {
    Box::new(Spans)
}

impl Producer for Spans {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if scope.name != AGENT {
            return false;
        }
        let Some(mut step) = semconv::read(scope, span) else { return false };
        let attributes = &span.attributes[..];
        let trace = span.trace();
        // A subagent has a session id of its own, in the same trace.
        let rank = if span.parent().is_none() { Rank::Stated } else { Rank::Mentioned };
        let id = Ranked::new(rank, attributes.str(SESSION_ATTRIBUTES[0]));
        out.about(trace, About { id, ..About::new(AGENT, "") });
        if let Some(tape) = attributes.str("bub.tape") {
            out.observe(trace, Observation::SameSession(tape_key(&tape)));
        }
        if step.operation == Operation::Model
            && let Some(run) = attributes.str("bub.run_id")
        {
            step.extras
                .push(Fact::new(Kind::Request, step.dialect, span.key()).also(request_key(&run)));
        }
        if step.operation != Operation::Tool
            && let Some(Value::Array(messages)) = &mut step.input
        {
            strip_headers(messages);
        }
        step.hidden = Hidden::both(&LEFT_OUT);
        // Workspaces use the same session ids, so it is the tape that tells one session from
        // another.
        let mut span = span.clone();
        span.attributes
            .retain(|attribute| !SESSION_ATTRIBUTES.iter().any(|key| attribute.key == key));
        step.emit(scope, &span, out);
        true
    }
}

fn strip_headers(messages: &mut [Value]) {
    for message in messages {
        if message["role"] == "user"
            && let Some(Value::String(text)) = message.pointer_mut("/parts/0/content")
        {
            *text = typed(text).to_owned();
        }
    }
}
