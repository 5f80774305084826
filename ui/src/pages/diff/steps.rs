//! How the aligned steps of two runs look, side by side.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Difference, Pair};
use spanwatch_report::comparison::{Comparison, LETTERS};
use spanwatch_report::{figures, text};

use crate::{Theme, paint, styles};

/// The index of each run among a comparison's sides.
pub const A: usize = 0;
pub const B: usize = 1;

pub struct Steps<'a> {
    comparison: &'a Comparison,
    theme: &'a Theme,
    /// The width of a step's number.
    digits: usize,
    /// The width that each run gets.
    half: usize,
}

impl<'a> Steps<'a> {
    pub fn new(comparison: &'a Comparison, width: u16, theme: &'a Theme) -> Steps<'a> {
        let digits = comparison.alignment.pairs.len().to_string().len();
        let half = usize::from(width).saturating_sub(digits + 6) / 2;
        Steps { comparison, theme, digits, half }
    }

    pub fn names(&self) -> Line<'static> {
        let margin = " ".repeat(self.digits + 2);
        Line::from(vec![margin.into(), self.name(A), "   ".into(), self.name(B)])
    }

    pub fn line(&self, step: usize) -> Line<'static> {
        let (pair, digits) = (&self.comparison.alignment.pairs[step], self.digits);
        let mut line =
            Line::from(Span::styled(format!(" {:>digits$} ", step + 1), self.theme.muted));
        line.extend(self.cell(pair, A));
        line.push_span(self.sign(pair));
        line.extend(self.cell(pair, B));
        line
    }

    fn name(&self, side: usize) -> Span<'static> {
        let name = text::line(&self.comparison.sides[side].name);
        let name = text::fit_end(&name, self.half.saturating_sub(2));
        Span::styled(text::pad(&format!("{} {name}", LETTERS[side]), self.half), self.theme.heading)
    }

    /// One run's half of a row, padded to its full width.
    fn cell(&self, pair: &Pair, side: usize) -> Line<'static> {
        let Steps { comparison, theme, half, .. } = *self;
        let (Some(node), Some(label)) = (comparison.node(pair, side), comparison.label(pair, side))
        else {
            return " ".repeat(half).into();
        };
        let took = match node.end().map(|end| node.duration(end)) {
            Some(took) if half >= 40 && took.is_known() => format!("{:>7}", figures::took(took)),
            _ => String::new(),
        };
        let style = if matches!(pair.difference, Difference::Input | Difference::Missing) {
            if side == A { theme.removed } else { theme.added }
        } else if label.is_remark {
            theme.muted
        } else {
            Style::new()
        };
        let (glyph, glyph_style) = theme.status(node.status());
        let words = vec![
            Span::styled(format!("{glyph} "), glyph_style),
            Span::styled(format!("{} ", label.name), styles::name_style(node, theme)),
            Span::styled(label.marked_text(), style),
        ];
        let room = half - took.len();
        let mut line = paint::fit(words.into(), room);
        line.push_span(" ".repeat(room.saturating_sub(line.width())));
        line.push_span(Span::styled(took, theme.muted));
        line
    }

    fn sign(&self, pair: &Pair) -> Span<'static> {
        let theme = self.theme;
        let (sign, style) = match pair.difference {
            Difference::None => ("│", theme.border),
            Difference::Output => ("~", theme.waiting),
            Difference::Outcome | Difference::Input => ("≠", theme.waiting.patch(theme.strong)),
            Difference::Missing if pair.places[A].is_some() => ("◂", theme.removed),
            Difference::Missing => ("▸", theme.added),
        };
        Span::styled(format!(" {sign} "), style)
    }
}
