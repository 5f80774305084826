//! The keys that matter now, by their current bindings.

use ratatui::text::{Line, Span};

use crate::Context;
use crate::keymap::Action;

pub type Hints = Vec<(Action, &'static str)>;

/// Nothing for an action that has no key.
pub fn hint(action: Action, words: &'static str, cx: &Context<'_>) -> Vec<Span<'static>> {
    let keymap = &cx.settings.keymap;
    let key = match action {
        Action::Up => keymap.key(Action::Up) + &keymap.key(Action::Down),
        Action::StepBack => keymap.key(Action::StepBack) + &keymap.key(Action::StepForward),
        Action::Slower => keymap.key(Action::Slower) + &keymap.key(Action::Faster),
        action => keymap.key(action),
    };
    if key.is_empty() {
        return Vec::new();
    }
    vec![
        Span::styled(format!(" {key}"), cx.theme.key),
        Span::styled(format!(" {words} "), cx.theme.muted),
    ]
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
