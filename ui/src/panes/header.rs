//! The session bar and the status line: what each session is doing, with no key pressed.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::control::Hooks;
use spanwatch_model::insight::Rule;
use spanwatch_model::{Kind, Session, State};
use spanwatch_report::{figures, label, text};

use crate::{Context, paint};

pub const MOST_TABS: usize = 9;

/// Returns the column at which each tab ends.
pub fn draw_sessions(
    tabs: &[&Arc<Session>],
    cx: &Context<'_>,
    area: Rect,
    buffer: &mut Buffer,
) -> Vec<u16> {
    let sources = Line::from(sources(cx, area.width));
    let room = usize::from(area.width).saturating_sub(sources.width() + 1);
    let tab = |index: usize, wordy: bool, name_width: usize| {
        let current = cx.session.filter(|current| current.key() == tabs[index].key());
        let session = current.unwrap_or(tabs[index]);
        let (glyph, word, style) = cx.theme.state(session.state);
        let name_style = if current.is_some() {
            cx.theme.strong.patch(Style::new().underlined())
        } else {
            Style::new()
        };
        let mark = if cx.control.cannot_stop(tabs[index]) { " ‖✗" } else { "" };
        vec![
            Span::styled(format!(" {} ", index + 1), cx.theme.muted),
            Span::styled(text::fit(&label::session(session), name_width).into_owned(), name_style),
            Span::styled(mark, cx.theme.error),
            Span::styled(
                if wordy { format!(" {glyph} {word}  ") } else { format!(" {glyph} ") },
                style,
            ),
        ]
    };
    let layouts = [(true, 24), (false, 16), (false, 8), (false, 3)].map(|(wordy, width)| {
        (0..tabs.len()).map(|index| tab(index, wordy, width)).collect::<Vec<_>>()
    });
    let width = |spans: &Vec<Span<'_>>| spans.iter().map(Span::width).sum::<usize>();
    let fitting = layouts
        .iter()
        .find(|layout| layout.iter().map(width).sum::<usize>() <= room)
        .unwrap_or(&layouts[3]);
    let bar = if tabs.is_empty() {
        Line::styled(" spanwatch", cx.theme.strong)
    } else {
        fitting.concat().into()
    };
    paint::put_apart(bar, sources, area, buffer);
    let ends = fitting.iter().scan(area.x, |end, spans| {
        *end += width(spans) as u16;
        Some(*end)
    });
    ends.collect()
}

fn sources(cx: &Context<'_>, width: u16) -> Vec<Span<'static>> {
    let (intake, theme) = (&cx.snapshot.intake, cx.theme);
    let light = |name: &str, on: bool| {
        let (glyph, style) = if on { ("●", theme.ok) } else { ("○", theme.muted) };
        (width >= 80).then(|| Span::styled(format!("{name} {glyph}"), style))
    };
    let loading = intake.loading.map(|(read, all)| {
        Span::styled(format!("loading {}%", read * 100 / all.max(1)), theme.running)
    });
    let skipped = Some(intake.damaged_records())
        .filter(|&count| count > 0)
        .map(|count| Span::styled(format!("skipped {count}"), theme.error));
    let gaps = cx.session.map(|session| session.closable_gaps()).filter(|&count| count > 0);
    let (control, is_cut_off) = (cx.control, cx.control.hooks == Hooks::Unavailable);
    let stops = match control.breakpoints.len() {
        _ if cx.session.is_some_and(|session| control.paused.contains(&session.id())) => {
            Some("stepping".to_owned())
        }
        0 => None,
        count => Some(figures::plural(count as u64, "breakpoint")),
    };
    // The bar has no room for every session.
    let unstoppable =
        cx.snapshot.sessions.iter().filter(|session| control.cannot_stop(session)).count();
    let parts = [
        loading,
        light("otlp", !intake.signals.is_empty()).filter(|_| !intake.listening.is_empty()),
        light("files", intake.files > 0 || !intake.listings.is_empty())
            .filter(|_| !intake.watched.is_empty()),
        light("hooks", control.hooks == Hooks::Heard)
            .filter(|_| control.hooks != Hooks::Off && !is_cut_off),
        is_cut_off.then(|| Span::styled("hooks ✗", theme.error)),
        stops.map(|stops| Span::styled(format!("‖ {stops}"), theme.waiting)),
        (unstoppable > 0).then(|| Span::styled(format!("cannot stop {unstoppable}"), theme.error)),
        skipped,
        gaps.map(|count| Span::styled(format!("◌ gaps {count}"), theme.gap)),
    ];
    [paint::joined(parts, "  ".into()), vec![" ".into()]].concat()
}

pub fn draw_status(session: &Session, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
    let (theme, totals) = (cx.theme, &session.totals);
    let request = session.latest_request();
    let model = request
        .map(|request| text::line(request.get().name().trim_start_matches("claude-")))
        .filter(|name| !name.is_empty());
    let context = session.context().map(|context| figures::context(context, area.width >= 120));
    let problems = Some(totals.failed_calls + totals.llm_errors).filter(|&count| count > 0);
    let spent = totals
        .cost
        .map(|_| figures::cost(totals))
        .or(totals.tokens.total().map(|tokens| format!("{} tokens", figures::count(tokens))));
    let wide = area.width >= 80;
    let figures = [
        model.filter(|_| wide).map(|model| Span::styled(model, theme.model)),
        problems.map(|count| Span::styled(format!("✗ {count}"), theme.error)),
        context.filter(|_| wide).map(Span::raw),
        spent.map(|spent| Span::styled(spent, theme.strong)),
    ];
    let separator = Span::styled(" · ", theme.muted);
    let right = [paint::joined(figures, separator.clone()), vec![" ".into()]].concat();
    let title = session.title().map(|title| Span::styled(text::line(title), theme.muted));
    let left = [
        vec![" ".into()],
        paint::joined(
            [
                looping(session, cx),
                Some(activity(session, cx)),
                unstoppable(session, cx),
                warning(session, cx),
                title,
            ],
            separator,
        ),
    ]
    .concat();
    paint::put_apart(left.into(), right.into(), area, buffer);
}

fn unstoppable(session: &Session, cx: &Context<'_>) -> Option<Span<'static>> {
    // What is shown may be rewound, and the mark is about now.
    let present = cx.snapshot.session(session.key())?;
    cx.control
        .cannot_stop(present)
        .then(|| Span::styled("‖✗ no hooks seen: breakpoints cannot stop it", cx.theme.error))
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
        rule => rule.name().to_owned(),
    };
    Some(Span::styled(format!("⚠ {words}"), cx.theme.waiting))
}

fn activity(session: &Session, cx: &Context<'_>) -> Span<'static> {
    let (glyph, word, style) = cx.theme.state(session.state);
    if let Some(eval) = session.about.eval.as_ref().filter(|_| session.state == State::Ended) {
        let (glyph, style) = cx.theme.verdict(eval.attempt.verdict);
        return Span::styled(format!("{glyph} {}", figures::verdict(eval.attempt.verdict)), style);
    }
    if session.state == State::Waiting {
        let since =
            session.pending_prompts().last().map(|wait| figures::clock(cx.now.since(wait.start())));
        return Span::styled(
            format!(" WAITING FOR YOU {} ", since.unwrap_or_default()),
            cx.theme.alert,
        );
    }
    let turns = session
        .turns
        .iter()
        .rev()
        .take(if session.has_open_nodes() { 50 } else { 0 })
        .filter(|turn| turn.has_open_nodes());
    let open = turns
        .flat_map(|turn| turn.nodes())
        .filter(|node| node.is_open() && matches!(node.kind(), Kind::Tool | Kind::Request));
    let Some(latest) = open.max_by_key(|node| node.start()) else {
        return Span::styled(format!("{glyph} {word}"), style);
    };
    let agent = latest
        .ancestors()
        .find(|above| above.kind() == Kind::Subagent)
        .map(|agent| label::node(agent, session));
    let agent = agent.map(|agent| {
        format!(
            "{} › ",
            text::fit(if agent.text.is_empty() { &agent.name } else { &agent.text }, 24)
        )
    });
    let doing = if latest.kind() == Kind::Tool {
        label::node(latest, session).plain()
    } else {
        "the model is replying".to_owned()
    };
    let clock = figures::clock(cx.now.since(latest.start()));
    Span::styled(
        format!("{glyph} {}{} {clock}", agent.unwrap_or_default(), text::fit(&doing, 40)),
        style,
    )
}
