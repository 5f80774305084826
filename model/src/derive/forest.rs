//! The tree while it is being worked on. Nothing here recurses: subagents can nest as deep as an
//! input likes.

use std::sync::Arc;

use smallvec::SmallVec;

use super::pair::Entities;
use crate::time::earliest;
use crate::{
    Channel, Counted, Dialect, Entity, Fact, Flags, Key, Kind, Node, Outcome, Prices, Role, Status,
    Time, Turn,
};

pub(super) struct Forest {
    pub drafts: Vec<Draft>,
}

pub(super) struct Draft {
    pub entity: Arc<Entity>,
    pub kind: Kind,
    pub flags: Flags,
    pub start: Time,
    pub end: Option<Time>,
    /// The latest time known in its subtree.
    pub last: Time,
    pub outcome: Option<Outcome>,
    pub parent: Option<usize>,
    /// In order of time, as of the last [`Forest::order`].
    pub children: SmallVec<[usize; 2]>,
    /// It names the request that asked for it, and that has not arrived.
    pub awaits_request: bool,
    /// Merged into another node, or dissolved. Its children move up to its parent.
    pub removed: bool,
}

/// Stand-ins have no channel of their own, so they borrow the one whose parent they are.
static STAND_INS: [Dialect; Channel::ALL.len()] = {
    const fn on(channel: Channel) -> Dialect {
        Dialect {
            name: "stand-in for a missing parent",
            channel,
            counts: Counted::empty(),
            expects: &[],
        }
    }
    let mut dialects = [const { on(Channel::Spans) }; Channel::ALL.len()];
    let mut index = 0;
    while index < dialects.len() {
        dialects[index] = on(Channel::ALL[index]);
        index += 1;
    }
    dialects
};

impl Forest {
    /// Links each entity to its nearest parent that exists.
    pub fn grow(entities: Entities) -> Forest {
        let mut position = vec![usize::MAX; entities.items.len()];
        let mut forest = Forest { drafts: Vec::with_capacity(entities.items.len()) };
        for (index, entity) in entities.live() {
            position[index] = forest.add(entity.clone(), None);
            if entities.guessed.contains(&index) {
                forest.drafts[position[index]].flags |= Flags::JOINED_BY_GUESS;
            }
        }
        let find = |key: Key| entities.by_key.get(&key).map(|&index| position[index]);
        let mut stand_ins = rustc_hash::FxHashMap::default();
        for index in 0..forest.drafts.len() {
            if forest.drafts[index].kind == Kind::Turn {
                continue;
            }
            let entity = forest.drafts[index].entity.clone();
            let mut named: SmallVec<[Key; 6]> = entity.parents().collect();
            named.sort_unstable();
            let nearest =
                named.iter().copied().find(|&key| find(key).is_some_and(|parent| parent != index));
            let mut parent = nearest.and_then(|nearest| {
                let rivals =
                    named.iter().filter(|key| key.same_role(nearest)).filter_map(|&key| find(key));
                forest.likeliest_parent(index, rivals)
            });
            // A span whose parent is still open goes under a stand-in, which keeps it with its
            // siblings.
            let missing_span =
                named.iter().find(|key| key.is(Role::Span)).filter(|&&span| find(span).is_none());
            if let (Some(&span), Some(trace)) =
                (missing_span, nearest.filter(|key| key.is(Role::Trace)))
            {
                let above =
                    find(trace).filter(|&root| !forest.drafts[root].flags.contains(Flags::IMPLIED));
                if above.is_some() {
                    parent = Some(
                        *stand_ins
                            .entry(span)
                            .or_insert_with(|| forest.stand_in(Kind::Other, span, index, above)),
                    );
                }
            }
            forest.drafts[index].parent = parent;
            forest.drafts[index].awaits_request =
                named.iter().any(|&key| key.is(Role::Request) && find(key).is_none());
        }
        forest.break_cycles();
        forest.date();
        forest
    }

    pub fn add(&mut self, entity: Arc<Entity>, parent: Option<usize>) -> usize {
        let (start, end) = (entity.start(), entity.end());
        self.drafts.push(Draft {
            kind: entity.kind(),
            flags: entity.flags(),
            start: start.or(end).unwrap_or(Time::MAX),
            last: start.max(end).unwrap_or(Time::MIN),
            outcome: entity.outcome(),
            children: SmallVec::new(),
            awaits_request: false,
            removed: false,
            end,
            parent,
            entity,
        });
        self.drafts.len() - 1
    }

    /// Adds a node for a parent that `child` needs and no fact describes.
    pub fn stand_in(&mut self, kind: Kind, key: Key, child: usize, parent: Option<usize>) -> usize {
        let channel = self.drafts[child].entity.facts()[0].channel();
        let fact = Fact::new(kind, &STAND_INS[channel as usize], key).flagged(Flags::IMPLIED);
        self.add(Arc::new(Entity::new(fact)), parent)
    }

    /// Takes another entity's facts into a node, which keeps its place in the tree.
    pub fn merge(&mut self, index: usize, other: &Entity) {
        let draft = &mut self.drafts[index];
        let entity = Arc::make_mut(&mut draft.entity);
        other.facts().iter().for_each(|fact| entity.add(fact.clone()));
        draft.flags =
            entity.flags() | (draft.flags & (Flags::JOINED_BY_GUESS | Flags::PLACED_BY_GUESS));
        draft.start = entity.start().unwrap_or(draft.start);
        (draft.end, draft.outcome) = (entity.end(), entity.outcome());
        draft.last = draft.last.max(draft.end.unwrap_or(draft.start));
    }

    /// A repeated line can name a second turn as its parent. The one that it happened in is the
    /// latest before it.
    fn likeliest_parent(&self, child: usize, rivals: impl Iterator<Item = usize>) -> Option<usize> {
        let began = self.drafts[child].start;
        rivals.filter(|&rival| rival != child).min_by_key(|&rival| {
            let start = self.drafts[rival].start;
            (start > began, start.distance(began), rival)
        })
    }

    fn break_cycles(&mut self) {
        let mut reached_from = vec![usize::MAX; self.drafts.len()];
        for origin in 0..self.drafts.len() {
            let mut index = origin;
            while reached_from[index] == usize::MAX {
                reached_from[index] = origin;
                match self.drafts[index].parent {
                    Some(parent) if reached_from[parent] == origin => {
                        self.drafts[index].parent = None
                    }
                    Some(parent) => index = parent,
                    None => {}
                }
            }
        }
    }

    /// Gives a start to the nodes whose facts have none: their first child's, or else their
    /// parent's.
    pub fn date(&mut self) {
        let order = self.order();
        for &index in order.iter().rev() {
            let (start, last) = (self.drafts[index].start, self.drafts[index].last);
            if let Some(parent) = self.drafts[index].parent.map(|parent| &mut self.drafts[parent]) {
                parent.last = parent.last.max(last);
                if parent.entity.start().is_none() || parent.flags.contains(Flags::IMPLIED) {
                    parent.start = parent.start.min(start);
                }
            }
        }
        let first = self.drafts.iter().map(|draft| draft.start).min().unwrap_or(Time::MAX);
        for index in order {
            let above = self.drafts[index].parent.map_or(first, |parent| self.drafts[parent].start);
            let draft = &mut self.drafts[index];
            draft.start = if draft.start == Time::MAX { above } else { draft.start };
            draft.last = draft.last.max(draft.start);
            if draft.entity.start().is_none() {
                draft.flags |= Flags::START_ESTIMATED;
            }
        }
    }

    /// Sorts every node's children by time, and returns the nodes in drawing order.
    pub fn order(&mut self) -> Vec<usize> {
        self.drafts.iter_mut().for_each(|draft| draft.children.clear());
        let mut by_time: Vec<usize> =
            (0..self.drafts.len()).filter(|&index| !self.drafts[index].removed).collect();
        by_time.sort_unstable_by_key(|&index| {
            (self.drafts[index].start, self.drafts[index].kind, index)
        });
        let mut stack = Vec::new();
        for &index in &by_time {
            let mut ancestors = std::iter::successors(self.drafts[index].parent, |&above| {
                self.drafts[above].parent
            });
            self.drafts[index].parent = ancestors.find(|&above| !self.drafts[above].removed);
            match self.drafts[index].parent {
                Some(parent) => self.drafts[parent].children.push(index),
                None => stack.push(index),
            }
        }
        stack.reverse();
        by_time.clear();
        while let Some(index) = stack.pop() {
            by_time.push(index);
            stack.extend(self.drafts[index].children.iter().rev());
        }
        by_time
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = usize> {
        (0..self.drafts.len())
            .filter(move |&index| self.drafts[index].kind == kind && !self.drafts[index].removed)
    }

    pub fn children(&self, index: usize, kind: Kind) -> impl DoubleEndedIterator<Item = usize> {
        self.drafts[index]
            .children
            .iter()
            .copied()
            .filter(move |&child| self.drafts[child].kind == kind)
    }

    /// The latest child of a kind. A stop at a breakpoint is ours, and says nothing about what the
    /// agent did.
    pub fn child(&self, index: usize, kind: Kind) -> Option<&Draft> {
        self.children(index, kind)
            .map(|child| &self.drafts[child])
            .rfind(|child| !child.is(Flags::STOP))
    }

    /// Whether `index` is `ancestor` or lies under it.
    pub fn is_within(&self, index: usize, ancestor: usize) -> bool {
        std::iter::successors(Some(index), |&above| self.drafts[above].parent)
            .any(|above| above == ancestor)
    }

    pub fn span(&self) -> (Time, Time) {
        let start =
            self.drafts.iter().fold(None, |first, draft| earliest(first, Some(draft.start)));
        (
            start.unwrap_or(Time::MAX),
            self.drafts.iter().map(|draft| draft.last).max().unwrap_or(Time::MIN),
        )
    }

    pub fn into_turns(mut self, prices: &Prices) -> impl Iterator<Item = Turn> + use<> {
        let order = self.order();
        let mut position = vec![0; self.drafts.len()];
        let mut turns: Vec<Vec<Node>> = Vec::new();
        for index in order {
            let draft = &self.drafts[index];
            if draft.parent.is_none() {
                turns.push(Vec::new());
            }
            let nodes = turns.last_mut().expect("drawing order starts at a root");
            let is_pending =
                |draft: &Draft| draft.outcome.is_none() && draft.flags.contains(Flags::ASKED);
            let waiting = is_pending(draft)
                || (draft.kind == Kind::Tool
                    && self.children(index, Kind::Wait).any(|wait| is_pending(&self.drafts[wait])));
            position[index] = nodes.len() as u32;
            nodes.push(Node {
                entity: draft.entity.clone(),
                kind: draft.kind,
                status: draft
                    .outcome
                    .map_or(if waiting { Status::Waiting } else { Status::Running }, Status::from),
                flags: draft.flags,
                start: draft.start,
                end: draft.outcome.map(|_| draft.end.unwrap_or(draft.last).max(draft.start)),
                parent: draft.parent.map_or(0, |parent| position[parent]),
                estimate: prices.estimate(&draft.entity, draft.start),
                depth: 0,
                descendants: 0,
            });
        }
        turns.into_iter().map(Turn::new)
    }
}

impl Draft {
    pub fn is(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    pub fn is_open(&self) -> bool {
        self.outcome.is_none() && self.end.is_none()
    }
}
