//! The session bar: a tab for each session that matters now, and how data is arriving.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::control::Hooks;
use spanwatch_model::{Key, Session, State};
use spanwatch_report::{figures, label, text};

use crate::{Context, paint};

/// The first of these that fits is used.
const FITS: [Fit; 9] = [
    Fit { name: 48, other_names: 32, sources: Sources::All },
    Fit { name: 32, other_names: 32, sources: Sources::All },
    Fit { name: 22, other_names: 22, sources: Sources::All },
    Fit { name: 22, other_names: 22, sources: Sources::Notices },
    Fit { name: 16, other_names: 16, sources: Sources::Notices },
    Fit { name: 16, other_names: 9, sources: Sources::Notices },
    Fit { name: 16, other_names: 0, sources: Sources::Notices },
    Fit { name: 0, other_names: 0, sources: Sources::Notices },
    Fit { name: 0, other_names: 0, sources: Sources::None },
];

#[derive(Default)]
pub struct SessionBar {
    tabs: Vec<Tab>,
    sources: Line<'static>,
    area: Rect,
}

struct Tab {
    session: Key,
    /// It is on screen or it waits, and so stays on the bar.
    is_vital: bool,
    line: Line<'static>,
}

#[derive(Clone, Copy)]
struct Fit {
    /// The cells for the title of the session on screen, or of one that waits.
    name: usize,
    other_names: usize,
    sources: Sources,
}

#[derive(Clone, Copy, PartialEq)]
enum Sources {
    All,
    /// Without the lights.
    Notices,
    None,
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

    pub fn update(&mut self, sessions: &[Arc<Session>], cx: &Context<'_>, area: Rect) {
        self.area = area;
        for fit in FITS {
            self.sources = sources(fit.sources, cx);
            self.tabs = sessions.iter().map(|session| Tab::new(session, fit, cx)).collect();
            if self.fits() {
                return;
            }
        }
        while !self.fits()
            && let Some(last) = self.tabs.iter().rposition(|tab| !tab.is_vital)
        {
            self.tabs.remove(last);
        }
    }

    fn fits(&self) -> bool {
        let tabs: usize = self.tabs.iter().map(|tab| tab.line.width()).sum();
        tabs + self.sources.width() < usize::from(self.area.width)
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
    fn new(session: &Session, fit: Fit, cx: &Context<'_>) -> Tab {
        let theme = cx.theme;
        let is_on_screen = cx.session.is_some_and(|shown| shown.key() == session.key());
        let is_vital = is_on_screen || session.state == State::Waiting;
        let style = if is_on_screen { theme.strong.underlined() } else { Style::new() };
        let (glyph, _, state_style) = theme.session_state(session);
        let cells = if is_vital { fit.name } else { fit.other_names };

        let mut line = Line::from(" ");
        if let Some(number) = cx.tabs.number(session) {
            let number_style = if cells == 0 && is_on_screen { style } else { theme.muted };
            line.extend([Span::styled(number.to_string(), number_style), " ".into()]);
        }
        line.push_span(Span::styled(glyph, state_style));
        if cells > 0 {
            let name = text::fit(&label::session(session), cells).into_owned();
            line.extend([" ".into(), Span::styled(name, style)]);
        }
        if cx.tabs.is_unseen(session) {
            line.push_span(Span::styled(" •", state_style.patch(theme.strong)));
        }
        if cx.control.cannot_stop(session) {
            line.push_span(Span::styled(" ‖✗", theme.error));
        }
        line.push_span(if fit.other_names >= 16 { "  " } else { " " });
        Tab { session: session.key(), is_vital, line }
    }
}

fn sources(shown: Sources, cx: &Context<'_>) -> Line<'static> {
    if shown == Sources::None {
        return Line::default();
    }
    let (intake, control, theme) = (&cx.snapshot.intake, cx.control, cx.theme);
    let mut parts = Vec::new();
    if let Some((read, all)) = intake.loading {
        parts.push(Span::styled(format!("loading {}%", read * 100 / all.max(1)), theme.running));
    }
    if shown == Sources::All {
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
