//! Edits as diffs.

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use spanwatch_model::tool_input::PatchLine;
use spanwatch_report::difference::DiffLine;
use spanwatch_report::{difference, text};

use super::lines::Document;

/// A remark in a patch, which is no line of the file.
const NO_NEWLINE: &str = "\\ No newline at end of file";

/// Of the next line, in the file as it was and as it became.
struct LineNumbers {
    old: u64,
    new: u64,
}

impl Document {
    /// The lines that differ, with the changed words marked.
    pub fn difference(&mut self, old: &str, new: &str) {
        for line in difference::between(old, new) {
            self.diff_line(None, line);
        }
    }

    /// A patch exactly as it is written.
    pub fn patch(&mut self, patch: &str) {
        for (kind, line) in PatchLine::all(&text::block(patch)) {
            self.patch_line(kind, line);
        }
    }

    /// Where a patch says which lines it is about, they get their numbers in place of its headers.
    pub fn numbered_patch(&mut self, patch: &str) {
        if self.add_if_long(patch, Style::new()) {
            return;
        }
        let mut numbers = None;
        for (kind, line) in PatchLine::all(&text::block(patch)) {
            if let Some((old, new)) = difference::start_of_hunk(line) {
                if numbers.replace(LineNumbers { old, new }).is_some() {
                    self.line([Span::styled("   …", self.theme.muted)]);
                }
            } else if kind != PatchLine::Header
                && let Some(numbers) = &mut numbers
            {
                if line != NO_NEWLINE {
                    let text = line.strip_prefix(difference::sign(kind)).unwrap_or(line);
                    self.diff_line(Some(numbers.take(kind)), DiffLine::plain(kind, text));
                }
            } else {
                numbers = None;
                self.patch_line(kind, line);
            }
        }
    }

    fn patch_line(&mut self, kind: PatchLine, line: &str) {
        self.line([Span::styled(line.to_owned(), self.diff_style(kind))]);
    }

    pub fn diff_line(&mut self, number: Option<u64>, line: DiffLine) {
        let style = self.diff_style(line.kind);
        let changed = style.add_modifier(Modifier::BOLD | Modifier::UNDERLINED);
        let mut spans = Vec::new();
        if line.kind != PatchLine::Header {
            let number = number.map(|number| format!("{number:>4} ")).unwrap_or_default();
            let gutter = if line.kind == PatchLine::Context { self.theme.muted } else { style };
            spans.push(Span::styled(format!("{number}{} ", difference::sign(line.kind)), gutter));
        }
        for run in line.runs {
            spans.push(Span::styled(run.text, if run.is_changed { changed } else { style }));
        }
        self.line(spans);
    }

    fn diff_style(&self, kind: PatchLine) -> Style {
        match kind {
            PatchLine::Header => self.theme.muted,
            PatchLine::Added => self.theme.added,
            PatchLine::Removed => self.theme.removed,
            PatchLine::Context => Style::new(),
        }
    }
}

impl LineNumbers {
    /// A removed line has its old number, and any other its new one.
    fn take(&mut self, kind: PatchLine) -> u64 {
        let number = if kind == PatchLine::Removed { self.old } else { self.new };
        if kind != PatchLine::Added {
            self.old += 1;
        }
        if kind != PatchLine::Removed {
            self.new += 1;
        }
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Theme;

    /// `expected` has the marked words in brackets.
    #[track_caller]
    fn check(old: &str, new: &str, expected: &str) {
        let mut document = Document::new(Theme::default(), false);
        document.difference(old, new);
        let mut found = String::new();
        for line in &document.lines {
            for span in &line.spans {
                if span.style.add_modifier.contains(Modifier::UNDERLINED) {
                    found += &format!("[{}]", span.content);
                } else {
                    found += &span.content;
                }
            }
            found.push('\n');
        }
        assert_eq!(found, expected);
    }

    #[test]
    fn changed_words_are_marked() {
        check("def f():\n  a - b", "def f():\n  a + b", "  def f():\n-   a [-] b\n+   a [+] b\n");
    }

    #[test]
    fn lines_with_little_in_common_have_no_marks() {
        check("one two three", "four", "- one two three\n+ four\n");
        check("a b", "a c\n\nd\ne", "- a b\n+ a c\n+ \n+ d\n+ e\n");
    }
}
