//! The names of the browser's views, which follow its title in the top border.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use crate::{Theme, paint};

pub const TITLE: &str = "eval runs";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Changes,
    Matrix,
    Runs,
}

impl Tab {
    const ALL: [Tab; 3] = [Tab::Changes, Tab::Matrix, Tab::Runs];

    pub fn name(self) -> &'static str {
        match self {
            Tab::Changes => "changes",
            Tab::Matrix => "matrix",
            Tab::Runs => "all runs",
        }
    }

    pub fn next(self) -> Tab {
        Tab::ALL[(self as usize + 1) % Tab::ALL.len()]
    }

    pub fn previous(self) -> Tab {
        Tab::ALL[(self as usize + Tab::ALL.len() - 1) % Tab::ALL.len()]
    }

    pub fn at(position: Position, frame: Rect) -> Option<Tab> {
        let (tab, _) = areas(frame).find(|(_, area)| area.contains(position))?;
        Some(tab)
    }

    /// With this one selected.
    pub fn draw_all(self, frame: Rect, theme: &Theme, buffer: &mut Buffer) {
        for (tab, area) in areas(frame) {
            buffer.set_style(area, Style::reset().patch(theme.base));
            let style = if tab == self { Style::new() } else { theme.muted };
            paint::put(Line::styled(format!(" {} ", tab.name()), style), area, buffer);
            if tab == self {
                paint::select(true, theme, area, buffer);
            }
        }
    }
}

fn areas(frame: Rect) -> impl Iterator<Item = (Tab, Rect)> {
    let border = paint::padded(paint::row(frame, 0));
    let mut x = border.x + TITLE.len() as u16 + 3;
    Tab::ALL.into_iter().map(move |tab| {
        let area = Rect { x, width: tab.name().len() as u16 + 2, ..border };
        x = area.right();
        (tab, area.intersection(border))
    })
}
