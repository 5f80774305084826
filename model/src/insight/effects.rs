//! Finds the few nodes of a session that have an [`Effect`], without a look at the others.

use crate::fact::Effect;
use crate::insight::Place;
use crate::session::Session;
use crate::tree::Turn;

/// So that a frame takes no longer in a session that has changed its tasks for weeks.
const MOST_EFFECTS: u64 = 1000;

impl Session {
    /// The latest first.
    pub(super) fn effects(&self) -> impl Iterator<Item = (Place, &Effect)> {
        let turns = self.turns.iter().enumerate().rev();
        let affecting = turns.filter(|(_, turn)| turn.rollup.effects > 0);
        let all = affecting.flat_map(|(number, turn)| {
            turn.nodes_with_effects().iter().rev().filter_map(move |&index| {
                let node = turn.node(index);
                Some((Place::of(number, node), node.get().effect()?))
            })
        });
        all.take(self.rollup.effects.min(MOST_EFFECTS) as usize)
    }
}

/// In order of time, which the nodes of parallel subagents are not.
pub(super) fn in_turn(turn: &Turn) -> Vec<usize> {
    let mut nodes = turn.notable_nodes();
    nodes.retain(|node| node.effect().is_some());
    nodes.sort_by_key(|node| node.start());
    nodes.into_iter().map(|node| node.index).collect()
}
