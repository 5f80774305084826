//! Clicks select, the wheel scrolls the pane under it, and the tree's border can be dragged.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use spanwatch_model::query::Direction;

use super::App;
use crate::keymap::Action;
use crate::pages::Input;
use crate::panes::Pane;

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn mouse(&mut self, mouse: MouseEvent) {
        let (x, y) = (mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.wheel(Direction::Backward, x, y),
            MouseEventKind::ScrollDown => self.wheel(Direction::Forward, x, y),
            MouseEventKind::Down(MouseButton::Left) => self.press(x, y),
            MouseEventKind::Drag(MouseButton::Left) if self.split.is_dragged => self.drag_border(x),
            MouseEventKind::Drag(MouseButton::Left) => self.scrub(x, y),
            _ => {}
        }
    }

    fn wheel(&mut self, direction: Direction, x: u16, y: u16) {
        let (code, action, steps) = match direction {
            Direction::Backward => (KeyCode::Up, Action::Up, -WHEEL_ROWS),
            Direction::Forward => (KeyCode::Down, Action::Down, WHEEL_ROWS),
        };
        if self.mode.page().is_some() {
            for _ in 0..WHEEL_ROWS {
                self.offer_to_page(Input::Key(code.into(), Some(action)));
            }
        } else if let Some(pane) = self.areas.pane_at(x, y) {
            self.scroll(pane, steps);
        }
    }

    fn press(&mut self, x: u16, y: u16) {
        if self.mode.page().is_some() {
            self.offer_to_page(Input::Click { x, y });
            return;
        }
        let tree = self.areas.of(Pane::Tree);
        self.split.is_dragged =
            tree.is_some_and(|tree| tree.contains((x, y).into()) && x + 1 == tree.right());
        if self.split.is_dragged || self.data.shown().is_none() {
            return;
        }
        self.choice.pin();
        if let Some(pane) = self.areas.pane_at(x, y) {
            self.click_pane(pane, x, y);
        } else if y != self.areas.sessions.y {
            self.scrub(x, y);
        } else if let Some(session) = self.panes.sessions.at(x) {
            self.show(session, None);
        }
    }

    fn click_pane(&mut self, pane: Pane, x: u16, y: u16) {
        let Some(session) = self.data.shown().cloned() else { return };
        self.panes.focus = pane;
        match pane {
            Pane::Tree => {
                let Some(click) = self.panes.tree.click(&session, x, y) else { return };
                self.outline.pick(&session, click.row, click.screen_row);
                if click.is_on_fold_mark {
                    self.outline.toggle_fold(&session, self.data.now());
                }
            }
            Pane::Events => {
                if let Some(place) = self.panes.events.click(&session, y) {
                    self.reveal(place);
                }
            }
            Pane::Prompts => {
                if let Some(index) = self.panes.prompts.at(y) {
                    self.show_prompt(index);
                }
            }
            Pane::Detail | Pane::Verdict => {}
        }
    }

    fn drag_border(&mut self, x: u16) {
        let width = u32::from(self.areas.body.right()).max(1);
        self.split.set_tree((u32::from(x) + 1) * 100 / width);
    }

    fn scrub(&mut self, x: u16, y: u16) {
        if let (Some(player), Some(session)) = (&mut self.player, &self.data.session)
            && let Some(moment) = self.panes.scrub.at(session, x, y)
        {
            player.position = moment;
            self.outline.follow();
        }
    }
}
