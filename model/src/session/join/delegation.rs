//! Matches a subagent to its work where their two sources share no id: by the task, and by time.
//!
//! Unlike a handover this pairs one to one, and also makes one node of the subagent and the turn.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::fact::{Delegation, Fact, Hint, Key, Kind};

/// How far apart the two sides may date a subagent's start.
const WINDOW: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Delegations {
    /// In order of time.
    by_task: FxHashMap<Key, Vec<Known>>,
}

/// The other side of a delegation.
pub(super) struct Partner {
    pub session: Key,
    /// Has the keys of both sides' nodes, which makes them one.
    pub subagent: Fact,
}

struct Known {
    session: Key,
    delegation: Delegation,
    is_paired: bool,
}

impl Delegations {
    /// None if the other side has yet to come, or if this side was known already.
    pub fn pair(&mut self, session: Key, new: Delegation) -> Option<Partner> {
        let known = self.by_task.entry(new.task).or_default();
        let from = known.partition_point(|known| known.delegation.at < new.at - WINDOW);
        let to = known.partition_point(|known| known.delegation.at <= new.at + WINDOW);
        let near = &mut known[from..to];
        if near.iter().any(|known| known.session == session && known.delegation.node == new.node) {
            return None;
        }

        let mut partner = None;
        let free =
            near.iter_mut().filter(|known| !known.is_paired && known.delegation.side != new.side);
        if let Some(nearest) = free.min_by_key(|known| known.delegation.at.distance(new.at)) {
            nearest.is_paired = true;
            let subagent = Fact::new(Kind::Subagent, new.dialect, new.node)
                .also(nearest.delegation.node)
                .hint(Hint::Delegated);
            partner = Some(Partner { session: nearest.session, subagent });
        }
        let position = known.partition_point(|known| known.delegation.at <= new.at);
        known.insert(position, Known { session, delegation: new, is_paired: partner.is_some() });
        partner
    }
}
