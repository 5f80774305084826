//! What it touched, by kind and agent. A changed file lists its edits, each of which leads to its
//! diff.

use std::collections::HashMap;

use ratatui::text::{Line, Span};
use spanwatch_model::Key;
use spanwatch_model::insight::{Contact, Place, Touch};
use spanwatch_model::tool_input::LineCounts;
use spanwatch_report::{figures, label, text};

use super::inputs;
use super::sheet::{Entry, Sheet};
use crate::Host;

/// By the key of a call and the name of a file.
type ChangedLines = HashMap<(Key, String), LineCounts>;

impl Sheet<'_> {
    pub(super) fn touched(&mut self, host: &dyn Host) {
        let folder = self.session.about.cwd.get().map(|folder| format!("{folder}/"));
        let mut lines = ChangedLines::new();
        let touches = self.session.touched(|call| {
            let mut names = Vec::new();
            for target in inputs::targets(call, host) {
                let relative = folder.as_ref().and_then(|folder| target.name.strip_prefix(folder));
                let name = text::line(relative.unwrap_or(&target.name));
                if let Some(counts) = target.lines {
                    lines.insert((call.key(), name.clone()), counts);
                }
                names.push(name);
            }
            names
        });
        self.heading("Touched", "");
        if touches.is_empty() {
            return self.remark("Nothing: no tool has run.");
        }
        for (index, kind) in touches.chunk_by(|a, b| a.contact == b.contact).enumerate() {
            let entries = kind.iter().flat_map(|touch| self.entries(touch, &lines)).collect();
            if index > 0 {
                self.line("");
            }
            self.table(&[kind[0].contact.name(), "lines", "calls", "by"], entries);
        }
    }

    fn entries(&self, touch: &Touch, lines: &ChangedLines) -> Vec<Entry> {
        let changed = |call: &Place| lines.get(&(call.key, touch.target.clone())).copied();
        let known: Vec<LineCounts> = touch.calls.iter().filter_map(changed).collect();
        let in_all = if known.is_empty() { None } else { Some(known.into_iter().sum()) };
        let mut entries = vec![self.target_entry(touch, in_all)];
        if touch.contact == Contact::Changed && touch.calls.len() > 1 {
            for call in &touch.calls {
                entries.push(self.edit_entry(*call, changed(call)));
            }
        }
        entries
    }

    fn target_entry(&self, touch: &Touch, lines: Option<LineCounts>) -> Entry {
        let theme = &self.theme;
        let label = match &*touch.target {
            "" => Span::styled("◌ input withheld", theme.gap),
            target => text::line(target).into(),
        };
        let mut calls = Line::default();
        if touch.failed > 0 {
            calls.push_span(Span::styled(format!("✗ {}  ", touch.failed), theme.error));
        }
        calls.push_span(figures::count(touch.calls.len() as u64));
        let mut by = Line::default();
        if let Some(subagent) = touch.subagent {
            let turn = self.session.turns[subagent.turn].on_loan();
            let label = label::node(turn.node(subagent.node), self.session);
            let name = if label.text.is_empty() { label.name } else { label.text };
            let name = text::fit(&name, self.width / 4).into_owned();
            by.push_span(Span::styled(name, theme.subagent));
        }
        Entry {
            label: label.into(),
            figures: vec![self.line_counts(lines), calls, by],
            node: touch.calls.last().copied(),
        }
    }

    fn edit_entry(&self, call: Place, lines: Option<LineCounts>) -> Entry {
        let tool = text::line(self.session.turns[call.turn].on_loan().node(call.node).name());
        let label = format!("  ↳ {tool} in turn {}", self.session.turn_number(call.turn));
        Entry {
            label: Span::styled(label, self.theme.muted).into(),
            figures: vec![self.line_counts(lines), Line::default(), Line::default()],
            node: Some(call),
        }
    }

    fn line_counts(&self, lines: Option<LineCounts>) -> Line<'static> {
        let Some(LineCounts { added, removed }) = lines else { return Line::default() };
        let mut line = Line::from(Span::styled(format!("+{added}"), self.theme.added));
        if removed > 0 {
            line.push_span(Span::styled(format!(" −{removed}"), self.theme.removed));
        }
        line
    }
}
