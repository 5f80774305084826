//! What it touched, by kind and agent. A changed file lists its edits, each of which leads to its
//! diff.

use std::collections::HashMap;

use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Contact, Place, Touch};
use spanwatch_model::{BodyStore, Key};
use spanwatch_report::{figures, label, text};

use super::inputs;
use super::sheet::{Entry, Sheet};

/// The lines that each call added to each file, and removed.
type Lines = HashMap<(Key, String), [u64; 2]>;

impl Sheet<'_> {
    pub(super) fn touched(&mut self, bodies: &dyn BodyStore) {
        let folder = self.session.about.cwd.get().map(|folder| format!("{folder}/"));
        let mut lines = Lines::new();
        let touches = self.session.touched(|call| {
            let name = |target: inputs::Target| {
                let relative = folder.as_ref().and_then(|folder| target.name.strip_prefix(folder));
                let name = text::line(relative.unwrap_or(&target.name));
                lines.extend(target.lines.map(|changed| ((call.key(), name.clone()), changed)));
                name
            };
            inputs::targets(call, bodies).into_iter().map(name).collect()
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

    fn entries(&self, touch: &Touch, lines: &Lines) -> Vec<Entry> {
        let theme = &self.theme;
        let changed = |call: &Place| lines.get(&(call.key, touch.target.clone())).copied();
        let label = match &*touch.target {
            "" => Span::styled("◌ input withheld", theme.gap),
            target => text::line(target).into(),
        };
        let failed =
            (touch.failed > 0).then(|| Span::styled(format!("✗ {}  ", touch.failed), theme.error));
        let calls = Line::from_iter(
            failed.into_iter().chain([figures::count(touch.calls.len() as u64).into()]),
        );
        let by = touch.subagent.map(|agent| {
            let label = label::node(agent.within(self.session), self.session);
            let name = if label.text.is_empty() { label.name } else { label.text };
            Span::styled(text::fit(&name, self.width / 4).into_owned(), theme.subagent)
        });
        let in_all = self.line_counts(touch.calls.iter().filter_map(changed).reduce(inputs::sum));
        let figures = vec![in_all, calls, by.unwrap_or_default().into()];
        let mut entries = vec![Entry {
            label: label.into(),
            figures,
            node: touch.calls.last().map(|call| call.key),
        }];
        if touch.contact == Contact::Changed && touch.calls.len() > 1 {
            entries.extend(touch.calls.iter().map(|call| {
                let edit = format!(
                    "  ↳ {} in turn {}",
                    text::line(call.within(self.session).name()),
                    call.turn + 1
                );
                let figures =
                    vec![self.line_counts(changed(call)), Line::default(), Line::default()];
                Entry {
                    label: Span::styled(edit, theme.muted).into(),
                    figures,
                    node: Some(call.key),
                }
            }));
        }
        entries
    }

    fn line_counts(&self, lines: Option<[u64; 2]>) -> Line<'static> {
        let Some([added, removed]) = lines else { return Line::default() };
        let removed =
            (removed > 0).then(|| Span::styled(format!(" −{removed}"), self.theme.removed));
        [Span::styled(format!("+{added}"), self.theme.added)].into_iter().chain(removed).collect()
    }
}
