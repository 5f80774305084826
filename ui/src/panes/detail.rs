//! The selected node in full. Small ones are built at once, so that moving the cursor never shows a
//! blank pane.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use regex::Regex;
use spanwatch_model::{Entity, Key, Kind, NodeRef, Status, Time};
use spanwatch_report::{figures, label};

use crate::document::DocumentView;
use crate::document::{Document, Subject, describe};
use crate::job::{Job, Progress, Same};
use crate::{Context, Host, paint};

/// A node within both of these limits is read and laid out within a frame.
const SMALL_BYTES: u64 = 16 << 10;
const SMALL_NODES: usize = 1000;
/// How far down a document the view looks for the search's first match.
const LINES_SEARCHED: usize = 100_000;

#[derive(Default)]
pub struct DetailPane {
    view: DocumentView,
    document: Option<Document>,
    job: Job<Version, Document>,
    /// The node that the document is about.
    described: Option<Key>,
    /// Whether the view has yet to move to the search's first match.
    seeks_match: bool,
}

/// What changes when a node has to be described again.
#[derive(PartialEq)]
struct Version {
    entity: Same<Entity>,
    call: Option<Same<Entity>>,
    status: Status,
    /// With its descendants.
    nodes: usize,
    /// The latest time in its turn, for a node whose description sums up later ones.
    latest: Option<Time>,
}

impl DetailPane {
    pub fn document(&self) -> Option<&Document> {
        self.document.as_ref()
    }

    pub fn height(&self) -> u16 {
        self.view.height()
    }

    pub fn scroll(&mut self, steps: isize) {
        self.view.scroll(self.document.as_ref().map_or(&[], |document| &document.lines), steps);
    }

    /// Brings the document up to date. Copying needs it also while the pane is hidden.
    pub fn load(&mut self, subject: &Subject, cx: &Context<'_>) {
        let node = subject.node();
        let is_another =
            self.described.is_none_or(|described| node.entity().keys().all(|key| key != described));
        let version = Version::of(node);
        let is_small = subject.size() <= SMALL_BYTES && version.nodes < SMALL_NODES;
        let (theme, wanted) = (*cx.theme, subject.clone());
        let work = move |progress: &Progress<Document>| {
            let plain = build(&wanted, progress.host(), Document::new(theme, false));
            let has_code = plain.has_code;
            if !is_small {
                progress.publish(plain);
            }
            if has_code && progress.is_wanted() {
                progress.publish(build(&wanted, progress.host(), Document::new(theme, true)));
            }
        };
        if self.job.request(version, cx.host, work) {
            if is_small {
                self.document = Some(build(subject, &**cx.host, Document::new(theme, false)));
            } else if is_another {
                self.document = None;
            }
        }
        if let Some(document) = self.job.take() {
            self.document = Some(document);
        }
        if is_another {
            self.described = Some(node.key());
            self.seeks_match = true;
            self.view.scroll_to(0);
        }
    }

    pub fn update(
        &mut self,
        subject: &Subject,
        pattern: Option<&Regex>,
        cx: &Context<'_>,
        area: Rect,
    ) {
        self.load(subject, cx);
        let reading = super::reading(cx.theme);
        let lines = self.document.as_ref().map_or(&reading[..], |document| &document.lines);
        if self.seeks_match && self.document.is_some() {
            self.seeks_match = false;
            let first = pattern.and_then(|pattern| first_match(lines, pattern));
            self.view.scroll_to(first.map_or(0, |line| line.saturating_sub(2)));
        }
        self.view.update(lines, paint::below_first_row(text_area(area)));
    }

    pub fn draw(
        &self,
        subject: Option<&Subject>,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let mut reached = None;
        if let Some(subject) = subject {
            heading(subject, cx, paint::row(text_area(area), 0), buffer);
            let reading = super::reading(cx.theme);
            let lines = self.document.as_ref().map_or(&reading[..], |document| &document.lines);
            reached = self.view.draw(lines, buffer);
        }
        paint::frame("detail", &paint::percent_note(reached), focused, cx.theme, area, buffer);
    }
}

impl Version {
    fn of(node: NodeRef<'_>) -> Version {
        let sums_up =
            matches!(node.kind(), Kind::Turn | Kind::Subagent) || node.opens_loop().is_some();
        Version {
            entity: Same(node.entity().clone()),
            call: node.call().map(|call| Same(call.entity().clone())),
            status: node.status(),
            nodes: node.after() - node.index,
            latest: sums_up.then(|| node.turn.last()),
        }
    }
}

fn build(subject: &Subject, host: &dyn Host, mut document: Document) -> Document {
    describe(subject, host.bodies(), host, &mut document);
    document
}

fn text_area(pane: Rect) -> Rect {
    paint::padded(paint::inside(pane))
}

fn first_match(lines: &[Line<'_>], pattern: &Regex) -> Option<usize> {
    lines.iter().take(LINES_SEARCHED).position(|line| pattern.is_match(&line.to_string()))
}

fn heading(subject: &Subject, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
    let (node, theme) = (subject.node(), cx.theme);
    let (glyph, style) = theme.status(node.status());
    let name = match node.kind() {
        Kind::Turn => "interaction".to_owned(),
        Kind::Request => "llm request".to_owned(),
        Kind::Prompt => "prompt during the turn".to_owned(),
        _ => label::node(node, &subject.session).name,
    };
    let title = vec![
        Span::styled(format!("{glyph} "), style),
        Span::styled(name, theme.strong),
        Span::styled(format!("  {}", state(node, cx)), style),
    ];
    let began = figures::local(node.start(), &cx.settings.zone, "%H:%M:%S");
    paint::put_apart(title.into(), Line::styled(began, theme.muted), area, buffer);
}

fn state(node: NodeRef<'_>, cx: &Context<'_>) -> String {
    let word = if node.human_prompt().is_some() { node.answer() } else { node.status().name() };
    let duration = node.duration(cx.now);
    if !duration.is_known() {
        return word.to_owned();
    }
    if node.status() == Status::Running && node.kind() == Kind::Tool && !node.has_children() {
        // A transcript cannot tell a slow call from one that waits for approval, so neither is
        // claimed.
        format!("no result for {}", figures::marked(duration, figures::clock))
    } else if node.is_open() {
        format!("{word} for {}", figures::marked(duration, figures::clock))
    } else {
        format!("{word} after {}", figures::took(duration))
    }
}
