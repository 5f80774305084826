//! The keys that matter now, by their current bindings.

use ratatui::text::{Line, Span};

use crate::Context;
use crate::keymap::Action;

pub type Hints = Vec<(Action, &'static str)>;

/// Nothing for an action that has no key.
pub fn hint(action: Action, words: &'static str, cx: &Context<'_>) -> Vec<Span<'static>> {
    let key = keys(action, cx);
    if key.is_empty() {
        return Vec::new();
    }
    vec![
        Span::styled(format!(" {key}"), cx.theme.key),
        Span::styled(format!(" {words} "), cx.theme.muted),
    ]
}

/// An action's key, with that of its opposite if the two go together.
pub fn keys(action: Action, cx: &Context<'_>) -> String {
    let keymap = &cx.settings.keymap;
    let opposite = match action {
        Action::Up => Action::Down,
        Action::StepBack => Action::StepForward,
        Action::Slower => Action::Faster,
        Action::PreviousTurn => Action::NextTurn,
        _ => return keymap.key(action),
    };
    keymap.key(action) + &keymap.key(opposite)
}

/// As many of the hints as fit. The last one is always kept.
pub fn hints(hints: &[(Action, &'static str)], cells: usize, cx: &Context<'_>) -> Line<'static> {
    let mut all: Vec<Line<'static>> =
        hints.iter().map(|&(action, words)| hint(action, words, cx).into()).collect();
    while all.len() > 1 && all.iter().map(Line::width).sum::<usize>() > cells {
        all.remove(all.len() - 2);
    }
    all.into_iter().flatten().collect()
}
