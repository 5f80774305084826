//! Small pieces of drawing that panes and pages share.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};
use spanwatch_report::text;

use crate::Theme;

/// Draws a pane's border with a title and a note, and returns the area inside.
pub fn frame(
    title: &str,
    note: &str,
    focused: bool,
    theme: &Theme,
    area: Rect,
    buffer: &mut Buffer,
) -> Rect {
    let (border, heading) = if focused {
        (theme.focus, theme.focus.patch(theme.strong))
    } else {
        (theme.border, theme.muted)
    };
    let room = usize::from(area.width).saturating_sub(text::width(title) + 8);
    let mut block = Block::bordered().border_type(BorderType::Rounded).border_style(border);
    block = block.title(Span::styled(format!(" {title} "), theme.base.patch(heading)));
    if !note.is_empty() && room > 4 {
        // A focused border's colour would be hard to read once it is dimmed.
        let style = text_colour(theme).patch(theme.base).patch(theme.muted);
        let note = Line::styled(format!(" {} ", text::fit(note, room)), style);
        block = block.title(note.right_aligned());
    }
    let inner = block.inner(area);
    block.render(area, buffer);
    inner
}

/// The area that [`frame`] leaves inside its border.
pub fn inside(area: Rect) -> Rect {
    Block::bordered().inner(area)
}

/// A frame's note on how far a document has been scrolled.
pub fn percent_note(reached: Option<usize>) -> String {
    reached.map(|percent| format!("{percent}%")).unwrap_or_default()
}

pub fn below_first_row(area: Rect) -> Rect {
    Rect { y: area.y + area.height.min(1), height: area.height.saturating_sub(1), ..area }
}

/// Leaves a column of space on each side.
pub fn padded(area: Rect) -> Rect {
    Rect { x: area.x + area.width.min(1), width: area.width.saturating_sub(2), ..area }
}

/// Which of an area's rows is at this height on the screen.
pub fn row_at(area: Rect, y: u16) -> Option<usize> {
    let row = y.checked_sub(area.y)?;
    (row < area.height).then_some(row.into())
}

/// The `index`th row of an area, or an empty one past its end.
pub fn row(area: Rect, index: usize) -> Rect {
    let index = index.min(area.height.into()) as u16;
    Rect { y: area.y + index, height: (area.height - index).min(1), ..area }
}

/// A line cut to a width, ending in `…` if it had to be.
pub fn fit(line: Line<'_>, cells: usize) -> Line<'_> {
    if line.width() <= cells {
        return line;
    }
    let mut spans = Vec::new();
    let mut left = cells.saturating_sub(1);
    for span in line.spans {
        if span.width() > left {
            spans.push(Span::styled(
                format!("{}…", text::start_within(&span.content, left)),
                span.style,
            ));
            break;
        }
        left -= span.width();
        spans.push(span);
    }
    Line { spans, ..line }
}

pub fn put(line: Line<'_>, area: Rect, buffer: &mut Buffer) {
    fit(line, area.width.into()).render(area, buffer);
}

/// Draws `right` at the end of a row and `left` in the room that remains.
pub fn put_apart(left: Line<'_>, right: Line<'_>, area: Rect, buffer: &mut Buffer) {
    let taken = if right.width() == 0 { 0 } else { right.width() as u16 + 1 };
    put(left, Rect { width: area.width.saturating_sub(taken), ..area }, buffer);
    // A line's style fills its whole area.
    let width = area.width.min(right.width() as u16);
    put(right, Rect { x: area.right() - width, width, ..area }, buffer);
}

pub fn select(focused: bool, theme: &Theme, area: Rect, buffer: &mut Buffer) {
    let mut style = if focused { theme.selection } else { theme.selection_unfocused };
    if style.add_modifier.contains(Modifier::REVERSED) {
        // Reversing coloured text would give each word a background of its own.
        style = text_colour(theme).remove_modifier(Modifier::DIM).patch(style);
    }
    buffer.set_style(area, style);
}

fn text_colour(theme: &Theme) -> Style {
    Style::new().fg(theme.base.fg.unwrap_or(Color::Reset))
}

/// Marks what a search matches in text that is already drawn.
pub fn mark_matches(pattern: &regex::Regex, style: Style, area: Rect, buffer: &mut Buffer) {
    for row in area.intersection(buffer.area).rows() {
        let mut drawn = String::new();
        // For each symbol, its offset in `drawn` and its column.
        let mut cells = Vec::new();
        let mut x = row.x;
        while x < row.right() {
            let symbol = buffer[(x, row.y)].symbol();
            cells.push((drawn.len(), x));
            drawn.push_str(symbol);
            x += text::width(symbol).max(1) as u16;
        }
        for found in pattern.find_iter(&drawn) {
            for (_, x) in cells.iter().filter(|(offset, _)| found.range().contains(offset)) {
                buffer[(*x, row.y)]
                    .set_style(style.remove_modifier(Modifier::REVERSED | Modifier::DIM));
            }
        }
    }
}

/// Puts a separator between the parts that are there.
pub fn joined<'a>(
    parts: impl IntoIterator<Item = Option<Span<'a>>>,
    separator: Span<'a>,
) -> Vec<Span<'a>> {
    let mut spans = Vec::new();
    for part in parts.into_iter().flatten() {
        if !spans.is_empty() {
            spans.push(separator.clone());
        }
        spans.push(part);
    }
    spans
}
