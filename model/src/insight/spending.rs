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
    /// A turn in parts is listed once, at its first part, and so is a subagent in legs.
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

/// A turn or a subagent.
#[derive(Default)]
struct Agent {
    /// None for a turn.
    above: Option<Place>,
    /// These two are None while nothing has been spent.
    own: Option<Totals>,
    delegated: Option<Totals>,
}

impl Session {
    pub fn spending(&self) -> Spending {
        let mut spending = Spending::default();
        let mut models: BTreeMap<String, Totals> = BTreeMap::new();
        let mut agents: BTreeMap<Place, Agent> = BTreeMap::new();
        for (number, turn) in self.turns.iter().enumerate() {
            let turn = turn.on_loan();
            let payers = self.payers(number, &turn, &mut agents);
            for (node, spent) in turn.root().spenders() {
                *agents.entry(payers[node.index]).or_default().own.get_or_insert_default() +=
                    &spent;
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
        }
        spending.add_agents(agents);
        spending.models = models.into_iter().collect();
        spending.models.sort_by_key(|(_, totals)| costliest_first(totals));
        for list in [&mut spending.turns, &mut spending.subagents, &mut spending.requests] {
            list.sort_by_key(|spender| costliest_first(&spender.inclusive));
        }
        spending
    }

    /// For each node of the turn at a position, the agent that it spends for. Subagents that begin
    /// there are added to `agents`.
    fn payers(
        &self,
        number: usize,
        turn: &Turn,
        agents: &mut BTreeMap<Place, Agent>,
    ) -> Vec<Place> {
        let mut payers: Vec<Place> = Vec::with_capacity(turn.nodes().len());
        for (above, node) in turn.nodes_by_agent() {
            if node.index > 0 && node.kind() != Kind::Subagent {
                payers.push(payers[above.index]);
                continue;
            }
            let place = Place::of_whole(number, node, self);
            if node.index > 0 && !node.is_later_leg() {
                agents.entry(place).or_default().above = Some(payers[above.index]);
            }
            payers.push(place);
        }
        payers
    }
}

impl Spending {
    fn add_agents(&mut self, mut agents: BTreeMap<Place, Agent>) {
        // A subagent comes after the agent above it, so the sums of the last one left are complete.
        while let Some((place, Agent { above, own, delegated })) = agents.pop_last() {
            if own.is_none() && delegated.is_none() {
                continue;
            }
            let own = own.unwrap_or_default();
            let mut inclusive = delegated.unwrap_or_default();
            inclusive += &own;
            let spender = Spender { place, own, inclusive };
            match above {
                Some(above) => {
                    *agents.entry(above).or_default().delegated.get_or_insert_default() +=
                        &inclusive;
                    self.subagents.push(spender);
                }
                None => self.turns.push(spender),
            }
        }
        self.turns.reverse();
        self.subagents.reverse();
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
