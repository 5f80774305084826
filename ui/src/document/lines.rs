//! The lines of a document, and the plain ways to add to them.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;
use spanwatch_report::text;

use super::ansi;
use super::highlight::Highlighter;
use super::long::{LONGEST_LINE, LongText};
use super::view::Lines;
use crate::keymap::Action;
use crate::{Command, Theme};

/// From this many bytes on, a text is styled only where it is in view, and has no highlighting.
const LONG_TEXT: usize = 256 << 10;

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
    /// Each long text, after the number of `lines` that come before it. None unless the document
    /// is [lazy](Document::lazy).
    long_texts: Option<Vec<(usize, LongText)>>,
    /// The line that matters most, counted as [`Lines`] does.
    pub focus: Option<usize>,
}

impl Document {
    pub fn new(theme: Theme, highlights: bool) -> Document {
        Document {
            lines: Vec::new(),
            content: Vec::new(),
            theme,
            highlights,
            has_code: false,
            long_texts: None,
            focus: None,
        }
    }

    /// One that keeps long texts out of `lines`, and so has to be read through [`Lines`].
    pub fn lazy(theme: Theme, highlights: bool) -> Document {
        Document { long_texts: Some(Vec::new()), ..Document::new(theme, highlights) }
    }

    /// Adds a text as it is, if it is long and the document is lazy. Returns whether it did.
    pub(super) fn add_if_long(&mut self, text: &str, style: Style) -> bool {
        match &mut self.long_texts {
            Some(long_texts) if text.len() >= LONG_TEXT => {
                long_texts.push((self.lines.len(), LongText::new(text, style)));
                // So that what follows is set apart from it, and never taken for the start.
                self.lines.push(Line::default());
                true
            }
            _ => false,
        }
    }

    /// The first line from `start` on in which the pattern matches. `start` is in no long text.
    pub fn find(&self, pattern: &Regex, start: usize) -> Option<usize> {
        let mut long_texts = self.long_texts().iter().peekable();
        let mut index = 0;
        for (position, line) in self.lines.iter().enumerate() {
            if let Some((_, long)) = long_texts.next_if(|(before, _)| *before == position) {
                if index >= start
                    && let Some(found) = long.find(pattern)
                {
                    return Some(index + found);
                }
                index += long.count();
            }
            if index >= start && pattern.is_match(&line.to_string()) {
                return Some(index);
            }
            index += 1;
        }
        None
    }

    /// Styles a line, unless it is in a long text.
    pub(super) fn mark_line(&mut self, mut index: usize, style: Style) {
        for (before, long) in self.long_texts() {
            if index >= before + long.count() {
                index -= long.count();
            } else if index >= *before {
                return;
            }
        }
        for span in &mut self.lines[index].spans {
            span.style = span.style.patch(style);
        }
    }

    fn long_texts(&self) -> &[(usize, LongText)] {
        self.long_texts.as_deref().unwrap_or_default()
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
        if self.add_if_long(outside, style) {
            return;
        }
        for line in text::block(outside).lines() {
            self.line([Span::styled(line.to_owned(), style)]);
        }
    }

    /// A command's output, in its own colours.
    pub fn terminal_output(&mut self, output: &str, style: Style) {
        if self.add_if_long(output, style) {
            return;
        }
        for line in ansi::lines(output, style) {
            self.line(line.spans);
        }
    }

    /// Code in a language named by its extension or its name, with `gutter` before each line.
    pub fn code(
        &mut self,
        code: &str,
        language: &str,
        mut gutter: impl FnMut(usize) -> Span<'static>,
    ) {
        if self.add_if_long(code, Style::new()) {
            return;
        }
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
        if self.add_if_long(data, style) {
            return;
        }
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
        let mut long_texts = self.long_texts().iter().peekable();
        let mut whole = String::new();
        for (position, line) in self.lines.iter().enumerate() {
            if let Some((_, long)) = long_texts.next_if(|(before, _)| *before == position) {
                whole += &text::without_controls(long.as_str());
            }
            whole += &format!("{line}\n");
        }
        whole
    }
}

impl Lines for Document {
    fn count(&self) -> usize {
        self.lines.len() + self.long_texts().iter().map(|(_, long)| long.count()).sum::<usize>()
    }

    fn at(&self, mut index: usize) -> Option<Cow<'_, Line<'static>>> {
        for (before, long) in self.long_texts() {
            match index.checked_sub(*before) {
                None => break,
                Some(within) if within < long.count() => {
                    return Some(Cow::Owned(long.line(within, &self.theme)));
                }
                Some(_) => index -= long.count(),
            }
        }
        self.lines.get(index).map(Cow::Borrowed)
    }
}
