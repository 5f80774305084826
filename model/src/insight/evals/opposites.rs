//! Finds the attempt that another is best compared with.

use crate::fact::{Attempt, EvalRun, Key, Time, Verdict};

/// An attempt, and when the run that made it began.
#[derive(Clone, Debug)]
pub struct Witness {
    pub attempt: Attempt,
    pub run_started: Option<Time>,
}

/// A passing attempt and a failing one of the same eval, of which `session` is one.
///
/// The other comes from the same experiment if it can, and from the latest run up to its own. Later
/// runs come after that, and an attempt that only errored comes last.
pub fn opposites(runs: &[EvalRun], session: Key) -> Option<[Witness; 2]> {
    let all = || runs.iter().flat_map(|run| run.attempts.iter().map(move |attempt| (run, attempt)));
    let (own_run, own) = all()
        .filter(|(_, attempt)| attempt.session == session)
        .min_by_key(|(_, attempt)| attempt.reused)?;
    let passed = |attempt: &Attempt| attempt.verdict == Some(Verdict::Passed);
    let is_opposite = |other: &Attempt| {
        (passed(own) && other.is_failure()) || (own.is_failure() && passed(other))
    };
    let remoteness = |&(run, other): &(&EvalRun, &Attempt)| {
        let apart = run.started.zip(own_run.started).map(|(a, b)| a.distance(b));
        let is_error = other.verdict == Some(Verdict::Errored);
        let is_later = run.started > own_run.started;
        (is_error, other.experiment != own.experiment, is_later, other.reused, apart)
    };
    let (other_run, other) = all()
        .filter(|(_, other)| other.eval == own.eval && is_opposite(other))
        .min_by_key(remoteness)?;

    let mut pair = [(own_run, own), (other_run, other)]
        .map(|(run, attempt)| Witness { attempt: attempt.clone(), run_started: run.started });
    if !passed(own) {
        pair.reverse();
    }
    Some(pair)
}
