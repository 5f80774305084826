//! The public price table, which `update.py` writes. Only the line of a model that is asked for is
//! parsed, so nobody waits for the rest.

use serde::Deserialize;
use spanwatch_model::Purchase;

use super::card::Card;
use super::names;

const TABLE: &str = include_str!("table.tsv");
const MINUTES_A_DAY: i64 = 24 * 60;

/// A model as one seller offers it.
#[derive(Deserialize)]
pub struct Listing {
    pub context_window: Option<u64>,
    periods: Vec<Period>,
}

#[derive(Deserialize)]
struct Period {
    /// In days since 1970.
    #[serde(default)]
    from: i64,
    /// The part of each day, in UTC. It can go past midnight.
    minutes: Option<[i64; 2]>,
    service_tier: Option<String>,
    speed: Option<String>,
    card: Card,
}

struct Line {
    names: &'static str,
    seller: &'static str,
    is_maker: bool,
    listing: &'static str,
}

impl Listing {
    /// The provider's own listing if it has one, and else the maker's. A proxy is no seller that
    /// the table knows.
    pub fn find(model: &str, provider: Option<&str>) -> Option<Listing> {
        let names = names::candidates(model);
        let provider = provider.map(names::spelling).unwrap_or_default();
        let seller = names::seller_in(model).unwrap_or(&provider);
        let line = first_named(&names, |line| line.is_sold_by(seller))
            .or_else(|| first_named(&names, |line| line.is_maker))?;
        Some(serde_json::from_str(line.listing).expect("a test reads every listing"))
    }

    /// None if no rate is known for the purchase's date and service tier at this speed.
    pub fn card(&self, purchase: &Purchase<'_>, speed: Option<&str>) -> Option<&Card> {
        let service_tier = match purchase.service_tier {
            Some("default" | "auto" | "standard") => None,
            other => other,
        };
        let applies = |period: &&Period| {
            period.service_tier.as_deref() == service_tier
                && period.speed.as_deref() == speed
                && period.covers(purchase.at.millis() / 60_000)
        };
        Some(&self.periods.iter().rfind(applies)?.card)
    }
}

impl Period {
    fn covers(&self, minute: i64) -> bool {
        if minute < self.from * MINUTES_A_DAY {
            return false;
        }
        let Some([start, end]) = self.minutes else { return true };
        (minute - start).rem_euclid(MINUTES_A_DAY) < (end - start).rem_euclid(MINUTES_A_DAY)
    }
}

impl Line {
    fn parse(line: &'static str) -> Option<Line> {
        let mut columns = line.splitn(4, '\t');
        Some(Line {
            names: columns.next()?,
            seller: columns.next()?,
            is_maker: columns.next()? == "maker",
            listing: columns.next()?,
        })
    }

    /// Providers are written like `aws.bedrock` and `openai.responses`.
    fn is_sold_by(&self, provider: &str) -> bool {
        let provider = provider.replace('_', "-");
        !provider.is_empty() && self.seller.split(' ').any(|name| provider.contains(name))
    }
}

/// By the first of the names that a wanted line has.
fn first_named(names: &[String], is_wanted: impl Fn(&Line) -> bool) -> Option<Line> {
    for name in names.iter().filter(|name| !name.is_empty()) {
        for found in memchr::memmem::find_iter(TABLE.as_bytes(), name) {
            let start = TABLE[..found].rfind('\n').map_or(0, |newline| newline + 1);
            if let Some(line) = TABLE[start..].lines().next().and_then(Line::parse)
                && line.names.split(' ').any(|known| known == name)
                && is_wanted(&line)
            {
                return Some(line);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_listing() {
        for text in TABLE.lines().skip(1) {
            let line = Line::parse(text).expect(text);
            let listing: Listing = serde_json::from_str(line.listing).expect(line.names);
            assert!(!listing.periods.is_empty(), "{}", line.names);
        }
    }
}
