//! One stretch of a session's time, and what is derived again when it changes.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::dates::Dates;
use super::groups::{GroupId, SlotId, Store};
use super::last_turns::{LastTurns, last_break};
use super::reach::{Earlier, Reach};
use super::sample::Sampler;
use super::tail::Tail;
use crate::derive::{self, Context, Derived, Dialog, Liveness, PAIRING_WINDOW};
use crate::fact::{Entity, Time};
use crate::tree::{Cutter, PartSizes, Prices, Turn};

/// The turns of a stretch of time, and what they rest on besides its facts.
pub(super) struct Segment {
    pub derived: Derived,
    next: Option<Time>,
    assumed: Assumed,
    /// Only while it is too large to derive whole at each change.
    dates: Option<Box<Dates>>,
}

/// What a segment is derived from.
pub(super) struct Material<'a> {
    pub groups: &'a [GroupId],
    /// When the next segment begins.
    pub next: Option<Time>,
    pub store: &'a Store,
    pub liveness: &'a Liveness,
    pub prices: &'a Prices,
    /// None if every turn stays whole.
    pub parts: Option<PartSizes>,
}

/// The part of the liveness that a segment's turns depend on.
#[derive(PartialEq)]
struct Assumed {
    stopped: Option<Time>,
    idle: Option<Time>,
    watched: Vec<Range<Time>>,
    dialogs: Vec<Dialog>,
}

impl Segment {
    pub fn new(material: &Material<'_>) -> Segment {
        let derived = material.derive_whole(None);
        let mut dates = None;
        if let Some(part) = derived.turns.last().filter(|turn| turn.is_continued()) {
            let root = part.root();
            let of_turn = Dates::of_long_turn(material.slots(), root.entity(), material.store);
            dates = Some(Box::new(of_turn));
        } else if derived.turns.len() > 1
            && material.parts.is_some_and(|sizes| size_of(&derived.turns) > sizes.first)
        {
            dates = Some(Box::new(Dates::of_many_turns(material.slots(), material.store)));
        }
        Segment::with(derived, dates, material)
    }

    /// The same segment after changes to these slots, which may lie in other segments too.
    pub fn changed(
        mut self,
        slots: &[SlotId],
        is_own: impl Fn(SlotId) -> bool,
        material: &Material<'_>,
    ) -> Segment {
        let Some(mut dates) = self.dates.take() else { return Segment::new(material) };
        let mut reach = self.assumed.reach_of_change_to(&assumed(&self.derived, material.liveness));
        if self.next != material.next {
            let since = material.next.unwrap_or(Time::MAX);
            reach = reach.and(Reach { since, earlier: Earlier::Ending });
        }
        let (own, others): (Vec<SlotId>, Vec<SlotId>) = slots.iter().partition(|&&it| is_own(it));
        for slot in others {
            reach = reach.and(dates.remove(slot));
        }
        reach = reach.and(dates.note_all(own.into_iter(), material.store));
        // Whole groups come and go as the bounds of the segment move.
        if dates.len() != material.size() {
            let groups = material.groups.iter().map(|&group| material.store.slots(group));
            let new: Vec<&[SlotId]> = groups.filter(|slots| !dates.has(slots[0])).collect();
            reach = reach.and(dates.note_all(new.concat().into_iter(), material.store));
        }
        let has_same_groups = dates.len() == material.size();
        let is_due_whole_if_over = reach.earlier >= Earlier::Ending
            && !dates.has_many_turns()
            && self.is_cheap_whole(material);
        if has_same_groups
            && let Some(derived) = material.derive_tail(&self.derived, &dates, reach, None)
            && (!is_due_whole_if_over || derived.turns.iter().any(|turn| turn.has_open_nodes()))
        {
            return Segment::with(derived, Some(dates), material);
        }
        Segment::new(material)
    }

    /// Its turns with an open dialog that no call accounts for.
    pub fn with_dialog(&self, dialog: &Dialog, material: &Material<'_>) -> Derived {
        if let Some(dates) = &self.dates
            && let Some(tail) =
                material.derive_tail(&self.derived, dates, Reach::since(dialog.start), Some(dialog))
        {
            return tail;
        }
        material.derive_whole(Some(dialog))
    }

    pub fn is_large(&self) -> bool {
        self.dates.is_some()
    }

    /// In nodes.
    pub fn size(&self) -> usize {
        size_of(&self.derived.turns)
    }

    /// Where its last turns begin that have about so many nodes, and all that they are derived from.
    /// None unless it has many turns, and those share no span with earlier ones.
    pub fn last_turns(&self, nodes: usize, store: &Store) -> Option<(usize, Vec<Arc<Entity>>)> {
        let dates = self.dates.as_deref().filter(|dates| dates.has_many_turns())?;
        let turns = &self.derived.turns;
        let mut size = 0;
        let too_many = turns.iter().rposition(|turn| {
            size += turn.nodes().len();
            size > nodes
        });
        let first = last_break(turns, too_many?)?;
        let mut sample = Sampler { dates, store, sizes: PartSizes::default() }.empty_sample();
        sample.add_turns(turns, first..turns.len());
        Some((first, sample.entities_if_self_contained()?))
    }

    pub fn is_followed_at(&self, next: Option<Time>) -> bool {
        self.next == next
    }

    pub fn holds_with(&self, liveness: &Liveness) -> bool {
        self.assumed == assumed(&self.derived, liveness)
    }

    fn is_cheap_whole(&self, material: &Material<'_>) -> bool {
        material.parts.is_none_or(|sizes| self.size() <= sizes.whole_at_end)
    }

    fn with(derived: Derived, mut dates: Option<Box<Dates>>, material: &Material<'_>) -> Segment {
        if let Some(dates) = &mut dates {
            dates.note_legs(&derived.turns);
        }
        let assumed = assumed(&derived, material.liveness);
        Segment { derived, next: material.next, assumed, dates }
    }
}

impl Material<'_> {
    fn derive_whole(&self, unclaimed: Option<&Dialog>) -> Derived {
        let entities = self.slots().filter_map(|slot| self.store.entity(slot)).cloned().collect();
        let mut derived = derive::turns(entities, &self.context(unclaimed));
        let Some(sizes) = self.parts else { return derived };
        let whole: SmallVec<_> = take(&mut derived.turns);
        for (position, turn) in whole.iter().enumerate() {
            let next = whole.get(position + 1).map(|next| next.start()).or(self.next);
            derived.turns.extend(Cutter::parts_of(turn.clone(), sizes, next.unwrap_or(Time::MAX)));
        }
        derived
    }

    fn derive_tail(
        &self,
        old: &Derived,
        dates: &Dates,
        reach: Reach,
        unclaimed: Option<&Dialog>,
    ) -> Option<Derived> {
        let sampler = Sampler { dates, store: self.store, sizes: self.parts? };
        let context = &self.context(unclaimed);
        if dates.has_many_turns() {
            return LastTurns { old, sampler, context }.derive(reach);
        }
        Tail { old, sampler, context, next_turn: self.next.unwrap_or(Time::MAX) }.derive(reach)
    }

    fn context<'a>(&'a self, unclaimed: Option<&'a Dialog>) -> Context<'a> {
        let followed = self.next.is_some();
        Context { followed, liveness: self.liveness, prices: self.prices, unclaimed }
    }

    fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.groups.iter().flat_map(|&group| self.store.slots(group)).copied()
    }

    fn size(&self) -> usize {
        self.groups.iter().map(|&group| self.store.slots(group).len()).sum()
    }
}

impl Assumed {
    fn reach_of_change_to(&self, other: &Assumed) -> Reach {
        let dialogs = first_unlike(&self.dialogs, &other.dialogs).map(|dialog| dialog.start);
        let reach = Reach::since(dialogs.min().unwrap_or(Time::MAX));
        if self.stopped == other.stopped && self.idle == other.idle && self.watched == other.watched
        {
            return reach;
        }
        let (own, others) = (self.bounds_of_watching(), other.bounds_of_watching());
        let since = first_unlike(&own, &others).copied().min().unwrap_or(Time::MAX);
        reach.and(Reach { since, earlier: Earlier::Ending })
    }

    fn bounds_of_watching(&self) -> Vec<Time> {
        self.watched.iter().flat_map(|during| [during.start, during.end]).collect()
    }
}

fn size_of(turns: &[Arc<Turn>]) -> usize {
    turns.iter().map(|turn| turn.nodes().len()).sum()
}

/// What each of two lists has where they first differ.
fn first_unlike<'a, T: PartialEq>(a: &'a [T], b: &'a [T]) -> impl Iterator<Item = &'a T> {
    let same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    [a.get(same), b.get(same)].into_iter().flatten()
}

fn assumed(derived: &Derived, liveness: &Liveness) -> Assumed {
    let dialogs = liveness.dialogs_within(derived.start, derived.end).to_vec();
    let mut watched = liveness.watched.clone();
    watched.retain(|during| {
        during.start <= derived.end + PAIRING_WINDOW && during.end + PAIRING_WINDOW >= derived.start
    });
    if derived.end == Time::MAX {
        Assumed { stopped: liveness.stopped, idle: liveness.idle, watched, dialogs }
    } else {
        Assumed { stopped: None, idle: None, watched, dialogs }
    }
}
