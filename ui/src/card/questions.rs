//! Answers an agent's questions one after the other, by picking or by typing.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;
use spanwatch_model::control::{Question, Reply};
use spanwatch_report::text;

use crate::Theme;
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
        if key.code == KeyCode::Enter {
            let reply = self.reply(question)?;
            let mut replies = std::mem::take(&mut self.replies);
            replies.push(reply);
            *self = Form::default();
            if replies.len() == questions.len() {
                return Some(replies);
            }
            self.replies = replies;
            return None;
        }
        let is_typed = self.cursor == question.choices.len() && self.typed.edit(key);
        if !is_typed {
            self.pick(key.code, action, question);
        }
        None
    }

    pub fn paste(&mut self, pasted: &str, questions: &[Question]) {
        if let Some(question) = self.current(questions).filter(|question| question.takes_text) {
            self.cursor = question.choices.len();
            self.typed.paste(pasted);
        }
    }

    /// Returns the line that the cursor is on.
    pub fn write(&self, questions: &[Question], width: usize, document: &mut Document) -> usize {
        let Some(question) = self.current(questions) else { return self.cursor };
        write_text(questions, self.replies.len(), document);
        let first_choice = document.lines.len();
        write_rows(question, Some(&Editing { form: self, width }), document);
        first_choice + self.cursor
    }

    fn pick(&mut self, key: KeyCode, action: Option<Action>, question: &Question) {
        let last = (question.choices.len() + usize::from(question.takes_text)).saturating_sub(1);
        if key == KeyCode::Char(' ') {
            self.tick(question);
        } else if let Some(row) = numbered_row(key)
            && row <= last
        {
            self.cursor = row;
            self.tick(question);
        } else if action == Some(Action::Up) {
            self.cursor = self.cursor.saturating_sub(1);
        } else if action == Some(Action::Down) {
            self.cursor = (self.cursor + 1).min(last);
        }
    }

    fn tick(&mut self, question: &Question) {
        if !question.takes_several || self.cursor >= question.choices.len() {
            return;
        }
        let was_ticked = self.ticked.remove(&self.cursor);
        if !was_ticked {
            self.ticked.insert(self.cursor);
        }
    }

    fn reply(&self, question: &Question) -> Option<Reply> {
        let Some(under_cursor) = question.choices.get(self.cursor) else {
            let typed = self.typed.text();
            return if typed.trim().is_empty() { None } else { Some(Reply::Typed(typed)) };
        };
        let ticked: Vec<String> =
            self.ticked.iter().map(|&index| question.choices[index].id.clone()).collect();
        Some(Reply::Chosen(if ticked.is_empty() { vec![under_cursor.id.clone()] } else { ticked }))
    }
}

/// The row that a digit key stands for.
fn numbered_row(key: KeyCode) -> Option<usize> {
    let KeyCode::Char(digit @ '1'..='9') = key else { return None };
    Some(digit as usize - '1' as usize)
}

/// Every question with its choices, before the user has begun to answer.
pub fn write_all(questions: &[Question], document: &mut Document) {
    for (index, question) in questions.iter().enumerate() {
        write_text(questions, index, document);
        write_rows(question, None, document);
    }
}

/// The form of the question that is being answered, and the width of its rows.
struct Editing<'a> {
    form: &'a Form,
    width: usize,
}

fn write_text(questions: &[Question], index: usize, document: &mut Document) {
    let mut text = text::revealed(&questions[index].text);
    if questions.len() > 1 {
        text = format!("{}/{} {text}", index + 1, questions.len());
    }
    document.plain(&text, document.theme.strong);
}

fn write_rows(question: &Question, editing: Option<&Editing<'_>>, document: &mut Document) {
    let theme = document.theme;
    let form = editing.map(|editing| editing.form);
    for (row, choice) in question.choices.iter().enumerate() {
        document.line([
            row_start(question, row, form, &theme),
            text::line(&text::revealed(&choice.label)).into(),
            Span::styled(format!("  {}", text::line(&choice.description)), theme.muted),
        ]);
    }
    if !question.takes_text {
        return;
    }
    let row = question.choices.len();
    let mut line = vec![row_start(question, row, form, &theme)];
    match editing {
        Some(Editing { form, width }) if form.cursor == row => {
            let room = width.saturating_sub(6);
            if question.is_secret {
                line.extend(form.typed.concealed().spans(room));
            } else {
                line.extend(form.typed.spans(room));
            }
        }
        _ => line.push(Span::styled("type an answer", theme.muted)),
    }
    document.line(line);
}

/// The cursor, the number and the box: `▸ 2. ☑ `.
fn row_start(question: &Question, row: usize, form: Option<&Form>, theme: &Theme) -> Span<'static> {
    let tick = if !question.takes_several || row == question.choices.len() {
        ""
    } else if form.is_some_and(|form| form.ticked.contains(&row)) {
        "☑ "
    } else {
        "☐ "
    };
    if form.is_some_and(|form| form.cursor == row) {
        Span::styled(format!("▸ {}. {tick}", row + 1), theme.focus)
    } else {
        Span::styled(format!("  {}. {tick}", row + 1), theme.muted)
    }
}
