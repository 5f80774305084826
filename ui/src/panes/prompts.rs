//! What waits for a person in any session, longest first, and then what this session's user has
//! answered.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::control::Hooks;
use spanwatch_model::{Channel, NodeRef, Note, Session, Snapshot, State, Time, Turn, WaitReason};
use spanwatch_report::{figures, label, text};

use super::{Pane, footer};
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
    /// The prompt that keys would act on.
    meant: Option<usize>,
}

impl PromptsPane {
    /// The index of the prompt on a row of the screen.
    pub fn at(&self, y: u16) -> Option<usize> {
        Some(self.top + paint::row_at(self.area, y)?)
    }

    pub fn update(&mut self, selected: Option<usize>, meant: Option<usize>, area: Rect) {
        self.area = paint::inside(area);
        self.meant = meant;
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
        if area.height == 1 || prompts.is_empty() {
            return paint::put(one_line(prompts, focused, cx), area, buffer);
        }
        let pending = count_pending(prompts);
        // Under a title that counts what waits, answered prompts would seem to wait too.
        let listed = if pending > 0 && !focused { pending } else { prompts.len() };
        let more = listed.saturating_sub(self.area.height.into());
        let note = if more > 0 { format!("{more} more") } else { String::new() };
        if pending > 0 && !cx.is_rewound {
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
            let mut hints = Line::default();
            if prompt.wait.is_open() && !cx.is_rewound {
                hints = where_to_answer(prompt, self.meant == Some(index), row.width, cx);
                if index == 0 && !is_selected {
                    hints.extend(footer::hint(Action::Waiting, "show", cx));
                }
            }
            let line = if cx.is_rewound { past_line(prompt, cx) } else { line(prompt, cx.now, cx) };
            paint::put_apart(line, hints, row, buffer);
            if is_selected && focused {
                paint::select(true, theme, row, buffer);
            }
        }
    }
}

/// One row for the prompt that has waited longest, with the action that shows it.
pub fn draw_banner(show: Option<Action>, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
    let prompts = live(cx.snapshot);
    let Some(first) = prompts.first() else { return };
    let mut left = Line::from(vec![Span::styled(" WAITING FOR YOU ", cx.theme.alert), " ".into()]);
    left.extend(line(*first, cx.real_now, cx));
    let mut right = Line::default();
    if prompts.len() > 1 {
        right.push_span(Span::styled(format!("{} more ", prompts.len() - 1), cx.theme.waiting));
    }
    if let Some(action) = show {
        right.extend(footer::hint(action, "show", cx));
    }
    paint::put_apart(left, right, area, buffer);
}

/// What waits now in any session, longest first.
pub fn live(snapshot: &Snapshot) -> Vec<Prompt<'_>> {
    pending(snapshot.sessions.iter().filter(|session| session.state == State::Waiting))
}

fn pending<'a>(sessions: impl Iterator<Item = &'a Arc<Session>>) -> Vec<Prompt<'a>> {
    let mut prompts = Vec::new();
    for session in sessions {
        prompts.extend(session.pending_prompts().map(|wait| Prompt { session, wait }));
    }
    prompts.sort_by_key(|prompt| prompt.wait.start());
    prompts
}

pub fn list<'a>(cx: &Context<'a>, scope: Scope, focus: Pane) -> Vec<Prompt<'a>> {
    let mut prompts = match scope {
        Scope::ShownSession => pending(cx.session.into_iter()),
        Scope::AllSessions => live(cx.snapshot),
    };
    if let Some(session) = cx.session {
        // The list ends where the shelf has yet to be read.
        let turns = turns_with_answers(session, focus).take_while(|turn| !turn.lacks_sketch());
        let answered = turns.flat_map(|turn| turn.answered_prompts().rev());
        prompts.extend(answered.take(most_answered(focus)).map(|wait| Prompt { session, wait }));
    }
    prompts
}

/// Those that the list has answered prompts from, the latest first.
pub fn turns_with_answers(session: &Session, focus: Pane) -> impl Iterator<Item = &Arc<Turn>> {
    let wanted = session.totals.human_prompts.min(most_answered(focus) as u64);
    let mut found = 0;
    let turns = session.turns.iter().rev().map_while(move |turn| {
        let is_wanted = found < wanted;
        found += turn.answered_count();
        is_wanted.then_some(turn)
    });
    turns.filter(|turn| turn.answered_count() > 0)
}

fn most_answered(focus: Pane) -> usize {
    if focus == Pane::Prompts { MOST_ANSWERED } else { 1 }
}

pub fn count_pending(prompts: &[Prompt<'_>]) -> usize {
    prompts.iter().filter(|prompt| prompt.wait.is_open()).count()
}

/// The index of the prompt that a node is, or whose call it is.
pub fn position(prompts: &[Prompt<'_>], node: NodeRef<'_>) -> Option<usize> {
    let is_it =
        |other: NodeRef<'_>| other.turn.start() == node.turn.start() && other.key() == node.key();
    prompts.iter().position(|prompt| is_it(prompt.wait) || prompt.wait.call().is_some_and(is_it))
}

/// Pending prompts get the rows that they need, up to a quarter of the screen. Answered ones are
/// one line, until the pane has the focus.
pub fn height(prompts: &[Prompt<'_>], focused: bool, screen: u16) -> u16 {
    match if focused { prompts.len() } else { count_pending(prompts) } {
        0 => 1,
        rows => rows.min(usize::from(screen / 4).max(1)) as u16 + 2,
    }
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
    } else if wait.start() < cx.launched {
        "it asked before this viewer started"
    } else if session.channels.contains(Channel::Hooks) {
        "no hook waits for this answer"
    } else {
        "no hooks; see `spanwatch setup`"
    }
}

/// Where a pending prompt has to be answered, if not here. A viewer that only reads has nothing to
/// explain.
fn where_to_answer(
    prompt: Prompt<'_>,
    has_keys: bool,
    width: u16,
    cx: &Context<'_>,
) -> Line<'static> {
    let mut line = Line::default();
    let could_answer =
        cx.control.hooks != Hooks::Off || cx.control.why_unanswerable(&prompt.wait).is_some();
    if !could_answer || cx.control.offer_for(&prompt.wait).is_some() {
        return line;
    }
    if width >= 90 {
        line.push_span(Span::styled(format!("{} ", why_unanswerable(prompt, cx)), cx.theme.muted));
    }
    if has_keys {
        line.extend(footer::hint(Action::Jump, "its pane", cx));
    }
    line
}

/// The pane while nothing waits: the latest answer, if there was any.
fn one_line(prompts: &[Prompt<'_>], focused: bool, cx: &Context<'_>) -> Line<'static> {
    let theme = cx.theme;
    let title = Span::styled("  prompts ", if focused { theme.focus } else { theme.muted });
    let words = match prompts.first() {
        Some(&Prompt { session, wait }) => {
            let count = session.totals.human_prompts;
            let about = label::prompt(wait, session).plain();
            format!("· {count} so far · {}: {about}", label::answer(wait, cx.now))
        }
        None if cx.is_rewound => "· none so far".to_owned(),
        None => "· nothing is waiting for you".to_owned(),
    };
    Line::from(vec![title, Span::styled(words, theme.muted)])
}

fn line(prompt: Prompt<'_>, now: Time, cx: &Context<'_>) -> Line<'static> {
    let (Prompt { session, wait }, theme) = (prompt, cx.theme);
    let (glyph, style) = theme.status(wait.status());
    let state = if wait.is_open() {
        let verb =
            if wait.wait_reason() == Some(WaitReason::Breakpoint) { "stopped" } else { "asks" };
        let who = label::session(session);
        let words = format!("{} {verb} {}", text::fit(&who, 24), so_far(wait, now));
        Span::styled(format!("{words:<20}  "), style.patch(theme.strong))
    } else {
        Span::styled(format!("{:<20}  ", label::answer(wait, cx.now)), theme.muted)
    };
    let mut line = Line::from(vec![Span::styled(format!("{glyph} "), style), state]);
    line.extend(subject(prompt, theme));
    if let Some(remark) = cx.repeats.remark(wait) {
        line.push_span(Span::styled(format!(" · {remark}"), theme.muted));
    }
    line
}

/// A prompt that was open at the player's position must not look as if it could be answered.
fn past_line(prompt: Prompt<'_>, cx: &Context<'_>) -> Line<'static> {
    if !prompt.wait.is_open() {
        return line(prompt, cx.now, cx);
    }
    let words = format!("was asking {}", so_far(prompt.wait, cx.now));
    let mut line = Line::from(Span::styled(format!("○ {words:<20}  "), cx.theme.muted));
    line.extend(subject(prompt, cx.theme));
    line
}

fn so_far(wait: NodeRef<'_>, now: Time) -> String {
    figures::marked(wait.duration(now), figures::clock)
}

fn subject(Prompt { session, wait }: Prompt<'_>, theme: &Theme) -> Vec<Span<'static>> {
    let about = label::prompt(wait, session);
    let mut spans = vec![Span::styled(format!("{} ", about.name), theme.tool)];
    spans.extend(styles::text_spans(&about, wait, theme));
    spans
}
