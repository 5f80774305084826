//! The one prompt that keys can answer, shown whole.
//!
//! A card belongs to one offer for its whole life, and takes no answer until it has been on screen
//! for a moment. That is what keeps a key that was meant for one prompt away from the one that
//! takes its place.

mod body;
mod draw;
mod questions;

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::text::Line;
use serde_json::{Map, Value};
use spanwatch_model::Time;
use spanwatch_model::control::{Answer, Offer, OfferKind};
use spanwatch_model::tool_input::Operation;

use self::body::Body;
use self::questions::Form;
use crate::field::TextField;
use crate::keymap::Action;
use crate::{Host, Order, Theme, list};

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
    host: Arc<dyn Host>,
    body: Body,
    /// Takes the place of `body` while a question is being answered.
    form_body: Option<Body>,
    /// The rows at the bottom, as of the last update.
    key_rows: Vec<Line<'static>>,
}

/// Every mode but the first owns the keyboard.
enum Mode {
    Showing,
    Denying(TextField),
    /// A shell command, and the name of the argument that it goes back into.
    Editing {
        command: TextField,
        argument: &'static str,
    },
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
    pub fn new(offer: Arc<Offer>, not_before: Time, theme: Theme, host: Arc<dyn Host>) -> Card {
        let body = Body::of_offer(&offer, None, theme, &*host);
        Card {
            offer,
            is_closed: false,
            armed_at: None,
            not_before,
            has_shown_end: false,
            edited: None,
            mode: Mode::Showing,
            host,
            body,
            form_body: None,
            key_rows: Vec::new(),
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

    /// Returns whether the action is one that scrolls.
    pub fn scroll(&mut self, action: Action) -> bool {
        let Body { document, view } = &mut self.body;
        let Some(steps) = list::steps(action, view.height()) else { return false };
        view.scroll(&document.lines, steps);
        true
    }

    /// Takes the input as the user has changed it. It is shown, and allowing it takes another key.
    pub fn set_edited(&mut self, input: &str) -> serde_json::Result<()> {
        self.show_edited(serde_json::from_str(input)?);
        Ok(())
    }

    pub fn act(&mut self, action: Action, now: Time) -> Outcome {
        if self.armed_at.is_none_or(|at| now < at) {
            // A key that is held down never gets through.
            self.armed_at = self.armed_at.map(|at| at.max(now + ARMING));
            return Outcome::Refused("This prompt has only just appeared, so the key was ignored.");
        }
        if action == Action::HandBack {
            return self.hand_back();
        }
        if action == Action::Deny && self.offer.can_deny {
            return self.enter(Mode::Denying(TextField::default()));
        }
        match self.offer.kind {
            OfferKind::Questions(_) => self.act_on_question(action),
            OfferKind::Permission | OfferKind::Stop => self.act_on_call(action),
        }
    }

    fn hand_back(&self) -> Outcome {
        if self.offer.is_held {
            self.answer(Answer::HandBack)
        } else {
            Outcome::Refused("The agent is not waiting for us: it can be answered there too.")
        }
    }

    fn act_on_question(&mut self, action: Action) -> Outcome {
        if action == Action::Allow {
            self.enter(Mode::Choosing(Form::default()))
        } else {
            Outcome::Refused("A question needs an answer.")
        }
    }

    fn act_on_call(&mut self, action: Action) -> Outcome {
        if action == Action::EditInput {
            return self.edit();
        }
        if matches!(action, Action::Allow | Action::AllowForSession) && !self.has_shown_end {
            return Outcome::NeedsRoom;
        }
        if let Some(edited) = &self.edited {
            return match action {
                Action::Allow => self.answer(Answer::AllowEdited(edited.clone())),
                _ => Outcome::Refused("An edited call can only be allowed once, or denied."),
            };
        }
        match action {
            Action::Allow => self.answer(Answer::Allow),
            Action::AllowForSession if self.offer.for_session.is_some() => {
                self.answer(Answer::AllowForSession)
            }
            Action::AllowForSession => {
                Outcome::Refused("The agent does not offer that for this call.")
            }
            Action::Step | Action::Continue if self.offer.is_stop() => {
                let stops_again = action == Action::Step;
                Outcome::Order(Order::Resume { offer: self.offer.id, stops_again })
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
            (Mode::Editing { command, argument }, _) if confirms => {
                let argument = (*argument).to_owned();
                let command = command.text();
                if let Some(mut members) = self.members() {
                    members.insert(argument, command.into());
                    self.show_edited(members);
                }
                return self.enter(Mode::Showing);
            }
            (Mode::Denying(field) | Mode::Editing { command: field, .. }, _) => {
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
        self.answer(answer)
    }

    pub fn paste(&mut self, pasted: &str) {
        match (&mut self.mode, &self.offer.kind) {
            (Mode::Denying(field), _) => field.paste(pasted),
            (Mode::Editing { command, .. }, _) => command.paste_exactly(pasted),
            (Mode::Choosing(form), OfferKind::Questions(asked)) => form.paste(pasted, asked),
            _ => {}
        }
    }

    /// A command is edited in place, and anything else in the user's editor.
    fn edit(&mut self) -> Outcome {
        if !self.offer.can_edit {
            return Outcome::Refused("The agent takes no changed input for this prompt.");
        }
        let input = self.host.tool_input(self.offer.class, self.input());
        if let Operation::Shell { command, argument: Some(argument) } = input.operation {
            return self.enter(Mode::Editing { command: TextField::new(&command), argument });
        }
        match self.members() {
            Some(members) => {
                let json = format!("{:#}\n", Value::Object(members));
                Outcome::Order(Order::Edit(self.offer.id, json))
            }
            None => Outcome::Refused("This input cannot be edited."),
        }
    }

    fn show_edited(&mut self, members: Map<String, Value>) {
        let original: Option<Map<String, Value>> = serde_json::from_str(&self.offer.input).ok();
        let is_changed = original.as_ref() != Some(&members);
        self.edited = if is_changed { Some(Value::Object(members).to_string()) } else { None };
        let theme = self.body.document.theme;
        self.body = Body::of_offer(&self.offer, self.edited.as_deref(), theme, &*self.host);
        self.has_shown_end = false;
    }

    fn input(&self) -> &str {
        self.edited.as_ref().unwrap_or(&self.offer.input)
    }

    /// None unless the input is a JSON object.
    fn members(&self) -> Option<Map<String, Value>> {
        serde_json::from_str(self.input()).ok()
    }

    fn answer(&self, answer: Answer) -> Outcome {
        Outcome::Order(Order::Answer(self.offer.id, answer))
    }

    fn enter(&mut self, mode: Mode) -> Outcome {
        self.mode = mode;
        Outcome::Nothing
    }
}
