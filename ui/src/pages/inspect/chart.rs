//! The context at each request, as bars that are stacked by source.

use std::collections::BTreeMap;
use std::ops::Range;

use ratatui::text::{Line, Span};
use spanwatch_model::insight::{History, Source};
use spanwatch_model::request::RequestReader;
use spanwatch_report::figures;

use crate::Theme;

const GUTTER: usize = 7;
const WIDEST_BAR: usize = 4;

pub struct Chart<'a> {
    pub history: &'a History<'a>,
    pub selected: usize,
    pub width: usize,
    /// With the row of marks below the bars.
    pub height: usize,
    pub theme: Theme,
}

struct Bar {
    sources: BTreeMap<Source, u64>,
    mark: Span<'static>,
}

impl Chart<'_> {
    pub fn lines(&self, reader: &dyn RequestReader) -> Vec<Line<'static>> {
        let requests = self.history.request_count();
        let cells = self.width - GUTTER;
        let count = requests.min(cells);
        let stretch = |bar: usize| bar * requests / count..(bar + 1) * requests / count;
        let bars: Vec<Bar> = (0..count).map(|bar| self.bar(stretch(bar), reader)).collect();
        let peak = bars.iter().map(|bar| bar.sources.values().sum()).max().unwrap_or(0);
        let pitch = (cells / count).min(WIDEST_BAR);
        let filled = if pitch >= 3 { pitch - 1 } else { pitch };

        let levels = self.height - 1;
        let mut lines = Vec::new();
        for level in (0..levels).rev() {
            let scale = if level + 1 == levels { figures::count(peak) } else { String::new() };
            let mut line = Line::from(Span::styled(format!("{scale:>6} "), self.theme.muted));
            let middle = (level as f64 + 0.5) / levels as f64 * peak as f64;
            for bar in &bars {
                let cell = bar.source_at(middle).map_or(" ".into(), |at| swatch(at, &self.theme));
                let cells = format!("{:<pitch$}", cell.content.repeat(filled));
                line.push_span(Span::styled(cells, cell.style));
            }
            lines.push(line);
        }
        let mut marks = Line::from(" ".repeat(GUTTER));
        for Bar { mark, .. } in bars {
            marks.push_span(Span::styled(format!("{:<pitch$}", mark.content), mark.style));
        }
        lines.push(marks);
        lines
    }

    /// Several requests are shown by the selected one, or else by the largest.
    fn bar(&self, requests: Range<usize>, reader: &dyn RequestReader) -> Bar {
        if requests.contains(&self.selected) {
            let sources = self.history.sources(self.selected, reader);
            return Bar { sources, mark: Span::styled("▲", self.theme.strong) };
        }
        let is_compacted = requests.clone().any(|at| self.history.follows_compaction(at));
        let mark = Span::styled(if is_compacted { "c" } else { "" }, self.theme.waiting);
        let largest = requests.max_by_key(|&at| self.history.prompt_size(at));
        Bar {
            sources: largest.map(|at| self.history.sources(at, reader)).unwrap_or_default(),
            mark,
        }
    }
}

impl Bar {
    /// None above its top.
    fn source_at(&self, height: f64) -> Option<&Source> {
        let mut top = 0;
        for (source, tokens) in &self.sources {
            top += tokens;
            if height < top as f64 {
                return Some(source);
            }
        }
        None
    }
}

/// Neighbours differ in shade too, for a terminal without colour.
pub fn swatch(source: &Source, theme: &Theme) -> Span<'static> {
    match source {
        Source::Unrecorded => Span::styled("░", theme.muted),
        Source::System => Span::styled("█", theme.subagent),
        Source::Schemas => Span::styled("▒", theme.subagent),
        Source::Instructions => Span::styled("▓", theme.step),
        Source::Conversation => Span::styled("█", theme.model),
        Source::Results(_) => Span::styled("▒", theme.tool),
    }
}
