//! The words and figures for runs and evals.

use std::time::Duration;

use spanwatch_model::insight::evals::{Change, EvalResult, Tally, most_telling};
use spanwatch_model::{Attempt, EvalRun, Figure, Pending, RunState, Verdict};

use crate::sheet::Tone;
use crate::{figures, text};

/// How many executions a history shows.
const LONGEST_HISTORY: usize = 8;
/// Experiments' names up to this wide are shown whole.
const SHORT_NAME: usize = 14;

pub fn change(change: Change) -> &'static str {
    match change {
        Change::StillFailing => "still failing",
        Change::StillPassing => "still passing",
        Change::Unknown => "without evidence",
        other => other.name(),
    }
}

pub fn mark(verdict: Option<Verdict>) -> (&'static str, Tone) {
    match verdict {
        Some(Verdict::Failed) => ("✗", Tone::Error),
        Some(Verdict::Errored) => ("⚠", Tone::Warning),
        Some(Verdict::Passed) => ("✓", Tone::Good),
        Some(Verdict::Skipped) => ("○", Tone::Muted),
        None => ("□", Tone::Muted),
    }
}

/// The part of a history that is shown.
pub fn recent(history: &[Option<Verdict>]) -> &[Option<Verdict>] {
    &history[history.len().saturating_sub(LONGEST_HISTORY)..]
}

/// `2/3`: how many passed, of those that passed or failed.
pub fn score(tally: Tally) -> String {
    if tally.decided() == 0 {
        "–".into()
    } else {
        format!("{}/{}", tally.passed, tally.decided())
    }
}

/// It is 0% or 100% only if that is exact.
pub fn pass_rate(tally: Tally) -> String {
    let Some(rate) = tally.pass_rate() else { return "?".into() };
    let percent = (rate * 100.0).round();
    format!("{}%", if tally.is_flaky() { percent.clamp(1.0, 99.0) } else { percent })
}

/// Why an eval did not pass. For one that did, why one of its attempts errored.
pub fn reason(result: &EvalResult) -> Option<&str> {
    most_telling(&result.attempts)?.reason.as_deref()
}

/// `18/54 · 6 running` or `killed`, and nothing for a run that finished.
pub fn state(run: &EvalRun) -> Option<String> {
    if run.state == RunState::Finished {
        return None;
    }
    let Some(Pending { running, queued }) = run.pending else {
        return Some(run.state.name().into());
    };
    let done = run.attempts.len() as u64;
    // Some formats save no attempt before the end, so none saved is not none done.
    if done == 0 {
        return Some(format!("{running} running · {queued} queued"));
    }
    let planned = done + u64::from(running) + u64::from(queued);
    Some(format!("{done}/{planned} · {running} running"))
}

pub fn run_duration(run: &EvalRun) -> String {
    match (run.duration(), run.least_duration()) {
        (Some(duration), _) => figures::duration(duration),
        (None, Some(least)) => format!("≥{}", figures::duration(least)),
        (None, None) => "?".into(),
    }
}

/// The sum of the attempts' own durations.
pub fn attempts_duration<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Figure<Duration> {
    let mut sum: Option<Duration> = None;
    let mut lacks_one = false;
    for attempt in attempts {
        match attempt.duration {
            Some(duration) => sum = Some(sum.unwrap_or_default().saturating_add(duration)),
            None => lacks_one |= attempt.verdict != Some(Verdict::Skipped),
        }
    }
    match sum {
        None => Figure::Unknown,
        Some(sum) if lacks_one => Figure::AtLeast(sum),
        Some(sum) => Figure::Measured(sum),
    }
}

pub fn experiment(name: &str) -> String {
    if name.is_empty() { "(no experiment)".into() } else { text::line(name) }
}

pub fn experiment_of(run: &EvalRun) -> &str {
    run.experiments.first().map_or("", String::as_str)
}

/// Long names, without the words that they all begin with.
///
/// ```text
/// compare/codex-luna  compare/codex-luna--notes    →    luna  luna--notes
/// ```
pub fn short_names(names: &[&str]) -> Vec<String> {
    let names: Vec<String> = names.iter().map(|name| experiment(name)).collect();
    if names.iter().all(|name| text::width(name) <= SHORT_NAME) {
        return names;
    }
    let mut shared = 0;
    for (index, _) in names[0].match_indices(['/', '-', '_', ' ']) {
        let start = &names[0][..=index];
        if names.iter().all(|name| name.starts_with(start) && name.len() > start.len()) {
            shared = start.len();
        }
    }
    names.iter().map(|name| name[shared..].to_owned()).collect()
}
