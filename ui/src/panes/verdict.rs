//! How an attempt was judged: its error, its assertions and the files that it changed.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use spanwatch_model::{Assertion, CommandOutput, Evaluation};
use spanwatch_report::{figures, text};

use crate::document::Document;
use crate::document::DocumentView;
use crate::{Context, paint};

#[derive(Default)]
pub struct VerdictPane {
    view: DocumentView,
    /// None while it is being read.
    evaluation: Option<Arc<Evaluation>>,
    document: Option<Document>,
}

impl VerdictPane {
    pub fn height(&self) -> u16 {
        self.view.height()
    }

    pub fn document(&self) -> Option<&Document> {
        self.document.as_ref()
    }

    pub fn scroll(&mut self, steps: isize) {
        if let Some(document) = &self.document {
            self.view.scroll(&document.lines, steps);
        }
    }

    pub fn update(&mut self, evaluation: Option<&Arc<Evaluation>>, cx: &Context<'_>, area: Rect) {
        if self.evaluation.as_ref().map(Arc::as_ptr) != evaluation.map(Arc::as_ptr) {
            self.evaluation = evaluation.cloned();
            self.document = evaluation.map(|evaluation| describe(evaluation, cx));
            self.view.scroll_to(0);
        }
        let reading = super::reading(cx.theme);
        let lines = self.document.as_ref().map_or(&reading[..], |document| &document.lines);
        self.view.update(lines, area.inner(Margin::new(2, 1)));
    }

    pub fn draw(&self, focused: bool, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let reading = super::reading(cx.theme);
        let lines = self.document.as_ref().map_or(&reading[..], |document| &document.lines);
        let note = paint::percent_note(self.view.draw(lines, buffer));
        paint::frame("verdict", &note, focused, cx.theme, area, buffer);
    }
}

/// What explains the verdict comes first, since a small pane shows little else.
fn describe(evaluation: &Evaluation, cx: &Context<'_>) -> Document {
    let (attempt, theme) = (&evaluation.attempt, *cx.theme);
    let mut document = Document::new(theme, false);
    describe_verdict(evaluation, &mut document);
    let (message, stack) = split_stack(evaluation.error.as_deref().unwrap_or_default());
    let reason = attempt.reason.as_deref().unwrap_or_default();
    let mut assertions: Vec<&Assertion> = evaluation.assertions.iter().collect();
    assertions.sort_by_key(|assertion| (assertion.passed == Some(true), !assertion.gates));
    if !attempt.is_failure() {
        document.plain(reason, Style::new());
    } else if !evaluation.outputs.is_empty() {
        // An error's message only quotes the end of the output.
        document.plain(reason, theme.error);
    } else if !message.is_empty() {
        document.plain(message, theme.error);
    } else if assertions.is_empty() {
        document.plain(reason, theme.error);
    }
    if let Some(classification) = &evaluation.classification {
        document.pair("classified", classification);
    }
    for output in &evaluation.outputs {
        describe_output(output, &mut document);
    }
    if !evaluation.outputs.is_empty() && !assertions.is_empty() {
        document.heading("assertions", "");
    }
    for assertion in assertions {
        describe_assertion(assertion, &mut document);
    }

    for change in &evaluation.changes {
        let note = if change.patch.is_some() { "" } else { "; its contents were not saved" };
        document.heading(&change.path, &format!("{}{note}", change.kind.name()));
        if let Some(patch) = &change.patch {
            document.numbered_patch(patch);
        }
    }
    if !stack.is_empty() {
        document.heading("stack", "");
        for frame in stack.lines() {
            document.plain(frame.trim_start(), theme.muted);
        }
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
        if let Some(value) = value {
            document.pair(label, value);
        }
    }
    document
}

fn describe_verdict(evaluation: &Evaluation, document: &mut Document) {
    let Evaluation { attempt, assertions, .. } = evaluation;
    let theme = document.theme;
    let (glyph, style) = theme.verdict(attempt.verdict);
    let verdict = format!("{glyph} {}", figures::verdict(attempt.verdict));
    let name = format!("  {}", text::line(&attempt.label().unwrap_or_default()));
    let score = if assertions.is_empty() {
        String::new()
    } else {
        let met = assertions.iter().filter(|assertion| assertion.passed == Some(true)).count();
        format!("  {met} of {} met", figures::plural(assertions.len() as u64, "assertion"))
    };
    document.line([
        Span::styled(verdict, style.patch(theme.strong)),
        Span::styled(name, theme.strong),
        Span::styled(score, theme.muted),
    ]);
}

fn describe_output(output: &CommandOutput, document: &mut Document) {
    let note = match output.lines_before {
        0 => String::new(),
        before => format!("from line {}", before + 1),
    };
    document.heading(&text::fit(&text::line(&output.command), 60), &note);
    document.plain(&output.text, Style::new());
}

/// Parts a JavaScript error into its message and its stack frames.
fn split_stack(error: &str) -> (&str, &str) {
    match error.find("\n    at ") {
        Some(line_end) => (&error[..line_end], &error[line_end + 1..]),
        None => (error, ""),
    }
}

fn describe_assertion(assertion: &Assertion, document: &mut Document) {
    let theme = document.theme;
    let (glyph, style, note) = match assertion.passed {
        Some(true) => ("✓ ", theme.ok, ""),
        Some(false) if assertion.gates => ("✗ ", theme.error, ""),
        Some(false) => ("✗ ", theme.waiting, "  soft"),
        None => ("□ ", theme.waiting, "  not evaluated"),
    };
    let name = text::line(&assertion.name);
    document.line([Span::styled(glyph, style), name.into(), Span::styled(note, theme.muted)]);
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
    if !is_met && let Some(source) = &assertion.source {
        labelled("source", &format!("{}:{}", source.file, source.line), Style::new());
        if let Some(text) = &source.text {
            labelled("", text, theme.code);
        }
    }
}
