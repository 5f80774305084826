//! Keeps a session's turns up to date by deriving only the stretches of time that changed.
//!
//! Groups of linked facts are put in order of time and cut into segments, each beginning at a group
//! that holds a turn. Facts that no key ties to a turn thus land beside the turn they happened in,
//! where derivation can place them.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use imbl::Vector;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::groups::{GroupId, Store};
use crate::derive::{self, Context, PAIRING_WINDOW};
use crate::derive::{Dialog, Liveness};
use crate::fact::{Channels, Entity, Key, Kind, Time};
use crate::tree::Rollup;
use crate::tree::{Prices, Turn};

#[derive(Default)]
pub(crate) struct Timeline {
    order: BTreeMap<Place, Placed>,
    places: FxHashMap<GroupId, Place>,
    segments: Vec<Segment>,
    turns: Vector<Arc<Turn>>,
    /// The earliest place that changed since the last refresh.
    changed_from: Option<Place>,
    liveness: Liveness,
    prices: Prices,
    revisions: u64,
    latest: Option<Time>,
}

/// A group's position. The key breaks ties the same way whatever the order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    time: Time,
    loose: bool,
    key: Key,
}

struct Placed {
    group: GroupId,
    revision: u64,
    /// The channels of its first turn.
    opener: Option<Channels>,
}

struct Segment {
    head: Place,
    revisions: SmallVec<[u64; 2]>,
    followed: bool,
    derived: derive::Derived,
    /// The part of the liveness that `derived` depends on.
    assumed: Assumed,
    /// Sums from the start of the session to the end of this segment.
    so_far: Rollup,
    turns_so_far: usize,
}

type Assumed = (Option<Time>, Option<Time>, Vec<Dialog>);

impl Timeline {
    /// Takes note of the groups that changed, and returns the time of the session's latest event.
    pub fn place(&mut self, store: &mut Store) -> Option<Time> {
        let changed = store.take_changed();
        // All old places go first: a group that was merged away may have left its place to the one
        // that absorbed it.
        for group in &changed {
            if let Some(old) = self.places.remove(group) {
                self.order.remove(&old);
                self.mark_changed(old);
            }
        }
        for group in changed {
            let times = store
                .entities(group)
                .flat_map(|entity| entity.facts())
                .map(|fact| fact.start().max(fact.end()));
            self.latest = self.latest.max(times.max().flatten());
            if let Some((place, opener)) = place_of(store, group) {
                self.revisions += 1;
                self.order.insert(place, Placed { group, revision: self.revisions, opener });
                self.places.insert(group, place);
                self.mark_changed(place);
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

    pub fn is_current(&self, liveness: &Liveness) -> bool {
        self.changed_from.is_none() && self.liveness == *liveness
    }

    pub fn refresh(&mut self, store: &Store, liveness: Liveness) -> (Vector<Arc<Turn>>, Rollup) {
        let unchanged =
            |place: Place| self.segments.partition_point(|s| s.head < place).saturating_sub(1);
        let mut kept = self.changed_from.take().map_or(self.segments.len(), unchanged);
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

    fn mark_changed(&mut self, place: Place) {
        self.changed_from = Some(self.changed_from.map_or(place, |earlier| earlier.min(place)));
    }

    fn derive_from(&mut self, kept: usize, store: &Store) {
        let from =
            if kept == 0 { Bound::Unbounded } else { Bound::Included(self.segments[kept].head) };
        let mut old: FxHashMap<u64, Segment> =
            self.segments.drain(kept..).map(|s| (s.revisions[0], s)).collect();
        let (mut so_far, turns_kept) =
            self.segments.last().map_or((Rollup::default(), 0), |s| (s.so_far, s.turns_so_far));
        self.turns.truncate(turns_kept);

        let mut cuts = cut(self.order.range((from, Bound::Unbounded))).into_iter().peekable();
        while let Some((head, groups)) = cuts.next() {
            let followed = cuts.peek().is_some();
            let revisions: SmallVec<_> = groups.iter().map(|placed| placed.revision).collect();
            let reusable = old.remove(&revisions[0]).filter(|old| {
                (&old.revisions, old.followed) == (&revisions, followed)
                    && old.assumed == assumed(&old.derived, &self.liveness)
            });
            let derived = reusable.map(|old| old.derived).unwrap_or_else(|| {
                let context = Context {
                    followed,
                    liveness: &self.liveness,
                    prices: &self.prices,
                    unclaimed: None,
                };
                derive::turns(entities(store, groups), &context)
            });
            derived.turns.iter().for_each(|turn| so_far += &turn.rollup);
            self.turns.extend(derived.turns.iter().cloned());
            let (assumed, turns_so_far) = (assumed(&derived, &self.liveness), self.turns.len());
            self.segments.push(Segment {
                head,
                revisions,
                followed,
                derived,
                assumed,
                so_far,
                turns_so_far,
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
        let claimed = |dialog: &&Dialog| match self.liveness.activity {
            Some(_) => last.so_far.pending > 0,
            None => {
                self.segments.iter().any(|segment| segment.derived.claimed.contains(&dialog.key))
            }
        };
        let Some(dialog) = self.liveness.open_dialog().filter(|dialog| !claimed(dialog)) else {
            return (turns, last.so_far);
        };
        let (mut rollup, turns_kept) =
            earlier.last().map_or((Rollup::default(), 0), |s| (s.so_far, s.turns_so_far));
        let context = Context {
            followed: false,
            liveness: &self.liveness,
            prices: &self.prices,
            unclaimed: Some(dialog),
        };
        let derived = derive::turns(
            entities(store, self.order.range(last.head..).map(|(_, placed)| placed)),
            &context,
        );
        derived.turns.iter().for_each(|turn| rollup += &turn.rollup);
        turns.truncate(turns_kept);
        turns.extend(derived.turns);
        (turns, rollup)
    }
}

fn place_of(store: &Store, group: GroupId) -> Option<(Place, Option<Channels>)> {
    let key = store.entities(group).map(|entity| entity.key()).min()?;
    let turns = store.entities(group).filter(|entity| entity.kind() == Kind::Turn);
    let first_turn = turns.min_by_key(|turn| (turn.start().unwrap_or(Time::MAX), turn.key()));
    let first_event =
        || store.entities(group).filter_map(|entity| entity.start().or(entity.end())).min();
    let time = first_turn.and_then(|turn| turn.start()).or_else(first_event)?;
    Some((Place { time, loose: first_turn.is_none(), key }, first_turn.map(|turn| turn.channels())))
}

/// Two channels can each open the same turn with no id in common. Such openers stay in one segment,
/// to be paired.
fn cut<'a>(
    order: impl Iterator<Item = (&'a Place, &'a Placed)>,
) -> Vec<(Place, SmallVec<[&'a Placed; 2]>)> {
    let mut segments: Vec<(Place, SmallVec<_>)> = Vec::new();
    let mut previous: Option<(Time, Channels)> = None;
    for (place, placed) in order {
        let opens = placed.opener.is_some_and(|channels| {
            let before = previous.replace((place.time, channels));
            // What an agent does as it starts up belongs with its first turn.
            let (time, others) = before
                .or(segments.first().map(|(head, _)| (head.time, Channels::default())))
                .unzip();
            others.is_some_and(|others| others.overlaps(channels))
                || time.is_none_or(|time| place.time.since(time) > PAIRING_WINDOW)
        });
        match segments.last_mut() {
            Some((_, groups)) if !opens => groups.push(placed),
            _ => segments.push((*place, smallvec::smallvec![placed])),
        }
    }
    segments
}

fn entities<'a>(store: &Store, groups: impl IntoIterator<Item = &'a Placed>) -> Vec<Arc<Entity>> {
    groups.into_iter().flat_map(|placed| store.entities(placed.group)).cloned().collect()
}

fn assumed(derived: &derive::Derived, liveness: &Liveness) -> Assumed {
    let dialogs = liveness.dialogs_within(derived.start, derived.end).to_vec();
    if derived.end == Time::MAX {
        (liveness.stopped, liveness.idle, dialogs)
    } else {
        (None, None, dialogs)
    }
}
