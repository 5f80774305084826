//! The prompts and replies near the view, read and wrapped off the drawing thread.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::Place;
use spanwatch_model::{Author, BodyStore, Content, Field, Key, Kind, NodeRef, Session};
use spanwatch_report::{figures, label};

use crate::document::{Document, DocumentView};
use crate::job::Job;
use crate::{Context, Theme};

/// Past this many, those that are far from the view are dropped.
const MOST_KEPT: usize = 400;
/// The rest of a longer text is left to the detail, which styles only what is in view.
const LONGEST_TEXT: usize = 1 << 20;
const PROMPT_MARK: &str = "┃ ";

#[derive(Default)]
pub struct Texts {
    known: HashMap<Key, Text>,
    job: Job<(), Vec<(Key, Text)>>,
    is_reading: bool,
}

pub struct Text {
    /// A hash of all that it was made from.
    version: u64,
    pub rows: Vec<Line<'static>>,
    /// As it was written.
    pub source: String,
}

impl Texts {
    /// None until it has been read. One that is out of date stands until the new one comes.
    pub fn get(&self, node: NodeRef<'_>) -> Option<&Text> {
        self.known.get(&node.distinct_key())
    }

    /// Returns whether any text has arrived.
    pub fn update(
        &mut self,
        wanted: &[Place],
        width: usize,
        session: &Arc<Session>,
        cx: &Context<'_>,
    ) -> bool {
        let has_arrived = self.take_results();
        if self.known.len() > MOST_KEPT {
            let is_near =
                |key: Key| wanted.iter().any(|place| place.within(session).distinct_key() == key);
            self.known.retain(|key, _| is_near(*key));
        }
        let is_missing = |place: &Place| {
            let node = place.within(session);
            self.get(node).is_none_or(|text| text.version != version(node, width))
        };
        let missing: Vec<Place> = wanted.iter().copied().filter(is_missing).collect();
        // A reading is never cut short, or while the rows keep moving none would end.
        if self.is_reading || missing.is_empty() {
            return has_arrived;
        }
        self.is_reading = true;
        self.job.cancel();
        let (session, theme) = (session.clone(), *cx.theme);
        self.job.request((), cx.host, move |progress| {
            let read = |place: Place| {
                let node = place.within(&session);
                (node.distinct_key(), lay_out(node, width, theme, progress.host().bodies()))
            };
            progress.publish(missing.into_iter().map(read).collect());
        });
        self.take_results() || has_arrived
    }

    fn take_results(&mut self) -> bool {
        let Some(results) = self.job.take() else { return false };
        self.known.extend(results);
        self.is_reading = false;
        true
    }
}

/// What stands in for a text until it has been read.
pub fn placeholder(node: NodeRef<'_>, theme: &Theme) -> Line<'static> {
    let start = node.previewed(field(node)).map(label::opening).unwrap_or_default();
    Line::from(vec![mark(node, theme), Span::styled(start, style(node.author(), theme))])
}

fn lay_out(node: NodeRef<'_>, width: usize, theme: Theme, bodies: &dyn BodyStore) -> Text {
    let mut document = Document::new(theme, true);
    for piece in node.pieces(field(node)) {
        document.gap();
        add_piece(piece, node.author(), bodies, &mut document);
    }
    while document.lines.last().is_some_and(|line| line.width() == 0) {
        document.lines.pop();
    }
    if node.is_late_root() {
        document.plain("Work goes on after the turn's end.", theme.muted);
    } else if node.provenance().is_continued {
        document.plain("The turn goes on.", theme.muted);
    } else if document.lines.is_empty() && node.kind() == Kind::Turn {
        let name = if node.name().is_empty() { "No prompt was seen." } else { node.name() };
        document.plain(name, theme.muted);
    }
    let mark = mark(node, &theme);
    let mut rows = DocumentView::wrapped(&document.lines, width.saturating_sub(mark.width()));
    for row in &mut rows {
        row.spans.insert(0, mark.clone());
    }
    if !own_answer(node).is_empty() {
        document.lines.clear();
        for piece in own_answer(node) {
            document.gap();
            add_piece(piece, None, bodies, &mut document);
        }
        rows.push(Line::default());
        rows.extend(DocumentView::wrapped(&document.lines, width));
    }
    Text { version: version(node, width), rows, source: document.content.join("\n\n") }
}

/// A traced application may report its answer only on its root span, with no request.
fn own_answer(node: NodeRef<'_>) -> &[Content] {
    if node.kind() != Kind::Turn || node.turn.totals().llm_requests > 0 {
        return &[];
    }
    match node.get().pieces(Field::Reply) {
        [] => node.get().pieces(Field::Output),
        reply => reply,
    }
}

/// A reply has no author.
fn add_piece(
    piece: &Content,
    author: Option<Author>,
    bodies: &dyn BodyStore,
    document: &mut Document,
) {
    let theme = document.theme;
    if author == Some(Author::Agent) {
        // A report is machinery's markup, and its headline says what it is about.
        document.plain(&label::opening(piece), theme.muted);
    } else if !piece.is_withheld() {
        match bodies.text(piece) {
            Ok(text) => add_text(text, author, document),
            Err(reason) => {
                document.plain(piece.preview(), style(author, &theme));
                document.plain(&format!("◌ {reason}"), theme.gap);
            }
        }
    }
    if let Some(remedy) = piece.gap() {
        let state = if piece.is_withheld() { "withheld" } else { "cut short" };
        let name = label::field_name(piece.field());
        document.plain(&format!("◌ {name} {state}. {}", remedy.explanation), theme.gap);
    }
}

fn add_text(text: String, author: Option<Author>, document: &mut Document) {
    let theme = document.theme;
    let (start, rest) = text.split_at(text.floor_char_boundary(LONGEST_TEXT));
    if author == Some(Author::Command) {
        document.plain(start, theme.code);
    } else {
        document.markdown(start, style(author, &theme));
    }
    if !rest.is_empty() {
        let size = figures::bytes(rest.len() as u64);
        document.plain(&format!("… {size} more, which the detail shows."), theme.muted);
    }
    document.content.push(text);
}

fn field(node: NodeRef<'_>) -> Field {
    if node.kind() == Kind::Request { Field::Reply } else { Field::Prompt }
}

fn style(author: Option<Author>, theme: &Theme) -> Style {
    if author == Some(Author::Person) { theme.user } else { Style::new() }
}

fn mark(node: NodeRef<'_>, theme: &Theme) -> Span<'static> {
    match node.author() {
        Some(Author::Person | Author::Command) => Span::styled(PROMPT_MARK, theme.focus),
        Some(Author::Agent) => Span::styled(PROMPT_MARK, theme.muted),
        None => Span::default(),
    }
}

fn version(node: NodeRef<'_>, width: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    width.hash(&mut hasher);
    for piece in node.pieces(field(node)).iter().chain(own_answer(node)) {
        (piece.hash(), piece.gap()).hash(&mut hasher);
    }
    hasher.finish()
}
