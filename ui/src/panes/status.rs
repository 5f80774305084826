//! The status line: what the session on screen is doing, with no key pressed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::Rule;
use spanwatch_model::{Kind, NodeRef, Session, State, UnmarkedWait};
use spanwatch_report::{figures, finding, label, text};

use crate::{Context, paint};

/// How many of the latest turns are looked through for work that still runs.
const RECENT_TURNS: usize = 50;
/// A part that can be done without is left out, and not cut to fewer cells than this.
const SHORTEST_EXTRA: usize = 20;

pub fn draw(session: &Session, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
    let separator = Span::styled(" · ", cx.theme.muted);
    let totals = totals(session, cx, area.width).into_iter().map(Some);
    let mut right = Line::from(" ");
    right.extend(paint::joined(totals, separator.clone()));
    right.push_span(" ");

    let news = [
        looping(session, cx),
        Some(activity(session, cx)),
        unstoppable(session, cx),
        tasks(session),
        warning(session, cx),
    ];
    let mut left = Line::from(" ");
    left.extend(paint::joined(news, separator.clone()));

    let place = place(session).map(|place| Span::styled(place, cx.theme.muted));
    for extra in [background_shells(session, cx), place].into_iter().flatten() {
        let wanted = left.width() + separator.width() + extra.width().min(SHORTEST_EXTRA);
        if wanted + right.width() < area.width.into() {
            left.extend([separator.clone(), extra]);
        }
    }
    paint::put_apart(left, right, area, buffer);
}

/// Its folder and branch. Its title is on its tab.
fn place(session: &Session) -> Option<String> {
    let folder = label::folder(session.about.cwd.get()?);
    match session.about.branch.get() {
        // Git says `HEAD` when it is on no branch.
        Some("HEAD") | None => Some(folder),
        Some(branch) => Some(format!("{folder} on {}", text::line(branch))),
    }
}

/// The model, what is still wrong, how full the context is, and what has been spent.
fn totals(session: &Session, cx: &Context<'_>, width: u16) -> Vec<Span<'static>> {
    let (theme, totals) = (cx.theme, &session.totals);
    let mut parts = Vec::new();
    if width >= 100
        && let Some(request) = session.latest_request()
    {
        let model = text::line(request.name().trim_start_matches("claude-"));
        if !model.is_empty() {
            parts.push(Span::styled(model, theme.model));
        }
    }
    let failures = session.unresolved_failures();
    if failures > 0 {
        parts.push(Span::styled(format!("✗ {failures}"), theme.error));
    }
    if width >= 80
        && let Some(context) = session.context()
    {
        parts.push(Span::raw(figures::context(context, width >= 120)));
    }
    if totals.cost().is_known() {
        parts.push(Span::styled(figures::cost(totals), theme.strong));
    } else if totals.tokens.total().is_some() {
        parts.push(Span::styled(format!("{} tokens", figures::all_tokens(totals)), theme.strong));
    }
    parts
}

/// A list that is done or forgotten is no news.
fn tasks(session: &Session) -> Option<Span<'static>> {
    let tasks = session.tasks().filter(|tasks| !tasks.is_stale)?;
    let current = text::line(tasks.current()?);
    Some(format!("tasks {}/{} {}", tasks.done(), tasks.total(), text::fit(&current, 40)).into())
}

fn background_shells(session: &Session, cx: &Context<'_>) -> Option<Span<'static>> {
    let count = session.shells().iter().filter(|shell| shell.is_in_background).count();
    if count == 0 {
        return None;
    }
    Some(Span::styled(figures::plural(count as u64, "background shell"), cx.theme.running))
}

fn unstoppable(session: &Session, cx: &Context<'_>) -> Option<Span<'static>> {
    // What is shown may be rewound, and the mark is about now.
    let present = cx.snapshot.session(session.key())?;
    if !cx.control.cannot_stop(present) {
        return None;
    }
    Some(Span::styled("‖✗ no hooks seen: breakpoints cannot stop it", cx.theme.error))
}

fn looping(session: &Session, cx: &Context<'_>) -> Option<Span<'static>> {
    let (found, _) = session.looping()?;
    Some(Span::styled(format!(" looping ×{} ", found.rounds), cx.theme.alert))
}

/// Silence, or else the newest finding of the latest turn that was more than a command.
fn warning(session: &Session, cx: &Context<'_>) -> Option<Span<'static>> {
    let latest = || session.turns.iter().rposition(|turn| turn.root().has_children());
    let found = session.silence(cx.now).or_else(|| session.findings_in(latest()?).pop())?;
    let words = match found.rule {
        Rule::Loop { .. } if session.looping().is_some() => return None,
        Rule::Loop { rounds, .. } => format!("looped ×{rounds}"),
        Rule::Silent { since } => format!("silent {}", figures::clock(since)),
        rule => finding::word(rule).to_owned(),
    };
    Some(Span::styled(format!("⚠ {words}"), cx.theme.waiting))
}

fn activity(session: &Session, cx: &Context<'_>) -> Span<'static> {
    if session.state == State::Ended
        && let Some(eval) = &session.about.eval
    {
        let (glyph, style) = cx.theme.verdict(eval.attempt.verdict);
        return Span::styled(format!("{glyph} {}", figures::verdict(eval.attempt.verdict)), style);
    }
    if session.state == State::Waiting && cx.is_rewound {
        return Span::styled("○ was waiting for you", cx.theme.muted);
    }
    if session.state == State::Waiting {
        let since =
            session.pending_prompts().last().map(|wait| figures::clock(cx.now.since(wait.start())));
        return Span::styled(
            format!(" WAITING FOR YOU {} ", since.unwrap_or_default()),
            cx.theme.alert,
        );
    }
    let (glyph, word, style) = cx.theme.session_state(session);
    let Some(latest) = latest_running(session) else {
        return Span::styled(format!("{glyph} {word}"), style);
    };
    let subagent = match latest.ancestors().find(|above| above.kind() == Kind::Subagent) {
        Some(subagent) => {
            let label = label::node(subagent, session);
            let name = if label.text.is_empty() { &label.name } else { &label.text };
            format!("{} › ", text::fit(name, 24))
        }
        None => String::new(),
    };
    let doing = if latest.kind() == Kind::Tool {
        label::running(latest, session)
    } else {
        "the model is replying".to_owned()
    };
    let clock = figures::marked(latest.duration(cx.now), figures::clock);
    let words = format!("{glyph} {subagent}{} {clock}", text::fit(&doing, 40));
    if probably_waits(latest, cx) {
        return Span::styled(format!("{words} ≈ waiting for you"), cx.theme.waiting);
    }
    Span::styled(words, style)
}

/// A quick call also takes long when it is queued behind another.
fn probably_waits(call: NodeRef<'_>, cx: &Context<'_>) -> bool {
    let open_calls = call.turn.open_nodes().filter(|node| node.is_innermost_call());
    call.unmarked_wait(cx.now) == Some(UnmarkedWait::Probable) && open_calls.count() == 1
}

/// Of the calls and requests that are still open, the one that began last.
pub fn latest_running(session: &Session) -> Option<NodeRef<'_>> {
    if !session.has_open_nodes() {
        return None;
    }
    let turns = session.turns.iter().rev().take(RECENT_TURNS).filter(|turn| turn.has_open_nodes());
    turns
        .flat_map(|turn| turn.open_nodes())
        .filter(|node| matches!(node.kind(), Kind::Tool | Kind::Request))
        .max_by_key(|node| node.start())
}
