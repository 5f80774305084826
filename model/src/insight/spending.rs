//! What it cost: by turn, request, subagent and model.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Place;
use crate::fact::Kind;
use crate::session::Session;
use crate::tree::{NodeRef, Totals};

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
            let agents: Vec<usize> = turn.nodes_by_agent().map(|(agent, _)| agent.index).collect();
            let mut own: BTreeMap<usize, Totals> = BTreeMap::new();
            for (node, spent) in turn.root().spenders() {
                let is_request = node.kind() == Kind::Request;
                let agent =
                    if node.kind() == Kind::Subagent { node.index } else { agents[node.index] };
                *own.entry(agent).or_default() += &spent;
                let model =
                    models.entry(node.get().entity().model().unwrap_or_default()).or_default();
                *model += &Totals { llm_requests: u64::from(is_request), ..spent };
                let request =
                    Spender { place: Place::of(number, node), own: spent, inclusive: spent };
                spending.requests.extend(is_request.then_some(request));
            }
            // Children come after their parents, so the last agent left has had all that is its
            // due.
            let mut inclusive = own.clone();
            while let Some((index, sum)) = inclusive.pop_last() {
                let own = own.get(&index).copied().unwrap_or_default();
                let spender =
                    Spender { place: Place::of(number, turn.node(index)), own, inclusive: sum };
                if index == 0 {
                    spending.turns.push(spender);
                } else {
                    spending.subagents.push(spender);
                    *inclusive.entry(agents[index]).or_default() += &sum;
                }
            }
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
            let spent = spenders.pop_if(|(spender, _)| spender.index == node.index);
            spent.filter(|_| node.index >= delegated_until).inspect(|(_, spent)| own += spent);
        }
        own
    }
}

fn costliest_first(totals: &Totals) -> impl Ord + use<> {
    Reverse((totals.cost, totals.tokens.total()))
}
