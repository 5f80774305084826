//! The nodes that a filter leaves in the tree, kept up with new data and with the clock.

use std::collections::HashMap;
use std::sync::Arc;

use spanwatch_model::query::Filter;
use spanwatch_model::{Key, Session, Time, Turn, Version};

use super::row::{Bookkeeping, Fold};
use crate::Host;
use crate::job::Job;

pub struct Filtered {
    filter: Filter,
    bookkeeping: Bookkeeping,
    pub folds: HashMap<Key, Fold>,
    /// By the turn's index.
    turns: HashMap<usize, FilteredTurn>,
    /// Goes through the turns that are on the shelf.
    job: Job<(), Vec<(usize, FilteredTurn)>>,
    is_reading: bool,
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
        Filtered {
            filter,
            bookkeeping,
            folds: HashMap::new(),
            turns: HashMap::new(),
            job: Job::default(),
            is_reading: false,
        }
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    pub fn is_reading(&self) -> bool {
        self.is_reading
    }

    pub fn update(&mut self, session: &Session, now: Time, host: &Arc<dyn Host>) {
        self.receive();
        if self.is_reading {
            return;
        }
        let mut unread = Vec::new();
        for (position, turn) in session.turns.iter().enumerate() {
            if self.is_unread(position, turn) {
                unread.push((position, turn.clone()));
            }
        }
        if unread.is_empty() {
            return;
        }
        let (filter, bookkeeping) = (self.filter.clone(), self.bookkeeping);
        self.job.cancel();
        self.is_reading = self.job.request((), host, move |progress| {
            let mut read = Vec::new();
            for (position, turn) in unread.into_iter().take_while(|_| progress.is_wanted()) {
                read.push((position, FilteredTurn::new(&filter, bookkeeping, &turn, now)));
            }
            progress.publish(read);
        });
        self.receive();
    }

    /// The indexes of the nodes that have a row in the turn at this position, in order. A turn on
    /// the shelf has none until the job has read it.
    pub fn shown(&mut self, position: usize, turn: &Arc<Turn>, now: Time) -> &[usize] {
        if self.is_unread(position, turn) {
            return &[];
        }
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

    fn is_unread(&self, position: usize, turn: &Turn) -> bool {
        turn.is_on_shelf()
            && self.turns.get(&position).is_none_or(|known| known.version != turn.version())
    }

    fn receive(&mut self) {
        if let Some(read) = self.job.take() {
            self.turns.extend(read);
            self.is_reading = false;
        }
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
