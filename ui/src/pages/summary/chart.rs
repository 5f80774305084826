//! Context and cost over the session, a bar for each request of the main agent, with compactions
//! marked.
//!
//! The axis counts requests and not time, since a session is mostly pauses.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Context, Sample};
use spanwatch_report::figures;

use crate::Theme;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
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
        let in_use = context.map(|context| match context.window {
            Some(window) => {
                format!("{} of {} now", figures::context(context, false), figures::count(window))
            }
            None => format!("{} now", figures::context(context, false)),
        });
        let mut lines =
            vec![Span::styled(in_use.unwrap_or("context".into()), self.theme.muted).into()];
        let sizes: Vec<f64> = columns.iter().map(|column| column.map_or(0, peak) as f64).collect();
        lines.extend(self.plot(&sizes, 4, &figures::count(peak(self.samples)), self.theme.model));
        lines.extend(self.compactions(&columns));

        let spent = self.samples[self.samples.len() - 1].spent;
        if spent.cost.is_some() {
            let so_far =
                |column: &Option<&[Sample]>| Some(column.as_ref()?.last()?.spent.cost?.usd());
            let costs: Vec<f64> =
                columns.iter().map(|column| so_far(column).unwrap_or(0.0)).collect();
            lines.push(Span::styled("cost so far", self.theme.muted).into());
            lines.extend(self.plot(&costs, 3, &figures::cost(&spent), self.theme.ok));
        }
        let axis =
            format!("{:GUTTER$}{} →", "", figures::plural(self.samples.len() as u64, "request"));
        lines.push(Span::styled(axis, self.theme.muted).into());
        lines
    }

    /// The samples that each column of cells stands for. None is the gap between two wide bars.
    fn columns(&self) -> Vec<Option<&[Sample]>> {
        let (cells, count) = (self.width.saturating_sub(GUTTER).max(1), self.samples.len());
        if count > cells {
            return (0..cells)
                .map(|cell| Some(&self.samples[cell * count / cells..(cell + 1) * count / cells]))
                .collect();
        }
        let wide = (cells / count).min(WIDEST_BAR);
        let bar =
            |sample| (0..wide).map(move |cell| (wide < 3 || cell + 1 < wide).then_some(sample));
        self.samples.chunks(1).flat_map(bar).collect()
    }

    fn plot(&self, values: &[f64], height: usize, top: &str, style: Style) -> Vec<Line<'static>> {
        let highest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let row = |level: usize| {
            let cell = |value: &f64| {
                let eighths = (value / highest * (height * 8) as f64).ceil() as usize;
                EIGHTHS[eighths.saturating_sub(level * 8).min(8)]
            };
            let scale = format!("{:>1$} ", if level + 1 == height { top } else { "" }, GUTTER - 1);
            Line::from(vec![
                Span::styled(scale, self.theme.muted),
                Span::styled(String::from_iter(values.iter().map(cell)), style),
            ])
        };
        (0..height).rev().map(row).collect()
    }

    fn compactions(&self, columns: &[Option<&[Sample]>]) -> Option<Line<'static>> {
        let mark = |(index, column): (usize, &Option<&[Sample]>)| {
            let begins = index == 0 || columns[index - 1] != *column;
            if begins && column.is_some_and(|samples| samples.iter().any(|s| s.follows_compaction))
            {
                '▲'
            } else {
                ' '
            }
        };
        let marks: String = columns.iter().enumerate().map(mark).collect();
        let legend = Span::styled(format!("{:>1$} ", "compacted", GUTTER - 1), self.theme.muted);
        marks.contains('▲').then(|| vec![legend, Span::styled(marks, self.theme.waiting)].into())
    }
}
