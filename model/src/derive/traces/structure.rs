//! The spans that are only structure: roots, agents and frameworks' wrappers.

use crate::derive::forest::{Forest, NodeId, PerNode};
use crate::fact::{Channel, Hint, Kind, Lifetime};

pub fn are_present(forest: &Forest) -> bool {
    forest.ids().any(|id| {
        forest[id].hints.has(Hint::Trace)
            || forest[id].entity.channels().contains(Channel::Messages)
    })
}

/// A root is taken for mere structure until something claims its trace. It is then a turn like any
/// other, which the next one ends, unless its own span has yet to come.
///
/// ```text
/// turn, bookkeeping     →    turn
///   request                    request
/// ```
pub fn claim_roots(forest: &mut Forest) {
    for id in forest.roots() {
        let root = &mut forest[id];
        if !root.hints.has(Hint::Trace) {
            continue;
        }
        root.description.is_bookkeeping = false;
        if !root.provenance.is_implied {
            root.description.lifetime = Lifetime::WithParent;
        }
        if root.hints.has(Hint::AgentSpan) {
            root.provenance.is_plain_span = false;
        }
    }
}

/// The only agent in a turn or subagent says nothing that its owner's row does not.
///
/// ```text
/// turn                turn
///   agent        →      agent, bookkeeping
///     request             request
/// ```
pub fn fold_lone_agents(forest: &mut Forest) {
    let owners = owners(forest);
    let mut agents = forest.of_kind(Kind::Other);
    agents.retain(|&id| forest[id].hints.has(Hint::AgentSpan));
    agents.sort_by_key(|&agent| owners[agent]);
    for of_one_owner in agents.chunk_by(|&a, &b| owners[a] == owners[b]) {
        let name = forest[of_one_owner[0]].entity.name();
        if of_one_owner.iter().all(|&agent| forest[agent].entity.name() == name) {
            for &agent in of_one_owner {
                make_bookkeeping(forest, agent);
            }
        }
    }
}

/// An exception fails every wrapper on its way out, but it went wrong only once.
///
/// ```text
/// bookkeeping, failed     →    bookkeeping, failed, an echo
///   call, failed                 call, failed
/// ```
pub fn mark_echoes(forest: &mut Forest) {
    for id in forest.walk() {
        let draft = &forest[id];
        if draft.description.is_bookkeeping
            && draft.has_failed()
            && forest.children(id).any(|child| forest[child].has_failed())
        {
            forest[id].provenance.is_echo = true;
        }
    }
}

/// Leaves bookkeeping spans with nothing but each other inside, so that hiding them hides no work.
///
/// ```text
/// turn                  turn
///   bookkeeping    →      bookkeeping
///     request             request
/// ```
pub fn lift_out_of_bookkeeping(forest: &mut Forest) {
    let mut visible_parent: PerNode<Option<NodeId>> = forest.per_node(None);
    for id in forest.walk() {
        let Some(parent) = forest[id].parent() else { continue };
        visible_parent[id] = match visible_parent[parent] {
            Some(above) if forest[parent].description.is_bookkeeping => Some(above),
            _ => Some(parent),
        };
        if !forest[id].description.is_bookkeeping {
            forest.set_parent(id, visible_parent[id]);
        }
    }
}

/// What the span consumed is the sum of its children, which are about to leave it, so that goes.
pub(super) fn make_bookkeeping(forest: &mut Forest, id: NodeId) {
    if forest[id].has_children() && forest[id].entity.usage().is_some() {
        for fact in forest[id].facts_mut() {
            fact.set_usage(None);
        }
    }
    forest.set_kind(id, Kind::Other);
    forest[id].description.is_bookkeeping = true;
}

/// For each node, its owner: the nearest ancestor that is more than structure.
pub(super) fn owners(forest: &Forest) -> PerNode<Option<NodeId>> {
    let mut owners = forest.per_node(None);
    for id in forest.walk() {
        let Some(parent) = forest[id].parent() else { continue };
        owners[id] =
            if forest[parent].kind() == Kind::Other { owners[parent] } else { Some(parent) };
    }
    owners
}
