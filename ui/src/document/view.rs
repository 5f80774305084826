//! Scrolls through a document. The position is a line and a wrapped row in it, so there is no limit
//! on length.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use spanwatch_report::text;

use crate::list::{TO_END, TO_START};

/// A first span up to this wide is taken for a label, a bullet or a gutter.
const WIDEST_LABEL: usize = 14;

/// What a view scrolls through. Only the lines in view are asked for.
pub trait Lines {
    fn count(&self) -> usize;
    fn at(&self, index: usize) -> Option<Cow<'_, Line<'static>>>;
}

impl<T: AsRef<[Line<'static>]> + ?Sized> Lines for T {
    fn count(&self) -> usize {
        self.as_ref().len()
    }

    fn at(&self, index: usize) -> Option<Cow<'_, Line<'static>>> {
        self.as_ref().get(index).map(Cow::Borrowed)
    }
}

#[derive(Default)]
pub struct DocumentView {
    line: usize,
    row: usize,
    area: Rect,
    reached: Option<usize>,
}

/// One row of a wrapped line.
struct Row {
    line: usize,
    text: Line<'static>,
}

impl DocumentView {
    /// How many rows the lines take at a width, up to `most`.
    pub fn rows(lines: &[Line<'_>], width: usize, most: usize) -> usize {
        lines.iter().flat_map(|line| wrap(line, width)).take(most).count()
    }

    pub fn wrapped(lines: &[Line<'_>], width: usize) -> Vec<Line<'static>> {
        lines.iter().flat_map(|line| wrap(line, width.max(2))).collect()
    }

    pub fn height(&self) -> u16 {
        self.area.height
    }

    pub fn scroll_to(&mut self, line: usize) {
        self.line = line;
        self.row = 0;
    }

    /// Scrolls no further than it takes to have a line, and a few rows after it, in the area.
    pub fn show(&mut self, lines: &(impl Lines + ?Sized), line: usize, area: Rect) {
        self.area = area;
        self.scroll_to(line);
        self.scroll_up(lines, usize::from(area.height) * 3 / 4);
    }

    /// A position past the end lasts only until the next [`DocumentView::update`].
    pub fn scroll(&mut self, lines: &(impl Lines + ?Sized), steps: isize) {
        match steps {
            TO_START => self.scroll_to(0),
            TO_END => self.scroll_to(lines.count()),
            _ if steps < 0 => self.scroll_up(lines, steps.unsigned_abs()),
            _ => self.row += steps.unsigned_abs(),
        }
    }

    /// Fits the position to these lines in this area, so that no row stays empty while there are
    /// lines above.
    pub fn update(&mut self, lines: &(impl Lines + ?Sized), area: Rect) {
        self.area = area;
        self.carry_rows_into_lines(lines);
        let height = usize::from(area.height);
        let mut rows = self.rows_from_position(lines);
        let filled = rows.by_ref().take(height).count();
        let first_hidden_line = rows.next().map(|row| row.line);
        self.scroll_up(lines, height - filled);

        let is_at_start = self.line == 0 && self.row == 0;
        self.reached = match first_hidden_line {
            Some(line) => Some(line * 100 / lines.count()),
            None if is_at_start => None,
            None => Some(100),
        };
    }

    /// Draws the lines of the last update in its area, and returns [`DocumentView::reached`].
    pub fn draw(&self, lines: &(impl Lines + ?Sized), buffer: &mut Buffer) -> Option<usize> {
        for (area, row) in self.area.rows().zip(self.rows_from_position(lines)) {
            row.text.render(area, buffer);
        }
        self.reached
    }

    /// How far through the document the last update reached, in percent, unless all of it fits.
    pub fn reached(&self) -> Option<usize> {
        self.reached
    }

    fn scroll_up(&mut self, lines: &(impl Lines + ?Sized), rows: usize) {
        let width = usize::from(self.area.width);
        for _ in 0..rows {
            if self.row > 0 {
                self.row -= 1;
            } else if self.line > 0 {
                self.line -= 1;
                self.row = lines.at(self.line).map_or(0, |line| wrap(&line, width).len() - 1);
            }
        }
    }

    /// Scrolling down only counts rows: row 5 of a line that has 3 is row 2 of the next.
    fn carry_rows_into_lines(&mut self, lines: &(impl Lines + ?Sized)) {
        while let Some(line) = lines.at(self.line) {
            let rows = wrap(&line, self.area.width.into()).len();
            if self.row < rows {
                return;
            }
            self.line += 1;
            self.row -= rows;
        }
        self.scroll_to(lines.count());
    }

    fn rows_from_position<'a, L: Lines + ?Sized>(
        &self,
        lines: &'a L,
    ) -> impl Iterator<Item = Row> + use<'a, L> {
        let width = usize::from(self.area.width);
        let numbered = (self.line..).map_while(|index| Some((index, lines.at(index)?)));
        let rows = numbered.flat_map(move |(index, line)| {
            wrap(&line, width).into_iter().map(move |text| Row { line: index, text })
        });
        rows.skip(self.row)
    }
}

/// Rows after the first keep the line's indent, so that lists and labelled values stay in shape.
fn wrap(line: &Line<'_>, width: usize) -> Vec<Line<'static>> {
    let whole = line.to_string();
    let lead = match line.spans.as_slice() {
        [first, _, ..] if first.content.ends_with(' ') && first.width() <= WIDEST_LABEL => {
            first.width()
        }
        _ => whole.len() - whole.trim_start_matches(' ').len(),
    };
    let indent = if lead * 2 < width { lead } else { 0 };
    let mut rows = Vec::new();
    let mut start = 0;
    loop {
        let margin = if rows.is_empty() { 0 } else { indent };
        let end = start + text::wrap_point(&whole[start..], width - margin);
        let mut row = Line::from(" ".repeat(margin));
        let mut offset = 0;
        for span in &line.spans {
            let within = |at: usize| at.saturating_sub(offset).min(span.content.len());
            row.push_span(Span::styled(
                span.content[within(start)..within(end)].to_owned(),
                span.style,
            ));
            offset += span.content.len();
        }
        rows.push(row);
        start = end;
        if start == whole.len() {
            return rows;
        }
    }
}
