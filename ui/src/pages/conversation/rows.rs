//! The conversation as rows. Only those near the cursor are ever counted or written.

use ratatui::text::{Line, Span};
use regex::Regex;
use spanwatch_model::insight::Place;
use spanwatch_model::query::Direction;
use spanwatch_model::{Author, Kind, NodeRef, Session};
use spanwatch_report::figures;

use super::entries::{self, Entry};
use super::texts::{self, Texts};
use crate::Context;
use crate::panes::gists::Gists;
use crate::panes::words::Words;

/// A quicker call's duration says nothing worth the ink.
const SLOW_CALL: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Row {
    pub entry: Place,
    /// Among the entry's rows.
    pub index: usize,
}

pub struct Rows<'a> {
    pub session: &'a Session,
    pub texts: &'a Texts,
}

impl Rows<'_> {
    /// The first row that is not blank.
    pub fn start_of(&self, entry: Place) -> Row {
        Row { entry, index: self.blank_rows(entry) }
    }

    pub fn end_of(&self, entry: Place) -> Row {
        Row { entry, index: self.count(entry) - 1 }
    }

    /// Of a text that has been read.
    pub fn first_match(&self, entry: Place, pattern: &Regex) -> Option<Row> {
        let rows = &self.texts.get(entry.within(self.session))?.rows;
        let matching = rows.iter().position(|row| pattern.is_match(&row.to_string()))?;
        Some(Row { entry, index: self.count(entry) - rows.len() + matching })
    }

    /// Up to `most` rows that follow or precede one, the nearest first.
    pub fn walk(&self, from: Row, direction: Direction, most: usize) -> Vec<Row> {
        std::iter::successors(Some(from), |row| self.neighbour(*row, direction))
            .skip(1)
            .take(most)
            .collect()
    }

    pub fn line(&self, row: Row, width: usize, gists: &Gists, cx: &Context<'_>) -> Line<'static> {
        let node = row.entry.within(self.session);
        let Some(mut index) = row.index.checked_sub(self.blank_rows(row.entry)) else {
            return Line::default();
        };
        if Entry::of(node) == Some(Entry::Line) {
            return self.call_line(node, width, gists, cx);
        }
        if node.kind() == Kind::Turn {
            if index == 0 {
                return self.heading(row.entry.turn, width, cx);
            }
            index -= 1;
        }
        match self.texts.get(node) {
            Some(text) => text.rows.get(index).cloned().unwrap_or_default(),
            None => texts::placeholder(node, cx.theme),
        }
    }

    fn neighbour(&self, row: Row, direction: Direction) -> Option<Row> {
        match direction {
            Direction::Backward if row.index > 0 => Some(Row { index: row.index - 1, ..row }),
            Direction::Forward if row.index + 1 < self.count(row.entry) => {
                Some(Row { index: row.index + 1, ..row })
            }
            Direction::Backward => {
                Some(self.end_of(entries::neighbour(row.entry, direction, self.session)?))
            }
            Direction::Forward => {
                let entry = entries::neighbour(row.entry, direction, self.session)?;
                Some(Row { entry, index: 0 })
            }
        }
    }

    /// At least one.
    fn count(&self, entry: Place) -> usize {
        let node = entry.within(self.session);
        let own = match (Entry::of(node), self.texts.get(node)) {
            (Some(Entry::Text), Some(text)) => text.rows.len().max(1),
            _ => 1,
        };
        self.blank_rows(entry) + usize::from(node.kind() == Kind::Turn) + own
    }

    /// A blank row sets every text but the first apart from what is above.
    fn blank_rows(&self, entry: Place) -> usize {
        let is_first = entry.turn == 0 && entry.node == 0;
        usize::from(!is_first && Entry::of(entry.within(self.session)) == Some(Entry::Text))
    }

    /// `#12 Jan 2 14:03 ───────── 4m10s · $0.21`
    fn heading(&self, number: usize, width: usize, cx: &Context<'_>) -> Line<'static> {
        let turn = &self.session.turns[number];
        let root = turn.root();
        let mut left = format!("#{} ", self.session.turn_number(number));
        if !root.provenance().is_untimed {
            left += &figures::local(root.began(), &cx.settings.zone, "%b %-d %H:%M ");
        }
        let mut parts = Vec::new();
        if self.session.is_abandoned(number) {
            parts.push("rewound".to_owned());
        }
        if root.has_children() && !turn.is_late() && root.duration(cx.now).is_known() {
            parts.push(figures::took(root.duration(cx.now)));
        }
        if turn.totals().cost().is_known() {
            parts.push(figures::cost(&self.session.turn_totals(turn)));
        }
        let right =
            if parts.is_empty() { String::new() } else { format!(" {}", parts.join(" · ")) };
        let mut line = Line::from(vec![
            Span::styled(left, cx.theme.muted),
            Span::styled(right, cx.theme.muted),
        ]);
        let rule = "─".repeat(width.saturating_sub(line.width()));
        line.spans.insert(1, Span::styled(rule, cx.theme.border));
        line
    }

    fn call_line(
        &self,
        node: NodeRef<'_>,
        width: usize,
        gists: &Gists,
        cx: &Context<'_>,
    ) -> Line<'static> {
        let mut words = Words::of(node, gists.get(node), self.session, cx);
        if node.author() == Some(Author::Agent) || node.kind() == Kind::Tool {
            // The replies are what is read here, so the calls between them stand back.
            words.subject.style = cx.theme.muted;
        }
        let took = node.duration(cx.now);
        if took.value() >= Some(SLOW_CALL) {
            words.note(figures::took(took), cx.theme.muted, cx.theme);
        }
        let mut line = words.fit(width.saturating_sub(2), cx.theme);
        line.spans.insert(0, "  ".into());
        line
    }
}
