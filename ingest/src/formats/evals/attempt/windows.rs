//! When each round ran: as stored, or else as its spans show, or else by its share of the steps.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use spanwatch_model::{Attempt, Time};

use super::attempt_log::{AttemptLog, Round};
use super::spans::Span;

/// The pace of an attempt that stores no duration at all.
const TIME_PER_STEP: Duration = Duration::from_secs(1);
/// How far a window reaches beyond its spans, so that they lie strictly inside it.
const MARGIN: Duration = Duration::from_micros(100);

/// When a round ran.
pub(super) struct Window {
    pub start: Time,
    /// When the framework was done with it. That includes a wait for late spans.
    pub end: Time,
    /// When its work ended.
    pub worked_until: Time,
    pub is_measured: bool,
    /// Its spans, as indices.
    pub spans: Range<usize>,
}

/// A stretch of time that spans cover without a break. Each round that was traced makes one.
#[derive(Clone, Copy)]
struct Burst {
    start: Time,
    end: Time,
}

/// One window for each round. Spans without any steps get rounds of their own.
pub(super) fn of_rounds(log: &mut AttemptLog<'_>, attempt: &Attempt) -> Vec<Window> {
    let mut bursts = bursts(&log.spans);
    if log.rounds.is_empty() {
        log.rounds.resize_with(bursts.len(), Round::default);
    }
    if log.rounds.iter().all(|round| round.timing.is_none()) {
        bursts = parted_at_longest_gaps(&bursts, log.rounds.len());
    }
    let mut windows = lay_out(log, &bursts, attempt);
    share_out_spans(&mut windows, &bursts, &log.spans);
    windows
}

/// Windows that follow each other, and have no spans yet.
fn lay_out(log: &AttemptLog<'_>, bursts: &[Burst], attempt: &Attempt) -> Vec<Window> {
    let origin = attempt_start(log, bursts, attempt);
    // A round's message counts as a step.
    let mut steps_left: usize = log.rounds.iter().map(|round| round.steps.len() + 1).sum();
    let attempt_end = origin + attempt.duration.unwrap_or(TIME_PER_STEP * steps_left as u32);

    let mut windows: Vec<Window> = Vec::new();
    for (index, round) in log.rounds.iter().enumerate() {
        let steps = round.steps.len() + 1;
        let earliest = windows.last().map(|window| window.end + Duration::from_micros(1));
        // Rounds after the last burst died before they exported anything.
        let burst = if bursts.len() <= log.rounds.len() { bursts.get(index) } else { None };
        let (start, end) = if let Some(timing) = round.timing {
            (origin + timing.offset, origin + timing.offset + timing.duration)
        } else if let Some(burst) = burst {
            (burst.start, burst.end)
        } else {
            let start = earliest.unwrap_or(origin);
            let share = steps as f64 / steps_left as f64;
            (start, start + attempt_end.since(start).mul_f64(share))
        };
        steps_left -= steps;

        let start = earliest.map_or(start, |earliest| start.max(earliest));
        let end = end.max(start + Duration::from_micros(steps as u64));
        let is_measured = round.timing.is_some() || burst.is_some();
        windows.push(Window { start, end, worked_until: end, is_measured, spans: 0..0 });
    }
    windows
}

fn attempt_start(log: &AttemptLog<'_>, bursts: &[Burst], attempt: &Attempt) -> Time {
    let first_timing = log.rounds.first().and_then(|round| round.timing);
    let first_offset = first_timing.map_or(Duration::ZERO, |timing| timing.offset);
    let by_spans = bursts.first().map(|burst| burst.start - first_offset);
    attempt.started.or(by_spans).or(log.fallback_start).unwrap_or(Time::MIN)
}

/// Gives each window the spans that begin before the next round does, and widens it to hold them.
fn share_out_spans(windows: &mut [Window], bursts: &[Burst], spans: &[Span<'_>]) {
    let mut taken = 0;
    for index in 0..windows.len() {
        let next_start = if index + 1 == windows.len() {
            Time::MAX
        } else if bursts.len() == windows.len() {
            bursts[index + 1].start
        } else {
            windows[index + 1].start
        };
        let own = taken..spans.partition_point(|span| span.start < next_start).max(taken);
        let window = &mut windows[index];
        if let Some(last_end) = spans[own.clone()].iter().map(|span| span.end).max() {
            window.start = window.start.min(spans[own.start].start - MARGIN);
            window.worked_until = last_end + MARGIN;
            window.end = window.end.max(last_end);
        }
        taken = own.end;
        window.spans = own;
    }
}

fn bursts(spans: &[Span<'_>]) -> Vec<Burst> {
    let mut bursts: Vec<Burst> = Vec::new();
    for span in spans {
        if let Some(last) = bursts.last_mut()
            && span.start <= last.end + Duration::from_millis(1)
        {
            last.end = last.end.max(span.end);
        } else {
            bursts.push(Burst { start: span.start, end: span.end });
        }
    }
    bursts
}

/// Joins bursts until there are at most `most`.
///
/// ```text
/// 0..2  3..4  20..25  26..30    →    0..4  20..30    (at most 2)
/// ```
fn parted_at_longest_gaps(bursts: &[Burst], most: usize) -> Vec<Burst> {
    let gap_after = |index: usize| match bursts.get(index + 1) {
        Some(next) => next.start.since(bursts[index].end),
        None => Duration::MAX,
    };
    let mut lasts: Vec<usize> = (0..bursts.len()).collect();
    lasts.sort_by_key(|&index| Reverse(gap_after(index)));
    lasts.truncate(most);
    lasts.sort_unstable();

    let mut joined = Vec::new();
    let mut first = 0;
    for last in lasts {
        joined.push(Burst { start: bursts[first].start, end: bursts[last].end });
        first = last + 1;
    }
    joined
}
