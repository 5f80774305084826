//! A line that the user types into. While it is open it owns the keyboard, so that typing fires no
//! shortcut.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;

use spanwatch_report::text;

#[derive(Clone, Debug, Default)]
pub struct TextField {
    before: String,
    after: String,
}

impl TextField {
    pub fn new(text: &str) -> TextField {
        TextField { before: text.to_owned(), after: String::new() }
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// The same field with a dot for each character.
    pub fn concealed(&self) -> TextField {
        let dots = |text: &str| "•".repeat(text.chars().count());
        TextField { before: dots(&self.before), after: dots(&self.after) }
    }

    /// Returns whether the key was one for editing.
    pub fn edit(&mut self, key: KeyEvent) -> bool {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char('u') if control => self.before.clear(),
            KeyCode::Char('w') if control => {
                self.before.truncate(self.before.trim_end().rfind(' ').map_or(0, |space| space + 1))
            }
            KeyCode::Backspace => drop(self.before.pop()),
            KeyCode::Char('h') if control => drop(self.before.pop()),
            KeyCode::Char(typed) if !control => self.before.push(typed),
            KeyCode::Delete => drop(self.take_next()),
            KeyCode::Left => {
                self.before.pop().into_iter().for_each(|moved| self.after.insert(0, moved))
            }
            KeyCode::Right => {
                self.take_next().into_iter().for_each(|moved| self.before.push(moved))
            }
            KeyCode::Home => (self.after, self.before) = (self.text(), String::new()),
            KeyCode::End => *self = TextField::new(&self.text()),
            _ => return false,
        }
        true
    }

    fn take_next(&mut self) -> Option<char> {
        (!self.after.is_empty()).then(|| self.after.remove(0))
    }

    pub fn paste(&mut self, pasted: &str) {
        self.before.push_str(&text::line(pasted));
    }

    /// Keeps blank space and line breaks, which mean something in a command.
    pub fn paste_exactly(&mut self, pasted: &str) {
        self.before.push_str(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// The text with its cursor, scrolled so that the cursor is within `cells`.
    pub fn spans(&self, cells: usize) -> Vec<Span<'static>> {
        let before = text::revealed(&self.before).replace('\n', "↵");
        let hidden =
            text::start_within(&before, (text::width(&before) + 1).saturating_sub(cells)).len();
        let after = text::revealed(&self.after).replace('\n', "↵") + " ";
        let (cursor, rest) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
        let cursor = Span::styled(cursor.to_owned(), Style::new().add_modifier(Modifier::REVERSED));
        vec![before[hidden..].to_owned().into(), cursor, rest.trim_end().to_owned().into()]
    }
}
