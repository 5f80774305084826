//! The way from a node to its row, and from a row to its neighbours.
//!
//! No list of a turn's rows is ever made, since a turn can have a hundred thousand nodes and be new
//! in every frame. Each step looks only at the nodes above and beside the row.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use spanwatch_model::insight::{Place, Series};
use spanwatch_model::query::Direction;
use spanwatch_model::{NodeRef, Session, Time};

use super::row::{Fold, Row, Shape};
use super::rows::{Rows, holds_repeats};

/// A shorter pause between two turns has no row.
const SHORTEST_IDLE: Duration = Duration::from_secs(5 * 60);

/// Lasts for one frame or one key, while no fold changes.
pub struct Layout<'a> {
    rows: &'a mut Rows,
    session: &'a Session,
    now: Time,
    /// By a turn's index and a node's: the row that shows the node, or the nearest one above it.
    holders: HashMap<(usize, usize), Row>,
    /// How many more nodes may be read from the shelf on the way to other turns.
    allowance: usize,
    /// The turns before which a walk has stopped, since they are past the allowance.
    pub unread: Vec<usize>,
}

impl<'a> Layout<'a> {
    pub fn new(rows: &'a mut Rows, session: &'a Session, now: Time) -> Layout<'a> {
        let holders = HashMap::new();
        Layout { rows, session, now, holders, allowance: usize::MAX, unread: Vec::new() }
    }

    pub fn reading_at_most(self, nodes: usize) -> Layout<'a> {
        Layout { allowance: nodes, ..self }
    }

    /// The row of a node, or else the last one before it in its turn.
    pub fn row_at(&mut self, turn: usize, mut index: usize) -> Option<Row> {
        if self.is_closed_on_shelf(turn) {
            return self.holder(turn, 0);
        }
        loop {
            index = self.last_shown(turn, index)?;
            match self.folded_repeats(self.node(turn, index)) {
                Some(repeats) => index = repeats.start - 1,
                None => return self.holder(turn, index),
            }
        }
    }

    pub fn last_row(&mut self, turn: usize) -> Option<Row> {
        self.row_at(turn, self.session.turns[turn].nodes().len() - 1)
    }

    /// The heading of the open series that this row is a member of.
    fn heading_above(&self, row: Row) -> Option<Row> {
        let head = self.node(row.place.turn, row.head);
        let series = self.series_with_member(head).filter(|_| row.shape == Shape::Nodes)?;
        Some(self.series_row(row.place.turn, series, row.depth - 1))
    }

    pub fn parent(&mut self, row: Row) -> Option<Row> {
        let above = self.node(row.place.turn, row.head).parent()?;
        self.heading_above(row).or_else(|| self.holder(row.place.turn, above.index))
    }

    /// Up to `count` rows that lie beyond `from`, the nearest first.
    pub fn walk(&mut self, mut from: Row, direction: Direction, count: usize) -> Vec<Row> {
        let mut path = Vec::new();
        while path.len() < count {
            let neighbour = match direction {
                Direction::Forward => self.next(from),
                Direction::Backward => self.previous(from),
            };
            let Some(neighbour) = neighbour else { break };
            path.push(neighbour);
            from = neighbour;
        }
        path
    }

    /// The first turn's own row, from this turn on.
    pub fn first_turn_from(&mut self, turn: usize) -> Option<Row> {
        for turn in turn..self.session.turns.len() {
            if !self.enter(turn) {
                break;
            }
            if let Some(row) = self.row_at(turn, 0) {
                return Some(row);
            }
        }
        None
    }

    pub fn last_row_before(&mut self, turn: usize) -> Option<Row> {
        for turn in (0..turn).rev() {
            if !self.enter(turn) {
                break;
            }
            if let Some(row) = self.last_row(turn) {
                return Some(row);
            }
        }
        None
    }

    /// Returns whether the allowance covers a look at the turn's rows.
    fn enter(&mut self, turn: usize) -> bool {
        let needs_no_nodes = !self.session.turns[turn].is_on_shelf()
            || self.is_closed_on_shelf(turn)
            || self.matching(turn).is_some_and(<[usize]>::is_empty);
        if needs_no_nodes {
            return true;
        }
        let nodes = self.session.turns[turn].nodes().len();
        if nodes > self.allowance {
            self.unread.push(turn);
            return false;
        }
        self.allowance -= nodes;
        true
    }

    fn next(&mut self, row: Row) -> Option<Row> {
        let turn = row.place.turn;
        let node = row.place.within(self.session);
        let from = match (row.shape, row.fold) {
            (Shape::Idle, _) => return self.row_at(turn, 0),
            (Shape::Series, Some(Fold::Open)) => return self.holder(turn, row.head),
            (Shape::Series, _) => node.series()?.nodes.end,
            (Shape::Nodes, Some(Fold::Open)) => node.index + 1,
            (Shape::Nodes, _) => node.after(),
        };
        if let Some(next) = self.first_row_from(turn, from) {
            return Some(next);
        }
        let next = self.first_turn_from(turn + 1)?;
        Some(self.idle_before(next).unwrap_or(next))
    }

    fn previous(&mut self, row: Row) -> Option<Row> {
        if row.head > 0 {
            return self
                .heading_just_above(row)
                .or_else(|| self.row_at(row.place.turn, row.head - 1));
        }
        if row.shape == Shape::Nodes
            && let Some(idle) = self.idle_before(row)
        {
            return Some(idle);
        }
        self.last_row_before(row.place.turn)
    }

    fn first_row_from(&mut self, turn: usize, mut index: usize) -> Option<Row> {
        loop {
            index = self.first_shown(turn, index)?;
            match self.folded_repeats(self.node(turn, index)) {
                Some(repeats) => index = repeats.end,
                None => break,
            }
        }
        let row = self.holder(turn, index)?;
        Some(self.heading_just_above(row).unwrap_or(row))
    }

    fn heading_just_above(&self, row: Row) -> Option<Row> {
        self.heading_above(row).filter(|heading| heading.head == row.head)
    }

    fn idle_before(&self, turn: Row) -> Option<Row> {
        let is_idle = idle_time(self.session, turn.place.turn) >= SHORTEST_IDLE;
        let idle = Row { shape: Shape::Idle, fold: None, ..turn };
        (is_idle && self.rows.filtered.is_none()).then_some(idle)
    }

    /// Goes up to a node whose row is known, and from there down again.
    fn holder(&mut self, turn: usize, index: usize) -> Option<Row> {
        let node = self.node(turn, index);
        let mut holder = None;
        let mut path = Vec::new();
        for above in std::iter::once(node).chain(node.ancestors()) {
            holder = self.holders.get(&(turn, above.index)).copied();
            if holder.is_some() {
                break;
            }
            path.push(above);
        }
        for node in path.into_iter().rev() {
            let is_held = holder
                .is_some_and(|row| row.fold == Some(Fold::Closed) || node.index <= row.place.node);
            if !is_held && self.is_shown(turn, node.index) {
                holder = Some(self.own_row(turn, node, holder.map_or(0, |row| row.depth + 1)));
            }
            self.holders.insert((turn, node.index), holder?);
        }
        holder
    }

    /// For a node in a closed series, that is the series' row.
    fn own_row(&mut self, turn: usize, head: NodeRef<'a>, mut depth: usize) -> Row {
        if self.is_closed_on_shelf(turn) {
            let (place, fold) = (Place::of(turn, head), Some(Fold::Closed));
            return Row { shape: Shape::Nodes, head: 0, place, depth, fold };
        }
        if let Some(series) = self.series_with_member(head) {
            let heading = self.series_row(turn, series, depth);
            if heading.fold == Some(Fold::Closed) {
                return heading;
            }
            depth += 1;
        }
        let mut tail = head;
        while let Some(partner) = self.rows.partner(tail)
            && !self.rows.is_parted(tail)
            && self.series_with_member(partner).is_none()
        {
            tail = partner;
        }
        let below = if tail.has_children() { self.first_shown(turn, tail.index + 1) } else { None };
        let has_rows_below = below.is_some_and(|below| below < tail.after())
            || (holds_repeats(tail) && self.rows.filtered.is_none());
        let fold = has_rows_below.then(|| self.rows.fold(tail));
        Row { shape: Shape::Nodes, head: head.index, place: Place::of(turn, tail), depth, fold }
    }

    /// Its one row is made without a look at its nodes.
    fn is_closed_on_shelf(&self, turn: usize) -> bool {
        let turn = &self.session.turns[turn];
        turn.is_on_shelf()
            && self.rows.filtered.is_none()
            && self.rows.fold(turn.root()) == Fold::Closed
    }

    fn series_row(&self, turn: usize, series: &Series, depth: usize) -> Row {
        let first_call = self.node(turn, series.first_call);
        Row {
            shape: Shape::Series,
            head: series.nodes.start,
            place: Place::of(turn, first_call),
            depth,
            fold: Some(self.rows.series_fold(first_call)),
        }
    }

    /// The series whose heading the node lies directly under.
    fn series_with_member(&self, node: NodeRef<'a>) -> Option<&'a Series> {
        if self.rows.filtered.is_some() {
            return None;
        }
        let parent = node.parent()?;
        node.series().filter(|series| !series.nodes.contains(&parent.index))
    }

    /// The later rounds of a closed loop, if the node is among them.
    fn folded_repeats(&self, node: NodeRef<'_>) -> Option<Range<usize>> {
        let first = node.repeat_of().filter(|_| self.rows.filtered.is_none())?;
        let repeats = first.opens_loop()?.repeats.clone();
        (self.rows.fold(first) == Fold::Closed).then_some(repeats)
    }

    fn is_shown(&mut self, turn: usize, index: usize) -> bool {
        match self.matching(turn) {
            Some(shown) => shown.binary_search(&index).is_ok(),
            None => !self.rows.bookkeeping.hides(self.node(turn, index)),
        }
    }

    /// From this index on, whatever the folds.
    fn first_shown(&mut self, turn: usize, from: usize) -> Option<usize> {
        if let Some(shown) = self.matching(turn) {
            return shown.get(shown.partition_point(|&index| index < from)).copied();
        }
        let turn = &self.session.turns[turn];
        (from..turn.nodes().len()).find(|&index| !self.rows.bookkeeping.hides(turn.node(index)))
    }

    /// Up to this index, whatever the folds.
    fn last_shown(&mut self, turn: usize, until: usize) -> Option<usize> {
        if let Some(shown) = self.matching(turn) {
            return shown[..shown.partition_point(|&index| index <= until)].last().copied();
        }
        let turn = &self.session.turns[turn];
        (0..=until).rfind(|&index| !self.rows.bookkeeping.hides(turn.node(index)))
    }

    /// None without a filter.
    fn matching(&mut self, turn: usize) -> Option<&[usize]> {
        Some(self.rows.filtered.as_mut()?.shown(turn, &self.session.turns[turn], self.now))
    }

    fn node(&self, turn: usize, index: usize) -> NodeRef<'a> {
        self.session.turns[turn].node(index)
    }
}

/// How long nothing happened before the turn at this position.
pub fn idle_time(session: &Session, turn: usize) -> Duration {
    match turn.checked_sub(1).map(|before| &session.turns[before]) {
        Some(before) if !before.has_open_nodes() => {
            session.turns[turn].start().since(before.last())
        }
        _ => Duration::ZERO,
    }
}
