//! What a run of turns shows about the main agent's context.

use std::ops::AddAssign;

use super::detail::{Detail, Step};
use super::node::{Node, Status};

/// Those of consecutive steps or turns add up, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fullness {
    pub latest: Latest,
    /// The most tokens that an automatic compaction began with.
    pub compacts_at: Option<u64>,
    /// It opens with an automatic compaction that gives no size, which the request before has.
    opens_with_unsized_compaction: bool,
}

/// The last thing that changed the context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Latest {
    #[default]
    Nothing,
    Request {
        tokens: u64,
    },
    Compaction,
}

impl Fullness {
    pub fn of(node: &Node) -> Fullness {
        let mut fullness = Fullness::default();
        if node.is_compaction() && node.status() == Status::Completed {
            fullness.latest = Latest::Compaction;
            if node.detail() == (Detail::Other { step: Step::AutomaticCompaction }) {
                fullness.compacts_at = node.usage().and_then(|usage| usage.context());
                fullness.opens_with_unsized_compaction = fullness.compacts_at.is_none();
            }
        } else if let Some(tokens) = node.context_size() {
            fullness.latest = Latest::Request { tokens };
        }
        fullness
    }
}

impl AddAssign<&Fullness> for Fullness {
    fn add_assign(&mut self, later: &Fullness) {
        self.compacts_at = self.compacts_at.max(later.compacts_at);
        if later.opens_with_unsized_compaction {
            match self.latest {
                Latest::Nothing => self.opens_with_unsized_compaction = true,
                Latest::Request { tokens } => self.compacts_at = self.compacts_at.max(Some(tokens)),
                Latest::Compaction => {}
            }
        }
        if later.latest != Latest::Nothing {
            self.latest = later.latest;
        }
    }
}
