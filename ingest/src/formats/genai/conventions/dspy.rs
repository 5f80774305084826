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
    if step.operation == Operation::Model {
        read_printed_response(step);
    }
}

/// From DSPy 3.5 on, the span has its request and response only as Python prints them:
/// `Response(text='Hi', usage=Usage(input_tokens=9, output_tokens=2, cache_read_tokens=None))`.
fn read_printed_response(step: &mut Step) {
    // The request is the whole history, so it must not pass for what the user said.
    if step.input.as_ref().is_some_and(|input| input.to_string().contains("\"Request(model=")) {
        step.input = None;
    }
    let Some(Value::String(printed)) = &step.output else { return };
    let Some(response) = printed.strip_prefix("Response(") else { return };
    if let Some(tokens) = tokens_in(response) {
        step.usage.tokens = tokens;
    }
    if let Some(text) = text_in(response) {
        step.output = Some(text.into());
    }
}

/// A response that is more than text has a message of parts.
fn text_in(response: &str) -> Option<String> {
    let literal = match response.trim_start().strip_prefix("text=") {
        Some(literal) => literal,
        None => response.split_once("TextPart(text=")?.1,
    };
    let mut chars = literal.chars();
    let quote = chars.next()?;
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\\' => match chars.next()? {
                'n' => text.push('\n'),
                't' => text.push('\t'),
                plain @ ('\\' | '\'' | '"') => text.push(plain),
                other => text.extend(['\\', other]),
            },
            end if end == quote => return Some(text),
            plain => text.push(plain),
        }
    }
}

fn tokens_in(response: &str) -> Option<Tokens> {
    let (_, rest) = response.rsplit_once("usage=Usage(")?;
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
