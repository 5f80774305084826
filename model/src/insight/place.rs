//! How an insight points at a node.

use crate::fact::Key;
use crate::session::Session;
use crate::tree::NodeRef;

/// Where a node is. The positions hold in the session that they came from, and the key in later
/// ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub turn: usize,
    pub node: usize,
    pub key: Key,
}

impl Place {
    pub fn of(turn: usize, node: NodeRef<'_>) -> Place {
        Place { turn, node: node.index, key: node.key() }
    }

    /// That of a turn's root or a subagent as a whole: where its first part or leg is.
    pub(super) fn of_whole(turn: usize, agent: NodeRef<'_>, session: &Session) -> Place {
        if agent.index == 0 {
            let first = session.first_part(turn);
            return Place::of(first, session.turns[first].root());
        }
        let (turn, first) = session.legs_of(turn, agent)[0];
        Place::of(turn, first)
    }

    /// `session` must be the one that this place came from.
    pub fn within(self, session: &Session) -> NodeRef<'_> {
        session.turns[self.turn].node(self.node)
    }
}
