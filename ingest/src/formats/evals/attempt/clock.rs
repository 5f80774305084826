//! Times for sends and steps: measured where something stores them, and spread evenly in between.

use std::time::Duration;

use spanwatch_model::{Attempt, Time};

use super::{Script, Send, Span};

/// The pace of an attempt that stores no duration at all.
const STEP: Duration = Duration::from_secs(1);

/// When a send ran.
#[derive(Clone)]
pub(super) struct Window {
    pub start: Time,
    /// When the framework was done with it. That includes a wait for late spans.
    pub end: Time,
    /// When its work ended.
    pub worked_until: Time,
    pub measured: bool,
    /// Its spans, as indices.
    pub spans: std::ops::Range<usize>,
}

/// One window for each send. Spans without any steps get sends of their own.
pub(super) fn windows(script: &mut Script<'_>, attempt: &Attempt) -> Vec<Window> {
    let mut bursts = bursts(&script.spans);
    if script.sends.is_empty() {
        script.sends.resize_with(bursts.len(), Send::default);
    }
    let (sends, spans) = (&script.sends, &script.spans);
    if sends.iter().all(|send| send.timing.is_none()) {
        bursts = parted_at_longest_gaps(&bursts, sends.len());
    }
    let first_offset =
        sends.first().and_then(|send| send.timing).map_or(Duration::ZERO, |timing| timing.offset);
    let by_spans = bursts.first().map(|&(start, _)| start - first_offset);
    let origin = attempt.started.or(by_spans).or(script.near).unwrap_or(Time::MIN);
    let steps: usize = sends.iter().map(|send| send.steps.len() + 1).sum();
    let whole_end = origin + attempt.duration.unwrap_or(STEP * steps as u32);

    // Each traced send is one burst. The sends that come after the last one died before they
    // exported anything.
    let follows_bursts = bursts.len() <= sends.len();
    let (mut windows, mut steps_left) = (Vec::<Window>::new(), steps);
    for (index, send) in sends.iter().enumerate() {
        let timed = send
            .timing
            .map(|timing| (origin + timing.offset, origin + timing.offset + timing.duration));
        let measured = timed.or(bursts.get(index).copied().filter(|_| follows_bursts));
        let earliest = windows.last().map(|window| window.end + Duration::from_micros(1));
        let (start, end) = measured.unwrap_or_else(|| {
            let start = earliest.unwrap_or(origin);
            (
                start,
                start
                    + whole_end
                        .since(start)
                        .mul_f64((send.steps.len() + 1) as f64 / steps_left as f64),
            )
        });
        steps_left -= send.steps.len() + 1;
        let start = earliest.map_or(start, |earliest| start.max(earliest));
        let end = end.max(start + Duration::from_micros(send.steps.len() as u64 + 1));
        windows.push(Window {
            start,
            end,
            worked_until: end,
            measured: measured.is_some(),
            spans: 0..0,
        });
    }

    let mut taken = 0;
    for index in 0..windows.len() {
        let next_burst = bursts
            .get(index + 1)
            .map(|&(start, _)| start)
            .filter(|_| bursts.len() == windows.len());
        let next =
            next_burst.or(windows.get(index + 1).map(|window| window.start)).unwrap_or(Time::MAX);
        let own = taken..spans.partition_point(|span| span.start < next).max(taken);
        let window = &mut windows[index];
        if let Some(last) = spans[own.clone()].iter().map(|span| span.end).max() {
            window.start = window.start.min(spans[own.start].start - Duration::from_micros(100));
            (window.worked_until, window.end) =
                (last + Duration::from_micros(100), window.end.max(last));
        }
        (taken, window.spans) = (own.end, own);
    }
    windows
}

/// The stretches of time that spans cover without a break.
fn bursts(spans: &[Span<'_>]) -> Vec<(Time, Time)> {
    let mut bursts: Vec<(Time, Time)> = Vec::new();
    for span in spans {
        match bursts.last_mut().filter(|(_, end)| span.start <= *end + Duration::from_millis(1)) {
            Some((_, end)) => *end = span.end.max(*end),
            None => bursts.push((span.start, span.end)),
        }
    }
    bursts
}

/// Joins bursts until there are at most `most`.
fn parted_at_longest_gaps(bursts: &[(Time, Time)], most: usize) -> Vec<(Time, Time)> {
    let mut ends: Vec<usize> = (1..=bursts.len()).collect();
    let gap = |end: usize| {
        bursts.get(end).map_or(Duration::MAX, |(next, _)| next.since(bursts[end - 1].1))
    };
    ends.sort_by_key(|&end| std::cmp::Reverse(gap(end)));
    ends.truncate(most);
    ends.sort_unstable();
    let starts = [0].into_iter().chain(ends.iter().copied());
    starts.zip(&ends).map(|(start, end)| (bursts[start].0, bursts[end - 1].1)).collect()
}

/// Fills in the unknown times evenly between the known ones.
pub(super) fn spread(known: &[Option<Time>], start: Time, end: Time) -> Vec<Time> {
    let mut times: Vec<Time> = Vec::with_capacity(known.len());
    for run in known.split_inclusive(Option::is_some) {
        let from = times.last().copied().unwrap_or(start);
        let (unknown, anchor) =
            (run.iter().filter(|time| time.is_none()).count() as u32, run[run.len() - 1]);
        let pace = anchor.unwrap_or(end).since(from) / (unknown + 1);
        times.extend((1..=unknown).map(|step| from + pace * step).chain(anchor));
    }
    times
}
