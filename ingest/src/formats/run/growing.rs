//! Text that arrives in pieces.

#[derive(Default)]
pub struct Growing {
    text: String,
    /// Its length when it was last due to be stored.
    stored: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Partial,
    Whole,
}

impl Growing {
    /// Returns whether it has grown enough to be stored again. Each version is stored whole, so
    /// storing it after every piece would be quadratic.
    pub fn push(&mut self, piece: &str) -> bool {
        self.text.push_str(piece);
        let is_due = self.text.len() > self.stored + self.stored / 16;
        if is_due {
            self.stored = self.text.len();
        }
        is_due
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}
