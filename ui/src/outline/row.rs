//! One row of the tree.

use spanwatch_model::insight::Place;
use spanwatch_model::{Kind, NodeRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub shape: Shape,
    /// The index of its first node.
    pub head: usize,
    /// The node that it is mainly about.
    pub place: Place,
    pub depth: usize,
    /// Whether rows under it show. None if there are none.
    pub fold: Option<Fold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One node, or a line of only children from `head` down to `place`.
    Nodes,
    /// The heading of a series, whose first call is `place`.
    Series,
    /// The idle time before the turn at `place`. The cursor passes over it.
    Idle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Open,
    Closed,
}

/// Whether the nodes that say nothing of their own have rows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Bookkeeping {
    #[default]
    Hidden,
    Shown,
}

impl Row {
    pub fn is_joined(self) -> bool {
        self.shape == Shape::Nodes && self.head < self.place.node
    }
}

impl Bookkeeping {
    /// Whether the node's children take its place.
    pub fn hides(self, node: NodeRef<'_>) -> bool {
        if node.index == 0 {
            return node.turn.is_yet_to_come();
        }
        if self == Bookkeeping::Shown || node.is_problem() {
            return false;
        }
        // The row of a subagent, or of a script's call, says all that the execution's would.
        let has_work = |call: NodeRef<'_>| {
            call.children().any(|child| matches!(child.kind(), Kind::Subagent | Kind::Tool))
        };
        node.is_bookkeeping() || (node.is_routine_part() && node.call().is_some_and(has_work))
    }
}
