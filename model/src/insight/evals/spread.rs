//! Eval frameworks save steps without times, which are then spread evenly over their turn. Such
//! times give the order, and no split.

use crate::fact::{Kind, Precision};
use crate::session::Session;
use crate::tree::{NodeRef, Turn};

impl Turn {
    pub fn has_spread_times(&self) -> bool {
        self.nodes().any(is_spread)
    }
}

impl Session {
    pub fn has_spread_times(&self) -> bool {
        self.turns.iter().any(|turn| turn.has_spread_times())
    }
}

fn is_spread(node: NodeRef<'_>) -> bool {
    let provenance = node.provenance();
    matches!(node.kind(), Kind::Turn | Kind::Request | Kind::Tool)
        && provenance.is_untimed
        && provenance.start == Precision::Estimated
        && provenance.end == Precision::Estimated
}
