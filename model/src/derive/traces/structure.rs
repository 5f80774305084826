//! The spans that are only structure: roots, agents and frameworks' wrappers.

use crate::derive::forest::{Forest, NodeId, PerNode};
use crate::fact::{Channel, Hint, Kind, Lifetime, Role};

pub fn are_present(forest: &Forest) -> bool {
    forest.ids().any(|id| {
        forest[id].hints.has(Hint::Trace)
            || forest[id].hints.has(Hint::Chain)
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
        // A request with no span around it is its trace's root, whatever plain spans it holds.
        let has_no_span =
            !root.provenance.is_implied && !root.entity.keys().any(|key| key.is(Role::Span));
        if root.hints.has(Hint::AgentSpan) || has_no_span {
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
    drop_sums(forest);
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

/// A span's usage is the sum of its children's, if they have any. They are about to leave it, and
/// both would then count.
fn drop_sums(forest: &mut Forest) {
    let mut has_usage_below = forest.per_node(false);
    for id in forest.walk().into_iter().rev() {
        let has_usage = forest[id].entity.usage().is_some();
        if let Some(parent) = forest[id].parent() {
            has_usage_below[parent] |= has_usage || has_usage_below[id];
        }
        if has_usage && has_usage_below[id] && forest[id].description.is_bookkeeping {
            for fact in forest[id].facts_mut() {
                fact.set_usage(None);
            }
        }
    }
}

pub(super) fn make_bookkeeping(forest: &mut Forest, id: NodeId) {
    forest.set_kind(id, Kind::Other);
    forest[id].description.is_bookkeeping = true;
}

/// For each node, its owner: the nearest ancestor that is more than structure.
pub(super) fn owners(forest: &Forest) -> PerNode<Option<NodeId>> {
    let mut owners = forest.per_node(None);
    for id in forest.walk() {
        let Some(parent) = forest[id].parent() else { continue };
        let is_structure =
            forest[parent].kind() == Kind::Other && !forest[parent].hints.has(Hint::Guardrail);
        owners[id] = if is_structure { owners[parent] } else { Some(parent) };
    }
    owners
}
