//! The board: every live session with what it is doing, and below them all the history.

mod entry;
mod listing;
mod preview;
mod ranking;
mod results;
mod rows;

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::Key;

use self::preview::{Preview, Subject};
use self::results::Results;
use self::rows::LiveRow;
use super::{Input, Page, Reaction};
use crate::field::TextField;
use crate::keymap::Action;
use crate::list::{self, List};
use crate::panes::footer::Hints;
use crate::{Command, Context, Host, paint};

/// From this many columns on, the preview is beside the history and not below it.
const WIDE: u16 = 110;
const PLACEHOLDER: &str = "type a title, any text, or file:PATH";

pub struct Board {
    query: TextField,
    focus: Focus,
    results: Results,
    /// Counts through the live sessions and on into the history.
    cursor: usize,
    /// The session that the user has moved to. The cursor stays on it while the rows change.
    chosen: Option<Key>,
    /// Enter came before the matches did.
    opens_best: bool,
    live: List,
    history: List,
    preview: Preview,
    areas: Areas,
    host: Arc<dyn Host>,
}

#[derive(Clone, Copy, PartialEq)]
enum Focus {
    /// Every letter is text.
    Query,
    /// The letters in the footer are keys, and any other goes back to the query.
    Rows,
}

#[derive(Default)]
struct Areas {
    query: Rect,
    live: Rect,
    history: Rect,
    preview: Rect,
}

impl Page for Board {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.results.update(self.query.text(), cx);
        if let Some(chosen) = self.chosen
            && self.subject().is_none_or(|subject| subject.entry.session != chosen)
        {
            match self.results.position(chosen) {
                Some(position) => self.cursor = position,
                None => self.chosen = None,
            }
        }
        self.cursor = self.cursor.min(self.results.len().saturating_sub(1));

        let live = self.results.listing.live.len();
        self.areas = Areas::new(live, area);
        self.live.selected = self.cursor;
        self.live.update(live, paint::inside(self.areas.live));
        self.history.selected = self.cursor.saturating_sub(live);
        self.history.update(self.results.len() - live, paint::inside(self.areas.history));
        if let Some(subject) = self.results.get(self.cursor) {
            self.preview.update(subject.entry, self.results.listing.catalog.clone(), cx);
        }
    }

    fn draw(&self, cx: &Context<'_>, _: Rect, buffer: &mut Buffer) {
        paint::put(self.query_line(cx), self.areas.query, buffer);
        self.draw_live(cx, buffer);
        self.draw_history(cx, buffer);
        if let Some(subject) = self.subject() {
            let query = self.results.listing.query.as_ref();
            self.preview.draw(subject, query, cx, self.areas.preview, buffer);
        } else {
            paint::frame("preview", "", false, cx.theme, self.areas.preview, buffer);
        }
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        let before = self.query.text();
        self.opens_best = false;
        let reaction = match input {
            Input::Key(key, action) => self.key(key, action, cx),
            Input::Paste(pasted) => {
                self.query.paste(&pasted);
                Reaction::Handled
            }
            Input::Click { x, y } => self.click(x, y),
        };
        if self.query.text() != before {
            self.focus = Focus::Query;
            self.cursor = 0;
            self.chosen = None;
        }
        reaction
    }

    fn take_late_reaction(&mut self) -> Option<Reaction> {
        if !self.opens_best || !self.results.has_best_for(&self.query.text()) {
            return None;
        }
        self.opens_best = false;
        Some(self.open())
    }

    fn hints(&self) -> Hints {
        use Action::*;
        match self.focus {
            Focus::Query => {
                vec![(Up, "move"), (Select, "open"), (NextPane, "more keys"), (Back, "back")]
            }
            Focus::Rows => vec![
                (Up, "move"),
                (Select, "open"),
                (Copy, "copy the resume command"),
                (Usage, "usage"),
                (Search, "search"),
                (Back, "back"),
            ],
        }
    }

    fn is_about_all_sessions(&self) -> bool {
        true
    }

    fn takes_letters(&self) -> bool {
        self.focus == Focus::Query
    }
}

impl Board {
    pub fn new(host: Arc<dyn Host>) -> Board {
        Board {
            query: TextField::default(),
            focus: Focus::Query,
            results: Results::default(),
            cursor: 0,
            chosen: None,
            opens_best: false,
            live: List::default(),
            history: List::default(),
            preview: Preview::default(),
            areas: Areas::default(),
            host,
        }
    }

    fn subject(&self) -> Option<Subject<'_>> {
        self.results.get(self.cursor)
    }

    fn key(&mut self, key: KeyEvent, action: Option<Action>, cx: &Context<'_>) -> Reaction {
        if key.code == KeyCode::Enter {
            if self.chosen.is_some() || self.query.text().is_empty() {
                return self.open();
            }
            self.opens_best = true;
            return Reaction::Handled;
        }
        if self.focus == Focus::Query && self.query.edit(key) {
            return Reaction::Handled;
        }
        let page = paint::inside(self.areas.history).height;
        if let Some(steps) = action.and_then(|action| list::steps(action, page)) {
            self.move_to(self.cursor.saturating_add_signed(steps));
            return Reaction::Handled;
        }
        match (action, self.focus) {
            (Some(Action::NextPane), Focus::Query) => self.move_to(self.cursor),
            (Some(Action::NextPane | Action::Search), _) => self.focus = Focus::Query,
            (Some(Action::Copy), _) => return self.copy_resume_command(cx),
            (Some(Action::Usage | Action::Waiting | Action::Help), _) => return Reaction::Ignored,
            _ => return Reaction::handled_if(self.query.edit(key)),
        }
        Reaction::Handled
    }

    fn click(&mut self, x: u16, y: u16) -> Reaction {
        let live = self.results.listing.live.len();
        let index = if self.areas.history.contains((x, y).into()) {
            self.history.at(y).map(|index| live + index)
        } else {
            self.live.at(y)
        };
        let Some(index) = index.filter(|index| *index < self.results.len()) else {
            return Reaction::Handled;
        };
        self.move_to(index);
        self.open()
    }

    fn move_to(&mut self, index: usize) {
        self.focus = Focus::Rows;
        self.cursor = index.min(self.results.len().saturating_sub(1));
        self.chosen = self.subject().map(|subject| subject.entry.session);
    }

    /// At its latest hit, if it was found by its content.
    fn open(&self) -> Reaction {
        let Some(Subject { entry, hits }) = self.subject() else { return Reaction::Handled };
        let archived =
            self.results.listing.catalog.as_ref().and_then(|catalog| catalog.archived(entry));
        let command = archived.map(|it| Command::Open(entry.session, it.whereabouts.clone()));
        Reaction::Show { session: entry.session, node: hits.first().map(|hit| hit.node), command }
    }

    fn copy_resume_command(&self, cx: &Context<'_>) -> Reaction {
        match self.subject().and_then(|it| preview::resume_command(it.entry, &**cx.host)) {
            Some(command) => Reaction::Command(Command::Copy(command)),
            None => Reaction::Tell("No command is known that resumes this session.".into()),
        }
    }

    fn query_line(&self, cx: &Context<'_>) -> Line<'static> {
        let mut line = Line::default();
        if self.focus == Focus::Query {
            line.push_span(Span::styled(" › ", cx.theme.focus));
            line.extend(self.query.spans(self.areas.query.width.saturating_sub(3).into()));
        } else {
            line.push_span(Span::styled(" › ", cx.theme.muted));
            line.push_span(spanwatch_report::text::line(&self.query.text()) + " ");
        }
        if self.query.text().is_empty() {
            line.push_span(Span::styled(PLACEHOLDER, cx.theme.muted));
        }
        line
    }

    fn draw_live(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let entries = &self.results.listing.live;
        let has_cursor = self.cursor < entries.len();
        let below = self.live.below();
        let note = if below > 0 { format!("{below} more") } else { String::new() };
        let inside = paint::frame("live", &note, has_cursor, cx.theme, self.areas.live, buffer);
        let first = self.live.at(inside.y).unwrap_or(0);
        let mut shown = Vec::new();
        for entry in entries.iter().skip(first).take(inside.height.into()) {
            // One that has just left memory is gone from the next listing.
            let Some(session) = cx.snapshot.session(entry.session) else { break };
            shown.push(LiveRow::new(entry, session, cx));
        }
        for (line, row) in
            rows::live_lines(&shown, inside.width.into(), cx).into_iter().zip(inside.rows())
        {
            paint::put(line, row, buffer);
        }
        if has_cursor && !inside.is_empty() {
            self.live.draw_selection(cx.theme, buffer);
        }
    }

    fn draw_history(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let results = &self.results;
        let live = results.listing.live.len();
        let has_cursor = self.cursor >= live;
        let is_search = !results.listing.request.typed.trim().is_empty();
        let title = if is_search { "matches" } else { "history" };
        let area = self.areas.history;
        let inside = paint::frame(title, &results.note(), has_cursor, cx.theme, area, buffer);
        let line = |index: usize| match results.get(live + index) {
            Some(it) => rows::past_line(it.entry, it.hits.first(), inside.width.into(), cx),
            None => Line::default(),
        };
        self.history.draw_items(line, buffer);
        if has_cursor {
            self.history.draw_selection(cx.theme, buffer);
        }
        if is_search && results.len() == 0 && !results.is_searching() {
            let nothing = Line::styled(" No session matches.", cx.theme.muted);
            paint::put(nothing, paint::row(inside, 0), buffer);
        }
    }
}

/// Freeing a long history would hold up the next frame.
impl Drop for Board {
    fn drop(&mut self) {
        let results = std::mem::take(&mut self.results);
        self.host.spawn(Box::new(move || drop(results)));
    }
}

impl Areas {
    fn new(live: usize, area: Rect) -> Areas {
        let needed = if live == 0 { 0 } else { live + 2 };
        let live_height = needed.min(usize::from(area.height / 2)) as u16;
        let heights = [Constraint::Length(1), Constraint::Length(live_height), Constraint::Fill(1)];
        let [query, live, rest] = Layout::vertical(heights).areas(area);
        let [history, preview] = if area.width >= WIDE {
            Layout::horizontal([Constraint::Percentage(58), Constraint::Fill(1)]).areas(rest)
        } else {
            let preview = if rest.height >= 12 { rest.height * 2 / 5 } else { 0 };
            Layout::vertical([Constraint::Fill(1), Constraint::Length(preview)]).areas(rest)
        };
        Areas { query, live, history, preview }
    }
}
