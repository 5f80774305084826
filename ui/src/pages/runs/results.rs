//! What the browser has worked out from the listings, and which attempts it has asked to load.

use std::collections::HashSet;
use std::sync::Arc;

use spanwatch_model::insight::evals::{Baseline, Review};
use spanwatch_model::{Attempt, EvalRun, Key, Listings, Snapshot, UsageSource};

#[derive(Default)]
pub struct Results {
    /// Newest first.
    pub runs: Vec<EvalRun>,
    pub review: Arc<Review>,
    listings: Listings,
    /// How many attempts were loaded, since those can add their tokens.
    loaded: usize,
    requested: HashSet<Key>,
    unsent: Vec<Key>,
}

impl Results {
    /// Returns whether anything changed.
    pub fn take_in(&mut self, snapshot: &Snapshot) -> bool {
        let listings = &snapshot.intake.listings;
        let is_same = |(ours, theirs)| Arc::ptr_eq(ours, theirs);
        let is_relisted = self.listings.len() != listings.len()
            || !self.listings.values().zip(listings.values()).all(is_same);
        let evaluations =
            snapshot.sessions.iter().filter_map(|session| session.about.eval.as_ref());
        let loaded = evaluations.filter(|evaluation| lacks_usage(&evaluation.attempt)).count();
        if !is_relisted && loaded == self.loaded {
            return false;
        }
        self.listings = listings.clone();
        self.loaded = loaded;
        self.runs = snapshot.intake.eval_runs();
        if is_relisted {
            self.forget_outdated(snapshot);
        }
        snapshot.fill_in_usage(&mut self.runs);
        let review = Arc::new(Review::of(&snapshot.listed_runs(), Baseline::EarlierRuns));
        self.request_usage(review.matrix.attempts());
        self.review = review;
        true
    }

    /// It is loaded before those that are wanted only for their tokens.
    pub fn request(&mut self, session: Key) {
        if self.requested.insert(session) || self.unsent.contains(&session) {
            self.unsent.retain(|unsent| *unsent != session);
            self.unsent.insert(0, session);
        }
    }

    pub fn request_usage<'a>(&mut self, attempts: impl IntoIterator<Item = &'a Attempt>) {
        for attempt in attempts {
            if lacks_usage(attempt) && self.requested.insert(attempt.session) {
                self.unsent.push(attempt.session);
            }
        }
    }

    pub fn take_requests(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.unsent)
    }

    /// An attempt that was read before its run had saved its verdict is read again.
    fn forget_outdated(&mut self, snapshot: &Snapshot) {
        for attempt in self.runs.iter().flat_map(|run| &run.attempts) {
            if self.requested.contains(&attempt.session)
                && let Some(session) = snapshot.session(attempt.session)
                && let Some(evaluation) = &session.about.eval
                && !attempt.reused
                && evaluation.attempt != *attempt
            {
                self.requested.remove(&attempt.session);
            }
        }
    }
}

fn lacks_usage(attempt: &Attempt) -> bool {
    attempt.usage_source == UsageSource::UnreadTranscript
}
