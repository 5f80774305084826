//! One file for each part of the main screen.

pub mod detail;
pub mod events;
pub mod footer;
pub mod header;
pub mod prompts;
pub mod scrub;
pub mod tree;
pub mod verdict;
mod waterfall;
pub mod welcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Tree,
    /// Only an eval's attempt has one.
    Verdict,
    Events,
    Detail,
    Prompts,
}

impl Pane {
    const ALL: [Pane; 5] = [Pane::Tree, Pane::Verdict, Pane::Events, Pane::Detail, Pane::Prompts];

    pub fn next(self, forward: bool, has_verdict: bool) -> Pane {
        let next = Pane::ALL
            [(self as usize + if forward { 1 } else { Pane::ALL.len() - 1 }) % Pane::ALL.len()];
        if next == Pane::Verdict && !has_verdict { next.next(forward, has_verdict) } else { next }
    }
}
