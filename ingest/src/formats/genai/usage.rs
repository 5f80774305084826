//! Token counts under every name that the conventions give them.
//!
//! The conventions put the cache inside the input and reasoning inside the output, and producers
//! that pass on a provider's own figures do not. A reported total shows which it is.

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
const REASONING: [&str; 4] = [
    "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.usage.reasoning_tokens",
    "llm.token_count.completion_details.reasoning",
    "ai.usage.reasoningTokens",
];
const TOTAL: [&str; 4] = [
    "gen_ai.usage.total_tokens",
    "llm.usage.total_tokens",
    "llm.token_count.total",
    "ai.usage.totalTokens",
];
const COST: [&str; 4] =
    ["operation.cost", "llm.cost.total", "gen_ai.usage.cost", "gen_ai.cost.total_cost"];
/// With the milliseconds in each one's unit.
const FIRST_TOKEN: [(&str, f64); 3] = [
    ("ai.response.msToFirstChunk", 1.0),
    ("gen_ai.response.time_to_first_chunk", 1000.0),
    ("gen_ai.client.operation.time_to_first_chunk", 1000.0),
];

/// A producer's figures as it gives them.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub reasoning: Option<u64>,
    pub total: Option<u64>,
    /// What to assume unless the total shows otherwise.
    pub cache_is: Lies,
    pub reasoning_is: Lies,
}

/// Where the cache is to the input, or reasoning to the output.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lies {
    #[default]
    Inside,
    Beside,
}

impl Counts {
    pub fn tokens(self) -> Tokens {
        let Counts { input, output, cache_read, cache_write, reasoning, .. } = self;
        let Counts { cache_is, reasoning_is, .. } = self.settled();
        let output = match reasoning {
            Some(reasoning) if reasoning_is == Lies::Beside => {
                Some(output.unwrap_or(0).saturating_add(reasoning))
            }
            _ => output,
        };
        match cache_is {
            Lies::Inside => Tokens::from_inclusive(input, output, cache_read, cache_write),
            Lies::Beside => Tokens { input, output, cache_read, cache_write },
        }
    }

    /// With the assumptions under which the figures add up to the total, if there are any.
    fn settled(self) -> Counts {
        if self.total.is_none() || self.adds_up() {
            return self;
        }
        for cache_is in [Lies::Inside, Lies::Beside] {
            for reasoning_is in [Lies::Inside, Lies::Beside] {
                let other = Counts { cache_is, reasoning_is, ..self };
                if other.adds_up() {
                    return other;
                }
            }
        }
        self
    }

    fn adds_up(&self) -> bool {
        let mut parts = vec![self.input, self.output];
        if self.cache_is == Lies::Beside {
            parts.extend([self.cache_read, self.cache_write]);
        }
        if self.reasoning_is == Lies::Beside {
            parts.push(self.reasoning);
        }
        self.total == Some(parts.into_iter().flatten().fold(0, u64::saturating_add))
    }
}

pub fn from_attributes(attributes: &[KeyValue]) -> Usage {
    let count = |keys: &[&str]| keys.iter().find_map(|key| attributes.u64(key));
    let counts = Counts {
        input: count(&INPUT),
        output: count(&OUTPUT),
        cache_read: count(&CACHE_READ),
        cache_write: count(&CACHE_WRITE),
        reasoning: count(&REASONING),
        total: count(&TOTAL),
        ..Counts::default()
    };
    Usage {
        tokens: counts.tokens(),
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
    let is_anthropics = count(&["cache_read_input_tokens", "cache_creation_input_tokens"])
        .is_some()
        && count(&["input_tokens"]).is_some();
    let is_geminis = count(&["thoughts_token_count"]).is_some();
    let counts = Counts {
        input: count(&["input_tokens", "prompt_tokens", "prompt_token_count", "input"]),
        output: count(&["output_tokens", "completion_tokens", "candidates_token_count", "output"]),
        cache_read: count(&[
            "prompt_tokens_details/cached_tokens",
            "input_tokens_details/cached_tokens",
            "input_token_details/cache_read",
            "cache_read_input_tokens",
            "cached_content_token_count",
        ]),
        cache_write: count(&[
            "prompt_tokens_details/cache_write_tokens",
            "input_token_details/cache_creation",
            "cache_creation_input_tokens",
        ]),
        reasoning: count(&[
            "completion_tokens_details/reasoning_tokens",
            "output_tokens_details/reasoning_tokens",
            "output_token_details/reasoning",
            "thoughts_token_count",
        ]),
        total: count(&["total_tokens", "total_token_count", "total"]),
        cache_is: if is_anthropics { Lies::Beside } else { Lies::Inside },
        reasoning_is: if is_geminis { Lies::Beside } else { Lies::Inside },
    };
    let tokens = counts.tokens();
    tokens.total().map(|_| tokens)
}
