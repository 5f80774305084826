//! What waits for a person in any session, longest first, and then what this session's user has
//! answered.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::control::Hooks;
use spanwatch_model::{Channel, NodeRef, Note, Session, State, WaitReason};
use spanwatch_report::{figures, label};

use super::footer;
use crate::keymap::Action;
use crate::{Context, Theme, paint, styles};

/// How far back the answered ones go.
const MOST_ANSWERED: usize = 200;

#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub session: &'a Arc<Session>,
    pub wait: NodeRef<'a>,
}

/// Whose pending prompts are listed.
#[derive(Clone, Copy)]
pub enum Scope {
    AllSessions,
    /// For a rewound session, since the others' prompts are in its future.
    ShownSession,
}

#[derive(Default)]
pub struct PromptsPane {
    /// Inside the border.
    area: Rect,
    top: usize,
    selected: Option<usize>,
}

impl PromptsPane {
    /// The index of the prompt on a row of the screen.
    pub fn at(&self, y: u16) -> Option<usize> {
        Some(self.top + paint::row_at(self.area, y)?)
    }

    pub fn update(&mut self, prompts: &[Prompt<'_>], selected: Option<usize>, area: Rect) {
        self.area = if prompts.is_empty() { Rect::ZERO } else { paint::inside(area) };
        self.selected = selected;
        self.top =
            selected.map_or(0, |selected| (selected + 1).saturating_sub(self.area.height.into()));
    }

    pub fn draw(
        &self,
        prompts: &[Prompt<'_>],
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let theme = cx.theme;
        if prompts.is_empty() {
            let line = vec![
                Span::styled("  prompts ", if focused { theme.focus } else { theme.muted }),
                Span::styled("· nothing is waiting for you", theme.muted),
            ];
            return paint::put(line.into(), area, buffer);
        }
        let more = prompts.len().saturating_sub(self.area.height.into());
        let note = if more > 0 { format!("{more} more") } else { String::new() };
        let pending = count_pending(prompts);
        if pending > 0 {
            let title = format!("prompts ({pending} waiting)");
            let alerting =
                Theme { border: theme.waiting, muted: theme.waiting.patch(theme.strong), ..*theme };
            paint::frame(&title, &note, focused, &alerting, area, buffer);
        } else {
            paint::frame("prompts", &note, focused, theme, area, buffer);
        }
        for (index, row) in (self.top..prompts.len()).zip(self.area.rows()) {
            let prompt = prompts[index];
            let is_selected = self.selected == Some(index);
            let mut hints = where_to_answer(prompt, row.width, cx);
            if index == 0 && prompt.wait.is_open() && !is_selected {
                hints.extend(footer::hint(Action::Waiting, "show", cx));
            }
            paint::put_apart(line(prompt, cx), hints, row, buffer);
            if is_selected && focused {
                paint::select(true, theme, row, buffer);
            }
        }
    }
}

pub fn list<'a>(cx: &Context<'a>, scope: Scope) -> Vec<Prompt<'a>> {
    let mut prompts = Vec::new();
    let mut add_pending = |session: &'a Arc<Session>| {
        prompts.extend(session.pending_prompts().map(|wait| Prompt { session, wait }));
    };
    match scope {
        Scope::ShownSession => {
            if let Some(session) = cx.session {
                add_pending(session);
            }
        }
        Scope::AllSessions => {
            for session in &cx.snapshot.sessions {
                if session.state == State::Waiting {
                    add_pending(session);
                }
            }
        }
    }
    prompts.sort_by_key(|prompt| prompt.wait.start());
    if let Some(session) = cx.session {
        prompts.extend(answered(session).map(|wait| Prompt { session, wait }));
    }
    prompts
}

/// The latest first.
fn answered(session: &Session) -> impl Iterator<Item = NodeRef<'_>> {
    let turns = session.turns.iter().rev().filter(|turn| turn.totals().human_prompts > 0);
    turns
        .flat_map(|turn| turn.nodes().rev())
        .filter(|wait| wait.human_prompt().is_some() && !wait.is_open() && !wait.is_copy())
        .take((session.totals.human_prompts as usize).min(MOST_ANSWERED))
}

pub fn count_pending(prompts: &[Prompt<'_>]) -> usize {
    prompts.iter().filter(|prompt| prompt.wait.is_open()).count()
}

/// The index of the prompt that a node is, or whose call it is.
pub fn position(prompts: &[Prompt<'_>], node: NodeRef<'_>) -> Option<usize> {
    let is_it = |other: NodeRef<'_>| std::ptr::eq(other.get(), node.get());
    prompts.iter().position(|prompt| is_it(prompt.wait) || prompt.wait.call().is_some_and(is_it))
}

/// With nothing to list it is one line. Answered prompts get a few rows, and pending ones as many
/// as they need, up to a quarter of the screen.
pub fn height(prompts: &[Prompt<'_>], screen: u16) -> u16 {
    if prompts.is_empty() {
        return 1;
    }
    let few = prompts.len().min(if screen < 32 { 1 } else { 3 });
    let most = usize::from(screen / 4).max(1);
    count_pending(prompts).max(few).min(most) as u16 + 2
}

/// Why a pending prompt has no offer.
pub fn why_unanswerable<'a>(Prompt { session, wait }: Prompt<'a>, cx: &Context<'a>) -> &'a str {
    if let Some(reason) = cx.control.why_unanswerable(&wait) {
        reason
    } else if wait.wait_reason() == Some(WaitReason::SignIn) {
        "a sign-in is done in a browser"
    } else if let Some(reason) = wait.get().entity().note(Note::Unanswerable) {
        reason
    } else if wait.wait_reason() == Some(WaitReason::Dialog) {
        "only its terminal can close it"
    } else if cx.control.hooks == Hooks::Off {
        "this viewer only reads"
    } else if cx.control.hooks == Hooks::Unavailable {
        "this viewer gets no hooks"
    } else if session.channels.contains(Channel::Hooks) {
        "no hook waits for this answer"
    } else {
        "no hooks; see `spanwatch setup`"
    }
}

/// Where a pending prompt has to be answered, if not here. A viewer that only reads has nothing to
/// explain.
fn where_to_answer(prompt: Prompt<'_>, width: u16, cx: &Context<'_>) -> Line<'static> {
    let mut line = Line::default();
    let could_answer =
        cx.control.hooks != Hooks::Off || cx.control.why_unanswerable(&prompt.wait).is_some();
    if !could_answer || !prompt.wait.is_open() || cx.control.offer_for(&prompt.wait).is_some() {
        return line;
    }
    if width >= 90 {
        line.push_span(Span::styled(format!("{} ", why_unanswerable(prompt, cx)), cx.theme.muted));
    }
    line.extend(footer::hint(Action::Jump, "its pane", cx));
    line
}

fn line(Prompt { session, wait }: Prompt<'_>, cx: &Context<'_>) -> Line<'static> {
    let theme = cx.theme;
    let (glyph, style) = theme.status(wait.status());
    let state = if wait.is_open() {
        let verb =
            if wait.wait_reason() == Some(WaitReason::Breakpoint) { "stopped" } else { "asks" };
        let so_far = figures::marked(wait.duration(cx.now), figures::clock);
        format!("{} {verb} {so_far}", label::session(session))
    } else {
        label::answer(wait, cx.now)
    };
    let about = label::prompt(wait, session);
    let mut line = Line::from(vec![
        Span::styled(format!("{glyph} "), style),
        Span::styled(
            format!("{state:<20}  "),
            if wait.is_open() { style.patch(theme.strong) } else { theme.muted },
        ),
        Span::styled(format!("{} ", about.name), theme.tool),
    ]);
    line.extend(styles::text_spans(&about, wait, theme));
    if let Some(remark) = cx.repeats.remark(wait) {
        line.push_span(Span::styled(format!(" · {remark}"), theme.muted));
    }
    line
}
