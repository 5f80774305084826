//! The runs of a snapshot, with what their loaded attempts add.

use rustc_hash::FxHashMap;

use crate::fact::{Attempt, EvalRun, Key, Stage, UsageSource};
use crate::session::Snapshot;
use crate::tree::{Figure, Totals};

impl Snapshot {
    /// Every run as its folder lists it, siblings too.
    pub fn listed_runs(&self) -> Vec<EvalRun> {
        let listed = self.intake.listings.values().flat_map(|runs| runs.iter());
        let mut runs: Vec<EvalRun> = listed.cloned().collect();
        self.fill_in_usage(&mut runs);
        runs
    }

    /// Gives the attempts whose framework saves no usage that of their transcript, if it is loaded.
    pub fn fill_in_usage(&self, runs: &mut [EvalRun]) {
        let mut loaded: FxHashMap<Key, &Totals> = FxHashMap::default();
        for session in &self.sessions {
            if let Some(evaluation) = &session.about.eval {
                loaded.insert(evaluation.attempt.session, &session.totals);
            }
        }
        for attempt in runs.iter_mut().flat_map(|run| &mut run.attempts) {
            if attempt.usage_source == UsageSource::UnreadTranscript
                && let Some(totals) = loaded.get(&attempt.session)
            {
                take_usage(attempt, totals);
            }
        }
    }
}

fn take_usage(attempt: &mut Attempt, totals: &Totals) {
    attempt.usage.tokens = totals.tokens;
    attempt.usage.cost = totals.cost().value();
    attempt.usage_source = match totals.cost() {
        _ if totals.lacks_tokens() => UsageSource::PartialTranscript,
        Figure::AtLeast(_) => UsageSource::PartialTranscript,
        Figure::Estimated(_) => UsageSource::PricedTranscript,
        // A timeout loses the transcript of an agent that did spend.
        Figure::Unknown if attempt.stage == Stage::Work => UsageSource::PartialTranscript,
        Figure::Measured(_) | Figure::Unknown => UsageSource::Saved,
    };
}
