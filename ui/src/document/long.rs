//! A text too long to be kept as styled lines. It stays as it is, and a line is found and styled
//! when it comes into view.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;
use serde::de::IgnoredAny;
use spanwatch_report::text;

use super::ansi;
use crate::Theme;

/// Longer lines are split, so that wrapping the one in view never takes long.
pub const LONGEST_LINE: usize = 4000;
const LINES_PER_MARK: usize = 32;
/// JSON is indented no further than this.
const DEEPEST: usize = 16;

pub struct LongText {
    text: String,
    form: Form,
    style: Style,
    /// The start of every [`LINES_PER_MARK`]th line.
    marks: Vec<Start>,
    count: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Lines,
    /// It gets a line for each member, and indents.
    Json,
}

/// Where a line starts, and for JSON what is open there.
#[derive(Clone, Copy, Default)]
struct Start {
    offset: usize,
    depth: usize,
    is_in_string: bool,
}

impl LongText {
    pub fn new(text: &str, style: Style) -> LongText {
        let is_json = text.trim_start().starts_with(['{', '['])
            && serde_json::from_str::<IgnoredAny>(text).is_ok();
        let (text, form) = if is_json { (text.trim(), Form::Json) } else { (text, Form::Lines) };
        let mut long = LongText { text: text.to_owned(), form, style, marks: Vec::new(), count: 0 };
        let mut start = Start::default();
        while start.offset < long.text.len() {
            if long.count.is_multiple_of(LINES_PER_MARK) {
                long.marks.push(start);
            }
            long.count += 1;
            start = long.next(start);
        }
        long
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn line(&self, index: usize, theme: &Theme) -> Line<'static> {
        let mut start = self.marks[index / LINES_PER_MARK];
        for _ in 0..index % LINES_PER_MARK {
            start = self.next(start);
        }
        let line = &self.text[start.offset..self.next(start).offset];
        match self.form {
            Form::Lines => ansi::lines(line, self.style).pop().unwrap_or_default(),
            Form::Json => json_line(line, start, theme),
        }
    }

    /// The index of the first line in which the pattern matches.
    pub fn find(&self, pattern: &Regex) -> Option<usize> {
        let offset = pattern.find(&self.text)?.start().min(self.text.len() - 1);
        let mark = self.marks.partition_point(|mark| mark.offset <= offset) - 1;
        let mut index = mark * LINES_PER_MARK;
        let mut next = self.next(self.marks[mark]);
        while next.offset <= offset {
            next = self.next(next);
            index += 1;
        }
        Some(index)
    }

    fn next(&self, start: Start) -> Start {
        let limit = self.text.floor_char_boundary(start.offset + LONGEST_LINE);
        if self.form == Form::Json {
            return next_in_json(self.text.as_bytes(), start, limit);
        }
        let end = self.text[start.offset..limit].find('\n');
        Start { offset: end.map_or(limit, |end| start.offset + end + 1), ..start }
    }
}

/// A line ends after a comma or an opening bracket, and before a closing one.
fn next_in_json(json: &[u8], start: Start, limit: usize) -> Start {
    let mut next = start;
    let mut is_blank = true;
    while next.offset < limit {
        let byte = json[next.offset];
        if !next.is_in_string && matches!(byte, b']' | b'}') && !is_blank {
            break;
        }
        is_blank &= byte.is_ascii_whitespace();
        next.offset += 1;
        match (next.is_in_string, byte) {
            (true, b'\\') => next.offset += 1,
            (_, b'"') => next.is_in_string = !next.is_in_string,
            (false, b']' | b'}') => next.depth -= 1,
            (false, b'[' | b'{') => return Start { depth: next.depth + 1, ..next },
            (false, b',') => break,
            _ => {}
        }
    }
    next
}

fn json_line(line: &str, start: Start, theme: &Theme) -> Line<'static> {
    if start.is_in_string {
        return Span::styled(text::block(line), theme.string).into();
    }
    let line = line.trim();
    let depth = if line.starts_with([']', '}']) { start.depth - 1 } else { start.depth };
    let mut spans = vec![Span::from("  ".repeat(depth.min(DEEPEST)))];
    let mut value = line;
    if let Some(name) = name_in(line) {
        spans.extend([Span::styled(text::block(&line[name.clone()]), theme.name), ": ".into()]);
        value = line[name.end..].trim_start().trim_start_matches(':').trim_start();
    }
    let style = match value.chars().next() {
        Some('"') => theme.string,
        Some('[' | ']' | '{' | '}') => Style::new(),
        _ => theme.number,
    };
    spans.push(Span::styled(text::block(value), style));
    spans.into()
}

/// The `"name"` in `"name": value`.
fn name_in(line: &str) -> Option<Range<usize>> {
    if !line.starts_with('"') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(line).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let end = values.byte_offset();
    line[end..].trim_start().starts_with(':').then_some(0..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        let long = LongText::new(text, Style::new());
        (0..long.count()).map(|index| long.line(index, &Theme::default()).to_string()).collect()
    }

    #[test]
    fn json_is_indented_as_a_short_one_would_be() {
        let json = serde_json::json!({"a": [1, {"b\":": "x,]\\"}], "é": null, "c": vec![7; 70]});
        let indented = format!("{json:#}");
        assert_eq!(lines(&json.to_string()).join("\n"), indented);
        assert_eq!(lines(&indented).join("\n"), indented);
    }

    #[test]
    fn lines_are_cleaned_and_a_long_one_is_split_without_loss() {
        assert_eq!(lines("\x1b[32ma\x1b[0m\x07\r\n\n1%\r9%"), ["a", "", "9%"]);
        let long = "é".repeat(LONGEST_LINE);
        assert_eq!(lines(&long).concat(), long);
        assert_eq!(lines(&format!("[\"{long}\"]")).concat(), format!("[  \"{long}\"]"));
    }

    #[test]
    fn a_match_is_found_by_its_line() {
        let text: String = (0..100).map(|number| format!("line {number}\n")).collect();
        assert_eq!(
            LongText::new(&text, Style::new()).find(&Regex::new("line 70").unwrap()),
            Some(70)
        );
    }
}
