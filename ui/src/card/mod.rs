//! The one prompt that keys can answer, shown whole.
//!
//! A card belongs to one offer for its whole life, and takes no answer until it has been on screen
//! for a moment. That is what keeps a key that was meant for one prompt away from the one that
//! takes its place.

mod draw;
mod questions;

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::{Map, Value};
use spanwatch_model::control::{Answer, Offer, OfferKind};
use spanwatch_model::{Time, ToolClass};

use self::questions::Form;
use crate::document::{Document, DocumentView};
use crate::field::TextField;
use crate::keymap::Action;
use crate::{Order, Theme, list};

/// Longer than a held key takes to start repeating.
pub const ARMING: Duration = Duration::from_millis(700);
/// After a prompt has gone by itself, the user may still be reaching for its key.
pub const ARMING_AFTER_LOSS: Duration = Duration::from_millis(2000);

pub struct Card {
    pub offer: Arc<Offer>,
    /// The offer is gone, but the user is typing, and the rest of their words must not become keys.
    pub is_closed: bool,
    /// None while it is not on screen.
    armed_at: Option<Time>,
    not_before: Time,
    has_shown_end: bool,
    /// The input as the user has changed it.
    edited: Option<String>,
    mode: Mode,
    document: Document,
    view: DocumentView,
}

/// Every mode but the first owns the keyboard.
enum Mode {
    Showing,
    Denying(TextField),
    Editing(TextField),
    Choosing(Form),
}

pub enum Outcome {
    Nothing,
    Order(Order),
    /// The input does not fit, and has to be read before it is allowed.
    NeedsRoom,
    Refused(&'static str),
}

impl Card {
    pub fn new(offer: Arc<Offer>, not_before: Time, theme: Theme) -> Card {
        let (document, view) = (draw::describe(&offer, None, theme), DocumentView::default());
        let (is_closed, has_shown_end, mode) = (false, false, Mode::Showing);
        Card {
            offer,
            is_closed,
            armed_at: None,
            not_before,
            has_shown_end,
            edited: None,
            mode,
            document,
            view,
        }
    }

    pub fn owns_keyboard(&self) -> bool {
        !matches!(self.mode, Mode::Showing)
    }

    pub fn is_on_screen(&self) -> bool {
        self.armed_at.is_some()
    }

    pub fn leave_screen(&mut self) {
        self.armed_at = None;
    }

    pub fn take_no_key_before(&mut self, time: Time) {
        self.not_before = self.not_before.max(time);
        self.armed_at = self.armed_at.map(|at| at.max(time));
    }

    pub fn until_armed(&self, now: Time) -> Option<Duration> {
        self.armed_at.filter(|&at| now < at).map(|at| at.since(now))
    }

    pub fn scroll(&mut self, action: Action) -> bool {
        let steps = list::steps(action, self.view.area.height);
        steps.map(|steps| self.view.scroll(&self.document.lines, steps)).is_some()
    }

    /// Takes the input as the user has changed it. It is shown, and allowing it takes another key.
    pub fn set_edited(&mut self, input: &str) -> Result<(), String> {
        let members: Map<String, Value> = serde_json::from_str(input)
            .map_err(|error| format!("The input is not a JSON object: {error}."))?;
        let is_changed = serde_json::from_str(&self.offer.input).ok().as_ref() != Some(&members);
        self.edited = is_changed.then(|| Value::Object(members).to_string());
        self.document = draw::describe(&self.offer, self.edited.as_deref(), self.document.theme);
        (self.has_shown_end, self.view) = (false, DocumentView::default());
        Ok(())
    }

    pub fn act(&mut self, action: Action, now: Time) -> Outcome {
        if self.armed_at.is_none_or(|at| now < at) {
            // A key that is held down never gets through.
            self.armed_at = self.armed_at.map(|at| at.max(now + ARMING));
            return Outcome::Refused("This prompt has only just appeared, so the key was ignored.");
        }
        let (offer, id) = (self.offer.clone(), self.offer.id);
        let answer = |answer: Answer| Outcome::Order(Order::Answer(id, answer));
        match (action, &offer.kind) {
            (Action::Allow, OfferKind::Questions(_)) => self.enter(Mode::Choosing(Form::default())),
            (Action::Deny, _) if offer.can_deny => self.enter(Mode::Denying(TextField::default())),
            (Action::HandBack, _) if offer.is_held => answer(Answer::HandBack),
            (Action::HandBack, _) => {
                Outcome::Refused("The agent is not waiting for us: it can be answered there too.")
            }
            (_, OfferKind::Questions(_)) => Outcome::Refused("A question needs an answer."),
            (Action::EditInput, _) if offer.can_edit => self.edit(),
            (Action::EditInput, _) => {
                Outcome::Refused("The agent takes no changed input for this prompt.")
            }
            (Action::Allow | Action::AllowForSession, _) if !self.has_shown_end => {
                Outcome::NeedsRoom
            }
            (Action::Allow, _) => {
                answer(self.edited.clone().map_or(Answer::Allow, Answer::AllowEdited))
            }
            _ if self.edited.is_some() => {
                Outcome::Refused("An edited call can only be allowed once, or denied.")
            }
            (Action::AllowForSession, _) if offer.for_session.is_some() => {
                answer(Answer::AllowForSession)
            }
            (Action::AllowForSession, _) => {
                Outcome::Refused("The agent does not offer that for this call.")
            }
            (Action::Step | Action::Continue, OfferKind::Stop) => {
                Outcome::Order(Order::Resume { offer: id, stops_again: action == Action::Step })
            }
            _ => Outcome::Refused("This is a prompt, not a breakpoint: allow or deny it."),
        }
    }

    /// A key while the card owns the keyboard.
    pub fn key(&mut self, key: KeyEvent, action: Option<Action>) -> Outcome {
        let interrupts =
            key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL);
        let confirms = key.code == KeyCode::Enter;
        if interrupts || key.code == KeyCode::Esc || (confirms && self.is_closed) {
            return self.enter(Mode::Showing);
        }
        let answer = match (&mut self.mode, &self.offer.kind) {
            (Mode::Denying(reason), _) if confirms => Some(Answer::Deny(reason.text())),
            (Mode::Editing(command), _) if confirms => {
                let command = command.text();
                let mut input = self.input();
                input["command"] = command.into();
                self.set_edited(&input.to_string()).ok();
                return self.enter(Mode::Showing);
            }
            (Mode::Denying(field) | Mode::Editing(field), _) => {
                field.edit(key);
                None
            }
            (Mode::Choosing(form), OfferKind::Questions(asked)) => {
                form.key(key, action, asked).map(Answer::Replies)
            }
            _ => None,
        };
        let Some(answer) = answer else { return Outcome::Nothing };
        self.mode = Mode::Showing;
        Outcome::Order(Order::Answer(self.offer.id, answer))
    }

    pub fn paste(&mut self, pasted: &str) {
        match (&mut self.mode, &self.offer.kind) {
            (Mode::Denying(field), _) => field.paste(pasted),
            (Mode::Editing(field), _) => field.paste_exactly(pasted),
            (Mode::Choosing(form), OfferKind::Questions(asked)) => form.paste(pasted, asked),
            _ => {}
        }
    }

    /// A command is edited in place, and anything else in the user's editor.
    fn edit(&mut self) -> Outcome {
        let input = self.input();
        match input["command"].as_str().filter(|_| self.offer.class == Some(ToolClass::Shell)) {
            Some(command) => self.enter(Mode::Editing(TextField::new(command))),
            None if input.is_object() => {
                Outcome::Order(Order::Edit(self.offer.id, format!("{input:#}\n")))
            }
            None => Outcome::Refused("This input cannot be edited."),
        }
    }

    fn input(&self) -> Value {
        serde_json::from_str(self.edited.as_ref().unwrap_or(&self.offer.input)).unwrap_or_default()
    }

    fn enter(&mut self, mode: Mode) -> Outcome {
        self.mode = mode;
        Outcome::Nothing
    }
}
