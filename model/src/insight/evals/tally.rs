//! Sums over attempts.

use crate::fact::{Attempt, UsageSource, Verdict};
use crate::tree::Totals;

/// Attempts, counted by verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
    pub errored: u32,
    pub skipped: u32,
    /// Their verdict was not saved, or cannot be read.
    pub unjudged: u32,
}

impl Tally {
    pub fn of<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Tally {
        let mut tally = Tally::default();
        for attempt in attempts {
            match attempt.verdict {
                Some(Verdict::Passed) => tally.passed += 1,
                Some(Verdict::Failed) => tally.failed += 1,
                Some(Verdict::Errored) => tally.errored += 1,
                Some(Verdict::Skipped) => tally.skipped += 1,
                None => tally.unjudged += 1,
            }
        }
        tally
    }

    /// The attempts that are evidence. An error or a skip says nothing about the agent.
    pub fn decided(self) -> u32 {
        self.passed + self.failed
    }

    pub fn is_flaky(self) -> bool {
        self.passed > 0 && self.failed > 0
    }

    /// From 0 to 1, and unknown without evidence.
    pub fn pass_rate(self) -> Option<f64> {
        if self.decided() == 0 {
            return None;
        }
        Some(f64::from(self.passed) / f64::from(self.decided()))
    }

    /// The verdict on the attempts as a whole. One failure outweighs any number of passes.
    pub fn verdict(self) -> Option<Verdict> {
        if self.failed > 0 {
            Some(Verdict::Failed)
        } else if self.passed > 0 {
            Some(Verdict::Passed)
        } else if self.errored > 0 {
            Some(Verdict::Errored)
        } else if self.skipped > 0 {
            Some(Verdict::Skipped)
        } else {
            None
        }
    }
}

/// The tokens and the cost.
pub fn totals<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Totals {
    let mut totals = Totals::default();
    for attempt in attempts {
        totals += &Totals::spent(&attempt.usage, None);
        match attempt.usage_source {
            UsageSource::Saved => {}
            UsageSource::PricedTranscript => totals.estimated += 1,
            UsageSource::UnreadTranscript | UsageSource::PartialTranscript => totals.uncounted += 1,
        }
    }
    totals
}

/// The attempt to look at first: a failed one, or else one that errored.
pub fn most_telling(attempts: &[Attempt]) -> Option<&Attempt> {
    attempts.iter().min_by_key(|attempt| (!attempt.is_failure(), attempt.verdict, attempt.number))
}
