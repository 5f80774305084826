//! A session's totals, from its turns and its producer's own reports, and what they may lack.

use std::ops::Range;

use super::view::{Session, State};
use crate::fact::{Channel, Counted, Field, SessionGap, Time};
use crate::tree::{Status, Totals, Turn};

impl Session {
    /// What each channel's own reports add up to.
    pub fn reported(&self) -> impl Iterator<Item = (Channel, Totals)> {
        let mut sums = [None::<Totals>; Channel::ALL.len()];
        for report in self.reports.values() {
            let sum = sums[report.channel as usize].get_or_insert_default();
            *sum += &Totals::spent(&report.usage, None);
            // Metrics count tokens and cost apart.
            if report.channel == Channel::Metrics && sum.cost.is_some() {
                sum.unpriced = 0;
            }
            if let Some(requests) = report.llm_requests {
                sum.llm_requests = sum.llm_requests.saturating_add(requests);
                sum.counted.insert(Counted::REQUESTS);
            }
        }
        Channel::ALL.into_iter().zip(sums).filter_map(|(channel, sum)| Some((channel, sum?)))
    }

    /// Sets the totals from the turns and the reports. Open work in the turns makes the state more
    /// urgent than its process says.
    pub(crate) fn summed_up(mut self) -> Session {
        let mut totals = self.rollup.totals;
        for (channel, reported) in self.reported() {
            if channel != Channel::Metrics || totals.tokens.total().is_none() {
                raise_to_report(&mut totals, &reported);
            }
        }
        totals.partial_sessions = u64::from(self.is_partial());
        if totals.partial_sessions > 0 {
            self.holes = self.numbering.holes().into_iter().map(|hole| hole.during).collect();
        }
        self.totals = totals;
        if self.rollup.pending > 0 {
            self.state = State::Waiting;
        } else if self.rollup.open > 0 {
            self.state = self.state.min(State::Working);
        }
        self
    }

    /// Whether records are missing that may have had requests. A transcript makes up for lost
    /// exports, and an eval's totals are its framework's.
    fn is_partial(&self) -> bool {
        if self.about.eval.is_some() {
            return false;
        }
        let has_own_account = [Channel::Transcript, Channel::Stream]
            .into_iter()
            .any(|channel| self.channels.contains(channel));
        self.open_gaps().any(|gap| gap.field == Field::Records)
            || (!has_own_account && self.numbering.has_holes())
    }

    /// The gaps in which something is missing.
    pub(crate) fn open_gaps(&self) -> impl Iterator<Item = &SessionGap> {
        self.gaps
            .iter()
            .filter(|&&gap| gap != SessionGap::REST_OF_PIPE || self.lacks_rest_of_pipe())
    }

    fn lacks_rest_of_pipe(&self) -> bool {
        self.gaps.contains(&SessionGap::REST_OF_PIPE)
            && !self.channels.contains(Channel::Transcript)
            && self.last_turn() == Some(Status::Unfinished)
    }

    /// A turn's totals, as lower bounds if the session's missing records may be that turn's.
    pub fn turn_totals(&self, turn: &Turn) -> Totals {
        let mut totals = *turn.totals();
        if self.totals.partial_sessions > 0 {
            let is_last = self.turns.last().is_some_and(|last| last.start() == turn.start());
            let is_within =
                |hole: &Range<Time>| hole.start < turn.last() && turn.start() < hole.end;
            let is_partial =
                self.holes.iter().any(is_within) || (is_last && self.lacks_rest_of_pipe());
            totals.partial_sessions = u64::from(is_partial);
        }
        totals
    }
}

/// A producer's own total can cover requests that no node shows.
fn raise_to_report(totals: &mut Totals, reported: &Totals) {
    let covers_all = reported.tokens.total() >= totals.tokens.total();
    let has_more = reported.tokens.total() > totals.tokens.total();

    // The prompt's buckets are taken together: a source without cache counts has them inside its
    // input.
    let output = totals.tokens.output.max(reported.tokens.output);
    if reported.tokens.prompt() >= totals.tokens.prompt() {
        totals.tokens = reported.tokens;
    }
    totals.tokens.output = output;
    if has_more && reported.tokens.output >= output {
        totals.placeholders = 0;
        // With no requests to compare it with, a total says nothing of what it leaves out.
        if totals.counted.contains(Counted::REQUESTS) {
            totals.uncounted = 0;
        }
    }

    let is_priced = reported.cost.is_some() && reported.unpriced == 0;
    let replaces_estimate = is_priced && covers_all && totals.estimated > 0;
    if reported.cost > totals.cost || replaces_estimate {
        totals.cost = reported.cost;
        totals.unpriced = reported.unpriced;
        totals.estimated = 0;
    } else if has_more && reported.unpriced > 0 && (totals.estimated > 0 || totals.cost.is_none()) {
        // Tokens that belong to no request have no model to price them by.
        totals.unpriced = totals.unpriced.max(1);
    }
    totals.llm_requests = totals.llm_requests.max(reported.llm_requests);
    totals.counted |= reported.counted;
}
