//! What it cost: by turn, request, subagent and model.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::place::Place;
use crate::fact::Kind;
use crate::session::Session;
use crate::tree::{NodeRef, Totals, Turn};

/// Each list has the costliest first. Only tokens and cost are filled in, and for a model its
/// number of requests.
#[derive(Clone, Debug, Default)]
pub struct Spending {
    /// The name is empty for usage that names no model.
    pub models: Vec<(String, Totals)>,
    pub turns: Vec<Spender>,
    pub subagents: Vec<Spender>,
    pub requests: Vec<Spender>,
}

#[derive(Clone, Copy, Debug)]
pub struct Spender {
    pub place: Place,
    /// Without the subagents under it.
    pub own: Totals,
    pub inclusive: Totals,
}

impl Session {
    pub fn spending(&self) -> Spending {
        let mut spending = Spending::default();
        let mut models: BTreeMap<&str, Totals> = BTreeMap::new();
        for (number, turn) in self.turns.iter().enumerate() {
            let agent_above: Vec<usize> =
                turn.nodes_by_agent().map(|(agent, _)| agent.index).collect();
            let mut by_agent: BTreeMap<usize, Totals> = BTreeMap::new();
            for (node, spent) in turn.root().spenders() {
                let is_agent = node.kind() == Kind::Subagent;
                let agent = if is_agent { node.index } else { agent_above[node.index] };
                *by_agent.entry(agent).or_default() += &spent;

                if spent.uncounted > 0 {
                    continue;
                }
                let model = node.get().entity().model().unwrap_or_default();
                let of_model = models.entry(model).or_default();
                *of_model += &spent;
                if node.kind() == Kind::Request {
                    of_model.llm_requests += 1;
                    let place = Place::of(number, node);
                    spending.requests.push(Spender { place, own: spent, inclusive: spent });
                }
            }
            spending.add_agents(number, turn, &by_agent, &agent_above);
        }
        spending.models =
            models.into_iter().map(|(name, totals)| (name.to_owned(), totals)).collect();
        spending.models.sort_by_key(|(_, totals)| costliest_first(totals));
        for list in [&mut spending.turns, &mut spending.subagents, &mut spending.requests] {
            list.sort_by_key(|spender| costliest_first(&spender.inclusive));
        }
        spending
    }
}

impl Spending {
    /// Adds a turn and its subagents, given what each spent itself. Nodes are given by their index.
    fn add_agents(
        &mut self,
        number: usize,
        turn: &Turn,
        own: &BTreeMap<usize, Totals>,
        agent_above: &[usize],
    ) {
        // Children come after their parents, so the sum of the last agent left is complete.
        let mut sums = own.clone();
        while let Some((agent, inclusive)) = sums.pop_last() {
            let place = Place::of(number, turn.node(agent));
            let own = own.get(&agent).copied().unwrap_or_default();
            if agent == 0 {
                self.turns.push(Spender { place, own, inclusive });
            } else {
                self.subagents.push(Spender { place, own, inclusive });
                *sums.entry(agent_above[agent]).or_default() += &inclusive;
            }
        }
    }
}

impl NodeRef<'_> {
    /// The tokens and cost of this subtree without the subagents in it. [`NodeRef::totals`]
    /// includes them.
    pub fn own_spending(self) -> Totals {
        let mut own = Totals::default();
        let mut spenders: Vec<_> = self.spenders().collect();
        let mut delegated_until = 0;
        for node in self.subtree().filter(|node| !node.is_copy()) {
            if node.kind() == Kind::Subagent && node.index != self.index {
                delegated_until = delegated_until.max(node.after());
            }
            if let Some((_, spent)) = spenders.pop_if(|(next, _)| next.index == node.index)
                && node.index >= delegated_until
            {
                own += &spent;
            }
        }
        own
    }
}

fn costliest_first(totals: &Totals) -> impl Ord + use<> {
    Reverse((totals.cost, totals.tokens.total()))
}
