//! Every key, from the bindings in force, in as many columns as fit.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use spanwatch_report::text;

use super::{Input, Page, Reaction};
use crate::document::DocumentView;
use crate::keymap::{Action, BINDINGS};
use crate::panes::footer::Hints;
use crate::{Context, Theme, list, paint};

const KEYS_WIDTH: usize = 13;
const COLUMN_WIDTH: usize = 58;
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
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.lines = in_columns(groups(cx), area.width.saturating_sub(2).into(), cx.theme);
        self.view.update(&self.lines, area.inner(Margin::new(1, 1)));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let note = paint::percent_note(self.view.draw(&self.lines, buffer));
        paint::frame("keys", &note, true, cx.theme, area, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let Input::Key(_, Some(action)) = input else { return Reaction::Ignored };
        let Some(steps) = list::steps(action, self.view.height()) else { return Reaction::Ignored };
        self.view.scroll(&self.lines, steps);
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        vec![(Action::Up, "scroll"), (Action::Back, "back")]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Help)
    }
}

/// The lines under each heading, all of them one column wide.
fn groups(cx: &Context<'_>) -> Vec<Vec<Line<'static>>> {
    let theme = cx.theme;
    let mut groups = Vec::new();
    for bindings in BINDINGS.chunk_by(|a, b| a.group == b.group) {
        let mut lines = vec![heading(bindings[0].group, theme)];
        for binding in bindings {
            let keys: Vec<String> =
                cx.settings.keymap.keys(binding.action).map(|chord| chord.to_string()).collect();
            lines.push(entry(&keys.join(" "), binding.help, theme));
        }
        lines.push(heading("", theme));
        groups.push(lines);
    }
    let mut symbols = vec![heading("Symbols", theme)];
    symbols.extend(SYMBOLS.map(|(symbols, meaning)| entry(symbols, meaning, theme)));
    groups.push(symbols);
    groups
}

/// Each group goes to the column that is the shortest so far.
fn in_columns(groups: Vec<Vec<Line<'static>>>, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let mut columns = vec![Vec::new(); (width / COLUMN_WIDTH).clamp(1, 3)];
    for group in groups {
        if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
            shortest.extend(group);
        }
    }
    let height = columns.iter().map(Vec::len).max().unwrap_or(0);
    let mut lines = vec![Line::default(); height];
    for mut column in columns {
        column.resize(height, heading("", theme));
        for (line, cell) in lines.iter_mut().zip(column) {
            line.extend(cell);
        }
    }
    lines.into_iter().map(|line| paint::fit(line, width)).collect()
}

fn heading(title: &str, theme: &Theme) -> Line<'static> {
    Span::styled(text::pad(&format!(" {title}"), COLUMN_WIDTH), theme.heading).into()
}

fn entry(keys: &str, help: &str, theme: &Theme) -> Line<'static> {
    Line::from(vec![
        Span::styled(format!(" {}", text::pad(keys, KEYS_WIDTH)), theme.key),
        text::pad(help, COLUMN_WIDTH - KEYS_WIDTH - 1).into(),
    ])
}
