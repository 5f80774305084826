//! Which rows of a session's tree are showing, and where the cursor is among them. Plain logic,
//! with no drawing.
//!
//! Rows are worked out a turn at a time and only for the turns in view, so no step here grows with
//! the session.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use spanwatch_model::{Key, Kind, NodeRef, Session, Time, Turn};

use crate::filter::Filter;

/// How many rows stay visible beyond the cursor as it moves.
const MARGIN: usize = 2;

#[derive(Default)]
pub struct Outline {
    /// None while following. Nodes are remembered by key, since new facts move them and re-parent
    /// them.
    cursor: Option<Anchor>,
    /// The cursor's row on screen. Holding it still is what keeps the view from moving as data
    /// arrives.
    screen_row: usize,
    /// What the user opened (true) or folded (false).
    folds: HashMap<Key, bool>,
    turns_folded: bool,
    shows_bookkeeping: bool,
    filter: Option<Filter>,
    rows: HashMap<usize, (Arc<Turn>, Rc<[Row]>)>,
}

/// A way back to a node in a later snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub key: Key,
    /// The start of its turn, which says where to look.
    pub turn_start: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub node: usize,
    pub depth: usize,
    /// None for a leaf.
    pub open: Option<bool>,
}

/// A node in one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub turn: usize,
    pub node: usize,
}

#[derive(Clone, Copy)]
struct Position {
    turn: usize,
    row: usize,
}

impl Anchor {
    pub fn of(node: NodeRef<'_>) -> Anchor {
        Anchor { key: node.key(), turn_start: node.turn.start() }
    }

    /// Looks in the turns near where it was.
    pub fn find(self, session: &Session) -> Option<Spot> {
        let guess = session.turns_begun_by(self.turn_start).saturating_sub(1);
        let nearby = (0..20)
            .flat_map(|distance| [guess.checked_sub(distance), Some(guess + distance + 1)])
            .flatten();
        Spot::search(session, self.key, nearby)
    }
}

impl Spot {
    pub fn get(self, session: &Session) -> NodeRef<'_> {
        session.turns[self.turn].node(self.node)
    }

    pub fn search(
        session: &Session,
        key: Key,
        mut turns: impl Iterator<Item = usize>,
    ) -> Option<Spot> {
        turns.find_map(|turn| Some(Spot { turn, node: session.turns.get(turn)?.find(key)?.index }))
    }
}

impl Outline {
    pub fn is_following(&self) -> bool {
        self.cursor.is_none()
    }

    pub fn follow(&mut self) {
        self.cursor = None;
    }

    pub fn filter(&self) -> Option<&Filter> {
        self.filter.as_ref()
    }

    pub fn set_filter(&mut self, filter: Option<Filter>) {
        self.filter = filter;
        self.rows.clear();
    }

    pub fn toggle_bookkeeping(&mut self) -> bool {
        self.shows_bookkeeping ^= true;
        self.rows.clear();
        self.shows_bookkeeping
    }

    pub fn toggle_turns(&mut self) {
        self.turns_folded ^= true;
        self.folds.clear();
        self.rows.clear();
    }

    pub fn selected(&mut self, session: &Session, now: Time) -> Option<Spot> {
        let position = self.position(session, now)?;
        Some(self.spot(session, position, now))
    }

    /// The rows for a pane of this height, and the index of the cursor's.
    pub fn window(
        &mut self,
        session: &Session,
        height: usize,
        now: Time,
    ) -> (Vec<(usize, Row)>, usize) {
        let Some(cursor) = self.position(session, now).filter(|_| height > 0) else {
            return (Vec::new(), 0);
        };
        let below = self.walk(session, cursor, 1, height, now);
        let wanted = match self.cursor {
            None => height - 1 - below.len().min(height / 2),
            Some(_) => self.screen_row.min(height - 1),
        };
        let above = self.walk(session, cursor, -1, wanted, now);
        self.screen_row = above.len();
        let positions = above.into_iter().rev().chain([cursor]).chain(below).take(height);
        let rows = positions
            .map(|position| {
                (position.turn, self.rows_of(session, position.turn, now)[position.row])
            })
            .collect();
        (rows, self.screen_row)
    }

    /// Moves the cursor by rows. Going past the end follows again.
    pub fn step(&mut self, session: &Session, steps: isize, height: usize, now: Time) {
        let Some(from) = self.position(session, now) else { return };
        let path = self.walk(session, from, steps.signum(), steps.unsigned_abs(), now);
        let Some(&to) = path.last() else {
            self.cursor = self.cursor.filter(|_| steps < 0);
            return;
        };
        let room = self.walk(session, to, steps.signum(), MARGIN.min(height / 3), now).len();
        self.screen_row = match steps {
            ..0 => self.screen_row.saturating_sub(path.len()).max(room),
            _ => (self.screen_row + path.len()).min(height.saturating_sub(1 + room)),
        };
        self.cursor = Some(Anchor::of(self.spot(session, to, now).get(session)));
    }

    pub fn go_to_start(&mut self, session: &Session, now: Time) {
        let first =
            (0..session.turns.len()).find(|&turn| !self.rows_of(session, turn, now).is_empty());
        self.cursor = first.map(|turn| Anchor::of(session.turns[turn].root()));
    }

    /// Selects a node and opens the folds above it. The view moves only if the node is not in it.
    pub fn reveal(&mut self, session: &Session, spot: Spot, height: usize, now: Time) {
        let (window, _) = self.window(session, height, now);
        let node = spot.get(session);
        let was_showing =
            window.iter().position(|(turn, row)| (*turn, row.node) == (spot.turn, spot.node));
        if was_showing.is_none() {
            node.ancestors().chain(node.repeat_of()).for_each(|above| self.set_open(above, true));
        }
        self.screen_row = was_showing.unwrap_or(height / 2);
        self.cursor = Some(Anchor::of(node));
    }

    /// Folds the selected node or goes to its parent, or the opposite.
    pub fn fold(&mut self, session: &Session, open: bool, height: usize, now: Time) {
        let Some(position) = self.position(session, now) else { return };
        let rows = self.rows_of(session, position.turn, now);
        let row = rows[position.row];
        let node = session.turns[position.turn].node(row.node);
        if row.open == Some(!open) {
            self.set_open(node, open);
            self.cursor = Some(Anchor::of(node));
        } else if open {
            self.step(session, row.open.map_or(0, isize::from), height, now);
        } else if let Some(parent) =
            rows[..position.row].iter().rposition(|above| above.depth < row.depth)
        {
            self.step(session, parent as isize - position.row as isize, height, now);
        }
    }

    pub fn toggle_fold(&mut self, session: &Session, now: Time) {
        let Some(node) = self.selected(session, now).map(|spot| spot.get(session)) else { return };
        self.set_open(node, !self.is_open(node));
    }

    fn set_open(&mut self, node: NodeRef<'_>, open: bool) {
        self.folds.extend(node.entity().keys().map(|key| (key, open)));
        self.rows.clear();
    }

    fn spot(&mut self, session: &Session, position: Position, now: Time) -> Spot {
        Spot {
            turn: position.turn,
            node: self.rows_of(session, position.turn, now)[position.row].node,
        }
    }

    /// The cursor's row, or the nearest one before it if its node is hidden or gone.
    fn position(&mut self, session: &Session, now: Time) -> Option<Position> {
        let last = Spot { turn: session.turns.len().checked_sub(1)?, node: usize::MAX };
        let spot = match self.cursor {
            Some(anchor) => anchor.find(session).unwrap_or(Spot {
                turn: session.turns_begun_by(anchor.turn_start).saturating_sub(1),
                ..last
            }),
            None => session
                .pending_prompts()
                .last()
                .and_then(|wait| Anchor::of(wait).find(session))
                .unwrap_or(last),
        };
        let before =
            self.rows_of(session, spot.turn, now).partition_point(|row| row.node <= spot.node);
        let outside = Position { turn: spot.turn, row: 0 };
        let nearest = before.checked_sub(1).map(|row| Position { row, ..outside });
        nearest
            .or_else(|| self.neighbour(session, outside, -1, now))
            .or_else(|| self.neighbour(session, outside, 1, now))
    }

    fn walk(
        &mut self,
        session: &Session,
        from: Position,
        direction: isize,
        count: usize,
        now: Time,
    ) -> Vec<Position> {
        std::iter::successors(Some(from), |&at| self.neighbour(session, at, direction, now))
            .skip(1)
            .take(count)
            .collect()
    }

    fn neighbour(
        &mut self,
        session: &Session,
        from: Position,
        direction: isize,
        now: Time,
    ) -> Option<Position> {
        let len = self.rows_of(session, from.turn, now).len();
        if let Some(row) = from.row.checked_add_signed(direction).filter(|&row| row < len) {
            return Some(Position { row, ..from });
        }
        let next = |turn: &usize| {
            turn.checked_add_signed(direction).filter(|&turn| turn < session.turns.len())
        };
        std::iter::successors(next(&from.turn), next).find_map(|turn| {
            let last = self.rows_of(session, turn, now).len().checked_sub(1)?;
            Some(Position { turn, row: if direction < 0 { last } else { 0 } })
        })
    }

    fn rows_of(&mut self, session: &Session, index: usize, now: Time) -> Rc<[Row]> {
        let turn = &session.turns[index];
        if let Some((_, rows)) = self.rows.get(&index).filter(|(known, _)| Arc::ptr_eq(known, turn))
        {
            return rows.clone();
        }
        let rows: Rc<[Row]> = self.lay_out(turn, now).into();
        self.rows.insert(index, (turn.clone(), rows.clone()));
        rows
    }

    fn lay_out(&self, turn: &Turn, now: Time) -> Vec<Row> {
        // For each node, the next one from it on that has a row of its own merit.
        let mut next_wanted = vec![usize::MAX; turn.nodes().len() + 1];
        for node in turn.nodes().rev() {
            let wanted = !self.passes_over(node)
                && self.filter.as_ref().is_none_or(|filter| filter.matches(node, now));
            next_wanted[node.index] = if wanted { node.index } else { next_wanted[node.index + 1] };
        }
        let (mut rows, mut ends_above, mut index) = (Vec::new(), Vec::new(), 0);
        while index < turn.nodes().len() {
            let node = turn.node(index);
            if next_wanted[index] >= node.after()
                || node.repeat_of().is_some_and(|first| !self.is_open(first))
            {
                index = node.after();
                continue;
            }
            index += 1;
            if self.passes_over(node) {
                continue;
            }
            ends_above.truncate(ends_above.partition_point(|&end| end > node.index));
            let open = (next_wanted[index] < node.after() || folds_repeats(node))
                .then(|| self.is_open(node));
            rows.push(Row { node: node.index, depth: ends_above.len(), open });
            ends_above.push(node.after());
            if open == Some(false) {
                index = node.after();
            }
        }
        rows
    }

    /// Its children take its place.
    fn passes_over(&self, node: NodeRef<'_>) -> bool {
        // A subagent's row says all that its call's execution would.
        let beside_subagent = || {
            node.call()
                .is_some_and(|call| call.children().any(|child| child.kind() == Kind::Subagent))
        };
        node.index > 0
            && (node.is_bookkeeping() || (is_routine(node) && beside_subagent()))
            && !node.is_problem()
            && !self.shows_bookkeeping
    }

    fn is_open(&self, node: NodeRef<'_>) -> bool {
        node.entity().keys().find_map(|key| self.folds.get(&key).copied()).unwrap_or_else(|| {
            match node.kind() {
                _ if self.filter.is_some() => true,
                Kind::Turn => !self.turns_folded && !node.is_copy(),
                Kind::Tool if folds_repeats(node) => false,
                Kind::Tool => !node.children().all(is_routine),
                _ => true,
            }
        })
    }
}

/// The first call of a loop holds the later rounds in its fold.
fn folds_repeats(node: NodeRef<'_>) -> bool {
    node.opens_loop().is_some_and(|found| !found.repeats.is_empty())
}

/// A part of a call that is not worth unfolding it for.
fn is_routine(node: NodeRef<'_>) -> bool {
    node.kind() == Kind::Execution || (node.kind() == Kind::Wait && node.human_prompt().is_none())
}
