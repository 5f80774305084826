//! A [`DocumentView`] that is updated and drawn in two steps, as the panes and pages are.

use std::cell::RefCell;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::document::DocumentView;

/// The view keeps its position within the document while it draws, and so needs a cell.
#[derive(Default)]
pub struct ScrollView {
    view: RefCell<DocumentView>,
    area: Rect,
}

impl ScrollView {
    pub fn height(&self) -> u16 {
        self.area.height
    }

    pub fn scroll_to(&mut self, line: usize) {
        self.view.get_mut().scroll_to(line);
    }

    pub fn scroll(&mut self, lines: &[Line<'_>], steps: isize) {
        self.view.get_mut().scroll(lines, steps);
    }

    pub fn update(&mut self, _lines: &[Line<'_>], area: Rect) {
        self.area = area;
    }

    /// Returns how far through the lines the view reaches, in percent, unless it shows them all.
    pub fn draw(&self, lines: &[Line<'_>], buffer: &mut Buffer) -> Option<usize> {
        self.view.borrow_mut().draw(lines, self.area, buffer)
    }
}
