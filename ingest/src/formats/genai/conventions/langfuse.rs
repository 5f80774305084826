//! The observations of Langfuse's SDKs.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Cost, Dialect, Remedy, Switch, Tokens, Usage};

use super::langchain;
use crate::formats::ending::Ending;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::{Hidden, NOT_IN_SPAN};
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::usage::{self, Counts, Lies};
use crate::formats::genai::values::{content, member};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("Langfuse", Channel::Spans);

static UNMASK: Switch = Switch::new(
    "in code: remove the mask function from Langfuse()",
    "prompts, replies, and tools' arguments and results",
);
static MASKED: Remedy =
    Remedy::new(Cause::Redacted, "The application masks what it sends to Langfuse.", &[&UNMASK]);
/// What a mask usually says, between brackets or stars. The last is the SDK's own.
const MASKS: [&str; 4] =
    ["masked", "redacted", "fully masked", "fully masked due to failed mask function"];

pub fn read(_: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let operation = match &*attributes.str("langfuse.observation.type")? {
        "generation" => Operation::Model,
        "tool" => Operation::Tool,
        "agent" => Operation::Agent,
        "guardrail" => Operation::Guardrail,
        "chain" => langchain::chain(span, None),
        _ => Operation::Other,
    };
    let mut step = Step::new(&DIALECT, operation, Hidden::both(&NOT_IN_SPAN), span);
    let own = |key: &str| content(attributes, &[&format!("langfuse.observation.{key}")]);
    let input = own("input");
    let output = own("output");
    if is_masked(input.as_ref(), output.as_ref()) {
        step.hidden = Hidden::both(&MASKED);
    } else {
        step.input = input;
        step.output = output;
    }
    if attributes.is("langfuse.observation.level", "ERROR") {
        let message = attributes.text("langfuse.observation.status_message");
        match Ending::named_in(&message) {
            Some(ending) => step.ending = ending,
            None if step.error.as_ref().is_none_or(String::is_empty) => {
                step.error = Some(message.into_owned());
            }
            None => {}
        }
    }
    if let Some(details) = own("usage_details")
        && let Some(tokens) = tokens(&details)
    {
        let for_an_hour = details["input_cache_creation_1h"].as_u64();
        let cache_write_1h = for_an_hour.and_then(|count| count.try_into().ok());
        step.usage = Usage { tokens, cache_write_1h, ..step.usage };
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
    let words = text.trim_matches(|c: char| !c.is_alphanumeric());
    MASKS.iter().any(|mask| words.eq_ignore_ascii_case(mask))
}

/// The details are a provider's own usage, or Langfuse's buckets, which do not overlap.
fn tokens(details: &Value) -> Option<Tokens> {
    let count = |names: &[&str]| member(details, names).and_then(Value::as_u64);
    let sum = |names: &[&str]| {
        names.iter().filter_map(|name| details[name].as_u64()).reduce(u64::saturating_add)
    };
    if count(&["input", "output"]).is_none() {
        return usage::from_json(details);
    }
    let counts = Counts {
        input: sum(&["input", "input_audio", "input_audio_tokens"]),
        output: sum(&["output", "output_audio", "output_audio_tokens"]),
        cache_read: count(&["input_cache_read", "input_cached_tokens", "cache_read_input_tokens"]),
        cache_write: count(&["input_cache_creation", "input_cache_write_tokens"]).or(sum(&[
            "cache_creation_input_tokens",
            "input_cache_creation_5m",
            "input_cache_creation_1h",
        ])),
        reasoning: count(&["output_reasoning_tokens", "output_reasoning"]),
        total: count(&["total"]),
        cache_is: Lies::Beside,
        reasoning_is: Lies::Beside,
    };
    Some(counts.tokens())
}
