//! A very long subagent in legs, so that its turn can be cut into [parts](super::parts) there too.
//!
//! A leg is a copy of the subagent's node over consecutive children. The first stays under its call.
//! Each later one is a step of the turn, among the others by its start.
//!
//! ```text
//! turn                         turn
//!   call 1..9                    call 1..9
//!     subagent 1..9       →        subagent 1..5, goes on
//!       request 2                    request 2
//!       request 5                subagent 5..9, continued
//!                                  request 5
//! ```

use std::mem::take;

use super::detail::Detail;
use super::node::Node;
use super::parts::PartSizes;
use super::turn::{NodeRef, Turn};
use crate::fact::{Kind, Lifetime, Time};

/// A turn's nodes while they are moved about. Each keeps its index.
struct Rearranged {
    nodes: Vec<Node>,
    children: Vec<Vec<usize>>,
}

impl Turn {
    /// None if no subagent is long enough. `known` are later legs that must begin where they do,
    /// for a turn that was derived from only some of its facts.
    pub(crate) fn in_legs(&self, sizes: PartSizes, known: &[NodeRef<'_>]) -> Option<Turn> {
        let mut tree = None;
        for subagent in self.nodes().filter(|node| node.kind() == Kind::Subagent) {
            let starts = starts_of_later_legs(subagent, sizes, known);
            if starts.first().is_some_and(|&second| can_be_cut(subagent, second)) {
                tree.get_or_insert_with(|| Rearranged::of(self)).split(subagent, &starts);
            }
        }
        tree.map(Rearranged::into_turn)
    }

    /// The same turn with each subagent whole.
    pub(super) fn with_legs_joined(self) -> Turn {
        let legs = self.legs();
        if legs.is_empty() {
            return self;
        }
        let (later, first): (Vec<_>, Vec<_>) = legs.into_iter().partition(|it| it.is_later_leg());
        let mut tree = Rearranged::of(&self);
        for leg in later {
            if let Some(first) = first.iter().find(|first| first.is_leg_of(&leg)) {
                tree.join(first.index, leg.index);
            }
        }
        tree.into_turn()
    }

    /// They are never shelved.
    pub(crate) fn legs(&self) -> Vec<NodeRef<'_>> {
        if self.rollup.legs == 0 {
            return Vec::new();
        }
        self.notable_nodes().into_iter().filter(|node| node.is_leg()).collect()
    }

    /// Whether it is a part in which the main agent does nothing.
    pub fn has_only_legs(&self) -> bool {
        let later = self.legs().into_iter().filter(|leg| leg.is_later_leg());
        let in_legs: usize = later.map(|leg| leg.subtree().len()).sum();
        in_legs > 0 && in_legs == self.nodes().len() - 1
    }
}

impl Node {
    pub fn is_leg(&self) -> bool {
        self.kind() == Kind::Subagent && self.is_parted()
    }

    pub fn is_later_leg(&self) -> bool {
        self.kind() == Kind::Subagent && self.provenance.is_continued
    }

    /// Whether two nodes stand for one subagent.
    pub(crate) fn is_leg_of(&self, subagent: &Node) -> bool {
        self.entity.has_key(subagent.key()) || subagent.entity.has_key(self.key())
    }
}

/// A leg has so many children, which with a call each make up a part.
fn starts_of_later_legs(
    subagent: NodeRef<'_>,
    sizes: PartSizes,
    known: &[NodeRef<'_>],
) -> Vec<Time> {
    let own = known.iter().filter(|leg| leg.is_leg_of(&subagent));
    let mut starts: Vec<Time> = own.map(|leg| leg.start).collect();
    let mut count = 0;
    let mut previous = Time::MIN;
    for child in subagent.children() {
        if starts.last().is_some_and(|&start| child.start < start) {
            continue;
        }
        let size = if starts.is_empty() { sizes.first } else { sizes.later };
        if count >= size.div_ceil(2) && previous < child.start {
            starts.push(child.start);
            count = 0;
        }
        count += 1;
        previous = child.start;
    }
    starts
}

/// A sum of tokens, on the subagent or above it, counts unless a node under it has tokens. So the
/// first leg must have some.
fn can_be_cut(subagent: NodeRef<'_>, second_leg: Time) -> bool {
    let has_tokens = |node: NodeRef<'_>| node.spent().tokens.total().is_some();
    let mut first_leg = subagent.children().take_while(|child| child.start < second_leg);
    let has_sum =
        has_tokens(subagent) || subagent.ancestors().filter(|it| it.index > 0).any(has_tokens);
    !has_sum || first_leg.any(|child| child.subtree().any(has_tokens))
}

impl Rearranged {
    fn of(turn: &Turn) -> Rearranged {
        let children = |node: NodeRef<'_>| node.children().map(|child| child.index).collect();
        Rearranged {
            nodes: turn.all_nodes().to_vec(),
            children: turn.nodes().map(children).collect(),
        }
    }

    /// Of the legs that begin at `starts`, only those are made that have children here.
    fn split(&mut self, subagent: NodeRef<'_>, starts: &[Time]) {
        let mut later = subagent.get().clone();
        // It is about to leave the nodes that say so.
        if subagent.ancestors().any(|above| above.index > 0 && above.outlives_parent()) {
            later.detail = Detail::Subagent { lifetime: Lifetime::Background };
        }
        let number = |child: NodeRef<'_>| starts.partition_point(|&start| start <= child.start);
        let children: Vec<NodeRef<'_>> = subagent.children().collect();
        self.children[subagent.index].clear();
        self.nodes[subagent.index].go_on_at(starts[0]);
        for of_leg in children.chunk_by(|&a, &b| number(a) == number(b)) {
            let number = number(of_leg[0]);
            let indexes = of_leg.iter().map(|child| child.index).collect();
            if number == 0 {
                self.children[subagent.index] = indexes;
                continue;
            }
            let mut leg = later.clone();
            leg.continue_from(starts[number - 1]);
            if let Some(&next) = starts.get(number) {
                leg.go_on_at(next);
            }
            self.children[0].push(self.nodes.len());
            self.nodes.push(leg);
            self.children.push(indexes);
        }
    }

    fn join(&mut self, first: usize, next: usize) {
        let children = take(&mut self.children[next]);
        self.children[first].extend(children);
        self.children[0].retain(|&step| step != next);
        self.nodes[first] = self.nodes[first].up_to(&self.nodes[next]);
    }

    fn into_turn(mut self) -> Turn {
        self.children[0].sort_by_key(|&step| self.nodes[step].start);
        let mut nodes = Vec::with_capacity(self.nodes.len());
        let mut pending = vec![(0, 0)];
        while let Some((index, parent)) = pending.pop() {
            let own = nodes.len() as u32;
            pending.extend(self.children[index].iter().rev().map(|&child| (child, own)));
            nodes.push(Node { parent, ..self.nodes[index].clone() });
        }
        Turn::new(nodes)
    }
}
