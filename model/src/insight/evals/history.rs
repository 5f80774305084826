//! One eval's results in one experiment, run after run.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::tally::Tally;
use crate::fact::{Attempt, EvalRun, Time, Verdict};

/// How an eval did against its baseline. Most in need of attention first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Regressed,
    /// It has evidence, and no baseline.
    New,
    StillFailing,
    /// It has no evidence.
    Unknown,
    Fixed,
    StillPassing,
}

/// What one run says of one eval.
#[derive(Clone, Debug)]
pub struct EvalResult {
    /// The name of the run.
    pub run: String,
    pub started: Option<Time>,
    pub attempts: Vec<Attempt>,
    pub tally: Tally,
}

/// An [`EvalResult`] that is only borrowed. Most results give no more than a mark in a history.
pub(super) struct Entry<'a> {
    pub run: &'a EvalRun,
    pub attempts: Vec<&'a Attempt>,
    /// Of the attempts that no earlier run lists.
    pub executed: Tally,
}

/// Each eval's entries, oldest first, by experiment and eval. A name that is not known is empty.
pub(super) type Histories<'a> = BTreeMap<(&'a str, &'a str), Vec<Entry<'a>>>;

pub(super) fn histories<'a>(oldest_first: &[&'a EvalRun]) -> Histories<'a> {
    let mut histories = Histories::new();
    let mut seen = FxHashSet::default();
    for &run in oldest_first {
        let mut by_eval: BTreeMap<(&str, &str), Vec<&Attempt>> = BTreeMap::new();
        for attempt in &run.attempts {
            let experiment = attempt.experiment.as_deref().unwrap_or_default();
            let eval = attempt.eval.as_deref().unwrap_or_default();
            by_eval.entry((experiment, eval)).or_default().push(attempt);
        }
        for (name, attempts) in by_eval {
            // A reused attempt whose own run is gone is all that is left of that execution.
            let unseen = attempts.iter().copied().filter(|attempt| seen.insert(attempt.session));
            let executed = Tally::of(unseen);
            histories.entry(name).or_default().push(Entry { run, attempts, executed });
        }
    }
    histories
}

impl Entry<'_> {
    pub fn tally(&self) -> Tally {
        Tally::of(self.attempts.iter().copied())
    }

    pub fn is_execution(&self) -> bool {
        self.executed != Tally::default()
    }

    pub fn can_be_baseline(&self) -> bool {
        self.executed.decided() > 0
    }

    pub fn to_result(&self) -> EvalResult {
        let mut attempts: Vec<Attempt> = self.attempts.iter().copied().cloned().collect();
        attempts.sort_by_key(|attempt| attempt.number);
        EvalResult {
            run: self.run.name.clone(),
            started: self.run.started,
            tally: self.tally(),
            attempts,
        }
    }
}

impl EvalResult {
    /// Whether its run took over every attempt from an earlier one.
    pub fn is_reused(&self) -> bool {
        self.attempts.iter().all(|attempt| attempt.reused)
    }
}

impl Change {
    pub const ALL: [Change; 6] = [
        Change::Regressed,
        Change::New,
        Change::StillFailing,
        Change::Unknown,
        Change::Fixed,
        Change::StillPassing,
    ];

    pub(super) fn between(baseline: Option<Tally>, now: Tally) -> Change {
        if now.decided() == 0 {
            return Change::Unknown;
        }
        let Some(baseline) = baseline else { return Change::New };
        let passes = |tally: Tally| tally.verdict() == Some(Verdict::Passed);
        match (passes(baseline), passes(now)) {
            (true, true) => Change::StillPassing,
            (true, false) => Change::Regressed,
            (false, true) => Change::Fixed,
            (false, false) => Change::StillFailing,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Change::Regressed => "regressed",
            Change::New => "new",
            Change::StillFailing => "still_failing",
            Change::Unknown => "unknown",
            Change::Fixed => "fixed",
            Change::StillPassing => "still_passing",
        }
    }
}
