//! The lines of a document, and the plain ways to add to them.

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use spanwatch_report::text;

use super::highlight::Highlighter;
use crate::keymap::Action;
use crate::{Command, Theme};

/// Longer lines are split, so that wrapping the one in view never takes long.
const LONGEST_LINE: usize = 4000;

/// Collects lines. Every method cleans the text that it is given.
pub struct Document {
    pub lines: Vec<Line<'static>>,
    /// The text that copying gives: the content, without the headings and figures around it.
    pub content: Vec<String>,
    pub theme: Theme,
    /// Highlighting takes tens of milliseconds the first time, so a document is shown without it
    /// first.
    highlights: bool,
    /// Whether there was code that highlighting would change.
    pub has_code: bool,
}

impl Document {
    pub fn new(theme: Theme, highlights: bool) -> Document {
        Document { lines: Vec::new(), content: Vec::new(), theme, highlights, has_code: false }
    }

    /// A line of spans whose text is already clean.
    pub fn line(&mut self, spans: impl IntoIterator<Item = Span<'static>>) {
        let mut line = Line::default();
        let mut len = 0;
        for span in spans {
            let mut rest = &*span.content;
            while len + rest.len() > LONGEST_LINE {
                let (start, later) = rest.split_at(rest.floor_char_boundary(LONGEST_LINE - len));
                line.push_span(Span::styled(start.to_owned(), span.style));
                self.lines.push(std::mem::take(&mut line));
                rest = later;
                len = 0;
            }
            len += rest.len();
            let whole = rest.len() == span.content.len();
            line.push_span(if whole { span } else { Span::styled(rest.to_owned(), span.style) });
        }
        self.lines.push(line);
    }

    /// One blank line, however often it is asked for.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.spans.is_empty()) {
            self.lines.push(Line::default());
        }
    }

    pub fn heading(&mut self, title: &str, note: &str) {
        self.gap();
        self.line([
            Span::styled(text::line(title), self.theme.heading),
            Span::styled(format!("  {}", text::line(note)), self.theme.muted),
        ]);
    }

    pub fn pair(&mut self, label: &str, value: &str) {
        self.line([
            Span::styled(format!("{:<11} ", text::line(label)), self.theme.muted),
            text::line(value).into(),
        ]);
    }

    pub fn plain(&mut self, outside: &str, style: Style) {
        for line in text::block(outside).lines() {
            self.line([Span::styled(line.to_owned(), style)]);
        }
    }

    /// A command's output, in its own colours. They become styles, so no escape code is passed on.
    pub fn terminal_output(&mut self, output: &str, style: Style) {
        if !output.contains("\x1b[") {
            return self.plain(output, style);
        }
        let drawn: Vec<&str> = output.lines().map(text::last_drawn).collect();
        let Ok(parsed) = drawn.join("\n").into_text() else { return self.plain(output, style) };
        for line in parsed.lines {
            self.line(line.spans.into_iter().map(|span| {
                Span::styled(text::block(&span.content), style.patch(legible(span.style)))
            }));
        }
    }

    /// Code in a language named by its extension or its name, with `gutter` before each line.
    pub fn code(
        &mut self,
        code: &str,
        language: &str,
        mut gutter: impl FnMut(usize) -> Span<'static>,
    ) {
        self.has_code = true;
        let mut highlighter = if self.highlights { Highlighter::new(language) } else { None };
        for (index, line) in text::block(code).lines().enumerate() {
            let mut spans = vec![gutter(index)];
            match highlighter.as_mut().and_then(|highlighter| highlighter.line(line, &self.theme)) {
                Some(highlighted) => spans.extend(highlighted),
                None => spans.push(line.to_owned().into()),
            }
            self.line(spans);
        }
    }

    /// JSON indented, and anything else as it is.
    pub fn data(&mut self, data: &str, style: Style) {
        if data.trim_start().starts_with(['{', '['])
            && let Ok(value) = serde_json::from_str::<serde_json::Value>(data)
        {
            self.code(&format!("{value:#}"), "json", |_| Span::default());
        } else {
            self.terminal_output(data, style);
        }
    }

    /// The command that copies it or opens it elsewhere, if the action is one of those.
    pub fn hand_over(&self, action: Action) -> Option<Command> {
        match action {
            Action::Copy if self.content.is_empty() => Some(Command::Copy(self.to_text())),
            Action::Copy => Some(Command::Copy(text::without_controls(&self.content.join("\n\n")))),
            Action::Pager => Some(Command::Page(self.to_text())),
            Action::Editor => Some(Command::Edit(self.to_text())),
            _ => None,
        }
    }

    pub fn to_text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }
}

/// The part of a command's own style that can be read on any background.
fn legible(style: Style) -> Style {
    let kept = Modifier::BOLD | Modifier::DIM | Modifier::ITALIC | Modifier::UNDERLINED;
    let fg = match style.fg {
        Some(Color::Reset | Color::White | Color::Black | Color::Gray) => None,
        colour => colour,
    };
    Style { fg, add_modifier: style.add_modifier & kept, ..Style::new() }
}
