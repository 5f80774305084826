//! Holds back the keys that act on an agent until they are known to stand alone. The rules are in
//! [`super::typing`].

use crossterm::event::KeyEvent;
use spanwatch_model::Time;

use super::App;
use super::mode::{Mode, Question};
use super::typing::{DOUBTED, Field, HeldKey, PASTED, TYPED, is_text};
use crate::Command;
use crate::keymap::Action;

impl App {
    /// Carries out the held key, if no other has followed it. All input that has arrived must be
    /// handled first.
    pub fn act_on_lone_key(&mut self, now: Time) {
        let Some(held) = self.typing.take_lone_key(now) else { return };
        self.tick(now);
        self.messages.shown = None;
        if held.action == Action::Quit {
            self.commands.push(Command::Quit);
        } else if held.offer == self.offer_on_card() {
            self.act_on_agent(held.action, held.pressed);
        } else {
            self.warn("The prompt changed just then, so the key was ignored.");
        }
    }

    /// For an action that a stray key must not set off.
    pub(super) fn act_if_alone(&mut self, action: Action) {
        let now = self.data.real_now;
        if self.typing.in_burst {
            return self.warn(PASTED);
        }
        // Closing a page by its letter and then quitting is no sentence.
        let forgiven_letters = if action == Action::Quit { 1 } else { 0 };
        if self.typing.recent_letters(now) > forgiven_letters || self.typing.is_in_sequence(now) {
            return self.warn(TYPED);
        }
        if matches!(action, Action::Deny | Action::Breakpoint) {
            self.typing.field = Field::Opened(now);
            return self.act_on_agent(action, now);
        }
        self.typing.held = Some(HeldKey { action, pressed: now, offer: self.offer_on_card() });
        self.tell(format!("{}… any key takes it back", self.data.settings.keymap.key(action)));
    }

    /// Whatever follows a held key shows that it was the first letter of something.
    pub(super) fn drop_held_key(&mut self) {
        if self.typing.held.take().is_some() {
            self.count_letter();
            self.warn(TYPED);
        }
    }

    /// Wraps the handling of every key.
    pub(super) fn watch_typing(&mut self, key: KeyEvent, handle: impl FnOnce(&mut App)) {
        let now = self.data.real_now;
        self.drop_held_key();
        let was_in_field = self.is_in_agent_field();
        if !was_in_field {
            self.typing.field = Field::Trusted;
        }
        if self.typing.field_takes(key, now) {
            handle(self);
        } else {
            self.warn(DOUBTED);
        }
        self.typing.follow_sequence(key, now);

        // The keys that lead to a prompt spell no word, and an answer may follow them at once.
        let action = self.data.settings.keymap.action(key);
        let is_move =
            matches!(action, Some(Action::Up | Action::Down | Action::Bottom | Action::Waiting))
                && self.typing.recent_letters(now) == 0;
        let is_meant = was_in_field || self.is_in_agent_field() || self.typing.held.is_some();
        if is_text(key) && !is_move && !is_meant {
            self.count_letter();
        }
    }

    /// Whether what is being typed will reach an agent.
    fn is_in_agent_field(&self) -> bool {
        matches!(
            self.mode,
            Mode::Card { .. } | Mode::Question { question: Question::Breakpoint(_), .. }
        )
    }

    fn count_letter(&mut self) {
        let quiet_at = self.typing.count_letter(self.data.real_now);
        if let Some(card) = &mut self.answering.card {
            card.take_no_key_before(quiet_at);
        }
    }
}
