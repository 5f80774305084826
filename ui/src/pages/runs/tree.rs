//! The folds and the cursor of the run browser's tree. A `row` here is an index into all of its
//! rows, hidden ones included.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use spanwatch_model::query::Direction;
use spanwatch_model::{Attempt, EvalRun, Key};

use super::lines;
use super::rows::{Level, Rows};
use crate::Context;
use crate::keymap::Action;
use crate::list::List;
use crate::outline::Fold;

#[derive(Default)]
pub struct RunTree {
    rows: Rows,
    is_filtered: bool,
    /// What the user opened or closed.
    folds: HashMap<Key, Fold>,
    /// The rows that no fold hides.
    visible: Vec<usize>,
    list: List,
}

impl RunTree {
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// The cursor stays on its row. One that is still at the top stays there when a newer run
    /// comes.
    pub fn rebuild(&mut self, runs: &[EvalRun], filter: &str) {
        let selected = self.selected().filter(|&row| row > 0).map(|row| self.rows.rows[row].id);
        self.rows = Rows::new(runs, filter);
        self.is_filtered = !filter.trim().is_empty();
        self.select(self.rows.rows.iter().position(|row| Some(row.id) == selected).unwrap_or(0));
    }

    pub fn selected(&self) -> Option<usize> {
        self.visible.get(self.list.selected).copied()
    }

    pub fn selected_attempt(&self) -> Option<&Attempt> {
        self.rows.attempt_at(self.selected()?)
    }

    /// The row at this height on the screen.
    pub fn at(&self, y: u16) -> Option<usize> {
        self.visible.get(self.list.at(y)?).copied()
    }

    /// Returns whether the action was a movement.
    pub fn move_by(&mut self, action: Action) -> bool {
        self.list.handle(action, self.visible.len())
    }

    /// Moves the cursor to a row, and opens what hides it.
    pub fn select(&mut self, row: usize) {
        for above in self.rows.ancestors(row) {
            if self.fold(above) == Fold::Closed {
                self.folds.insert(self.rows.rows[above].id, Fold::Open);
            }
        }
        self.visible.clear();
        let mut next = 0;
        while next < self.rows.rows.len() {
            self.visible.push(next);
            next = match self.fold(next) {
                Fold::Open => next + 1,
                Fold::Closed => self.rows.rows[next].after,
            };
        }
        self.list.selected = self.visible.partition_point(|&visible| visible < row);
    }

    pub fn open(&mut self, row: usize) {
        if self.fold(row) == Fold::Closed {
            self.set_fold(row, Fold::Open);
        }
    }

    pub fn close_or_go_up(&mut self, row: usize) {
        let parent = self.rows.ancestors(row).next();
        if self.rows.rows[row].level != Level::Attempt && self.fold(row) == Fold::Open {
            self.set_fold(row, Fold::Closed);
        } else if let Some(parent) = parent {
            self.select(parent);
        }
    }

    pub fn toggle(&mut self, row: usize) {
        match self.fold(row) {
            Fold::Open => self.set_fold(row, Fold::Closed),
            Fold::Closed => self.set_fold(row, Fold::Open),
        }
    }

    /// Goes round at the ends, and so comes to `from` itself last.
    pub fn next_failure(&self, from: usize, direction: Direction) -> Option<usize> {
        let len = self.rows.rows.len();
        let is_failure = |&row: &usize| self.rows.attempt_at(row).is_some_and(Attempt::is_failure);
        match direction {
            Direction::Forward => (from + 1..len).chain(0..=from).find(is_failure),
            Direction::Backward => (from..len).chain(0..from).rfind(is_failure),
        }
    }

    pub fn update(&mut self, area: Rect) {
        self.list.update(self.visible.len(), area);
    }

    pub fn draw(&self, width: u16, cx: &Context<'_>, buffer: &mut Buffer) {
        let line = |index: usize| {
            let row = self.visible[index];
            lines::row(&self.rows, row, self.fold(row), width, cx)
        };
        self.list.draw(line, cx.theme, buffer);
    }

    fn set_fold(&mut self, row: usize, fold: Fold) {
        self.folds.insert(self.rows.rows[row].id, fold);
        self.select(row);
    }

    /// By default the newest run that has attempts is open, down to its failures. A filter opens
    /// everything.
    fn fold(&self, index: usize) -> Fold {
        let row = &self.rows.rows[index];
        if let Some(chosen) = self.folds.get(&row.id) {
            return *chosen;
        }
        let starts_open = match row.level {
            Level::Run { .. } => row.attempts.start == 0,
            Level::Eval => self.rows.attempts_of(index).iter().any(Attempt::is_failure),
            Level::Experiment | Level::Attempt => true,
        };
        if starts_open || self.is_filtered { Fold::Open } else { Fold::Closed }
    }
}
