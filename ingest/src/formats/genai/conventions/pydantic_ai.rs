//! Pydantic AI's approvals, which it adds to the semantic conventions.

use spanwatch_model::Outcome;

use crate::formats::ending::Ending;
use crate::formats::genai::pauses::{self, Sighting};
use crate::formats::genai::step::Step;
use crate::formats::genai::values::{content, items, string};
use crate::wire::otlp::{Attributes, Span, time};

/// A run ends with the calls that need approval as its result, and marks each decision with an
/// event. A tool that asks for approval itself has a span, in which it did not run.
pub fn add_approvals(step: &mut Step, span: &Span) {
    if span.attributes.has("pydantic_ai.tool.deferral.name") {
        step.ending = Ending::Unknown;
    }
    let result = content(&span.attributes, &["final_result"]).unwrap_or_default();
    for call in items(result.get("approvals")) {
        if let Some(id) = string(call, &["tool_call_id"]) {
            step.pauses.push(pauses::question_at_end(step.dialect, span, id).under(span.trace()));
        }
    }
    for event in span.events.iter().filter(|event| event.name == "pydantic_ai.approval.decision") {
        let Some(approved) = event.attributes.bool("pydantic_ai.approval.approved") else {
            continue;
        };
        let id = event.attributes.text("gen_ai.tool.call.id");
        let at = time(event.time_unix_nano);
        let mut sighting = Sighting::in_span(span, &id, at);
        // The same run can go on to ask about another call with this id.
        sighting.key = sighting.key.and(event.time_unix_nano.to_le_bytes());
        let answer = sighting.question(step.dialect).under(span.trace()).until(at);
        step.extras.push(answer.ended(pauses::verdict(approved)));
        if !approved {
            let refused = sighting
                .call(step.dialect)
                .under(span.trace())
                .named(event.attributes.text("gen_ai.tool.name"))
                .until(at)
                .ended(Outcome::Rejected);
            step.extras.push(refused);
        }
    }
}
