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
    /// A turn in parts is listed once, at its first part.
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
        let mut models: BTreeMap<String, Totals> = BTreeMap::new();
        let mut first_part = 0;
        for (number, turn) in self.turns.iter().enumerate() {
            let turn = turn.on_loan();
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
                let of_model = models.entry(model.to_owned()).or_default();
                *of_model += &spent;
                if node.kind() == Kind::Request {
                    of_model.llm_requests += 1;
                    let place = Place::of(number, node);
                    spending.requests.push(Spender { place, own: spent, inclusive: spent });
                }
            }
            if !turn.is_continued() {
                first_part = number;
            }
            if let Some(mut spender) =
                spending.add_subagents(number, &turn, &by_agent, &agent_above)
            {
                spender.place = Place::of(first_part, self.turns[first_part].root());
                spending.add_to_turn(spender);
            }
        }
        spending.models = models.into_iter().collect();
        spending.models.sort_by_key(|(_, totals)| costliest_first(totals));
        for list in [&mut spending.turns, &mut spending.subagents, &mut spending.requests] {
            list.sort_by_key(|spender| costliest_first(&spender.inclusive));
        }
        spending
    }
}

impl Spending {
    /// Adds a turn's subagents, given what each agent spent itself, and returns the main agent.
    /// Nodes are given by their index.
    fn add_subagents(
        &mut self,
        number: usize,
        turn: &Turn,
        own: &BTreeMap<usize, Totals>,
        agent_above: &[usize],
    ) -> Option<Spender> {
        // Children come after their parents, so the sum of the last agent left is complete.
        let mut sums = own.clone();
        while let Some((agent, inclusive)) = sums.pop_last() {
            let place = Place::of(number, turn.node(agent));
            let own = own.get(&agent).copied().unwrap_or_default();
            if agent == 0 {
                return Some(Spender { place, own, inclusive });
            }
            self.subagents.push(Spender { place, own, inclusive });
            *sums.entry(agent_above[agent]).or_default() += &inclusive;
        }
        None
    }

    fn add_to_turn(&mut self, part: Spender) {
        match self.turns.last_mut() {
            Some(turn) if turn.place == part.place => {
                turn.own += &part.own;
                turn.inclusive += &part.inclusive;
            }
            _ => self.turns.push(part),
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
