//! One file for each part of the main screen.

pub mod detail;
pub mod events;
pub mod footer;
pub mod gists;
pub mod now;
pub mod prompts;
pub mod scrub;
pub mod sessions;
pub mod status;
pub mod tree;
pub mod verdict;
pub mod welcome;
pub mod words;

use ratatui::text::Line;
use spanwatch_model::query::Direction;

use crate::Theme;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Tree,
    /// Only an eval's attempt has one.
    Verdict,
    Events,
    Detail,
    Prompts,
}

impl Pane {
    const ALL: [Pane; 5] = [Pane::Tree, Pane::Verdict, Pane::Events, Pane::Detail, Pane::Prompts];

    /// Goes round at the ends.
    pub fn neighbour(self, direction: Direction) -> Pane {
        let count = Pane::ALL.len();
        let index = match direction {
            Direction::Forward => self as usize + 1,
            Direction::Backward => self as usize + count - 1,
        };
        Pane::ALL[index % count]
    }
}

/// What stands in for a document that is not ready.
fn reading(theme: &Theme) -> [Line<'static>; 1] {
    [Line::styled("Reading…", theme.muted)]
}
