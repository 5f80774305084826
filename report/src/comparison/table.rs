//! The table of figures for two runs.

use std::time::Duration;

use spanwatch_model::insight::{Phase, TimeSplit};
use spanwatch_model::{Cost, Counted, Figure, Session, Time, Totals};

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
        tokens_row("tokens in", a.totals.prompt_tokens(), b.totals.prompt_tokens()),
        tokens_row("tokens out", a.totals.output_tokens(), b.totals.output_tokens()),
        cost_row(&a.totals, &b.totals),
    ]);
    rows
}

fn time_rows(a: &TimeSplit, b: &TimeSplit) -> Vec<Row> {
    let mut rows = vec![time_row("time", a.total(), b.total())];
    for phase in Phase::ALL {
        if a.shares().iter().chain(&b.shares()).any(|share| share.phase == phase) {
            rows.push(time_row(&format!("· {}", phase.name()), a.part(phase), b.part(phase)));
        }
    }
    rows
}

/// Where times were spread evenly, only the whole attempt's duration was measured. That includes
/// its set-up and its checks, so a change in percent would say little about the agent.
fn attempt_time_row(a: &Session, b: &Session) -> Row {
    let took = |session: &Session| {
        let duration = session.about.eval.as_ref().and_then(|eval| eval.attempt.duration);
        duration.map_or(Figure::Unknown, Figure::Measured)
    };
    let [name, a, b, change] = time_row("time", took(a), took(b));
    let without_percent = change.split(" (").next().unwrap_or_default();
    [name, a, b, without_percent.to_owned()]
}

fn time_row(name: &str, a: Figure<Duration>, b: Figure<Duration>) -> Row {
    let millis = |time: Duration| time.as_millis() as u64;
    let show = |millis| figures::duration(Duration::from_millis(millis));
    let change = marked_change(a.map(millis), b.map(millis), show);
    [name.to_owned(), figures::took(a), figures::took(b), change]
}

fn tokens_row(name: &str, a: Figure<u64>, b: Figure<u64>) -> Row {
    let cell = |tokens| figures::marked(tokens, figures::count);
    [name.to_owned(), cell(a), cell(b), marked_change(a, b, figures::count)]
}

fn cost_row(a: &Totals, b: &Totals) -> Row {
    let micros = |cost: Cost| (cost.usd() * 1e6) as u64;
    let show = |micros| {
        let cost = Cost::from_usd(micros as f64 / 1e6).unwrap_or_default();
        figures::dollars(Figure::Measured(cost), 3)
    };
    let change = marked_change(a.cost().map(micros), b.cost().map(micros), show);
    ["cost".to_owned(), figures::fine_cost(a), figures::fine_cost(b), change]
}

fn marked_change(a: Figure<u64>, b: Figure<u64>, show: fn(u64) -> String) -> String {
    match a + b {
        Figure::Estimated(_) if a.value() != b.value() => {
            format!("≈{}", change(a.value(), b.value(), show))
        }
        Figure::Measured(_) | Figure::Estimated(_) => change(a.value(), b.value(), show),
        // The difference between lower bounds says nothing.
        Figure::AtLeast(_) | Figure::Unknown => "?".into(),
    }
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
