//! Counts and sums. Unknown is `None`, never zero.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::fact::{Cost, Counted, Tokens};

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
    pub cost: Option<Cost>,
    /// Requests that used tokens at an unknown price, which makes `cost` a lower bound.
    pub unpriced: u64,
    /// Requests whose cost comes from the price list, which makes `cost` an estimate.
    pub estimated: u64,
    /// Which of the counts the channels behind these totals would have marked.
    pub counted: Counted,
}

impl Totals {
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
        self.counted |= other.counted;
    }
}
