//! Makes outside text safe for a terminal, and fits it to a width. Everything that an agent wrote
//! passes through here.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Whether a character would steer the terminal, or reorder or hide the text around it.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Masking uses it too, and so finds a secret that shows once these are removed.
pub(crate) const ESCAPE_SEQUENCE: &str =
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]P_^X][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)";

/// Removes escape sequences whole, so that `[31m` is not left behind.
pub fn strip_escapes(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(ESCAPE_SEQUENCE).expect("the pattern is valid"));
    if text.contains('\x1b') { ESCAPE.replace_all(text, "") } else { text.into() }
}

/// The text as one line, with each run of blank space as one space.
pub fn line(text: &str) -> String {
    let text = strip_escapes(text);
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").replace(is_hidden, "")
}

/// The text as a terminal would have shown it: of a line that `\r` redrew, only the last version.
pub fn block(text: &str) -> String {
    let text = strip_escapes(text);
    let lines: Vec<String> =
        text.lines().map(|line| expand_tabs(last_drawn(line), 0).replace(is_hidden, "")).collect();
    lines.join("\n")
}

/// The text with its tabs and newlines, and nothing else that a terminal would obey when it is
/// pasted.
pub fn without_controls(text: &str) -> String {
    strip_escapes(text).replace(|c| is_hidden(c) && c != '\n' && c != '\t', "")
}

pub fn last_drawn(line: &str) -> &str {
    line.rsplit('\r').find(|version| !version.is_empty()).unwrap_or_default()
}

/// `column` is where the text starts in its line.
pub fn expand_tabs(text: &str, mut column: usize) -> Cow<'_, str> {
    if !text.contains('\t') {
        return text.into();
    }
    let mut expanded = String::new();
    for (index, part) in text.split('\t').enumerate() {
        let stop = if index == 0 { 0 } else { 4 - column % 4 };
        expanded.extend(std::iter::repeat_n(' ', stop).chain(part.chars()));
        column += stop + part.width();
    }
    expanded.into()
}

/// The text with every hidden character spelled out, for a command that someone is asked to
/// approve.
pub fn revealed(text: &str) -> String {
    let mut spelled = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\n' && (is_hidden(c) || is_blank(c)) {
            spelled += &format!("⟨{}⟩", c.escape_default());
        } else {
            spelled.push(c);
        }
    }
    spelled
}

/// Whether a character looks like a space, or like nothing, and is neither.
fn is_blank(c: char) -> bool {
    (c.is_whitespace() && c != ' ')
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{115f}'..='\u{1160}' | '\u{180b}'..='\u{180f}')
        || matches!(c, '\u{200c}'..='\u{200d}' | '\u{206a}'..='\u{206f}' | '\u{2800}' | '\u{3164}')
        || matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}')
}

/// The same JSON, with the characters that JSON may leave bare but a terminal obeys written as
/// escapes.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    let is_bare = |c: char| is_hidden(c) && c != '\n';
    if !json.contains(is_bare) {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_bare(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                escaped += &format!("\\u{unit:04x}");
            }
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

pub fn width(text: &str) -> usize {
    text.width()
}

/// The longest start of the text that fits, cut between graphemes.
pub fn start_within(text: &str, cells: usize) -> &str {
    let mut used = 0;
    for (index, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        if used > cells {
            return &text[..index];
        }
    }
    text
}

/// The text, ending in `…` if it had to be cut.
pub fn fit(text: &str, cells: usize) -> Cow<'_, str> {
    if start_within(text, cells).len() == text.len() {
        text.into()
    } else if cells == 0 {
        "".into()
    } else {
        format!("{}…", start_within(text, cells - 1).trim_end()).into()
    }
}

/// The text, starting with `…` if it had to be cut. The end of a path says most.
pub fn fit_end(text: &str, cells: usize) -> String {
    let reversed = |text: &str| text.graphemes(true).rev().collect::<String>();
    reversed(&fit(&reversed(text), cells))
}

/// The text cut or padded to exactly this width.
pub fn pad(text: &str, cells: usize) -> String {
    let text = fit(text, cells);
    format!("{text}{}", " ".repeat(cells.saturating_sub(text.width())))
}

/// Rows of cleaned cells, lined up. The first `left` columns are aligned left, and the rest right.
pub fn columns(rows: &[Vec<String>], left: usize) -> Vec<String> {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| line(cell)).collect()).collect();
    let widest = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max()
    };
    let widths: Vec<usize> = (0..).map_while(widest).collect();
    let align = |(column, cell): (usize, &String)| {
        let padding = " ".repeat(widths[column] - cell.width());
        if column < left { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
    };
    let mut lines = Vec::new();
    for row in &rows {
        let cells: Vec<String> = row.iter().enumerate().map(align).collect();
        lines.push(cells.join("  ").trim_end().to_owned());
    }
    lines
}

/// Where the first row of a wrapped line ends: after a space if there is one, and never at the very
/// start.
pub fn wrap_point(line: &str, cells: usize) -> usize {
    let row = start_within(line, cells);
    if row.len() == line.len() {
        return row.len();
    }
    let after_space = row.rfind(' ').map(|space| space + 1).filter(|&end| end > row.len() / 2);
    after_space.unwrap_or(row.len()).max(line.graphemes(true).next().map_or(0, str::len))
}

pub fn wrap(mut line: &str, cells: usize) -> Vec<&str> {
    let mut rows = Vec::new();
    loop {
        let (row, rest) = line.split_at(wrap_point(line, cells));
        rows.push(row);
        line = rest;
        if line.is_empty() {
            return rows;
        }
    }
}

/// A path with the home folder as `~`.
pub fn shorten_path(path: &str, home: Option<&str>) -> String {
    match home.and_then(|home| path.strip_prefix(home)) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("~{rest}"),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escape_codes_leave_nothing_behind() {
        let hostile =
            "\x1b[31mred\x1b[0m \x1b]0;title\x07\x1b]52;c;AAAA\x1b\\ok\u{202e}\u{9b}\x08 \x1b[2J";
        assert_eq!(line(hostile), "red ok");
    }

    #[test]
    fn a_progress_bar_keeps_its_last_state_and_tabs_line_up() {
        assert_eq!(block("10%\r50%\r100%\r\na\tbc\td"), "100%\na   bc  d");
    }

    #[test]
    fn a_command_for_approval_hides_nothing() {
        assert_eq!(revealed("ls\r rm\u{202e}\x1b[2K"), "ls⟨\\r⟩ rm⟨\\u{202e}⟩⟨\\u{1b}⟩[2K");
    }

    #[test]
    fn wide_characters_are_cut_whole() {
        assert_eq!((fit("请修复测试", 6), fit("👨‍👩‍👧 family", 3)), ("请修…".into(), "👨‍👩‍👧…".into()));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn cleaned_text_is_inert_and_wraps_without_loss(
            text in "(.|\x1b|\\[|\r|\n|\t){0,60}",
            cells in 1..20usize,
        ) {
            prop_assert!(!line(&text).contains(char::is_control));
            prop_assert!(!block(&text).contains(|c: char| c.is_control() && c != '\n'));
            prop_assert_eq!(wrap(&line(&text), cells).concat(), line(&text));
        }
    }
}
