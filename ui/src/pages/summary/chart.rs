//! The context over the session, a bar for each request of the main agent, with compactions
//! marked.
//!
//! The axis counts requests and not time, since a session is mostly pauses.

use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Context, Sample};
use spanwatch_report::figures;

use crate::Theme;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const HEIGHT: usize = 4;
const GUTTER: usize = 10;
const WIDEST_BAR: usize = 6;

pub struct Chart<'a> {
    /// Never empty.
    pub samples: &'a [Sample],
    pub width: usize,
    pub theme: Theme,
}

impl Chart<'_> {
    pub fn lines(&self, context: Option<Context>) -> Vec<Line<'static>> {
        let columns = self.columns();
        let peak =
            |samples: &[Sample]| samples.iter().map(|sample| sample.context).max().unwrap_or(0);
        let mut lines = vec![Span::styled(context_title(context), self.theme.muted).into()];
        let sizes: Vec<f64> = columns.iter().map(|column| column.map_or(0, peak) as f64).collect();
        lines.extend(self.plot(&sizes, &figures::count(peak(self.samples))));
        lines.extend(self.compactions(&columns));
        let axis =
            format!("{:GUTTER$}{} →", "", figures::plural(self.samples.len() as u64, "request"));
        lines.push(Span::styled(axis, self.theme.muted).into());
        lines
    }

    /// The samples that each column of cells stands for. None is the gap between two wide bars.
    fn columns(&self) -> Vec<Option<&[Sample]>> {
        let cells = self.width.saturating_sub(GUTTER).max(1);
        let count = self.samples.len();
        if count > cells {
            return (0..cells)
                .map(|cell| Some(&self.samples[cell * count / cells..(cell + 1) * count / cells]))
                .collect();
        }
        let bar_width = (cells / count).min(WIDEST_BAR);
        let mut columns = Vec::new();
        for sample in self.samples.chunks(1) {
            for cell in 1..=bar_width {
                let is_gap = bar_width >= 3 && cell == bar_width;
                columns.push(if is_gap { None } else { Some(sample) });
            }
        }
        columns
    }

    fn plot(&self, values: &[f64], top: &str) -> Vec<Line<'static>> {
        let highest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let row = |level: usize| {
            let cell = |value: &f64| {
                let eighths = (value / highest * (HEIGHT * 8) as f64).ceil() as usize;
                EIGHTHS[eighths.saturating_sub(level * 8).min(8)]
            };
            let scale = format!("{:>1$} ", if level + 1 == HEIGHT { top } else { "" }, GUTTER - 1);
            Line::from(vec![
                Span::styled(scale, self.theme.muted),
                Span::styled(String::from_iter(values.iter().map(cell)), self.theme.model),
            ])
        };
        (0..HEIGHT).rev().map(row).collect()
    }

    fn compactions(&self, columns: &[Option<&[Sample]>]) -> Option<Line<'static>> {
        let mut marks = String::new();
        for (index, column) in columns.iter().enumerate() {
            let begins_bar = index == 0 || columns[index - 1] != *column;
            let is_compacted =
                column.unwrap_or_default().iter().any(|sample| sample.follows_compaction);
            marks.push(if begins_bar && is_compacted { '▲' } else { ' ' });
        }
        if !marks.contains('▲') {
            return None;
        }
        let legend = Span::styled(format!("{:>1$} ", "compacted", GUTTER - 1), self.theme.muted);
        Some(vec![legend, Span::styled(marks, self.theme.waiting)].into())
    }
}

fn context_title(context: Option<Context>) -> String {
    let Some(context) = context else { return "context".into() };
    let in_use = figures::context(context, false);
    if context.window.is_known() {
        format!("{in_use} of {} now", figures::marked(context.window, figures::count))
    } else {
        format!("{in_use} now")
    }
}
