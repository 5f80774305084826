//! The table of figures for two runs.

use std::time::Duration;

use spanwatch_model::insight::{Phase, TimeSplit};
use spanwatch_model::{Cost, Counted, Session, Time, Totals};

use crate::figures;

/// A name, the figure of each run, and the change from the first to the second.
pub type Row = [String; 4];

pub fn rows(a: &Session, b: &Session, now: Time) -> Vec<Row> {
    let mut rows = if a.has_spread_times() || b.has_spread_times() {
        vec![attempt_time_row(a, b)]
    } else {
        time_rows(&a.time_split(now), &b.time_split(now))
    };
    let count = |name, of: fn(&Totals) -> Option<u64>| {
        row(name, of(&a.totals), of(&b.totals), figures::count)
    };
    rows.extend([
        count("requests", |totals| totals.known(Counted::REQUESTS)),
        count("calls", |totals| totals.known(Counted::TOOL_CALLS)),
        count("· failed", |totals| totals.known(Counted::TOOL_CALLS).map(|_| totals.failed_calls)),
        count("tokens in", |totals| totals.tokens.prompt()),
        count("tokens out", |totals| totals.tokens.output),
        cost_row(&a.totals, &b.totals),
    ]);
    rows
}

fn time_rows(a: &TimeSplit, b: &TimeSplit) -> Vec<Row> {
    let mut rows = vec![time_row("time", a.total(), b.total())];
    for phase in Phase::ALL {
        if a.shares().chain(b.shares()).any(|(with_share, _)| with_share == phase) {
            rows.push(time_row(&format!("· {}", phase.name()), a[phase], b[phase]));
        }
    }
    rows
}

/// Of times that were spread evenly, only the whole attempt's duration was measured.
fn attempt_time_row(a: &Session, b: &Session) -> Row {
    let took = |session: &Session| {
        let evaluation = session.about.eval.as_ref()?;
        Some(evaluation.attempt.duration?.as_millis() as u64)
    };
    let [name, a, b, change] = row("time", took(a), took(b), show_millis);
    let without_percent = change.split(" (").next().unwrap_or_default();
    [name, a, b, without_percent.to_owned()]
}

fn show_millis(millis: u64) -> String {
    figures::duration(Duration::from_millis(millis))
}

fn time_row(name: &str, a: Duration, b: Duration) -> Row {
    row(name, Some(a.as_millis() as u64), Some(b.as_millis() as u64), show_millis)
}

fn cost_row(a: &Totals, b: &Totals) -> Row {
    let show = |micros| {
        let cost = Cost::from_usd(micros as f64 / 1e6);
        figures::fine_cost(&Totals { cost, ..Totals::default() })
    };
    let mut change = change(whole_cost_in_micros(a), whole_cost_in_micros(b), show);
    if (a.estimated > 0 || b.estimated > 0) && change.contains('$') {
        change.insert(0, '≈');
    }
    ["cost".to_owned(), figures::fine_cost(a), figures::fine_cost(b), change]
}

/// None for a lower bound, since the difference between two says nothing.
fn whole_cost_in_micros(totals: &Totals) -> Option<u64> {
    if totals.unpriced > 0 {
        return None;
    }
    Some((totals.cost?.usd() * 1e6) as u64)
}

fn row(name: &str, a: Option<u64>, b: Option<u64>, show: fn(u64) -> String) -> Row {
    let cell = |value: Option<u64>| value.map_or("?".into(), show);
    [name.to_owned(), cell(a), cell(b), change(a, b, show)]
}

/// `+12 (+50%)`.
fn change(a: Option<u64>, b: Option<u64>, show: fn(u64) -> String) -> String {
    let (Some(a), Some(b)) = (a, b) else { return "?".into() };
    if a == b {
        return "=".into();
    }
    let sign = if b > a { '+' } else { '-' };
    let mut change = format!("{sign}{}", show(a.abs_diff(b)));
    if a > 0 {
        change += &format!(" ({sign}{:.0}%)", a.abs_diff(b) as f64 * 100.0 / a as f64);
    }
    change
}
