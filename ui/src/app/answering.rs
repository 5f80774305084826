//! Which prompt is on the card, and what the keys for answering and for breakpoints do.

use crossterm::event::{Event, KeyCode, KeyEvent};
use spanwatch_model::control::{Control, OfferId};
use spanwatch_model::{Channel, Time};

use super::typing::PASTED;
use super::{App, Question};
use crate::card::{ARMING_AFTER_LOSS, Card, Outcome};
use crate::field::TextField;
use crate::keymap::Action;
use crate::panes::{Pane, prompts};
use crate::{Command, Order};

#[derive(Default)]
pub struct Answering {
    pub card: Option<Card>,
    /// The offer that a key has answered, which stays in the list until the answer has been taken.
    answered: Option<OfferId>,
    /// When a card last went without having been answered here.
    lost: Option<Time>,
}

impl App {
    pub fn set_control(&mut self, control: Control, now: Time) {
        (self.scene.control, self.scene.real_now) = (control, now);
        self.choose_card();
    }

    /// For a key that arrived together with others. A terminal that does not mark pastes sends them
    /// like this.
    pub fn handle_in_burst(&mut self, event: Event, now: Time) {
        self.typing.in_burst = true;
        self.handle(event, now);
        self.typing.in_burst = false;
    }

    /// Another program has had the terminal, so what the card shows has to be seen afresh.
    pub fn disarm(&mut self) {
        self.answering.card.iter_mut().for_each(Card::leave_screen);
    }

    /// The result of [`Order::Edit`].
    pub fn set_edited(&mut self, offer: OfferId, input: &str) {
        let card = self.answering.card.as_mut().filter(|card| card.offer.id == offer);
        if let Some(Err(problem)) = card.map(|card| card.set_edited(input)) {
            self.warn(problem);
        }
    }

    fn choose_card(&mut self) {
        let (answering, scene) = (&mut self.answering, &self.scene);
        if let Some(card) = &mut answering.card {
            match scene.control.offer(card.offer.id) {
                Some(offer) => return card.offer = offer.clone(),
                None if card.owns_keyboard() => return card.is_closed = true,
                None if answering.answered != Some(card.offer.id) => {
                    answering.lost = Some(scene.real_now)
                }
                None => {}
            }
            answering.card = None;
            if self.is_card_zoomed() {
                (self.panes.zoomed, self.panes.focus) = (false, Pane::Tree);
            }
        }
        let mut offers = self.scene.control.offers.iter();
        let oldest = offers
            .find(|offer| self.scene.snapshot.session(offer.session).is_some())
            .map(|offer| offer.id);
        oldest.into_iter().for_each(|offer| self.put_on_card(offer));
    }

    pub(super) fn put_on_card(&mut self, id: OfferId) {
        let is_there = self
            .answering
            .card
            .as_ref()
            .is_some_and(|card| card.offer.id == id || card.owns_keyboard());
        if let Some(offer) = self.scene.control.offer(id).filter(|_| !is_there) {
            let not_before = self.answering.lost.map_or(Time::MIN, |lost| lost + ARMING_AFTER_LOSS);
            self.answering.card =
                Some(Card::new(offer.clone(), not_before, self.scene.settings.theme));
        }
    }

    pub(super) fn is_card_zoomed(&self) -> bool {
        self.panes.zoomed && self.panes.focus == Pane::Prompts
    }

    /// Brings the card out from behind whatever hides it, and keeps its prompt from being handed
    /// back for now.
    pub(super) fn reveal_card(&mut self) {
        let Some(card) = &self.answering.card else { return };
        self.commands.push(Command::Order(Order::Attend(card.offer.id)));
        self.pages.clear();
        self.player = None;
        self.panes.zoomed = self.is_card_zoomed();
    }

    /// Returns whether the card took the key.
    pub(super) fn offer_to_card(&mut self, key: KeyEvent, action: Option<Action>) -> bool {
        let is_zoomed = self.is_card_zoomed();
        let Some(card) = &mut self.answering.card else { return false };
        let outcome = match action {
            _ if card.owns_keyboard() && key.code == KeyCode::Enter && self.typing.in_burst => {
                Outcome::Refused(PASTED)
            }
            _ if card.owns_keyboard() => card.key(key, action),
            Some(action) if is_zoomed && card.is_on_screen() && card.scroll(action) => {
                Outcome::Nothing
            }
            _ => return false,
        };
        self.carry_out(outcome);
        true
    }

    pub(super) fn offer_on_card(&self) -> Option<OfferId> {
        self.answering.card.as_ref().map(|card| card.offer.id)
    }

    /// The card has to have been ready when the key was `pressed`.
    pub(super) fn act_on_agent(&mut self, action: Action, pressed: Time) {
        let is_stopped = self.answering.card.as_ref().is_some_and(|card| card.offer.is_stop());
        match action {
            Action::Breakpoint => self.question = Some(Question::Breakpoint(TextField::default())),
            Action::Jump => self.jump_to_agent(),
            Action::PauseAgent => self.pause(None),
            Action::Step | Action::Continue if !is_stopped => {
                self.pause(Some(action == Action::Step))
            }
            _ => self.answer_card(action, pressed),
        }
    }

    fn answer_card(&mut self, action: Action, pressed: Time) {
        let (cursor, cx) = (self.cursor_prompt(), self.scene.context());
        let listed = prompts::list(&cx, false);
        let meant = cursor
            .or(self.answering.card.is_none().then_some(0))
            .and_then(|index| listed.get(index));
        if let Some(prompt) = meant.filter(|prompt| prompt.wait.is_open()) {
            match cx.control.offer_for(&prompt.wait).map(|offer| offer.id) {
                // If this changes the card, the new one ignores the key.
                Some(offer) => self.put_on_card(offer),
                None => {
                    let (excuse, jump) =
                        (prompts::excuse(*prompt, &cx), cx.settings.keymap.key(Action::Jump));
                    return self
                        .warn(format!("Cannot answer here: {excuse}. {jump} goes to its pane."));
                }
            }
        }
        let outcome = match &mut self.answering.card {
            None => return self.tell("Nothing is waiting for you."),
            Some(card) if !card.is_on_screen() => Outcome::Nothing,
            Some(card) => card.act(action, pressed),
        };
        self.carry_out(outcome);
    }

    /// The prompt that the user has put the cursor on.
    fn cursor_prompt(&mut self) -> Option<usize> {
        self.selected_prompt().filter(|_| !self.outline.is_following() && self.player.is_none())
    }

    fn carry_out(&mut self, outcome: Outcome) {
        self.reveal_card();
        match outcome {
            Outcome::Nothing => {}
            Outcome::Refused(why) => self.warn(why),
            Outcome::NeedsRoom => {
                (self.panes.zoomed, self.panes.focus) = (true, Pane::Prompts);
                let end = self.scene.settings.keymap.key(Action::Bottom);
                self.tell(format!("There is more. Read to the end ({end}), then allow it."));
            }
            Outcome::Order(order) => {
                if let Order::Answer(offer, _) | Order::Resume { offer, .. } = order {
                    self.answering.answered = Some(offer);
                }
                self.commands.push(Command::Order(order));
            }
        }
    }

    /// With None it toggles.
    fn pause(&mut self, pauses: Option<bool>) {
        let Some(session) = self.scene.session.clone() else {
            return self.tell("There is no session to pause.");
        };
        let is_paused = self.scene.control.paused.contains(&session.id());
        let pauses = pauses.unwrap_or(!is_paused);
        match pauses {
            true if session.channels.contains(Channel::Hooks) => {
                self.tell("It stops before its next call.")
            }
            true => {
                self.warn("No hook has come from this session. Without hooks, nothing stops it.")
            }
            false if is_paused => self.tell("It stops only at breakpoints."),
            false => return self.tell("Nothing is stopped."),
        }
        self.commands.push(Command::Order(Order::Pause { session: session.id(), pauses }));
    }

    fn jump_to_agent(&mut self) {
        let (cursor, cx) = (self.cursor_prompt(), self.scene.context());
        let listed = prompts::list(&cx, false);
        let pending = |index: usize| {
            listed.get(index).filter(|prompt| prompt.wait.is_open()).map(|it| it.session)
        };
        let on_card =
            self.answering.card.as_ref().and_then(|card| cx.snapshot.session(card.offer.session));
        let session = cursor.and_then(pending).or(on_card).or(pending(0)).or(cx.session).cloned();
        if let Some(session) = session {
            let cwd = session.about.cwd.get().map(str::to_owned);
            self.commands.push(Command::Order(Order::Jump {
                keys: session.keys.iter().copied().collect(),
                cwd,
            }));
        }
    }
}
