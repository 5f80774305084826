//! The browser's view of experiments by evals, with the cursor on one cell.

use std::ops::Range;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use spanwatch_model::Attempt;
use spanwatch_model::insight::evals::{MatrixRow, Review, most_telling};
use spanwatch_model::query::Direction;
use spanwatch_report::evals::Grid;

use super::filter::Filter;
use super::view::{View, line, next_index};
use crate::document::Document;
use crate::keymap::Action;
use crate::list::List;
use crate::{Context, paint};

#[derive(Default)]
pub struct MatrixView {
    review: Arc<Review>,
    /// The indices of the matrix's rows that match the filter.
    rows: Vec<usize>,
    list: List,
    column: usize,
    /// Those that fit.
    columns: Range<usize>,
    grid: Grid,
    /// A header, and a line for each experiment.
    figures: Vec<String>,
    areas: Areas,
}

#[derive(Default)]
struct Areas {
    figures: Rect,
    header: Rect,
    cells: Rect,
}

impl MatrixView {
    pub fn rebuild(&mut self, review: Arc<Review>, filter: &Filter) {
        let selected = self.row(self.list.selected).map(|row| row.eval.clone());
        let rows = &review.matrix.rows;
        let matches = |&index: &usize| {
            rows[index].cells.iter().flatten().any(|cell| !filter.attempts(cell, "").is_empty())
        };
        self.rows = (0..rows.len()).filter(matches).collect();
        let kept = self.rows.iter().position(|&index| Some(&rows[index].eval) == selected.as_ref());
        self.list.selected = kept.unwrap_or(0);
        self.review = review;
        self.column = self.column.min(self.width().saturating_sub(1));
    }

    /// In columns.
    fn width(&self) -> usize {
        self.review.matrix.experiments.len()
    }

    fn row(&self, index: usize) -> Option<&MatrixRow> {
        self.review.matrix.rows.get(*self.rows.get(index)?)
    }

    fn attempt_at(&self, row: usize, column: usize) -> Option<&Attempt> {
        most_telling(&self.row(row)?.cells.get(column)?.as_ref()?.attempts)
    }

    fn scroll_columns(&mut self, cells: usize) {
        let fitting = (cells.saturating_sub(self.grid.margin()) / self.grid.column_width()).max(1);
        let first = self.columns.start.min(self.column);
        let first = first.max((self.column + 1).saturating_sub(fitting));
        let first = first.min(self.width().saturating_sub(fitting));
        self.columns = first..self.width().min(first + fitting);
    }

    fn draw_figures(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let area = self.areas.figures;
        let Some((header, experiments)) = self.figures.split_first() else { return };
        paint::put(Line::styled(format!(" {header}"), cx.theme.muted), paint::row(area, 0), buffer);
        let area = paint::below_first_row(area);
        let first = (self.column + 1).saturating_sub(area.height.into());
        for ((index, figures), row) in experiments.iter().enumerate().skip(first).zip(area.rows()) {
            let style = if index == self.column { cx.theme.strong } else { Style::new() };
            paint::put(Line::styled(format!(" {figures}"), style), row, buffer);
        }
    }

    fn draw_cursor(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let cells = self.areas.cells;
        let is_selected = |row: &Rect| self.list.at(row.y) == Some(self.list.selected);
        let Some(row) = cells.rows().find(is_selected).filter(|_| !self.rows.is_empty()) else {
            return;
        };
        let width = self.grid.column_width();
        let offset = self.grid.margin() + (self.column - self.columns.start) * width;
        let name = Rect { width: self.grid.margin() as u16, ..row };
        let cell = Rect { x: row.x + offset as u16, width: width as u16, ..row };
        buffer.set_style(name.intersection(row), cx.theme.strong);
        paint::select(true, cx.theme, cell.intersection(row), buffer);
    }
}

impl View for MatrixView {
    fn attempt(&self) -> Option<&Attempt> {
        self.attempt_at(self.list.selected, self.column)
    }

    fn overview(&self, cx: &Context<'_>) -> Document {
        let mut document = Document::new(*cx.theme, false);
        if !self.rows.is_empty() {
            document.plain("This experiment has no result for this eval.", cx.theme.muted);
        }
        document
    }

    fn is_on_fold(&self) -> bool {
        false
    }

    fn toggle_fold(&mut self) {}

    fn move_by(&mut self, action: Action) -> bool {
        match action {
            Action::Left => self.column = self.column.saturating_sub(1),
            Action::Right => self.column = (self.column + 1).min(self.width().saturating_sub(1)),
            _ => return self.list.handle(action, self.rows.len()),
        }
        true
    }

    fn go_to_failure(&mut self, direction: Direction) -> bool {
        let width = self.width();
        let is_failure = |cell: usize| {
            self.attempt_at(cell / width, cell % width).is_some_and(Attempt::is_failure)
        };
        let from = self.list.selected * width + self.column;
        let Some(cell) = next_index(from, self.rows.len() * width, direction, is_failure) else {
            return false;
        };
        self.list.selected = cell / width;
        self.column = cell % width;
        true
    }

    fn click(&mut self, x: u16, y: u16) -> bool {
        let Some(row) = self.list.at(y).filter(|&row| row < self.rows.len()) else { return false };
        let offset = usize::from(x.saturating_sub(self.areas.cells.x));
        let mut column = self.column;
        if let Some(in_columns) = offset.checked_sub(self.grid.margin()) {
            column = self.columns.start + in_columns / self.grid.column_width();
        }
        if !self.columns.contains(&column) {
            return false;
        }
        let was_selected = row == self.list.selected && column == self.column;
        self.list.selected = row;
        self.column = column;
        was_selected
    }

    fn update(&mut self, area: Rect) {
        let cells = usize::from(area.width.saturating_sub(2));
        self.grid = Grid::new(&self.review.matrix, cells);
        self.figures = Grid::figure_lines(&self.review, cells);
        self.scroll_columns(cells);
        let figures = self.figures.len().min(usize::from(area.height / 3).max(2)) as u16;
        let gap = u16::from(area.height >= 14);
        let heights = [figures, gap, 1].map(Constraint::Length);
        let [figures, _, header, cells] =
            Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])).areas(area);
        self.areas = Areas { figures, header, cells };
        self.list.update(self.rows.len(), cells);
    }

    fn draw(&self, cx: &Context<'_>, _: Rect, buffer: &mut Buffer) {
        self.draw_figures(cx, buffer);
        let lead = if self.columns.start > 0 { "‹" } else { " " };
        let more = if self.columns.end < self.width() { "›" } else { "" };
        let header = line(lead, self.grid.header(self.columns.clone()), cx.theme);
        paint::put(header, self.areas.header, buffer);
        paint::put_apart(Line::default(), more.into(), self.areas.header, buffer);
        let row = |index: usize| {
            let row = &self.review.matrix.rows[self.rows[index]];
            line(" ", self.grid.row(row, self.columns.clone()), cx.theme)
        };
        self.list.draw_items(row, buffer);
        self.draw_cursor(cx, buffer);
    }
}
