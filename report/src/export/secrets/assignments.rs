//! Secrets that are known by the name that they are given to.

use std::ops::Range;

use super::links::Link;
use super::names::Meaning;
use super::values::Syntax;
use super::{Secret, headers, literals, names, randomness, values};

/// How far from a name its value is looked for. The limit keeps the work linear.
const REACH: usize = 1024;
/// The same for cookies and YAML blocks, which can hold many secrets. Servers take no longer
/// headers.
const LONG_REACH: usize = 16 * 1024;
const LONGEST_NAME: usize = 100;

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets: Vec<Secret> = Vec::new();
    let mut from = 0;
    let mut cookies_end = 0;
    while let Some(keyword) = names::KEYWORD.find_at(text, from) {
        let range = name_around(text, from, keyword.range());
        from = range.end;
        let Some(name) = Name::new(text, range) else { continue };
        if name.meaning == Meaning::Cookie {
            // A line of cookies is read once, even if the word comes again in it.
            if name.end < cookies_end {
                continue;
            }
            let line = literals::line(name.near(name.end));
            if line.len() > REACH {
                cookies_end = name.end + line.len();
            }
        }
        let found = name.secrets();
        // A long secret is not searched again. The members of a collection are, since they have
        // names of their own.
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
        let near =
            &text[text.floor_char_boundary(range.start.saturating_sub(LONGEST_NAME))..range.start];
        let before = near.rsplit(['\n', '\r']).next().unwrap_or_default();
        // After a backslash, the first letter is an escape's. Such a name is seen again once that
        // is decoded.
        let follows_escape = before.ends_with('\\') && name.starts_with(['n', 'r', 't', 'u']);
        if name.len() > LONGEST_NAME || name.ends_with('.') || follows_escape {
            return None;
        }
        let meaning = match names::meaning(name)? {
            Meaning::BareKey if before.ends_with(['?', '&']) => Meaning::Possible,
            // Prose writes `API key` as two words.
            Meaning::BareKey => {
                let previous =
                    before.strip_suffix(' ').and_then(|before| before.rsplit([' ', '*']).next());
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
        let is_tag = self.before.ends_with(['<', ':']);
        let Some((link, length)) = Link::at_start_of(self.near(self.end), is_tag) else {
            return Vec::new();
        };
        let start = self.end + length;
        let rest = self.near(start);
        if link.assigns()
            && rest.starts_with(['{', '[', '('])
            && !values::is_placeholder(literals::word(rest))
        {
            let members = self.in_collection(start);
            // A generated password can start with a bracket too.
            if !members.is_empty() || literals::line(rest).contains(['"', '\'', ' ']) {
                return members;
            }
        }
        if matches!(link, Link::Colon | Link::ValueMember) && literals::opens_block(rest) {
            return self.in_block(start);
        }
        if let Some(quoted) = literals::quoted(rest) {
            return self.judge(start + quoted.start..start + quoted.end, self.quoted_syntax(link));
        }
        if link.assigns()
            && let Some(argument) = literals::first_argument(rest)
        {
            return self.judge(start + argument.start..start + argument.end, Syntax::Nearby);
        }
        if link == Link::Element || (link == Link::ValueMember && self.text[..start].ends_with('>'))
        {
            return self.judge(start..start + literals::element_text(rest).len(), Syntax::Literal);
        }
        self.without_quotes(start, link)
    }

    fn quoted_syntax(&self, link: Link) -> Syntax {
        let is_first_argument = self.before.trim_end_matches(['"', '\'']).ends_with('(');
        match link {
            Link::NextArgument if self.is_flag() || self.is_header() => Syntax::Literal,
            Link::NextArgument if self.is_variable() && is_first_argument => Syntax::Literal,
            Link::Call if self.meaning == Meaning::Password => Syntax::Loose,
            Link::NextArgument | Link::Call => Syntax::Nearby,
            Link::Space if self.is_flag() || self.is_variable() => Syntax::Literal,
            Link::Space if self.meaning != Meaning::Password => Syntax::Nearby,
            Link::Space | Link::Comparison => Syntax::Loose,
            _ => Syntax::Literal,
        }
    }

    fn without_quotes(&self, start: usize, link: Link) -> Vec<Secret> {
        let rest = self.near(start);
        let between = &self.text[self.end..start];
        let line = literals::line(rest);
        let is_left_empty = between.starts_with("= ") && self.is_variable() && line.contains('=');
        let is_path = link == Link::Colon && rest.starts_with(':');
        let is_next_flag = link == Link::Space && rest.starts_with('-');
        if is_left_empty || is_path || is_next_flag {
            return Vec::new();
        }
        if self.is_header() && link.assigns() {
            return self.judge(start..start + line.len(), Syntax::Loose);
        }
        if link == Link::Colon && between.starts_with('"') {
            return self.in_member(start);
        }
        if link == Link::Equals && self.before.ends_with(['?', '&']) {
            // A connection URL often has its password unescaped.
            let value = if self.meaning == Meaning::Password {
                literals::word(rest)
            } else {
                literals::member(rest)
            };
            return self.judge(start..start + value.len(), Syntax::Literal);
        }

        let value = literals::word(rest);
        // In an environment file a dot is part of the value, but `KEY=os.getenv(…)` and
        // `KEY=env.KEY` are code.
        let is_environment = between == "="
            && self.is_variable()
            && !line.contains(['(', '['])
            && !value.contains("env");
        if values::is_expression(value) && !is_environment {
            return Vec::new();
        }
        let is_yaml = link == Link::ValueMember || (link == Link::Colon && self.starts_line());
        if is_yaml && line.contains(' ') {
            let phrase = self.judge(start..start + line.len(), Syntax::Setting);
            if !phrase.is_empty() {
                return phrase;
            }
        }
        let is_setting = line == value && (is_yaml || (between == "=" && self.starts_line()));
        let syntax = match link {
            Link::Equals if between == "=" && (self.is_variable() || self.is_flag()) => {
                Syntax::Literal
            }
            // A connection string.
            Link::Equals if between == "=" && self.before.ends_with(';') => Syntax::Literal,
            Link::Default if between == ":-" => Syntax::Literal,
            Link::Space => return self.after_space(start..start + value.len()),
            _ if !link.assigns() => return Vec::new(),
            _ if is_setting => Syntax::Setting,
            _ => Syntax::Loose,
        };
        self.judge(start..start + value.len(), syntax)
    }

    /// The word after a name, in a Dockerfile, a command, a `.netrc` or a sentence.
    fn after_space(&self, value: Range<usize>) -> Vec<Secret> {
        let between = &self.text[self.end..value.start];
        let previous_word = self.before.split_whitespace().next_back().unwrap_or_default();
        let is_argument = self.is_flag() && between == " " && !values::is_prose(previous_word);
        let is_netrc = self.name == "password"
            && self.before.contains("machine ")
            && self.before.contains(" login ");
        if previous_word == "ENV" {
            self.judge(value, Syntax::Literal)
        } else if is_argument || is_netrc {
            self.judge(value, Syntax::Setting)
        } else if self.meaning == Meaning::Password {
            self.judge(value, Syntax::Loose)
        } else if matches!(self.name, "key" | "tokens") && self.meaning != Meaning::Token {
            Vec::new()
        } else {
            self.judge(value, Syntax::Nearby)
        }
    }

    /// A value without quotes for a name in quotes: a JSON number, or a variable in code.
    fn in_member(&self, start: usize) -> Vec<Secret> {
        let value = literals::member(self.near(start));
        let range = start..start + value.len();
        if value.parse::<f64>().is_err() {
            return if values::is_expression(value) {
                Vec::new()
            } else {
                self.judge(range, Syntax::Nearby)
            };
        }
        if self.meaning == Meaning::Password
            && values::is_secret(value, self.meaning, Syntax::Literal)
        {
            return vec![Secret::json_number(range)];
        }
        Vec::new()
    }

    /// The strings of a list or an object, as in `"secret": {"value": "…"}`.
    fn in_collection(&self, start: usize) -> Vec<Secret> {
        if !self.names_a_secret() {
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

    /// The lines below `name: |`, or a value, a list or a map on lines of its own.
    fn in_block(&self, start: usize) -> Vec<Secret> {
        let is_scalar = self.text[start..].starts_with(['|', '>']);
        let indent = self.before.trim_end_matches(['"', '{']).chars().count();
        let mut secrets = Vec::new();
        for line in literals::indented_lines(self.within(start, LONG_REACH), indent) {
            let mut range = start + line.start..start + line.end;
            let content = &self.text[range.clone()];
            if is_scalar {
                secrets.extend(self.judge(range, Syntax::Literal));
                continue;
            }
            let mut item = content.strip_prefix("- ").unwrap_or(content);
            if let Some((member, value)) = item.split_once(": ") {
                if names::is_about_secret(member) || !self.names_a_secret() {
                    continue;
                }
                item = value;
            }
            range.start += content.len() - item.len();
            if let Some(quoted) =
                literals::quoted(item).filter(|quoted| !item[quoted.end..].contains(':'))
            {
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
        if self.is_spelled_by(value) {
            return Vec::new();
        }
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

    /// `SET_PASSWORD = "SetPassword"` names a constant.
    fn is_spelled_by(&self, value: &str) -> bool {
        randomness::parts(self.name)
            .concat()
            .eq_ignore_ascii_case(&randomness::parts(value).concat())
    }

    fn near(&self, start: usize) -> &'a str {
        self.within(start, if self.meaning == Meaning::Cookie { LONG_REACH } else { REACH })
    }

    fn within(&self, start: usize, reach: usize) -> &'a str {
        &self.text[start..self.text.floor_char_boundary(start + reach)]
    }

    fn names_a_secret(&self) -> bool {
        !matches!(self.meaning, Meaning::Possible | Meaning::BareKey)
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

    /// A line number, a diff's mark and a list's dash do not count, and a string's start is a
    /// line's start.
    fn starts_line(&self) -> bool {
        let before = self.before.trim_end_matches([' ', '-', '+', '#']);
        let is_numbered = before.trim_end_matches(':').ends_with(|c: char| c.is_ascii_digit());
        before.is_empty() || before.ends_with(['\t', '→', '"']) || is_numbered
    }
}
