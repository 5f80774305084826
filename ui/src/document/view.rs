//! Scrolls through a document. The position is a line and a wrapped row in it, so there is no limit
//! on length.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use spanwatch_report::text;

#[derive(Default)]
pub struct DocumentView {
    line: usize,
    row: usize,
    pub area: Rect,
}

impl DocumentView {
    /// How many rows the lines take at a width, up to `most`.
    pub fn rows(lines: &[Line<'_>], width: usize, most: usize) -> usize {
        lines.iter().flat_map(|line| wrap(line, width)).take(most).count()
    }

    pub fn scroll_to(&mut self, line: usize) {
        (self.line, self.row) = (line, 0);
    }

    pub fn scroll(&mut self, lines: &[Line<'_>], steps: isize) {
        match steps {
            isize::MIN => self.scroll_to(0),
            isize::MAX => self.scroll_to(lines.len()),
            _ if steps < 0 => (0..steps.unsigned_abs()).for_each(|_| self.up(lines)),
            _ => self.row += steps.unsigned_abs(),
        }
    }

    fn up(&mut self, lines: &[Line<'_>]) {
        if self.row > 0 {
            self.row -= 1;
        } else if self.line > 0 {
            self.line -= 1;
            self.row =
                lines.get(self.line).map_or(0, |line| wrap(line, self.area.width.into()).len() - 1);
        }
    }

    /// Returns how far through the document the view reaches, in percent, unless it shows all of
    /// it.
    pub fn draw(&mut self, lines: &[Line<'_>], area: Rect, buffer: &mut Buffer) -> Option<usize> {
        self.area = area;
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        while let Some(rows) = lines
            .get(self.line)
            .map(|line| wrap(line, width).len())
            .filter(|&rows| self.row >= rows)
        {
            (self.line, self.row) = (self.line + 1, self.row - rows);
        }
        if self.line >= lines.len() {
            self.scroll_to(lines.len());
        }
        let from = |view: &DocumentView| -> Vec<(usize, Line<'_>)> {
            let numbered = lines.iter().enumerate().skip(view.line);
            numbered
                .flat_map(|(index, line)| {
                    wrap(line, width).into_iter().map(move |row| (index, row))
                })
                .skip(view.row)
                .take(height + 1)
                .collect()
        };
        (from(self).len()..height).for_each(|_| self.up(lines));
        let rows = from(self);
        rows.iter().zip(area.rows()).for_each(|((_, row), area)| row.render(area, buffer));
        let next = rows.get(height).map(|(index, _)| *index);
        (next.is_some() || (self.line, self.row) != (0, 0))
            .then(|| next.unwrap_or(lines.len()) * 100 / lines.len().max(1))
    }
}

/// Rows after the first keep the line's indent, so that lists and labelled values stay in shape.
fn wrap<'a>(line: &'a Line<'_>, width: usize) -> Vec<Line<'a>> {
    let whole = line.to_string();
    let lead = match line.spans.as_slice() {
        [first, _, ..] if first.content.ends_with(' ') && first.width() <= 14 => first.width(),
        _ => whole.len() - whole.trim_start_matches(' ').len(),
    };
    let indent = if lead * 2 < width { lead } else { 0 };
    let (mut rows, mut start) = (Vec::new(), 0);
    loop {
        let margin = if rows.is_empty() { 0 } else { indent };
        let end = start + text::wrap_point(&whole[start..], width - margin);
        let (mut row, mut offset) = (Line::from(" ".repeat(margin)), 0);
        for span in &line.spans {
            let within = |at: usize| at.saturating_sub(offset).min(span.content.len());
            row.push_span(Span::styled(&span.content[within(start)..within(end)], span.style));
            offset += span.content.len();
        }
        rows.push(row);
        start = end;
        if start == whole.len() {
            return rows;
        }
    }
}
