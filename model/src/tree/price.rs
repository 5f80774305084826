//! What the model asks of a price list. The list itself is handed in, so that no table lives here.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fact::{Cost, Entity, Note, Time, Usage};

/// Asked once for each request that has no cost of its own, so it has to be fast.
pub trait PriceList: Send + Sync {
    /// None for a model that the list does not know.
    fn cost(&self, purchase: &Purchase<'_>) -> Option<Cost>;
    fn context_window(&self, model: &str) -> Option<u64>;
}

/// A request, as far as its price goes. All but the first three fields come from [`Note::PRICING`].
#[derive(Clone, Copy, Debug)]
pub struct Purchase<'a> {
    pub model: &'a str,
    pub at: Time,
    pub usage: Usage,
    pub provider: Option<&'a str>,
    pub service_tier: Option<&'a str>,
    pub speed: Option<&'a str>,
    pub region: Option<&'a str>,
}

/// What a price list lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unpriced {
    pub model: String,
    /// Set when the list knows the model, and lacks only this rate.
    pub rate: Option<SpecialRate>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SpecialRate {
    ServiceTier(String),
    FastMode,
}

/// A shared price list. The default one knows no model.
#[derive(Clone, Default)]
pub struct Prices(Option<Arc<dyn PriceList>>);

impl Prices {
    pub fn new(list: impl PriceList + 'static) -> Prices {
        Prices(Some(Arc::new(list)))
    }

    /// For a node whose producer gave tokens but no cost.
    pub(crate) fn estimate(&self, entity: &Entity, at: Time) -> Option<Cost> {
        let usage = entity.usage().filter(|usage| usage.own_cost().is_none())?;
        self.cost(entity, at, usage)
    }

    /// What a node would have cost with this usage.
    pub(crate) fn cost(&self, entity: &Entity, at: Time, usage: Usage) -> Option<Cost> {
        if usage.tokens.total()? == 0 {
            return None;
        }
        self.quote(&Purchase::of(entity, at, usage)?)
    }

    /// For a node that has no price. None if it names no model.
    pub(crate) fn lack(&self, entity: &Entity, at: Time) -> Option<Unpriced> {
        let purchase = Purchase::of(entity, at, entity.usage().unwrap_or_default())?;
        let at_usual_speed = Purchase { speed: None, ..purchase };
        let rate = if self.quote(&Purchase { service_tier: None, ..at_usual_speed }).is_none() {
            None
        } else if self.quote(&at_usual_speed).is_none() {
            purchase.service_tier.map(|tier| SpecialRate::ServiceTier(tier.to_owned()))
        } else {
            purchase.speed.map(|_| SpecialRate::FastMode)
        };
        Some(Unpriced { model: purchase.model.to_owned(), rate })
    }

    pub(crate) fn context_window(&self, model: &str) -> Option<u64> {
        self.0.as_ref()?.context_window(model)
    }

    fn quote(&self, purchase: &Purchase<'_>) -> Option<Cost> {
        self.0.as_ref()?.cost(purchase)
    }
}

impl<'a> Purchase<'a> {
    pub fn new(model: &'a str, at: Time, usage: Usage) -> Purchase<'a> {
        Purchase { model, at, usage, provider: None, service_tier: None, speed: None, region: None }
    }

    fn of(entity: &'a Entity, at: Time, usage: Usage) -> Option<Purchase<'a>> {
        let [provider, service_tier, speed, region] = Note::PRICING.map(|label| entity.note(label));
        Some(Purchase { model: entity.model()?, at, usage, provider, service_tier, speed, region })
    }
}

impl fmt::Debug for Prices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prices")
    }
}
