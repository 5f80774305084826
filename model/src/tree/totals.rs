//! Counts and sums. Unknown is `None`, never zero.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::figure::Figure;
use crate::fact::{Cost, Counted, Tokens, Usage};

/// The sums over a node, a turn, a session or several sessions. Copies are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub user_prompts: u64,
    pub llm_requests: u64,
    pub llm_errors: u64,
    pub tool_calls: u64,
    pub failed_calls: u64,
    pub subagents: u64,
    pub human_prompts: u64,
    pub tokens: Tokens,
    /// The sum of the prices that are known. [`Totals::cost`] gives it with its standing.
    pub(crate) cost: Option<Cost>,
    /// Requests that used tokens at an unknown price, which makes `cost` a lower bound.
    pub unpriced: u64,
    /// Requests whose cost comes from the price list, which makes `cost` an estimate.
    pub estimated: u64,
    /// Requests whose output count is only a placeholder, which makes it and `cost` lower bounds.
    pub placeholders: u64,
    /// Subagents and requests whose tokens are missing, which makes every sum a lower bound.
    pub uncounted: u64,
    /// Sessions of which records are known to be missing, which does the same.
    pub partial_sessions: u64,
    /// Which of the counts the channels behind these totals would have marked.
    pub counted: Counted,
}

impl Totals {
    /// The tokens and cost of one request. `list_price` is for one with no cost of its own.
    pub fn spent(usage: &Usage, list_price: Option<Cost>) -> Totals {
        let cost = usage.own_cost().or(list_price);
        Totals {
            tokens: usage.tokens,
            cost,
            estimated: u64::from(usage.own_cost().is_none() && list_price.is_some()),
            unpriced: u64::from(cost.is_none() && usage.tokens.total() > Some(0)),
            ..Totals::default()
        }
    }

    pub fn cost(&self) -> Figure<Cost> {
        match self.cost {
            None => Figure::Unknown,
            Some(cost) if self.unpriced > 0 || self.lacks_tokens() => Figure::AtLeast(cost),
            Some(cost) if self.estimated > 0 => Figure::Estimated(cost),
            Some(cost) => Figure::Measured(cost),
        }
    }

    pub fn lacks_tokens(&self) -> bool {
        self.placeholders > 0 || self.lacks_requests()
    }

    fn lacks_requests(&self) -> bool {
        self.uncounted > 0 || self.partial_sessions > 0
    }

    /// Uncached input, output, cache reads and cache writes.
    pub fn buckets(&self) -> [Figure<u64>; 4] {
        let Tokens { input, cache_read, cache_write, .. } = self.tokens;
        [
            counted(input, self.lacks_requests()),
            self.output_tokens(),
            counted(cache_read, self.lacks_requests()),
            counted(cache_write, self.lacks_requests()),
        ]
    }

    /// With the cache's reads and writes.
    pub fn prompt_tokens(&self) -> Figure<u64> {
        counted(self.tokens.prompt(), self.lacks_requests())
    }

    pub fn output_tokens(&self) -> Figure<u64> {
        counted(self.tokens.output, self.lacks_tokens())
    }

    pub fn all_tokens(&self) -> Figure<u64> {
        counted(self.tokens.total(), self.lacks_tokens())
    }

    /// A count as users should see it: unknown when it is zero only because no channel marks such
    /// things.
    pub fn known(&self, what: Counted) -> Option<u64> {
        let count = match what {
            Counted::REQUESTS => self.llm_requests,
            Counted::ERRORS => self.llm_errors,
            Counted::TOOL_CALLS => self.tool_calls,
            _ => self.subagents,
        };
        (count > 0 || self.counted.contains(what)).then_some(count)
    }
}

fn counted(count: Option<u64>, is_short: bool) -> Figure<u64> {
    match count {
        None => Figure::Unknown,
        Some(count) if is_short => Figure::AtLeast(count),
        Some(count) => Figure::Measured(count),
    }
}

impl AddAssign<&Totals> for Totals {
    fn add_assign(&mut self, other: &Totals) {
        self.user_prompts += other.user_prompts;
        self.llm_requests = self.llm_requests.saturating_add(other.llm_requests);
        self.llm_errors += other.llm_errors;
        self.tool_calls += other.tool_calls;
        self.failed_calls += other.failed_calls;
        self.subagents += other.subagents;
        self.human_prompts += other.human_prompts;
        self.tokens = self.tokens + other.tokens;
        self.cost = Cost::sum(self.cost, other.cost);
        self.unpriced += other.unpriced;
        self.estimated += other.estimated;
        self.placeholders += other.placeholders;
        self.uncounted += other.uncounted;
        self.partial_sessions += other.partial_sessions;
        self.counted |= other.counted;
    }
}
