//! The selected node in full. Small ones are built at once, so that moving the cursor never shows a
//! blank pane.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use regex::Regex;
use spanwatch_model::{Entity, Key, Kind, NodeRef, Status};
use spanwatch_report::{figures, label};

use crate::document::{Document, DocumentView, Subject, describe};
use crate::job::{Job, Same};
use crate::{Context, paint};

/// Bodies up to this size are read and laid out within a frame.
const SMALL: u64 = 16 << 10;

#[derive(Default)]
pub struct DetailPane {
    view: DocumentView,
    document: Option<Document>,
    job: Job<Version, Document>,
    subject: Option<Key>,
    /// Whether the view has yet to move to the search's first match.
    seeks_match: bool,
}

/// What changes when a node has to be described again.
type Version = (Same<Entity>, Option<Same<Entity>>, Status, usize, Option<spanwatch_model::Time>);

impl DetailPane {
    pub fn document(&self) -> Option<&Document> {
        self.document.as_ref()
    }

    pub fn height(&self) -> u16 {
        self.view.area.height
    }

    pub fn scroll(&mut self, steps: isize) {
        self.view.scroll(self.document.as_ref().map_or(&[], |document| &document.lines), steps);
    }

    /// Keeps the document up to date, also while the pane is hidden, since copying needs it.
    pub fn prepare(&mut self, subject: &Subject, cx: &Context<'_>) {
        let node = subject.node();
        let is_another =
            self.subject.is_none_or(|shown| node.entity().keys().all(|key| key != shown));
        let call = node.call().map(|call| Same(call.entity().clone()));
        let grows =
            matches!(node.kind(), Kind::Turn | Kind::Subagent) || node.opens_loop().is_some();
        let latest = grows.then(|| node.turn.last());
        let version =
            (Same(node.entity().clone()), call, node.status(), node.after() - node.index, latest);
        let is_small = subject.size() <= SMALL && node.after() - node.index < 1000;
        let (theme, host, wanted) = (*cx.theme, cx.host.clone(), subject.clone());
        let build = move |highlights| {
            let mut document = Document::new(theme, highlights);
            describe(&wanted, host.bodies(), &mut document);
            document
        };
        let in_background = build.clone();
        let work = move |progress: &crate::job::Progress<Document>| {
            let plain = in_background(false);
            let has_code = plain.has_code;
            if !is_small {
                progress.publish(plain);
            }
            if has_code && progress.is_wanted() {
                progress.publish(in_background(true));
            }
        };
        if self.job.request(version, cx.host, work) && (is_small || is_another) {
            self.document = is_small.then(|| build(false));
        }
        self.document = self.job.take().or(self.document.take());
        if is_another {
            (self.subject, self.seeks_match) = (Some(node.key()), true);
            self.view.scroll_to(0);
        }
    }

    pub fn draw(
        &mut self,
        subject: Option<&Subject>,
        pattern: Option<&Regex>,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let inner = ratatui::widgets::Block::bordered().inner(area);
        let inner =
            Rect { x: inner.x + inner.width.min(1), width: inner.width.saturating_sub(2), ..inner };
        let body = Rect {
            y: inner.y + inner.height.min(1),
            height: inner.height.saturating_sub(1),
            ..inner
        };
        let mut reached = None;
        if let Some(subject) = subject {
            heading(subject, cx, paint::row(inner, 0), buffer);
            let loading = [Line::styled("Reading…", cx.theme.muted)];
            let lines = self.document.as_ref().map_or(&loading[..], |document| &document.lines);
            if self.document.is_some() && std::mem::take(&mut self.seeks_match) {
                let first = pattern.and_then(|pattern| {
                    lines.iter().take(100_000).position(|line| pattern.is_match(&line.to_string()))
                });
                self.view.scroll_to(first.map_or(0, |line| line.saturating_sub(2)));
            }
            reached = self.view.draw(lines, body, buffer);
        }
        paint::frame(
            "detail",
            &reached.map(|percent| format!("{percent}%")).unwrap_or_default(),
            focused,
            cx.theme,
            area,
            buffer,
        );
    }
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
    match node.duration(cx.now) {
        // A transcript cannot tell a slow call from one that waits for approval, so neither is
        // claimed.
        Some(so_far)
            if node.status() == Status::Running
                && node.kind() == Kind::Tool
                && !node.has_children() =>
        {
            format!("no result for {}", figures::clock(so_far))
        }
        Some(so_far) if node.is_open() => format!("{word} for {}", figures::clock(so_far)),
        Some(took) => format!("{word} after {}", figures::duration(took)),
        None => word.to_owned(),
    }
}
