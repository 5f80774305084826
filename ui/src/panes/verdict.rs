//! How an attempt was judged: its error, its assertions and the files that it changed.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::{Assertion, Evaluation};
use spanwatch_report::{figures, text};

use crate::document::{Document, DocumentView};
use crate::{Context, paint};

#[derive(Default)]
pub struct VerdictPane {
    view: DocumentView,
    shown: Option<(Arc<Evaluation>, Document)>,
}

impl VerdictPane {
    pub fn height(&self) -> u16 {
        self.view.area.height
    }

    pub fn document(&self) -> Option<&Document> {
        self.shown.as_ref().map(|(_, document)| document)
    }

    pub fn scroll(&mut self, steps: isize) {
        self.shown.iter().for_each(|(_, document)| self.view.scroll(&document.lines, steps));
    }

    /// `evaluation` is None while it is being read.
    pub fn draw(
        &mut self,
        evaluation: Option<&Arc<Evaluation>>,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        if self.shown.as_ref().map(|(shown, _)| Arc::as_ptr(shown)) != evaluation.map(Arc::as_ptr) {
            self.shown =
                evaluation.map(|evaluation| (evaluation.clone(), describe(evaluation, cx)));
            self.view.scroll_to(0);
        }
        let reading = [Line::styled("Reading…", cx.theme.muted)];
        let lines = self.shown.as_ref().map_or(&reading[..], |(_, document)| &document.lines);
        let reached = self.view.draw(lines, area.inner(Margin::new(2, 1)), buffer);
        let note = reached.map(|percent| format!("{percent}%")).unwrap_or_default();
        paint::frame("verdict", &note, focused, cx.theme, area, buffer);
    }
}

/// What explains the verdict comes first, since a small pane shows little else.
fn describe(evaluation: &Evaluation, cx: &Context<'_>) -> Document {
    let (attempt, theme) = (&evaluation.attempt, *cx.theme);
    let mut document = Document::new(theme, false);
    let (glyph, style) = theme.verdict(attempt.verdict);
    let passed =
        evaluation.assertions.iter().filter(|assertion| assertion.passed == Some(true)).count();
    let score = format!(
        "  {passed} of {} met",
        figures::plural(evaluation.assertions.len() as u64, "assertion")
    );
    document.line([
        Span::styled(
            format!("{glyph} {}", figures::verdict(attempt.verdict)),
            style.patch(theme.strong),
        ),
        Span::styled(
            format!("  {}", text::line(&attempt.label().unwrap_or_default())),
            theme.strong,
        ),
        Span::styled(
            if evaluation.assertions.is_empty() { String::new() } else { score },
            theme.muted,
        ),
    ]);
    let (message, stack) = evaluation.error.as_deref().map_or(("", ""), |error| {
        error
            .find("\n    at ")
            .map_or((error, ""), |frames| (&error[..frames], &error[frames + 1..]))
    });
    document.plain(message, theme.error);
    if let Some(reason) =
        attempt.reason.as_ref().filter(|_| !attempt.is_failure() && message.is_empty())
    {
        document.plain(reason, Style::new());
    }

    let mut assertions: Vec<&Assertion> = evaluation.assertions.iter().collect();
    assertions.sort_by_key(|assertion| (assertion.passed == Some(true), !assertion.gates));
    assertions.into_iter().for_each(|assertion| describe_assertion(assertion, &mut document));

    for change in &evaluation.changes {
        let note = if change.patch.is_some() { "" } else { "; its contents were not saved" };
        document.heading(&change.path, &format!("{}{note}", change.kind.name()));
        change.patch.iter().for_each(|patch| document.patch(patch));
    }
    if !stack.is_empty() {
        document.heading("stack", "");
        stack.lines().for_each(|frame| document.plain(frame.trim_start(), theme.muted));
    }
    document.gap();
    let started = attempt
        .started
        .map(|started| figures::local(started, &cx.settings.zone, "%Y-%m-%d %H:%M:%S"));
    let facts = [
        ("about", &evaluation.description),
        ("experiment", &attempt.experiment),
        ("model", &attempt.model),
        ("started", &started),
    ];
    for (label, value) in facts {
        value.iter().for_each(|value| document.pair(label, value));
    }
    document
}

fn describe_assertion(assertion: &Assertion, document: &mut Document) {
    let theme = document.theme;
    let (glyph, style, note) = match assertion.passed {
        Some(true) => ("✓ ", theme.ok, ""),
        Some(false) if assertion.gates => ("✗ ", theme.error, ""),
        Some(false) => ("✗ ", theme.waiting, "  soft"),
        None => ("□ ", theme.waiting, "  not evaluated"),
    };
    let (name, note) = (text::line(&assertion.name).into(), Span::styled(note, theme.muted));
    document.line([Span::styled(glyph, style), name, note]);
    let is_met = assertion.passed == Some(true);
    let mut labelled = |label: &str, value: &str, style: Style| {
        for (index, line) in text::block(value).lines().enumerate() {
            let label =
                Span::styled(format!("  {:<10}", if index == 0 { label } else { "" }), theme.muted);
            document.line([
                label,
                Span::styled(line.to_owned(), if is_met { theme.muted } else { style }),
            ]);
        }
    };
    for (label, value) in &assertion.details {
        let style = match *label {
            "expected" => theme.added,
            "received" => theme.removed,
            _ => Style::new(),
        };
        labelled(label, value, style);
    }
    if let Some(source) = assertion.source.as_ref().filter(|_| !is_met) {
        labelled("source", &format!("{}:{}", source.file, source.line), Style::new());
        source.text.iter().for_each(|text| labelled("", text, theme.code));
    }
}
