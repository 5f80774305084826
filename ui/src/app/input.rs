//! Sends each key or paste to the mode that has the keyboard.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use spanwatch_model::Time;
use spanwatch_model::control::Hooks;

use super::mode::Mode;
use super::{App, typing};
use crate::Command;
use crate::keymap::Action;
use crate::pages::{Input, Reaction};

impl App {
    pub fn handle(&mut self, event: Event, now: Time) {
        self.tick(now);
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.messages.shown = None;
                self.watch_typing(key, |app| app.key(key));
            }
            Event::Paste(pasted) => {
                self.drop_held_key();
                self.paste(pasted);
            }
            Event::Mouse(mouse) => self.mouse(mouse),
            _ => {}
        }
        self.tick(now);
    }

    /// For a key that arrived together with others. A terminal that does not mark pastes sends them
    /// like this.
    pub fn handle_in_burst(&mut self, event: Event, now: Time) {
        self.typing.in_burst = true;
        self.handle(event, now);
        self.typing.in_burst = false;
    }

    fn key(&mut self, key: KeyEvent) {
        let action = self.data.settings.keymap.action(key);
        match self.mode {
            Mode::Panes | Mode::Zoomed => self.key_for_panes(key, action),
            Mode::Page { .. } | Mode::Runs { .. } => self.key_for_page(key, action),
            Mode::Question { .. } => self.key_for_question(key),
            Mode::Card { .. } => self.key_for_card(key, action),
        }
    }

    /// Pasted text is only ever text. Where nothing takes text, it is dropped.
    fn paste(&mut self, pasted: String) {
        match self.mode {
            Mode::Panes | Mode::Zoomed => {}
            Mode::Page { .. } | Mode::Runs { .. } => {
                self.offer_to_page(Input::Paste(pasted));
            }
            Mode::Question { .. } => self.paste_into_question(&pasted),
            Mode::Card { .. } => {
                if let Some(card) = &mut self.answering.card {
                    card.paste(&pasted);
                }
            }
        }
    }

    fn key_for_panes(&mut self, key: KeyEvent, action: Option<Action>) {
        let Some(action) = action else {
            if let KeyCode::Char(digit @ '1'..='9') = key.code {
                self.switch_to_tab(digit as usize - '1' as usize);
            }
            return;
        };
        if action == Action::Quit {
            self.quit_by(key);
        } else if !self.scroll_zoomed_card(action) {
            self.act(action);
        }
    }

    /// What a page ignores may still be a key that means the same everywhere.
    fn key_for_page(&mut self, key: KeyEvent, action: Option<Action>) {
        match action.filter(|_| self.is_page_searched()) {
            Some(Action::Back) if self.search.is_active() => return self.search.end(),
            Some(action @ (Action::Search | Action::NextMatch | Action::PreviousMatch)) => {
                return self.act(action);
            }
            _ => {}
        }
        if self.offer_to_page(Input::Key(key, action)) {
            return;
        }
        let (Some(action), Some(page)) = (action, self.mode.page()) else { return };
        if action == Action::Back || Some(action) == page.opened_by() {
            return self.close_page();
        }
        match action {
            Action::Quit => self.quit_by(key),
            Action::Help | Action::Suspend | Action::Mouse | Action::Waiting | Action::Usage => {
                self.act(action)
            }
            Action::Doctor if matches!(self.mode, Mode::Runs { .. }) => self.act(action),
            _ => {}
        }
    }

    /// Quitting lifts the breakpoints and hands every prompt back, so a stray letter must not do
    /// it. A viewer of saved files has neither.
    fn quit_by(&mut self, key: KeyEvent) {
        let control = &self.data.control;
        let reaches_agents = control.hooks != Hooks::Off || !control.offers.is_empty();
        if reaches_agents && typing::is_text(key) {
            self.act_if_alone(Action::Quit);
        } else {
            self.commands.push(Command::Quit);
        }
    }

    /// Returns whether a page took the input.
    pub(super) fn offer_to_page(&mut self, input: Input) -> bool {
        let Some(page) = self.mode.page_mut() else { return false };
        let reaction = page.handle(input, &self.data.context());
        self.react(reaction)
    }

    /// Returns false if the page ignored its input.
    pub(super) fn react(&mut self, reaction: Reaction) -> bool {
        match reaction {
            Reaction::Handled => {}
            Reaction::Ignored => return false,
            Reaction::Return(node) => {
                self.close_page();
                match node.zip(self.data.shown()).and_then(|(node, shown)| node.find(shown)) {
                    Some(place) => self.reveal(place),
                    None => self.outline.follow(),
                }
            }
            Reaction::Play(attempt) => self.play_attempt(attempt),
            Reaction::Compare(attempt) => self.compare_attempt(attempt),
            Reaction::Tell(text) => self.tell(text),
            Reaction::Command(command) => self.commands.push(command),
            Reaction::Show { session, node, command } => {
                self.close_pages();
                self.commands.extend(command);
                self.show(session, node);
            }
            Reaction::ShowNode { session, node } => {
                self.close_pages();
                self.show_node(session, node);
            }
        }
        true
    }

    /// The run browser stays if there is nothing to show behind it.
    fn close_page(&mut self) {
        if matches!(self.mode, Mode::Page { .. }) {
            self.mode.close_page();
            return;
        }
        let sessions = &self.data.snapshot.sessions;
        if self.data.shows_attempt() || sessions.iter().any(|session| session.about.eval.is_none())
        {
            self.evals.browser = self.mode.close_page();
            self.choose_session();
        }
    }

    pub(super) fn close_pages(&mut self) {
        if let Some(browser) = self.mode.close_pages() {
            self.evals.browser = Some(browser);
        }
    }
}
