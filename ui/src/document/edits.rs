//! Edits as diffs.

use std::time::Duration;

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use similar::{ChangeTag, TextDiff};

use spanwatch_report::text;

use super::Document;

impl Document {
    /// The lines that differ, with the changed words marked.
    pub fn difference(&mut self, old: &str, new: &str) {
        let (old, new) = (text::block(old) + "\n", text::block(new) + "\n");
        let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old, &new);
        for (index, group) in diff.grouped_ops(3).iter().enumerate() {
            if index > 0 {
                self.line([Span::styled("…", self.theme.muted)]);
            }
            for change in group.iter().flat_map(|operation| diff.iter_inline_changes(operation)) {
                let (sign, style) = match change.tag() {
                    ChangeTag::Delete => ("- ", self.theme.removed),
                    ChangeTag::Insert => ("+ ", self.theme.added),
                    ChangeTag::Equal => ("  ", Style::new()),
                };
                let words = change.iter_strings_lossy().map(|(changed, words)| {
                    let style = if changed {
                        style.add_modifier(Modifier::BOLD | Modifier::UNDERLINED)
                    } else {
                        style
                    };
                    Span::styled(words.trim_end_matches('\n').to_owned(), style)
                });
                self.line([Span::styled(sign, style)].into_iter().chain(words));
            }
        }
    }

    /// A patch that is already written as one.
    pub fn patch(&mut self, patch: &str) {
        for line in text::block(patch).lines() {
            let style = match line.as_bytes() {
                [b'@', b'@', ..]
                | [b'*', b'*', b'*', ..]
                | [b'+', b'+', b'+', ..]
                | [b'-', b'-', b'-', ..] => self.theme.muted,
                [b'+', ..] => self.theme.added,
                [b'-', ..] => self.theme.removed,
                _ => Style::new(),
            };
            self.line([Span::styled(line.to_owned(), style)]);
        }
    }
}
