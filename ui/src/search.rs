//! The search that is in force. It runs off the drawing thread, and again on whatever is new.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use regex::Regex;
use spanwatch_model::Session;
use spanwatch_model::query::{Bookmark, Matches, Search, Searched};
use spanwatch_report::search::ArgumentValues;

use crate::Host;
use crate::job::Job;

#[derive(Default)]
pub struct SearchJob {
    search: Option<Search>,
    matches: Matches,
    /// The request is the number of the run.
    job: Job<u64, Matches>,
    runs: u64,
    is_running: bool,
    /// What the latest run was given. An `Arc` would keep an old snapshot in memory.
    session: Weak<Session>,
    searched: Arc<Mutex<Searched>>,
}

impl SearchJob {
    pub fn is_active(&self) -> bool {
        self.search.is_some()
    }

    pub fn regex(&self) -> Option<&Regex> {
        self.search.as_ref().map(Search::regex)
    }

    pub fn matches(&self) -> &Matches {
        &self.matches
    }

    pub fn start(
        &mut self,
        search: Search,
        session: &Arc<Session>,
        from_turn: usize,
        host: &Arc<dyn Host>,
    ) {
        if self.regex().is_some_and(|regex| regex.as_str() == search.regex().as_str()) {
            return;
        }
        self.job.cancel();
        self.search = Some(search);
        self.matches = Matches::default();
        self.runs = 0;
        self.searched = Arc::default();
        self.run(session, from_turn, host);
    }

    pub fn end(&mut self) {
        *self = SearchJob::default();
    }

    /// Takes in new results, and keeps up with the session. Returns the first match when the first
    /// run has just found it: one that is written later does not move the cursor.
    pub fn update(&mut self, session: &Arc<Session>, host: &Arc<dyn Host>) -> Option<Bookmark> {
        let awaits_first = self.runs == 1 && self.matches.nodes.is_empty();
        self.take_results();
        let first = if awaits_first { self.matches.nodes.first().copied() } else { None };
        // A run is never cut short for new data, or under a steady flow none would end.
        if !self.is_running && self.session.as_ptr() != Arc::as_ptr(session) {
            self.run(session, session.turns.len(), host);
            self.take_results();
        }
        first
    }

    fn take_results(&mut self) {
        if let Some(matches) = self.job.take() {
            self.is_running = !matches.is_complete;
            self.matches = matches;
        }
    }

    fn run(&mut self, session: &Arc<Session>, from_turn: usize, host: &Arc<dyn Host>) {
        let Some(search) = self.search.clone() else { return };
        self.runs += 1;
        self.is_running = true;
        self.session = Arc::downgrade(session);
        let is_first = self.runs == 1;
        let (session, searched) = (session.clone(), self.searched.clone());
        self.job.request(self.runs, host, move |progress| {
            let mut searched = searched.lock().unwrap_or_else(PoisonError::into_inner);
            let bodies = &ArgumentValues(progress.host().bodies());
            // Part of a later run's matches would be fewer than are known already.
            let report = |so_far: &Matches| {
                if is_first {
                    progress.publish(so_far.clone());
                }
            };
            let is_wanted = || progress.is_wanted();
            progress.publish(search.run(
                &session,
                from_turn,
                bodies,
                &mut searched,
                is_wanted,
                report,
            ));
        });
    }
}
