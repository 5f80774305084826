//! Edits as diffs.

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use spanwatch_model::tool_input::PatchLine;
use spanwatch_report::{difference, text};

use super::lines::Document;

impl Document {
    /// The lines that differ, with the changed words marked.
    pub fn difference(&mut self, old: &str, new: &str) {
        for line in difference::between(old, new) {
            let style = self.diff_style(line.kind);
            let changed = style.add_modifier(Modifier::BOLD | Modifier::UNDERLINED);
            let mut spans = Vec::new();
            if line.kind != PatchLine::Header {
                spans.push(Span::styled(format!("{} ", difference::sign(line.kind)), style));
            }
            for run in line.runs {
                spans.push(Span::styled(run.text, if run.is_changed { changed } else { style }));
            }
            self.line(spans);
        }
    }

    /// A patch that is already written as one.
    pub fn patch(&mut self, patch: &str) {
        for line in text::block(patch).lines() {
            self.line([Span::styled(line.to_owned(), self.diff_style(PatchLine::of(line)))]);
        }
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
