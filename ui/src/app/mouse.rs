//! Clicks select, the wheel scrolls the pane under it, and the tree's border can be dragged.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};

use super::App;
use crate::keymap::Action;
use crate::pages::Input;
use crate::panes::Pane;

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn mouse(&mut self, mouse: MouseEvent) {
        let (x, y) = (mouse.column, mouse.row);
        let under = self.panes.areas.iter().find(|(_, area)| area.contains((x, y).into())).copied();
        match mouse.kind {
            MouseEventKind::ScrollUp => {
                self.wheel(under.map(|(pane, _)| pane), KeyCode::Up, Action::Up, -WHEEL_ROWS)
            }
            MouseEventKind::ScrollDown => {
                self.wheel(under.map(|(pane, _)| pane), KeyCode::Down, Action::Down, WHEEL_ROWS)
            }
            MouseEventKind::Down(MouseButton::Left) if !self.pages.is_empty() => {
                _ = self.offer_to_page(Input::Click { x, y })
            }
            MouseEventKind::Down(MouseButton::Left) => {
                self.panes.dragging =
                    under.is_some_and(|(pane, area)| pane == Pane::Tree && x + 1 == area.right());
                if !self.panes.dragging {
                    self.click(under.map(|(pane, _)| pane), x, y);
                }
            }
            MouseEventKind::Drag(MouseButton::Left) if self.panes.dragging => {
                let width = self
                    .panes
                    .areas
                    .iter()
                    .map(|(_, area)| u32::from(area.right()))
                    .max()
                    .unwrap_or(1);
                self.panes.split.0 = ((u32::from(x) + 1) * 100 / width.max(1)).clamp(20, 85) as u16;
            }
            MouseEventKind::Drag(MouseButton::Left) => self.scrub(x, y),
            _ => {}
        }
    }

    fn wheel(&mut self, pane: Option<Pane>, code: KeyCode, action: Action, steps: isize) {
        if self.pages.is_empty() {
            return pane.into_iter().for_each(|pane| self.scroll(pane, steps));
        }
        for _ in 0..WHEEL_ROWS {
            self.offer_to_page(Input::Key(code.into(), Some(action)));
        }
    }

    fn click(&mut self, pane: Option<Pane>, x: u16, y: u16) {
        let Some(session) = self.scene.shown().cloned() else { return };
        let (height, now) = (self.panes.tree.height(), self.scene.now());
        self.choice.pin();
        self.panes.focus = pane.unwrap_or(self.panes.focus);
        match pane {
            Some(Pane::Tree) => {
                // A new snapshot may have come since the frame that was clicked.
                let exists = |(spot, _): &(crate::outline::Spot, bool)| {
                    session.turns.get(spot.turn).is_some_and(|turn| spot.node < turn.nodes().len())
                };
                let Some((spot, on_mark)) = self.panes.tree.at(x, y).filter(exists) else { return };
                self.outline.reveal(&session, spot, height, now);
                if on_mark {
                    self.outline.toggle_fold(&session, now);
                }
            }
            Some(Pane::Events) => self
                .panes
                .events
                .click(&session, y)
                .into_iter()
                .for_each(|spot| self.outline.reveal(&session, spot, height, now)),
            Some(Pane::Prompts) => {
                self.panes.prompts.at(y).into_iter().for_each(|index| self.show_prompt(index))
            }
            Some(Pane::Detail | Pane::Verdict) => {}
            None if y == 0 => self
                .panes
                .tabs
                .clone()
                .iter()
                .find(|(end, _)| x < *end)
                .into_iter()
                .for_each(|(_, session)| self.show(*session, None)),
            None => self.scrub(x, y),
        }
    }

    fn scrub(&mut self, x: u16, y: u16) {
        let moment =
            self.scene.session.as_ref().and_then(|session| self.panes.scrub.at(session, x, y));
        if let Some((player, moment)) = self.player.as_mut().zip(moment) {
            player.position = moment;
            self.outline.follow();
        }
    }
}
