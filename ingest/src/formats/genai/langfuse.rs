//! The observations of Langfuse's SDKs.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Cost, Dialect, Remedy, Switch};

use super::conversation::Hidden;
use super::step::{Operation, Step};
use super::values::{content, member};
use super::{dialect, langchain, usage};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("Langfuse", Channel::Spans);

static UNMASK: Switch = Switch::new(
    "in code: remove the mask function from Langfuse(), and leave capture_input and capture_output on",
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
    let (input, output) = (own("input"), own("output"));
    // A mask is whatever the application's function returns. It shows as the same text going in and
    // coming out.
    let is_masked = input.as_ref().is_some_and(|input| match (input, &output) {
        (Value::String(text), None) => {
            text.to_ascii_lowercase().contains("mask") || text.contains("REDACTED")
        }
        (input, output) => input.is_string() && Some(input) == output.as_ref(),
    });
    if !is_masked {
        (step.input, step.output) = (input, output);
    }
    if attributes.is("langfuse.observation.level", "ERROR") {
        step.error.get_or_insert_with(|| {
            attributes.text("langfuse.observation.status_message").into_owned()
        });
    }
    if let Some((details, tokens)) =
        own("usage_details").and_then(|all| Some((all.clone(), usage::from_json(&all)?)))
    {
        step.usage.tokens = tokens;
        // Langfuse's own buckets do not overlap.
        let cached =
            member(&details, &["input_cached_tokens", "input_cache_read"]).and_then(Value::as_u64);
        step.usage.tokens.cache_read = tokens.cache_read.or(cached);
        let reasoning = member(&details, &["output_reasoning_tokens", "output_reasoning"])
            .and_then(Value::as_u64);
        step.usage.tokens.output =
            tokens.output.map(|output| output.saturating_add(reasoning.unwrap_or(0)));
    }
    step.usage.cost = own("cost_details")
        .and_then(|cost| Cost::from_usd(cost["total"].as_f64()?))
        .or(step.usage.cost);
    Some(langchain::amend(step, span, attributes.str("session.id").as_deref()))
}
