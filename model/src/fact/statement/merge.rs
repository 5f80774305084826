//! Makes one fact of two about the same node.

use super::{Fact, insert_sorted};
use crate::fact::description::Kind;
use crate::fact::time::{Precision, Time};

impl Fact {
    /// Takes in another fact of the same channel about the same node.
    ///
    /// Every rule here is commutative, associative and idempotent. That is what makes the tree
    /// independent of the order and repetition of its input, so a new field needs such a rule too.
    pub(crate) fn absorb(&mut self, other: Fact) {
        self.absorb_start(&other);
        self.absorb_end(&other);
        self.kind = self.kind.min(other.kind);
        self.description = self.description.merged(other.description);
        self.hints = self.hints.merged(other.hints);
        self.dialect = self.dialect.or_better(other.dialect);
        self.retries = self.retries.max(other.retries);
        self.record = self.record.max(other.record);
        self.effect = self.effect.take().max(other.effect);
        self.sighted = match (self.sighted.take(), other.sighted) {
            (Some(mine), Some(theirs)) => Some(mine.min(theirs)),
            (mine, theirs) => mine.or(theirs),
        };
        if other.id > self.id {
            self.id = other.id;
        }
        if other.name > self.name {
            self.name = other.name;
        }
        if let Some(theirs) = other.usage {
            match &mut self.usage {
                Some(mine) => **mine = mine.larger(&theirs),
                None => self.usage = Some(theirs),
            }
        }
        for key in other.keys {
            insert_sorted(&mut self.keys, key);
        }
        for parent in other.parents {
            insert_sorted(&mut self.parents, parent);
        }
        for content in other.contents {
            self.add_content(content);
        }
        for (label, value) in other.notes {
            self.add_note(label, value);
        }
    }

    /// A measured start beats an estimate, and then the earlier one wins.
    fn absorb_start(&mut self, other: &Fact) {
        let order = |fact: &Fact| (fact.start.is_none(), fact.start_precision, fact.start);
        if order(other) < order(self) {
            self.start = other.start;
            self.start_precision = other.start_precision;
        }
    }

    /// A measured end beats an estimate, and then the later one wins. Of two answers to a wait, the
    /// first is the one that counted: a hook's late denial is logged for a call that ran.
    fn absorb_end(&mut self, other: &Fact) {
        let takes_theirs;
        if self.kind == Kind::Wait && other.kind == Kind::Wait {
            let order = |fact: &Fact| {
                let end = fact.end.unwrap_or(Time::MAX);
                (fact.outcome.is_none(), end, fact.outcome, fact.end_precision)
            };
            takes_theirs = order(other) < order(self);
            if takes_theirs {
                self.outcome = other.outcome;
            }
        } else {
            let merit = |fact: &Fact| {
                (fact.end.is_some(), fact.end_precision == Precision::Measured, fact.end)
            };
            takes_theirs = merit(other) > merit(self);
            self.outcome = self.outcome.max(other.outcome);
        }
        if takes_theirs {
            self.end = other.end;
            self.end_precision = other.end_precision;
        }
    }

    /// What a second report of a node adds to `own`, the node's fact on the same channel if it has
    /// one: its content, keys and other notes, but no measure and no source.
    pub(crate) fn as_supplement_to(&self, own: Option<&Fact>) -> Fact {
        let mut supplement =
            Fact { start: None, end: None, outcome: None, usage: None, ..self.clone() };
        if let Some(own) = own {
            supplement.dialect = own.dialect;
            supplement.record = own.record;
            supplement.notes.retain(|(label, _)| own.notes().all(|(known, _)| known != *label));
        }
        supplement
    }
}
