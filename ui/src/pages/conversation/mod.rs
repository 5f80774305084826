//! The conversation: prompts and replies in full, and a line for each call. It opens at the tree's
//! node, and the tree then goes to the node at which it is closed.

mod entries;
mod rows;
mod texts;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use regex::Regex;
use spanwatch_model::Session;
use spanwatch_model::insight::Place;
use spanwatch_model::query::{Bookmark, Direction};
use spanwatch_report::text;

use self::entries::Entry;
use self::rows::{Row, Rows};
use self::texts::Texts;
use super::{Input, Page, Reaction};
use crate::keymap::Action;
use crate::list::{self, TO_END, TO_START};
use crate::panes::footer::Hints;
use crate::panes::gists::Gists;
use crate::{Command, Context, paint};

/// Longer lines of prose are hard to read.
const WIDEST_TEXT: u16 = 120;
/// The cursor's mark, and a space.
const GUTTER: u16 = 2;
/// A text that arrives moves the rows, which can bring other texts near.
const MOST_PASSES: usize = 3;

#[derive(Default)]
pub struct Conversation {
    /// None while following.
    cursor: Option<Cursor>,
    has_moved: bool,
    /// The match that the cursor is at. It may lie within the cursor's entry, as in a subagent.
    found: Option<Bookmark>,
    /// The pattern whose row the cursor goes to, once its entry's text has been read.
    sought: Option<Regex>,
    texts: Texts,
    gists: Gists,
    /// The rows in view, and which of them has the cursor.
    window: Vec<Row>,
    cursor_row: Option<Row>,
    area: Rect,
}

/// A [`Row`] that can be found again in a later snapshot.
#[derive(Clone, Copy)]
struct Cursor {
    entry: Bookmark,
    index: usize,
}

impl Conversation {
    /// With no node it follows the end.
    pub fn at(node: Option<Place>, session: &Session) -> Conversation {
        let mut page = Conversation::default();
        if let Some(node) = node {
            let row = page.rows(session).start_of(entries::standing_for(node, session));
            page.cursor = Some(Cursor::at(row, session));
        }
        page
    }
}

impl Page for Conversation {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.area = text_area(area);
        let Some(session) = cx.session else { return };
        let mut near = self.place_window(session);
        for _ in 0..MOST_PASSES {
            let texts = of_kind(&near, Entry::Text, session);
            if !self.texts.update(&texts, self.area.width.into(), session, cx) {
                break;
            }
            near = self.place_window(session);
        }
        if self.go_to_sought_row(session) {
            near = self.place_window(session);
        }
        self.gists.update(&of_kind(&near, Entry::Line, session), session, cx.host);
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let Some(session) = cx.session else { return };
        paint::frame("conversation", &self.note(session), true, cx.theme, area, buffer);
        let rows = self.rows(session);
        for (&row, area) in self.window.iter().zip(self.area.rows()) {
            paint::put(rows.line(row, area.width.into(), &self.gists, cx), area, buffer);
            if self.cursor.is_some() && self.cursor_row == Some(row) {
                let gutter = Rect { x: area.x.saturating_sub(GUTTER), width: 1, ..area };
                paint::put(Line::styled("▶", cx.theme.focus), gutter, buffer);
            }
        }
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        let Some(session) = cx.session else { return Reaction::Ignored };
        let Some(from) = self.find_cursor(session) else { return Reaction::Ignored };
        let action = match input {
            Input::Key(_, Some(action)) => action,
            Input::Click { y, .. } => {
                // The window may be of an earlier snapshot.
                self.place_window(session);
                if let Some(&row) = paint::row_at(self.area, y).and_then(|y| self.window.get(y)) {
                    self.move_to(Some(row), session);
                }
                return Reaction::Handled;
            }
            _ => return Reaction::Ignored,
        };
        match action {
            Action::Back | Action::Conversation | Action::Select if self.has_moved => {
                return Reaction::Return(self.found.or(self.cursor.map(|cursor| cursor.entry)));
            }
            Action::Select => {
                return Reaction::Return(Some(Bookmark::of(from.entry.within(session))));
            }
            Action::Copy => return self.copy(from, session),
            Action::NextTurn => self.go_to_turn(from.entry.turn + 1, session),
            Action::PreviousTurn
                if from == self.rows(session).start_of(root(from.entry.turn, session)) =>
            {
                self.go_to_turn(from.entry.turn.saturating_sub(1), session);
            }
            Action::PreviousTurn => self.go_to_turn(from.entry.turn, session),
            _ => match list::steps(action, self.area.height) {
                Some(steps) => self.step(from, steps, session),
                None => return Reaction::Ignored,
            },
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        vec![
            (Action::Up, "scroll"),
            (Action::PreviousTurn, "turn"),
            (Action::Search, "search"),
            (Action::Bottom, "follow"),
            (Action::Copy, "copy"),
            (Action::Back, "the tree, at this node"),
        ]
    }

    fn searched_from(&self, session: &Session) -> Option<Place> {
        let found = self.found.and_then(|found| found.find(session));
        found.or_else(|| Some(self.find_cursor(session)?.entry))
    }

    fn show_match(&mut self, place: Place, pattern: &Regex, session: &Session) {
        let entry = entries::standing_for(place, session);
        self.move_to(Some(self.rows(session).start_of(entry)), session);
        self.found = Some(Bookmark::of(place.within(session)));
        if Entry::of(entry.within(session)) == Some(Entry::Text) {
            self.sought = Some(pattern.clone());
        }
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Conversation)
    }
}

impl Conversation {
    fn rows<'a>(&'a self, session: &'a Session) -> Rows<'a> {
        Rows { session, texts: &self.texts }
    }

    /// None only in a session with no turn. An entry that has gone leaves the cursor in its turn.
    fn find_cursor(&self, session: &Session) -> Option<Row> {
        let (rows, last) = (self.rows(session), entries::last(session)?);
        let Some(cursor) = self.cursor else { return Some(rows.end_of(last)) };
        let turn = cursor.entry.likely_turn(session);
        let node = cursor.entry.find(session).unwrap_or_else(|| root(turn, session));
        let end = rows.end_of(entries::standing_for(node, session));
        Some(Row { index: cursor.index.min(end.index), ..end })
    }

    /// The cursor stays a third of the way down, except near the ends. Returns the entries within
    /// a page of the view, which are read ahead.
    fn place_window(&mut self, session: &Session) -> Vec<Place> {
        self.cursor_row = self.find_cursor(session);
        let Some(cursor) = self.cursor_row else {
            self.window.clear();
            return Vec::new();
        };
        let height = usize::from(self.area.height).max(1);
        let rows = self.rows(session);
        let above = rows.walk(cursor, Direction::Backward, height * 2);
        let below = rows.walk(cursor, Direction::Forward, height * 2);
        let rows_above = (height / 3).max((height - 1).saturating_sub(below.len()));
        let hidden_above = above.len().saturating_sub(rows_above);

        let all: Vec<Row> = above.into_iter().rev().chain([cursor]).chain(below).collect();
        self.window = all.iter().copied().skip(hidden_above).take(height).collect();
        let mut near: Vec<Place> = all.iter().map(|row| row.entry).collect();
        near.dedup();
        near
    }

    /// Going past the end follows again.
    fn step(&mut self, from: Row, steps: isize, session: &Session) {
        let rows = self.rows(session);
        let to = match steps {
            TO_START => entries::first(session).map(|first| rows.start_of(first)),
            TO_END => None,
            _ if steps < 0 => {
                rows.walk(from, Direction::Backward, steps.unsigned_abs()).pop().or(Some(from))
            }
            _ => rows.walk(from, Direction::Forward, steps.unsigned_abs()).pop(),
        };
        self.move_to(to, session);
    }

    fn go_to_turn(&mut self, turn: usize, session: &Session) {
        if turn < session.turns.len() {
            self.move_to(Some(self.rows(session).start_of(root(turn, session))), session);
        }
    }

    fn move_to(&mut self, row: Option<Row>, session: &Session) {
        self.cursor = row.map(|row| Cursor::at(row, session));
        self.has_moved = true;
        self.found = None;
        self.sought = None;
    }

    /// Returns whether the cursor has moved.
    fn go_to_sought_row(&mut self, session: &Session) -> bool {
        let Some(Row { entry, .. }) = self.cursor_row else { return false };
        let is_read = self.texts.get(entry.within(session)).is_some();
        let Some(pattern) = self.sought.take_if(|_| is_read) else { return false };
        let Some(row) = self.rows(session).first_match(entry, &pattern) else { return false };
        self.cursor = Some(Cursor::at(row, session));
        true
    }

    fn copy(&self, row: Row, session: &Session) -> Reaction {
        match self.texts.get(row.entry.within(session)).filter(|text| !text.source.is_empty()) {
            Some(text) => Reaction::Command(Command::Copy(text::without_controls(&text.source))),
            None => Reaction::Tell("Only a prompt or a reply is copied here.".to_owned()),
        }
    }

    fn note(&self, session: &Session) -> String {
        let (Some(_), Some(row)) = (self.cursor, self.cursor_row) else {
            return "following".to_owned();
        };
        let number = session.turn_number(row.entry.turn);
        let position = format!("turn {number} of {}", session.turn_count());
        if session.has_dropped_turns() { position + " still in memory" } else { position }
    }
}

impl Cursor {
    fn at(row: Row, session: &Session) -> Cursor {
        Cursor { entry: Bookmark::of(row.entry.within(session)), index: row.index }
    }
}

fn root(turn: usize, session: &Session) -> Place {
    Place::of(turn, session.turns[turn].root())
}

fn of_kind(entries: &[Place], kind: Entry, session: &Session) -> Vec<Place> {
    entries.iter().copied().filter(|entry| Entry::of(entry.within(session)) == Some(kind)).collect()
}

/// In the middle of a wide page.
fn text_area(page: Rect) -> Rect {
    let inner = paint::inside(page);
    let room = inner.width.saturating_sub(GUTTER + 1);
    let width = room.min(WIDEST_TEXT);
    Rect { x: inner.x + GUTTER.min(inner.width) + (room - width) / 2, width, ..inner }
}
