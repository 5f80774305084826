//! The cursor in a session's tree, and the rows in view around it. Plain logic, with no drawing.

mod filtered;
mod layout;
mod row;
mod rows;

use spanwatch_model::insight::Place;
use spanwatch_model::query::{Bookmark, Direction};
use spanwatch_model::{Kind, NodeRef, Session, Time};

use self::layout::Layout;
pub use self::layout::idle_time;
pub use self::row::{Fold, Row, Shape};
pub use self::rows::Rows;
use self::rows::holds_repeats;

/// How many rows stay visible beyond the cursor as it moves.
const MARGIN: usize = 2;
/// So many nodes come from the shelf in about a millisecond, which is less than a second frame takes.
const READ_IN_FRAME: usize = 1_000;

#[derive(Default)]
pub struct Outline {
    pub rows: Rows,
    /// None while following.
    cursor: Option<Cursor>,
    /// The cursor's row on screen. Holding it still is what keeps the view from moving as data
    /// arrives.
    screen_row: usize,
}

/// A series' heading has the same node as the row under it, so the shape tells them apart.
#[derive(Clone, Copy)]
struct Cursor {
    node: Bookmark,
    shape: Shape,
    /// It is on a prompt that waits, and goes back to following once that is over.
    is_visiting: bool,
}

impl Cursor {
    fn on(node: NodeRef<'_>, shape: Shape) -> Cursor {
        Cursor { node: Bookmark::of(node), shape, is_visiting: false }
    }
}

/// The rows in view.
#[derive(Default)]
pub struct Window {
    pub rows: Vec<Row>,
    /// The index of the cursor's row.
    pub cursor: usize,
    /// The rows stop short of these turns until a job has read them from the shelf.
    pub unread: Vec<usize>,
}

impl Window {
    /// The positions of those that have a row in it.
    pub fn turns(&self) -> impl Iterator<Item = usize> {
        self.rows.chunk_by(|a, b| a.place.turn == b.place.turn).map(|rows| rows[0].place.turn)
    }
}

impl Outline {
    pub fn is_following(&self) -> bool {
        self.cursor.is_none()
    }

    pub fn follow(&mut self) {
        self.cursor = None;
    }

    /// Of the nodes that share the cursor's row, the one that was chosen.
    pub fn selected(&mut self, session: &Session, now: Time) -> Option<Place> {
        let row = self.cursor_row(session, now)?;
        if let Some(chosen) = self.cursor.and_then(|cursor| cursor.node.find(session))
            && row.is_joined()
            && chosen.turn == row.place.turn
            && (row.head..row.place.node).contains(&chosen.node)
        {
            return Some(chosen);
        }
        let node = row.place.within(session);
        if row.shape == Shape::Series && self.is_following() {
            return Some(Place::of(row.place.turn, node.turn.node(node.series()?.last_call)));
        }
        Some(row.place)
    }

    pub fn window(&mut self, session: &Session, height: usize, now: Time) -> Window {
        if height == 0 {
            return Window::default();
        }
        let Some(cursor) = self.cursor_row(session, now) else { return Window::default() };
        let is_following = self.is_following();
        let mut layout = Layout::new(&mut self.rows, session, now).reading_at_most(READ_IN_FRAME);
        let below = layout.walk(cursor, Direction::Forward, height);
        let room_above = if is_following {
            height - 1 - below.len().min(height / 2)
        } else {
            self.screen_row.min(height - 1)
        };
        let above = layout.walk(cursor, Direction::Backward, room_above);
        let index = above.len();
        self.screen_row = if layout.unread.is_empty() { index } else { room_above };
        let rows = above.into_iter().rev().chain([cursor]).chain(below).take(height).collect();
        Window { rows, cursor: index, unread: layout.unread }
    }

    /// Moves the cursor by rows. Going past the end follows again.
    pub fn step(&mut self, session: &Session, steps: isize, height: usize, now: Time) {
        let Some(from) = self.cursor_row(session, now) else { return };
        let direction = if steps < 0 { Direction::Backward } else { Direction::Forward };
        let mut layout = Layout::new(&mut self.rows, session, now);
        let mut path = layout.walk(from, direction, steps.unsigned_abs());
        if let Some(&idle) = path.last().filter(|row| row.shape == Shape::Idle) {
            path.extend(layout.walk(idle, direction, 1));
        }
        let Some(&to) = path.last() else {
            if direction == Direction::Forward {
                self.follow();
            }
            return;
        };
        let margin = layout.walk(to, direction, MARGIN.min(height / 3)).len();
        self.screen_row = match direction {
            Direction::Backward => self.screen_row.saturating_sub(path.len()).max(margin),
            Direction::Forward => {
                (self.screen_row + path.len()).min(height.saturating_sub(1 + margin))
            }
        };
        self.select(session, to);
    }

    pub fn go_to_start(&mut self, session: &Session, now: Time) {
        match Layout::new(&mut self.rows, session, now).first_turn_from(0) {
            Some(first) => self.select(session, first),
            None => self.follow(),
        }
    }

    /// Selects a node and opens the folds above it. The view moves only if the node is not in it.
    pub fn reveal(&mut self, session: &Session, place: Place, height: usize, now: Time) {
        let before = self.window(session, height, now);
        let node = place.within(session);
        let was_following = self.cursor.is_none_or(|cursor| cursor.is_visiting);
        for above in node.ancestors().chain(node.repeat_of()) {
            if self.rows.fold(above) == Fold::Closed {
                self.rows.set_fold(above, Fold::Open);
            }
        }
        let is_visiting = was_following && node.is_pending_prompt();
        self.cursor = Some(Cursor { is_visiting, ..Cursor::on(node, Shape::Nodes) });
        let Some(row) = self.cursor_row(session, now) else { return };
        self.hold_in_view(row, &before, height);
    }

    /// Selects one of the rows that are in view.
    pub fn pick(&mut self, session: &Session, row: Row, screen_row: usize) {
        self.select(session, row);
        self.screen_row = screen_row;
    }

    /// Shows more of the selected row: the work under it, or else each of the nodes that share it.
    /// If it is all there, the cursor goes to its first child.
    pub fn unfold(&mut self, session: &Session, height: usize, now: Time) {
        let Some(row) = self.cursor_row(session, now) else { return };
        let node = row.place.within(session);
        let hides_work = row.fold == Some(Fold::Closed) && has_work_below(node);
        if row.is_joined() && !hides_work {
            self.part(session, row);
        } else if row.fold == Some(Fold::Closed) {
            self.set_fold(session, row, Fold::Open);
        } else if row.fold == Some(Fold::Open) {
            self.step(session, 1, height, now);
        }
    }

    /// Closes the selected row, or goes to its parent if it is not open.
    pub fn fold(&mut self, session: &Session, height: usize, now: Time) {
        let Some(row) = self.cursor_row(session, now) else { return };
        if row.fold == Some(Fold::Open) {
            return self.close(session, row);
        }
        let before = self.window(session, height, now);
        if let Some(parent) = Layout::new(&mut self.rows, session, now).parent(row) {
            self.select(session, parent);
            self.hold_in_view(parent, &before, height);
        }
    }

    pub fn toggle_fold(&mut self, session: &Session, now: Time) {
        match self.cursor_row(session, now) {
            Some(row) if row.fold == Some(Fold::Open) => self.close(session, row),
            Some(_) => self.unfold(session, 0, now),
            None => {}
        }
    }

    fn select(&mut self, session: &Session, row: Row) {
        self.cursor = Some(Cursor::on(row.place.within(session), row.shape));
    }

    /// Leaves a row where it was on the screen, or puts it in the middle.
    fn hold_in_view(&mut self, row: Row, before: &Window, height: usize) {
        let is_same = |shown: &Row| (shown.place, shown.shape) == (row.place, row.shape);
        self.screen_row = before.rows.iter().position(is_same).unwrap_or(height / 2);
    }

    fn set_fold(&mut self, session: &Session, row: Row, fold: Fold) {
        let node = row.place.within(session);
        match row.shape {
            Shape::Series => self.rows.set_series_fold(node, fold),
            Shape::Nodes | Shape::Idle => self.rows.set_fold(node, fold),
        }
        self.select(session, row);
    }

    /// Gives each node of a joined row its own, and selects the first.
    fn part(&mut self, session: &Session, row: Row) {
        let tail = row.place.within(session);
        self.rows.set_fold(tail, Fold::Open);
        for above in tail.ancestors().take_while(|above| above.index >= row.head) {
            self.rows.part(above);
            self.rows.set_fold(above, Fold::Open);
        }
        self.cursor = Some(Cursor::on(tail.turn.node(row.head), Shape::Nodes));
    }

    /// Closing a node that was parted from its only child joins them again.
    fn close(&mut self, session: &Session, row: Row) {
        let mut tail = row.place.within(session);
        while row.shape == Shape::Nodes
            && let Some(partner) = self.rows.partner(tail)
        {
            self.rows.join(tail);
            tail = partner;
        }
        self.set_fold(session, Row { place: Place::of(row.place.turn, tail), ..row }, Fold::Closed);
    }

    /// The cursor's row, or the nearest one before it if its node is hidden or gone. While
    /// following, that is a prompt that waits, or else the last row.
    fn cursor_row(&mut self, session: &Session, now: Time) -> Option<Row> {
        let last_turn = session.turns.len().checked_sub(1)?;
        self.cursor.take_if(|cursor| cursor.is_visiting && !waits(cursor.node, session));
        let waiting = || session.pending_prompts().last().map(Bookmark::of);
        let bookmark = self.cursor.map(|cursor| cursor.node).or_else(waiting);
        let place = bookmark.and_then(|bookmark| bookmark.find(session));
        let turn = match (place, self.cursor) {
            (Some(place), _) => place.turn,
            (None, Some(lost)) => lost.node.likely_turn(session),
            (None, None) => last_turn,
        };
        if let (Some(place), Some(cursor)) = (place, &mut self.cursor) {
            cursor.node = Bookmark::of(place.within(session));
            if !cursor.is_visiting {
                keep_visible(&mut self.rows, place.within(session), cursor.shape);
            }
        }
        let mut layout = Layout::new(&mut self.rows, session, now);
        let row = match place {
            Some(place) => layout.row_at(turn, place.node),
            None => layout.last_row(turn),
        };
        let Some(row) = row else {
            return layout.last_row_before(turn).or_else(|| layout.first_turn_from(turn));
        };
        if self.cursor.is_some_and(|cursor| cursor.shape == Shape::Series) {
            // The first call's own row may lie under that of its request.
            let mut upwards = std::iter::successors(Some(row), |&row| layout.parent(row)).take(3);
            return Some(upwards.find(|row| row.shape == Shape::Series).unwrap_or(row));
        }
        Some(row)
    }
}

fn waits(prompt: Bookmark, session: &Session) -> bool {
    prompt.find(session).is_some_and(|place| place.within(session).is_pending_prompt())
}

/// A subagent that ends, or a series that forms, does not fold away the node under the cursor.
fn keep_visible(rows: &mut Rows, node: NodeRef<'_>, shape: Shape) {
    if shape == Shape::Nodes
        && let Some(series) = node.series()
    {
        rows.set_series_fold(node.turn.node(series.first_call), Fold::Open);
    }
    for above in node.ancestors().chain(node.repeat_of()) {
        if matches!(above.kind(), Kind::Subagent | Kind::Tool) && rows.chosen_fold(above).is_none()
        {
            rows.set_fold(above, Fold::Open);
        }
    }
}

/// Whether there is more under it than the parts of a call.
fn has_work_below(node: NodeRef<'_>) -> bool {
    holds_repeats(node)
        || node.children().any(|child| !matches!(child.kind(), Kind::Wait | Kind::Execution))
}
