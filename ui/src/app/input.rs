//! Sends each key or paste to whatever owns the keyboard: the footer's question, then a page, then
//! the panes.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use spanwatch_model::Time;
use spanwatch_model::control::Hooks;

use super::{App, Question, typing};
use crate::field::TextField;
use crate::filter::Filter;
use crate::keymap::Action;
use crate::pages::{Input, Reaction};
use crate::search::Search;
use crate::{Command, Order, search};

impl App {
    pub fn handle(&mut self, event: Event, now: Time) {
        self.tick(now);
        if matches!(event, Event::Paste(_)) {
            self.drop_held_key();
        }
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.message = None;
                self.watch_typing(key, |app| app.key(key));
            }
            // Pasted text is only ever text. Where nothing takes text, it is dropped.
            Event::Paste(pasted) => match &mut self.question {
                Some(Question::Search { field, .. } | Question::Filter { field, .. }) => {
                    field.paste(&pasted);
                    self.apply_question();
                }
                Some(Question::Breakpoint(field)) => field.paste(&pasted),
                _ if self.pages.is_empty() => {
                    self.answering.card.iter_mut().for_each(|card| card.paste(&pasted))
                }
                _ => _ = self.offer_to_page(Input::Paste(pasted)),
            },
            Event::Mouse(mouse) => self.mouse(mouse),
            _ => {}
        }
        self.tick(now);
    }

    fn key(&mut self, key: KeyEvent) {
        if self.question.is_some() {
            return self.answer(key);
        }
        let action = self.scene.settings.keymap.action(key);
        if self.offer_to_card(key, action) || self.offer_to_page(Input::Key(key, action)) {
            return;
        }
        // Quitting lifts the breakpoints and hands every prompt back. A viewer of saved files has
        // neither.
        let control = &self.scene.control;
        let reaches_agents = control.hooks != Hooks::Off || !control.offers.is_empty();
        if action == Some(Action::Quit) && typing::is_text(key) && reaches_agents {
            return self.act_if_alone(Action::Quit);
        }
        let Some(page) = self.pages.last() else {
            return match (action, key.code) {
                (Some(action), _) => self.act(action),
                (None, KeyCode::Char(digit @ '1'..='9')) => {
                    self.switch_to_tab(digit as usize - '1' as usize)
                }
                _ => {}
            };
        };
        match action {
            Some(action) if action == Action::Back || Some(action) == page.opened_by() => {
                self.close_page()
            }
            Some(Action::Doctor) if !page.is_about_session() => self.act(Action::Doctor),
            Some(
                action @ (Action::Quit
                | Action::Help
                | Action::Suspend
                | Action::Mouse
                | Action::Waiting),
            ) => self.act(action),
            _ => {}
        }
    }

    /// Returns whether a page took the input.
    pub(super) fn offer_to_page(&mut self, input: Input) -> bool {
        let Some(page) = self.pages.last_mut() else { return false };
        match page.handle(input, &self.scene.context()) {
            Reaction::Handled => {}
            Reaction::Ignored => return false,
            Reaction::Play(attempt) => self.play_attempt(attempt),
            Reaction::Compare(attempt) => self.compare_attempt(attempt),
            Reaction::Tell(text) => self.tell(text),
            Reaction::Command(command) => self.commands.push(command),
            Reaction::Show { session, node, load } => {
                self.close_pages();
                self.commands.extend(load);
                self.show(session, node);
            }
        }
        true
    }

    fn switch_to_tab(&mut self, index: usize) {
        if let Some(session) = self.tabs().get(index).map(|session| session.key()) {
            self.show(session, None);
        }
    }

    fn answer(&mut self, key: KeyEvent) {
        let interrupts =
            key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL);
        let cancels = interrupts || key.code == KeyCode::Esc;
        match &mut self.question {
            Some(Question::SaveBeforeQuitting) => match key.code {
                KeyCode::Char('y') | KeyCode::Enter => {
                    self.commands.push(Command::Save { then_quit: true })
                }
                _ if interrupts || key.code == KeyCode::Char('n') => {
                    self.commands.push(Command::Quit)
                }
                KeyCode::Esc => {}
                _ => return,
            },
            Some(Question::Search { .. }) if cancels => self.search = Search::default(),
            Some(Question::Filter { .. }) if cancels => self.outline.set_filter(None),
            Some(Question::Search { error: None, .. } | Question::Filter { error: None, .. })
                if key.code == KeyCode::Enter => {}
            Some(Question::Search { field, .. } | Question::Filter { field, .. }) => {
                field.edit(key);
                return self.apply_question();
            }
            Some(Question::Breakpoint(_)) if cancels => {}
            Some(Question::Breakpoint(field)) if key.code == KeyCode::Enter => {
                let pattern = Some(field.text()).filter(|pattern| !pattern.is_empty());
                self.commands.extend(
                    pattern.map(|pattern| Command::Order(Order::ToggleBreakpoint(pattern))),
                );
            }
            Some(Question::Breakpoint(field)) if key.code == KeyCode::Tab => {
                let set = &self.scene.control.breakpoints;
                let next = set
                    .iter()
                    .position(|pattern| *pattern == field.text())
                    .map_or(0, |index| index + 1);
                return *field = TextField::new(set.get(next).map_or("", String::as_str));
            }
            Some(Question::Breakpoint(field)) => {
                field.edit(key);
                return;
            }
            None => {}
        }
        self.question = None;
    }

    /// Searches or filters by what has been typed so far.
    fn apply_question(&mut self) {
        let Some(session) = self.scene.shown().cloned() else { return };
        match &mut self.question {
            Some(Question::Search { field, error }) if field.text().is_empty() => {
                (self.search, *error) = (Search::default(), None)
            }
            Some(Question::Search { field, error }) => {
                let from =
                    self.outline.selected(&session, self.scene.now()).map_or(0, |spot| spot.turn);
                *error = search::compile(&field.text())
                    .map(|pattern| self.search.start(pattern, &session, from, &self.scene.host))
                    .err();
            }
            Some(Question::Filter { field, error }) => {
                let parsed = Filter::parse(&field.text());
                *error = parsed
                    .map(|filter| {
                        self.outline
                            .set_filter(Some(filter).filter(|filter| !filter.text.is_empty()))
                    })
                    .err();
            }
            _ => {}
        }
    }
}
