//! The session bar: a tab for each session that matters now, and how data is arriving.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::control::Hooks;
use spanwatch_model::{Key, Session};
use spanwatch_report::{figures, label, text};

use crate::{Context, paint};

/// One for each of the keys 1 to 9.
pub const MOST_TABS: usize = 9;

/// The first of these that fits is used.
const TAB_SIZES: [TabSize; 4] = [
    TabSize { name_width: 24, spells_state: true },
    TabSize { name_width: 16, spells_state: false },
    TabSize { name_width: 8, spells_state: false },
    TabSize { name_width: 3, spells_state: false },
];

#[derive(Default)]
pub struct SessionBar {
    tabs: Vec<Tab>,
    sources: Line<'static>,
    area: Rect,
}

struct Tab {
    session: Key,
    line: Line<'static>,
}

#[derive(Clone, Copy)]
struct TabSize {
    name_width: usize,
    spells_state: bool,
}

impl SessionBar {
    /// The session whose tab is in a column.
    pub fn at(&self, x: u16) -> Option<Key> {
        let mut end = self.area.x;
        for tab in &self.tabs {
            end += tab.line.width() as u16;
            if x < end {
                return Some(tab.session);
            }
        }
        None
    }

    pub fn update(&mut self, sessions: &[&Arc<Session>], cx: &Context<'_>, area: Rect) {
        self.area = area;
        self.sources = sources(cx, area.width);
        let room = usize::from(area.width).saturating_sub(self.sources.width() + 1);
        for size in TAB_SIZES {
            self.tabs.clear();
            for (index, session) in sessions.iter().enumerate() {
                self.tabs.push(Tab::new(index + 1, session, size, cx));
            }
            if self.tabs.iter().map(|tab| tab.line.width()).sum::<usize>() <= room {
                break;
            }
        }
    }

    pub fn draw(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let tabs = if self.tabs.is_empty() {
            Line::styled(" spanwatch", cx.theme.strong)
        } else {
            self.tabs.iter().flat_map(|tab| tab.line.clone()).collect()
        };
        paint::put_apart(tabs, self.sources.clone(), self.area, buffer);
    }
}

impl Tab {
    fn new(number: usize, session: &Arc<Session>, size: TabSize, cx: &Context<'_>) -> Tab {
        let theme = cx.theme;
        // The session on screen may be rewound, and its tab goes back in time with it.
        let (shown, name_style) = match cx.session {
            Some(shown) if shown.key() == session.key() => (shown, theme.strong.underlined()),
            _ => (session, Style::new()),
        };
        let name = text::fit(&label::session(shown), size.name_width).into_owned();
        let mark = if cx.control.cannot_stop(session) { " ‖✗" } else { "" };
        let (glyph, word, state_style) = theme.session_state(shown);
        let state =
            if size.spells_state { format!(" {glyph} {word}  ") } else { format!(" {glyph} ") };
        let line = Line::from(vec![
            Span::styled(format!(" {number} "), theme.muted),
            Span::styled(name, name_style),
            Span::styled(mark, theme.error),
            Span::styled(state, state_style),
        ]);
        Tab { session: session.key(), line }
    }
}

fn sources(cx: &Context<'_>, width: u16) -> Line<'static> {
    let (intake, control, theme) = (&cx.snapshot.intake, cx.control, cx.theme);
    let mut parts = Vec::new();
    if let Some((read, all)) = intake.loading {
        parts.push(Span::styled(format!("loading {}%", read * 100 / all.max(1)), theme.running));
    }
    if width >= 80 {
        parts.extend(lights(cx));
    }
    if control.hooks == Hooks::Unavailable {
        parts.push(Span::styled("hooks ✗", theme.error));
    }
    if cx.session.is_some_and(|session| control.paused.contains(&session.id())) {
        parts.push(Span::styled("‖ stepping", theme.waiting));
    } else if !control.breakpoints.is_empty() {
        let count = figures::plural(control.breakpoints.len() as u64, "breakpoint");
        parts.push(Span::styled(format!("‖ {count}"), theme.waiting));
    }
    // Tabs are marked too, but not every session has one.
    let unstoppable =
        cx.snapshot.sessions.iter().filter(|session| control.cannot_stop(session)).count();
    if unstoppable > 0 {
        parts.push(Span::styled(format!("cannot stop {unstoppable}"), theme.error));
    }
    let skipped = intake.damaged_records();
    if skipped > 0 {
        parts.push(Span::styled(format!("skipped {skipped}"), theme.error));
    }
    let gaps = cx.session.map_or(0, |session| session.closable_gaps());
    if gaps > 0 {
        parts.push(Span::styled(format!("◌ gaps {gaps}"), theme.gap));
    }
    let mut line = Line::from(paint::joined(parts.into_iter().map(Some), "  ".into()));
    line.push_span(" ");
    line
}

/// One for each source that is open, lit once something has come from it.
fn lights(cx: &Context<'_>) -> Vec<Span<'static>> {
    let (intake, hooks) = (&cx.snapshot.intake, cx.control.hooks);
    let light = |name: &str, is_lit: bool| {
        let (glyph, style) = if is_lit { ("●", cx.theme.ok) } else { ("○", cx.theme.muted) };
        Span::styled(format!("{name} {glyph}"), style)
    };
    let mut lights = Vec::new();
    if !intake.listening.is_empty() {
        lights.push(light("otlp", !intake.signals.is_empty()));
    }
    if !intake.watched.is_empty() {
        lights.push(light("files", intake.files > 0 || !intake.listings.is_empty()));
    }
    if !matches!(hooks, Hooks::Off | Hooks::Unavailable) {
        lights.push(light("hooks", hooks == Hooks::Heard));
    }
    lights
}
