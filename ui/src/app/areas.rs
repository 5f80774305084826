//! Where each part of the screen goes.

use ratatui::layout::{Constraint, Layout, Rect};

use crate::panes::Pane;

/// Under this many columns, one pane shows at a time.
pub const WIDE: u16 = 110;

/// As of the latest frame, which is also the one that the mouse points at.
#[derive(Default)]
pub struct Areas {
    pub sessions: Rect,
    pub status: Rect,
    /// A page, the welcome text or the panes.
    pub body: Rect,
    pub output: Option<Rect>,
    pub scrub: Rect,
    /// For a prompt that waits behind whatever is on screen.
    pub banner: Rect,
    pub footer: Rect,
    /// Empty unless the body has the panes.
    pub panes: Vec<(Pane, Rect)>,
    /// Beneath the tree.
    pub now: Option<Rect>,
    /// The prompts pane has the list, and below it the card if that is on screen.
    pub prompt_list: Rect,
    pub card: Option<Rect>,
}

/// How the user has sized the panes.
pub struct Split {
    /// The tree's share of the width, in percent.
    tree: u16,
    /// The events' share of the height beside it.
    events: u16,
    /// Whether the mouse has hold of the tree's border.
    pub is_dragged: bool,
}

/// What decides which panes show.
pub struct Wanted {
    pub focus: Pane,
    pub has_verdict: bool,
    pub prompts_height: u16,
}

impl Areas {
    pub fn pane_at(&self, x: u16, y: u16) -> Option<Pane> {
        let (pane, _) = self.panes.iter().find(|(_, area)| area.contains((x, y).into()))?;
        Some(*pane)
    }

    pub fn of(&self, pane: Pane) -> Option<Rect> {
        let (_, area) = self.panes.iter().find(|(shown, _)| *shown == pane)?;
        Some(*area)
    }
}

impl Split {
    pub fn widen_tree(&mut self, percent: i16) {
        self.set_tree(self.tree.saturating_add_signed(percent).into());
    }

    pub fn set_tree(&mut self, percent: u32) {
        self.tree = percent.clamp(20, 85) as u16;
    }

    pub fn heighten_events(&mut self, percent: i16) {
        self.events = self.events.saturating_add_signed(percent).clamp(10, 90);
    }

    pub fn arrange(&self, area: Rect, wanted: Wanted) -> Vec<(Pane, Rect)> {
        let Wanted { focus, has_verdict, prompts_height } = wanted;
        let [above, prompts] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(prompts_height)]).areas(area);
        let mut panes = if area.width >= WIDE {
            let [tree, right] =
                Layout::horizontal([Constraint::Percentage(self.tree), Constraint::Fill(1)])
                    .areas(above);
            let [upper, detail] =
                Layout::vertical([Constraint::Percentage(self.events), Constraint::Fill(1)])
                    .areas(right);
            // A verdict takes the place of the events, unless they have the focus.
            let upper_pane =
                if has_verdict && focus != Pane::Events { Pane::Verdict } else { Pane::Events };
            vec![(Pane::Tree, tree), (upper_pane, upper), (Pane::Detail, detail)]
        } else if has_verdict && focus == Pane::Tree {
            let [tree, verdict] =
                Layout::vertical([Constraint::Fill(1), Constraint::Percentage(42)]).areas(above);
            vec![(Pane::Tree, tree), (Pane::Verdict, verdict)]
        } else if focus == Pane::Prompts {
            vec![(Pane::Detail, above)]
        } else {
            vec![(focus, above)]
        };
        panes.push((Pane::Prompts, prompts));
        panes
    }
}

impl Default for Split {
    fn default() -> Split {
        Split { tree: 58, events: 40, is_dragged: false }
    }
}
