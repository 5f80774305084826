//! A line that the user types into. While it is open it owns the keyboard, so that typing fires no
//! shortcut.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use spanwatch_report::text;
use unicode_segmentation::UnicodeSegmentation;

/// The text on each side of the cursor. The cursor moves by grapheme, so that it never parts a
/// letter from its accent.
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
        let dots = |text: &str| "•".repeat(text.graphemes(true).count());
        TextField { before: dots(&self.before), after: dots(&self.after) }
    }

    /// Returns whether the key was one for editing.
    pub fn edit(&mut self, key: KeyEvent) -> bool {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char('u') if control => self.before.clear(),
            KeyCode::Char('w') if control => {
                let word_start = self.before.trim_end().rfind(' ').map_or(0, |space| space + 1);
                self.before.truncate(word_start);
            }
            KeyCode::Backspace => self.before.truncate(self.previous_start()),
            KeyCode::Char('h') if control => self.before.truncate(self.previous_start()),
            KeyCode::Char(typed) if !control => self.before.push(typed),
            KeyCode::Delete => self.after.replace_range(..first_len(&self.after), ""),
            KeyCode::Left => self.move_to(self.previous_start()),
            KeyCode::Right => self.move_to(self.before.len() + first_len(&self.after)),
            KeyCode::Home => self.move_to(0),
            KeyCode::End => self.move_to(self.before.len() + self.after.len()),
            _ => return false,
        }
        true
    }

    /// Where the grapheme before the cursor starts.
    fn previous_start(&self) -> usize {
        self.before.grapheme_indices(true).next_back().map_or(0, |(start, _)| start)
    }

    fn move_to(&mut self, offset: usize) {
        self.before.push_str(&self.after);
        self.after = self.before.split_off(offset);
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
        let (cursor, rest) = after.split_at(first_len(&after));
        let cursor = Span::styled(cursor.to_owned(), Style::new().add_modifier(Modifier::REVERSED));
        vec![before[hidden..].to_owned().into(), cursor, rest.trim_end().to_owned().into()]
    }
}

/// The length of the first grapheme, in bytes.
fn first_len(text: &str) -> usize {
    text.graphemes(true).next().map_or(0, str::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` marks the cursor.
    fn check(text: &str, keys: &[KeyCode], expected: &str) {
        let mut field = TextField::new(text);
        for &key in keys {
            assert!(field.edit(key.into()));
        }
        assert_eq!(format!("{}|{}", field.before, field.after), expected);
    }

    #[test]
    fn keys_take_a_whole_grapheme() {
        use KeyCode::{Backspace, Delete, End, Home, Left, Right};
        for grapheme in ["x", "e\u{301}", "🇫🇷", "👩\u{200d}💻"] {
            let text = format!("a{grapheme}b");
            check(&text, &[Left, Left], &format!("a|{grapheme}b"));
            check(&text, &[Home, Right, Right], &format!("a{grapheme}|b"));
            check(&text, &[Left, Backspace], "a|b");
            check(&text, &[Home, Right, Delete, End], "ab|");
        }
        check("", &[Left, Right, Backspace, Delete], "|");
    }
}
