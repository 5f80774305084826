//! How the run browser's rows look, and what it says about a run, experiment or eval.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::evals::{Tally, totals};
use spanwatch_model::{Attempt, Totals};
use spanwatch_report::evals::{self, words};
use spanwatch_report::sheet::{Piece, Tone};
use spanwatch_report::{figures, text};

use super::rows::{Level, Row, Rows, urgency};
use super::view;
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
        Level::Run(_) => theme.strong,
        Level::Experiment => theme.tool,
        Level::Eval | Level::Attempt => Style::new(),
    };
    let mut left = Line::from(vec![
        " ".repeat(1 + 2 * row.depth).into(),
        mark,
        " ".into(),
        Span::styled(name(rows, row, cx), style),
        "  ".into(),
    ]);
    left.extend(view::line("", notes(rows, index), theme).spans);

    let figures = match row.level {
        _ if attempts.is_empty() => String::new(),
        // What a run took over from earlier ones cost it nothing.
        Level::Run(run) => {
            let made = attempts.iter().filter(|attempt| !attempt.reused);
            sums(&totals(made), &words::run_duration(&rows.runs[run]), width)
        }
        _ => {
            let time = figures::took(words::attempts_duration(attempts));
            sums(&totals(attempts), &time, width)
        }
    };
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
        Span::styled(name(rows, row, cx), theme.strong),
        format!("  {}", figures::verdicts(attempts)).into(),
    ]);
    if let Level::Run(run) = row.level {
        document.plain(&row.name, theme.muted);
        if let Some(remedy) = rows.runs[run].state.remedy() {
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

fn name(rows: &Rows, row: &Row, cx: &Context<'_>) -> String {
    if let Level::Run(run) = row.level
        && let Some(started) = rows.runs[run].started
    {
        return figures::local(started, &cx.settings.zone, "%b %d %H:%M:%S");
    }
    text::line(&row.name)
}

/// What follows a row's name.
fn notes(rows: &Rows, index: usize) -> Vec<Piece> {
    let row = &rows.rows[index];
    let mut notes = Vec::new();
    if row.flaky {
        notes.push(Piece::new("flaky ", Tone::Warning));
    }
    if let Some(attempt) = rows.attempt_at(index) {
        if attempt.reused {
            notes.push(Piece::new("reused ", Tone::Gap));
        }
        let reason = attempt.reason.as_deref().unwrap_or_default();
        notes.push(Piece::new(text::line(reason), Tone::Muted));
        return notes;
    }
    let counts = evals::counts(Tally::of(rows.attempts_of(index)));
    let Level::Run(run) = row.level else { return [notes, counts].concat() };
    let run = &rows.runs[run];
    notes.extend(evals::state(run));
    notes.extend(counts);
    notes.push(Piece::new(format!(" {}", text::line(&run.experiments.join(", "))), Tone::Code));
    notes
}

fn sums(totals: &Totals, time: &str, width: u16) -> String {
    columns(time, &figures::all_tokens(totals), &figures::cost(totals), width)
}

fn columns(time: &str, tokens: &str, cost: &str, width: u16) -> String {
    if width < ROOMY {
        format!(" {time:>7} {cost:>7} ")
    } else {
        format!(" {time:>7} {tokens:>7} {cost:>8} ")
    }
}
