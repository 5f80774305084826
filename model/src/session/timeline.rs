//! Keeps a session's turns up to date by deriving only the stretches of time that changed.
//!
//! Groups of linked facts are put in order of time and cut into segments, each beginning at a group
//! that holds a turn. Facts that no key ties to a turn thus land beside the turn they happened in,
//! where derivation can place them.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use imbl::Vector;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::groups::{Change, GroupId, SlotId, Store};
use super::position::{Landmarks, Position, Turns};
use super::segment::{Material, Segment};
use super::shelving::Shelving;
use crate::derive::{Dialog, Liveness, PAIRING_WINDOW};
use crate::fact::{Channels, Entity, Kind, Time};
use crate::tree::{PartSizes, Prices, Rollup, Turn};

#[derive(Default)]
pub(crate) struct Timeline {
    order: BTreeMap<Position, Placed>,
    positions: FxHashMap<GroupId, Position>,
    /// Those of the large groups.
    landmarks: FxHashMap<GroupId, Landmarks>,
    #[expect(clippy::vec_box, reason = "each stretch of history that loads moves them all")]
    segments: Vec<Box<Listed>>,
    turns: Vector<Arc<Turn>>,
    /// The earliest position that changed since the last refresh.
    changed_from: Option<Position>,
    /// Since the last refresh. They are noted only if some segment is large.
    changed_slots: Vec<SlotId>,
    liveness: Liveness,
    prices: Prices,
    parts: Option<PartSizes>,
    revisions: u64,
    latest: Option<Time>,
}

struct Placed {
    group: GroupId,
    revision: u64,
    /// None for a group that holds no turn.
    turns: Option<Turns>,
}

/// A segment, with its place in the session.
struct Listed {
    head: Position,
    /// Those of its groups.
    revisions: SmallVec<[u64; 2]>,
    /// One of its slots, by which it is found again after its groups have changed.
    anchor: SlotId,
    segment: Segment,
    /// Sums from the start of the session to the end of this segment.
    so_far: Rollup,
    turns_so_far: usize,
    /// Whether this or an earlier segment is large.
    any_large: bool,
}

/// The groups of one segment.
struct Cut {
    head: Position,
    groups: SmallVec<[GroupId; 2]>,
    revisions: SmallVec<[u64; 2]>,
}

/// A session, parted between two turns.
pub(crate) struct Parting {
    pub at: Time,
    /// The sums of the earlier part.
    pub rollup: Rollup,
    /// All of the later part.
    pub kept: Vec<Arc<Entity>>,
}

impl Timeline {
    /// Takes note of the groups that changed, and returns the time of the session's latest event.
    pub fn place(&mut self, store: &mut Store) -> Option<Time> {
        let changes = store.take_changes();
        // All old positions go first: a group that was merged away may have left its position to
        // the one that absorbed it.
        for change in &changes {
            if let Some(old) = self.positions.remove(&change.group) {
                self.order.remove(&old);
                self.mark_changed(old);
            }
        }
        for change in changes {
            self.place_group(change, store);
        }
        self.latest
    }

    /// Turns that the old list had no price for are derived again.
    pub fn set_prices(&mut self, prices: Prices) {
        self.prices = prices;
        if self.segments.last().is_some_and(|last| last.so_far.totals.unpriced > 0) {
            self.segments.clear();
        }
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    /// Whether the last turn has a call with no result, and no request has begun since.
    pub fn is_in_a_call(&self, store: &Store) -> bool {
        let mut latest_call = None;
        let mut latest_request = None;
        for placed in self.order.values().rev() {
            for entity in store.entities(placed.group) {
                let is_open = entity.outcome().is_none() && entity.end().is_none();
                match entity.kind() {
                    Kind::Tool if is_open => latest_call = latest_call.max(entity.start()),
                    Kind::Request => latest_request = latest_request.max(entity.start()),
                    Kind::Turn if !is_open => return false,
                    _ => {}
                }
            }
            if placed.turns.is_some() {
                break;
            }
        }
        latest_call.is_some() && latest_call >= latest_request
    }

    pub fn is_current(&self, liveness: &Liveness) -> bool {
        self.changed_from.is_none() && self.liveness == *liveness
    }

    /// `parts` is None if every turn stays whole.
    pub fn refresh(
        &mut self,
        store: &Store,
        liveness: Liveness,
        parts: Option<PartSizes>,
    ) -> (Vector<Arc<Turn>>, Rollup) {
        self.parts = parts;
        let mut kept = self.segments.len();
        if let Some(changed) = self.changed_from.take() {
            kept =
                self.segments.partition_point(|segment| segment.head < changed).saturating_sub(1);
        }
        if self.liveness != liveness {
            let mut earlier = self.segments[..kept].iter();
            kept = earlier.position(|it| !it.segment.holds_with(&liveness)).unwrap_or(kept);
            self.liveness = liveness;
        }
        if kept < self.segments.len() || kept == 0 {
            self.derive_from(kept, store);
        }
        self.with_unclaimed_dialog(store)
    }

    /// Parts the session so that the later part has about `nodes` nodes, or is its last segment.
    /// None if that leaves no earlier part, or one in which a prompt waits.
    pub fn cut_leaving(&self, nodes: usize, store: &Store) -> Option<Parting> {
        let size = |position: usize| self.segments[position].segment.size();
        let mut first_kept = self.segments.len().checked_sub(1)?;
        let mut kept = size(first_kept);
        while first_kept > 0 && kept + size(first_kept - 1) <= nodes {
            first_kept -= 1;
            kept += size(first_kept);
        }
        let mut parting = None;
        if kept > nodes {
            parting = self.parting_within(first_kept, nodes, store);
        } else if first_kept > 0 {
            parting = self.parting_within(first_kept - 1, nodes - kept, store);
        }
        if parting.is_none() && first_kept > 0 {
            let (rollup, _) = sums_of(&self.segments[..first_kept]);
            let at = self.segments[first_kept].head.time;
            parting = Some(Parting { at, rollup, kept: self.entities_from(first_kept, store) });
        }
        parting.filter(|parting| parting.rollup.pending == 0)
    }

    /// Before the last turns of the segment at a position, if it can be parted.
    fn parting_within(&self, position: usize, nodes: usize, store: &Store) -> Option<Parting> {
        let segment = &self.segments[position].segment;
        let (first, mut kept) = segment.last_turns(nodes, store)?;
        kept.extend(self.entities_from(position + 1, store));
        let (mut rollup, _) = sums_of(&self.segments[..position]);
        for turn in &segment.derived.turns[..first] {
            rollup += &turn.rollup;
        }
        Some(Parting { at: segment.derived.turns[first].start(), rollup, kept })
    }

    /// Those of the segments from a position on.
    fn entities_from(&self, position: usize, store: &Store) -> Vec<Arc<Entity>> {
        let Some(first) = self.segments.get(position) else { return Vec::new() };
        let groups = self.order.range(first.head..).map(|(_, placed)| placed.group);
        groups.flat_map(|group| store.entities(group)).cloned().collect()
    }

    /// Returns whether any turn was moved.
    pub fn shelve(&mut self, store: &mut Store, shelving: &mut Shelving<'_>) -> bool {
        let mut has_moved = false;
        let mut later_nodes = 0;
        for listed in self.segments.iter_mut().rev() {
            for (from_end, turn) in listed.segment.derived.turns.iter_mut().rev().enumerate() {
                let is_early = later_nodes >= shelving.keep;
                later_nodes += turn.nodes().len();
                if is_early && let Some(shelved) = shelving.shelve(turn, store) {
                    *turn = Arc::new(shelved);
                    self.turns.set(listed.turns_so_far - 1 - from_end, turn.clone());
                    has_moved = true;
                }
            }
        }
        has_moved
    }

    fn place_group(&mut self, Change { group, slots }: Change, store: &Store) {
        let landmarks = match (self.landmarks.remove(&group), &slots) {
            (Some(old), Some(changed)) => old.after_change(changed, group, store),
            _ => Landmarks::of(group, store),
        };
        let changed = slots.as_deref().unwrap_or(store.slots(group));
        for fact in changed.iter().filter_map(|&slot| store.entity(slot)).flat_map(|it| it.facts())
        {
            self.latest = self.latest.max(fact.start()).max(fact.end());
        }
        if self.segments.last().is_some_and(|last| last.any_large) {
            self.changed_slots.extend(changed);
        }
        if let Some((position, turns)) = landmarks.position(store) {
            self.revisions += 1;
            self.order.insert(position, Placed { group, revision: self.revisions, turns });
            self.positions.insert(group, position);
            self.mark_changed(position);
        }
        if store.is_large(group) {
            self.landmarks.insert(group, landmarks);
        }
    }

    fn mark_changed(&mut self, position: Position) {
        self.changed_from =
            Some(self.changed_from.map_or(position, |earlier| earlier.min(position)));
    }

    /// Derives the segments after the first `kept`, except those whose groups are as they were.
    fn derive_from(&mut self, kept: usize, store: &Store) {
        let from =
            if kept == 0 { Bound::Unbounded } else { Bound::Included(self.segments[kept].head) };
        let mut old = FxHashMap::default();
        let mut large = Vec::new();
        for listed in self.segments.drain(kept..) {
            if listed.segment.is_large() {
                large.push(listed);
            } else {
                old.insert(listed.revisions[0], listed);
            }
        }
        let (mut so_far, turns_kept) = sums_of(&self.segments);
        self.turns.truncate(turns_kept);
        let changed_slots = take(&mut self.changed_slots);

        let mut cuts = cut(self.order.range((from, Bound::Unbounded))).into_iter().peekable();
        while let Some(Cut { head, groups, revisions }) = cuts.next() {
            let next = cuts.peek().map(|next| next.head);
            let bounds = (Bound::Included(head), next.map_or(Bound::Unbounded, Bound::Excluded));
            let is_own = |slot: SlotId| {
                self.positions.get(&store.group_of(slot)).is_some_and(|at| bounds.contains(at))
            };
            let material = self.material(&groups, next.map(|next| next.time), store);
            let before = match large.iter().position(|listed| is_own(listed.anchor)) {
                Some(index) => Some(large.swap_remove(index)),
                None => old.remove(&revisions[0]),
            };
            let segment = match before {
                Some(before) if before.is_as_derived_from(&revisions, &material) => before.segment,
                Some(before) => before.segment.changed(&changed_slots, is_own, &material),
                None => Segment::new(&material),
            };
            for turn in &segment.derived.turns {
                so_far += &turn.rollup;
                self.turns.push_back(turn.clone());
            }
            let anchor = store.slots(groups[0])[0];
            let turns_so_far = self.turns.len();
            let any_large =
                segment.is_large() || self.segments.last().is_some_and(|it| it.any_large);
            let listed =
                Listed { head, revisions, anchor, segment, so_far, turns_so_far, any_large };
            self.segments.push(Box::new(listed));
        }
    }

    /// An open dialog that no call accounts for is shown in the last turn. Whether one does is a
    /// question about the whole session, so this version of the last segment is never kept.
    fn with_unclaimed_dialog(&self, store: &Store) -> (Vector<Arc<Turn>>, Rollup) {
        let mut turns = self.turns.clone();
        let Some((last, earlier)) = self.segments.split_last() else {
            return (turns, Rollup::default());
        };
        let unclaimed = self.liveness.open_dialog().filter(|dialog| !self.is_claimed(dialog, last));
        let Some(dialog) = unclaimed else { return (turns, last.so_far) };
        let groups: Vec<GroupId> = self.order.range(last.head..).map(|(_, it)| it.group).collect();
        let derived = last.segment.with_dialog(dialog, &self.material(&groups, None, store));
        let (mut rollup, turns_kept) = sums_of(earlier);
        turns.truncate(turns_kept);
        for turn in derived.turns {
            rollup += &turn.rollup;
            turns.push_back(turn);
        }
        (turns, rollup)
    }

    fn is_claimed(&self, dialog: &Dialog, last: &Listed) -> bool {
        if self.liveness.activity.is_some() {
            return last.so_far.pending > 0;
        }
        self.segments.iter().any(|listed| listed.segment.derived.claimed.contains(&dialog.key))
    }

    fn material<'a>(
        &'a self,
        groups: &'a [GroupId],
        next: Option<Time>,
        store: &'a Store,
    ) -> Material<'a> {
        let Timeline { liveness, prices, parts, .. } = self;
        Material { groups, next, store, liveness, prices, parts: *parts }
    }
}

impl Listed {
    fn is_as_derived_from(&self, revisions: &[u64], material: &Material<'_>) -> bool {
        *self.revisions == *revisions
            && self.segment.is_followed_at(material.next)
            && self.segment.holds_with(material.liveness)
    }
}

/// The sums and the number of turns of the segments that begin a session.
fn sums_of(segments: &[Box<Listed>]) -> (Rollup, usize) {
    match segments.last() {
        Some(last) => (last.so_far, last.turns_so_far),
        None => (Rollup::default(), 0),
    }
}

/// Begins a segment at each group that holds a turn, unless it belongs with what came just before.
fn cut<'a>(order: impl Iterator<Item = (&'a Position, &'a Placed)>) -> Vec<Cut> {
    let mut cuts: Vec<Cut> = Vec::new();
    let mut previous_turn: Option<(Time, Channels)> = None;
    let mut latest_start: Option<Time> = None;
    for (position, placed) in order {
        let mut goes_on = true;
        if let Some(Turns { channels_of_first: channels, start_of_last }) = placed.turns {
            let is_near = |earlier: Time| position.time.since(earlier) <= PAIRING_WINDOW;
            goes_on = match previous_turn {
                // Two channels can each open one turn with no id in common. They are paired later.
                Some((time, others)) => is_near(time) && !others.overlaps(channels),
                // What an agent does as it starts up belongs with its first turn.
                None => cuts.first().is_some_and(|first| is_near(first.head.time)),
            };
            // A call id that is used again links turns, and those between them must stay between.
            goes_on |= Some(position.time) < latest_start;
            latest_start = latest_start.max(start_of_last);
            previous_turn = Some((position.time, channels));
        }
        if goes_on && let Some(last) = cuts.last_mut() {
            last.groups.push(placed.group);
            last.revisions.push(placed.revision);
        } else {
            let (groups, revisions) = (smallvec![placed.group], smallvec![placed.revision]);
            cuts.push(Cut { head: *position, groups, revisions });
        }
    }
    cuts
}
