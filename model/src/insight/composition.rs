//! What fills the context at a request. Only the total is measured, and it is shared out by size.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::history::History;
use super::place::Place;
use crate::fact::{Content, Cost, Tokens, Usage};
use crate::request::{Basis, Part, PartKind, Request, RequestReader, size_as_sent};
use crate::tree::NodeRef;

/// Used only where no measured total can be shared out.
pub(super) const BYTES_PER_TOKEN: u64 = 4;

/// In the order in which a chart stacks them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// What the producer does not write down, or withholds.
    Unrecorded,
    System,
    Schemas,
    Instructions,
    Conversation,
    /// One tool's.
    Results(String),
}

pub struct Composition {
    /// Measured.
    pub total: u64,
    /// Estimates that add up to the total. None is zero.
    pub sources: BTreeMap<Source, u64>,
    /// Largest first.
    pub largest: Vec<Item>,
}

pub struct Item {
    pub part: Part,
    pub tokens: u64,
    pub place: Option<Place>,
    /// None where its earlier and later requests are not known.
    pub carried: Option<Carried>,
}

/// All the requests that were sent an item, before and after the one in view.
pub struct Carried {
    pub requests: usize,
    /// An estimate at list prices.
    pub cost: Option<Cost>,
}

/// What one of a request's tokens cost, in dollars.
#[derive(Clone, Copy)]
struct Rate {
    new: f64,
    /// For one that the request before had too, which is read from the cache as far as that held.
    repeated: f64,
}

#[derive(Clone, Copy)]
enum Billing {
    /// It has no token count, as when it failed.
    Uncounted,
    Unpriced,
    At(Rate),
}

/// A part without its text.
struct Weight<'a> {
    kind: PartKind,
    tool: &'a str,
    content: &'a Content,
}

impl History<'_> {
    /// None for a request with no token count.
    pub fn composition(
        &self,
        position: usize,
        most_items: usize,
        reader: &dyn RequestReader,
    ) -> Option<Composition> {
        let total = self.requests[position].node.context_size()?;
        let request = match self.whole_record(position, reader) {
            Some(recorded) => recorded,
            None => self.rebuilt(position, reader),
        };
        let weights: Vec<Weight<'_>> = request.parts.iter().map(Weight::of).collect();
        let shares = self.shares(total, &weights, request.basis);
        let entries = self.entries_of(position, &request);

        let mut order: Vec<usize> = (0..shares.len()).filter(|&part| shares[part] > 0).collect();
        // What a compaction kept is always of interest, however small.
        let is_summary = |part: usize| request.parts[part].kind == PartKind::Summary;
        order.sort_by_key(|&part| Reverse((is_summary(part), shares[part])));
        order.truncate(most_items);
        order.sort_by_key(|&part| Reverse(shares[part]));
        let rates = self.rates();
        let first_message = request.first_message();
        let carriers = |part: usize| match entries[part] {
            Some(entry) => Some(self.requests_with(entry)),
            None if part < first_message && request.basis == Basis::Rebuilt => {
                Some(self.requests_with_setup_of(position))
            }
            None => None,
        };
        let item = |part: usize| Item {
            part: request.parts[part].clone(),
            tokens: shares[part],
            place: entries[part].map(|entry| self.entries[entry].place()),
            carried: carriers(part).map(|requests| carried(&rates[requests], shares[part])),
        };
        let largest = order.into_iter().map(item).collect();
        Some(Composition { total, sources: by_source(total, &weights, &shares), largest })
    }

    /// The `sources` of [`History::composition`] alone, which copies no text.
    pub fn sources(&self, position: usize, reader: &dyn RequestReader) -> BTreeMap<Source, u64> {
        let sent = &self.requests[position];
        let Some(total) = sent.node.context_size() else { return BTreeMap::new() };
        let (request, basis) = match self.whole_record(position, reader) {
            Some(recorded) => (recorded, Basis::Recorded),
            None => (sent.setup(reader), Basis::Rebuilt),
        };
        let mut weights: Vec<Weight<'_>> = request.parts.iter().map(Weight::of).collect();
        if basis == Basis::Rebuilt {
            for entry in &self.entries[sent.entries.clone()] {
                let tool = entry.node.get().name();
                weights.push(Weight { kind: entry.kind, tool, content: entry.content });
            }
        }
        by_source(total, &weights, &self.shares(total, &weights, basis))
    }

    /// None for a request with no token count.
    pub fn prompt_size(&self, position: usize) -> Option<u64> {
        self.requests[position].node.context_size()
    }

    fn whole_record(&self, position: usize, reader: &dyn RequestReader) -> Option<Request> {
        let recorded = self.requests[position].node.recorded_request(reader);
        recorded.filter(|request| request.basis == Basis::Recorded)
    }

    /// The tokens of each part. What they leave of the total is not recorded.
    fn shares(&self, total: u64, weights: &[Weight<'_>], basis: Basis) -> Vec<u64> {
        let sizes: Vec<u64> = weights.iter().map(|part| size_as_sent(part.content)).collect();
        let has_schemas = weights.iter().any(|part| part.kind == PartKind::Schema);
        let has_unknown_size =
            weights.iter().any(|part| part.content.is_withheld() && part.content.size().is_none());
        let bytes: u64 = sizes.iter().sum();
        let beyond_sizes = total.saturating_sub(bytes / BYTES_PER_TOKEN);
        let unrecorded = if has_unknown_size {
            beyond_sizes
        } else if basis == Basis::Rebuilt && !has_schemas {
            self.overhead().map_or(beyond_sizes, |overhead| overhead.min(beyond_sizes))
        } else {
            0
        };
        // A token is at least a byte. More come from images, or a history that the server keeps.
        let recorded = total - unrecorded;
        apportion(if recorded > bytes { total - beyond_sizes } else { recorded }, &sizes)
    }

    /// What the first request was sent beyond what is recorded of it. Every later one was too.
    fn overhead(&self) -> Option<u64> {
        let first = self.requests.iter().find(|sent| sent.node.context_size().is_some())?;
        let entries = self.entries[first.entries.clone()].iter().map(|entry| entry.content);
        let recorded: u64 = entries.chain(first.setup).map(size_as_sent).sum();
        Some(first.node.context_size()?.saturating_sub(recorded / BYTES_PER_TOKEN))
    }

    fn requests_with(&self, entry: usize) -> Range<usize> {
        let first = self.requests.partition_point(|sent| sent.entries.end <= entry);
        first..self.requests.partition_point(|sent| sent.entries.start <= entry)
    }

    fn requests_with_setup_of(&self, position: usize) -> Range<usize> {
        let setup = |at: usize| self.requests[at].setup.map(Content::hash);
        let differs = |at: &usize| setup(*at) != setup(position);
        let first = (0..position).rfind(differs).map_or(0, |other| other + 1);
        first..(position..self.requests.len()).find(differs).unwrap_or(self.requests.len())
    }

    /// For each request.
    fn rates(&self) -> Vec<Billing> {
        let mut rates = Vec::with_capacity(self.requests.len());
        let mut previous_prompt = u64::MAX;
        for sent in &self.requests {
            let Some(prompt) = sent.node.context_size() else {
                rates.push(Billing::Uncounted);
                continue;
            };
            let rate = self.rate(sent.node, previous_prompt.min(prompt));
            rates.push(rate.map_or(Billing::Unpriced, Billing::At));
            previous_prompt = prompt;
        }
        rates
    }

    fn rate(&self, request: NodeRef<'_>, repeated_tokens: u64) -> Option<Rate> {
        let paid = request.usage()?;
        let per_token = |tokens: Tokens, cache_write_1h| {
            let count = tokens.prompt().unwrap_or(0);
            if count == 0 {
                return Some(0.0);
            }
            let context_tokens = paid.context()?.try_into().ok();
            let usage = Usage { tokens, cache_write_1h, context_tokens, ..Usage::default() };
            let cost = self.session.prices.cost(request.entity(), request.start(), usage)?;
            Some(cost.usd() / count as f64)
        };
        let cache_read = paid.tokens.cache_read;
        let cached = per_token(Tokens { cache_read, ..Tokens::default() }, None)?;
        let uncached = Tokens { cache_read: None, output: None, ..paid.tokens };
        let new = per_token(uncached, paid.cache_write_1h)?;
        let held = (cache_read.unwrap_or(0) as f64 / repeated_tokens as f64).min(1.0);
        Some(Rate { new, repeated: held * cached + (1.0 - held) * new })
    }
}

fn carried(requests: &[Billing], tokens: u64) -> Carried {
    let mut count = 0;
    let mut usd_per_token = Some(0.0);
    for billing in requests {
        match *billing {
            Billing::Uncounted => continue,
            Billing::Unpriced => usd_per_token = None,
            Billing::At(rate) => {
                let own = if count == 0 { rate.new } else { rate.repeated };
                usd_per_token = usd_per_token.map(|sum| sum + own);
            }
        }
        count += 1;
    }
    Carried {
        requests: count,
        cost: usd_per_token.and_then(|usd| Cost::from_usd(usd * tokens as f64)),
    }
}

/// Shares `total` out in proportion to `sizes`. Rounding the running sum, and not each share, makes
/// them add up exactly. All are zero if the sizes are.
fn apportion(total: u64, sizes: &[u64]) -> Vec<u64> {
    let all: u128 = sizes.iter().map(|&size| u128::from(size)).sum();
    let mut shares = Vec::with_capacity(sizes.len());
    let mut size_so_far = 0;
    let mut given = 0;
    for &size in sizes {
        size_so_far += u128::from(size);
        let due = (u128::from(total) * size_so_far / all.max(1)) as u64;
        shares.push(due - given);
        given = due;
    }
    shares
}

fn by_source(total: u64, weights: &[Weight<'_>], shares: &[u64]) -> BTreeMap<Source, u64> {
    let mut sources = BTreeMap::new();
    for (part, share) in weights.iter().zip(shares) {
        *sources.entry(Source::of(part.kind, part.tool)).or_default() += share;
    }
    sources.insert(Source::Unrecorded, total - shares.iter().sum::<u64>());
    sources.retain(|_, tokens| *tokens > 0);
    sources
}

impl Weight<'_> {
    fn of(part: &Part) -> Weight<'_> {
        Weight { kind: part.kind, tool: &part.tool, content: &part.content }
    }
}

impl Source {
    pub fn of(kind: PartKind, tool: &str) -> Source {
        match kind {
            PartKind::Schema => Source::Schemas,
            PartKind::System => Source::System,
            PartKind::Instructions | PartKind::Reminder => Source::Instructions,
            PartKind::Result => Source::Results(tool.to_owned()),
            PartKind::Summary
            | PartKind::User
            | PartKind::Thinking
            | PartKind::Assistant
            | PartKind::Call => Source::Conversation,
        }
    }
}
