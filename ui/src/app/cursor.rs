//! Moving the cursor, which the tree, the events and the prompts share.

use spanwatch_model::Session;
use spanwatch_model::insight::Place;
use spanwatch_model::query::Bookmark;

use super::App;
use crate::keymap::Action;
use crate::list::{self, TO_END, TO_START};
use crate::panes::Pane;
use crate::panes::prompts::{self, Prompt, Scope};

impl App {
    pub(super) fn selected(&mut self) -> Option<Place> {
        self.outline.selected(self.data.shown()?, self.data.now())
    }

    /// Puts the cursor on a node of the session on screen.
    pub(super) fn reveal(&mut self, place: Place) {
        if let Some(session) = self.data.shown() {
            self.outline.reveal(session, place, self.panes.tree.height(), self.data.now());
        }
    }

    pub(super) fn move_in_focus(&mut self, action: Action) {
        let page = match self.panes.focus {
            Pane::Events => self.panes.events.height(),
            Pane::Detail => self.panes.detail.height(),
            Pane::Verdict => self.panes.verdict.height(),
            Pane::Tree | Pane::Prompts => self.panes.tree.height() as u16,
        };
        if let Some(steps) = list::steps(action, page) {
            self.scroll(self.panes.focus, steps);
        }
    }

    pub(super) fn scroll(&mut self, pane: Pane, steps: isize) {
        let Some(session) = self.data.shown().cloned() else { return };
        let (height, now) = (self.panes.tree.height(), self.data.now());
        self.choice.pin();
        match (pane, steps) {
            (Pane::Detail, _) => self.panes.detail.scroll(steps),
            (Pane::Verdict, _) => self.panes.verdict.scroll(steps),
            (_, TO_END) => {
                self.player = None;
                self.outline.follow();
            }
            (Pane::Prompts, _) => self.step_in_prompts(steps),
            (_, TO_START) => self.outline.go_to_start(&session, now),
            (Pane::Tree, _) => self.outline.step(&session, steps, height, now),
            (Pane::Events, _) => self.step_in_events(&session, steps),
        }
    }

    fn step_in_events(&mut self, session: &Session, steps: isize) {
        let cursor = if self.outline.is_following() { None } else { self.selected() };
        if let Some(place) = self.panes.events.step(session, cursor, steps) {
            self.reveal(place);
        } else if steps > 0 {
            self.outline.follow();
        }
    }
}

/// Prompts.
impl App {
    pub(super) fn prompt_scope(&self) -> Scope {
        if self.player.is_some() { Scope::ShownSession } else { Scope::AllSessions }
    }

    fn prompts(&self) -> Vec<Prompt<'_>> {
        prompts::list(&self.data.context(), self.prompt_scope(), self.panes.focus)
    }

    /// The prompt that the cursor is on, or on whose call it is.
    pub(super) fn selected_prompt(&mut self) -> Option<usize> {
        let place = self.selected()?;
        let prompts = self.prompts();
        prompts::position(&prompts, place.within(self.data.shown()?))
    }

    fn step_in_prompts(&mut self, steps: isize) {
        let last = self.prompts().len().saturating_sub(1);
        let next = self.selected_prompt().map_or(0, |from| from.saturating_add_signed(steps));
        self.show_prompt(next.min(last));
    }

    pub(super) fn show_longest_wait(&mut self) {
        if self.hides_live_prompt() {
            self.uncover_prompts();
        }
        self.reveal_card();
        let prompts = self.prompts();
        if prompts.first().is_some_and(|prompt| prompt.wait.is_open()) {
            self.close_pages();
            self.show_prompt(0);
        } else {
            self.tell("Nothing is waiting for you.");
        }
    }

    pub(super) fn show_prompt(&mut self, index: usize) {
        let prompts = self.prompts();
        let Some(prompt) = prompts.get(index) else { return };
        let offer = self.data.control.offer_for(&prompt.wait).map(|offer| offer.id);
        self.show_node(prompt.session.key(), Bookmark::of(prompt.wait));
        if let Some(offer) = offer {
            self.put_on_card(offer);
            self.reveal_card();
        }
    }
}
