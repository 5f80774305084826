//! Makes a forest of entities, by the parents that their facts name.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::entities::Entities;
use super::forest::{Draft, Forest};
use crate::fact::{Key, Kind, Precision, Role, Time};

/// The forest before it has children, so that a cycle in the input can do no harm.
struct Linking<'a> {
    entities: &'a Entities,
    drafts: Vec<Draft>,
    parents: Vec<Option<usize>>,
    /// For each position in `entities`, the one in `drafts`.
    positions: Vec<usize>,
    stand_ins: FxHashMap<Key, usize>,
}

/// Links each entity to its nearest parent that exists. A span whose parent is still open goes
/// under a stand-in, which keeps it with its siblings.
///
/// ```text
/// turn                                  turn
/// request, names the turn                 request
/// call, names the request and turn   →      call
/// span, names a missing span              stand-in
///                                           span
/// ```
pub(super) fn to_parents(entities: Entities) -> Forest {
    let mut linking = Linking::new(&entities);
    for child in 0..linking.drafts.len() {
        if linking.drafts[child].kind() != Kind::Turn {
            linking.link(child);
        }
    }
    let Linking { drafts, mut parents, .. } = linking;
    // The drafts then hold the last reference to what pairing made, and can change it in place.
    drop(entities);
    break_cycles(&mut parents);
    let mut forest = Forest::new(drafts, &parents);
    fill_in_starts(&mut forest);
    forest
}

/// Gives a start to the nodes whose facts have none: their first child's, or else their parent's.
///
/// ```text
/// turn ?                turn ≈2
///   request 2     →       request 2
///     call ?                call ≈2
/// ```
pub(super) fn fill_in_starts(forest: &mut Forest) {
    let order = forest.walk();
    for &id in order.iter().rev() {
        let Some(parent) = forest[id].parent() else { continue };
        forest[parent].last = forest[parent].last.max(forest[id].last);
        if forest[parent].provenance.is_implied || forest[parent].entity.start().is_none() {
            forest.set_start(parent, forest[parent].start().min(forest[id].start()));
        }
    }
    let earliest = forest.earliest();
    for id in order {
        if forest[id].start() == Time::MAX {
            let above = forest[id].parent().map_or(earliest, |parent| forest[parent].start());
            forest.set_start(id, above);
        }
        let draft = &mut forest[id];
        draft.last = draft.last.max(draft.start());
        if draft.entity.start().is_none() {
            draft.provenance.start = Precision::Estimated;
        }
    }
}

impl<'a> Linking<'a> {
    fn new(entities: &'a Entities) -> Linking<'a> {
        let mut drafts = Vec::with_capacity(entities.items.len());
        let mut positions = vec![usize::MAX; entities.items.len()];
        for (position, entity) in entities.live() {
            let mut draft = Draft::new(entity.clone());
            draft.provenance.is_joined_by_guess |= entities.guessed.contains(&position);
            positions[position] = drafts.len();
            drafts.push(draft);
        }
        let parents = vec![None; drafts.len()];
        Linking { entities, drafts, parents, positions, stand_ins: FxHashMap::default() }
    }

    fn find(&self, key: Key) -> Option<usize> {
        let position = self.entities.by_key.get(&key)?;
        Some(self.positions[*position])
    }

    fn link(&mut self, child: usize) {
        let mut named: SmallVec<[Key; 6]> = self.drafts[child].entity.parents().collect();
        named.sort_unstable();
        self.drafts[child].awaits_request =
            named.iter().any(|&key| key.is(Role::Request) && self.find(key).is_none());

        let exists = |key: &&Key| self.find(**key).is_some_and(|parent| parent != child);
        let Some(&nearest) = named.iter().find(exists) else { return };
        if nearest.is(Role::Trace)
            && let Some(root) = self.find(nearest)
            && !self.drafts[root].provenance.is_implied
            && let Some(&span) = named.iter().find(|key| key.is(Role::Span))
            && self.find(span).is_none()
        {
            self.parents[child] = Some(self.stand_in(span, child, root));
            return;
        }
        // A repeated line can name a second turn as its parent. The one that it happened in is the
        // latest before it.
        let began = self.drafts[child].start();
        let rivals = named.iter().filter(|key| key.same_role(nearest));
        let rivals = rivals.filter_map(|&key| self.find(key)).filter(|&rival| rival != child);
        self.parents[child] = rivals.min_by_key(|&rival| {
            let start = self.drafts[rival].start();
            (start > began, start.distance(began), rival)
        });
    }

    fn stand_in(&mut self, span: Key, child: usize, root: usize) -> usize {
        *self.stand_ins.entry(span).or_insert_with(|| {
            self.drafts.push(Draft::stand_in(Kind::Other, span, &self.drafts[child].entity));
            self.parents.push(Some(root));
            self.drafts.len() - 1
        })
    }
}

/// Climbs from each node in turn, and cuts the link that leads back into the same climb.
fn break_cycles(parents: &mut [Option<usize>]) {
    let mut reached_from: Vec<Option<usize>> = vec![None; parents.len()];
    for origin in 0..parents.len() {
        let mut node = origin;
        while reached_from[node].is_none() {
            reached_from[node] = Some(origin);
            let Some(parent) = parents[node] else { break };
            if reached_from[parent] == Some(origin) {
                parents[node] = None;
            }
            node = parent;
        }
    }
}
