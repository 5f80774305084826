//! The folds and the cursor of the run browser's tree. A `row` here is an index into all of its
//! rows, hidden ones included.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use spanwatch_model::query::Direction;
use spanwatch_model::{Attempt, EvalRun, Key};

use super::filter::Filter;
use super::lines;
use super::rows::{Level, Rows};
use super::view::{View, next_index};
use crate::document::Document;
use crate::keymap::Action;
use crate::list::List;
use crate::outline::Fold;
use crate::{Context, paint};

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
    pub fn rebuild(&mut self, runs: &[EvalRun], filter: &Filter) {
        let selected = self.selected().filter(|&row| row > 0).map(|row| self.rows.rows[row].id);
        self.rows = Rows::new(runs, filter);
        self.is_filtered = !filter.is_empty();
        self.select(self.rows.rows.iter().position(|row| Some(row.id) == selected).unwrap_or(0));
    }

    fn selected(&self) -> Option<usize> {
        self.visible.get(self.list.selected).copied()
    }

    /// Those of the selected row and all under it.
    pub fn selected_attempts(&self) -> &[Attempt] {
        self.selected().map_or(&[], |row| self.rows.attempts_of(row))
    }

    /// Moves the cursor to a row, and opens what hides it.
    fn select(&mut self, row: usize) {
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

    fn open(&mut self, row: usize) {
        if self.fold(row) == Fold::Closed {
            self.set_fold(row, Fold::Open);
        }
    }

    fn close_or_go_up(&mut self, row: usize) {
        let parent = self.rows.ancestors(row).next();
        if self.rows.rows[row].level != Level::Attempt && self.fold(row) == Fold::Open {
            self.set_fold(row, Fold::Closed);
        } else if let Some(parent) = parent {
            self.select(parent);
        }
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
            Level::Run(_) => row.attempts.start == 0,
            Level::Eval => self.rows.attempts_of(index).iter().any(Attempt::is_failure),
            Level::Experiment | Level::Attempt => true,
        };
        if starts_open || self.is_filtered { Fold::Open } else { Fold::Closed }
    }
}

impl View for RunTree {
    fn attempt(&self) -> Option<&Attempt> {
        self.rows.attempt_at(self.selected()?)
    }

    fn overview(&self, cx: &Context<'_>) -> Document {
        match self.selected() {
            Some(row) => lines::overview(&self.rows, row, cx),
            None => Document::new(*cx.theme, false),
        }
    }

    fn is_on_fold(&self) -> bool {
        self.attempt().is_none()
    }

    fn toggle_fold(&mut self) {
        let Some(row) = self.selected() else { return };
        match self.fold(row) {
            Fold::Open => self.set_fold(row, Fold::Closed),
            Fold::Closed => self.set_fold(row, Fold::Open),
        }
    }

    fn move_by(&mut self, action: Action) -> bool {
        match (action, self.selected()) {
            (Action::Left, Some(row)) => self.close_or_go_up(row),
            (Action::Right, Some(row)) => self.open(row),
            _ => return self.list.handle(action, self.visible.len()),
        }
        true
    }

    fn go_to_failure(&mut self, direction: Direction) -> bool {
        let is_failure = |row| self.rows.attempt_at(row).is_some_and(Attempt::is_failure);
        let from = self.selected().unwrap_or(0);
        let Some(row) = next_index(from, self.rows.rows.len(), direction, is_failure) else {
            return false;
        };
        self.select(row);
        true
    }

    fn click(&mut self, _: u16, y: u16) -> bool {
        let Some(&row) = self.list.at(y).and_then(|index| self.visible.get(index)) else {
            return false;
        };
        let was_selected = self.selected() == Some(row);
        self.select(row);
        was_selected
    }

    fn update(&mut self, area: Rect) {
        self.list.update(self.visible.len(), paint::below_first_row(area));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        paint::put(lines::header(area.width, cx.theme), paint::row(area, 0), buffer);
        let line = |index: usize| {
            let row = self.visible[index];
            lines::row(&self.rows, row, self.fold(row), area.width, cx)
        };
        self.list.draw(line, cx.theme, buffer);
    }
}
