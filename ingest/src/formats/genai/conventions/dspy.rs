//! DSPy under OpenInference, which names each span after a Python method.

use serde_json::Value;
use spanwatch_model::Tokens;

use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::usage::Counts;

pub const SCOPE: &str = "openinference.instrumentation.dspy";

/// None for a span that OpenInference's own kind describes well.
pub fn operation(name: &str, has_parent: bool) -> Option<Operation> {
    let (class, _method) = name.rsplit_once('.')?;
    if class == "ReAct" {
        return Some(Operation::Agent);
    }
    // Three of these are around every request.
    let is_wrapper =
        class == "Predict" || class.starts_with("Predict(") || class.ends_with("Adapter");
    (is_wrapper && has_parent).then_some(Operation::Bookkeeping)
}

pub fn amend(step: &mut Step) {
    if step.operation == Operation::Tool
        && let Some((tool, "__call__" | "acall")) = step.name.rsplit_once('.')
    {
        step.name = tool.to_owned();
    }
    if step.operation == Operation::Model
        && step.usage.tokens.total().is_none()
        && let Some(Value::String(response)) = &step.output
        && let Some(tokens) = printed_tokens(response)
    {
        step.usage.tokens = tokens;
    }
}

/// The span has no counts, but its output is the response as Python prints it:
/// `Response(text='Hi', usage=Usage(input_tokens=9, output_tokens=2, cache_read_tokens=None))`.
fn printed_tokens(response: &str) -> Option<Tokens> {
    let (_, rest) = response.strip_prefix("Response(")?.rsplit_once("usage=Usage(")?;
    let (members, _) = rest.split_once(')')?;
    let count = |name: &str| {
        let mut pairs = members.split(", ").filter_map(|member| member.split_once('='));
        pairs.find(|(key, _)| *key == name)?.1.parse().ok()
    };
    let counts = Counts {
        input: count("input_tokens"),
        output: count("output_tokens"),
        cache_read: count("cache_read_tokens"),
        cache_write: count("cache_write_tokens"),
        reasoning: count("reasoning_tokens"),
        total: count("total_tokens"),
        ..Counts::default()
    };
    Some(counts.tokens())
}
