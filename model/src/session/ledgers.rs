//! Every session's ledger: which one a key leads to, which have changed, and in which a request
//! counts.

use std::collections::BTreeSet;
use std::ops::Index;

use rustc_hash::FxHashMap;

use super::ledger::Ledger;
use super::view::Session;
use crate::fact::{Fact, Hint, Key, Role, Time};
use crate::tree::Prices;

#[derive(Default)]
pub(super) struct Ledgers {
    all: Vec<Ledger>,
    by_key: FxHashMap<Key, LedgerId>,
    /// For each globally unique request, a key of the session in which it counts.
    owners: FxHashMap<Key, Key>,
    /// Those that have changed, or that can change as time passes.
    unsettled: BTreeSet<LedgerId>,
    prices: Prices,
}

/// Ids follow the order in which sessions were first seen. A merge leaves one of its two ledgers
/// empty, so only a key is sure to lead to a session later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LedgerId(usize);

impl Ledgers {
    pub fn find(&self, key: Key) -> Option<LedgerId> {
        self.by_key.get(&key).copied()
    }

    /// A ledger with no key yet.
    pub fn create(&mut self) -> LedgerId {
        self.all.push(Ledger::new(self.prices.clone()));
        LedgerId(self.all.len() - 1)
    }

    /// `key` must lead to no ledger yet.
    pub fn add_key(&mut self, id: LedgerId, key: Key) {
        self.by_key.insert(key, id);
        self.change(id).add_key(key);
    }

    /// The way to change a ledger, so that its view is made again.
    pub fn change(&mut self, id: LedgerId) -> &mut Ledger {
        let ledger = &mut self.all[id.0];
        if !ledger.has_changed {
            ledger.has_changed = true;
            self.unsettled.insert(id);
        }
        ledger
    }

    pub fn add_fact(&mut self, id: LedgerId, fact: Fact) {
        if fact.hints().has(Hint::GlobalId) && !fact.hints().has(Hint::Copied) {
            self.claim_request(id, &fact);
        }
        self.change(id).add_fact(fact);
    }

    /// A fork repeats its parent's requests. Each counts in the older session, and is marked as a
    /// copy in the other.
    fn claim_request(&mut self, claimant: LedgerId, fact: &Fact) {
        let request = Key::new(Role::Request, fact.id());
        let claimant_key = self[claimant].key();
        let owner_key = *self.owners.entry(request).or_insert(claimant_key);
        let owner = self.by_key[&owner_key];
        if owner == claimant {
            return;
        }
        let mut younger = claimant;
        if self[claimant].is_older_than(&self[owner]) {
            self.owners.insert(request, claimant_key);
            younger = owner;
        }
        let copy = Fact::new(fact.kind(), fact.dialect(), request).hint(Hint::Copied);
        self.change(younger).add_fact(copy);
    }

    /// Moves the smaller of two ledgers into the larger. The one that is left empty has nothing to
    /// show, so its view goes.
    pub fn merge(&mut self, a: LedgerId, b: LedgerId) {
        let (smaller, larger) = if self[a].size() <= self[b].size() { (a, b) } else { (b, a) };
        let absorbed = std::mem::take(&mut self.all[smaller.0]);
        self.change(smaller);
        for key in absorbed.keys() {
            self.by_key.insert(key, larger);
        }
        self.change(larger).absorb(absorbed);
    }

    pub fn set_prices(&mut self, prices: Prices) {
        for ledger in &mut self.all {
            ledger.set_prices(prices.clone());
        }
        self.prices = prices;
    }

    pub fn take_unsettled(&mut self) -> BTreeSet<LedgerId> {
        std::mem::take(&mut self.unsettled)
    }

    pub fn keep_unsettled(&mut self, id: LedgerId) {
        self.unsettled.insert(id);
    }

    /// None when nothing has changed since the last view.
    pub fn view(&mut self, id: LedgerId, now: Time) -> Option<Session> {
        self.all[id.0].view(now)
    }
}

impl Index<LedgerId> for Ledgers {
    type Output = Ledger;

    fn index(&self, id: LedgerId) -> &Ledger {
        &self.all[id.0]
    }
}
