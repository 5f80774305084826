//! The run browser: saved eval runs as a tree, and beside it how the selected attempt was judged.

mod lines;
mod rows;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Span;
use spanwatch_model::{Attempt, EvalRun, Key, Listings};
use spanwatch_report::figures;

use self::rows::{Level, Rows};
use super::{Input, Page, Reaction};
use crate::document::{Document, DocumentView};
use crate::field::TextField;
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::panes::verdict::VerdictPane;
use crate::{Command, Context, list, paint};

/// From this many columns on, the preview is beside the list and not below it.
const WIDE: u16 = 130;

#[derive(Default)]
pub struct Browser {
    listings: Listings,
    runs: Vec<EvalRun>,
    rows: Rows,
    /// The rows that no fold hides, as indexes.
    visible: Vec<usize>,
    /// Where the user has opened or closed a row.
    folds: HashMap<Key, bool>,
    list: List,
    filter: TextField,
    is_typing: bool,
    preview_has_focus: bool,
    verdict: VerdictPane,
    overview: (Option<usize>, DocumentView),
    overview_text: Option<Document>,
    requested: HashSet<Key>,
}

impl Browser {
    /// Takes in a new listing. The cursor stays on its row.
    fn update(&mut self, cx: &Context<'_>) {
        let listings = &cx.snapshot.intake.listings;
        let is_same = |(ours, theirs)| Arc::ptr_eq(ours, theirs);
        if self.listings.len() == listings.len()
            && self.listings.values().zip(listings.values()).all(is_same)
        {
            return;
        }
        (self.listings, self.runs) = (listings.clone(), cx.snapshot.intake.eval_runs());
        // An attempt that was read before its run had saved its verdict is read again.
        let is_stale = |attempt: &&Attempt| {
            let loaded = self
                .requested
                .contains(&attempt.session)
                .then(|| cx.snapshot.session(attempt.session));
            loaded
                .flatten()
                .and_then(|session| session.about.eval.as_ref())
                .is_some_and(|eval| eval.attempt != **attempt)
        };
        let stale: Vec<&Attempt> =
            self.runs.iter().flat_map(|run| &run.attempts).filter(is_stale).collect();
        stale.iter().for_each(|attempt| _ = self.requested.remove(&attempt.session));
        self.rebuild();
    }

    fn rebuild(&mut self) {
        // A cursor that is still at the top stays there when a newer run comes.
        let selected = self.selected().filter(|&row| row > 0).map(|row| self.rows.rows[row].id);
        self.rows = Rows::new(&self.runs, &self.filter.text());
        self.overview_text = None;
        self.select(self.rows.rows.iter().position(|row| Some(row.id) == selected).unwrap_or(0));
    }

    fn selected(&self) -> Option<usize> {
        self.visible.get(self.list.selected).copied()
    }

    fn selected_attempt(&self) -> Option<&Attempt> {
        self.rows.attempt_at(self.selected()?)
    }

    /// By default the newest run that has attempts is open, down to its failures. A filter opens
    /// everything.
    fn is_open(&self, index: usize) -> bool {
        let row = &self.rows.rows[index];
        let by_default = || match row.level {
            _ if !self.filter.text().trim().is_empty() => true,
            Level::Run { .. } => row.attempts.start == 0,
            Level::Eval => self.rows.attempts_of(index).iter().any(Attempt::is_failure),
            Level::Experiment | Level::Attempt => true,
        };
        self.folds.get(&row.id).copied().unwrap_or_else(by_default)
    }

    /// Moves the cursor to a row, and opens what hides it.
    fn select(&mut self, row: usize) {
        let closed: Vec<usize> =
            self.rows.ancestors(row).filter(|&above| !self.is_open(above)).collect();
        self.folds.extend(closed.into_iter().map(|above| (self.rows.rows[above].id, true)));
        let next = |&index: &usize| {
            Some(if self.is_open(index) { index + 1 } else { self.rows.rows[index].after })
        };
        let exists = |index: &usize| *index < self.rows.rows.len();
        self.visible =
            std::iter::successors(Some(0).filter(exists), |index| next(index).filter(exists))
                .collect();
        self.list.selected = self.visible.partition_point(|&index| index < row);
    }

    fn fold(&mut self, row: usize, open: bool) {
        if self.rows.rows[row].level != Level::Attempt && self.is_open(row) != open {
            self.folds.insert(self.rows.rows[row].id, open);
            return self.select(row);
        }
        let parent = self.rows.ancestors(row).next();
        parent.filter(|_| !open).into_iter().for_each(|parent| self.select(parent));
    }

    fn go_to_failure(&mut self, from: usize, forward: bool) -> Reaction {
        let mut around = (from + 1..self.rows.rows.len()).chain(0..=from);
        let is_failure = |&row: &usize| self.rows.attempt_at(row).is_some_and(Attempt::is_failure);
        let found = if forward {
            around.find(is_failure)
        } else {
            around.rev().skip(1).chain([from]).find(is_failure)
        };
        let Some(row) = found else { return Reaction::Tell("No attempt failed.".into()) };
        self.select(row);
        Reaction::Handled
    }

    fn choose(&mut self, row: usize) -> Reaction {
        if let Some(attempt) = self.rows.attempt_at(row) {
            return Reaction::Play(attempt.session);
        }
        self.fold(row, !self.is_open(row));
        Reaction::Handled
    }

    fn type_key(&mut self, key: KeyEvent, action: Option<Action>) -> Reaction {
        match key.code {
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Esc => self.clear_filter(),
            _ if self.filter.edit(key) => self.rebuild(),
            _ if action.is_some_and(|action| self.list.handle(action, self.visible.len())) => {}
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn clear_filter(&mut self) {
        (self.filter, self.is_typing) = (TextField::default(), false);
        self.rebuild();
    }

    fn act(&mut self, action: Action) -> Reaction {
        let scrolled =
            list::steps(action, self.verdict.height()).filter(|_| self.preview_has_focus);
        match (action, self.selected(), scrolled) {
            (_, _, Some(steps)) if self.selected_attempt().is_some() => self.verdict.scroll(steps),
            (_, _, Some(steps)) => self
                .overview_text
                .iter()
                .for_each(|text| self.overview.1.scroll(&text.lines, steps)),
            _ if self.list.handle(action, self.visible.len()) => {}
            (Action::NextPane | Action::PreviousPane, ..) => self.preview_has_focus ^= true,
            (Action::Back, ..) if self.preview_has_focus => self.preview_has_focus = false,
            (Action::Back, ..) if !self.filter.text().is_empty() => self.clear_filter(),
            (Action::Filter | Action::Search, ..) => {
                (self.is_typing, self.preview_has_focus) = (true, false)
            }
            (Action::Left | Action::Right, Some(row), _) => self.fold(row, action == Action::Right),
            (Action::Compare, Some(row), _) => {
                let attempt = self.rows.attempts_of(row).first();
                return attempt
                    .map_or(Reaction::Handled, |attempt| Reaction::Compare(attempt.session));
            }
            (Action::Select, Some(row), _) => return self.choose(row),
            (Action::NextProblem | Action::PreviousProblem, Some(row), _) => {
                return self.go_to_failure(row, action == Action::NextProblem);
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn draw_list(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let (all, shown) = (
            self.runs.iter().map(|run| run.attempts.len()).sum::<usize>(),
            self.rows.attempts.len(),
        );
        let counted = figures::plural(all as u64, "attempt");
        let note = if shown < all { format!("{shown} of {counted}") } else { counted };
        let inner =
            paint::frame("eval runs", &note, !self.preview_has_focus, cx.theme, area, buffer);
        let lead = Span::styled(" filter: ", cx.theme.focus);
        let filter = match self.filter.text() {
            _ if self.is_typing => {
                [vec![lead], self.filter.spans(usize::from(inner.width) / 2)].concat()
            }
            text if text.is_empty() => Vec::new(),
            text => vec![lead, spanwatch_report::text::line(&text).into()],
        };
        paint::put_apart(
            filter.into(),
            lines::header(inner.width, cx.theme),
            paint::row(inner, 0),
            buffer,
        );

        let body = Rect {
            y: inner.y + inner.height.min(1),
            height: inner.height.saturating_sub(1),
            ..inner
        };
        if self.visible.is_empty() {
            let why = if self.runs.is_empty() {
                " No run has been saved here yet."
            } else {
                " No attempt matches."
            };
            paint::put(Span::styled(why, cx.theme.muted).into(), paint::row(body, 0), buffer);
        }
        let mut list = std::mem::take(&mut self.list);
        let line = |index: usize| {
            let row = self.visible[index];
            lines::row(&self.rows, row, self.is_open(row), body.width, cx)
        };
        list.draw(self.visible.len(), line, cx.theme, body, buffer);
        self.list = list;
    }

    fn draw_preview(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        if let Some(attempt) = self.selected_attempt() {
            let loaded = cx
                .snapshot
                .session(attempt.session)
                .and_then(|session| session.about.eval.as_ref());
            return self.verdict.draw(loaded, self.preview_has_focus, cx, area, buffer);
        }
        let selected = self.selected();
        if self.overview.0 != selected || self.overview_text.is_none() {
            self.overview = (selected, DocumentView::default());
            self.overview_text = selected.map(|row| lines::overview(&self.rows, row, cx));
        }
        let inner = paint::frame("overview", "", self.preview_has_focus, cx.theme, area, buffer);
        let lines = self.overview_text.as_ref().map_or(&[][..], |text| &text.lines);
        self.overview.1.draw(lines, inner.inner(Margin::new(1, 0)), buffer);
    }
}

impl Page for Browser {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        self.update(cx);
        let [list, preview] = if area.width >= WIDE {
            Layout::horizontal([Constraint::Percentage(56), Constraint::Fill(1)]).areas(area)
        } else {
            let share = if self.preview_has_focus { 25 } else { 58 };
            Layout::vertical([Constraint::Percentage(share), Constraint::Fill(1)]).areas(area)
        };
        self.draw_list(cx, list, buffer);
        self.draw_preview(cx, preview, buffer);
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        self.update(cx);
        match input {
            Input::Key(key, action) if self.is_typing => self.type_key(key, action),
            Input::Key(_, action) => action.map_or(Reaction::Ignored, |action| self.act(action)),
            Input::Paste(pasted) if self.is_typing => {
                self.filter.paste(&pasted);
                self.rebuild();
                Reaction::Handled
            }
            Input::Paste(_) => Reaction::Ignored,
            Input::Click { y, .. } => {
                let clicked = self.list.at(y).filter(|&index| index < self.visible.len());
                let again = self.selected().filter(|_| clicked == Some(self.list.selected));
                self.list.selected = clicked.unwrap_or(self.list.selected);
                again.map_or(Reaction::Handled, |row| self.choose(row))
            }
        }
    }

    fn hints(&self) -> Hints {
        use Action::*;
        if self.is_typing {
            return vec![(Select, "keep the filter"), (Back, "clear it")];
        }
        let enter = if self.selected_attempt().is_some() { "replay" } else { "fold" };
        let (moves, other) = if self.preview_has_focus {
            ("scroll", "list")
        } else {
            ("move", "scroll the preview")
        };
        vec![
            (NextProblem, "failure"),
            (Select, enter),
            (Filter, "filter"),
            (Compare, "compare"),
            (Up, moves),
            (NextPane, other),
            (Help, "keys"),
        ]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Runs)
    }

    fn is_about_session(&self) -> bool {
        false
    }

    fn needs(&mut self) -> Option<Command> {
        let session = self.selected_attempt()?.session;
        self.requested.insert(session).then_some(Command::Load(session))
    }
}
