//! How the run browser's rows look, and what it says about a run, experiment or eval.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::{Attempt, RunState, Totals, Verdict};
use spanwatch_report::{figures, text};

use super::rows::{Level, Row, Rows, urgency};
use crate::document::Document;
use crate::outline::Fold;
use crate::{Context, Theme, paint};

/// Under this many columns, tokens are left out.
const ROOMY: u16 = 70;
const MOST_FAILURES_LISTED: usize = 100;

pub fn header(width: u16, theme: &Theme) -> Line<'static> {
    Line::styled(columns("time", "tokens", "cost", width), theme.muted).right_aligned()
}

pub fn row(rows: &Rows, index: usize, fold: Fold, width: u16, cx: &Context<'_>) -> Line<'static> {
    let (row, attempts, theme) = (&rows.rows[index], rows.attempts_of(index), cx.theme);
    let mark = match rows.attempt_at(index) {
        Some(attempt) => {
            let (glyph, style) = theme.verdict(attempt.verdict);
            Span::styled(glyph, style)
        }
        None => Span::styled(if fold == Fold::Open { "▾" } else { "▸" }, theme.muted),
    };
    let style = match row.level {
        Level::Run { .. } => theme.strong,
        Level::Experiment => theme.tool,
        Level::Eval | Level::Attempt => Style::new(),
    };
    let mut left = Line::from(vec![
        " ".repeat(1 + 2 * row.depth).into(),
        mark,
        " ".into(),
        Span::styled(name(row, cx), style),
        "  ".into(),
    ]);
    left.extend(paint::joined(notes(rows, index, theme).into_iter().map(Some), " ".into()));

    let figures = if attempts.is_empty() { String::new() } else { sums(attempts, width) };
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
        if let Some(remedy) = state.remedy() {
            document.plain(remedy.explanation, theme.waiting);
        }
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
        let label = attempt.label().unwrap_or_default();
        let reason = text::line(attempt.reason.as_deref().unwrap_or_default());
        let reason = Span::styled(format!("  {}", text::fit(&reason, 200)), theme.muted);
        document.line([
            Span::styled(format!("{glyph} "), style),
            text::line(&label).into(),
            reason,
        ]);
    }
    let more = failures.len().saturating_sub(MOST_FAILURES_LISTED);
    if more > 0 {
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

/// What follows a row's name.
fn notes(rows: &Rows, index: usize, theme: &Theme) -> Vec<Span<'static>> {
    let row = &rows.rows[index];
    let mut notes = Vec::new();
    if row.flaky {
        notes.push(Span::styled("flaky", theme.waiting));
    }
    if let Some(attempt) = rows.attempt_at(index) {
        if attempt.reused {
            notes.push(Span::styled("reused", theme.muted));
        }
        if let Some(reason) = &attempt.reason {
            notes.push(Span::styled(text::line(reason), theme.muted));
        }
        return notes;
    }
    for verdict in Verdict::ALL.map(Some).into_iter().chain([None]) {
        let attempts = rows.attempts_of(index);
        let count = attempts.iter().filter(|attempt| attempt.verdict == verdict).count();
        if count > 0 {
            let (glyph, style) = theme.verdict(verdict);
            notes.push(Span::styled(format!("{glyph}{count}"), style));
        }
    }
    if let Some(word) = trouble(row) {
        notes.push(Span::styled(word, theme.waiting));
    }
    notes
}

fn trouble(row: &Row) -> Option<&'static str> {
    match row.level {
        Level::Run { state: RunState::Unfinished, .. } => Some("unfinished"),
        Level::Run { state: RunState::Interrupted, .. } => Some("interrupted"),
        _ => None,
    }
}

fn sums(attempts: &[Attempt], width: u16) -> String {
    let mut totals = Totals::default();
    for usage in attempts.iter().map(|attempt| attempt.usage) {
        totals += &Totals::spent(&usage, None);
    }
    let time =
        attempts.iter().filter_map(|attempt| attempt.duration).reduce(Duration::saturating_add);
    let time = time.map_or("?".into(), figures::duration);
    let tokens = totals.tokens.total().map_or("?".into(), figures::count);
    columns(&time, &tokens, &figures::cost(&totals), width)
}

fn columns(time: &str, tokens: &str, cost: &str, width: u16) -> String {
    if width < ROOMY {
        format!(" {time:>6} {cost:>7} ")
    } else {
        format!(" {time:>6} {tokens:>7} {cost:>8} ")
    }
}
