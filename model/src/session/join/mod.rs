//! Works out which addresses are one session. A session is a set of keys, and every kind of
//! evidence comes down to [`Joins::join`], which makes two keys lead to one ledger.
//!
//! | evidence | the other session is | joined |
//! | --- | --- | --- |
//! | `SameSession` | the one that it names | at once |
//! | `Delegation` | the nearest in time with the other side of the task | when the second side comes |
//! | `Twin` | the nearest in time with another library's report of the request | when the second comes |
//! | `Handover` | the latest to leave the mark, preferably one that nothing continues yet | when the sessions are next viewed |
//!
//! A `Stray` joins no sessions. It waits until its trace is a key of one, and then moves there.
//!
//! No join is undone. The last three take the best partner that is known at the time, so
//! a better one that arrives later is missed.

mod delegation;
mod handover;
mod twin;

use rustc_hash::FxHashMap;

use self::delegation::Delegations;
use self::handover::{Handovers, Match};
use self::twin::Twins;
use super::ledgers::{LedgerId, Ledgers};
use crate::fact::{Delegation, Handover, Key, Twin};

/// The evidence that is still waiting for its other half.
#[derive(Default)]
pub(super) struct Joins {
    delegations: Delegations,
    handovers: Handovers,
    twins: Twins,
    /// For each trace that no session has, the process in whose session its facts wait.
    strays: FxHashMap<Key, Key>,
}

impl Joins {
    /// Makes two keys lead to one session.
    pub fn join(&mut self, ledgers: &mut Ledgers, session: Key, other: Key) {
        let own = self.open(ledgers, session);
        match ledgers.find(other) {
            None => self.add_key(ledgers, own, other),
            Some(theirs) if theirs == own => {}
            Some(theirs) => ledgers.merge(own, theirs),
        }
    }

    /// The session that a key leads to, which is a new one if the key is new.
    pub fn open(&mut self, ledgers: &mut Ledgers, key: Key) -> LedgerId {
        if let Some(id) = ledgers.find(key) {
            return id;
        }
        let id = ledgers.create();
        self.add_key(ledgers, id, key);
        id
    }

    pub fn add_delegation(&mut self, ledgers: &mut Ledgers, session: Key, delegation: Delegation) {
        let Some(partner) = self.delegations.add_and_pair(session, delegation) else { return };
        let own = self.open(ledgers, session);
        ledgers.add_fact(own, partner.subagent);
        self.join(ledgers, session, partner.session);
    }

    pub fn add_twin(&mut self, ledgers: &mut Ledgers, session: Key, twin: Twin) {
        if let Some(partner) = self.twins.add_and_pair(session, twin)
            && may_be_one(ledgers, session, partner)
        {
            self.join(ledgers, session, partner);
        }
    }

    /// It is only noted, so that all the marks that come before the next view can compete.
    pub fn add_handover(&mut self, session: Key, handover: Handover) {
        self.handovers.add(session, handover);
    }

    pub fn settle_handovers(&mut self, ledgers: &mut Ledgers) {
        for found in self.handovers.take_matches() {
            if let Some(earlier) = self.continued_by(ledgers, &found) {
                self.handovers.take(found.mark, earlier);
                self.join(ledgers, found.session, earlier);
            }
        }
    }

    /// The session that a match continues. It continues none if it left the mark itself.
    ///
    /// Two users who both say "Hello" leave the same mark, and each goes on from one of the two. A
    /// session is continued twice only if there is no other, as when a reply is asked for again.
    fn continued_by(&self, ledgers: &Ledgers, found: &Match) -> Option<Key> {
        let own = ledgers.find(found.session)?;
        let mut candidates = Vec::new();
        let mut continued = Vec::new();
        for &candidate in &found.left_by {
            let ledger = ledgers.find(candidate);
            if ledger == Some(own) {
                return None;
            }
            if self.handovers.is_taken(found.mark, candidate) {
                continued.push(ledger);
            }
            if may_be_one(ledgers, found.session, candidate) {
                candidates.push(candidate);
            }
        }
        let free = candidates.iter().find(|&&key| !continued.contains(&ledgers.find(key)));
        free.or(candidates.first()).copied()
    }

    /// Where a fact that names no session goes: to its trace's session, or else to the first
    /// process that reported the trace.
    pub fn address_of_stray(&mut self, ledgers: &Ledgers, trace: Key, process: Key) -> Key {
        if ledgers.find(trace).is_some() {
            return trace;
        }
        *self.strays.entry(trace).or_insert(process)
    }

    pub fn has_strays_of(&self, trace: Key) -> bool {
        self.strays.contains_key(&trace)
    }

    pub fn forget_sessions_not_in(&mut self, ledgers: &Ledgers) {
        let is_kept = |session: Key| ledgers.find(session).is_some();
        self.delegations.retain(is_kept);
        self.handovers.retain(is_kept);
        self.twins.retain(is_kept);
        let waits_in = |trace: Key, process| {
            ledgers.find(process).is_some_and(|id| ledgers[id].speaks_of(trace))
        };
        self.strays.retain(|trace, process| waits_in(*trace, *process));
    }

    /// If the key is a trace, the facts that waited for it come along.
    fn add_key(&mut self, ledgers: &mut Ledgers, id: LedgerId, key: Key) {
        ledgers.add_key(id, key);
        if let Some(process) = self.strays.remove(&key)
            && let Some(waiting_in) = ledgers.find(process)
        {
            for fact in ledgers.change(waiting_in).take_facts(key) {
                ledgers.add_fact(id, fact);
            }
        }
    }
}

/// Sessions with different ids are never joined by a guess.
fn may_be_one(ledgers: &Ledgers, a: Key, b: Key) -> bool {
    let id_of = |key: Key| ledgers[ledgers.find(key)?].id();
    match (id_of(a), id_of(b)) {
        (Some(a), Some(b)) => a == b,
        _ => true,
    }
}
