//! One model's rates, in US dollars per million tokens.

use serde::Deserialize;
use spanwatch_model::Purchase;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub(super) input: Rate,
    pub(super) output: Rate,
    pub(super) cache_read: Option<Rate>,
    pub(super) cache_write: Option<Rate>,
    pub(super) cache_write_1h: Option<Rate>,
    /// For each search and each request, not for a million.
    #[serde(default)]
    pub(super) web_search: Rate,
    #[serde(default)]
    pub(super) request: Rate,
    pub(super) context_window: Option<u64>,
    /// Cards that reprice the whole request when its prompt is longer than their `above`.
    #[serde(default)]
    pub(super) tiers: Vec<Card>,
    #[serde(default)]
    pub(super) above: u64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(try_from = "f64")]
pub(super) struct Rate(pub f64);

impl Card {
    pub(super) fn usd(&self, purchase: &Purchase<'_>) -> f64 {
        let tokens = purchase.usage.tokens;
        let reached = self.tiers.iter().filter(|tier| purchase.usage.context() > Some(tier.above));
        let rates = reached.max_by_key(|tier| tier.above).unwrap_or(self);
        let written = tokens.cache_write.unwrap_or(0);
        let written_1h = written.min(purchase.usage.cache_write_1h.unwrap_or(0).into());
        let write_rate = rates.cache_write.unwrap_or(rates.input);
        let buckets = [
            (tokens.input.unwrap_or(0), rates.input),
            (tokens.output.unwrap_or(0), rates.output),
            (tokens.cache_read.unwrap_or(0), rates.cache_read.unwrap_or(rates.input)),
            (written - written_1h, write_rate),
            (written_1h, rates.cache_write_1h.unwrap_or(write_rate)),
        ];
        let for_tokens: f64 =
            buckets.into_iter().map(|(count, rate)| count as f64 * rate.0 / 1e6).sum();
        let searches = purchase.usage.web_searches.unwrap_or(0);
        for_tokens + f64::from(searches) * self.web_search.0 + self.request.0
    }
}

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(usd: f64) -> Result<Rate, Self::Error> {
        if usd.is_finite() && usd >= 0.0 {
            Ok(Rate(usd))
        } else {
            Err("a rate is a number of US dollars, 0 or more")
        }
    }
}
