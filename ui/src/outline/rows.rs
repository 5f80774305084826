//! All that the user has chosen about which rows there are.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use spanwatch_model::query::Filter;
use spanwatch_model::{Key, Kind, NodeRef, Session, Status, Time};

use super::filtered::Filtered;
use super::row::{Bookkeeping, Fold};
use crate::Host;

#[derive(Default)]
pub struct Rows {
    /// What the user opened or closed.
    folds: HashMap<Key, Fold>,
    /// The series that are open, by their first call.
    open_series: HashSet<Key>,
    /// The nodes that no longer share a row with their child.
    parted: HashSet<Key>,
    turns_folded: bool,
    pub(super) bookkeeping: Bookkeeping,
    pub(super) filtered: Option<Filtered>,
}

impl Rows {
    pub fn filter(&self) -> Option<&Filter> {
        self.filtered.as_ref().map(Filtered::filter)
    }

    pub fn set_filter(&mut self, filter: Option<Filter>) {
        self.filtered = filter.map(|filter| Filtered::new(filter, self.bookkeeping));
    }

    pub fn update_filter(&mut self, session: &Session, now: Time, host: &Arc<dyn Host>) {
        if let Some(filtered) = &mut self.filtered {
            filtered.update(session, now, host);
        }
    }

    /// Whether the filter has yet to go through some earlier turns.
    pub fn is_filtering(&self) -> bool {
        self.filtered.as_ref().is_some_and(Filtered::is_reading)
    }

    /// Returns whether it is now shown.
    pub fn toggle_bookkeeping(&mut self) -> bool {
        self.bookkeeping = match self.bookkeeping {
            Bookkeeping::Hidden => Bookkeeping::Shown,
            Bookkeeping::Shown => Bookkeeping::Hidden,
        };
        self.set_filter(self.filter().cloned());
        self.bookkeeping == Bookkeeping::Shown
    }

    pub fn toggle_turns(&mut self) {
        self.turns_folded = !self.turns_folded;
        self.folds.clear();
        self.open_series.clear();
        self.parted.clear();
    }

    pub(super) fn fold(&self, node: NodeRef<'_>) -> Fold {
        if let Some(chosen) = self.chosen_fold(node) {
            return chosen;
        }
        let is_settled_part = |part: NodeRef<'_>| {
            matches!(part.kind(), Kind::Wait | Kind::Execution)
                && !part.is_pending_prompt()
                && !part.has_children()
        };
        let starts_closed = match node.kind() {
            Kind::Turn => self.turns_folded || node.is_copy(),
            Kind::Tool => holds_repeats(node) || node.children().all(is_settled_part),
            Kind::Subagent => node.status() == Status::Completed,
            _ => false,
        };
        if starts_closed && self.filtered.is_none() { Fold::Closed } else { Fold::Open }
    }

    /// A filter has folds of its own, so that none from before hides a match.
    pub(super) fn chosen_fold(&self, node: NodeRef<'_>) -> Option<Fold> {
        let folds = self.filtered.as_ref().map_or(&self.folds, |filtered| &filtered.folds);
        node.distinct_keys().find_map(|key| folds.get(&key).copied())
    }

    pub(super) fn set_fold(&mut self, node: NodeRef<'_>, fold: Fold) {
        let folds = self.filtered.as_mut().map_or(&mut self.folds, |filtered| &mut filtered.folds);
        folds.extend(node.distinct_keys().map(|key| (key, fold)));
    }

    pub(super) fn series_fold(&self, first_call: NodeRef<'_>) -> Fold {
        if has(&self.open_series, first_call) { Fold::Open } else { Fold::Closed }
    }

    pub(super) fn set_series_fold(&mut self, first_call: NodeRef<'_>, fold: Fold) {
        match fold {
            Fold::Open => self.open_series.extend(first_call.entity().keys()),
            Fold::Closed => remove(&mut self.open_series, first_call),
        }
    }

    /// The only child that shares this node's row, unless the user has parted them.
    pub(super) fn partner<'a>(&self, node: NodeRef<'a>) -> Option<NodeRef<'a>> {
        let can_share =
            node.is_silent_request() || (node.kind() == Kind::Tool && !node.is_problem());
        if !can_share || self.filtered.is_some() {
            return None;
        }
        let has_rows =
            |child: &NodeRef<'_>| child.has_children() || !self.bookkeeping.hides(*child);
        // A prompt that is over becomes a suffix of the row.
        let is_settled = |child: &NodeRef<'_>| child.kind() == Kind::Wait && !child.is_open();
        let mut children = node.children().filter(has_rows).skip_while(is_settled);
        let only = children.next()?;
        // A leg cannot stand for its call, whose status and time are those of the whole.
        let is_work = matches!(only.kind(), Kind::Tool | Kind::Subagent) && !only.is_leg();
        (is_work && children.next().is_none()).then_some(only)
    }

    pub(super) fn is_parted(&self, node: NodeRef<'_>) -> bool {
        has(&self.parted, node)
    }

    pub(super) fn part(&mut self, node: NodeRef<'_>) {
        self.parted.extend(node.entity().keys());
    }

    pub(super) fn join(&mut self, node: NodeRef<'_>) {
        remove(&mut self.parted, node);
    }
}

/// The first call of a loop holds the later rounds in its fold.
pub(super) fn holds_repeats(node: NodeRef<'_>) -> bool {
    node.opens_loop().is_some_and(|found| !found.repeats.is_empty())
}

fn has(keys: &HashSet<Key>, node: NodeRef<'_>) -> bool {
    node.entity().keys().any(|key| keys.contains(&key))
}

fn remove(keys: &mut HashSet<Key>, node: NodeRef<'_>) {
    for key in node.entity().keys() {
        keys.remove(&key);
    }
}
