//! Keeps a session's turns up to date by deriving only the stretches of time that changed.
//!
//! Groups of linked facts are put in order of time and cut into segments, each beginning at a group
//! that holds a turn. Facts that no key ties to a turn thus land beside the turn they happened in,
//! where derivation can place them.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

use imbl::Vector;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::groups::{GroupId, Store};
use crate::derive::{self, Context, Derived, Dialog, Liveness, PAIRING_WINDOW};
use crate::fact::{Channels, Entity, Key, Kind, Time};
use crate::tree::{Prices, Rollup, Turn};

#[derive(Default)]
pub(crate) struct Timeline {
    order: BTreeMap<Position, Placed>,
    positions: FxHashMap<GroupId, Position>,
    segments: Vec<Segment>,
    turns: Vector<Arc<Turn>>,
    /// The earliest position that changed since the last refresh.
    changed_from: Option<Position>,
    liveness: Liveness,
    prices: Prices,
    revisions: u64,
    latest: Option<Time>,
}

/// A group's position. The key breaks ties the same way whatever the order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    time: Time,
    has_no_turn: bool,
    key: Key,
}

struct Placed {
    group: GroupId,
    revision: u64,
    /// None for a group that holds no turn.
    turns: Option<Turns>,
}

#[derive(Clone, Copy)]
struct Turns {
    channels_of_first: Channels,
    start_of_last: Option<Time>,
}

struct Segment {
    head: Position,
    revisions: SmallVec<[u64; 2]>,
    followed: bool,
    derived: Derived,
    assumed: Assumed,
    /// Sums from the start of the session to the end of this segment.
    so_far: Rollup,
    turns_so_far: usize,
}

/// The part of the liveness that a segment's turns depend on.
#[derive(PartialEq)]
struct Assumed {
    stopped: Option<Time>,
    idle: Option<Time>,
    watched: Vec<Range<Time>>,
    dialogs: Vec<Dialog>,
}

/// The groups of one segment.
struct Cut<'a> {
    head: Position,
    groups: SmallVec<[&'a Placed; 2]>,
}

/// A session, parted between two segments.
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
        let changed = store.take_changed();
        // All old positions go first: a group that was merged away may have left its position to
        // the one that absorbed it.
        for group in &changed {
            if let Some(old) = self.positions.remove(group) {
                self.order.remove(&old);
                self.mark_changed(old);
            }
        }
        for group in changed {
            for fact in store.entities(group).flat_map(|entity| entity.facts()) {
                self.latest = self.latest.max(fact.start()).max(fact.end());
            }
            if let Some((position, turns)) = position_of(store, group) {
                self.revisions += 1;
                self.order.insert(position, Placed { group, revision: self.revisions, turns });
                self.positions.insert(group, position);
                self.mark_changed(position);
            }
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

    pub fn refresh(&mut self, store: &Store, liveness: Liveness) -> (Vector<Arc<Turn>>, Rollup) {
        let mut kept = self.segments.len();
        if let Some(changed) = self.changed_from.take() {
            kept =
                self.segments.partition_point(|segment| segment.head < changed).saturating_sub(1);
        }
        if self.liveness != liveness {
            let outdated =
                |segment: &Segment| segment.assumed != assumed(&segment.derived, &liveness);
            kept = self.segments[..kept].iter().position(outdated).unwrap_or(kept);
            self.liveness = liveness;
        }
        if kept < self.segments.len() || kept == 0 {
            self.derive_from(kept, store);
        }
        self.with_unclaimed_dialog(store)
    }

    /// Parts the session so that the later part has at most `nodes` nodes, or is its last segment.
    /// None if that leaves no earlier part, or one in which a prompt waits.
    pub fn cut_leaving(&self, nodes: usize, store: &Store) -> Option<Parting> {
        let size = |segment: &Segment| -> usize {
            segment.derived.turns.iter().map(|turn| turn.nodes().len()).sum()
        };
        let mut first_kept = self.segments.len().checked_sub(1)?;
        let mut kept = size(&self.segments[first_kept]);
        while first_kept > 0 && kept + size(&self.segments[first_kept - 1]) <= nodes {
            first_kept -= 1;
            kept += size(&self.segments[first_kept]);
        }
        let (rollup, _) = sums_of(&self.segments[..first_kept]);
        if first_kept == 0 || rollup.pending > 0 {
            return None;
        }
        let head = self.segments[first_kept].head;
        let groups = self.order.range(head..).map(|(_, placed)| placed);
        Some(Parting { at: head.time, rollup, kept: entities(store, groups) })
    }

    fn mark_changed(&mut self, position: Position) {
        self.changed_from =
            Some(self.changed_from.map_or(position, |earlier| earlier.min(position)));
    }

    /// Derives the segments after the first `kept`, except those whose groups are as they were.
    fn derive_from(&mut self, kept: usize, store: &Store) {
        let from =
            if kept == 0 { Bound::Unbounded } else { Bound::Included(self.segments[kept].head) };
        let mut old: FxHashMap<u64, Segment> =
            self.segments.drain(kept..).map(|segment| (segment.revisions[0], segment)).collect();
        let (mut so_far, turns_kept) = sums_of(&self.segments);
        self.turns.truncate(turns_kept);

        let mut cuts = cut(self.order.range((from, Bound::Unbounded))).into_iter().peekable();
        while let Some(Cut { head, groups }) = cuts.next() {
            let followed = cuts.peek().is_some();
            let revisions: SmallVec<_> = groups.iter().map(|placed| placed.revision).collect();
            let derived = if let Some(old) = old.remove(&revisions[0])
                && old.revisions == revisions
                && old.followed == followed
                && old.assumed == assumed(&old.derived, &self.liveness)
            {
                old.derived
            } else {
                derive::turns(entities(store, groups), &Context { followed, ..self.context() })
            };
            for turn in &derived.turns {
                so_far += &turn.rollup;
                self.turns.push_back(turn.clone());
            }
            self.segments.push(Segment {
                head,
                revisions,
                followed,
                assumed: assumed(&derived, &self.liveness),
                derived,
                so_far,
                turns_so_far: self.turns.len(),
            });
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
        if unclaimed.is_none() {
            return (turns, last.so_far);
        }
        let groups = self.order.range(last.head..).map(|(_, placed)| placed);
        let derived =
            derive::turns(entities(store, groups), &Context { unclaimed, ..self.context() });
        let (mut rollup, turns_kept) = sums_of(earlier);
        turns.truncate(turns_kept);
        for turn in derived.turns {
            rollup += &turn.rollup;
            turns.push_back(turn);
        }
        (turns, rollup)
    }

    fn is_claimed(&self, dialog: &Dialog, last: &Segment) -> bool {
        if self.liveness.activity.is_some() {
            return last.so_far.pending > 0;
        }
        self.segments.iter().any(|segment| segment.derived.claimed.contains(&dialog.key))
    }

    fn context(&self) -> Context<'_> {
        Context { followed: false, liveness: &self.liveness, prices: &self.prices, unclaimed: None }
    }
}

/// The sums and the number of turns of the segments that begin a session.
fn sums_of(segments: &[Segment]) -> (Rollup, usize) {
    match segments.last() {
        Some(last) => (last.so_far, last.turns_so_far),
        None => (Rollup::default(), 0),
    }
}

/// None for a group that has no time.
fn position_of(store: &Store, group: GroupId) -> Option<(Position, Option<Turns>)> {
    let key = store.entities(group).map(|entity| entity.key()).min()?;
    let mut turns: SmallVec<[&Arc<Entity>; 2]> =
        store.entities(group).filter(|entity| entity.kind() == Kind::Turn).collect();
    turns.sort_by_key(|turn| (turn.start().unwrap_or(Time::MAX), turn.key()));
    let first_event =
        || store.entities(group).filter_map(|entity| entity.start().or(entity.end())).min();
    let time = turns.first().and_then(|turn| turn.start()).or_else(first_event)?;
    let summary = turns.first().map(|first| Turns {
        channels_of_first: first.channels(),
        start_of_last: turns.iter().filter_map(|turn| turn.start()).max(),
    });
    Some((Position { time, has_no_turn: turns.is_empty(), key }, summary))
}

/// Begins a segment at each group that holds a turn, unless it belongs with what came just before.
fn cut<'a>(order: impl Iterator<Item = (&'a Position, &'a Placed)>) -> Vec<Cut<'a>> {
    let mut cuts: Vec<Cut<'a>> = Vec::new();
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
            last.groups.push(placed);
        } else {
            cuts.push(Cut { head: *position, groups: smallvec::smallvec![placed] });
        }
    }
    cuts
}

fn entities<'a>(store: &Store, groups: impl IntoIterator<Item = &'a Placed>) -> Vec<Arc<Entity>> {
    groups.into_iter().flat_map(|placed| store.entities(placed.group)).cloned().collect()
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
