//! A very long turn in parts, so that a change at its end costs only its last part.
//!
//! A step is a child of the root, with all that lies under it. A part is a [`Turn`] of its own: a
//! copy of the root over consecutive steps.
//!
//! ```text
//! turn 0..9              turn 0..5, goes on
//!   request 1      →       request 1
//!   request 5            turn 5..9, continued
//!                          request 5
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::detail::Provenance;
use super::node::{Node, Status};
use super::turn::{NodeRef, Turn};
use crate::fact::{Key, Precision, Time};

/// Work can go on after its turn is over, but turns must stay in order of time. So the roots of such
/// late parts begin within this much of the turn's end.
const ROOM_FOR_LATE_PARTS: Duration = Duration::from_millis(1);

/// In nodes.
#[derive(Clone, Copy, Debug)]
pub struct PartSizes {
    /// A turn stays whole up to this size.
    pub first: usize,
    pub later: usize,
    /// How much is derived along with the last parts, from just before them and from the turn's
    /// start. Passes look at a node's neighbours and at how its turn opened.
    pub context: usize,
    /// Up to this size a turn is derived whole when it ends, so that every guess sees all of it.
    pub whole_at_end: usize,
}

impl Default for PartSizes {
    /// Few turns that a person starts come near the first size. Past the last, deriving a turn
    /// whole holds up the screen, and takes more memory than the rest of the viewer.
    fn default() -> PartSizes {
        PartSizes { first: 4_000, later: 1_000, context: 200, whole_at_end: 50_000 }
    }
}

/// Cuts one turn into parts.
#[derive(Clone, Copy)]
pub(crate) struct Cutter<'a> {
    pub turn: &'a Turn,
    pub sizes: PartSizes,
    pub next_turn: Time,
}

impl Cutter<'_> {
    /// Just the turn if it stays whole.
    pub fn parts_of(turn: Arc<Turn>, sizes: PartSizes, next_turn: Time) -> Vec<Arc<Turn>> {
        if turn.nodes().len() <= sizes.first || !turn.can_be_parted() {
            return vec![turn];
        }
        let in_legs = turn.in_legs(sizes, &[]);
        let cutter = Cutter { turn: in_legs.as_ref().unwrap_or(&turn), sizes, next_turn };
        let parts = cutter.parts_from(1, turn.start());
        if parts.len() > 1 { parts } else { vec![turn] }
    }

    /// The parts from the step at `first` on. The first one's root has this `start`.
    pub fn parts_from(&self, first: usize, start: Time) -> Vec<Arc<Turn>> {
        let mut parts = vec![Arc::new(self.part_from(first, start))];
        let mut from = first;
        while let Some(last) = parts.last().filter(|part| part.goes_on())
            && let Some(start) = last.root().end()
        {
            from += last.nodes().len() - 1;
            parts.push(Arc::new(self.part_from(from, start)));
        }
        parts
    }

    /// Where a part ends depends only on what has begun by then, so it stays as the turn grows.
    pub fn part_from(&self, from: usize, start: Time) -> Turn {
        let (size, began) = match from {
            1 => (self.sizes.first, self.turn.start()),
            _ => (self.sizes.later, self.turn.node(from).start),
        };
        // Steps can overlap, and go on growing after a later part has begun. So only the nodes that
        // have begun by a step's start count towards a cut there.
        let mut begun = 0;
        let mut to_come = BinaryHeap::new();
        for step in self.turn.steps_from(from) {
            while to_come.peek().is_some_and(|Reverse(dated)| *dated <= step.start) {
                to_come.pop();
                begun += 1;
            }
            if begun >= size
                && began < step.start
                && let Some(end) = self.start_of_part(step.start, start)
            {
                return self.part(from..step.index, start, Some(end));
            }
            to_come.extend(step.subtree().map(|node| Reverse(node.dated())));
        }
        self.part(from..self.turn.nodes().len(), start, None)
    }

    /// The start of the root of a part, given that of its first step and that of the part before.
    /// None if that would break the order of a session's turns.
    pub fn start_of_part(&self, first_step: Time, previous: Time) -> Option<Time> {
        let over = self.next_turn.min(self.turn.root().end().unwrap_or(Time::MAX));
        let start = first_step.min(over - ROOM_FOR_LATE_PARTS);
        Some(start.max(previous + Duration::from_nanos(1))).filter(|&start| start < self.next_turn)
    }

    /// `end` is None for the last part.
    fn part(&self, indexes: Range<usize>, start: Time, end: Option<Time>) -> Turn {
        let mut root = self.turn.root().get().clone();
        if indexes.start > 1 {
            root.continue_from(start);
        }
        if let Some(end) = end {
            root.go_on_at(end);
        }
        let mut nodes = Vec::with_capacity(1 + indexes.len());
        nodes.push(root);
        append(&mut nodes, indexes.map(|index| self.turn.node(index)));
        Turn::new(nodes)
    }
}

impl Turn {
    /// When its steps begin. Only for a late part is that after its [start](Turn::start).
    pub(crate) fn cut(&self) -> Time {
        self.rollup.first_step.filter(|_| self.is_continued()).unwrap_or(self.start())
    }

    /// Whether it is a part with work that began after the turn was over. Its root's times then
    /// only keep its place.
    pub fn is_late(&self) -> bool {
        self.cut() != self.start()
    }

    /// Whether it is a late part at a moment before its first step. It only keeps its place then.
    pub fn is_yet_to_come(&self) -> bool {
        self.is_continued() && !self.root().has_children()
    }

    /// `index` must be that of a step, or the one after the last node.
    pub(crate) fn steps_from(&self, index: usize) -> impl Iterator<Item = NodeRef<'_>> {
        self.siblings_within(index..self.nodes().len())
    }

    /// This part, which is neither the first nor the last, as a part of a later version.
    pub(crate) fn under_root_of(&self, turn: &Turn) -> Turn {
        let mut root = turn.root().get().clone();
        root.continue_from(self.start());
        root.go_on_at(self.root().end.unwrap_or(self.start()));
        self.with_root(root)
    }

    /// The latest time that any node of its steps [reaches](Node::reach).
    pub(crate) fn last_dated(&self) -> Time {
        self.rollup.last_dated.unwrap_or(Time::MIN)
    }

    /// A root that has the only usage in its turn would have to be counted in one part or another.
    pub(crate) fn can_be_parted(&self) -> bool {
        self.root().spenders().all(|(node, _)| node.index != 0)
    }

    /// The turn that these are all the parts of.
    pub(crate) fn joined(parts: &[&Turn]) -> Turn {
        let mut nodes = vec![parts[0].root().up_to(&parts[parts.len() - 1].root())];
        for part in parts {
            append(&mut nodes, part.nodes().skip(1));
        }
        Turn::new(nodes).with_legs_joined()
    }
}

/// `steps` are the nodes of consecutive steps. They go under the root of `nodes`.
fn append<'a>(nodes: &mut Vec<Node>, steps: impl Iterator<Item = NodeRef<'a>>) {
    for node in steps {
        let mut moved = node.get().clone();
        if node.parent != 0 {
            moved.parent = nodes.len() as u32 - (node.index as u32 - node.parent);
        }
        nodes.push(moved);
    }
}

impl Node {
    /// Its key, made different for the root of each part and for each leg.
    pub fn distinct_key(&self) -> Key {
        self.distinguish(self.key())
    }

    /// The same for every key that it has been addressed by.
    pub fn distinct_keys(&self) -> impl Iterator<Item = Key> {
        self.entity.keys().map(|key| self.distinguish(key))
    }

    /// Whether it is the root of a part, or a [leg](super::legs).
    pub(crate) fn is_parted(&self) -> bool {
        self.provenance.is_continued || self.provenance.goes_on
    }

    /// The root or the subagent that begins as this one does and ends as a later one.
    pub(crate) fn up_to(&self, last: &Node) -> Node {
        let Provenance { end, is_untimed, is_echo, goes_on, .. } = last.provenance;
        Node {
            provenance: Provenance { end, is_untimed, is_echo, goes_on, ..self.provenance },
            status: last.status,
            end: last.end,
            is_rewound: last.is_rewound,
            ..self.clone()
        }
    }

    /// Makes it the root of a part, or a leg, other than the first.
    pub(super) fn continue_from(&mut self, start: Time) {
        self.start = start;
        self.provenance.start = Precision::Measured;
        self.provenance.is_continued = true;
    }

    /// Makes it the root of a part, or a leg, other than the last.
    pub(super) fn go_on_at(&mut self, end: Time) {
        self.end = Some(end);
        self.status = Status::Completed;
        self.provenance.end = Precision::Measured;
        self.provenance.is_untimed = false;
        self.provenance.is_echo = false;
        self.provenance.goes_on = true;
    }

    fn distinguish(&self, key: Key) -> Key {
        if self.provenance.is_continued { key.and(self.start.nanos().to_le_bytes()) } else { key }
    }

    /// Its start, or the time of its facts if derivation has moved the start before that.
    pub(crate) fn dated(&self) -> Time {
        self.start.max(self.entity.time().unwrap_or(Time::MIN))
    }

    /// The latest time at which a change makes a difference to it. A leg ends where the next begins.
    pub(crate) fn reach(&self) -> Time {
        self.end.filter(|_| self.provenance.goes_on).unwrap_or(self.dated())
    }
}

impl NodeRef<'_> {
    /// Whether it is the root of a [late](Turn::is_late) part.
    pub fn is_late_root(self) -> bool {
        self.index == 0 && self.turn.is_late()
    }

    /// Its start, or for the root of a late part that of its work.
    pub fn began(self) -> Time {
        if self.index == 0 { self.turn.cut() } else { self.start() }
    }
}
