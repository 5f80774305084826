//! The public price table, which is the `genai-prices` crate.
//!
//! The crate prices one request at a time, matching its name against every provider's rules, and
//! does not give out its rates. That is too slow for a long session, so a model's rates are
//! measured once, by pricing made-up requests.

use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use spanwatch_model::Purchase;

use super::card::{Card, Rate};

/// Longer than any prompt at which a rate changes.
const LONGEST_PROMPT: u64 = 100_000_000;
const SHORTEST_PROMPT: u64 = 100;

/// Parses the table, which takes tens of milliseconds. Anything else here does so on first use.
pub fn load() {
    let _ = Calculator::bundled();
}

/// A model as the table knows it, at one moment.
pub struct Listing<'a> {
    model: &'a str,
    provider: Option<&'a str>,
    purchase: &'a Purchase<'a>,
}

impl<'a> Listing<'a> {
    /// `names` are the ways to write the model, most exact first.
    pub fn find(names: [&'a str; 2], purchase: &'a Purchase<'a>) -> Option<Listing<'a>> {
        let mut providers = Vec::new();
        if purchase.provider.is_some() {
            providers.push(purchase.provider);
        }
        // Bedrock writes `us.anthropic.claude-…`.
        if names[0].contains("anthropic.") {
            providers.push(Some("aws"));
        }
        // A proxy's name is no provider that the table knows, so the last resort is to give none.
        providers.push(None);
        for provider in providers {
            for model in names {
                let listing = Listing { model, provider, purchase };
                if listing.calculate(&[]).is_some() {
                    return Some(listing);
                }
            }
        }
        None
    }

    pub fn card(&self) -> Card {
        let mut card =
            Card { context_window: self.context_window(), ..self.rates(SHORTEST_PROMPT) };
        let mut from = SHORTEST_PROMPT;
        while let Some(above) = self.end_of_tier(from) {
            from = above + 1;
            card.tiers.push(Card { above, ..self.rates(from) });
        }
        card
    }

    /// A figure that changes whenever the rates do.
    pub fn fingerprint(&self) -> f64 {
        self.usd(&[
            (UsageKey::INPUT_TOKENS, LONGEST_PROMPT),
            (UsageKey::OUTPUT_TOKENS, LONGEST_PROMPT / 3),
            (UsageKey::CACHE_READ_TOKENS, LONGEST_PROMPT / 5),
            (UsageKey::CACHE_WRITE_TOKENS, LONGEST_PROMPT / 7),
        ])
    }

    fn context_window(&self) -> Option<u64> {
        let found = self.calculate(&[])?;
        let table = Calculator::bundled();
        let provider = table.providers().find(|provider| provider.id() == found.provider_id)?;
        // A reseller falls back on the models of their makers.
        let mut models = provider.models().chain(table.providers().flat_map(|any| any.models()));
        models.find(|model| model.id() == found.model_id)?.context_window()
    }

    fn rates(&self, prompt: u64) -> Card {
        let request = self.usd(&[]);
        let per_million = |parts: &[UsageKey]| {
            let usage: Vec<_> = parts
                .iter()
                .chain([&UsageKey::INPUT_TOKENS])
                .map(|key| (key.clone(), prompt))
                .collect();
            Rate((self.usd(&usage) - request) * 1e6 / prompt as f64)
        };
        let input = per_million(&[]);
        Card {
            input,
            output: Rate(per_million(&[UsageKey::OUTPUT_TOKENS]).0 - input.0),
            cache_read: Some(per_million(&[UsageKey::CACHE_READ_TOKENS])),
            cache_write: Some(per_million(&[UsageKey::CACHE_WRITE_TOKENS])),
            cache_write_1h: Some(per_million(&[
                UsageKey::CACHE_WRITE_TOKENS,
                UsageKey::CACHE_WRITE_1H_TOKENS,
            ])),
            web_search: Rate(self.usd(&[(UsageKey::WEB_SEARCHES, 1)]) - request),
            request: Rate(request),
            ..Card::default()
        }
    }

    /// The longest prompt with the same rates as one of length `from`, unless they never change.
    fn end_of_tier(&self, from: u64) -> Option<u64> {
        let request = self.usd(&[]);
        let rate = |prompt| {
            let usd =
                self.usd(&[(UsageKey::INPUT_TOKENS, prompt), (UsageKey::OUTPUT_TOKENS, prompt)]);
            (usd - request) * 1e6 / prompt as f64
        };
        let first = rate(from);
        let differs = |prompt| (rate(prompt) - first).abs() > 1e-6;
        if !differs(LONGEST_PROMPT) {
            return None;
        }
        let mut same = from;
        let mut different = LONGEST_PROMPT;
        while different - same > 1 {
            let middle = same.midpoint(different);
            if differs(middle) { different = middle } else { same = middle }
        }
        Some(same)
    }

    fn usd(&self, usage: &[(UsageKey, u64)]) -> f64 {
        self.calculate(usage).map_or(0.0, |price| price.total_price)
    }

    /// The crate's buckets nest: the input holds the cached tokens too.
    fn calculate(&self, usage: &[(UsageKey, u64)]) -> Option<PriceCalculation> {
        let usage: Usage = usage.iter().map(|(key, count)| (key.clone(), *count as f64)).collect();
        let at = UNIX_EPOCH + Duration::from_nanos(self.purchase.at.nanos().unsigned_abs());
        let mut request = PriceRequest::new(self.model, &usage).with_timestamp(at);
        request.provider_id = self.provider;
        request.price_context.extend(self.purchase.service_tier.map(|tier| ("service_tier", tier)));
        genai_prices::calculate(&request).ok()
    }
}
