//! Every session's ledger: which one a key leads to, which have changed, and in which a request
//! counts.

use std::collections::BTreeSet;
use std::ops::Index;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ledger::{Ledger, Outlook};
use super::shelving::Shelving;
use super::ties::global_request;
use super::view::Session;
use crate::fact::{Fact, Hint, Key, Role};
use crate::tree::Prices;

#[derive(Default)]
pub(super) struct Ledgers {
    /// Boxed, since the table keeps the size that a burst of small sessions gave it.
    all: FxHashMap<LedgerId, Box<Ledger>>,
    created: u64,
    by_key: FxHashMap<Key, LedgerId>,
    /// For each globally unique request, a key of the session in which it counts.
    owners: FxHashMap<Key, Key>,
    /// By a key of a fork, a key of each session whose requests it repeats.
    originals: FxHashMap<Key, BTreeSet<Key>>,
    /// Those that have changed, or that can change as time passes.
    unsettled: BTreeSet<LedgerId>,
    prices: Prices,
}

/// Ids follow the order in which sessions were first seen. A merge leaves one of its two ledgers
/// empty, so only a key is sure to lead to a session later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LedgerId(u64);

impl Ledgers {
    pub fn find(&self, key: Key) -> Option<LedgerId> {
        self.by_key.get(&key).copied()
    }

    /// A ledger with no key yet.
    pub fn create(&mut self) -> LedgerId {
        self.created += 1;
        let id = LedgerId(self.created);
        self.all.insert(id, Box::new(Ledger::new(self.prices.clone())));
        id
    }

    /// Each that has a key, once.
    pub fn ids(&self) -> impl Iterator<Item = LedgerId> {
        self.by_key.iter().filter(|(key, id)| self[**id].key() == **key).map(|(_, id)| *id)
    }

    /// Leaves the ledgers of these keys empty, as a merge does.
    pub fn forget(&mut self, keys: &[Key]) {
        for &key in keys {
            let Some(id) = self.find(key) else { continue };
            for key in std::mem::take(self.get_mut(id)).keys() {
                self.by_key.remove(&key);
            }
            self.change(id);
        }
        self.owners.retain(|_, owner| self.by_key.contains_key(owner));
        self.originals.retain(|fork, _| self.by_key.contains_key(fork));
    }

    /// Removes and returns a ledger's keys that are traces of which it has no facts left.
    pub fn forget_unused_traces(&mut self, id: LedgerId) -> Vec<Key> {
        let ledger = &self[id];
        // A session is known elsewhere by the least key that it had at the time.
        let mut in_use: FxHashSet<Key> = self.owners.values().copied().collect();
        in_use.extend(self.originals.keys().chain(self.originals.values().flatten()));
        in_use.insert(ledger.key());
        let is_unused =
            |key: &Key| key.is(Role::Trace) && !ledger.speaks_of(*key) && !in_use.contains(key);
        let unused: Vec<Key> = ledger.keys().filter(is_unused).collect();
        for &key in &unused {
            self.by_key.remove(&key);
            self.change(id).remove_key(key);
        }
        unused
    }

    pub fn originals_of(&self, id: LedgerId) -> Vec<Key> {
        self[id].keys().filter_map(|key| self.originals.get(&key)).flatten().copied().collect()
    }

    /// Frees a ledger that was left empty. Returns whether it was one.
    pub fn free_if_empty(&mut self, id: LedgerId) -> bool {
        let is_empty = self[id].keys().next().is_none();
        if is_empty {
            self.all.remove(&id);
        }
        is_empty
    }

    /// `key` must lead to no ledger yet.
    pub fn add_key(&mut self, id: LedgerId, key: Key) {
        self.by_key.insert(key, id);
        self.change(id).add_key(key);
    }

    /// The way to change a ledger, so that its view is made again.
    pub fn change(&mut self, id: LedgerId) -> &mut Ledger {
        let ledger = self.all.get_mut(&id).expect("no id outlasts its ledger");
        if !ledger.has_changed {
            ledger.has_changed = true;
            self.unsettled.insert(id);
        }
        ledger
    }

    pub fn add_fact(&mut self, id: LedgerId, fact: Fact) {
        if let Some(request) = global_request(&fact) {
            self.claim_request(id, request, &fact);
        }
        self.change(id).add_fact(fact);
    }

    /// A fork repeats its parent's requests. Each counts in the older session, and is marked as a
    /// copy in the other.
    fn claim_request(&mut self, claimant: LedgerId, request: Key, fact: &Fact) {
        let claimant_key = self[claimant].key();
        let owner_key = *self.owners.entry(request).or_insert(claimant_key);
        let owner = self.by_key[&owner_key];
        if owner == claimant {
            return;
        }
        let mut older = owner;
        let mut younger = claimant;
        if self[claimant].is_older_than(&self[owner]) {
            self.owners.insert(request, claimant_key);
            std::mem::swap(&mut older, &mut younger);
        }
        let original = self[older].key();
        self.originals.entry(self[younger].key()).or_default().insert(original);
        let copy = Fact::new(fact.kind(), fact.dialect(), request).hint(Hint::Copied);
        self.change(younger).add_fact(copy);
    }

    /// Moves the smaller of two ledgers into the larger. The one that is left empty has nothing to
    /// show, so its view goes.
    pub fn merge(&mut self, a: LedgerId, b: LedgerId) {
        let (smaller, larger) = if self[a].size() <= self[b].size() { (a, b) } else { (b, a) };
        let absorbed = std::mem::take(self.get_mut(smaller));
        self.change(smaller);
        for key in absorbed.keys() {
            self.by_key.insert(key, larger);
        }
        self.change(larger).absorb(absorbed);
    }

    pub fn set_prices(&mut self, prices: Prices) {
        for ledger in self.all.values_mut() {
            ledger.set_prices(prices.clone());
        }
        self.prices = prices;
    }

    pub fn shelve(&mut self, id: LedgerId, shelving: &mut Shelving<'_>) {
        if self.get_mut(id).shelve(shelving) {
            self.change(id);
        }
    }

    pub fn take_unsettled(&mut self) -> BTreeSet<LedgerId> {
        std::mem::take(&mut self.unsettled)
    }

    pub fn keep_unsettled(&mut self, id: LedgerId) {
        self.unsettled.insert(id);
    }

    /// None when nothing has changed since the last view.
    pub fn view(&mut self, id: LedgerId, outlook: Outlook<'_>) -> Option<Session> {
        self.get_mut(id).view(outlook)
    }

    fn get_mut(&mut self, id: LedgerId) -> &mut Ledger {
        self.all.get_mut(&id).expect("no id outlasts its ledger")
    }
}

impl Index<LedgerId> for Ledgers {
    type Output = Ledger;

    fn index(&self, id: LedgerId) -> &Ledger {
        &self.all[&id]
    }
}
