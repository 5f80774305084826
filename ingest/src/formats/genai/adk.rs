//! Google's Agent Development Kit. Its second schema is the semantic conventions; its first has
//! attributes of its own.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Dialect, Remedy, Switch};

use super::conversation::Hidden;
use super::step::{Operation, Step};
use super::values::content;
use super::{dialect, pauses, semconv, usage};
use crate::wire::otlp::{Attributes, Scope, Span};

pub const SCOPE: &str = "gcp.vertex.agent";

static DIALECT: Dialect = dialect("Google ADK schema 1", Channel::Spans);
static CAPTURE: Switch = Switch::new(
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
    "prompts, replies, and tools' arguments and results",
);
static HIDDEN: Remedy =
    Remedy::new(Cause::Redacted, "The ADK was told to keep content off its spans.", &[&CAPTURE]);

pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let hidden = Hidden::both(&HIDDEN);
    // Parallel calls get one more span, for the event that merges their results.
    if attributes.is("gen_ai.tool.name", "(merged tools)") {
        return Some(Step::new(&DIALECT, Operation::Bookkeeping, hidden, span));
    }
    let own = |key: &str| content(attributes, &[&format!("{SCOPE}.{key}")]);
    let shown = |key: &str| {
        own(key).filter(|value| value.as_object().is_none_or(|members| !members.is_empty()))
    };
    if let Some(arguments) = own("tool_call_args") {
        let mut step = Step { dialect: &DIALECT, hidden, ..semconv::read(scope, span)? };
        step.output = shown("tool_response").or(step.output);
        // Hidden arguments look like none at all, except that the result is hidden too.
        step.input =
            shown("tool_call_args").or(step.input).or(step.output.as_ref().map(|_| arguments));
        if step.pauses.is_empty() && step.output.as_ref().is_some_and(pauses::asks_for_approval) {
            step.pauses.push(
                pauses::Seen::in_span(span, &step.id, span.end())
                    .question(&DIALECT)
                    .starting(span.end()),
            );
        }
        return Some(step);
    }
    if scope.name == SCOPE && span.name() == "invocation" {
        return Some(Step::new(&DIALECT, Operation::Agent, hidden, span));
    }
    own("llm_request")?;
    let mut step = Step::new(&DIALECT, Operation::Model, hidden, span);
    (step.input, step.output) = (shown("llm_request"), shown("llm_response"));
    let reported = step
        .output
        .as_ref()
        .and_then(|response: &Value| usage::from_json(&response["usage_metadata"]));
    if step.usage.tokens.cache_read.is_none() {
        step.usage.tokens = reported.unwrap_or(step.usage.tokens);
    }
    Some(step)
}
