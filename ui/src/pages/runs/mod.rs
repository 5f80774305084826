//! The run browser: three views of saved eval runs, and beside them how the selected attempt was
//! judged.

mod change_rows;
mod changes;
mod filter;
mod lines;
mod matrix;
mod results;
mod rows;
mod tabs;
mod tree;
mod view;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::Key;
use spanwatch_model::insight::evals::most_telling;
use spanwatch_model::query::Direction;
use spanwatch_report::{figures, text};

use self::changes::Changes;
use self::filter::Filter;
use self::matrix::MatrixView;
use self::results::Results;
use self::tabs::{TITLE, Tab};
use self::tree::RunTree;
use self::view::View;
use super::{Input, Page, Reaction};
use crate::document::{Document, DocumentView};
use crate::field::TextField;
use crate::keymap::Action;
use crate::panes::footer::Hints;
use crate::panes::verdict::VerdictPane;
use crate::{Context, list, paint};

/// From this many columns on, the preview is beside the list and not below it.
const WIDE: u16 = 130;

#[derive(Default)]
pub struct Browser {
    results: Results,
    tab: Tab,
    changes: Changes,
    matrix: MatrixView,
    tree: RunTree,
    filter: TextField,
    focus: Focus,
    /// The frame around the view.
    area: Rect,
    /// The preview of an attempt.
    verdict: VerdictPane,
    /// The preview of anything else, until the next input or listing.
    overview: Option<Document>,
    overview_view: DocumentView,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Focus {
    #[default]
    List,
    Filter,
    Preview,
}

impl Browser {
    /// The selected attempt, for its preview, and those whose tokens are wanted. Each comes once.
    pub fn take_attempts_to_load(&mut self) -> Vec<Key> {
        if let Some(session) = self.view().attempt().map(|attempt| attempt.session) {
            self.results.request(session);
        }
        if self.tab == Tab::Runs {
            self.results.request_usage(self.tree.selected_attempts());
        }
        self.results.take_requests()
    }

    fn view(&self) -> &dyn View {
        match self.tab {
            Tab::Changes => &self.changes,
            Tab::Matrix => &self.matrix,
            Tab::Runs => &self.tree,
        }
    }

    fn view_mut(&mut self) -> &mut dyn View {
        match self.tab {
            Tab::Changes => &mut self.changes,
            Tab::Matrix => &mut self.matrix,
            Tab::Runs => &mut self.tree,
        }
    }

    fn take_in(&mut self, cx: &Context<'_>) {
        if self.results.take_in(cx.snapshot) {
            self.rebuild();
        }
    }

    fn rebuild(&mut self) {
        let filter = Filter::new(&self.filter.text());
        self.changes.rebuild(self.results.review.clone(), &filter);
        self.matrix.rebuild(self.results.review.clone(), &filter);
        self.tree.rebuild(&self.results.runs, &filter);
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
            return Reaction::handled_if(action.is_some_and(|action| self.move_by(action)));
        }
        Reaction::Handled
    }

    fn clear_filter(&mut self) {
        self.filter = TextField::default();
        self.focus = Focus::List;
        self.rebuild();
    }

    fn move_by(&mut self, action: Action) -> bool {
        self.overview = None;
        self.view_mut().move_by(action)
    }

    fn act(&mut self, action: Action) -> Reaction {
        let is_in_preview = self.focus == Focus::Preview;
        if is_in_preview && let Some(steps) = list::steps(action, self.verdict.height()) {
            self.scroll_preview(steps);
            return Reaction::Handled;
        }
        if self.move_by(action) {
            return Reaction::Handled;
        }
        match action {
            Action::NextPane | Action::PreviousPane | Action::Back if is_in_preview => {
                self.focus = Focus::List
            }
            Action::NextPane | Action::PreviousPane => self.focus = Focus::Preview,
            Action::Back if !self.filter.text().is_empty() => self.clear_filter(),
            Action::Filter | Action::Search => self.focus = Focus::Filter,
            Action::NextTurn => self.tab = self.tab.next(),
            Action::PreviousTurn => self.tab = self.tab.previous(),
            Action::Select => return self.choose(),
            Action::NextProblem => return self.go_to_failure(Direction::Forward),
            Action::PreviousProblem => return self.go_to_failure(Direction::Backward),
            Action::Compare => return self.compare(),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn scroll_preview(&mut self, steps: isize) {
        if self.view().attempt().is_some() {
            self.verdict.scroll(steps);
        } else if let Some(overview) = &self.overview {
            self.overview_view.scroll(&overview.lines, steps);
        }
    }

    fn go_to_failure(&mut self, direction: Direction) -> Reaction {
        if self.view_mut().go_to_failure(direction) {
            return Reaction::Handled;
        }
        Reaction::Tell("No failure is listed here.".into())
    }

    fn choose(&mut self) -> Reaction {
        if self.view().is_on_fold() {
            self.view_mut().toggle_fold();
        } else if let Some(attempt) = self.view().attempt() {
            return Reaction::Play(attempt.session);
        }
        Reaction::Handled
    }

    fn compare(&self) -> Reaction {
        let attempt = match self.tab {
            Tab::Runs => most_telling(self.tree.selected_attempts()),
            Tab::Changes | Tab::Matrix => self.view().attempt(),
        };
        attempt.map_or(Reaction::Handled, |attempt| Reaction::Compare(attempt.session))
    }

    /// A click selects, and a click on what is selected chooses it.
    fn click(&mut self, x: u16, y: u16) -> Reaction {
        let position = Position { x, y };
        self.overview = None;
        if let Some(tab) = Tab::at(position, self.area) {
            self.tab = tab;
        } else if self.area.contains(position) && self.view_mut().click(x, y) {
            return self.choose();
        }
        Reaction::Handled
    }

    /// The areas of the list and of the preview.
    fn arrange(&self, area: Rect) -> [Rect; 2] {
        if area.width >= WIDE {
            return Layout::horizontal([Constraint::Percentage(56), Constraint::Fill(1)])
                .areas(area);
        }
        let share = if self.focus == Focus::Preview { 25 } else { 66 };
        Layout::vertical([Constraint::Percentage(share), Constraint::Fill(1)]).areas(area)
    }

    fn has_filter_line(&self) -> bool {
        self.focus == Focus::Filter || !self.filter.text().is_empty()
    }

    fn view_area(&self) -> Rect {
        let inside = paint::inside(self.area);
        if self.has_filter_line() { paint::below_first_row(inside) } else { inside }
    }

    fn update_preview(&mut self, cx: &Context<'_>, area: Rect) {
        if let Some(attempt) = self.view().attempt() {
            let session = cx.snapshot.session(attempt.session);
            let evaluation = session.and_then(|session| session.about.eval.as_ref());
            return self.verdict.update(evaluation, cx, area);
        }
        if self.overview.is_none() {
            self.overview = Some(self.view().overview(cx));
            self.overview_view.scroll_to(0);
        }
        if let Some(overview) = &self.overview {
            self.overview_view.update(&overview.lines, area.inner(Margin::new(2, 1)));
        }
    }

    fn draw_list(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let focused = self.focus != Focus::Preview;
        let inner = paint::frame(TITLE, &self.note(cx), focused, cx.theme, self.area, buffer);
        self.tab.draw_all(self.area, cx.theme, buffer);
        if self.has_filter_line() {
            paint::put(self.filter_line(inner.width.into(), cx), paint::row(inner, 0), buffer);
        }
        let area = self.view_area();
        let nothing = if self.results.runs.is_empty() {
            " No run has been saved here yet."
        } else if self.tree.rows().rows.is_empty() && self.view().attempt().is_none() {
            " No attempt matches."
        } else {
            return self.view().draw(cx, area, buffer);
        };
        paint::put(Span::styled(nothing, cx.theme.muted).into(), paint::row(area, 0), buffer);
    }

    fn note(&self, cx: &Context<'_>) -> String {
        if cx.snapshot.intake.being_listed.is_some() {
            return "reading…".into();
        }
        let count = match self.tab {
            Tab::Changes => self.results.review.attempts().count(),
            Tab::Matrix => self.results.review.matrix.attempts().count(),
            Tab::Runs => self.tree.rows().attempts.len(),
        };
        figures::plural(count as u64, "attempt")
    }

    fn filter_line(&self, cells: usize, cx: &Context<'_>) -> Line<'static> {
        let mut line = Line::from(Span::styled(" filter: ", cx.theme.focus));
        if self.focus == Focus::Filter {
            line.extend(self.filter.spans(cells.saturating_sub(line.width())));
        } else {
            line.push_span(text::line(&self.filter.text()));
        }
        line
    }

    fn draw_preview(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let focused = self.focus == Focus::Preview;
        if self.view().attempt().is_some() {
            return self.verdict.draw(focused, cx, area, buffer);
        }
        paint::frame("overview", "", focused, cx.theme, area, buffer);
        if let Some(overview) = &self.overview {
            self.overview_view.draw(&overview.lines, buffer);
        }
    }
}

impl Page for Browser {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.take_in(cx);
        let [list, preview] = self.arrange(area);
        self.area = list;
        let view_area = self.view_area();
        self.view_mut().update(view_area);
        self.update_preview(cx, preview);
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let [_, preview] = self.arrange(area);
        self.draw_list(cx, buffer);
        self.draw_preview(cx, preview, buffer);
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        self.take_in(cx);
        match input {
            Input::Key(key, action) if self.focus == Focus::Filter => self.type_key(key, action),
            Input::Key(_, Some(action)) => self.act(action),
            Input::Paste(pasted) if self.focus == Focus::Filter => {
                self.filter.paste(&pasted);
                self.rebuild();
                Reaction::Handled
            }
            Input::Click { x, y } => self.click(x, y),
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
        let enter = if self.view().is_on_fold() { "fold" } else { "replay" };
        vec![
            (Compare, "compare"),
            (Select, enter),
            (NextProblem, "failure"),
            (NextTurn, self.tab.next().name()),
            (Filter, "filter"),
            (Up, moves),
            (NextPane, other_pane),
            (Help, "keys"),
        ]
    }

    fn takes_letters(&self) -> bool {
        self.focus == Focus::Filter
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Runs)
    }
}
