//! When each step happened: as its call's span says, or spread evenly between the steps that have
//! one.

use std::time::Duration;

use spanwatch_model::Time;

use super::attempt_log::{AttemptLog, StepId, StepKind};
use super::pairing::Calls;
use super::windows::Window;

/// Keeps rows in order that have no time between them.
pub(super) const TICK: Duration = Duration::from_nanos(1);

/// A time for each step of a round. Words take the time of the step that they lead up to.
pub(super) fn in_round(
    round: usize,
    log: &AttemptLog<'_>,
    calls: &Calls<'_>,
    window: &Window,
) -> Vec<Time> {
    let steps = &log.rounds[round].steps;
    let measured: Vec<Option<Time>> =
        (0..steps.len()).map(|step| by_span(StepId { round, step }, log, calls, window)).collect();
    let mut times = spread(&measured, window.start, window.worked_until);

    let mut next = window.worked_until;
    for step in (0..steps.len()).rev() {
        // A call that waits for a person ends its round, and a refusal begins the next.
        let waited = calls.of_step(StepId { round, step }).is_some_and(|call| call.was_asked_about);
        match steps[step].kind {
            StepKind::Reply | StepKind::Thinking => times[step] = next,
            StepKind::Call { .. } if waited => times[step] = next,
            StepKind::Result { .. } if waited && measured[step].is_none() => {
                times[step] = window.start + TICK;
            }
            StepKind::Call { .. } | StepKind::Result { .. } => next = times[step],
            _ => {}
        }
    }
    times
}

fn by_span(id: StepId, log: &AttemptLog<'_>, calls: &Calls<'_>, window: &Window) -> Option<Time> {
    let span = calls.of_step(id)?.span?;
    if !window.spans.contains(&span) {
        return None;
    }
    match log.step(id).kind {
        StepKind::Result { .. } => Some(log.spans[span].end),
        _ => Some(log.spans[span].start),
    }
}

/// Fills in the unknown times evenly between the known ones.
///
/// ```text
/// ? ? 6 ?  within 0..10    →    2 4 6 8
/// ```
fn spread(known: &[Option<Time>], start: Time, end: Time) -> Vec<Time> {
    let mut times: Vec<Time> = Vec::with_capacity(known.len());
    for run in known.split_inclusive(Option::is_some) {
        let from = times.last().copied().unwrap_or(start);
        let until = run[run.len() - 1];
        let unknown = run.iter().filter(|time| time.is_none()).count() as u32;
        let pace = until.unwrap_or(end).since(from) / (unknown + 1);
        for step in 1..=unknown {
            times.push(from + pace * step);
        }
        times.extend(until);
    }
    times
}
