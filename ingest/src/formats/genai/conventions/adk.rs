//! Google's Agent Development Kit. Its second schema is the semantic conventions; its first has
//! attributes of its own.

use spanwatch_model::{Cause, Channel, Dialect, Remedy, Switch};

use super::semconv;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::values::{content, unless_empty};
use crate::formats::genai::{pauses, switches, usage};
use crate::wire::otlp::{Attributes, Scope, Span};

pub const SCOPE: &str = switches::ADK;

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
    let shown = |key: &str| unless_empty(own(key));
    if let Some(arguments) = own("tool_call_args") {
        let mut step = Step { dialect: &DIALECT, hidden, ..semconv::read(scope, span)? };
        step.output = shown("tool_response").or(step.output);
        step.input = shown("tool_call_args").or(step.input);
        // Hidden arguments look like none at all, except that the result is hidden too.
        if step.input.is_none() && step.output.is_some() {
            step.input = Some(arguments);
        }
        if step.pauses.is_empty() && step.output.as_ref().is_some_and(pauses::asks_for_approval) {
            step.pauses.push(pauses::question_at_end(&DIALECT, span, &step.id));
        }
        return Some(step);
    }
    if scope.name == SCOPE && span.name() == "invocation" {
        return Some(Step::new(&DIALECT, Operation::Agent, hidden, span));
    }
    own("llm_request")?;
    let mut step = Step::new(&DIALECT, Operation::Model, hidden, span);
    step.input = shown("llm_request");
    step.output = shown("llm_response");
    semconv::count_reasoning_once(&mut step, attributes);
    if step.usage.tokens.cache_read.is_none()
        && let Some(response) = &step.output
        && let Some(tokens) = usage::from_json(&response["usage_metadata"])
    {
        step.usage.tokens = tokens;
    }
    Some(step)
}
