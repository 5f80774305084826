//! The browser's first view: what regressed, and which failures share a cause.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::insight::evals::Review;
use spanwatch_model::query::Direction;
use spanwatch_model::{Attempt, Key};
use spanwatch_report::evals::{Lines, Section};
use spanwatch_report::sheet::{Piece, Tone};

use super::change_rows::{Item, Row, cause_id, rows_of};
use super::filter::Filter;
use super::view::{View, line, next_index};
use crate::document::Document;
use crate::keymap::Action;
use crate::list::List;
use crate::outline::Fold;
use crate::{Context, paint};

#[derive(Default)]
pub struct Changes {
    review: Arc<Review>,
    /// All of them, hidden ones included. Parents come before their children.
    rows: Vec<Row>,
    is_filtered: bool,
    /// What the user opened or closed.
    folds: HashMap<Key, Fold>,
    /// The rows that no fold hides.
    visible: Vec<usize>,
    list: List,
    /// Until the user moves the cursor, it stays on what most needs attention.
    has_moved: bool,
    lines: Lines,
    header: Header,
}

/// What is above the list.
#[derive(Default)]
struct Header {
    area: Rect,
    runs: usize,
    /// An index into the review's causes, for the commonest if the list does not begin with it in
    /// view.
    pinned_cause: Option<usize>,
}

impl Changes {
    pub fn rebuild(&mut self, review: Arc<Review>, filter: &Filter) {
        let selected = self.selected().filter(|_| self.has_moved).map(|row| self.rows[row].id);
        self.rows = Section::ALL.iter().flat_map(|&own| rows_of(own, &review, filter)).collect();
        self.review = review;
        self.is_filtered = !filter.is_empty();
        self.unfold();
        let kept = self.visible.iter().position(|&row| Some(self.rows[row].id) == selected);
        // The first row is a heading.
        self.list.selected = kept.unwrap_or(1).min(self.visible.len().saturating_sub(1));
    }

    fn selected(&self) -> Option<usize> {
        self.visible.get(self.list.selected).copied()
    }

    /// None for a row that has no children.
    fn fold(&self, row: usize) -> Option<Fold> {
        let row = &self.rows[row];
        let starts_open = match &row.item {
            Item::Section { starts_open, .. } => *starts_open,
            Item::Cause(_) => false,
            Item::Eval(_) | Item::Attempt => return None,
        };
        let default = if starts_open { Fold::Open } else { Fold::Closed };
        Some(self.folds.get(&row.id).copied().unwrap_or(default))
    }

    fn set_fold(&mut self, row: usize, fold: Fold) {
        self.folds.insert(self.rows[row].id, fold);
        self.unfold();
    }

    fn unfold(&mut self) {
        self.visible.clear();
        let mut deepest = usize::MAX;
        for row in 0..self.rows.len() {
            let depth = self.rows[row].item.depth();
            if depth <= deepest {
                self.visible.push(row);
                deepest = if self.fold(row) == Some(Fold::Closed) { depth } else { usize::MAX };
            }
        }
    }

    fn go_to_parent(&mut self, row: usize) {
        let depth = self.rows[row].item.depth();
        let above = &self.visible[..self.list.selected];
        if let Some(parent) = above.iter().rposition(|&row| self.rows[row].item.depth() < depth) {
            self.list.selected = parent;
        }
    }

    fn hidden_commonest_cause(&self, height: usize) -> Option<usize> {
        let causes = self.review.causes.iter().enumerate().rev();
        let (index, commonest) = causes.max_by_key(|(_, cause)| cause.attempts.len())?;
        let id = cause_id(commonest);
        let is_in_view = self.visible.iter().take(height).any(|&row| self.rows[row].id == id);
        if is_in_view || self.is_filtered { None } else { Some(index) }
    }

    fn line(&self, index: usize, cx: &Context<'_>) -> Line<'static> {
        let row = &self.rows[index];
        let arrow = if self.fold(index) == Some(Fold::Open) { "▾ " } else { "▸ " };
        let mut pieces = vec![Piece::new(arrow, Tone::Muted)];
        match &row.item {
            Item::Section { section, count, .. } => {
                pieces.push(Piece::new(section.title(), section.tone()));
                let mut line = line(" ", pieces, cx.theme).patch_style(cx.theme.strong);
                line.push_span(Span::styled(format!("  {count}"), cx.theme.muted));
                line
            }
            Item::Eval(eval) => line("   ", self.lines.eval(&self.review.evals[*eval]), cx.theme),
            Item::Cause(cause) => {
                pieces.extend(self.lines.cause(cause));
                line("   ", pieces, cx.theme)
            }
            Item::Attempt => line("       ", self.lines.attempt(&row.attempt), cx.theme),
        }
    }

    fn draw_header(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let mut lines = Vec::new();
        // Those that have not finished must be seen.
        let mut runs: Vec<_> = self.review.runs.iter().collect();
        if self.header.runs < runs.len() {
            runs.sort_by_key(|run| std::cmp::Reverse((run.state, run.started)));
        }
        for run in &runs[..self.header.runs] {
            lines.push(line(" ", self.lines.run(run, &cx.settings.zone), cx.theme));
        }
        if let (Some(last), more @ 1..) = (lines.last_mut(), runs.len() - self.header.runs) {
            last.push_span(Span::styled(format!(" and {more} more"), cx.theme.muted));
        }
        lines.push(line(" ", Lines::headline(&self.review), cx.theme));
        if let Some(index) = self.header.pinned_cause {
            let mut pieces = vec![Piece::new("commonest cause ", Tone::Muted)];
            pieces.extend(self.lines.cause(&self.review.causes[index]));
            lines.push(line(" ", pieces, cx.theme));
        }
        for (line, row) in lines.into_iter().zip(self.header.area.rows()) {
            paint::put(line, row, buffer);
        }
    }
}

impl View for Changes {
    fn attempt(&self) -> Option<&Attempt> {
        Some(&self.rows[self.selected()?].attempt)
    }

    fn overview(&self, cx: &Context<'_>) -> Document {
        let mut document = Document::new(*cx.theme, false);
        if let Some(remedy) = self.review.runs.iter().find_map(|run| run.state.remedy()) {
            document.plain(remedy.explanation, cx.theme.waiting);
        }
        document
    }

    fn is_on_fold(&self) -> bool {
        self.selected().is_some_and(|row| self.fold(row).is_some())
    }

    fn toggle_fold(&mut self) {
        let Some(row) = self.selected() else { return };
        self.has_moved = true;
        let is_open = self.fold(row) == Some(Fold::Open);
        self.set_fold(row, if is_open { Fold::Closed } else { Fold::Open });
    }

    fn move_by(&mut self, action: Action) -> bool {
        let Some(row) = self.selected() else { return false };
        match (action, self.fold(row)) {
            (Action::Left, Some(Fold::Open)) | (Action::Right, Some(Fold::Closed)) => {
                self.toggle_fold();
            }
            (Action::Left, _) => self.go_to_parent(row),
            (Action::Right, _) => {}
            _ if self.list.handle(action, self.visible.len()) => {}
            _ => return false,
        }
        self.has_moved = true;
        true
    }

    fn go_to_failure(&mut self, direction: Direction) -> bool {
        let is_failure = |index: usize| {
            let row = self.visible[index];
            self.fold(row).is_none() && self.rows[row].attempt.is_failure()
        };
        let found = next_index(self.list.selected, self.visible.len(), direction, is_failure);
        let Some(index) = found else { return false };
        self.list.selected = index;
        self.has_moved = true;
        true
    }

    fn click(&mut self, _: u16, y: u16) -> bool {
        let Some(index) = self.list.at(y).filter(|&index| index < self.visible.len()) else {
            return false;
        };
        self.has_moved = true;
        std::mem::replace(&mut self.list.selected, index) == index
    }

    fn update(&mut self, area: Rect) {
        let height = usize::from(area.height);
        self.lines = Lines::new(&self.review, area.width.into());
        let runs = self.review.runs.len().min((height / 5).max(1));
        let gap = usize::from(height >= 14);
        let mut above = runs + 1 + gap;
        let pinned_cause = self.hidden_commonest_cause(height.saturating_sub(above));
        above += usize::from(pinned_cause.is_some());
        let [header, list] =
            Layout::vertical([Constraint::Length(above as u16), Constraint::Fill(1)]).areas(area);
        self.header = Header { area: header, runs, pinned_cause };
        self.list.update(self.visible.len(), list);
    }

    fn draw(&self, cx: &Context<'_>, _: Rect, buffer: &mut Buffer) {
        self.draw_header(cx, buffer);
        self.list.draw(|index| self.line(self.visible[index], cx), cx.theme, buffer);
    }
}
