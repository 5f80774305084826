//! The board's rows: a live session with what it is doing, and one of the history.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::{Field, Kind, Session, State, Time, Totals};
use spanwatch_report::period::date_of;
use spanwatch_report::search::Hit;
use spanwatch_report::{figures, label, text};

use super::entry::Entry;
use crate::Context;
use crate::panes::status;

/// Under this many cells, a live row has no branch.
const WIDE: usize = 110;
/// Under this many, it has no context either.
const NARROW: usize = 90;
/// The width of `Jun 2026`.
const WHEN: usize = 8;
const GAP: usize = 2;

/// A live session's cells.
pub struct LiveRow {
    lead: [Span<'static>; 2],
    project: String,
    title: String,
    branch: String,
    state: Span<'static>,
    doing: Span<'static>,
    /// Tasks, context and cost.
    figures: [String; 3],
}

/// The rows, in columns that are as wide as their cells need and the width allows.
pub fn live_lines(rows: &[LiveRow], width: usize, cx: &Context<'_>) -> Vec<Line<'static>> {
    let widest = |cell: &dyn Fn(&LiveRow) -> &str| {
        rows.iter().map(|row| text::width(cell(row))).max().unwrap_or(0)
    };
    let project = widest(&|row| &row.project).min(width / 8);
    let branch = if width >= WIDE { widest(&|row| &row.branch).min(width / 9) } else { 0 };
    let state = widest(&|row| &row.state.content);
    let [tasks, context, cost] = [0, 1, 2].map(|index| widest(&|row| &row.figures[index]));
    let figures = [tasks, if width >= NARROW { context } else { 0 }, cost];
    let taken = [project, branch, state].into_iter().chain(figures).filter(|cells| *cells > 0);
    let room = width.saturating_sub(taken.map(|cells| cells + GAP).sum::<usize>() + 6 + GAP);
    let title = widest(&|row| &row.title).min(room / 2);

    let mut lines = Vec::new();
    for row in rows {
        let mut line = Line::from(row.lead.to_vec());
        line.push_span(cell(&row.project, project, cx.theme.tool));
        line.push_span(cell(&row.title, title, cx.theme.strong));
        line.push_span(cell(&row.branch, branch, cx.theme.muted));
        line.push_span(cell(&row.state.content, state, row.state.style));
        line.push_span(Span::styled(text::pad(&row.doing.content, room - title), row.doing.style));
        for (figure, cells) in row.figures.iter().zip(figures).filter(|(_, cells)| *cells > 0) {
            line.push_span(format!("{figure:>0$}", cells + GAP));
        }
        lines.push(line);
    }
    lines
}

impl LiveRow {
    pub fn new(entry: &Entry, session: &Session, cx: &Context<'_>) -> LiveRow {
        let (glyph, _, style) = cx.theme.session_state(session);
        let number = cx.tabs.number(session).map(|number| number.to_string()).unwrap_or_default();
        let tasks = session.tasks().map(|tasks| format!("{}/{}", tasks.done(), tasks.total()));
        let context = session.context().map(|context| match context.percent() {
            percent if percent.is_known() => figures::marked(percent, |it| format!("{it}%")),
            _ => figures::count(context.tokens),
        });
        let cost = cost(&session.totals);
        LiveRow {
            lead: [
                Span::styled(format!(" {number:1} "), cx.theme.muted),
                Span::styled(format!("{glyph} "), style),
            ],
            project: entry.project.clone(),
            title: session.about.title.get().map_or_else(|| entry.title.clone(), label::prose),
            branch: text::line(session.about.branch.get().unwrap_or_default()),
            state: state(session, style, cx),
            doing: doing(session, cx),
            figures: [tasks, context, cost].map(Option::unwrap_or_default),
        }
    }
}

/// How long it has waited, worked or stood still.
fn state(session: &Session, style: Style, cx: &Context<'_>) -> Span<'static> {
    let clock = |since: Option<Time>| since.map(|it| figures::clock(cx.real_now.since(it)));
    let (word, time) = match session.state {
        State::Waiting => ("asks", clock(session.pending_prompts().last().map(|it| it.start()))),
        State::Working => ("", clock(session.start_of_last_turn())),
        State::Idle | State::Ended => {
            let word = if session.has_failed() {
                "failed"
            } else if cx.tabs.is_unseen(session) {
                "new"
            } else {
                "idle"
            };
            (word, session.last().map(|last| age(cx.real_now.since(last))))
        }
    };
    let words = format!("{word} {}", time.unwrap_or_default()).trim().to_owned();
    if cx.tabs.is_unseen(session) {
        Span::styled(words + " •", style.patch(cx.theme.strong))
    } else if session.state.is_still() && !session.has_failed() {
        Span::styled(words, cx.theme.muted)
    } else {
        Span::styled(words, style)
    }
}

fn age(age: Duration) -> String {
    match age.as_secs() / 60 {
        0 => "<1m".to_owned(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

/// What it asks or runs, or else why it failed or what it said last.
fn doing(session: &Session, cx: &Context<'_>) -> Span<'static> {
    if let Some(wait) = session.pending_prompts().last() {
        let mut asked = label::prompt(wait, session);
        if let Some(call) = wait.call() {
            asked.name = label::short_name(call);
        }
        return Span::styled(asked.plain(), cx.theme.waiting);
    }
    if let Some(call) = status::latest_running(session).filter(|it| it.kind() == Kind::Tool) {
        return Span::raw(label::running(call, session));
    }
    if session.state == State::Working {
        return Span::styled("the model is replying", cx.theme.muted);
    }
    let Some(turn) = session.turns.iter().rfind(|turn| turn.root().has_children()) else {
        return Span::default();
    };
    if session.has_failed() {
        let error = turn.nodes().rev().find_map(|node| node.get().previewed(Field::Error));
        return Span::styled(error.map(label::opening).unwrap_or_default(), cx.theme.error);
    }
    let reply = label::last_reply(turn.root()).and_then(|it| it.get().previewed(Field::Reply));
    Span::styled(reply.map(label::opening).unwrap_or_default(), cx.theme.muted)
}

/// A session that was found by its content has the latest hit after its title.
pub fn past_line(
    entry: &Entry,
    hit: Option<&Hit>,
    width: usize,
    cx: &Context<'_>,
) -> Line<'static> {
    const COST: usize = 9;
    let theme = cx.theme;
    let mark = match cx.snapshot.session(entry.session) {
        Some(session) if session.state != State::Ended => {
            let (glyph, _, style) = theme.session_state(session);
            Span::styled(format!(" {glyph} "), style)
        }
        _ if entry.has_failed => Span::styled(" ✗ ", theme.error),
        _ => Span::raw("   "),
    };
    let when = entry.last.map(|last| when(last, cx)).unwrap_or_default();
    let project = (width / 5).min(18);
    let mut room = width.saturating_sub(WHEN + project + 2 * GAP + COST + 4);
    let mut line = Line::from(vec![
        mark,
        cell(&when, WHEN, theme.muted),
        cell(&entry.project, project, theme.tool),
    ]);
    if let Some(hit) = hit.filter(|_| room >= 60) {
        line.push_span(cell(&entry.title, room / 2, Style::new()));
        room -= room / 2 + GAP;
        line.push_span(Span::styled(text::pad(&text::line(&hit.text), room), theme.muted));
    } else {
        line.push_span(text::pad(&entry.title, room));
    }
    let cost = cost(&entry.totals).unwrap_or_default();
    line.push_span(Span::styled(format!("{cost:>COST$}"), theme.muted));
    line
}

fn cost(totals: &Totals) -> Option<String> {
    totals.cost().is_known().then(|| figures::cost(totals))
}

/// `14:03` today, `Nov 05` for half a year, and then `Jun 2026`.
fn when(time: Time, cx: &Context<'_>) -> String {
    let zone = &cx.settings.zone;
    let (date, today) = (date_of(time, zone), date_of(cx.real_now, zone));
    let format = if date == today {
        "%H:%M"
    } else if cx.real_now.since(time).as_secs() < 180 * 86_400 {
        "%b %d"
    } else {
        "%b %Y"
    };
    figures::local(time, zone, format)
}

/// With the gap after it. A column of no width has none.
fn cell(words: &str, cells: usize, style: Style) -> Span<'static> {
    if cells == 0 {
        return Span::default();
    }
    Span::styled(text::pad(words, cells) + &" ".repeat(GAP), style)
}
