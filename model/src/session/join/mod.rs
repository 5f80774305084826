//! Works out which addresses are one session. A session is a set of keys, and every kind of
//! evidence comes down to [`Joins::join`], which makes two keys lead to one ledger.
//!
//! | evidence | the other session is | joined |
//! | --- | --- | --- |
//! | `SameSession` | the one that it names | at once |
//! | `Delegation` | the nearest in time with the other side of the task | when the second side comes |
//! | `Handover` | the latest to leave the mark | when the sessions are next viewed |
//!
//! A `Stray` joins no sessions. It waits until its trace is a key of one, and then moves there.
//!
//! No join is undone. Delegations and handovers take the best partner that is known at the time, so
//! a better one that arrives later is missed.

mod delegation;
mod handover;

use rustc_hash::FxHashMap;

use self::delegation::Delegations;
use self::handover::Handovers;
use super::ledgers::{LedgerId, Ledgers};
use crate::fact::{Delegation, Handover, Key};

/// The evidence that is still waiting for its other half.
#[derive(Default)]
pub(super) struct Joins {
    delegations: Delegations,
    handovers: Handovers,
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

    /// It is only noted, so that all the marks that come before the next view can compete.
    pub fn add_handover(&mut self, session: Key, handover: Handover) {
        self.handovers.add(session, handover);
    }

    pub fn settle_handovers(&mut self, ledgers: &mut Ledgers) {
        for found in self.handovers.take_matches() {
            if let Some(earlier) = continued_by(ledgers, found.session, &found.left_by) {
                self.join(ledgers, found.session, earlier);
            }
        }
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
        self.strays.retain(|_, process| is_kept(*process));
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

/// The first of `candidates` that a session can continue. It continues none if it left the mark
/// itself, and never one that has another id.
fn continued_by(ledgers: &Ledgers, session: Key, candidates: &[Key]) -> Option<Key> {
    let own = ledgers.find(session)?;
    if candidates.iter().any(|&candidate| ledgers.find(candidate) == Some(own)) {
        return None;
    }
    let id_of = |key: Key| ledgers[ledgers.find(key)?].id();
    candidates.iter().copied().find(|&candidate| match (id_of(session), id_of(candidate)) {
        (Some(own), Some(theirs)) => own == theirs,
        _ => true,
    })
}
