//! The ways in which configuration, code, headers and command lines join a name to its value.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// What stands between a name and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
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
    /// `setPassword(…)`.
    Call,
    /// `--password …`, a table's next cell, and `the password is …`.
    Space,
}

/// The first that matches is the link.
static LINKS: LazyLock<Vec<(Link, Regex)>> = LazyLock::new(|| {
    let links = [
        (
            Link::ValueMember,
            r#"["']?[,:]?\s+(?:[0-9]+[→\t] *)?["']?(?i:value)["']? *[:=] *|["'] content=|["'],["'](?i:value)["']:|</(?:key|name)>\s*<(?:string|value)>"#,
        ),
        (
            Link::TypedEquals,
            r"(?:\??: *(?:&(?:'static )?)?[A-Za-z][0-9A-Za-z_.:]*(?:[\[<][0-9A-Za-z_.:, |&]*[\]>]+)?\??(?: \| [A-Za-z]+)* +| string +|\[[0-9]*\] *)= +",
        ),
        (Link::Comparison, r#"["']?[\])]? *[=!]==? *"#),
        (
            Link::Default,
            r#"["']?[\])]? *(?:\|\|=?|\?\?=?| or |\.unwrap_or\(|\{\s+(?:default *=)?) *|:-"#,
        ),
        (Link::Equals, r#"["'`]?\]?[ \t]*(?::=|=>|\?=|=|<-)[ \t]*"#),
        (Link::Colon, r#"["'`]?\*{0,2}\]?[ \t]*(?::|：)(?:\*\* )?[ \t]*"#),
        (Link::Element, r"(?: [^<>\n]{0,80})?>\s*(?:<!\[CDATA\[)?"),
        (Link::NextArgument, r#"["'],\s*(?:default *= *)?"#),
        (Link::Call, r"\("),
        (Link::Space, r"`?[ \t]+(?:(?:is:?|to|\||--body|--value) +)?"),
    ];

    links.into_iter().map(|(link, source)| (link, pattern(&format!("^(?:{source})")))).collect()
});

impl Link {
    /// The link at the start of a text, and its length. Only a name that opens a tag can be an
    /// element.
    pub fn at_start_of(text: &str, is_tag: bool) -> Option<(Link, usize)> {
        for (link, pattern) in LINKS.iter() {
            if *link == Link::Element && !is_tag {
                continue;
            }
            if let Some(found) = pattern.find(text) {
                return Some((*link, found.end()));
            }
        }
        None
    }

    pub fn assigns(self) -> bool {
        matches!(self, Link::Equals | Link::TypedEquals | Link::Colon | Link::ValueMember)
    }
}
