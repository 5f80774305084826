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
pub const TYPED: &str =
    "That looked like typing, so it did nothing. Wait a moment, then press the key by itself.";
pub const DOUBTED: &str =
    "That may have been meant for another pane. To send it, wait a moment and press Enter again.";

#[derive(Default)]
pub struct Typing {
    /// The key that is being handled arrived together with others.
    pub in_burst: bool,
    /// How many letters have been typed without a pause.
    letters: usize,
    /// When the pause after them will be long enough.
    quiet_at: Option<Time>,
    sequence: Sequence,
    pub held: Option<HeldKey>,
    pub field: Field,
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

pub struct HeldKey {
    pub action: Action,
    pub pressed: Time,
    /// What was on the card then.
    pub offer: Option<OfferId>,
}

/// Whether the field for a denial or a breakpoint was opened on purpose.
#[derive(Clone, Copy, Default)]
pub enum Field {
    #[default]
    Trusted,
    Opened(Time),
    /// Letters followed its key at once, as in "Don't".
    Doubted,
    /// It is doubted, and the last key was an `Enter` that was refused.
    Refused(Time),
}

impl Typing {
    /// The held key, once it has stood alone for long enough.
    pub fn take_lone_key(&mut self, now: Time) -> Option<HeldKey> {
        self.held.take_if(|held| now.since(held.pressed) >= HOLD)
    }

    /// Returns when the pause after it will be long enough.
    pub fn count_letter(&mut self, now: Time) -> Time {
        self.letters = self.recent_letters(now) + 1;
        let pause = if self.letters < WORD_LETTERS { QUIET_AFTER_LETTER } else { QUIET_AFTER_WORD };
        *self.quiet_at.insert(now + pause)
    }

    pub fn until_held_key_acts(&self, now: Time) -> Option<Duration> {
        self.held.as_ref().map(|held| (held.pressed + HOLD).since(now))
    }

    pub fn recent_letters(&self, now: Time) -> usize {
        if self.quiet_at.is_some_and(|quiet_at| now < quiet_at) { self.letters } else { 0 }
    }

    pub fn is_in_sequence(&self, now: Time) -> bool {
        matches!(self.sequence, Sequence::Open(at) if now.since(at) < SLOWEST_LINK)
    }

    pub fn follow_sequence(&mut self, key: KeyEvent, now: Time) {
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
    pub fn field_takes(&mut self, key: KeyEvent, now: Time) -> bool {
        match self.field {
            Field::Trusted => {}
            // A paste says nothing about how its field was opened.
            Field::Opened(_) if self.in_burst => {}
            Field::Opened(at) if is_text(key) && now.since(at) < HOLD => {
                self.field = Field::Doubted
            }
            Field::Opened(_) => self.field = Field::Trusted,
            Field::Doubted | Field::Refused(_) if key.code != KeyCode::Enter => {
                self.field = Field::Doubted
            }
            Field::Refused(at) if now.since(at) >= HOLD => {}
            Field::Doubted | Field::Refused(_) => {
                self.field = Field::Refused(now);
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
