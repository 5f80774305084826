//! List prices for requests that carry no cost: the user's rates, then our supplement, then the
//! public table.

mod card;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError, mpsc};

pub use card::Card;
use spanwatch_model::{Cost, PriceList, Prices, Purchase, Time, Usage};
use table::Listing;

/// The `[prices]` table of the config: a card for each model.
pub type Overrides = BTreeMap<String, Card>;

/// The table's rates change at midnight UTC, and for some providers on the half hour.
const RATES_HOLD_MS: i64 = 30 * 60 * 1000;
/// What fast mode multiplies the price by. The table ignores it.
const FAST_MODE: [(&str, f64); 4] = [
    ("claude-opus-4-6", 6.0),
    ("claude-opus-4-7", 6.0),
    ("claude-opus-4-8", 2.0),
    ("claude-opus-5", 2.0),
];
const US_ONLY: f64 = 1.1;

/// Every price. Whoever first asks for a model that only the table has waits until that is parsed.
pub fn all(overrides: &Overrides) -> Prices {
    Prices::new(List::new(overrides))
}

/// The prices that need no table, so that nobody waits. When one is missed, `ready` soon gets them
/// all.
pub fn without_waiting(
    overrides: &Overrides,
    ready: impl FnOnce(Prices) + Send + 'static,
) -> Prices {
    let (missed, misses) = mpsc::channel();
    let complete = all(overrides);
    std::thread::spawn(move || {
        if misses.recv().is_ok() {
            table::load();
            ready(complete);
        }
    });
    Prices::new(List { missed: Some(missed), ..List::new(overrides) })
}

struct List {
    overrides: Overrides,
    supplement: Overrides,
    /// If there is one, it is told of models that need the table, and the table is left alone.
    missed: Option<mpsc::Sender<()>>,
    /// By the model's name as its producer wrote it.
    quotes: Mutex<HashMap<String, Vec<Quote>>>,
}

/// What a model costs from one provider in one service tier.
struct Quote {
    provider: Option<String>,
    service_tier: Option<String>,
    /// None for an unknown model.
    card: Option<Card>,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    User,
    Supplement,
    Table { period: i64, fingerprint: f64 },
    Nowhere,
}

impl PriceList for List {
    fn cost(&self, purchase: &Purchase<'_>) -> Option<Cost> {
        self.with_quote(purchase, |quote| {
            let is_standard =
                matches!(purchase.service_tier, None | Some("default" | "auto" | "standard"));
            let factor = match quote.source {
                Source::User => 1.0,
                Source::Supplement if !is_standard => return None,
                _ => surcharge(purchase)?,
            };
            Cost::from_usd(quote.card.as_ref()?.usd(purchase) * factor)
        })
    }

    fn context_window(&self, model: &str) -> Option<u64> {
        // The window does not depend on the date or the seller, so any quote will do.
        let known = self.lock().get(model).and_then(|quotes| Some(quotes.first()?.window()));
        let window =
            || self.with_quote(&Purchase::new(model, Time::MAX, Usage::default()), Quote::window);
        if model.ends_with("[1m]") { Some(1_000_000) } else { known.unwrap_or_else(window) }
    }
}

impl List {
    fn new(overrides: &Overrides) -> List {
        let supplement: Overrides =
            toml::from_str(include_str!("supplement.toml")).expect("the supplement is valid");
        let keyed = |cards: &Overrides| {
            cards.iter().map(|(name, card)| (spelling(name), card.clone())).collect()
        };
        List {
            overrides: keyed(overrides),
            supplement: keyed(&supplement),
            missed: None,
            quotes: Mutex::default(),
        }
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, HashMap<String, Vec<Quote>>> {
        self.quotes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_quote<T>(&self, purchase: &Purchase<'_>, read: impl FnOnce(&Quote) -> T) -> T {
        let mut by_model = self.lock();
        let terms = (purchase.provider, purchase.service_tier);
        let fits = |quote: &&mut Quote| {
            (quote.provider.as_deref(), quote.service_tier.as_deref()) == terms
        };
        if let Some(quote) =
            by_model.get_mut(purchase.model).and_then(|quotes| quotes.iter_mut().find(fits))
        {
            if matches!(quote.source, Source::Table { period, .. } if period != period_of(purchase))
            {
                quote.consult_table(purchase);
            }
            return read(quote);
        }
        let quote = self.quote(purchase);
        let answer = read(&quote);
        by_model.entry(purchase.model.to_owned()).or_default().push(quote);
        answer
    }

    fn quote(&self, purchase: &Purchase<'_>) -> Quote {
        let names =
            [spelling(purchase.model), spelling(names(purchase.model)[1]), family(purchase.model)];
        let find = |cards: &Overrides, source| {
            Some((Some(names.iter().find_map(|n| cards.get(n))?.clone()), source))
        };
        let listed = find(&self.overrides, Source::User)
            .or_else(|| find(&self.supplement, Source::Supplement));
        let (card, source) = listed.unwrap_or((None, Source::Nowhere));
        let (provider, service_tier) =
            (purchase.provider.map(Into::into), purchase.service_tier.map(Into::into));
        let mut quote = Quote { provider, service_tier, card, source };
        match (source, &self.missed) {
            (Source::Nowhere, Some(missed)) => _ = missed.send(()),
            (Source::Nowhere, None) => quote.consult_table(purchase),
            _ => {}
        }
        quote
    }
}

impl Quote {
    fn consult_table(&mut self, purchase: &Purchase<'_>) {
        let Some(listing) = Listing::find(names(purchase.model), purchase) else { return };
        let current = listing.fingerprint();
        if !matches!(self.source, Source::Table { fingerprint, .. } if fingerprint == current) {
            self.card = Some(listing.card());
        }
        self.source = Source::Table { period: period_of(purchase), fingerprint: current };
    }

    fn window(&self) -> Option<u64> {
        self.card.as_ref()?.context_window
    }
}

fn period_of(purchase: &Purchase<'_>) -> i64 {
    purchase.at.millis() / RATES_HOLD_MS
}

/// None for fast mode at an unknown price, which can be several times the usual one.
fn surcharge(purchase: &Purchase<'_>) -> Option<f64> {
    let for_region = if purchase.region == Some("us") { US_ONLY } else { 1.0 };
    if purchase.speed != Some("fast") {
        return Some(for_region);
    }
    let family = family(purchase.model);
    FAST_MODE.iter().find(|(model, _)| *model == family).map(|(_, factor)| factor * for_region)
}

/// The name without a window such as `[1m]`, and then also without a route such as `anthropic/`.
fn names(model: &str) -> [&str; 2] {
    let routed = model.split('[').next().unwrap_or(model);
    [routed, routed.rsplit('/').next().unwrap_or(routed)]
}

/// Producers write both `opus-4.8` and `opus-4-8`.
fn spelling(model: &str) -> String {
    model.to_lowercase().replace(['.', '@'], "-")
}

/// The bare name without the date of its snapshot, which is written `-20250929` or `-2025-09-29`.
fn family(model: &str) -> String {
    let name = spelling(names(model)[1]);
    let undated = ["-20000000", "-2000-00-00"].into_iter().find_map(|shape| {
        let (rest, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits =
            |(byte, wanted): (u8, u8)| byte == wanted || (wanted == b'0' && byte.is_ascii_digit());
        date.bytes().zip(shape.bytes()).all(fits).then_some(rest)
    });
    undated.unwrap_or(&name).to_owned()
}

#[cfg(test)]
mod tests;
