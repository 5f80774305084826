//! What the browser's three views of the results have in common.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use spanwatch_model::Attempt;
use spanwatch_model::query::Direction;
use spanwatch_report::sheet::{Piece, Row};

use crate::document::Document;
use crate::keymap::Action;
use crate::{Context, Theme, styles};

pub trait View {
    /// The attempt that the preview shows.
    fn attempt(&self) -> Option<&Attempt>;

    /// The preview, where there is no attempt to show.
    fn overview(&self, cx: &Context<'_>) -> Document;

    /// Whether Enter folds what is selected, and does not open its attempt.
    fn is_on_fold(&self) -> bool;
    fn toggle_fold(&mut self);

    /// Moves, folds or unfolds. Returns whether the action was one of those.
    fn move_by(&mut self, action: Action) -> bool;
    /// Goes round at the ends. Returns whether there is a failure.
    fn go_to_failure(&mut self, direction: Direction) -> bool;
    /// Selects what is there. Returns whether that was selected already.
    fn click(&mut self, x: u16, y: u16) -> bool;

    fn update(&mut self, area: Rect);
    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer);
}

/// The first of `0..len` after `from` that is wanted. It goes round, and comes to `from` last.
pub fn next_index(
    from: usize,
    len: usize,
    direction: Direction,
    is_wanted: impl Fn(usize) -> bool,
) -> Option<usize> {
    let after = (from + 1).min(len);
    match direction {
        Direction::Forward => (after..len).chain(0..after).find(|&index| is_wanted(index)),
        Direction::Backward => (from..len).chain(0..from.min(len)).rfind(|&index| is_wanted(index)),
    }
}

pub fn line(lead: &str, pieces: Vec<Piece>, theme: &Theme) -> Line<'static> {
    let mut line = Line::from(lead.to_owned());
    line.extend(styles::row_spans(&Row { pieces, node: None }, theme));
    line
}
