//! Which prompt is on the card, and what the keys for answering and for breakpoints do.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use spanwatch_model::control::{Control, OfferId};
use spanwatch_model::{Channel, Session, State, Time};

use super::App;
use super::mode::Question;
use super::typing::PASTED;
use crate::card::{ARMING_AFTER_LOSS, Card, Outcome};
use crate::field::TextField;
use crate::keymap::Action;
use crate::panes::Pane;
use crate::panes::prompts;
use crate::{Command, Order};

/// What the user has put the cursor on.
enum Chosen {
    NoPendingPrompt,
    Offer(OfferId),
    /// With its index in the list.
    Unanswerable(usize),
}

impl App {
    pub fn set_control(&mut self, control: Control, now: Time) {
        self.data.control = control;
        self.data.real_now = now;
        self.refresh_card();
        if self.answering.card.is_none() {
            self.put_oldest_on_card();
        }
    }

    /// Another program has had the terminal, so what the card shows has to be seen afresh.
    pub fn disarm(&mut self) {
        if let Some(card) = &mut self.answering.card {
            card.leave_screen();
        }
    }

    /// The result of [`Order::Edit`].
    pub fn set_edited(&mut self, offer: OfferId, input: &str) {
        if let Some(card) = &mut self.answering.card
            && card.offer.id == offer
            && let Err(error) = card.set_edited(input)
        {
            self.warn(format!("The input is not a JSON object: {error}."));
        }
    }

    /// The card goes with its offer, unless the user is typing on it.
    fn refresh_card(&mut self) {
        let Some(card) = &mut self.answering.card else { return };
        if let Some(offer) = self.data.control.offer(card.offer.id) {
            card.offer = offer.clone();
            return;
        }
        if card.owns_keyboard() {
            card.is_closed = true;
            return;
        }
        if self.answering.answered != Some(card.offer.id) {
            self.answering.lost = Some(self.data.real_now);
        }
        self.answering.card = None;
        if self.is_card_zoomed() {
            self.return_to_tree();
        }
    }

    fn put_oldest_on_card(&mut self) {
        let mut offers = self.data.control.offers.iter();
        if let Some(oldest) = offers.find(|it| self.data.snapshot.session(it.session).is_some()) {
            self.put_on_card(oldest.id);
        }
    }

    /// Whoever turns to a session that waits expects the keys to answer that one.
    pub(super) fn put_oldest_of_session_on_card(&mut self, session: &Session) {
        let mut offers = self.data.control.offers.iter();
        if let Some(oldest) = offers.find(|offer| session.keys.contains(&offer.session)) {
            self.put_on_card(oldest.id);
        }
    }

    pub(super) fn put_on_card(&mut self, id: OfferId) {
        if let Some(card) = &self.answering.card
            && (card.offer.id == id || card.owns_keyboard())
        {
            return;
        }
        let Some(offer) = self.data.control.offer(id) else { return };
        let not_before = self.answering.lost.map_or(Time::MIN, |lost| lost + ARMING_AFTER_LOSS);
        let (theme, host) = (self.data.settings.theme, self.data.host.clone());
        self.answering.card = Some(Card::new(offer.clone(), not_before, theme, host));
    }

    pub(super) fn offer_on_card(&self) -> Option<OfferId> {
        self.answering.card.as_ref().map(|card| card.offer.id)
    }

    pub(super) fn is_card_zoomed(&self) -> bool {
        self.mode.is_zoomed() && self.panes.focus == Pane::Prompts
    }

    /// Brings the card out from behind whatever hides it, and keeps its prompt from being handed
    /// back for now.
    pub(super) fn reveal_card(&mut self) {
        let Some(offer) = self.offer_on_card() else { return };
        self.commands.push(Command::Order(Order::Attend(offer)));
        self.uncover_prompts();
    }

    pub(super) fn uncover_prompts(&mut self) {
        self.close_pages();
        self.player = None;
        self.data.rewound = None;
        if !self.is_card_zoomed() {
            self.mode.unzoom();
        }
    }

    /// Whether a prompt waits now, while the screen shows something else than the prompts.
    pub(super) fn hides_live_prompt(&self) -> bool {
        let is_covered = self.player.is_some()
            || self.mode.page().is_some()
            || (self.mode.is_zoomed() && !self.is_card_zoomed());
        is_covered && !prompts::live(&self.data.snapshot).is_empty()
    }

    /// The keys are the card's, so it goes to the prompt that the user has put the cursor on.
    pub(super) fn put_chosen_on_card(&mut self) {
        if let Chosen::Offer(offer) = self.chosen() {
            self.put_on_card(offer);
        }
    }

    /// Only the present can be answered, and another prompt's keys are not offered beside the one
    /// that the user has chosen.
    pub(super) fn shows_card(&mut self) -> bool {
        let Some(card) = &self.answering.card else { return false };
        self.player.is_none()
            && (card.owns_keyboard() || !matches!(self.chosen(), Chosen::Unanswerable(_)))
    }

    /// The prompt of the list that the keys would act on. None if they are the card's.
    pub(super) fn prompt_for_keys(&mut self) -> Option<usize> {
        match (self.shows_card(), self.chosen()) {
            (true, _) => None,
            (false, Chosen::Unanswerable(index)) => Some(index),
            (false, _) => Some(0),
        }
    }

    fn chosen(&mut self) -> Chosen {
        let waits = self.data.session.as_ref().is_some_and(|it| it.state == State::Waiting);
        if waits
            && let Some(index) = self.chosen_prompt()
            && let Some(prompt) = prompts::live(&self.data.snapshot).get(index)
        {
            return match self.data.control.offer_for(&prompt.wait) {
                Some(offer) => Chosen::Offer(offer.id),
                None => Chosen::Unanswerable(index),
            };
        }
        Chosen::NoPendingPrompt
    }

    pub(super) fn key_for_card(&mut self, key: KeyEvent, action: Option<Action>) {
        let Some(card) = &mut self.answering.card else { return };
        let outcome = if key.code == KeyCode::Enter && self.typing.in_burst {
            Outcome::Refused(PASTED)
        } else {
            card.key(key, action)
        };
        self.carry_out(outcome);
    }

    /// Returns whether the card took the action.
    pub(super) fn scroll_zoomed_card(&mut self, action: Action) -> bool {
        if self.is_card_zoomed()
            && let Some(card) = &mut self.answering.card
            && card.is_on_screen()
            && card.scroll(action)
        {
            self.reveal_card();
            return true;
        }
        false
    }

    /// The card has to have been ready when the key was `pressed`.
    pub(super) fn act_on_agent(&mut self, action: Action, pressed: Time) {
        let is_stopped = self.answering.card.as_ref().is_some_and(|card| card.offer.is_stop());
        match action {
            Action::Breakpoint => self.mode.ask(Question::Breakpoint(TextField::default())),
            Action::Jump => self.jump_to_agent(),
            Action::PauseAgent => self.pause_agent(action),
            Action::Step | Action::Continue if !is_stopped => self.pause_agent(action),
            _ => self.answer_card(action, pressed),
        }
    }

    fn answer_card(&mut self, action: Action, pressed: Time) {
        let mut meant = self.chosen_prompt();
        if meant.is_none() && self.answering.card.is_none() {
            meant = Some(0);
        }
        let cx = self.data.context();
        let listed = prompts::live(cx.snapshot);
        if let Some(prompt) = meant.and_then(|index| listed.get(index)) {
            let Some(offer) = cx.control.offer_for(&prompt.wait) else {
                let why = prompts::why_unanswerable(*prompt, &cx);
                let jump = cx.settings.keymap.key(Action::Jump);
                return self.warn(format!("Cannot answer here: {why}. {jump} goes to its pane."));
            };
            // If this changes the card, the new one ignores the key.
            self.put_on_card(offer.id);
        }
        let Some(card) = &mut self.answering.card else {
            return self.tell("Nothing is waiting for you.");
        };
        let outcome =
            if card.is_on_screen() { card.act(action, pressed) } else { Outcome::Nothing };
        self.carry_out(outcome);
    }

    /// The prompt that the user has put the cursor on, in the present.
    fn chosen_prompt(&mut self) -> Option<usize> {
        if self.outline.is_following() || self.player.is_some() {
            return None;
        }
        self.selected_prompt()
    }

    /// Follows every key or action that the card has taken, since only those make it take or give
    /// up the keyboard.
    fn carry_out(&mut self, outcome: Outcome) {
        if self.answering.card.as_ref().is_some_and(Card::owns_keyboard) {
            self.mode.give_keyboard_to_card();
        } else {
            self.mode.release_keyboard();
        }
        self.reveal_card();
        match outcome {
            Outcome::Nothing => {}
            Outcome::Refused(why) => self.warn(why),
            Outcome::NeedsRoom => {
                self.zoom_on(Pane::Prompts);
                let end = self.data.settings.keymap.key(Action::Bottom);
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

    /// Says whether the session on screen is to stop before its next call.
    fn pause_agent(&mut self, action: Action) {
        let Some(session) = self.data.session.clone() else {
            return self.tell("There is no session to pause.");
        };
        let is_paused = self.data.control.paused.contains(&session.id());
        let pauses = match action {
            Action::Step => true,
            Action::Continue => false,
            _ => !is_paused,
        };
        if pauses && session.channels.contains(Channel::Hooks) {
            self.tell("It stops before its next call.");
        } else if pauses {
            self.warn("No hook has come from this session. Without hooks, nothing stops it.");
        } else if is_paused {
            self.tell("It stops only at breakpoints.");
        } else {
            return self.tell("Nothing is stopped.");
        }
        self.commands.push(Command::Order(Order::Pause { session: session.id(), pauses }));
    }

    fn jump_to_agent(&mut self) {
        let Some(session) = self.session_to_jump_to() else { return };
        let keys = session.keys.iter().copied().collect();
        let cwd = session.about.cwd.get().map(str::to_owned);
        let pane = session.about.pane.get().map(str::to_owned);
        self.commands.push(Command::Order(Order::Jump { keys, pane, cwd }));
    }

    /// That of the chosen prompt, of the card or of the longest wait, or else the one on screen.
    fn session_to_jump_to(&mut self) -> Option<Arc<Session>> {
        let chosen = self.chosen_prompt();
        let cx = self.data.context();
        let listed = prompts::live(cx.snapshot);
        let pending = |index: usize| listed.get(index).map(|prompt| prompt.session);
        let on_card =
            self.answering.card.as_ref().and_then(|card| cx.snapshot.session(card.offer.session));
        chosen.and_then(pending).or(on_card).or(pending(0)).or(cx.session).cloned()
    }
}
