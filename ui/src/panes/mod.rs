//! One file for each part of the main screen.

pub mod detail;
pub mod events;
pub mod footer;
pub mod header;
pub mod prompts;
pub mod scrub;
pub mod tree;
mod waterfall;
pub mod welcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Tree,
    Events,
    Detail,
    Prompts,
}

impl Pane {
    const ALL: [Pane; 4] = [Pane::Tree, Pane::Events, Pane::Detail, Pane::Prompts];

    pub fn next(self, steps: usize) -> Pane {
        Pane::ALL[(self as usize + steps) % Pane::ALL.len()]
    }
}
