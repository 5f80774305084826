//! Puts a subagent's work under its call where their two sources share no id: by the task, and by
//! time.
//!
//! A [`crate::Handover`] joins only sessions. This pairs one to one, and also makes one node of a
//! subagent and a turn.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::fact::{Delegation, Fact, Hint, Key, Kind};

/// How far apart the two sides may date a subagent's start.
const WINDOW: Duration = Duration::from_secs(30);

/// By task, in order of time.
#[derive(Default)]
pub(crate) struct Delegations(FxHashMap<Key, Vec<Known>>);

struct Known {
    session: Key,
    delegation: Delegation,
    paired: bool,
}

impl Delegations {
    /// If the other side is known, returns its session and the fact that makes one node of the two.
    pub fn pair(&mut self, session: Key, new: Delegation) -> Option<(Key, Fact)> {
        let known = self.0.entry(new.task).or_default();
        let from = known.partition_point(|known| known.delegation.at < new.at - WINDOW);
        let to = known.partition_point(|known| known.delegation.at <= new.at + WINDOW);
        let near = &mut known[from..to];
        if near.iter().any(|known| (known.session, known.delegation.node) == (session, new.node)) {
            return None;
        }
        let free =
            near.iter_mut().filter(|known| !known.paired && known.delegation.side != new.side);
        let joined = free.min_by_key(|known| known.delegation.at.distance(new.at)).map(|other| {
            other.paired = true;
            let subagent =
                Fact::new(Kind::Subagent, new.dialect, new.node).also(other.delegation.node);
            (other.session, subagent.hint(Hint::Delegated))
        });
        let position = known.partition_point(|known| known.delegation.at <= new.at);
        known.insert(position, Known { session, delegation: new, paired: joined.is_some() });
        joined
    }
}
