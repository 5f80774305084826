//! Which nodes of a turn have a row, given the folds and the filter.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use spanwatch_model::insight::Place;
use spanwatch_model::query::Filter;
use spanwatch_model::{Key, Kind, NodeRef, Session, Time, Turn};

#[derive(Default)]
pub struct Rows {
    /// What the user opened or closed.
    folds: HashMap<Key, Fold>,
    turns_folded: bool,
    shows_bookkeeping: bool,
    filter: Option<Filter>,
    /// By the turn's index.
    cache: HashMap<usize, CachedTurn>,
}

struct CachedTurn {
    turn: Arc<Turn>,
    rows: Rc<[Row]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub place: Place,
    pub depth: usize,
    /// None for a leaf.
    pub fold: Option<Fold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Open,
    Closed,
}

impl Rows {
    pub fn of_turn(&mut self, session: &Session, index: usize, now: Time) -> Rc<[Row]> {
        let turn = &session.turns[index];
        if let Some(cached) = self.cache.get(&index)
            && Arc::ptr_eq(&cached.turn, turn)
        {
            return cached.rows.clone();
        }
        let rows: Rc<[Row]> = self.lay_out(turn, index, now).into();
        self.cache.insert(index, CachedTurn { turn: turn.clone(), rows: rows.clone() });
        rows
    }

    pub fn filter(&self) -> Option<&Filter> {
        self.filter.as_ref()
    }

    pub fn set_filter(&mut self, filter: Option<Filter>) {
        self.filter = filter;
        self.cache.clear();
    }

    /// Returns whether it is now shown.
    pub fn toggle_bookkeeping(&mut self) -> bool {
        self.shows_bookkeeping = !self.shows_bookkeeping;
        self.cache.clear();
        self.shows_bookkeeping
    }

    pub fn toggle_turns(&mut self) {
        self.turns_folded = !self.turns_folded;
        self.folds.clear();
        self.cache.clear();
    }

    pub fn toggle_fold(&mut self, node: NodeRef<'_>) {
        match self.fold(node) {
            Fold::Open => self.set_fold(node, Fold::Closed),
            Fold::Closed => self.set_fold(node, Fold::Open),
        }
    }

    pub fn set_fold(&mut self, node: NodeRef<'_>, fold: Fold) {
        self.folds.extend(node.entity().keys().map(|key| (key, fold)));
        self.cache.clear();
    }

    fn fold(&self, node: NodeRef<'_>) -> Fold {
        if let Some(chosen) = node.entity().keys().find_map(|key| self.folds.get(&key)) {
            return *chosen;
        }
        let starts_closed = match node.kind() {
            Kind::Turn => self.turns_folded || node.is_copy(),
            Kind::Tool => holds_repeats(node) || node.children().all(is_routine),
            _ => false,
        };
        if starts_closed && self.filter.is_none() { Fold::Closed } else { Fold::Open }
    }

    /// A node has a row if it is wanted itself, or if one of its descendants is.
    fn lay_out(&self, turn: &Turn, turn_index: usize, now: Time) -> Vec<Row> {
        let next_wanted = self.next_wanted(turn, now);
        let mut rows = Vec::new();
        // For each row above the current one, the index that follows its last descendant.
        let mut ends_above = Vec::new();
        let mut index = 0;
        while index < turn.nodes().len() {
            let node = turn.node(index);
            let is_folded_repeat =
                node.repeat_of().is_some_and(|first| self.fold(first) == Fold::Closed);
            if next_wanted[index] >= node.after() || is_folded_repeat {
                index = node.after();
                continue;
            }
            index += 1;
            if self.passes_over(node) {
                continue;
            }
            ends_above.truncate(ends_above.partition_point(|&end| end > node.index));
            let has_rows_below = next_wanted[index] < node.after() || holds_repeats(node);
            let fold = has_rows_below.then(|| self.fold(node));
            rows.push(Row { place: Place::of(turn_index, node), depth: ends_above.len(), fold });
            ends_above.push(node.after());
            if fold == Some(Fold::Closed) {
                index = node.after();
            }
        }
        rows
    }

    /// For each node, the index of the first one from it on that is wanted for its own sake.
    fn next_wanted(&self, turn: &Turn, now: Time) -> Vec<usize> {
        let mut next = vec![usize::MAX; turn.nodes().len() + 1];
        for node in turn.nodes().rev() {
            let is_wanted = !self.passes_over(node)
                && self.filter.as_ref().is_none_or(|filter| filter.matches(node, now));
            next[node.index] = if is_wanted { node.index } else { next[node.index + 1] };
        }
        next
    }

    /// Whether its children take its place.
    fn passes_over(&self, node: NodeRef<'_>) -> bool {
        if node.index == 0 || self.shows_bookkeeping || node.is_problem() {
            return false;
        }
        // A subagent's row says all that its call's execution would.
        let starts_subagent =
            |call: NodeRef<'_>| call.children().any(|child| child.kind() == Kind::Subagent);
        node.is_bookkeeping() || (is_routine(node) && node.call().is_some_and(starts_subagent))
    }
}

/// The first call of a loop holds the later rounds in its fold.
fn holds_repeats(node: NodeRef<'_>) -> bool {
    node.opens_loop().is_some_and(|found| !found.repeats.is_empty())
}

/// A part of a call that is not worth unfolding it for.
fn is_routine(node: NodeRef<'_>) -> bool {
    node.kind() == Kind::Execution || (node.kind() == Kind::Wait && node.human_prompt().is_none())
}
