//! List prices for requests that carry no cost: the user's rates, then our supplement, then the
//! public table.

mod card;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, mpsc};

use spanwatch_ingest::storage::lock;
use spanwatch_model::{Cost, PriceList, Prices, Purchase, Time, Usage};

pub use self::card::Card;
use self::table::Listing;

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
/// What running a request only in the US multiplies the price by.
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
        if model.ends_with("[1m]") {
            return Some(1_000_000);
        }
        // The window does not depend on the date or the seller, so any quote will do.
        if let Some(quote) = self.lock().get(model).and_then(|quotes| quotes.first()) {
            return quote.window();
        }
        self.with_quote(&Purchase::new(model, Time::MAX, Usage::default()), Quote::window)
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
        lock(&self.quotes)
    }

    fn with_quote<T>(&self, purchase: &Purchase<'_>, read: impl FnOnce(&Quote) -> T) -> T {
        let mut by_model = self.lock();
        if let Some(quotes) = by_model.get_mut(purchase.model)
            && let Some(quote) = quotes.iter_mut().find(|quote| quote.has_terms_of(purchase))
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
        let mut quote = Quote {
            provider: purchase.provider.map(Into::into),
            service_tier: purchase.service_tier.map(Into::into),
            card: None,
            source: Source::Nowhere,
        };
        if let Some(card) = find_card(&self.overrides, purchase.model) {
            quote.card = Some(card.clone());
            quote.source = Source::User;
        } else if let Some(card) = find_card(&self.supplement, purchase.model) {
            quote.card = Some(card.clone());
            quote.source = Source::Supplement;
        } else if let Some(missed) = &self.missed {
            // Only the first miss is waited for, so later ones find no receiver.
            missed.send(()).ok();
        } else {
            quote.consult_table(purchase);
        }
        quote
    }
}

impl Quote {
    fn has_terms_of(&self, purchase: &Purchase<'_>) -> bool {
        self.provider.as_deref() == purchase.provider
            && self.service_tier.as_deref() == purchase.service_tier
    }

    fn consult_table(&mut self, purchase: &Purchase<'_>) {
        let names = [without_window(purchase.model), bare_name(purchase.model)];
        let Some(listing) = Listing::find(names, purchase) else { return };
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

/// By the most exact of the model's names that has a card.
fn find_card<'a>(cards: &'a Overrides, model: &str) -> Option<&'a Card> {
    let names = [spelling(model), spelling(bare_name(model)), family(model)];
    names.iter().find_map(|name| cards.get(name))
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

/// The name without a context window such as `[1m]`.
fn without_window(model: &str) -> &str {
    model.split_once('[').map_or(model, |(name, _)| name)
}

/// The name without a window, or a route such as `anthropic/`.
fn bare_name(model: &str) -> &str {
    let routed = without_window(model);
    routed.rsplit_once('/').map_or(routed, |(_, name)| name)
}

/// Producers write both `opus-4.8` and `opus-4-8`.
fn spelling(model: &str) -> String {
    model.to_lowercase().replace(['.', '@'], "-")
}

/// The bare name without the date of its snapshot, which is written `-20250929` or `-2025-09-29`.
fn family(model: &str) -> String {
    let name = spelling(bare_name(model));
    let undated = without_date(&name, "-20000000").or(without_date(&name, "-2000-00-00"));
    undated.unwrap_or(&name).to_owned()
}

/// None unless the name ends in this shape, in which `0` stands for any digit.
fn without_date<'a>(name: &'a str, shape: &str) -> Option<&'a str> {
    let (rest, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
    let fits =
        |(byte, wanted): (u8, u8)| byte == wanted || (wanted == b'0' && byte.is_ascii_digit());
    if date.bytes().zip(shape.bytes()).all(fits) { Some(rest) } else { None }
}

#[cfg(test)]
mod tests;
