//! A selection in a list that scrolls, of which only the rows in view are formatted.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::keymap::Action;
use crate::{Theme, paint};

/// The [`steps`] that go all the way.
pub const TO_START: isize = isize::MIN;
pub const TO_END: isize = isize::MAX;

#[derive(Default)]
pub struct List {
    pub selected: usize,
    top: usize,
    len: usize,
    area: Rect,
}

impl List {
    /// Returns whether the action was a movement.
    pub fn handle(&mut self, action: Action, len: usize) -> bool {
        let Some(steps) = steps(action, self.area.height) else { return false };
        self.selected = self.selected.saturating_add_signed(steps).min(len.saturating_sub(1));
        true
    }

    /// The index of the item on a row of the screen. It may lie past the last item.
    pub fn at(&self, y: u16) -> Option<usize> {
        Some(self.top + paint::row_at(self.area, y)?)
    }

    pub fn click(&mut self, y: u16) {
        if let Some(index) = self.at(y) {
            self.selected = index;
        }
    }

    /// How many items lie below the view.
    pub fn below(&self) -> usize {
        self.len.saturating_sub(self.top + usize::from(self.area.height))
    }

    /// Scrolls no further than it takes to have the selection in view and the area filled.
    pub fn update(&mut self, len: usize, area: Rect) {
        let height = usize::from(area.height);
        self.len = len;
        self.area = area;
        self.selected = self.selected.min(len.saturating_sub(1));
        self.top = self
            .top
            .min(self.selected)
            .max((self.selected + 1).saturating_sub(height))
            .min(len.saturating_sub(height));
    }

    pub fn draw<'a>(&self, line: impl Fn(usize) -> Line<'a>, theme: &Theme, buffer: &mut Buffer) {
        self.draw_items(line, buffer);
        self.draw_selection(theme, buffer);
    }

    pub fn draw_items<'a>(&self, line: impl Fn(usize) -> Line<'a>, buffer: &mut Buffer) {
        for (row, index) in self.area.rows().zip(self.top..self.len) {
            paint::put(line(index), row, buffer);
        }
    }

    pub fn draw_selection(&self, theme: &Theme, buffer: &mut Buffer) {
        if (self.top..self.len).contains(&self.selected) {
            paint::select(true, theme, paint::row(self.area, self.selected - self.top), buffer);
        }
    }
}

/// How many rows an action moves by, if it is a movement.
pub fn steps(action: Action, page: u16) -> Option<isize> {
    let page = page.saturating_sub(1).max(1) as isize;
    Some(match action {
        Action::Up => -1,
        Action::Down => 1,
        Action::PageUp => -page,
        Action::PageDown => page,
        Action::Top => TO_START,
        Action::Bottom => TO_END,
        _ => return None,
    })
}
