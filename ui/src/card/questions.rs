//! Answers an agent's questions one after the other, by picking or by typing.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;
use spanwatch_model::control::{Question, Reply};
use spanwatch_report::text;

use crate::document::Document;
use crate::field::TextField;
use crate::keymap::Action;

#[derive(Default)]
pub struct Form {
    replies: Vec<Reply>,
    /// The row after the last choice is the one for typing.
    cursor: usize,
    ticked: BTreeSet<usize>,
    typed: TextField,
}

impl Form {
    pub fn current<'a>(&self, questions: &'a [Question]) -> Option<&'a Question> {
        questions.get(self.replies.len())
    }

    /// Returns the replies once the last question has one.
    pub fn key(
        &mut self,
        key: KeyEvent,
        action: Option<Action>,
        questions: &[Question],
    ) -> Option<Vec<Reply>> {
        let question = self.current(questions)?;
        let choices = question.choices.len();
        let last = (choices + usize::from(question.takes_text)).saturating_sub(1);
        match (key.code, action) {
            (KeyCode::Enter, _) => {
                let reply = self.reply(question)?;
                *self = Form {
                    replies: [std::mem::take(&mut self.replies), vec![reply]].concat(),
                    ..Form::default()
                };
            }
            _ if self.cursor == choices && self.typed.edit(key) => {}
            (KeyCode::Char(' '), _) => self.tick(question),
            (KeyCode::Char(digit @ '1'..='9'), _) if digit as usize - '1' as usize <= last => {
                self.cursor = digit as usize - '1' as usize;
                self.tick(question);
            }
            (_, Some(Action::Up)) => self.cursor = self.cursor.saturating_sub(1),
            (_, Some(Action::Down)) => self.cursor = (self.cursor + 1).min(last),
            _ => {}
        }
        (self.replies.len() == questions.len()).then(|| std::mem::take(&mut self.replies))
    }

    pub fn paste(&mut self, pasted: &str, questions: &[Question]) {
        if let Some(question) = self.current(questions).filter(|question| question.takes_text) {
            self.cursor = question.choices.len();
            self.typed.paste(pasted);
        }
    }

    /// Returns the line that the cursor is on.
    pub fn write(&self, questions: &[Question], width: usize, document: &mut Document) -> usize {
        write_question(questions, self.replies.len(), Some((self, width)), document) + self.cursor
    }

    fn tick(&mut self, question: &Question) {
        if question.takes_several
            && self.cursor < question.choices.len()
            && !self.ticked.remove(&self.cursor)
        {
            self.ticked.insert(self.cursor);
        }
    }

    fn reply(&self, question: &Question) -> Option<Reply> {
        let Some(under_cursor) = question.choices.get(self.cursor) else {
            return Some(self.typed.text())
                .filter(|typed| !typed.trim().is_empty())
                .map(Reply::Typed);
        };
        let ticked: Vec<String> =
            self.ticked.iter().map(|&index| question.choices[index].id.clone()).collect();
        Some(Reply::Chosen(if ticked.is_empty() { vec![under_cursor.id.clone()] } else { ticked }))
    }
}

/// Returns the line of the first choice. `form` comes with the width that its field has.
pub fn write_question(
    questions: &[Question],
    index: usize,
    form: Option<(&Form, usize)>,
    document: &mut Document,
) -> usize {
    let (theme, Some(question)) = (document.theme, questions.get(index)) else { return 0 };
    let number = if questions.len() > 1 {
        format!("{}/{} ", index + 1, questions.len())
    } else {
        String::new()
    };
    document.plain(&format!("{number}{}", text::revealed(&question.text)), theme.strong);
    let first = document.lines.len();
    let lead = |row: usize| {
        let is_current = form.is_some_and(|(form, _)| form.cursor == row);
        let tick = match form.is_some_and(|(form, _)| form.ticked.contains(&row)) {
            _ if !question.takes_several || row == question.choices.len() => "",
            true => "☑ ",
            false => "☐ ",
        };
        let style = if is_current { theme.focus } else { theme.muted };
        Span::styled(format!("{} {}. {tick}", if is_current { "▸" } else { " " }, row + 1), style)
    };
    for (row, choice) in question.choices.iter().enumerate() {
        let description =
            Span::styled(format!("  {}", text::line(&choice.description)), theme.muted);
        document.line([lead(row), text::line(&text::revealed(&choice.label)).into(), description]);
    }
    if question.takes_text {
        let field = match form.filter(|(form, _)| form.cursor == question.choices.len()) {
            Some((form, width)) if question.is_secret => {
                form.typed.concealed().spans(width.saturating_sub(6))
            }
            Some((form, width)) => form.typed.spans(width.saturating_sub(6)),
            None => vec![Span::styled("type an answer", theme.muted)],
        };
        document.line([lead(question.choices.len())].into_iter().chain(field));
    }
    first
}
