//! The ways in which configuration, code, headers and command lines give a value to a name.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{self, Meaning};
use super::values::{self, Syntax};
use super::{Secret, headers, literals, pattern};

/// How far from a name its value is looked for. The limit keeps the work linear.
const REACH: usize = 1024;
const LONGEST_NAME: usize = 100;

/// What stands between a name and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Link {
    /// `"name": "PASSWORD", "value": …`, and the same in YAML and XML.
    ValueMember,
    /// `password: str = …` and `password string = …`.
    TypedEquals,
    /// `password == …`.
    Comparison,
    /// `env.PASSWORD || …` and `${PASSWORD:-…}`.
    Default,
    Equals,
    Colon,
    /// `<password>…`.
    Element,
    /// `getenv("PASSWORD", …)`.
    NextArgument,
    /// `--password …`, a table's next cell, and `the password is …`.
    Space,
}

/// The first that matches is the link.
static LINKS: LazyLock<Vec<(Link, Regex)>> = LazyLock::new(|| {
    let links = [
        (Link::ValueMember, r#"["']?[,:]?\s+(?:[0-9]+[→\t] *)?["']?(?i:value)["']? *[:=] *|["'],["'](?i:value)["']:|</(?:key|name)>\s*<(?:string|value)>"#),
        (Link::TypedEquals, r"(?:\??: *(?:&(?:'static )?)?[A-Za-z][0-9A-Za-z_.:]*(?:[\[<][0-9A-Za-z_.:, |&]*[\]>]+)?\??(?: \| [A-Za-z]+)* +| string +|\[[0-9]*\] *)= +"),
        (Link::Comparison, r#"["']?[\])]? *[=!]==? *"#),
        (Link::Default, r#"["']?[\])]? *(?:\|\|=?|\?\?=?| or ) *|:-"#),
        (Link::Equals, r#"["'`]?\]?[ \t]*(?::=|=>|\?=|=|<-)[ \t]*"#),
        (Link::Colon, r#"["'`]?\*{0,2}\]?[ \t]*(?::|：)(?:\*\* )?[ \t]*"#),
        (Link::Element, r"(?: [^<>\n]{0,80})?>\s*(?:<!\[CDATA\[)?"),
        (Link::NextArgument, r#"["'],\s*(?:default *= *)?"#),
        (Link::Space, r"`?[ \t]+(?:(?:is:?|to|\|) +)?"),
    ];
    
    links.into_iter().map(|(link, source)| (link, pattern(&format!("^(?:{source})")))).collect()
});

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets: Vec<Secret> = Vec::new();
    let mut from = 0;
    while let Some(keyword) = names::KEYWORD.find_at(text, from) {
        let range = name_around(text, from, keyword.range());
        from = range.end;
        let Some(name) = Name::new(text, range) else { continue };
        let found = name.secrets();
        // A long secret is not searched again. The members of a collection are, since they have names of their own.
        if let Some(long) = found.iter().find(|secret| secret.range.len() > REACH) {
            from = long.range.end;
        }
        secrets.extend(found);
    }
    secrets
}

fn name_around(text: &str, earliest: usize, keyword: Range<usize>) -> Range<usize> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    let start = earliest + text[earliest..keyword.start].trim_end_matches(is_in_name).len();
    let end = text.len() - text[keyword.end..].trim_start_matches(is_in_name).len();
    start..end
}

/// A name that may hold a secret, where it stands.
struct Name<'a> {
    text: &'a str,
    name: &'a str,
    meaning: Meaning,
    /// The part of its line that comes before it.
    before: &'a str,
    end: usize,
}

impl<'a> Name<'a> {
    fn new(text: &'a str, range: Range<usize>) -> Option<Name<'a>> {
        let name = &text[range.clone()];
        let near = &text[text.floor_char_boundary(range.start.saturating_sub(LONGEST_NAME))..range.start];
        let before = near.rsplit(['\n', '\r']).next().unwrap_or_default();
        // After a backslash, the first letter is an escape's. Such a name is seen again once that is decoded.
        let follows_escape = before.ends_with('\\') && name.starts_with(['n', 'r', 't', 'u']);
        if name.len() > LONGEST_NAME || name.ends_with('.') || follows_escape {
            return None;
        }
        let meaning = match names::meaning(name)? {
            // Prose writes `API key` as two words.
            Meaning::BareKey => {
                let previous = before.strip_suffix(' ').and_then(|before| before.rsplit([' ', '*']).next());
                match names::meaning(&format!("{} key", previous.unwrap_or_default())) {
                    Some(Meaning::Secret) => Meaning::Token,
                    _ => Meaning::BareKey,
                }
            }
            meaning => meaning,
        };
        Some(Name { text, name, meaning, before, end: range.end })
    }

    fn secrets(&self) -> Vec<Secret> {
        let after = self.near(self.end);
        for (link, pattern) in LINKS.iter() {
            let Some(found) = pattern.find(after) else { continue };
            if *link == Link::Element && !self.before.ends_with(['<', ':']) {
                continue;
            }
            return self.secrets_at(self.end + found.end(), *link);
        }
        Vec::new()
    }

    fn secrets_at(&self, start: usize, link: Link) -> Vec<Secret> {
        let rest = self.near(start);
        let is_assigned = matches!(link, Link::Equals | Link::TypedEquals | Link::Colon | Link::ValueMember);
        if is_assigned && rest.starts_with(['{', '[']) && !values::is_placeholder(literals::word(rest)) {
            return self.in_collection(start);
        }
        if matches!(link, Link::Colon | Link::ValueMember) && literals::opens_block(rest) {
            return self.in_block(start);
        }
        if let Some(quoted) = literals::quoted(rest) {
            return self.judge(start + quoted.start..start + quoted.end, self.quoted_syntax(link));
        }
        if let Some(argument) = literals::first_argument(rest).filter(|_| is_assigned) {
            return self.judge(start + argument.start..start + argument.end, Syntax::Nearby);
        }
        if self.text[..start].trim_end().ends_with(['>', '[']) && matches!(link, Link::Element | Link::ValueMember) {
            let Some(length) = rest.find("]]>").into_iter().chain(rest.find("</")).min() else { return Vec::new() };
            let content = rest[..length].trim_end();
            return if content.contains(['<', '\n']) { Vec::new() } else { self.judge(start..start + content.len(), Syntax::Literal) };
        }
        self.without_quotes(start, link)
    }

    fn quoted_syntax(&self, link: Link) -> Syntax {
        match link {
            Link::NextArgument if self.is_flag() => Syntax::Literal,
            Link::NextArgument if self.is_variable() && self.before.trim_end_matches(['"', '\'']).ends_with('(') => Syntax::Literal,
            Link::Space if self.is_flag() || self.is_variable() => Syntax::Literal,
            Link::NextArgument if !self.is_header() => Syntax::Nearby,
            Link::Comparison | Link::Space => Syntax::Loose,
            _ => Syntax::Literal,
        }
    }

    fn without_quotes(&self, start: usize, link: Link) -> Vec<Secret> {
        let rest = self.near(start);
        let between = &self.text[self.end..start];
        let line = literals::line(rest);
        // `NAME= command` gives it no value, and `token::Kind` is a path.
        if between.starts_with("= ") && self.is_variable() && line.contains('=') || rest.starts_with(':') {
            return Vec::new();
        }
        if self.is_header() && matches!(link, Link::Colon | Link::Equals | Link::ValueMember) {
            return self.judge(start..start + line.len(), Syntax::Loose);
        }

        let is_query = self.before.ends_with(['?', '&']) && between == "=";
        let is_json = between.starts_with('"') && link == Link::Colon;
        let value = if is_query || is_json { literals::member(rest) } else { literals::word(rest) };
        let range = start..start + value.len();
        if is_json && value.bytes().all(|byte| byte.is_ascii_digit()) {
            let is_secret = self.meaning == Meaning::Password && values::is_secret(value, self.meaning, Syntax::Literal);
            return if is_secret { vec![Secret::json_number(range)] } else { Vec::new() };
        }
        if values::is_expression(value) && !(between == "=" && self.is_variable() && !line.contains(['(', '[']) && !value.contains("env")) {
            return Vec::new();
        }

        let is_setting = self.starts_line() && (link == Link::Colon || between == "=") || link == Link::ValueMember;
        let is_phrase = is_setting && line.len() > value.len() && line.contains(' ') && !line.contains('=');
        if is_phrase && link != Link::Equals {
            let phrase = self.judge(start..start + line.len(), Syntax::Setting);
            if !phrase.is_empty() {
                return phrase;
            }
        }
        let syntax = match link {
            Link::Equals if between == "=" && (self.is_variable() || self.is_flag() || is_query) => Syntax::Literal,
            Link::Equals if between == "=" && self.before.ends_with(';') => Syntax::Literal,
            Link::Default if between == ":-" => Syntax::Literal,
            Link::Space if self.before.ends_with("ENV ") => Syntax::Literal,
            Link::Space if self.is_flag() || self.before.contains("login ") && self.before.contains("machine ") => Syntax::Setting,
            Link::Space if self.meaning == Meaning::BareKey => return Vec::new(),
            Link::Space if self.meaning == Meaning::Password && !between.contains("to") => Syntax::Loose,
            Link::Space => Syntax::Nearby,
            Link::Comparison | Link::Default | Link::NextArgument | Link::Element => return Vec::new(),
            _ if is_setting && line == value => Syntax::Setting,
            _ => Syntax::Loose,
        };
        if link == Link::Space && value.starts_with('-') {
            return Vec::new();
        }
        self.judge(range, syntax)
    }

    /// The strings of a list or an object, as in `"secret": {"value": "…"}`.
    fn in_collection(&self, start: usize) -> Vec<Secret> {
        if matches!(self.meaning, Meaning::Possible | Meaning::BareKey) {
            return Vec::new();
        }
        let mut secrets = Vec::new();
        for item in literals::strings_in_collection(self.near(start)) {
            let range = start + item.range.start..start + item.range.end;
            match item.member {
                None | Some("value") => secrets.extend(self.judge(range, Syntax::Loose)),
                Some(member) if names::is_about_secret(member) => {}
                Some(_) => secrets.extend(self.judge(range, Syntax::Nearby)),
            }
        }
        secrets
    }

    /// The lines below `name: |`, or a value or a list on lines of its own.
    fn in_block(&self, start: usize) -> Vec<Secret> {
        let is_scalar = self.text[start..].starts_with(['|', '>']);
        let indent = self.before.chars().count();
        let mut secrets = Vec::new();
        for line in literals::indented_lines(self.near(start), indent) {
            let mut range = start + line.start..start + line.end;
            let content = &self.text[range.clone()];
            if is_scalar {
                secrets.extend(self.judge(range, Syntax::Literal));
                continue;
            }
            let item = content.strip_prefix("- ").unwrap_or(content);
            range.start += content.len() - item.len();
            if let Some(quoted) = literals::quoted(item).filter(|quoted| !item[quoted.end..].contains(':')) {
                range = range.start + quoted.start..range.start + quoted.end;
            } else if item.contains([' ', ':', '(']) {
                break;
            }
            secrets.extend(self.judge(range, Syntax::Nearby));
        }
        secrets
    }

    fn judge(&self, range: Range<usize>, syntax: Syntax) -> Vec<Secret> {
        let value = &self.text[range.clone()];
        let parts = match self.meaning {
            Meaning::Cookie => headers::cookies(value, syntax),
            _ => Vec::from_iter(headers::credentials(value, self.meaning, syntax)),
        };
        let mut secrets = Vec::new();
        for part in parts {
            let mut end = range.start + part.end;
            // A long value goes on beyond what was looked at.
            if value.len() > REACH / 2 {
                end += literals::word(&self.text[end..]).len();
            }
            secrets.push(Secret::at(range.start + part.start..end));
        }
        secrets
    }

    fn near(&self, start: usize) -> &'a str {
        &self.text[start..self.text.floor_char_boundary(start + REACH)]
    }

    fn is_flag(&self) -> bool {
        self.name.starts_with('-')
    }

    fn is_variable(&self) -> bool {
        names::is_upper_case(self.name)
    }

    fn is_header(&self) -> bool {
        matches!(self.meaning, Meaning::Authorization | Meaning::Cookie)
    }

    /// A line number, a diff's mark and a list's dash do not count, and a string's start is a line's start.
    fn starts_line(&self) -> bool {
        let before = self.before.trim_end_matches([' ', '-', '+', '#']);
        let is_numbered = before.trim_end_matches(':').ends_with(|c: char| c.is_ascii_digit());
        before.is_empty() || before.ends_with(['\t', '→', '"']) || is_numbered
    }
}
