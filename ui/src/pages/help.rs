//! Every key, from the bindings in force, in as many columns as fit.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use spanwatch_report::text;

use super::{Input, Page, Reaction};
use crate::document::DocumentView;
use crate::keymap::{Action, BINDINGS};
use crate::panes::footer::Hints;
use crate::{Context, list, paint};

const KEYS_WIDTH: usize = 13;
const COLUMN: usize = 58;
const SYMBOLS: [(&str, &str); 6] = [
    ("● ◆", "running; waiting for you"),
    ("✓ ✗", "completed; failed"),
    ("⊘ □", "refused; never finished"),
    ("◌", "some content is missing"),
    ("⚠ ×8", "a finding; a call that repeats"),
    ("≈ ≥ ?", "an estimate; at least; unknown"),
];

#[derive(Default)]
pub struct Help {
    view: DocumentView,
    lines: Vec<Line<'static>>,
}

impl Page for Help {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let entry = |keys: &str, help: &str| {
            vec![
                Span::styled(format!(" {}", text::pad(keys, KEYS_WIDTH)), cx.theme.key),
                text::pad(help, COLUMN - KEYS_WIDTH - 1).into(),
            ]
        };
        let heading = |title: &str| {
            vec![Span::styled(text::pad(&format!(" {title}"), COLUMN), cx.theme.heading)]
        };
        let mut groups: Vec<Vec<Vec<Span<'static>>>> = Vec::new();
        for group in BINDINGS.chunk_by(|a, b| a.group == b.group) {
            let keys = |action| {
                cx.settings
                    .keymap
                    .keys(action)
                    .map(|chord| chord.to_string())
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            let entries = group.iter().map(|binding| entry(&keys(binding.action), binding.help));
            groups.push(
                [heading(group[0].group)].into_iter().chain(entries).chain([heading("")]).collect(),
            );
        }
        groups.push(
            [heading("Symbols")]
                .into_iter()
                .chain(SYMBOLS.map(|(symbols, meaning)| entry(symbols, meaning)))
                .collect(),
        );

        let mut columns =
            vec![Vec::new(); (usize::from(area.width.saturating_sub(2)) / COLUMN).clamp(1, 3)];
        for group in groups {
            columns
                .iter_mut()
                .min_by_key(|column| column.len())
                .into_iter()
                .for_each(|shortest| shortest.extend(group.clone()));
        }
        let cell = |column: &Vec<Vec<Span<'static>>>, row: usize| {
            column.get(row).cloned().unwrap_or_else(|| heading(""))
        };
        let rows = 0..columns.iter().map(Vec::len).max().unwrap_or(0);
        let width = usize::from(area.width.saturating_sub(2));
        self.lines = rows
            .map(|row| {
                paint::fit(columns.iter().flat_map(|column| cell(column, row)).collect(), width)
            })
            .collect();
        let reached =
            self.view.draw(&self.lines, area.inner(ratatui::layout::Margin::new(1, 1)), buffer);
        let reached = reached.map(|percent| format!("{percent}%")).unwrap_or_default();
        paint::frame("keys", &reached, true, cx.theme, area, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let Input::Key(_, Some(action)) = input else { return Reaction::Ignored };
        list::steps(action, self.view.area.height).map_or(Reaction::Ignored, |steps| {
            self.view.scroll(&self.lines, steps);
            Reaction::Handled
        })
    }

    fn hints(&self) -> Hints {
        vec![(Action::Up, "scroll"), (Action::Back, "back")]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Help)
    }
}
