//! Syntax highlighting in the theme's own roles, so that it suits any palette.

use std::sync::LazyLock;

use ratatui::style::Style;
use ratatui::text::Span;
use two_face::re_exports::syntect::easy::ScopeRegionIterator;
use two_face::re_exports::syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::Theme;

/// About a tenth of a second's work. The rest of a longer text stays plain.
const MOST_LINES: usize = 2000;
/// Some grammars take seconds over a minified line.
const LONGEST_LINE: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

type Role = fn(&Theme) -> Style;

/// The first that fits a scope wins.
static ROLES: LazyLock<Vec<(Scope, Role)>> = LazyLock::new(|| {
    let roles: [(&str, Role); 13] = [
        ("comment", |theme| theme.comment),
        ("meta.mapping.key", |theme| theme.name),
        ("string", |theme| theme.string),
        ("constant", |theme| theme.number),
        ("keyword.operator", |_| Style::new()),
        ("keyword", |theme| theme.keyword),
        ("storage", |theme| theme.keyword),
        ("entity.name", |theme| theme.name),
        ("support.function", |theme| theme.name),
        ("variable.function", |theme| theme.name),
        ("markup.inserted", |theme| theme.added),
        ("markup.deleted", |theme| theme.removed),
        ("markup.heading", |theme| theme.heading),
    ];
    roles.into_iter().filter_map(|(scope, role)| Some((Scope::new(scope).ok()?, role))).collect()
});

pub struct Highlighter {
    parser: ParseState,
    scopes: ScopeStack,
    lines: usize,
}

impl Highlighter {
    pub fn new(language: &str) -> Option<Highlighter> {
        if language.is_empty() {
            return None;
        }
        let syntax = SYNTAXES.find_syntax_by_token(language)?;
        Some(Highlighter { parser: ParseState::new(syntax), scopes: ScopeStack::new(), lines: 0 })
    }

    pub fn line(&mut self, line: &str, theme: &Theme) -> Option<Vec<Span<'static>>> {
        self.lines += 1;
        if self.lines > MOST_LINES || line.len() > LONGEST_LINE {
            return None;
        }
        let changes = self.parser.parse_line(line, &SYNTAXES).ok()?;
        let mut spans = Vec::new();
        for (part, change) in ScopeRegionIterator::new(&changes, line) {
            self.scopes.apply(change).ok()?;
            if part.is_empty() {
                continue;
            }
            let role = ROLES.iter().find(|(wanted, _)| {
                self.scopes.as_slice().iter().any(|scope| wanted.is_prefix_of(*scope))
            });
            let style = role.map_or(Style::new(), |(_, role)| role(theme));
            spans.push(Span::styled(part.to_owned(), style));
        }
        Some(spans)
    }
}
