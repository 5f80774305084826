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
        let on_bedrock = names[0].contains("anthropic.").then_some("aws");
        // A proxy's name is no provider that the table knows, so the last resort is to give none.
        let providers =
            [purchase.provider, on_bedrock].into_iter().flatten().map(Some).chain([None]);
        let mut listings =
            providers.flat_map(|provider| names.map(|model| Listing { model, provider, purchase }));
        listings.find(|listing| listing.calculate(&[]).is_some())
    }

    pub fn card(&self) -> Card {
        let found = self.calculate(&[]).and_then(|found| {
            let provider = Calculator::bundled()
                .providers()
                .find(|provider| provider.id() == found.provider_id)?;
            // A reseller falls back on the models of their makers.
            let mut models = provider
                .models()
                .chain(Calculator::bundled().providers().flat_map(|any| any.models()));
            models.find(|model| model.id() == found.model_id)?.context_window()
        });
        let mut card = Card { context_window: found, ..self.rates(SHORTEST_PROMPT) };
        let mut from = SHORTEST_PROMPT;
        while let Some(above) = self.end_of_tier(from) {
            from = above + 1;
            card.tiers.push(Card { above, ..self.rates(from) });
        }
        card
    }

    /// A figure that changes whenever the rates do.
    pub fn fingerprint(&self) -> f64 {
        let prompt = LONGEST_PROMPT;
        let (input, output) =
            ((UsageKey::INPUT_TOKENS, prompt), (UsageKey::OUTPUT_TOKENS, prompt / 3));
        self.usd(&[
            input,
            output,
            (UsageKey::CACHE_READ_TOKENS, prompt / 5),
            (UsageKey::CACHE_WRITE_TOKENS, prompt / 7),
        ])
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
        let (mut same, mut different) =
            (from, Some(LONGEST_PROMPT).filter(|&longest| differs(longest))?);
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
