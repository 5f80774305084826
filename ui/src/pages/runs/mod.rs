//! The run browser: saved eval runs as a tree, and beside it how the selected attempt was judged.

mod lines;
mod rows;
mod tree;

use std::collections::HashSet;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::query::Direction;
use spanwatch_model::{EvalRun, Key, Listings};
use spanwatch_report::{figures, text};

use self::tree::RunTree;
use super::{Input, Page, Reaction};
use crate::document::Document;
use crate::document::DocumentView;
use crate::field::TextField;
use crate::keymap::Action;
use crate::panes::footer::Hints;
use crate::panes::verdict::VerdictPane;
use crate::{Context, list, paint};

/// From this many columns on, the preview is beside the list and not below it.
const WIDE: u16 = 130;

#[derive(Default)]
pub struct Browser {
    listings: Listings,
    runs: Vec<EvalRun>,
    tree: RunTree,
    filter: TextField,
    focus: Focus,
    /// The preview of an attempt.
    verdict: VerdictPane,
    /// The preview of any other row.
    overview: Option<Overview>,
    /// The attempts that have been asked to load.
    requested: HashSet<Key>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Focus {
    #[default]
    List,
    Filter,
    Preview,
}

struct Overview {
    row: usize,
    document: Document,
    view: DocumentView,
}

impl Browser {
    /// The selected attempt, the first time that its preview needs it.
    pub fn take_attempt_to_load(&mut self) -> Option<Key> {
        let session = self.tree.selected_attempt()?.session;
        let is_new = self.requested.insert(session);
        is_new.then_some(session)
    }

    fn take_in_listings(&mut self, cx: &Context<'_>) {
        let listings = &cx.snapshot.intake.listings;
        let is_same = |(ours, theirs)| Arc::ptr_eq(ours, theirs);
        if self.listings.len() == listings.len()
            && self.listings.values().zip(listings.values()).all(is_same)
        {
            return;
        }
        self.listings = listings.clone();
        self.runs = cx.snapshot.intake.eval_runs();
        // An attempt that was read before its run had saved its verdict is read again.
        for attempt in self.runs.iter().flat_map(|run| &run.attempts) {
            if self.requested.contains(&attempt.session)
                && let Some(session) = cx.snapshot.session(attempt.session)
                && session.about.eval.as_ref().is_some_and(|eval| eval.attempt != *attempt)
            {
                self.requested.remove(&attempt.session);
            }
        }
        self.rebuild();
    }

    fn rebuild(&mut self) {
        self.tree.rebuild(&self.runs, &self.filter.text());
        self.overview = None;
    }

    fn type_key(&mut self, key: KeyEvent, action: Option<Action>) -> Reaction {
        if key.code == KeyCode::Enter {
            self.focus = Focus::List;
        } else if key.code == KeyCode::Esc {
            self.clear_filter();
        } else if self.filter.edit(key) {
            self.rebuild();
        } else {
            return Reaction::handled_if(action.is_some_and(|action| self.tree.move_by(action)));
        }
        Reaction::Handled
    }

    fn clear_filter(&mut self) {
        self.filter = TextField::default();
        self.focus = Focus::List;
        self.rebuild();
    }

    fn act(&mut self, action: Action) -> Reaction {
        let is_in_preview = self.focus == Focus::Preview;
        if is_in_preview && let Some(steps) = list::steps(action, self.verdict.height()) {
            self.scroll_preview(steps);
            return Reaction::Handled;
        }
        if self.tree.move_by(action) {
            return Reaction::Handled;
        }
        match action {
            Action::NextPane | Action::PreviousPane | Action::Back if is_in_preview => {
                self.focus = Focus::List
            }
            Action::NextPane | Action::PreviousPane => self.focus = Focus::Preview,
            Action::Back if !self.filter.text().is_empty() => self.clear_filter(),
            Action::Filter | Action::Search => self.focus = Focus::Filter,
            _ => return self.act_on_row(action),
        }
        Reaction::Handled
    }

    fn act_on_row(&mut self, action: Action) -> Reaction {
        let Some(row) = self.tree.selected() else { return Reaction::Ignored };
        match action {
            Action::Left => self.tree.close_or_go_up(row),
            Action::Right => self.tree.open(row),
            Action::Select => return self.choose(row),
            Action::NextProblem => return self.go_to_failure(row, Direction::Forward),
            Action::PreviousProblem => return self.go_to_failure(row, Direction::Backward),
            Action::Compare => {
                if let Some(attempt) = self.tree.rows().attempts_of(row).first() {
                    return Reaction::Compare(attempt.session);
                }
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn scroll_preview(&mut self, steps: isize) {
        if self.tree.selected_attempt().is_some() {
            self.verdict.scroll(steps);
        } else if let Some(overview) = &mut self.overview {
            overview.view.scroll(&overview.document.lines, steps);
        }
    }

    fn go_to_failure(&mut self, from: usize, direction: Direction) -> Reaction {
        let Some(row) = self.tree.next_failure(from, direction) else {
            return Reaction::Tell("No attempt failed.".into());
        };
        self.tree.select(row);
        Reaction::Handled
    }

    fn choose(&mut self, row: usize) -> Reaction {
        if let Some(attempt) = self.tree.rows().attempt_at(row) {
            return Reaction::Play(attempt.session);
        }
        self.tree.toggle(row);
        Reaction::Handled
    }

    /// A click selects a row, and a click on the selected row chooses it.
    fn click(&mut self, y: u16) -> Reaction {
        let Some(row) = self.tree.at(y) else { return Reaction::Handled };
        if self.tree.selected() == Some(row) {
            return self.choose(row);
        }
        self.tree.select(row);
        Reaction::Handled
    }

    /// The areas of the list and of the preview.
    fn arrange(&self, area: Rect) -> [Rect; 2] {
        if area.width >= WIDE {
            return Layout::horizontal([Constraint::Percentage(56), Constraint::Fill(1)])
                .areas(area);
        }
        let share = if self.focus == Focus::Preview { 25 } else { 58 };
        Layout::vertical([Constraint::Percentage(share), Constraint::Fill(1)]).areas(area)
    }

    fn update_preview(&mut self, cx: &Context<'_>, area: Rect) {
        if let Some(attempt) = self.tree.selected_attempt() {
            let session = cx.snapshot.session(attempt.session);
            let evaluation = session.and_then(|session| session.about.eval.as_ref());
            return self.verdict.update(evaluation, cx, area);
        }
        let selected = self.tree.selected();
        if self.overview.as_ref().map(|overview| overview.row) != selected {
            self.overview = selected.map(|row| Overview {
                row,
                document: lines::overview(self.tree.rows(), row, cx),
                view: DocumentView::default(),
            });
        }
        if let Some(overview) = &mut self.overview {
            let area = paint::inside(area).inner(Margin::new(1, 0));
            overview.view.update(&overview.document.lines, area);
        }
    }

    fn draw_list(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let all: usize = self.runs.iter().map(|run| run.attempts.len()).sum();
        let shown = self.tree.rows().attempts.len();
        let counted = figures::plural(all as u64, "attempt");
        let note = if shown < all { format!("{shown} of {counted}") } else { counted };
        let focused = self.focus != Focus::Preview;
        let inner = paint::frame("eval runs", &note, focused, cx.theme, area, buffer);
        let filter = self.filter_line(usize::from(inner.width) / 2, cx);
        let header = lines::header(inner.width, cx.theme);
        paint::put_apart(filter, header, paint::row(inner, 0), buffer);

        if self.tree.rows().rows.is_empty() {
            let why = if self.runs.is_empty() {
                " No run has been saved here yet."
            } else {
                " No attempt matches."
            };
            paint::put(Span::styled(why, cx.theme.muted).into(), paint::row(inner, 1), buffer);
        }
        self.tree.draw(inner.width, cx, buffer);
    }

    fn filter_line(&self, cells: usize, cx: &Context<'_>) -> Line<'static> {
        let mut line = Line::from(Span::styled(" filter: ", cx.theme.focus));
        let typed = self.filter.text();
        if self.focus == Focus::Filter {
            line.extend(self.filter.spans(cells));
        } else if typed.is_empty() {
            return Line::default();
        } else {
            line.push_span(text::line(&typed));
        }
        line
    }

    fn draw_preview(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let focused = self.focus == Focus::Preview;
        if self.tree.selected_attempt().is_some() {
            return self.verdict.draw(focused, cx, area, buffer);
        }
        paint::frame("overview", "", focused, cx.theme, area, buffer);
        if let Some(overview) = &self.overview {
            overview.view.draw(&overview.document.lines, buffer);
        }
    }
}

impl Page for Browser {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.take_in_listings(cx);
        let [list, preview] = self.arrange(area);
        self.tree.update(paint::below_first_row(paint::inside(list)));
        self.update_preview(cx, preview);
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let [list, preview] = self.arrange(area);
        self.draw_list(cx, list, buffer);
        self.draw_preview(cx, preview, buffer);
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        self.take_in_listings(cx);
        match input {
            Input::Key(key, action) if self.focus == Focus::Filter => self.type_key(key, action),
            Input::Key(_, Some(action)) => self.act(action),
            Input::Paste(pasted) if self.focus == Focus::Filter => {
                self.filter.paste(&pasted);
                self.rebuild();
                Reaction::Handled
            }
            Input::Click { y, .. } => self.click(y),
            Input::Key(_, None) | Input::Paste(_) => Reaction::Ignored,
        }
    }

    fn hints(&self) -> Hints {
        use Action::*;
        let (moves, other_pane) = match self.focus {
            Focus::Filter => return vec![(Select, "keep the filter"), (Back, "clear it")],
            Focus::List => ("move", "scroll the preview"),
            Focus::Preview => ("scroll", "list"),
        };
        let enter = if self.tree.selected_attempt().is_some() { "replay" } else { "fold" };
        vec![
            (NextProblem, "failure"),
            (Select, enter),
            (Filter, "filter"),
            (Compare, "compare"),
            (Up, moves),
            (NextPane, other_pane),
            (Help, "keys"),
        ]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Runs)
    }
}
