//! Tokens and cost. Unknown is `None`, never zero.

use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Four disjoint buckets. Readers convert their producer's convention, so `input` never includes
/// the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
}

/// Billionths of a US dollar, so that sums are exact in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cost(u64);

/// What a request, or something that stands for several, consumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub tokens: Tokens,
    /// The producer's own figure.
    pub cost: Option<Cost>,
    /// The part of `cache_write` that is kept for an hour, and costs more.
    pub cache_write_1h: Option<u32>,
    pub web_searches: Option<u32>,
    /// How full the context was, where that is not the prompt in `tokens`: for a request of several
    /// passes it is the last one's, and for a compaction what it began with.
    pub context_tokens: Option<u32>,
    pub context_window: Option<u32>,
    pub first_token_ms: Option<u32>,
}

impl Tokens {
    /// From a producer whose input count includes the cached tokens.
    pub fn from_inclusive(
        input: Option<u64>,
        output: Option<u64>,
        read: Option<u64>,
        write: Option<u64>,
    ) -> Tokens {
        let cached = read.unwrap_or(0).saturating_add(write.unwrap_or(0));
        // An input below its own cached part was not inclusive after all.
        let input = input.map(|input| input.checked_sub(cached).unwrap_or(input));
        Tokens { input, output, cache_read: read, cache_write: write }
    }

    /// The whole prompt, cached or not.
    pub fn prompt(&self) -> Option<u64> {
        sum(sum(self.input, self.cache_read), self.cache_write)
    }

    pub fn total(&self) -> Option<u64> {
        sum(self.prompt(), self.output)
    }

    pub fn zip(
        &self,
        other: &Tokens,
        choose: impl Fn(Option<u64>, Option<u64>) -> Option<u64>,
    ) -> Tokens {
        Tokens {
            input: choose(self.input, other.input),
            output: choose(self.output, other.output),
            cache_read: choose(self.cache_read, other.cache_read),
            cache_write: choose(self.cache_write, other.cache_write),
        }
    }
}

impl Add for Tokens {
    type Output = Tokens;

    fn add(self, other: Tokens) -> Tokens {
        self.zip(&other, sum)
    }
}

/// Adds the known parts, and is unknown only when both are.
fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.saturating_add(b)),
        _ => a.or(b),
    }
}

impl Cost {
    pub fn from_usd(usd: f64) -> Option<Cost> {
        (usd.is_finite() && usd >= 0.0).then(|| Cost((usd * 1e9).round() as u64))
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// Zero when `other` is more.
    pub fn minus(self, other: Cost) -> Cost {
        Cost(self.0.saturating_sub(other.0))
    }

    pub fn sum(a: Option<Cost>, b: Option<Cost>) -> Option<Cost> {
        sum(a.map(|cost| cost.0), b.map(|cost| cost.0)).map(Cost)
    }
}

impl Usage {
    /// The producer's figure. Some write zero for a model that they have no price for, so zero is
    /// no figure.
    pub fn own_cost(&self) -> Option<Cost> {
        self.cost.filter(|cost| cost.0 > 0)
    }

    /// How full the context was.
    pub fn context(&self) -> Option<u64> {
        self.context_tokens.map(u64::from).or(self.tokens.prompt())
    }

    pub fn first_token(&self) -> Option<Duration> {
        self.first_token_ms.map(|ms| Duration::from_millis(ms.into()))
    }

    /// Counts grow from one line of a reply to the next, so the largest of each is the final one.
    pub(crate) fn larger(&self, other: &Usage) -> Usage {
        Usage {
            tokens: self.tokens.zip(&other.tokens, Option::max),
            cost: self.cost.max(other.cost),
            cache_write_1h: self.cache_write_1h.max(other.cache_write_1h),
            web_searches: self.web_searches.max(other.web_searches),
            context_tokens: self.context_tokens.max(other.context_tokens),
            context_window: self.context_window.max(other.context_window),
            first_token_ms: self.first_token_ms.max(other.first_token_ms),
        }
    }

    /// Fills what this channel lacks from a worse one.
    pub(crate) fn or(&self, other: &Usage) -> Usage {
        // A channel that reports no cache has it inside its input. Mixing buckets would then count
        // it twice.
        let splits_cache =
            |tokens: &Tokens| tokens.cache_read.is_some() || tokens.cache_write.is_some();
        let prompt =
            if splits_cache(&self.tokens) || !splits_cache(&other.tokens) { self } else { other };
        let tokens = prompt.tokens.zip(&self.tokens, Option::or).zip(&other.tokens, Option::or);
        Usage {
            tokens: Tokens { output: self.tokens.output.or(other.tokens.output), ..tokens },
            cost: self.cost.or(other.cost),
            cache_write_1h: self.cache_write_1h.or(other.cache_write_1h),
            web_searches: self.web_searches.or(other.web_searches),
            context_tokens: self.context_tokens.or(other.context_tokens),
            context_window: self.context_window.or(other.context_window),
            first_token_ms: self.first_token_ms.or(other.first_token_ms),
        }
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Usage {
        Usage { tokens, ..Usage::default() }
    }
}
