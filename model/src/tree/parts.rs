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

use super::node::{Node, Status};
use super::turn::{NodeRef, Turn};
use crate::fact::{Key, Precision, Time};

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

impl Turn {
    /// The parts from the step at `first` on. It is 1 for all of them. No part begins at `until` or
    /// later, which keeps a session's turns in order of time.
    ///
    /// Where a part ends depends only on what has begun by then, so it stays as the turn grows.
    pub(crate) fn parts_from(&self, first: usize, sizes: PartSizes, until: Time) -> Vec<Turn> {
        let mut parts = vec![self.part_from(first, sizes, until)];
        let mut from = first;
        while let Some(last) = parts.last().filter(|part| part.goes_on()) {
            from += last.nodes().len() - 1;
            parts.push(self.part_from(from, sizes, until));
        }
        parts
    }

    /// The first of [`Turn::parts_from`].
    pub(crate) fn part_from(&self, from: usize, sizes: PartSizes, until: Time) -> Turn {
        let until = until.min(self.root().end().unwrap_or(Time::MAX));
        let size = if from == 1 { sizes.first } else { sizes.later };
        // Steps can overlap, and go on growing after a later part has begun. So only the nodes that
        // have begun by a step's start count towards a cut there.
        let mut begun = 0;
        let mut to_come = BinaryHeap::new();
        for step in self.steps_from(from) {
            while to_come.peek().is_some_and(|Reverse(dated)| *dated <= step.start) {
                to_come.pop();
                begun += 1;
            }
            if begun >= size && self.start_of_part(from) < step.start && step.start < until {
                return self.part(from, step.index);
            }
            to_come.extend(step.subtree().map(|node| Reverse(node.dated())));
        }
        self.part(from, self.nodes().len())
    }

    /// `index` must be that of a step, or the one after the last node.
    pub(crate) fn steps_from(&self, index: usize) -> impl Iterator<Item = NodeRef<'_>> {
        self.siblings_within(index..self.nodes().len())
    }

    /// This part, which is neither the first nor the last, as a part of a later version.
    pub(crate) fn under_root_of(&self, turn: &Turn) -> Turn {
        let (old, mut root) = (self.root(), turn.root().get().clone());
        root.continue_from(old.start, old.provenance.start);
        root.go_on_at(old.end, old.provenance.end);
        self.with_root(root)
    }

    /// The latest time that any node of its steps is [dated](Node::dated) to.
    pub(crate) fn last_dated(&self) -> Time {
        self.rollup.last_dated.unwrap_or(Time::MIN)
    }

    /// A root that has the only usage in its turn would have to be counted in one part or another.
    pub(crate) fn can_be_parted(&self) -> bool {
        self.root().spenders().all(|(node, _)| node.index != 0)
    }

    /// The turn that these are all the parts of.
    pub(crate) fn joined(parts: &[&Turn]) -> Turn {
        let mut nodes = vec![parts[0].root_up_to(parts[parts.len() - 1])];
        for part in parts {
            append(&mut nodes, part.nodes().skip(1));
        }
        Turn::new(nodes)
    }

    /// The root of the whole turn that has this first part and that last one.
    pub(crate) fn root_up_to(&self, last: &Turn) -> Node {
        let (first, mut root) = (self.root(), last.root().get().clone());
        root.entity = first.entity.clone();
        root.start = first.start;
        root.provenance.start = first.provenance.start;
        root.provenance.is_continued = false;
        root
    }

    /// The steps from one index up to another.
    fn part(&self, from: usize, to: usize) -> Turn {
        let mut root = self.root().get().clone();
        if from > 1 {
            root.continue_from(self.node(from).start, self.node(from).provenance.start);
        }
        if to < self.nodes().len() {
            root.go_on_at(Some(self.node(to).start), self.node(to).provenance.start);
        }
        let mut nodes = Vec::with_capacity(1 + to - from);
        nodes.push(root);
        append(&mut nodes, (from..to).map(|index| self.node(index)));
        Turn::new(nodes)
    }

    fn start_of_part(&self, from: usize) -> Time {
        if from == 1 { self.start() } else { self.node(from).start }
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
    /// Its key, made different for the root of each part. They all have the turn's.
    pub fn distinct_key(&self) -> Key {
        self.distinguish(self.key())
    }

    /// The same for every key that it has been addressed by.
    pub fn distinct_keys(&self) -> impl Iterator<Item = Key> {
        self.entity.keys().map(|key| self.distinguish(key))
    }

    /// Makes a turn's root that of a part other than the first.
    fn continue_from(&mut self, start: Time, precision: Precision) {
        self.start = start;
        self.provenance.start = precision;
        self.provenance.is_continued = true;
    }

    /// Makes a turn's root that of a part other than the last.
    fn go_on_at(&mut self, end: Option<Time>, precision: Precision) {
        self.end = end;
        self.status = Status::Completed;
        self.provenance.end = precision;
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
}
