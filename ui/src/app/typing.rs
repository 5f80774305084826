//! Tells a key that was meant for the viewer from one that is part of something else: a sentence
//! typed into the wrong pane, or an arrow key whose bytes a slow link has split (`↑` ends in `A`,
//! and `→` in `C`).
//!
//! A key that acts on an agent has to stand alone. No text comes just before it, and it is held for
//! a moment to see that no key follows. A key that only opens a field acts at once, and the field's
//! `Enter` is what is doubted.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use spanwatch_model::Time;
use spanwatch_model::control::OfferId;

use super::{App, Question};
use crate::keymap::Action;

/// Longer than the gap between two letters of a word.
const HOLD: Duration = Duration::from_millis(600);
const QUIET_AFTER_LETTER: Duration = Duration::from_secs(1);
/// Somebody who is writing stops to think.
const QUIET_AFTER_WORD: Duration = Duration::from_secs(2);
const WORD_LETTERS: usize = 3;
/// How far apart the pieces of an escape sequence may be.
const SLOWEST_LINK: Duration = Duration::from_secs(10);

pub const PASTED: &str = "That key came with others, as pasted text does, so it answers nothing.";
const TYPED: &str =
    "That looked like typing, so it did nothing. Wait a moment, then press the key by itself.";
const DOUBTED: &str =
    "That may have been meant for another pane. To send it, wait a moment and press Enter again.";

#[derive(Default)]
pub struct Typing {
    /// The key that is being handled arrived together with others.
    pub in_burst: bool,
    /// How many letters have been typed without a pause, and when that pause will be long enough.
    letters: usize,
    quiet_at: Option<Time>,
    sequence: Sequence,
    held: Option<HeldKey>,
    field: Field,
}

/// How far the latest keys spell an escape sequence.
#[derive(Clone, Copy, Default)]
enum Sequence {
    #[default]
    None,
    Escape(Time),
    /// `Esc [` or `Esc O`, and any parameters.
    Open(Time),
}

struct HeldKey {
    action: Action,
    pressed: Time,
    /// What was on the card then.
    offer: Option<OfferId>,
}

/// Whether the field for a denial or a breakpoint was opened on purpose.
#[derive(Clone, Copy, Default)]
enum Field {
    #[default]
    Trusted,
    Opened(Time),
    /// Letters followed its key at once, as in "Don't". It has the time of the refused `Enter`, if
    /// that was the last key.
    Doubted(Option<Time>),
}

impl App {
    /// Carries out the held key, if no other has followed it. All input that has arrived must be
    /// handled first.
    pub fn act_on_lone_key(&mut self, now: Time) {
        let Some(held) = self.typing.held.take_if(|held| now.since(held.pressed) >= HOLD) else {
            return;
        };
        self.tick(now);
        self.message = None;
        if held.action == Action::Quit {
            self.quit();
        } else if held.offer == self.offer_on_card() {
            self.act_on_agent(held.action, held.pressed);
        } else {
            self.warn("The prompt changed just then, so the key was ignored.");
        }
    }

    /// For an action that a stray key must not set off.
    pub(super) fn act_if_alone(&mut self, action: Action) {
        let now = self.scene.real_now;
        if self.typing.in_burst {
            return self.warn(PASTED);
        }
        // Closing a page by its letter and then quitting is no sentence.
        let forgiven_letters = usize::from(action == Action::Quit);
        if self.typing.recent_letters(now) > forgiven_letters || self.typing.is_in_sequence(now) {
            return self.warn(TYPED);
        }
        if matches!(action, Action::Deny | Action::Breakpoint) {
            self.typing.field = Field::Opened(now);
            return self.act_on_agent(action, now);
        }
        self.typing.held = Some(HeldKey { action, pressed: now, offer: self.offer_on_card() });
        self.tell(format!("{}… any key takes it back", self.scene.settings.keymap.key(action)));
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
        let now = self.scene.real_now;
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
        let action = self.scene.settings.keymap.action(key);
        let is_move =
            matches!(action, Some(Action::Up | Action::Down | Action::Bottom | Action::Waiting))
                && self.typing.recent_letters(now) == 0;
        let is_meant = was_in_field || self.is_in_agent_field() || self.typing.held.is_some();
        if is_text(key) && !is_move && !is_meant {
            self.count_letter();
        }
    }

    fn is_in_agent_field(&self) -> bool {
        matches!(self.question, Some(Question::Breakpoint(_)))
            || self.answering.card.as_ref().is_some_and(|card| card.owns_keyboard())
    }

    fn count_letter(&mut self) {
        let now = self.scene.real_now;
        self.typing.letters = self.typing.recent_letters(now) + 1;
        let quiet_at = now
            + if self.typing.letters < WORD_LETTERS {
                QUIET_AFTER_LETTER
            } else {
                QUIET_AFTER_WORD
            };
        self.typing.quiet_at = Some(quiet_at);
        if let Some(card) = &mut self.answering.card {
            card.take_no_key_before(quiet_at);
        }
    }
}

impl Typing {
    pub fn until_held_key_acts(&self, now: Time) -> Option<Duration> {
        self.held.as_ref().map(|held| (held.pressed + HOLD).since(now))
    }

    fn recent_letters(&self, now: Time) -> usize {
        if self.quiet_at.is_some_and(|quiet_at| now < quiet_at) { self.letters } else { 0 }
    }

    fn is_in_sequence(&self, now: Time) -> bool {
        matches!(self.sequence, Sequence::Open(at) if now.since(at) < SLOWEST_LINK)
    }

    fn follow_sequence(&mut self, key: KeyEvent, now: Time) {
        self.sequence = match (self.sequence, key.code) {
            (_, KeyCode::Esc) => Sequence::Escape(now),
            (Sequence::Escape(at), KeyCode::Char('[' | 'O')) if now.since(at) < SLOWEST_LINK => {
                Sequence::Open(now)
            }
            (Sequence::Open(_), KeyCode::Char('0'..='9' | ';' | ':'))
                if self.is_in_sequence(now) =>
            {
                Sequence::Open(now)
            }
            _ => Sequence::None,
        };
    }

    /// False for an `Enter` that may just end a sentence.
    fn field_takes(&mut self, key: KeyEvent, now: Time) -> bool {
        match self.field {
            Field::Trusted => {}
            // A paste says nothing about how its field was opened.
            Field::Opened(_) if self.in_burst => {}
            Field::Opened(at) if is_text(key) && now.since(at) < HOLD => {
                self.field = Field::Doubted(None)
            }
            Field::Opened(_) => self.field = Field::Trusted,
            Field::Doubted(_) if key.code != KeyCode::Enter => self.field = Field::Doubted(None),
            Field::Doubted(Some(refused)) if now.since(refused) >= HOLD => {}
            Field::Doubted(_) => {
                self.field = Field::Doubted(Some(now));
                return false;
            }
        }
        true
    }
}

/// Whether the key can be part of a sentence.
pub fn is_text(key: KeyEvent) -> bool {
    matches!(key.code, KeyCode::Char(_))
        && !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)
}
