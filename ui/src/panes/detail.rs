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
/// Highlighting builds a document a second time, which for a larger one takes too much memory.
const MOST_HIGHLIGHTED: u64 = 2 << 20;

#[derive(Default)]
pub struct DetailPane {
    view: DocumentView,
    document: Option<Document>,
    job: Job<Version, Document>,
    /// The node that the document is about.
    described: Option<Key>,
    /// The pattern that has been looked for in it.
    sought: Option<String>,
    /// Until the user or a search moves the view, it stays at the document's focus.
    has_moved: bool,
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
        if let Some(document) = &self.document {
            self.view.scroll(document, steps);
            self.has_moved = true;
        }
    }

    /// Brings the document up to date. Copying needs it also while the pane is hidden.
    pub fn load(&mut self, subject: &Subject, cx: &Context<'_>) {
        let node = subject.node();
        let is_another =
            self.described.is_none_or(|described| node.distinct_keys().all(|key| key != described));
        let version = Version::of(node);
        let is_small = subject.size() <= SMALL_BYTES && version.nodes < SMALL_NODES;
        let (theme, wanted) = (*cx.theme, subject.clone());
        let work = move |progress: &Progress<Document>| {
            let plain = build(&wanted, progress.host(), Document::lazy(theme, false));
            let has_code = plain.has_code && wanted.size() <= MOST_HIGHLIGHTED;
            if !is_small {
                progress.publish(plain);
            }
            if has_code && progress.is_wanted() {
                progress.publish(build(&wanted, progress.host(), Document::lazy(theme, true)));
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
            self.described = Some(node.distinct_key());
            self.sought = None;
            self.has_moved = false;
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
        let area = paint::below_first_row(text_area(area));
        let Some(document) = &self.document else {
            return self.view.update(&super::reading(cx.theme), area);
        };
        if let Some(pattern) = pattern
            && self.sought.as_deref() != Some(pattern.as_str())
        {
            self.sought = Some(pattern.as_str().to_owned());
            if let Some(line) = document.find(pattern, 0) {
                self.view.scroll_to(line.saturating_sub(2));
                self.has_moved = true;
            }
        }
        if let Some(focus) = document.focus.filter(|_| !self.has_moved) {
            self.view.show(document, focus, area);
        }
        self.view.update(document, area);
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
            reached = match &self.document {
                Some(document) => self.view.draw(document, buffer),
                None => self.view.draw(&super::reading(cx.theme), buffer),
            };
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

fn heading(subject: &Subject, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
    let (node, theme) = (subject.node(), cx.theme);
    let (glyph, style) = theme.status(node.status());
    // A part or a leg that is not the last has no outcome of its own.
    let has_outcome = !node.provenance().goes_on && !node.is_late_root();
    let (glyph, style) = if has_outcome { (glyph, style) } else { ("…", theme.muted) };
    let name = match node.kind() {
        Kind::Turn if node.turn.is_part() => "part of an interaction".to_owned(),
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
    let began = figures::local(node.began(), &cx.settings.zone, "%H:%M:%S");
    paint::put_apart(title.into(), Line::styled(began, theme.muted), area, buffer);
}

fn state(node: NodeRef<'_>, cx: &Context<'_>) -> String {
    if node.is_late_root() {
        return "after its end".to_owned();
    }
    let word = match node.human_prompt() {
        Some(_) => node.answer(),
        None if node.provenance().goes_on => "goes on",
        None => node.status().name(),
    };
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
