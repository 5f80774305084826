//! Counts, tokens and cost. What is unknown is `null`.

use serde::Serialize;
use spanwatch_model::{self as model, Counted};

#[derive(Serialize)]
pub struct Totals {
    llm_requests: Option<u64>,
    llm_errors: Option<u64>,
    tool_calls: Option<u64>,
    subagents: Option<u64>,
    cost_usd: Option<f64>,
    cost_standing: &'static str,
    unpriced_requests: u64,
    estimated_requests: u64,
    placeholder_requests: u64,
    uncounted: u64,
    partial_sessions: u64,
    tokens: Tokens,
}

#[derive(Serialize)]
pub struct Tokens {
    input: Option<u64>,
    output: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
}

impl Totals {
    pub fn new(totals: &model::Totals) -> Totals {
        Totals {
            llm_requests: totals.known(Counted::REQUESTS),
            llm_errors: totals.known(Counted::ERRORS),
            tool_calls: totals.known(Counted::TOOL_CALLS),
            subagents: totals.known(Counted::SUBAGENTS),
            cost_usd: totals.cost().value().map(|cost| cost.usd()),
            cost_standing: totals.cost().standing(),
            unpriced_requests: totals.unpriced,
            estimated_requests: totals.estimated,
            placeholder_requests: totals.placeholders,
            uncounted: totals.uncounted,
            partial_sessions: totals.partial_sessions,
            tokens: Tokens::new(totals.tokens),
        }
    }
}

impl Tokens {
    pub fn new(tokens: model::Tokens) -> Tokens {
        let model::Tokens { input, output, cache_read, cache_write } = tokens;
        Tokens { input, output, cache_read, cache_write }
    }
}
