//! What waits for a person in any session, longest first, and then what this session's user has
//! answered.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::control::Hooks;
use spanwatch_model::{Channel, NodeRef, Session, State, WaitReason};
use spanwatch_report::{figures, label};

use crate::keymap::Action;
use crate::{Context, paint, styles};

/// How far back the answered ones go.
const MOST_ANSWERED: usize = 200;

#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub session: &'a Arc<Session>,
    pub wait: NodeRef<'a>,
}

#[derive(Default)]
pub struct PromptsPane {
    area: Rect,
    top: usize,
}

/// A rewound session is shown alone: the others' prompts are in its future.
pub fn list<'a>(cx: &Context<'a>, rewound: bool) -> Vec<Prompt<'a>> {
    let sessions: Vec<&Arc<Session>> = match rewound {
        true => cx.session.into_iter().collect(),
        false => {
            cx.snapshot.sessions.iter().filter(|session| session.state == State::Waiting).collect()
        }
    };
    let pending = sessions
        .into_iter()
        .flat_map(|session| session.pending_prompts().map(move |wait| Prompt { session, wait }));
    let mut prompts: Vec<Prompt<'a>> = pending.collect();
    prompts.sort_by_key(|prompt| prompt.wait.start());
    if let Some(session) = cx.session {
        let turns = session.turns.iter().rev().filter(|turn| turn.totals().human_prompts > 0);
        let is_answered = |wait: &NodeRef<'_>| {
            wait.human_prompt().is_some() && !wait.is_open() && !wait.is_copy()
        };
        let count = (session.totals.human_prompts as usize).min(MOST_ANSWERED);
        prompts.extend(
            turns
                .flat_map(|turn| turn.nodes().rev())
                .filter(is_answered)
                .take(count)
                .map(|wait| Prompt { session, wait }),
        );
    }
    prompts
}

/// With nothing to list it is one line. Answered prompts get a few rows, and pending ones as many
/// as they need.
pub fn height(prompts: &[Prompt<'_>], screen: u16) -> u16 {
    let pending = prompts.iter().filter(|prompt| prompt.wait.is_open()).count();
    let rows = pending
        .max(prompts.len().min(if screen < 32 { 1 } else { 3 }))
        .min(usize::from(screen / 4).max(1));
    if prompts.is_empty() { 1 } else { rows as u16 + 2 }
}

impl PromptsPane {
    pub fn at(&self, y: u16) -> Option<usize> {
        Some(
            self.top
                + usize::from(y.checked_sub(self.area.y).filter(|row| *row < self.area.height)?),
        )
    }

    pub fn draw(
        &mut self,
        prompts: &[Prompt<'_>],
        selected: Option<usize>,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let theme = cx.theme;
        if prompts.is_empty() {
            self.area = Rect::ZERO;
            let line = vec![
                Span::styled("  prompts ", if focused { theme.focus } else { theme.muted }),
                Span::styled("· nothing is waiting for you", theme.muted),
            ];
            return paint::put(line.into(), area, buffer);
        }
        let pending = prompts.iter().filter(|prompt| prompt.wait.is_open()).count();
        let title =
            if pending > 0 { format!("prompts ({pending} waiting)") } else { "prompts".to_owned() };
        let alerting = crate::Theme {
            border: theme.waiting,
            muted: theme.waiting.patch(theme.strong),
            ..*theme
        };
        let more = prompts
            .len()
            .checked_sub(area.height.saturating_sub(2).into())
            .filter(|&more| more > 0);
        let note = more.map(|more| format!("{more} more")).unwrap_or_default();
        self.area = paint::frame(
            &title,
            &note,
            focused,
            if pending > 0 { &alerting } else { theme },
            area,
            buffer,
        );
        self.top =
            selected.map_or(0, |selected| (selected + 1).saturating_sub(self.area.height.into()));
        for ((index, prompt), row) in
            prompts.iter().enumerate().skip(self.top).zip(self.area.rows())
        {
            let hint = (index == 0 && prompt.wait.is_open() && selected != Some(0))
                .then(|| super::footer::hint(Action::Waiting, "show", cx));
            let hint = [remark(*prompt, row.width, cx), hint.unwrap_or_default()].concat();
            paint::put_apart(line(*prompt, cx), hint.into(), row, buffer);
            if selected == Some(index) && focused {
                paint::select(true, theme, row, buffer);
            }
        }
    }
}

/// Why a pending prompt has no offer.
pub fn excuse<'a>(Prompt { session, wait }: Prompt<'_>, cx: &Context<'a>) -> &'a str {
    cx.control.excuse_for(&wait).unwrap_or(match cx.control.hooks {
        _ if wait.wait_reason() == Some(WaitReason::SignIn) => "a sign-in is done in a browser",
        Hooks::Off => "this viewer only reads",
        Hooks::Unavailable => "this viewer gets no hooks",
        _ if session.channels.contains(Channel::Hooks) => "no hook waits for this answer",
        _ => "no hooks; see `spanwatch setup`",
    })
}

/// Where a pending prompt has to be answered, if not here. A viewer that only reads has nothing to
/// explain.
fn remark(prompt: Prompt<'_>, width: u16, cx: &Context<'_>) -> Vec<Span<'static>> {
    let could_answer =
        cx.control.hooks != Hooks::Off || cx.control.excuse_for(&prompt.wait).is_some();
    if !could_answer || !prompt.wait.is_open() || cx.control.offer_for(&prompt.wait).is_some() {
        return Vec::new();
    }
    let why =
        (width >= 90).then(|| Span::styled(format!("{} ", excuse(prompt, cx)), cx.theme.muted));
    why.into_iter().chain(super::footer::hint(Action::Jump, "its pane", cx)).collect()
}

fn line(Prompt { session, wait }: Prompt<'_>, cx: &Context<'_>) -> Line<'static> {
    let ((glyph, style), theme) = (cx.theme.status(wait.status()), cx.theme);
    let state = match wait.duration(cx.now) {
        Some(so_far) if wait.is_open() => {
            let verb =
                if wait.wait_reason() == Some(WaitReason::Breakpoint) { "stopped" } else { "asks" };
            format!("{} {verb} {}", label::session(session), figures::clock(so_far))
        }
        Some(took) => format!("{} after {}", wait.answer(), figures::duration(took)),
        None => wait.answer().to_owned(),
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
    line
}
