//! bub's spans. They carry both the GenAI conventions and OpenInference, and only the first is
//! read.

use serde_json::Value;
use spanwatch_model::{About, Cause, Fact, Kind, Observation, Rank, Ranked, Remedy};

use super::{AGENT, request_key, tape_key, typed};
use crate::api::{Producer, Sink};
use crate::formats::genai::conversation::Hidden;
use crate::formats::genai::semconv;
use crate::formats::genai::step::Operation;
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
        let Some(mut step) = (scope.name == AGENT).then(|| semconv::read(scope, span)).flatten()
        else {
            return false;
        };
        let (attributes, trace) = (&span.attributes[..], span.trace());
        // A subagent has a session id of its own, in the same trace.
        let rank = if span.parent().is_none() { Rank::Stated } else { Rank::Mentioned };
        let id = Ranked::new(rank, attributes.str(SESSION_ATTRIBUTES[0]));
        out.about(trace, About { id, ..About::new(AGENT, "") });
        if let Some(tape) = attributes.str("bub.tape") {
            out.observe(trace, Observation::SameSession(tape_key(&tape)));
        }
        if let Some(run) =
            attributes.str("bub.run_id").filter(|_| step.operation == Operation::Model)
        {
            step.extras
                .push(Fact::new(Kind::Request, step.dialect, span.key()).also(request_key(&run)));
        }
        if step.operation != Operation::Tool {
            step.input.iter_mut().for_each(strip_headers);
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

fn strip_headers(messages: &mut Value) {
    let users =
        messages.as_array_mut().into_iter().flatten().filter(|message| message["role"] == "user");
    for text in users.filter_map(|message| message.pointer_mut("/parts/0/content")) {
        if let Value::String(text) = text {
            *text = typed(text).to_owned();
        }
    }
}
