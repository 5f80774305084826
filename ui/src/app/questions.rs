//! What keys do while the footer asks a question.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use spanwatch_model::query::{Filter, FilterError, PatternError, Search};

use super::App;
use super::mode::{Mode, QueryField, Question};
use crate::field::TextField;
use crate::{Command, Order};

impl App {
    pub(super) fn ask_for_filter(&mut self) {
        let field = TextField::new(self.outline.rows.filter().map_or("", Filter::text));
        self.mode.ask(Question::Filter(QueryField { field, error: None }));
    }

    pub(super) fn key_for_question(&mut self, key: KeyEvent) {
        let Mode::Question { question, .. } = &mut self.mode else { return };
        let interrupts =
            key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL);
        if interrupts || key.code == KeyCode::Esc {
            match question {
                Question::Search(_) => self.search.end(),
                Question::Filter(_) => self.outline.rows.set_filter(None),
                Question::Breakpoint(_) => {}
            }
            return self.mode.release_keyboard();
        }
        match question {
            Question::Search(query) | Question::Filter(query) => {
                if key.code == KeyCode::Enter && query.error.is_none() {
                    self.mode.release_keyboard();
                } else {
                    query.field.edit(key);
                    self.apply_query();
                }
            }
            Question::Breakpoint(field) => match key.code {
                KeyCode::Enter => {
                    let pattern = field.text();
                    if !pattern.is_empty() {
                        self.commands.push(Command::Order(Order::ToggleBreakpoint(pattern)));
                    }
                    self.mode.release_keyboard();
                }
                KeyCode::Tab => *field = next_breakpoint(field, &self.data.control.breakpoints),
                _ => {
                    field.edit(key);
                }
            },
        }
    }

    pub(super) fn paste_into_question(&mut self, pasted: &str) {
        let Mode::Question { question, .. } = &mut self.mode else { return };
        match question {
            Question::Search(query) | Question::Filter(query) => {
                query.field.paste(pasted);
                self.apply_query();
            }
            Question::Breakpoint(field) => field.paste(pasted),
        }
    }

    /// Searches or filters by what has been typed so far.
    fn apply_query(&mut self) {
        let error = match &self.mode {
            Mode::Question { question: Question::Search(query), .. } => {
                self.search_for(&query.field.text()).err().map(|error| error.to_string())
            }
            Mode::Question { question: Question::Filter(query), .. } => {
                self.filter_by(&query.field.text()).err().map(|error| error.to_string())
            }
            _ => return,
        };
        if let Mode::Question { question, .. } = &mut self.mode
            && let Question::Search(query) | Question::Filter(query) = question
        {
            query.error = error;
        }
    }

    fn search_for(&mut self, pattern: &str) -> Result<(), PatternError> {
        if pattern.is_empty() {
            self.search.end();
            return Ok(());
        }
        let search = Search::new(pattern)?;
        let from_turn = self.searched_from().map_or(0, |place| place.turn);
        if let Some(session) = self.data.shown() {
            self.search.start(search, session, from_turn, &self.data.host);
        }
        Ok(())
    }

    fn filter_by(&mut self, text: &str) -> Result<(), FilterError> {
        let filter = Filter::parse(text)?;
        self.outline.rows.set_filter(if filter.is_empty() { None } else { Some(filter) });
        Ok(())
    }
}

/// The breakpoint after the one in the field. After the last comes an empty field.
fn next_breakpoint(field: &TextField, breakpoints: &[String]) -> TextField {
    let typed = field.text();
    let next = breakpoints.iter().position(|pattern| *pattern == typed).map_or(0, |at| at + 1);
    TextField::new(breakpoints.get(next).map_or("", String::as_str))
}
