//! The keys, jobs and layout that the three views share.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use regex::Regex;
use spanwatch_model::Session;
use spanwatch_model::insight::Place;
use spanwatch_model::query::{Bookmark, Search};

use super::{FilePosition, Listing, Query, Row, Target, View};
use crate::document::{Document, DocumentView};
use crate::field::TextField;
use crate::job::{Job, Same};
use crate::keymap::Action;
use crate::list::{self, List};
use crate::pages::{Input, Page, Reaction};
use crate::panes::footer::Hints;
use crate::{Command, Context, paint};

/// From this many columns on, the text is beside the list and not below it.
const WIDE: u16 = 110;

pub struct Inspector<V: View> {
    choice: Choice,
    /// Some while the user is typing the pattern.
    field: Option<TextField>,
    listing_job: Job<Version, Listing<V::Subject>>,
    /// A job is left to finish when only the session changes, or under a steady flow none would.
    is_listing: bool,
    /// What the latest job was asked for, and what the rows on screen were.
    asked: Option<Choice>,
    listed: Option<Choice>,
    listing: Option<Listing<V::Subject>>,
    list: List,
    document_job: Job<Same<V::Subject>, Document>,
    document: Option<Document>,
    /// The row that the view was last scrolled for.
    scrolled_for: Option<usize>,
    view: DocumentView,
    focus: Focus,
}

/// What the user has asked to see.
#[derive(Clone, PartialEq)]
struct Choice {
    node: Bookmark,
    has_stepped: bool,
    is_unfolded: bool,
    pattern: String,
}

#[derive(PartialEq)]
struct Version {
    session: Same<Session>,
    choice: Choice,
    area: Rect,
}

#[derive(Clone, Copy, PartialEq)]
enum Focus {
    List,
    Text,
}

impl<V: View> Inspector<V> {
    pub fn at(node: Bookmark) -> Self {
        Inspector {
            choice: Choice { node, has_stepped: false, is_unfolded: false, pattern: String::new() },
            field: None,
            listing_job: Job::default(),
            is_listing: false,
            asked: None,
            listed: None,
            listing: None,
            list: List::default(),
            document_job: Job::default(),
            document: None,
            scrolled_for: None,
            view: DocumentView::default(),
            focus: Focus::List,
        }
    }
}

impl<V: View> Page for Inspector<V> {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.receive_listing();
        if !self.is_listing || self.asked.as_ref() != Some(&self.choice) {
            self.request_listing(cx, area);
            self.receive_listing();
        }
        let [_, list, text] = self.arrange(area);
        self.list.update(self.rows().len(), paint::inside(list));
        self.update_document(cx, paint::padded(paint::inside(text)));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let Some(listing) = &self.listing else {
            paint::frame("reading…", "", true, cx.theme, area, buffer);
            return;
        };
        let [head, list, text] = self.arrange(area);
        let inner = paint::frame(&listing.title, "", false, cx.theme, head, buffer);
        for (line, row) in listing.head.iter().zip(paint::padded(inner).rows()) {
            paint::put(line.clone(), row, buffer);
        }
        self.draw_list(cx, list, buffer);
        if let Some(document) = &self.document {
            let note = paint::percent_note(self.view.draw(document, buffer));
            let inner =
                paint::frame("text", &note, self.focus == Focus::Text, cx.theme, text, buffer);
            if let Some(pattern) = self.pattern() {
                paint::mark_matches(&pattern, cx.theme.matched, inner, buffer);
            }
        } else {
            paint::frame("text", "", false, cx.theme, text, buffer);
        }
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        match input {
            Input::Key(key, _) if self.field.is_some() => return self.type_key(key),
            Input::Key(_, Some(action)) => return self.act(action, cx),
            Input::Key(_, None) => return Reaction::Ignored,
            Input::Paste(pasted) => {
                let Some(field) = &mut self.field else { return Reaction::Ignored };
                field.paste(&pasted);
                self.choice.pattern = field.text();
            }
            Input::Click { x, y } if self.view.contains(x, y) => self.focus = Focus::Text,
            Input::Click { y, .. } => {
                self.focus = Focus::List;
                self.list.click(y);
            }
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        if self.field.is_some() {
            return vec![(Action::Select, "keep"), (Action::Back, "cancel")];
        }
        let mut hints = vec![(Action::Up, "move"), (Action::Select, "go to the node")];
        hints.extend(V::HINTS);
        hints.extend([
            (Action::PreviousTurn, V::STEP),
            (Action::Search, "search"),
            (Action::NextPane, "pane"),
            (Action::Back, "back"),
        ]);
        hints
    }

    fn takes_letters(&self) -> bool {
        self.field.is_some()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(V::ACTION)
    }
}

/// The jobs.
impl<V: View> Inspector<V> {
    fn request_listing(&mut self, cx: &Context<'_>, area: Rect) {
        let Some(session) = cx.session else { return };
        let Some(place) = find(self.choice.node, session) else { return };
        let query = Query {
            session: session.clone(),
            snapshot: cx.snapshot.clone(),
            now: cx.now,
            place,
            has_stepped: self.choice.has_stepped,
            is_unfolded: self.choice.is_unfolded,
            pattern: self.pattern(),
            theme: *cx.theme,
            width: area.width.saturating_sub(4).into(),
            row_width: self.arrange(area)[1].width.saturating_sub(4).into(),
            height: area.height.into(),
        };
        let version = Version { session: Same(session.clone()), choice: self.choice.clone(), area };
        self.is_listing = self.listing_job.request(version, cx.host, move |progress| {
            progress.publish(V::list(&query, progress.host()));
        });
        self.asked = Some(self.choice.clone());
    }

    fn receive_listing(&mut self) {
        let Some(listing) = self.listing_job.take() else { return };
        self.is_listing = false;
        if self.listed != self.asked {
            self.listed = self.asked.clone();
            self.list.selected = listing.first;
            self.scrolled_for = None;
        }
        self.listing = Some(listing);
    }

    fn update_document(&mut self, cx: &Context<'_>, area: Rect) {
        let Some(subject) = self.selected().map(|row| row.subject.clone()) else {
            self.document_job.cancel();
            self.document = None;
            return;
        };
        let theme = *cx.theme;
        let pattern = self.pattern();
        self.document_job.request(Same(subject.clone()), cx.host, move |progress| {
            let mut document = Document::lazy(theme, true);
            V::describe(&subject, progress.host(), &mut document);
            document.focus = pattern.and_then(|pattern| document.find(&pattern, 0));
            progress.publish(document);
        });
        if let Some(document) = self.document_job.take() {
            if self.scrolled_for.replace(self.list.selected) != Some(self.list.selected) {
                self.view.show(&document, document.focus.unwrap_or(0), area);
            }
            self.document = Some(document);
        }
        if let Some(document) = &self.document {
            self.view.update(document, area);
        }
    }
}

/// The keys.
impl<V: View> Inspector<V> {
    fn act(&mut self, action: Action, cx: &Context<'_>) -> Reaction {
        match action {
            Action::Select => return self.enter(cx),
            Action::Search => self.field = Some(TextField::new(&self.choice.pattern)),
            Action::Back if !self.choice.pattern.is_empty() => self.choice.pattern.clear(),
            Action::PreviousTurn => self.step(|listing| listing.previous),
            Action::NextTurn => self.step(|listing| listing.next),
            Action::Left => self.choice.is_unfolded = false,
            Action::Right => self.choice.is_unfolded = true,
            Action::NextPane | Action::PreviousPane => {
                self.focus = if self.focus == Focus::List { Focus::Text } else { Focus::List };
            }
            Action::Copy | Action::Pager | Action::Editor => {
                return self.hand_over(action).map_or(Reaction::Handled, Reaction::Command);
            }
            _ => return Reaction::handled_if(self.scroll(action)),
        }
        Reaction::Handled
    }

    fn enter(&mut self, cx: &Context<'_>) -> Reaction {
        match (self.selected().map(|row| row.target), cx.session) {
            (Some(Target::Node(node)), Some(session)) => {
                return Reaction::Show { session: session.key(), node: Some(node), command: None };
            }
            (Some(Target::Unfold), _) => self.choice.is_unfolded = true,
            _ => self.focus = Focus::Text,
        }
        Reaction::Handled
    }

    fn step(&mut self, to: fn(&Listing<V::Subject>) -> Option<Bookmark>) {
        if let Some(node) = self.listing.as_ref().and_then(to) {
            self.choice.node = node;
            self.choice.has_stepped = true;
        }
    }

    /// Returns whether the action was a movement.
    fn scroll(&mut self, action: Action) -> bool {
        if self.focus == Focus::List {
            return self.list.handle(action, self.rows().len());
        }
        let Some(steps) = list::steps(action, self.view.height()) else { return false };
        if let Some(document) = &self.document {
            self.view.scroll(document, steps);
        }
        true
    }

    fn hand_over(&self, action: Action) -> Option<Command> {
        if action == Action::Copy
            && let Some(whole) = &self.listing.as_ref()?.copy
        {
            return Some(Command::Copy(whole.clone()));
        }
        if action == Action::Editor
            && let Some(FilePosition { path, line }) = self.selected()?.file.clone()
        {
            return Some(Command::EditFile { path, line });
        }
        self.document.as_ref()?.hand_over(action)
    }

    fn type_key(&mut self, key: KeyEvent) -> Reaction {
        let Some(field) = &mut self.field else { return Reaction::Ignored };
        match key.code {
            KeyCode::Enter => self.field = None,
            KeyCode::Esc => {
                self.field = None;
                self.choice.pattern.clear();
            }
            _ if field.edit(key) => self.choice.pattern = field.text(),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }
}

/// What is on screen.
impl<V: View> Inspector<V> {
    fn rows(&self) -> &[Row<V::Subject>] {
        self.listing.as_ref().map_or(&[], |listing| &listing.rows)
    }

    fn selected(&self) -> Option<&Row<V::Subject>> {
        self.rows().get(self.list.selected)
    }

    /// A pattern that is no regex, as one is while it is being typed, stands for itself.
    fn pattern(&self) -> Option<Regex> {
        let typed = &self.choice.pattern;
        if typed.is_empty() {
            return None;
        }
        let search = Search::new(typed).or_else(|_| Search::new(&regex::escape(typed)));
        Some(search.ok()?.regex().clone())
    }

    /// The head, the list and the text.
    fn arrange(&self, area: Rect) -> [Rect; 3] {
        let lines = self.listing.as_ref().map_or(0, |listing| listing.head.len());
        let height = (lines + 2).min(usize::from(area.height) * 2 / 3) as u16;
        let [head, rest] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
        let halves = [Constraint::Fill(1); 2];
        let split =
            if area.width < WIDE { Layout::vertical(halves) } else { Layout::horizontal(halves) };
        let [list, text] = split.areas(rest);
        [head, list, text]
    }

    fn draw_list(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let rows = self.rows();
        let is_searching = self.field.is_some() || !self.choice.pattern.is_empty();
        let title = if is_searching { "matches" } else { V::ROWS };
        let position = (self.list.selected + 1).min(rows.len());
        let note = format!("{position} of {}", rows.len());
        let inner = paint::frame(title, &note, self.focus == Focus::List, cx.theme, area, buffer);
        let width = usize::from(inner.width).saturating_sub(2);
        let line = |index: usize| {
            let Row { label, figures, .. } = &rows[index];
            let room = width.saturating_sub(figures.width() + 1);
            let label = paint::fit(label.clone(), room);
            let gap = " ".repeat(room.saturating_sub(label.width()) + 1);
            let mut line = Line::from(" ");
            line.extend(label);
            line.push_span(gap);
            line.extend(figures.clone());
            line
        };
        self.list.draw(line, cx.theme, buffer);
        if is_searching && inner.height > 0 {
            let mut line = Line::from(Span::styled(" /", cx.theme.key));
            match &self.field {
                Some(field) => line.extend(field.spans(width.saturating_sub(3))),
                None => line.push_span(self.choice.pattern.clone()),
            }
            line.push_span(" ");
            paint::put(line, Rect { y: inner.bottom(), height: 1, ..inner }, buffer);
        }
    }
}

/// The nearest turn stands in for a node that is gone, as after a rewind.
fn find(node: Bookmark, session: &Session) -> Option<Place> {
    let turn = node.likely_turn(session);
    node.find(session).or_else(|| Some(Place::of(turn, session.turns.get(turn)?.root())))
}
