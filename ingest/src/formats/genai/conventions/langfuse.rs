//! The observations of Langfuse's SDKs.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Cost, Dialect, Remedy, Switch, Tokens};

use super::langchain;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::usage;
use crate::formats::genai::values::{content, member};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("Langfuse", Channel::Spans);

static UNMASK: Switch = Switch::new(
    "in code: remove the mask function from Langfuse(), \
     and leave capture_input and capture_output on",
    "prompts, replies, and tools' arguments and results",
);
static MASKED: Remedy =
    Remedy::new(Cause::Redacted, "The application masks what it sends to Langfuse.", &[&UNMASK]);

pub fn read(_: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let operation = match &*attributes.str("langfuse.observation.type")? {
        "generation" => Operation::Model,
        "tool" => Operation::Tool,
        "agent" => Operation::Agent,
        "chain" => langchain::chain(span, None),
        _ => Operation::Other,
    };
    let mut step = Step::new(&DIALECT, operation, Hidden::both(&MASKED), span);
    let own = |key: &str| content(attributes, &[&format!("langfuse.observation.{key}")]);
    let input = own("input");
    let output = own("output");
    if !is_masked(input.as_ref(), output.as_ref()) {
        step.input = input;
        step.output = output;
    }
    if attributes.is("langfuse.observation.level", "ERROR") {
        step.error.get_or_insert_with(|| {
            attributes.text("langfuse.observation.status_message").into_owned()
        });
    }
    if let Some(tokens) = own("usage_details").as_ref().and_then(tokens) {
        step.usage.tokens = tokens;
    }
    step.usage.cost = own("cost_details")
        .and_then(|cost| Cost::from_usd(cost["total"].as_f64()?))
        .or(step.usage.cost);
    Some(langchain::amend(step, span, attributes.str("session.id").as_deref()))
}

/// A mask is whatever the application's function returns. It shows as the same text going in and
/// coming out.
fn is_masked(input: Option<&Value>, output: Option<&Value>) -> bool {
    let Some(Value::String(text)) = input else { return false };
    if output.is_some() {
        return output == input;
    }
    text.to_ascii_lowercase().contains("mask") || text.contains("REDACTED")
}

/// Langfuse's own buckets do not overlap: the cache is not in the input, nor reasoning in the
/// output.
fn tokens(details: &Value) -> Option<Tokens> {
    let count = |names: &[&str]| member(details, names).and_then(Value::as_u64);
    let tokens = usage::from_json(details)?;
    let reasoning = count(&["output_reasoning_tokens", "output_reasoning"]).unwrap_or(0);
    Some(Tokens {
        cache_read: tokens.cache_read.or(count(&["input_cached_tokens", "input_cache_read"])),
        output: tokens.output.map(|output| output.saturating_add(reasoning)),
        ..tokens
    })
}
