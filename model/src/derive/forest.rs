//! The tree while it is being worked on.
//!
//! A node's children are always the nodes that have it as their parent, in order of time. So a
//! node's parent, start and kind can be changed only through the [`Forest`].
//!
//! Nothing here recurses: subagents can nest as deep as an input likes.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::fact::{
    Channel, Counted, Description, Dialect, Entity, Fact, Hint, Hints, Key, Kind, Lifetime,
    Outcome, Precision, Purpose, Time, WaitReason,
};
use crate::tree::{Detail, Node, Prices, Provenance, Status, Turn};

pub(super) struct Forest {
    drafts: Vec<Draft>,
    roots: BTreeSet<Sibling>,
}

/// Ids follow the order of the entities' times and keys, so a tie that is broken by id does not
/// depend on the order of arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId(u32);

/// A node that is being worked on.
pub(super) struct Draft {
    pub entity: Arc<Entity>,
    pub description: Description,
    pub hints: Hints,
    pub provenance: Provenance,
    pub end: Option<Time>,
    /// The latest time known in its subtree.
    pub last: Time,
    pub outcome: Option<Outcome>,
    /// It names the request that asked for it, and that has not arrived.
    pub awaits_request: bool,
    kind: Kind,
    /// [`Time::MAX`] until one is known.
    start: Time,
    parent: Option<NodeId>,
    children: BTreeSet<Sibling>,
    is_removed: bool,
}

/// A node's position among the children of its parent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sibling {
    start: Time,
    kind: Kind,
    id: NodeId,
}

/// A value for each node, which a pass keeps on the side.
pub(super) struct PerNode<T>(Vec<T>);

/// Stand-ins have no channel of their own, so they borrow the one whose parent they are.
static STAND_INS: [Dialect; Channel::ALL.len()] = {
    const fn on(channel: Channel) -> Dialect {
        let name = "stand-in for a missing parent";
        Dialect { name, channel, counts: Counted::empty(), expects: &[] }
    }
    let mut dialects = [const { on(Channel::Spans) }; Channel::ALL.len()];
    let mut index = 0;
    while index < dialects.len() {
        dialects[index] = on(Channel::ALL[index]);
        index += 1;
    }
    dialects
};

/// Changing.
impl Forest {
    /// `parents` has each draft's parent as a position in `drafts`, and must hold no cycle.
    pub fn new(drafts: Vec<Draft>, parents: &[Option<usize>]) -> Forest {
        let mut forest = Forest { drafts, roots: BTreeSet::new() };
        for (index, parent) in parents.iter().enumerate() {
            let id = NodeId(index as u32);
            forest[id].parent = parent.map(|parent| NodeId(parent as u32));
            forest.attach(id);
        }
        forest
    }

    pub fn add(&mut self, mut draft: Draft, parent: Option<NodeId>) -> NodeId {
        let id = NodeId(self.drafts.len() as u32);
        draft.parent = parent;
        self.drafts.push(draft);
        self.attach(id);
        id
    }

    /// `parent` must not lie under the node.
    pub fn set_parent(&mut self, id: NodeId, parent: impl Into<Option<NodeId>>) {
        let parent = parent.into();
        if self[id].parent != parent {
            self.detach(id);
            self[id].parent = parent;
            self.attach(id);
        }
    }

    pub fn set_start(&mut self, id: NodeId, start: Time) {
        if self[id].start != start {
            self.detach(id);
            self[id].start = start;
            self.attach(id);
        }
    }

    pub fn set_kind(&mut self, id: NodeId, kind: Kind) {
        self.detach(id);
        self[id].kind = kind;
        self.attach(id);
    }

    /// Dissolves a node. Its children move up to its parent.
    pub fn remove(&mut self, id: NodeId) {
        self.remove_giving_children_to(id, self[id].parent);
    }

    /// Removes a node whose facts another has taken in. Its children follow them, so `by` must not
    /// lie under it.
    pub fn replace(&mut self, id: NodeId, by: NodeId) {
        self.remove_giving_children_to(id, Some(by));
    }

    /// Takes another entity's facts into a node, which keeps its parent and its kind.
    pub fn merge(&mut self, id: NodeId, other: &Entity) {
        let draft = &mut self[id];
        Arc::make_mut(&mut draft.entity).add_all(other);
        let before = draft.provenance;
        draft.description = draft.entity.description();
        draft.hints = draft.entity.hints();
        draft.provenance = provenance_of(&draft.entity, draft.hints);
        draft.provenance.is_joined_by_guess |= before.is_joined_by_guess;
        draft.provenance.is_placed_by_guess = before.is_placed_by_guess;
        draft.end = draft.entity.end();
        draft.outcome = draft.entity.outcome();
        let start = draft.entity.start().unwrap_or(draft.start);
        draft.last = draft.last.max(draft.end.unwrap_or(start));
        self.set_start(id, start);
    }

    fn remove_giving_children_to(&mut self, id: NodeId, heir: Option<NodeId>) {
        for child in std::mem::take(&mut self[id].children) {
            self[child.id].parent = heir;
            self.attach(child.id);
        }
        self.detach(id);
        self[id].parent = heir;
        self[id].is_removed = true;
    }

    fn attach(&mut self, id: NodeId) {
        let position = self.position(id);
        if !self[id].is_removed {
            self.siblings_mut(id).insert(position);
        }
    }

    fn detach(&mut self, id: NodeId) {
        let position = self.position(id);
        self.siblings_mut(id).remove(&position);
    }

    fn position(&self, id: NodeId) -> Sibling {
        Sibling { start: self[id].start, kind: self[id].kind, id }
    }

    fn siblings_mut(&mut self, id: NodeId) -> &mut BTreeSet<Sibling> {
        match self[id].parent {
            Some(parent) => &mut self[parent].children,
            None => &mut self.roots,
        }
    }
}

/// Looking. Lists are returned whole where a pass changes the forest as it goes through them.
impl Forest {
    /// Every node, by id.
    pub fn ids(&self) -> impl Iterator<Item = NodeId> {
        (0..self.drafts.len() as u32).map(NodeId).filter(|&id| !self[id].is_removed)
    }

    /// By id.
    pub fn of_kind(&self, kind: Kind) -> Vec<NodeId> {
        self.ids().filter(|&id| self[id].kind == kind).collect()
    }

    /// In order of time.
    pub fn roots(&self) -> Vec<NodeId> {
        self.roots.iter().map(|root| root.id).collect()
    }

    /// Every node in drawing order: parents before children, and siblings in order of time.
    pub fn walk(&self) -> Vec<NodeId> {
        self.walk_from(self.roots())
    }

    /// A node and its descendants, in drawing order.
    pub fn subtree(&self, id: NodeId) -> Vec<NodeId> {
        self.walk_from(vec![id])
    }

    fn walk_from(&self, mut stack: Vec<NodeId>) -> Vec<NodeId> {
        stack.reverse();
        let mut order = Vec::new();
        while let Some(id) = stack.pop() {
            order.push(id);
            stack.extend(self.children(id).rev());
        }
        order
    }

    /// In order of time.
    pub fn children(&self, id: NodeId) -> impl DoubleEndedIterator<Item = NodeId> {
        self[id].children.iter().map(|child| child.id)
    }

    pub fn children_of_kind(
        &self,
        id: NodeId,
        kind: Kind,
    ) -> impl DoubleEndedIterator<Item = NodeId> {
        self[id].children.iter().filter(move |child| child.kind == kind).map(|child| child.id)
    }

    /// A stop at a breakpoint is left out. It is ours, and says nothing about what the agent did.
    pub fn latest_child(&self, id: NodeId, kind: Kind) -> Option<NodeId> {
        let is_stop = |child: NodeId| self[child].description.reason == WaitReason::Breakpoint;
        self.children_of_kind(id, kind).rfind(|&child| !is_stop(child))
    }

    pub fn parent_of_kind(&self, id: NodeId, kind: Kind) -> Option<NodeId> {
        self[id].parent.filter(|&parent| self[parent].kind == kind)
    }

    /// The node itself, then its parent, and so on up to its root.
    pub fn lineage(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&below| self[below].parent)
    }

    /// Whether `id` is `ancestor` or lies under it.
    pub fn is_within(&self, id: NodeId, ancestor: NodeId) -> bool {
        self.lineage(id).any(|above| above == ancestor)
    }

    pub fn earliest(&self) -> Time {
        self.drafts.iter().map(|draft| draft.start).min().unwrap_or(Time::MAX)
    }

    pub fn latest(&self) -> Time {
        self.drafts.iter().map(|draft| draft.last).max().unwrap_or(Time::MIN)
    }

    pub fn per_node<T: Clone>(&self, value: T) -> PerNode<T> {
        PerNode(vec![value; self.drafts.len()])
    }
}

/// Finishing.
impl Forest {
    pub fn into_turns(self, prices: &Prices) -> SmallVec<[Arc<Turn>; 1]> {
        let mut turns = SmallVec::new();
        let mut index_in_turn = self.per_node(0);
        for root in self.roots() {
            let subtree = self.subtree(root);
            let mut nodes = Vec::with_capacity(subtree.len());
            for id in subtree {
                let draft = &self[id];
                index_in_turn[id] = nodes.len() as u32;
                let end = draft.end.unwrap_or(draft.last).max(draft.start);
                nodes.push(Node {
                    entity: draft.entity.clone(),
                    detail: Detail::new(draft.kind, draft.description, draft.hints),
                    provenance: draft.provenance,
                    status: self.status(id),
                    start: draft.start,
                    end: if draft.outcome.is_some() { Some(end) } else { None },
                    is_rewound: false,
                    estimate: prices.estimate(&draft.entity, draft.start),
                    parent: draft.parent.map_or(0, |parent| index_in_turn[parent]),
                    depth: 0,
                    descendants: 0,
                });
            }
            turns.push(Arc::new(Turn::new(nodes)));
        }
        turns
    }

    fn status(&self, id: NodeId) -> Status {
        if let Some(outcome) = self[id].outcome {
            return outcome.into();
        }
        let is_pending = |id: NodeId| self[id].outcome.is_none() && self[id].description.is_asked;
        let is_held_up =
            self[id].kind == Kind::Tool && self.children_of_kind(id, Kind::Wait).any(is_pending);
        if is_pending(id) || is_held_up { Status::Waiting } else { Status::Running }
    }
}

impl Draft {
    pub fn new(entity: Arc<Entity>) -> Draft {
        let start = entity.start();
        let end = entity.end();
        let hints = entity.hints();
        Draft {
            description: entity.description(),
            hints,
            provenance: provenance_of(&entity, hints),
            end,
            last: start.max(end).unwrap_or(Time::MIN),
            outcome: entity.outcome(),
            awaits_request: false,
            kind: entity.kind(),
            start: start.or(end).unwrap_or(Time::MAX),
            parent: None,
            children: BTreeSet::new(),
            is_removed: false,
            entity,
        }
    }

    pub fn of_fact(fact: Fact) -> Draft {
        Draft::new(Arc::new(Entity::new(fact)))
    }

    /// A parent that `child` needs and no fact describes.
    pub fn stand_in(kind: Kind, key: Key, child: &Entity) -> Draft {
        let channel = child.facts()[0].channel();
        Draft::of_fact(Fact::new(kind, &STAND_INS[channel as usize], key).hint(Hint::Implied))
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn start(&self) -> Time {
        self.start
    }

    pub fn parent(&self) -> Option<NodeId> {
        self.parent
    }

    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    /// Whether an earlier step of the running pass has merged it into another node.
    pub fn is_removed(&self) -> bool {
        self.is_removed
    }

    pub fn is_open(&self) -> bool {
        self.outcome.is_none() && self.end.is_none()
    }

    pub fn has_failed(&self) -> bool {
        self.outcome == Some(Outcome::Failed)
    }

    /// For a request.
    pub fn is_side_call(&self) -> bool {
        self.description.purpose != Purpose::Conversation
    }

    /// For a wait.
    pub fn is_question(&self) -> bool {
        self.description.reason == WaitReason::Question
    }

    pub fn outlives_parent(&self) -> bool {
        self.description.lifetime != Lifetime::WithParent
    }

    pub fn is_start_estimated(&self) -> bool {
        self.provenance.start == Precision::Estimated
    }

    /// This tree's own copy of the node's facts.
    pub fn facts_mut(&mut self) -> &mut [Fact] {
        Arc::make_mut(&mut self.entity).facts_mut()
    }
}

fn provenance_of(entity: &Entity, hints: Hints) -> Provenance {
    Provenance {
        start: entity.timed_start().map(Fact::start_precision).unwrap_or_default(),
        end: entity.timed_end().map(Fact::end_precision).unwrap_or_default(),
        is_untimed: hints.has(Hint::Untimed),
        is_copy: hints.has(Hint::Copied),
        is_implied: hints.has(Hint::Implied),
        is_plain_span: hints.has(Hint::PlainSpan),
        is_joined_by_guess: hints.has(Hint::Delegated),
        is_answer_unseen: hints.has(Hint::AnswerUnseen),
        is_abandoned: hints.has(Hint::Abandoned),
        ..Provenance::default()
    }
}

impl Index<NodeId> for Forest {
    type Output = Draft;

    fn index(&self, id: NodeId) -> &Draft {
        &self.drafts[id.0 as usize]
    }
}

impl IndexMut<NodeId> for Forest {
    fn index_mut(&mut self, id: NodeId) -> &mut Draft {
        &mut self.drafts[id.0 as usize]
    }
}

impl<T> Index<NodeId> for PerNode<T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        &self.0[id.0 as usize]
    }
}

impl<T> IndexMut<NodeId> for PerNode<T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.0[id.0 as usize]
    }
}
