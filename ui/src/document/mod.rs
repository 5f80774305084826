//! Styled text of any length: built once, off the drawing thread when it is large, and wrapped only
//! where it is in view.

mod edits;
mod highlight;
mod markdown;
mod node;
mod tool;
mod view;

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

pub use node::{Subject, describe, raw_records};
pub use view::DocumentView;

use spanwatch_report::text;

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
        let (mut line, mut len) = (Line::default(), 0);
        for span in spans {
            let mut rest = &*span.content;
            while len + rest.len() > LONGEST_LINE {
                let (start, later) = rest.split_at(rest.floor_char_boundary(LONGEST_LINE - len));
                line.push_span(Span::styled(start.to_owned(), span.style));
                self.lines.push(std::mem::take(&mut line));
                (rest, len) = (later, 0);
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
        text::block(outside)
            .lines()
            .for_each(|line| self.line([Span::styled(line.to_owned(), style)]));
    }

    /// A command's output, in its own colours. They become styles, so no escape code is passed on.
    pub fn terminal_output(&mut self, output: &str, style: Style) {
        let drawn = || output.lines().map(text::last_drawn).collect::<Vec<_>>().join("\n");
        let Some(parsed) = output.contains("\x1b[").then(|| drawn().into_text().ok()).flatten()
        else {
            return self.plain(output, style);
        };
        for line in parsed.lines {
            self.line(line.spans.into_iter().map(|span| {
                let kept = span.style.add_modifier
                    & (Modifier::BOLD | Modifier::DIM | Modifier::ITALIC | Modifier::UNDERLINED);
                // White or black text would vanish on one background or the other.
                let fg = span.style.fg.filter(|fg| {
                    !matches!(fg, Color::Reset | Color::White | Color::Black | Color::Gray)
                });
                Span::styled(
                    text::block(&span.content),
                    style.patch(Style { fg, add_modifier: kept, ..Style::new() }),
                )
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
        let mut highlighter =
            self.highlights.then(|| highlight::Highlighter::new(language)).flatten();
        for (index, line) in text::block(code).lines().enumerate() {
            let spans =
                highlighter.as_mut().and_then(|highlighter| highlighter.line(line, &self.theme));
            self.line(
                [gutter(index)]
                    .into_iter()
                    .chain(spans.unwrap_or_else(|| vec![line.to_owned().into()])),
            );
        }
    }

    /// JSON indented, and anything else as it is.
    pub fn data(&mut self, data: &str, style: Style) {
        let is_structured = data.trim_start().starts_with(['{', '[']);
        match is_structured.then(|| serde_json::from_str::<serde_json::Value>(data).ok()).flatten()
        {
            Some(value) => self.code(&format!("{value:#}"), "json", |_| Span::default()),
            None => self.terminal_output(data, style),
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
