//! How the run browser's rows look, and what it says about a run, experiment or eval.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::{Attempt, Cost, RunState, Totals, Verdict};
use spanwatch_report::{figures, text};

use super::rows::{Level, Row, Rows, urgency};
use crate::document::Document;
use crate::{Context, Theme, paint};

/// Under this many columns, tokens are left out.
const ROOMY: u16 = 70;
const MOST_FAILURES_LISTED: usize = 100;

pub fn header(width: u16, theme: &Theme) -> Line<'static> {
    Line::styled(columns(["time", "tokens", "cost"].map(String::from), width), theme.muted)
        .right_aligned()
}

pub fn row(
    rows: &Rows,
    index: usize,
    is_open: bool,
    width: u16,
    cx: &Context<'_>,
) -> Line<'static> {
    let (row, attempts, theme) = (&rows.rows[index], rows.attempts_of(index), cx.theme);
    let mark = match rows.attempt_at(index) {
        Some(attempt) => {
            let (glyph, style) = theme.verdict(attempt.verdict);
            Span::styled(glyph, style)
        }
        None => Span::styled(if is_open { "▾" } else { "▸" }, theme.muted),
    };
    let style = match row.level {
        Level::Run { .. } => theme.strong,
        Level::Experiment => theme.tool,
        Level::Eval | Level::Attempt => Style::new(),
    };
    let mut notes = vec![row.flaky.then(|| Span::styled("flaky", theme.waiting))];
    match rows.attempt_at(index) {
        Some(attempt) => notes.extend([
            attempt.reused.then(|| Span::styled("reused", theme.muted)),
            attempt.reason.as_ref().map(|reason| Span::styled(text::line(reason), theme.muted)),
        ]),
        None => notes.extend(
            tally(attempts, theme)
                .chain([trouble(row).map(|word| Span::styled(word, theme.waiting))]),
        ),
    }
    let start = [
        " ".repeat(1 + 2 * row.depth).into(),
        mark,
        " ".into(),
        Span::styled(name(row, cx), style),
        "  ".into(),
    ];
    let left = Line::from([start.to_vec(), paint::joined(notes, " ".into())].concat());

    let figures = if attempts.is_empty() { String::new() } else { columns(sums(attempts), width) };
    let room = usize::from(width).saturating_sub(text::width(&figures));
    let mut line = paint::fit(left, room);
    line.push_span(" ".repeat(room.saturating_sub(line.width())));
    line.push_span(Span::styled(
        figures,
        if row.level == Level::Attempt { Style::new() } else { theme.muted },
    ));
    line
}

/// The totals of a row that is no attempt, and why each of its failures failed.
pub fn overview(rows: &Rows, index: usize, cx: &Context<'_>) -> Document {
    let (row, attempts, theme) = (&rows.rows[index], rows.attempts_of(index), *cx.theme);
    let mut document = Document::new(theme, false);
    document.line([
        Span::styled(name(row, cx), theme.strong),
        format!("  {}", figures::verdicts(attempts)).into(),
    ]);
    if let Level::Run { state, .. } = row.level {
        document.plain(&row.name, theme.muted);
        state
            .remedy()
            .into_iter()
            .for_each(|remedy| document.plain(remedy.explanation, theme.waiting));
    }
    let flaky = rows.rows[index..row.after].iter().filter(|row| row.flaky).count();
    if flaky > 0 {
        document.plain(
            &format!("{} both passed and failed.", figures::plural(flaky as u64, "eval")),
            theme.waiting,
        );
    }
    let mut failures: Vec<&Attempt> =
        attempts.iter().filter(|attempt| attempt.is_failure()).collect();
    failures.sort_by_key(|attempt| urgency(attempt));
    document.gap();
    for attempt in failures.iter().take(MOST_FAILURES_LISTED) {
        let (glyph, style) = theme.verdict(attempt.verdict);
        let (label, reason) =
            (attempt.label().unwrap_or_default(), attempt.reason.as_deref().unwrap_or_default());
        let reason =
            Span::styled(format!("  {}", text::fit(&text::line(reason), 200)), theme.muted);
        document.line([
            Span::styled(format!("{glyph} "), style),
            text::line(&label).into(),
            reason,
        ]);
    }
    if let Some(more @ 1..) = failures.len().checked_sub(MOST_FAILURES_LISTED) {
        document.plain(&format!("and {more} more"), theme.muted);
    }
    document
}

fn name(row: &Row, cx: &Context<'_>) -> String {
    match row.level {
        Level::Run { started: Some(started), .. } => {
            figures::local(started, &cx.settings.zone, "%b %d %H:%M:%S")
        }
        _ => text::line(&row.name),
    }
}

fn trouble(row: &Row) -> Option<&'static str> {
    match row.level {
        Level::Run { state: RunState::Unfinished, .. } => Some("unfinished"),
        Level::Run { state: RunState::Interrupted, .. } => Some("interrupted"),
        _ => None,
    }
}

fn tally(attempts: &[Attempt], theme: &Theme) -> impl Iterator<Item = Option<Span<'static>>> {
    Verdict::ALL.map(Some).into_iter().chain([None]).map(|verdict| {
        let count = attempts.iter().filter(|attempt| attempt.verdict == verdict).count();
        let (glyph, style) = theme.verdict(verdict);
        (count > 0).then(|| Span::styled(format!("{glyph}{count}"), style))
    })
}

/// Time, tokens and cost.
fn sums(attempts: &[Attempt]) -> [String; 3] {
    let mut totals = Totals::default();
    for usage in attempts.iter().map(|attempt| attempt.usage) {
        totals.tokens = totals.tokens + usage.tokens;
        totals.cost = Cost::sum(totals.cost, usage.cost);
        totals.unpriced += u64::from(usage.cost.is_none() && usage.tokens.total() > Some(0));
    }
    let time =
        attempts.iter().filter_map(|attempt| attempt.duration).reduce(Duration::saturating_add);
    let tokens = totals.tokens.total().map(figures::count);
    [
        time.map_or("?".into(), figures::duration),
        tokens.unwrap_or("?".into()),
        figures::cost(&totals),
    ]
}

fn columns([time, tokens, cost]: [String; 3], width: u16) -> String {
    if width < ROOMY {
        format!(" {time:>6} {cost:>7} ")
    } else {
        format!(" {time:>6} {tokens:>7} {cost:>8} ")
    }
}
