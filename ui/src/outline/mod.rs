//! The cursor in a session's tree, and the rows in view around it. Plain logic, with no drawing.
//!
//! Rows are worked out a turn at a time and only for the turns in view, so no step here grows with
//! the session.

mod rows;

use spanwatch_model::insight::Place;
use spanwatch_model::query::{Bookmark, Direction};
use spanwatch_model::{Session, Time};

pub use self::rows::{Fold, Row, Rows};

/// How many rows stay visible beyond the cursor as it moves.
const MARGIN: usize = 2;

#[derive(Default)]
pub struct Outline {
    pub rows: Rows,
    /// None while following.
    cursor: Option<Bookmark>,
    /// The cursor's row on screen. Holding it still is what keeps the view from moving as data
    /// arrives.
    screen_row: usize,
}

/// The rows in view.
#[derive(Default)]
pub struct Window {
    pub rows: Vec<Row>,
    /// The index of the cursor's row.
    pub cursor: usize,
}

/// Which of a turn's rows.
#[derive(Clone, Copy)]
struct RowIndex {
    turn: usize,
    row: usize,
}

impl Outline {
    pub fn is_following(&self) -> bool {
        self.cursor.is_none()
    }

    pub fn follow(&mut self) {
        self.cursor = None;
    }

    pub fn selected(&mut self, session: &Session, now: Time) -> Option<Place> {
        let index = self.cursor_index(session, now)?;
        Some(self.row(session, index, now).place)
    }

    pub fn window(&mut self, session: &Session, height: usize, now: Time) -> Window {
        if height == 0 {
            return Window::default();
        }
        let Some(cursor) = self.cursor_index(session, now) else { return Window::default() };
        let below = self.walk(session, cursor, Direction::Forward, height, now);
        let room_above = if self.is_following() {
            height - 1 - below.len().min(height / 2)
        } else {
            self.screen_row.min(height - 1)
        };
        let above = self.walk(session, cursor, Direction::Backward, room_above, now);
        self.screen_row = above.len();
        let indexes = above.into_iter().rev().chain([cursor]).chain(below).take(height);
        let rows = indexes.map(|index| self.row(session, index, now)).collect();
        Window { rows, cursor: self.screen_row }
    }

    /// Moves the cursor by rows. Going past the end follows again.
    pub fn step(&mut self, session: &Session, steps: isize, height: usize, now: Time) {
        let Some(from) = self.cursor_index(session, now) else { return };
        let direction = if steps < 0 { Direction::Backward } else { Direction::Forward };
        let path = self.walk(session, from, direction, steps.unsigned_abs(), now);
        let Some(&to) = path.last() else {
            if direction == Direction::Forward {
                self.follow();
            }
            return;
        };
        let margin = self.walk(session, to, direction, MARGIN.min(height / 3), now).len();
        self.screen_row = match direction {
            Direction::Backward => self.screen_row.saturating_sub(path.len()).max(margin),
            Direction::Forward => {
                (self.screen_row + path.len()).min(height.saturating_sub(1 + margin))
            }
        };
        self.cursor = Some(Bookmark::of(self.row(session, to, now).place.within(session)));
    }

    pub fn go_to_start(&mut self, session: &Session, now: Time) {
        let mut turns = 0..session.turns.len();
        let first = turns.find(|&turn| !self.rows.of_turn(session, turn, now).is_empty());
        self.cursor = first.map(|turn| Bookmark::of(session.turns[turn].root()));
    }

    /// Selects a node and opens the folds above it. The view moves only if the node is not in it.
    pub fn reveal(&mut self, session: &Session, place: Place, height: usize, now: Time) {
        let node = place.within(session);
        let window = self.window(session, height, now);
        match window.rows.iter().position(|row| row.place == place) {
            Some(screen_row) => self.screen_row = screen_row,
            None => {
                for above in node.ancestors().chain(node.repeat_of()) {
                    self.rows.set_fold(above, Fold::Open);
                }
                self.screen_row = height / 2;
            }
        }
        self.cursor = Some(Bookmark::of(node));
    }

    /// Opens the selected node, or goes to its first child if it is open.
    pub fn unfold(&mut self, session: &Session, height: usize, now: Time) {
        let Some(index) = self.cursor_index(session, now) else { return };
        let row = self.row(session, index, now);
        match row.fold {
            Some(Fold::Closed) => self.select_and_fold(session, row.place, Fold::Open),
            Some(Fold::Open) => self.step(session, 1, height, now),
            None => self.follow(),
        }
    }

    /// Closes the selected node, or goes to its parent if it is not open.
    pub fn fold(&mut self, session: &Session, height: usize, now: Time) {
        let Some(index) = self.cursor_index(session, now) else { return };
        let rows = self.rows.of_turn(session, index.turn, now);
        let row = rows[index.row];
        if row.fold == Some(Fold::Open) {
            return self.select_and_fold(session, row.place, Fold::Closed);
        }
        if let Some(parent) = rows[..index.row].iter().rposition(|above| above.depth < row.depth) {
            self.step(session, parent as isize - index.row as isize, height, now);
        }
    }

    pub fn toggle_fold(&mut self, session: &Session, now: Time) {
        if let Some(place) = self.selected(session, now) {
            self.rows.toggle_fold(place.within(session));
        }
    }

    fn select_and_fold(&mut self, session: &Session, place: Place, fold: Fold) {
        let node = place.within(session);
        self.rows.set_fold(node, fold);
        self.cursor = Some(Bookmark::of(node));
    }

    fn row(&mut self, session: &Session, index: RowIndex, now: Time) -> Row {
        self.rows.of_turn(session, index.turn, now)[index.row]
    }

    /// The cursor's row, or the nearest one before it if its node is hidden or gone. While
    /// following, that is a prompt that waits, or else the last row.
    fn cursor_index(&mut self, session: &Session, now: Time) -> Option<RowIndex> {
        let last_turn = session.turns.len().checked_sub(1)?;
        let bookmark = self.cursor.or_else(|| session.pending_prompts().last().map(Bookmark::of));
        let place = bookmark.and_then(|bookmark| bookmark.find(session));
        let turn = match (place, self.cursor) {
            (Some(place), _) => place.turn,
            (None, Some(lost)) => lost.likely_turn(session),
            (None, None) => last_turn,
        };
        let rows = self.rows.of_turn(session, turn, now);
        let rows_so_far = match place {
            Some(place) => rows.partition_point(|row| row.place.node <= place.node),
            None => rows.len(),
        };
        if rows_so_far > 0 {
            return Some(RowIndex { turn, row: rows_so_far - 1 });
        }
        let start = RowIndex { turn, row: 0 };
        self.previous(session, start, now).or_else(|| self.next(session, start, now))
    }

    /// Up to `count` rows that lie beyond `from`, the nearest first.
    fn walk(
        &mut self,
        session: &Session,
        mut from: RowIndex,
        direction: Direction,
        count: usize,
        now: Time,
    ) -> Vec<RowIndex> {
        let mut path = Vec::new();
        while path.len() < count {
            let neighbour = match direction {
                Direction::Forward => self.next(session, from, now),
                Direction::Backward => self.previous(session, from, now),
            };
            let Some(neighbour) = neighbour else { break };
            path.push(neighbour);
            from = neighbour;
        }
        path
    }

    fn next(&mut self, session: &Session, from: RowIndex, now: Time) -> Option<RowIndex> {
        if from.row + 1 < self.rows.of_turn(session, from.turn, now).len() {
            return Some(RowIndex { row: from.row + 1, ..from });
        }
        let mut later = from.turn + 1..session.turns.len();
        let turn = later.find(|&turn| !self.rows.of_turn(session, turn, now).is_empty())?;
        Some(RowIndex { turn, row: 0 })
    }

    fn previous(&mut self, session: &Session, from: RowIndex, now: Time) -> Option<RowIndex> {
        if from.row > 0 {
            return Some(RowIndex { row: from.row - 1, ..from });
        }
        for turn in (0..from.turn).rev() {
            if let Some(row) = self.rows.of_turn(session, turn, now).len().checked_sub(1) {
                return Some(RowIndex { turn, row });
            }
        }
        None
    }
}
