//! Requests that share a [`Role::Likeness`] key, and so may be one request that two
//! instrumentations report.
//!
//! Only such pairs have to be derived together. One instrumentation's requests stay apart however
//! alike they are, or a steady run of them would make one group that never ends.

use std::mem::replace;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::fact::{Fact, Key, Note, Role};

type Slots<Slot> = SmallVec<[Slot; 2]>;

#[derive(Default)]
pub(super) struct Lookalikes<Slot> {
    by_likeness: FxHashMap<Key, Reports<Slot>>,
}

struct Reports<Slot> {
    /// None once there are several.
    reporter: Option<Key>,
    /// Of those that are linked already, one is enough.
    slots: Slots<Slot>,
}

impl<Slot: Copy + PartialEq> Lookalikes<Slot> {
    /// Returns the slots that the fact's own has to be linked to.
    pub fn add(&mut self, likeness: Key, fact: &Fact, slot: Slot) -> Slots<Slot> {
        let reporter = Some(reporter_of(fact));
        let reports =
            self.by_likeness.entry(likeness).or_insert(Reports { reporter, slots: Slots::new() });
        if reports.reporter == reporter {
            reports.slots.push(slot);
            return Slots::new();
        }
        reports.reporter = None;
        replace(&mut reports.slots, smallvec![slot])
    }

    pub fn remove(&mut self, likeness: Key, slot: Slot) {
        if let Some(reports) = self.by_likeness.get_mut(&likeness) {
            reports.slots.retain(|other| *other != slot);
        }
    }
}

/// What `derive::traces::are_twins` tells instrumentations apart by.
fn reporter_of(fact: &Fact) -> Key {
    let mut reporter = Key::new(Role::Record, "reporter");
    for (note, value) in fact.notes() {
        if matches!(note, Note::Library | Note::Span) {
            reporter = reporter.and(value);
        }
    }
    reporter
}
