//! A selection in a list that scrolls, of which only the rows in view are formatted.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::keymap::Action;
use crate::{Theme, paint};

#[derive(Default)]
pub struct List {
    pub selected: usize,
    pub hides_selection: bool,
    top: usize,
    area: Rect,
}

/// How many rows an action moves by, if it is a movement.
pub fn steps(action: Action, page: u16) -> Option<isize> {
    let page = page.saturating_sub(1).max(1) as isize;
    Some(match action {
        Action::Up => -1,
        Action::Down => 1,
        Action::PageUp => -page,
        Action::PageDown => page,
        Action::Top => isize::MIN,
        Action::Bottom => isize::MAX,
        _ => return None,
    })
}

impl List {
    /// Returns whether the action was a movement.
    pub fn handle(&mut self, action: Action, len: usize) -> bool {
        let Some(steps) = steps(action, self.area.height) else { return false };
        self.selected = self.selected.saturating_add_signed(steps).min(len.saturating_sub(1));
        true
    }

    /// How many items lie below the view of a list with this many rows.
    pub fn below(&self, len: usize, height: usize) -> usize {
        len.saturating_sub((self.top.min(self.selected) + height).max(self.selected + 1))
    }

    /// The index of the item that was drawn on a row of the screen.
    pub fn at(&self, y: u16) -> Option<usize> {
        (self.area.y..self.area.bottom())
            .contains(&y)
            .then(|| self.top + usize::from(y - self.area.y))
    }

    pub fn draw<'a>(
        &mut self,
        len: usize,
        mut line: impl FnMut(usize) -> Line<'a>,
        theme: &Theme,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let height = usize::from(area.height);
        self.area = area;
        self.selected = self.selected.min(len.saturating_sub(1));
        self.top = self
            .top
            .min(self.selected)
            .max((self.selected + 1).saturating_sub(height))
            .min(len.saturating_sub(height));
        for (row, index) in area.rows().zip(self.top..len) {
            paint::put(line(index), row, buffer);
            if index == self.selected && !self.hides_selection {
                paint::select(true, theme, row, buffer);
            }
        }
    }
}
