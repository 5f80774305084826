//! Every session: routes observations to them, and publishes their views.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};
use rustc_hash::FxHashMap;

use super::delegation::Delegations;
use super::groups::Store;
use super::handover::Handovers;
use super::numbering::Numbering;
use super::timeline::Timeline;
use super::view::Dropped;
use super::view::{Session, State};
use crate::derive::Liveness;
use crate::fact::{
    About, Batch, Channels, Fact, Hint, Key, Observation, Presence, Report, SessionGap, Time,
};
use crate::tree::Prices;

#[derive(Default)]
pub struct World {
    ledgers: Vec<Ledger>,
    by_key: FxHashMap<Key, usize>,
    /// The process in whose session each unclaimed trace waits.
    strays: FxHashMap<Key, Key>,
    handovers: Handovers,
    /// The session in which each globally unique request counts.
    owners: FxHashMap<Key, u32>,
    /// Every session's numbered records, since one process can count on from one session into the
    /// next.
    numbered: OrdSet<(u64, Time)>,
    delegations: Delegations,
    /// Sessions that have changed, or that can change as time passes.
    unsettled: BTreeSet<usize>,
    views: BTreeMap<usize, Arc<Session>>,
    published: Vector<Arc<Session>>,
    prices: Prices,
}

/// What has been observed of one session.
#[derive(Default)]
struct Ledger {
    keys: OrdSet<Key>,
    about: Arc<About>,
    store: Store,
    timeline: Timeline,
    presences: BTreeSet<Presence>,
    reports: OrdMap<Key, Report>,
    gaps: OrdSet<SessionGap>,
    /// The channels of what is not in the tree: reports and the status.
    channels: Channels,
    heard: Option<Time>,
    over: Option<Time>,
    numbered: OrdSet<(Time, u64)>,
    /// For each point of the conversation, the first and last turn that went on from it.
    branches: FxHashMap<Key, (Time, Time)>,
    rewinds: OrdMap<Key, (Time, Time)>,
    /// What is left of trees that were dropped: one, or more once sessions have turned out to be
    /// the same.
    dropped: Vec<Arc<Dropped>>,
    changed: bool,
}

impl World {
    /// `arrived` is the time for data that came in just now, and None for history.
    pub fn add(&mut self, batch: Batch, arrived: Option<Time>) {
        for (address, observation) in batch {
            self.observe(address, observation, arrived);
        }
    }

    /// The sessions as they stand, in the order in which they were first seen. Only what changed is
    /// derived again.
    pub fn sessions(&mut self, now: Time) -> Vector<Arc<Session>> {
        self.hand_over();
        let mut reordered = false;
        for index in std::mem::take(&mut self.unsettled) {
            if let Some(session) = self.ledgers[index].view(now) {
                reordered |= self.publish(index, session);
            }
            if self.views.get(&index).is_some_and(|session| session.state != State::Ended) {
                self.unsettled.insert(index);
            }
        }
        if reordered || self.published.len() != self.views.len() {
            self.published = self.views.values().cloned().collect();
        }
        self.published.clone()
    }

    /// The new list must agree with the old one on every model that the old one knew.
    pub fn set_prices(&mut self, prices: Prices) {
        for index in 0..self.ledgers.len() {
            self.ledgers[index].timeline.set_prices(prices.clone());
        }
        for index in self.views.keys().copied().collect::<Vec<_>>() {
            self.change(index);
        }
        self.prices = prices;
    }

    /// About how many nodes a session holds in memory.
    pub fn size(&self, key: Key) -> usize {
        self.by_key.get(&key).map_or(0, |&index| self.ledgers[index].store.len())
    }

    /// Drops a session's tree, as of the last call to [`World::sessions`], and keeps its totals.
    pub fn shrink(&mut self, key: Key) {
        let Some((&index, session)) =
            self.by_key.get(&key).and_then(|index| self.views.get_key_value(index))
        else {
            return;
        };
        let dropped = Arc::new(session.as_dropped());
        let fresh = Ledger::new(&self.prices);
        let ledger = self.change(index);
        (ledger.store, ledger.timeline, ledger.branches) =
            (fresh.store, fresh.timeline, fresh.branches);
        ledger.heard = ledger.heard.max(dropped.rollup.last);
        ledger.dropped = vec![dropped];
    }

    /// Gives a session that was shrunk its tree back, from everything that was ever observed of it.
    pub fn restore(&mut self, key: Key, everything: Batch) {
        let Some(&index) = self.by_key.get(&key) else { return };
        self.change(index).dropped.clear();
        self.add(everything, None);
    }

    /// Returns whether the list of sessions has to be built again.
    fn publish(&mut self, index: usize, mut session: Session) -> bool {
        if !session.is_worth_showing() {
            return self.views.remove(&index).is_some();
        }
        session.numbering.all = self.numbered.clone();
        let session = Arc::new(session);
        let replaced = self.views.insert(index, session.clone());
        match replaced
            .and_then(|old| self.published.iter().rposition(|other| Arc::ptr_eq(other, &old)))
        {
            Some(position) => self.published[position] = session,
            None => return true,
        }
        false
    }

    fn observe(&mut self, address: Key, observation: Observation, arrived: Option<Time>) {
        let address = match &observation {
            Observation::Stray { trace, .. } if self.by_key.contains_key(trace) => *trace,
            Observation::Stray { trace, .. } => *self.strays.entry(*trace).or_insert(address),
            _ => address,
        };
        let index = self.open(address);
        let ledger = self.change(index);
        ledger.heard = ledger.heard.max(arrived);
        match observation {
            Observation::Fact(fact) | Observation::Stray { fact, .. } => self.add_fact(index, fact),
            Observation::SameSession(other) => self.unite(index, other),
            Observation::Delegation(delegation) => {
                if let Some((other, joined)) = self.delegations.pair(address, delegation) {
                    self.add_fact(index, joined);
                    self.unite(index, other);
                }
            }
            Observation::Handover(handover) => self.handovers.add(address, handover),
            Observation::About(about) => Arc::make_mut(&mut ledger.about).absorb(*about),
            Observation::Presence(presence) => {
                ledger.channels = ledger.channels | presence.dialect.channel.into();
                ledger.presences.insert(presence);
            }
            Observation::Over(at) => ledger.over = ledger.over.max(Some(at)),
            Observation::Numbered { number, at } => {
                ledger.numbered.insert((at, number));
                self.numbered.insert((number, at));
            }
            Observation::Continues { point, at } => ledger.add_branch(point, at),
            Observation::Report(report) => ledger.add_report(*report),
            Observation::Gap(gap) => drop(ledger.gaps.insert(gap)),
        }
    }

    fn open(&mut self, key: Key) -> usize {
        if let Some(&index) = self.by_key.get(&key) {
            return index;
        }
        self.ledgers.push(Ledger::new(&self.prices));
        self.name(self.ledgers.len() - 1, key);
        self.ledgers.len() - 1
    }

    /// Gives a session a key that no other has, and with it the facts that waited under that trace.
    fn name(&mut self, index: usize, key: Key) {
        self.by_key.insert(key, index);
        self.ledgers[index].keys.insert(key);
        if let Some(&process) =
            self.strays.remove(&key).and_then(|process| self.by_key.get(&process))
        {
            for fact in self.change(process).store.take_group(key) {
                self.add_fact(index, fact);
            }
        }
    }

    fn change(&mut self, index: usize) -> &mut Ledger {
        let ledger = &mut self.ledgers[index];
        if !std::mem::replace(&mut ledger.changed, true) {
            self.unsettled.insert(index);
        }
        ledger
    }

    fn add_fact(&mut self, index: usize, fact: Fact) {
        let claims = fact.hints().has(Hint::GlobalId) && !fact.hints().has(Hint::Copied);
        if let Some(key) = claims.then(|| Key::new(crate::Role::Request, &fact.id())) {
            let owner = *self.owners.entry(key).or_insert(index as u32) as usize;
            // The owner may have been merged into another session since.
            let owner = self.ledgers[owner].keys.get_min().map_or(owner, |key| self.by_key[key]);
            if owner != index {
                let mut rivals = [owner, index];
                rivals.sort_by_key(|&index| self.ledgers[index].seniority());
                self.owners.insert(key, rivals[0] as u32);
                self.change(rivals[1])
                    .store
                    .add(Fact::new(fact.kind(), fact.dialect(), key).hint(Hint::Copied));
            }
        }
        self.change(index).store.add(fact);
    }

    /// A session continues itself if it can, and never one that has another id.
    fn hand_over(&mut self) {
        for (session, rivals) in self.handovers.take_matches() {
            let index = self.by_key[&session];
            let id = |index: usize| self.ledgers[index].about.id.get();
            let may_join = |rival: &&Key| {
                id(index).zip(id(self.by_key[rival])).is_none_or(|(own, other)| own == other)
            };
            let earlier =
                rivals.iter().filter(may_join).min_by_key(|rival| self.by_key[rival] != index);
            earlier.into_iter().for_each(|&earlier| self.unite(index, earlier));
        }
    }

    fn unite(&mut self, index: usize, other: Key) {
        let Some(&other) = self.by_key.get(&other) else { return self.name(index, other) };
        if other == index {
            return;
        }
        let mut pair = [index, other];
        pair.sort_by_key(|&index| self.ledgers[index].store.len());
        let [small, large] = pair;
        let absorbed = std::mem::take(&mut self.ledgers[small]);
        self.ledgers[small].keys.extend(absorbed.keys.get_min().copied());
        self.views.remove(&small);
        self.published.clear();
        self.by_key.extend(absorbed.keys.iter().map(|&key| (key, large)));

        let ledger = self.change(large);
        ledger.keys.extend(absorbed.keys);
        Arc::make_mut(&mut ledger.about).absorb(Arc::unwrap_or_clone(absorbed.about));
        absorbed.store.into_facts().for_each(|fact| ledger.store.add(fact));
        absorbed.reports.into_iter().for_each(|(_, report)| ledger.add_report(report));
        ledger.presences.extend(absorbed.presences);
        ledger.gaps.extend(absorbed.gaps);
        ledger.dropped.extend(absorbed.dropped);
        for (point, (first, last)) in absorbed.branches {
            [first, last].into_iter().for_each(|at| ledger.add_branch(point, at));
        }
        ledger.numbered.extend(absorbed.numbered);
        ledger.channels = ledger.channels | absorbed.channels;
        ledger.heard = ledger.heard.max(absorbed.heard);
        ledger.over = ledger.over.max(absorbed.over);
    }
}

impl Ledger {
    fn new(prices: &Prices) -> Ledger {
        let mut ledger = Ledger::default();
        ledger.timeline.set_prices(prices.clone());
        ledger
    }

    fn add_report(&mut self, report: Report) {
        self.channels = self.channels | report.channel.into();
        self.heard = self.heard.max(report.at);
        match self.reports.get_mut(&report.key) {
            Some(known) => known.absorb(report),
            None => drop(self.reports.insert(report.key, report)),
        }
    }

    fn add_branch(&mut self, point: Key, at: Time) {
        let (first, last) = self.branches.entry(point).or_insert((at, at));
        (*first, *last) = (at.min(*first), at.max(*last));
        if first != last {
            self.rewinds.insert(point, (*first, *last));
        }
    }

    fn seniority(&self) -> (Time, Option<Key>) {
        (self.about.born.unwrap_or(Time::MAX), self.keys.get_min().copied())
    }

    /// None when nothing has changed since the last view.
    fn view(&mut self, now: Time) -> Option<Session> {
        let heard = self.heard.max(self.timeline.place(&mut self.store));
        let liveness = Liveness::of(&self.presences, heard, self.over, now);
        if !std::mem::take(&mut self.changed) && self.timeline.is_current(&liveness) {
            return None;
        }
        let (activity, ended) = (liveness.activity.clone(), liveness.ended);
        let (turns, mut rollup) = self.timeline.refresh(&self.store, liveness);
        self.dropped.iter().for_each(|dropped| rollup += &dropped.rollup);
        let session = Session {
            keys: self.keys.clone(),
            about: self.about.clone(),
            totals: rollup.totals,
            state: State::Idle,
            channels: rollup.channels | self.channels,
            reports: self.reports.clone(),
            gaps: self.gaps.clone(),
            dropped: self.dropped.clone(),
            has_facts: self.store.len() > 0,
            rewinds: self.rewinds.clone(),
            numbering: Numbering { own: self.numbered.clone(), all: OrdSet::new() },
            prices: self.timeline.prices().clone(),
            turns,
            heard,
            rollup,
        };
        Some(session.summed_up(activity.as_ref(), ended))
    }
}
