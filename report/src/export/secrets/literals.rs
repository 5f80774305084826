//! Where a value ends, in text whose language is not known. Each function looks at the start of its
//! text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// What is between the quotes of a string. One that was cut short ends with its first word.
pub fn quoted(text: &str) -> Option<Range<usize>> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[bfruL@]?("""|'''|["'`])"#));
    let opening = OPENING.captures(text)?.get(1)?;
    let start = opening.end();
    let mut is_escaped = false;
    for (at, c) in text[start..].char_indices() {
        // A double quote before a comma or a brace ends a JSON string that this one stands in.
        let leaves_json = c == '"' && text[start + at + 1..].starts_with([',', '}']);
        if !is_escaped && text[start + at..].starts_with(opening.as_str()) {
            return Some(start..start + at);
        }
        if c == '\n' || leaves_json && !is_escaped {
            break;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    Some(start..start + word(&text[start..]).len())
}

/// The string in `SecretStr("…")` or `Some(String::from("…"))`.
pub fn first_argument(text: &str) -> Option<Range<usize>> {
    static CALLS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:new |\[\])?(?:[A-Za-z0-9_.:]+\()+(?:default=)?"));
    let start = CALLS.find(text)?.end();
    let argument = quoted(&text[start..])?;
    Some(start + argument.start..start + argument.end)
}

/// A value without quotes, up to a space, the next `name=`, or the end of the string that it stands
/// in.
pub fn word(text: &str) -> &str {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"[\s\p{Cc}，。]|\\[nrtu"'\\]|["'`](?:[^A-Za-z0-9]|$)|</|&&|[&;,][A-Za-z_][A-Za-z_.-]*(?: [A-Za-z]+)?=[^=\s]"#,
        )
    });
    let word = &text[..NEXT.find(text).map_or(text.len(), |next| next.start())];
    word.trim_end_matches([',', ';', '.', ')', ']', '}', '\\'])
}

/// The value of a URL's parameter, or a JSON value that is no string.
pub fn member(text: &str) -> &str {
    word(text).split(['&', '#', ',', '}', ']', ')', '>']).next().unwrap_or_default()
}

/// The rest of the line, up to a comment or the end of the string that it stands in.
pub fn line(text: &str) -> &str {
    static END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\p{Cc}|\\[nrtu"\\]| +(?:#|//) |["'`](?:[^A-Za-z0-9]|$)"#));
    text[..END.find(text).map_or(text.len(), |end| end.start())].trim_end()
}

/// The text of an XML element, or nothing if it has elements or lines in it.
pub fn element_text(text: &str) -> &str {
    let Some((content, _)) = text.split_once("</") else { return "" };
    let content = content.trim_end().trim_end_matches("]]>");
    if content.contains(['<', '\n']) { "" } else { content }
}

/// Whether a YAML value is on the lines below.
pub fn opens_block(text: &str) -> bool {
    text.trim_start_matches(['|', '>', '-', '+', ' ']).starts_with(['\n', '\r'])
}

/// The content of the following lines, for as long as they are indented further than this.
pub fn indented_lines(text: &str, indent: usize) -> Vec<Range<usize>> {
    static MARGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?: *[0-9]+[→\t]|\+)?[ \t]*"));
    let mut lines = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let margin = MARGIN.find(line).map_or("", |margin| margin.as_str());
        if start > 0 {
            let is_item = line[margin.len()..].starts_with("- ");
            if margin.chars().count() + usize::from(is_item) <= indent {
                break;
            }
            lines.push(start + margin.len()..start + line.trim_end().len().max(margin.len()));
        }
        start += line.len();
    }
    lines
}

pub struct Item<'a> {
    /// The name of the member whose value it is. None in a list.
    pub member: Option<&'a str>,
    pub range: Range<usize>,
}

/// The strings in a list, a tuple or an object, at any depth, that are not members' names.
pub fn strings_in_collection(text: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let mut depth = 0;
    let mut at = 0;
    while let Some(distance) = text[at..].find(|c| "{[()]}".contains(c) || QUOTES.contains(&c)) {
        at += distance;
        if let Some(string) = quoted(&text[at..]) {
            let range = at + string.start..at + string.end;
            let member = text[..at].trim_end().strip_suffix([':', '=']).map(last_name);
            at = text.ceil_char_boundary(range.end + 1);
            if !text[at..].trim_start().starts_with(':') {
                items.push(Item { member, range });
            }
            continue;
        }
        depth += if text[at..].starts_with(['{', '[', '(']) { 1 } else { -1 };
        if depth == 0 {
            break;
        }
        at += 1;
    }
    items
}

fn last_name(text: &str) -> &str {
    let text = text.trim_end().trim_end_matches(QUOTES);
    text.rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default()
}
