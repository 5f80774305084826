//! List prices for requests that carry no cost: the user's rates, and else the public table's.

mod card;
mod names;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use spanwatch_ingest::storage::lock;
use spanwatch_model::{Cost, PriceList, Prices, Purchase};

pub use self::card::Card;
use self::table::Listing;

/// The `[prices]` table of the config: a card for each model.
pub type Overrides = BTreeMap<String, Card>;

/// The licence of the public table.
pub const LICENCE: &str = include_str!("table.LICENSE");

/// What fast mode multiplies the price by, at dates for which the table has no rate for it.
const FAST_MODE: [(&str, f64); 4] = [
    ("claude-opus-4-6", 6.0),
    ("claude-opus-4-7", 6.0),
    ("claude-opus-4-8", 2.0),
    ("claude-opus-5", 2.0),
];
/// What running a request only in the US multiplies the price by.
const US_ONLY: f64 = 1.1;

pub fn all(overrides: &Overrides) -> Prices {
    Prices::new(List::new(overrides))
}

struct List {
    overrides: Overrides,
    /// By the model's name as its producer wrote it.
    quotes: Mutex<HashMap<String, Vec<Quote>>>,
}

/// What a model costs from one provider.
struct Quote {
    provider: Option<String>,
    rates: Rates,
}

enum Rates {
    Own(Card),
    Listed { listing: Listing, fast_mode: Option<f64> },
    Unknown,
}

impl PriceList for List {
    fn cost(&self, purchase: &Purchase<'_>) -> Option<Cost> {
        let usd = self.with_rates(purchase.model, purchase.provider, |rates| rates.usd(purchase));
        Cost::from_usd(usd?)
    }

    fn context_window(&self, model: &str) -> Option<u64> {
        if model.ends_with("[1m]") {
            return Some(1_000_000);
        }
        self.with_rates(model, None, |rates| match rates {
            Rates::Own(card) => card.context_window,
            Rates::Listed { listing, .. } => listing.context_window,
            Rates::Unknown => None,
        })
    }
}

impl List {
    fn new(overrides: &Overrides) -> List {
        let overrides = overrides.iter().map(|(name, card)| (names::spelling(name), card.clone()));
        List { overrides: overrides.collect(), quotes: Mutex::default() }
    }

    fn with_rates<T>(
        &self,
        model: &str,
        provider: Option<&str>,
        read: impl FnOnce(&Rates) -> T,
    ) -> T {
        let mut by_model = lock(&self.quotes);
        if let Some(quotes) = by_model.get(model)
            && let Some(quote) = quotes.iter().find(|quote| quote.provider.as_deref() == provider)
        {
            return read(&quote.rates);
        }
        let rates = self.look_up(model, provider);
        let answer = read(&rates);
        let quote = Quote { provider: provider.map(Into::into), rates };
        by_model.entry(model.to_owned()).or_default().push(quote);
        answer
    }

    fn look_up(&self, model: &str, provider: Option<&str>) -> Rates {
        let names = names::candidates(model);
        if let Some(card) = names.iter().find_map(|name| self.overrides.get(name)) {
            let mut card = card.clone();
            if card.context_window.is_none() {
                card.context_window =
                    Listing::find(model, provider).and_then(|it| it.context_window);
            }
            return Rates::Own(card);
        }
        let Some(listing) = Listing::find(model, provider) else { return Rates::Unknown };
        let fast_mode = FAST_MODE.iter().find(|(known, _)| names.iter().any(|name| name == known));
        Rates::Listed { listing, fast_mode: fast_mode.map(|(_, factor)| *factor) }
    }
}

impl Rates {
    /// None for fast mode or a service tier at an unknown rate, which can be several times the
    /// usual one.
    fn usd(&self, purchase: &Purchase<'_>) -> Option<f64> {
        let (listing, fast_mode) = match self {
            Rates::Own(card) => return Some(card.usd(purchase)),
            Rates::Listed { listing, fast_mode } => (listing, *fast_mode),
            Rates::Unknown => return None,
        };
        let usd = if purchase.speed != Some("fast") {
            listing.card(purchase, None)?.usd(purchase)
        } else if let Some(fast) = listing.card(purchase, purchase.speed) {
            fast.usd(purchase)
        } else {
            listing.card(purchase, None)?.usd(purchase) * fast_mode?
        };
        Some(if purchase.region == Some("us") { usd * US_ONLY } else { usd })
    }
}

#[cfg(test)]
mod tests;
