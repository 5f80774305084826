//! The search that is in force, which runs off the drawing thread.

use std::sync::Arc;

use regex::Regex;
use spanwatch_model::Session;
use spanwatch_model::query::{Bookmark, Matches, Search};

use crate::Host;
use crate::job::Job;

#[derive(Default)]
pub struct SearchJob {
    search: Option<Search>,
    matches: Matches,
    job: Job<Request, Matches>,
}

#[derive(PartialEq)]
struct Request {
    pattern: String,
    /// An address, since an `Arc` would keep an old snapshot in memory.
    session: usize,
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
        let request = Request {
            pattern: search.regex().as_str().to_owned(),
            session: Arc::as_ptr(session).addr(),
        };
        let (query, session) = (search.clone(), session.clone());
        let is_new = self.job.request(request, host, move |progress| {
            let matches = query.run(
                &session,
                from_turn,
                progress.host().bodies(),
                || progress.is_wanted(),
                |so_far| progress.publish(so_far.clone()),
            );
            progress.publish(matches);
        });
        if is_new {
            self.search = Some(search);
            self.matches = Matches::default();
        }
    }

    pub fn end(&mut self) {
        *self = SearchJob::default();
    }

    /// Takes in new results, and returns the first match when it has just been found.
    pub fn poll(&mut self) -> Option<Bookmark> {
        let had_none = self.matches.nodes.is_empty();
        self.matches = self.job.take()?;
        if had_none { self.matches.nodes.first().copied() } else { None }
    }
}
