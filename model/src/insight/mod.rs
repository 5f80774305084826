//! Answers to a debugger's questions, as pure functions of the tree. They hold for a rewound
//! session too.
//!
//! What a row of the tree needs is cached on its [`crate::Turn`]. The rest takes time in proportion
//! to the session.

mod alignment;
mod channel_totals;
mod context;
mod events;
mod findings;
mod gaps;
mod loops;
mod spending;
#[cfg(test)]
mod tests;
mod time_split;
mod touched;

use std::sync::OnceLock;

pub use alignment::{Alignment, Difference, Pair, Run};
pub use channel_totals::{ChannelTotals, Shortfall};
pub use context::{Context, Sample};
pub use events::{Event, EventKind, Moment};
pub use findings::{Finding, Rule};
pub use gaps::{Coverage, Diagnosis, Gap};
pub use loops::Loop;
pub use spending::{Spender, Spending};
pub use time_split::{Phase, TimeSplit};
pub use touched::{Contact, Touch};

use crate::fact::Key;
use crate::session::Session;
use crate::tree::{NodeRef, Turn};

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

    /// `session` must be the one that this place came from.
    pub fn within(self, session: &Session) -> NodeRef<'_> {
        session.turns[self.turn].node(self.node)
    }
}

impl Turn {
    /// Works out now what its rows will ask for later.
    pub fn prepare(&self) {
        self.time_split(self.start());
        self.examined();
    }
}

/// What has been worked out about one turn. A turn never changes, so nothing here goes stale.
#[derive(Debug, Default)]
struct Memo {
    events: OnceLock<Box<[Event]>>,
    time: OnceLock<Box<time_split::Measured>>,
    loops: OnceLock<Box<[Loop]>>,
    findings: OnceLock<Box<findings::Examined>>,
}
