//! Rows of text with tones, which the screen colours and a command prints plain.

use spanwatch_model::Key;
use unicode_width::UnicodeWidthStr;

use crate::text;

pub struct Sheet {
    pub rows: Vec<Row>,
    width: usize,
}

#[derive(Default)]
pub struct Row {
    pub pieces: Vec<Piece>,
    /// The node that the row is about.
    pub node: Option<Key>,
}

#[derive(Clone)]
pub struct Piece {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Muted,
    Code,
    Good,
    Gap,
    Warning,
    Error,
}

impl Sheet {
    pub fn new(width: usize) -> Sheet {
        Sheet { rows: Vec::new(), width: width.max(20) }
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for row in &self.rows {
            let line: String = row.pieces.iter().map(|piece| piece.text.as_str()).collect();
            text.push_str(line.trim_end());
            text.push('\n');
        }
        text
    }

    pub fn heading(&mut self, title: &str) {
        if !self.rows.is_empty() {
            self.rows.push(Row::default());
        }
        let title = Piece::new(text::line(title), Tone::Heading);
        self.rows.push(Row { pieces: vec![title], node: None });
    }

    /// A sentence, wrapped under its mark.
    pub fn say(&mut self, mark: Piece, sentence: &str, tone: Tone, node: Option<Key>) {
        let indent = mark.text.width();
        let sentence = text::line(sentence);
        let mut lead = mark;
        for row in text::wrap(&sentence, self.width.saturating_sub(indent)) {
            self.rows.push(Row { pieces: vec![lead, Piece::new(row, tone)], node });
            lead = Piece::new(" ".repeat(indent), Tone::Plain);
        }
    }
}

impl Piece {
    pub fn new(text: impl Into<String>, tone: Tone) -> Piece {
        Piece { text: text.into(), tone }
    }
}

impl From<&str> for Piece {
    fn from(text: &str) -> Piece {
        Piece::new(text, Tone::Plain)
    }
}
