//! The nodes that a filter leaves in the tree, kept up with new data and with the clock.

use std::collections::HashMap;
use std::sync::Arc;

use spanwatch_model::query::Filter;
use spanwatch_model::{Key, Time, Turn, Version};

use super::row::{Bookkeeping, Fold};

pub struct Filtered {
    filter: Filter,
    bookkeeping: Bookkeeping,
    pub folds: HashMap<Key, Fold>,
    /// By the turn's index.
    turns: HashMap<usize, FilteredTurn>,
}

struct FilteredTurn {
    version: Version,
    at: Time,
    /// The indexes of the matches and of the nodes above them, in order.
    shown: Vec<usize>,
    /// The open nodes, and whether each matched. Only their answers can change with time.
    open: Vec<(usize, bool)>,
}

impl Filtered {
    pub fn new(filter: Filter, bookkeeping: Bookkeeping) -> Filtered {
        Filtered { filter, bookkeeping, folds: HashMap::new(), turns: HashMap::new() }
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// The indexes of the nodes that have a row in the turn at this position, in order.
    pub fn shown(&mut self, position: usize, turn: &Arc<Turn>, now: Time) -> &[usize] {
        let (filter, bookkeeping) = (&self.filter, self.bookkeeping);
        let known = self
            .turns
            .entry(position)
            .or_insert_with(|| FilteredTurn::new(filter, bookkeeping, turn, now));
        if !known.holds_for(filter, turn, now) {
            *known = FilteredTurn::new(filter, bookkeeping, turn, now);
        }
        known.at = now;
        &known.shown
    }
}

impl FilteredTurn {
    fn new(filter: &Filter, bookkeeping: Bookkeeping, turn: &Arc<Turn>, now: Time) -> FilteredTurn {
        let mut shown: Vec<usize> = Vec::new();
        let mut open = Vec::new();
        for node in turn.on_loan().nodes().rev() {
            let is_match = filter.matches(node, now);
            if node.is_open() {
                open.push((node.index, is_match));
            }
            let is_above_match = shown.last().is_some_and(|&next| next < node.after());
            let is_worth_a_row = is_match || (is_above_match && !node.is_silent_request());
            if is_worth_a_row && !bookkeeping.hides(node) {
                shown.push(node.index);
            }
        }
        shown.reverse();
        FilteredTurn { version: turn.version(), at: now, shown, open }
    }

    fn holds_for(&self, filter: &Filter, turn: &Turn, now: Time) -> bool {
        let is_same =
            |&(index, matched): &(usize, bool)| filter.matches(turn.node(index), now) == matched;
        self.version == turn.version() && (self.at == now || self.open.iter().all(is_same))
    }
}
