//! Every session: routes observations to them, and publishes their views.

use std::cmp::Reverse;
use std::sync::Arc;

use imbl::{OrdSet, Vector};

use super::join::Joins;
use super::ledger::Outlook;
use super::ledgers::Ledgers;
use super::published::Published;
use super::shelving::Shelving;
use super::view::{Session, State};
use crate::fact::{Batch, Key, Observation, Time};
use crate::tree::{PartSizes, Prices};

/// Past this many, the oldest go. Their processes have long ended.
const MOST_LAST_NUMBERS: usize = 10_000;

#[derive(Default)]
pub struct World {
    ledgers: Ledgers,
    joins: Joins,
    published: Published,
    /// Every session's numbered records, since one process can count on from one session into the
    /// next.
    numbered: OrdSet<(u64, Time)>,
    /// Those of forgotten sessions from which another session may count on.
    last_numbered: OrdSet<(u64, Time)>,
    parts: Option<PartSizes>,
}

/// What a [`World`] holds of one session, whether or not that is worth showing.
pub struct Holding {
    pub keys: OrdSet<Key>,
    /// A key of each session in which a request counts that this one repeats.
    pub originals: Vec<Key>,
    /// About how many nodes.
    pub size: usize,
    /// As of the last call to [`World::sessions`].
    pub view: Option<Arc<Session>>,
}

impl World {
    pub fn with_prices(prices: Prices) -> World {
        let mut world = World::default();
        world.set_prices(prices);
        world
    }

    /// From now on a very long turn comes in parts, so that it is cheap to keep up with.
    pub fn part_long_turns(&mut self, sizes: PartSizes) {
        self.parts = Some(sizes);
    }

    /// `arrived` is the time for data that came in just now, and None for history.
    pub fn add(&mut self, batch: Batch, arrived: Option<Time>) {
        for (address, observation) in batch {
            self.observe(address, observation, arrived);
        }
    }

    /// The sessions as they stand, in the order in which they were first seen. Only what changed is
    /// derived again.
    pub fn sessions(&mut self, now: Time) -> Vector<Arc<Session>> {
        self.joins.settle_handovers(&mut self.ledgers);
        let outlook = Outlook { now, parts: self.parts, numbered: &self.numbered };
        for id in self.ledgers.take_unsettled() {
            if self.ledgers.free_if_empty(id) {
                self.published.remove(id);
                continue;
            }
            if let Some(session) = self.ledgers.view(id, outlook) {
                self.published.update(id, session);
            }
            // Silence alone can end a session, so one that is not over is looked at every time.
            if self.published.get(id).is_some_and(|session| session.state != State::Ended) {
                self.ledgers.keep_unsettled(id);
            }
        }
        self.published.list()
    }

    /// The new list must agree with the old one on every model that the old one knew.
    pub fn set_prices(&mut self, prices: Prices) {
        self.ledgers.set_prices(prices);
        for id in self.published.ids() {
            self.ledgers.change(id);
        }
    }

    /// Whether a key leads to a session, or to strays that wait for one.
    pub fn knows(&self, key: Key) -> bool {
        self.ledgers.find(key).is_some() || self.joins.has_strays_of(key)
    }

    pub fn holdings(&self) -> Vec<Holding> {
        let holding = |id| Holding {
            keys: self.ledgers[id].key_set().clone(),
            originals: self.ledgers.originals_of(id),
            size: self.ledgers[id].size(),
            view: self.published.get(id).cloned(),
        };
        self.ledgers.ids().map(holding).collect()
    }

    /// Forgets the sessions with these keys, as if nothing had been observed of them. It looks
    /// through all that is left, so it is best given many at once.
    pub fn forget(&mut self, keys: &[Key]) {
        for id in keys.iter().filter_map(|&key| self.ledgers.find(key)) {
            let own: Vec<(Time, u64)> = self.ledgers[id].numbered().collect();
            for run in own.chunk_by(|(_, before), (_, after)| before.checked_add(1) == Some(*after))
            {
                let (at, number) = run[run.len() - 1];
                self.last_numbered.insert((number, at));
            }
        }
        if self.last_numbered.len() > MOST_LAST_NUMBERS {
            let mut last = Vec::from_iter(self.last_numbered.iter().copied());
            last.sort_unstable_by_key(|&(_, at)| Reverse(at));
            self.last_numbered = last.into_iter().take(MOST_LAST_NUMBERS / 2).collect();
        }
        self.ledgers.forget(keys);
        self.joins.forget_sessions_not_in(&self.ledgers);
        self.numbered = self.last_numbered.clone();
        for id in self.ledgers.ids() {
            self.numbered.extend(self.ledgers[id].numbered().map(|(at, number)| (number, at)));
        }
    }

    /// Drops a session's oldest turns until about `nodes` are left, and keeps their totals. It goes
    /// by the last call to [`World::sessions`]. Returns whether any could be dropped.
    pub fn drop_oldest_turns(&mut self, key: Key, nodes: usize) -> bool {
        let Some(id) = self.ledgers.find(key) else { return false };
        let Some(session) = self.published.get(id) else { return false };
        self.ledgers.change(id).drop_oldest_turns(session, nodes)
    }

    /// Forgets the traces of the turns that a session has dropped, and returns those that were keys
    /// of it. Without an id they stay its keys, since nothing else could lead them back to it.
    pub fn forget_dropped_traces(&mut self, key: Key) -> Vec<Key> {
        let mut forgotten = Vec::new();
        if let Some(id) = self.ledgers.find(key).filter(|&id| self.ledgers[id].id().is_some()) {
            forgotten = self.ledgers.forget_unused_traces(id);
        }
        self.joins.forget_sessions_not_in(&self.ledgers);
        forgotten
    }

    /// Moves the earlier turns of large sessions out of memory. They leave once no view from before
    /// this call is kept.
    pub fn shelve(&mut self, mut shelving: Shelving<'_>) {
        for id in self.published.ids() {
            self.ledgers.shelve(id, &mut shelving);
        }
    }

    fn observe(&mut self, mut address: Key, observation: Observation, arrived: Option<Time>) {
        if let Observation::Stray { trace, .. } = observation {
            address = self.joins.address_of_stray(&self.ledgers, trace, address);
        }
        let id = self.joins.open(&mut self.ledgers, address);
        let ledger = self.ledgers.change(id);
        // That a status is over is no sign of life.
        if !matches!(observation, Observation::PastStatus(_)) {
            ledger.hear(arrived);
        }
        match observation {
            Observation::Fact(fact) | Observation::Stray { fact, .. } => {
                self.ledgers.add_fact(id, fact);
            }
            Observation::SameSession(other) => self.joins.join(&mut self.ledgers, address, other),
            Observation::Delegation(delegation) => {
                self.joins.add_delegation(&mut self.ledgers, address, delegation);
            }
            Observation::Handover(handover) => self.joins.add_handover(address, handover),
            Observation::Twin(twin) => self.joins.add_twin(&mut self.ledgers, address, twin),
            Observation::About(about) => ledger.add_about(*about),
            Observation::Presence(presence) => ledger.add_presence(presence),
            Observation::PastStatus(status) => ledger.add_past_status(status),
            Observation::Over(at) => ledger.end_at(at),
            Observation::Numbered { number, at } => {
                ledger.add_numbered(number, at);
                self.numbered.insert((number, at));
            }
            Observation::Continues { point, at } => ledger.add_branch(point, at),
            Observation::Report(report) => ledger.add_report(*report),
            Observation::Gap(gap) => ledger.add_gap(gap),
        }
    }
}
