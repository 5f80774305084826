//! Token counts under every name that the conventions give them. In all of them the input includes
//! the cache.

use serde_json::Value;
use spanwatch_model::{Cost, Tokens, Usage};

use super::values::member;
use crate::wire::otlp::{Attributes, KeyValue};

const INPUT: [&str; 5] = [
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
];
const OUTPUT: [&str; 5] = [
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
];
const CACHE_READ: [&str; 8] = [
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.cache_read_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
];
const CACHE_WRITE: [&str; 7] = [
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
];
const COST: [&str; 3] = ["operation.cost", "llm.cost.total", "gen_ai.usage.cost"];
/// With the milliseconds in each one's unit.
const FIRST_TOKEN: [(&str, f64); 3] = [
    ("ai.response.msToFirstChunk", 1.0),
    ("gen_ai.response.time_to_first_chunk", 1000.0),
    ("gen_ai.client.operation.time_to_first_chunk", 1000.0),
];

pub fn from_attributes(attributes: &[KeyValue]) -> Usage {
    let count = |keys: &[&str]| keys.iter().find_map(|key| attributes.u64(key));
    Usage {
        tokens: Tokens::from_inclusive(
            count(&INPUT),
            count(&OUTPUT),
            count(&CACHE_READ),
            count(&CACHE_WRITE),
        ),
        cost: COST.iter().find_map(|key| Cost::from_usd(attributes.f64(key)?)),
        first_token_ms: FIRST_TOKEN
            .iter()
            .find_map(|(key, unit)| Some((attributes.f64(key)? * unit) as u32)),
        ..Usage::default()
    }
}

/// From a usage object in a provider's or a framework's shape. None if it holds no count.
pub fn from_json(usage: &Value) -> Option<Tokens> {
    let count = |names: &[&str]| member(usage, names).and_then(Value::as_u64);
    let tokens = Tokens::from_inclusive(
        count(&["input_tokens", "prompt_tokens", "prompt_token_count", "input"]),
        count(&["output_tokens", "completion_tokens", "candidates_token_count", "output"]),
        count(&[
            "prompt_tokens_details/cached_tokens",
            "input_tokens_details/cached_tokens",
            "input_token_details/cache_read",
            "cache_read_input_tokens",
            "cached_content_token_count",
        ]),
        count(&["input_token_details/cache_creation", "cache_creation_input_tokens"]),
    );
    tokens.total().map(|_| tokens)
}
