//! Three pages of one shape: a few lines about the whole, a list, and the selected row in full.
//! They show what the model was sent, what fills its context, and what the agent changed.

mod changes;
mod chart;
mod context;
mod page;
mod part;
mod request;

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;
use spanwatch_model::insight::Place;
use spanwatch_model::query::Bookmark;
use spanwatch_model::{Key, Session, Snapshot, Time};
use spanwatch_report::text;

pub use self::changes::ChangesView;
pub use self::context::ContextView;
pub use self::page::Inspector;
pub use self::request::RequestView;
use crate::document::Document;
use crate::keymap::Action;
use crate::{Host, Theme};

/// What sets one of the pages apart. Both functions run off the drawing thread.
pub trait View: 'static {
    /// What a row stands for.
    type Subject: Send + Sync + 'static;

    const ACTION: Action;
    /// The title of the list.
    const ROWS: &'static str;
    /// The footer's word for the keys that go to the previous and the next.
    const STEP: &'static str;
    /// The footer's hints that only this page has.
    const HINTS: &'static [(Action, &'static str)];

    fn list(query: &Query, host: &dyn Host) -> Listing<Self::Subject>;
    fn describe(subject: &Self::Subject, host: &dyn Host, document: &mut Document);
}

/// What a page is asked to show.
pub struct Query {
    pub session: Arc<Session>,
    pub snapshot: Snapshot,
    pub now: Time,
    /// The node that the page is about.
    pub place: Place,
    /// Whether the user has gone to another request or turn since the page was opened.
    pub has_stepped: bool,
    pub is_unfolded: bool,
    /// Only the rows whose text matches are listed.
    pub pattern: Option<Regex>,
    pub theme: Theme,
    /// Of the lines above the list.
    pub width: usize,
    pub row_width: usize,
    pub height: usize,
}

pub struct Listing<T> {
    pub title: String,
    pub head: Vec<Line<'static>>,
    pub rows: Vec<Row<T>>,
    /// The row that is selected at first.
    pub first: usize,
    pub previous: Option<Bookmark>,
    pub next: Option<Bookmark>,
    /// What copying gives, if that is not the selected row's text.
    pub copy: Option<String>,
}

pub struct Row<T> {
    pub label: Line<'static>,
    pub figures: Line<'static>,
    pub subject: Arc<T>,
    pub target: Target,
    /// What the editor opens, if that is not the row's text.
    pub file: Option<FilePosition>,
}

/// Where Enter leads.
#[derive(Clone, Copy)]
pub enum Target {
    Nowhere,
    Node(Key),
    Unfold,
}

#[derive(Clone)]
pub struct FilePosition {
    pub path: String,
    pub line: u64,
}

impl<T> Listing<T> {
    fn new(title: impl Into<String>) -> Listing<T> {
        Listing {
            title: title.into(),
            head: Vec::new(),
            rows: Vec::new(),
            first: 0,
            previous: None,
            next: None,
            copy: None,
        }
    }

    fn say(&mut self, sentence: &str, style: Style, query: &Query) {
        for row in text::wrap(&text::line(sentence), query.width.max(20)) {
            self.head.push(Span::styled(row.to_owned(), style).into());
        }
    }
}

impl<T> Row<T> {
    fn new(label: impl Into<Line<'static>>, figures: impl Into<Line<'static>>, subject: T) -> Self {
        Row {
            label: label.into(),
            figures: figures.into(),
            subject: Arc::new(subject),
            target: Target::Nowhere,
            file: None,
        }
    }

    fn leading_to(self, place: Option<Place>) -> Self {
        Row { target: place.map_or(Target::Nowhere, |place| Target::Node(place.key)), ..self }
    }
}

impl Query {
    fn bookmark(&self, place: Place) -> Bookmark {
        Bookmark::of(place.within(&self.session))
    }
}
