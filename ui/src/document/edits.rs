//! Edits as diffs.

use std::time::{Duration, Instant};

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use spanwatch_model::diff;
use spanwatch_model::tool_input::PatchLine;
use spanwatch_report::text;

use super::lines::Document;

const CONTEXT_LINES: usize = 3;
/// After this long, what is left is compared coarsely.
const TIME_FOR_LINES: Duration = Duration::from_millis(200);
const TIME_FOR_WORDS: Duration = Duration::from_millis(500);

/// A word, or the blank space between two. The last of a line ends in its newline.
struct Word<'a> {
    text: &'a str,
    is_changed: bool,
}

impl Document {
    /// The lines that differ, with the changed words marked.
    pub fn difference(&mut self, old: &str, new: &str) {
        let old = text::block(old) + "\n";
        let new = text::block(new) + "\n";
        let old: Vec<&str> = old.split_inclusive('\n').collect();
        let new: Vec<&str> = new.split_inclusive('\n').collect();
        let hunks = diff::hunks(&old, &new, CONTEXT_LINES, Some(Instant::now() + TIME_FOR_LINES));
        let deadline = Instant::now() + TIME_FOR_WORDS;
        for (index, hunk) in hunks.into_iter().enumerate() {
            if index > 0 {
                self.line([Span::styled("…", self.theme.muted)]);
            }
            for stretch in hunk {
                if stretch.is_equal {
                    self.diff_lines("  ", Style::new(), &words(&old[stretch.old]));
                } else {
                    self.replaced_lines(&old[stretch.old], &new[stretch.new], deadline);
                }
            }
        }
    }

    /// A patch that is already written as one.
    pub fn patch(&mut self, patch: &str) {
        for line in text::block(patch).lines() {
            let style = match PatchLine::of(line) {
                PatchLine::Header => self.theme.muted,
                PatchLine::Added => self.theme.added,
                PatchLine::Removed => self.theme.removed,
                PatchLine::Context => Style::new(),
            };
            self.line([Span::styled(line.to_owned(), style)]);
        }
    }

    fn replaced_lines(&mut self, old: &[&str], new: &[&str], deadline: Instant) {
        let mut removed = words(old);
        let mut added = words(new);
        if is_half_shared(old.len().min(new.len()), old.len(), new.len()) {
            mark_changes(&mut removed, &mut added, deadline);
        }
        self.diff_lines("- ", self.theme.removed, &removed);
        self.diff_lines("+ ", self.theme.added, &added);
    }

    fn diff_lines(&mut self, sign: &'static str, style: Style, words: &[Word<'_>]) {
        let changed = style.add_modifier(Modifier::BOLD | Modifier::UNDERLINED);
        for line in words.split_inclusive(|word| word.text.ends_with('\n')) {
            let mut spans = vec![Span::styled(sign, style)];
            for run in line.chunk_by(|a, b| a.is_changed == b.is_changed) {
                let text: String =
                    run.iter().map(|word| word.text.trim_end_matches('\n')).collect();
                spans.push(Span::styled(text, if run[0].is_changed { changed } else { style }));
            }
            self.line(spans);
        }
    }
}

fn words<'a>(lines: &[&'a str]) -> Vec<Word<'a>> {
    let mut words = Vec::new();
    for line in lines {
        let mut rest = *line;
        while !rest.is_empty() {
            let is_blank = rest.starts_with(char::is_whitespace);
            let end = rest.find(|c: char| c.is_whitespace() != is_blank).unwrap_or(rest.len());
            words.push(Word { text: &rest[..end], is_changed: false });
            rest = &rest[end..];
        }
    }
    words
}

/// Marks nothing in lines that are mostly new, where the marks would be all over.
fn mark_changes<'a>(old: &mut [Word<'a>], new: &mut [Word<'a>], deadline: Instant) {
    let old_texts: Vec<&str> = old.iter().map(|word| word.text).collect();
    let new_texts: Vec<&str> = new.iter().map(|word| word.text).collect();
    let stretches = diff::compare(&old_texts, &new_texts, Some(deadline));
    let equal = stretches.iter().filter(|stretch| stretch.is_equal);
    let shared = equal.map(|stretch| stretch.old.len()).sum();
    if !is_half_shared(shared, old.len(), new.len()) {
        return;
    }
    for stretch in stretches {
        for word in old[stretch.old].iter_mut().chain(&mut new[stretch.new]) {
            word.is_changed = !stretch.is_equal;
        }
    }
}

/// Whether `shared` items are at least half of the mean length of two lists.
fn is_half_shared(shared: usize, old: usize, new: usize) -> bool {
    4 * shared >= old + new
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
