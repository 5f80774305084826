//! What has been observed of one session, from which its view is made.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use rustc_hash::FxHashMap;

use super::groups::Store;
use super::numbering::Numbering;
use super::shelving::Shelving;
use super::timeline::Timeline;
use super::view::{Branches, Dropped, Session, State};
use crate::derive::{Liveness, Statuses};
use crate::fact::{About, Channels, Fact, Key, PastStatus, Presence, Report, SessionGap, Time};
use crate::tree::{PartSizes, Prices};

#[derive(Default)]
pub(super) struct Ledger {
    /// Since the last view.
    pub has_changed: bool,
    keys: OrdSet<Key>,
    about: Arc<About>,
    store: Store,
    timeline: Timeline,
    statuses: Statuses,
    reports: OrdMap<Key, Report>,
    gaps: OrdSet<SessionGap>,
    /// The channels of what is not in the tree: reports and the status.
    channels: Channels,
    /// The latest sign of life, by our own clock.
    heard: Option<Time>,
    /// The latest time in a record, by its producer's clock.
    dated: Option<Time>,
    /// What `dated` was at the last view.
    dated_before: Option<Time>,
    over: Option<Time>,
    numbered: OrdSet<(Time, u64)>,
    /// By point of the conversation.
    branches: FxHashMap<Key, Branches>,
    /// Those of `branches` with more than one turn.
    rewinds: OrdMap<Key, Branches>,
    /// What is left of the turns that were dropped, oldest first.
    dropped: Vec<Arc<Dropped>>,
}

/// What a session's view depends on besides its own ledger.
#[derive(Clone, Copy)]
pub(super) struct Outlook<'a> {
    pub now: Time,
    /// None if every turn stays whole.
    pub parts: Option<PartSizes>,
    /// Every session's numbered records.
    pub numbered: &'a OrdSet<(u64, Time)>,
}

/// Reading.
impl Ledger {
    /// None when nothing has changed since the last view.
    pub fn view(&mut self, outlook: Outlook<'_>) -> Option<Session> {
        let Outlook { now, parts, numbered } = outlook;
        self.dated = self.dated.max(self.timeline.place(&mut self.store));
        if self.dated > self.dated_before {
            self.dated_before = self.dated;
            // A record from a clock that is ahead is no newer than the moment it was read.
            self.hear(self.dated.min(Some(now)));
        }
        let heard = self.heard;
        let is_in_a_call = || self.timeline.is_in_a_call(&self.store);
        let liveness = Liveness::of(&self.statuses, heard, self.over, now, is_in_a_call);
        if !self.has_changed && self.timeline.is_current(&liveness) {
            return None;
        }
        self.has_changed = false;

        let state = State::of_process(&liveness);
        let (turns, mut rollup) = self.timeline.refresh(&self.store, liveness, parts);
        for dropped in &self.dropped {
            rollup += &dropped.rollup;
        }
        let session = Session {
            keys: self.keys.clone(),
            about: self.about.clone(),
            totals: rollup.totals,
            state,
            channels: rollup.channels | self.channels | self.about.channels,
            reports: self.reports.clone(),
            gaps: self.gaps.clone(),
            dropped: self.dropped.clone(),
            rewinds: self.rewinds.clone(),
            numbering: Numbering { own: self.numbered.clone(), all: numbered.clone() },
            holes: Vec::new(),
            prices: self.timeline.prices().clone(),
            turns,
            heard,
            rollup,
        };
        Some(session.summed_up())
    }

    pub fn key(&self) -> Key {
        *self.keys.get_min().expect("a key led to this ledger")
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.keys.iter().copied()
    }

    pub fn key_set(&self) -> &OrdSet<Key> {
        &self.keys
    }

    /// Whether any of its facts is, or names, this key.
    pub fn speaks_of(&self, key: Key) -> bool {
        self.store.slot_of(key).is_some()
    }

    pub fn numbered(&self) -> impl Iterator<Item = (Time, u64)> {
        self.numbered.iter().copied()
    }

    /// The producer's id for the session.
    pub fn id(&self) -> Option<&str> {
        self.about.id.get()
    }

    /// About how many nodes it holds.
    pub fn size(&self) -> usize {
        self.store.len()
    }

    /// The key breaks a tie, so that the order of arrival does not.
    pub fn is_older_than(&self, other: &Ledger) -> bool {
        let birth = |ledger: &Ledger| (ledger.about.born.unwrap_or(Time::MAX), ledger.key());
        birth(self) < birth(other)
    }
}

/// Changing.
impl Ledger {
    pub fn new(prices: Prices) -> Ledger {
        let mut ledger = Ledger::default();
        ledger.set_prices(prices);
        ledger
    }

    pub fn set_prices(&mut self, prices: Prices) {
        self.timeline.set_prices(prices);
    }

    pub fn add_key(&mut self, key: Key) {
        self.keys.insert(key);
    }

    pub fn remove_key(&mut self, key: Key) {
        self.keys.remove(&key);
    }

    /// Takes note of a sign of life.
    pub fn hear(&mut self, at: Option<Time>) {
        self.heard = self.heard.max(at);
    }

    pub fn end_at(&mut self, at: Time) {
        self.over = self.over.max(Some(at));
    }

    /// One that is as old as the turns that were dropped may be in their totals already.
    pub fn add_fact(&mut self, fact: Fact) {
        let time = || fact.start().or(fact.end()).or(fact.sighted().map(|seen| seen.at));
        if let Some(dropped) = self.dropped.last()
            && time().is_some_and(|at| at < dropped.until)
        {
            return;
        }
        self.store.add(fact);
    }

    /// Removes every fact that is linked to a key.
    pub fn take_facts(&mut self, key: Key) -> Vec<Fact> {
        self.store.take_group(key)
    }

    pub fn add_about(&mut self, about: About) {
        Arc::make_mut(&mut self.about).absorb(about);
    }

    pub fn add_presence(&mut self, presence: Presence) {
        self.channels = self.channels | presence.dialect.channel.into();
        self.statuses.seen.insert(presence);
    }

    pub fn add_past_status(&mut self, status: PastStatus) {
        self.channels = self.channels | status.dialect.channel.into();
        if status.was_last {
            self.end_at(status.end);
        }
        self.statuses.past.insert(status);
    }

    pub fn add_numbered(&mut self, number: u64, at: Time) {
        self.numbered.insert((at, number));
    }

    pub fn add_gap(&mut self, gap: SessionGap) {
        self.gaps.insert(gap);
    }

    pub fn add_report(&mut self, report: Report) {
        self.channels = self.channels | report.channel.into();
        self.dated = self.dated.max(report.at);
        if let Some(known) = self.reports.get_mut(&report.key) {
            known.absorb(report);
        } else {
            self.reports.insert(report.key, report);
        }
    }

    pub fn add_branch(&mut self, point: Key, at: Time) {
        let branches = self.branches.entry(point).or_insert(Branches { first: at, last: at });
        branches.first = branches.first.min(at);
        branches.last = branches.last.max(at);
        if branches.first != branches.last {
            self.rewinds.insert(point, *branches);
        }
    }

    /// Takes in the ledger of a session that has turned out to be this one.
    pub fn absorb(&mut self, other: Ledger) {
        self.keys.extend(other.keys);
        self.add_about(Arc::unwrap_or_clone(other.about));
        for fact in other.store.into_facts() {
            self.add_fact(fact);
        }
        for (_, report) in other.reports {
            self.add_report(report);
        }
        for (point, branches) in other.branches {
            self.add_branch(point, branches.first);
            self.add_branch(point, branches.last);
        }
        self.statuses.seen.extend(other.statuses.seen);
        self.statuses.past.extend(other.statuses.past);
        self.gaps.extend(other.gaps);
        self.dropped.extend(other.dropped);
        self.numbered.extend(other.numbered);
        self.channels = self.channels | other.channels;
        self.hear(other.heard);
        self.over = self.over.max(other.over);
    }

    /// Returns whether any turn was moved.
    pub fn shelve(&mut self, shelving: &mut Shelving<'_>) -> bool {
        self.size() > shelving.keep && self.timeline.shelve(&mut self.store, shelving)
    }

    /// `view` is the latest one. Returns whether any could be dropped.
    pub fn drop_oldest_turns(&mut self, view: &Session, nodes: usize) -> bool {
        let Some(cut) = self.timeline.cut_leaving(nodes, &self.store) else { return false };
        self.dropped.push(Arc::new(view.as_dropped(cut.rollup, cut.at)));
        let prices = self.timeline.prices().clone();
        self.store = Store::default();
        self.timeline = Timeline::default();
        self.set_prices(prices);
        for fact in cut.kept.into_iter().flat_map(|it| Arc::unwrap_or_clone(it).into_facts()) {
            self.store.add(fact);
        }
        true
    }
}
