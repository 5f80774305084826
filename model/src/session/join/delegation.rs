//! Joins a subagent to its work where the two come from sources that share no id.
//!
//! The parent's source reports "I gave out this task", and the subagent's reports "I was given this
//! task". Two reports are partners if they name the same task at nearly the same time. Each has at
//! most one partner, and the subagent's node and its turn then become one node.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::fact::{Delegation, Fact, Hint, Key, Kind};

/// How far apart the two sides may date a subagent's start.
const WINDOW: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Delegations {
    /// For each task, in order of time.
    reports: FxHashMap<Key, Vec<Report>>,
}

/// The other side of a delegation.
pub(super) struct Partner {
    pub session: Key,
    /// Has the keys of both sides' nodes, which makes them one.
    pub subagent: Fact,
}

/// One side of a delegation, as its source told it.
struct Report {
    session: Key,
    delegation: Delegation,
    is_paired: bool,
}

impl Delegations {
    pub fn retain(&mut self, is_kept: impl Fn(Key) -> bool) {
        self.reports.retain(|_, reports| {
            reports.retain(|report| is_kept(report.session));
            !reports.is_empty()
        });
    }

    /// Remembers this side, and pairs it with the nearest unpaired report of the other side.
    /// None if the other side has yet to come, or if this side was reported before.
    pub fn add_and_pair(&mut self, session: Key, new: Delegation) -> Option<Partner> {
        let reports = self.reports.entry(new.task).or_default();
        let from = reports.partition_point(|report| report.delegation.at < new.at - WINDOW);
        let to = reports.partition_point(|report| report.delegation.at <= new.at + WINDOW);
        let near = &mut reports[from..to];
        if near.iter().any(|report| report.session == session && report.delegation.node == new.node)
        {
            return None;
        }

        let mut partner = None;
        let unpaired = near
            .iter_mut()
            .filter(|report| !report.is_paired && report.delegation.side != new.side);
        if let Some(nearest) = unpaired.min_by_key(|report| report.delegation.at.distance(new.at)) {
            nearest.is_paired = true;
            let subagent = Fact::new(Kind::Subagent, new.dialect, new.node)
                .also(nearest.delegation.node)
                .hint(Hint::Delegated);
            partner = Some(Partner { session: nearest.session, subagent });
        }
        let position = reports.partition_point(|report| report.delegation.at <= new.at);
        reports.insert(position, Report { session, delegation: new, is_paired: partner.is_some() });
        partner
    }
}
