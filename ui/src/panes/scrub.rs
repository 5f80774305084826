//! The player's bar: where in the session it is, with errors and prompts marked.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::{Kind, Session, Time};
use spanwatch_report::figures;

use crate::player::Player;
use crate::{Context, paint};

#[derive(Default)]
pub struct ScrubBar {
    state_area: Rect,
    bar: Rect,
    times_area: Rect,
    /// The player's position and the session's length, as text.
    times: String,
    /// One for each column of the bar.
    marks: Vec<Mark>,
    /// The session that the marks were found in.
    marked: Option<Arc<Session>>,
}

/// The last one wins a shared column.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    None,
    Turn,
    Prompt,
    Problem,
}

/// Spreads a session's time over the bar's columns.
#[derive(Clone, Copy)]
struct Scale {
    start: Time,
    end: Time,
    columns: usize,
}

/// Each method takes the whole session, and not the rewound one.
impl ScrubBar {
    /// The moment under a click.
    pub fn at(&self, session: &Session, x: u16, y: u16) -> Option<Time> {
        if !self.bar.contains((x, y).into()) {
            return None;
        }
        let (start, end) = (session.start()?, session.last()?);
        let share = f64::from(x - self.bar.x) / f64::from(self.bar.width.max(2) - 1);
        Some(start + end.since(start).mul_f64(share))
    }

    pub fn update(&mut self, player: &Player, session: &Arc<Session>, area: Rect) {
        let (Some(start), Some(end)) = (session.start(), session.last()) else { return };
        let played = figures::clock(player.position.since(start));
        self.times = format!(" {played} / {} ", figures::clock(end.since(start)));
        let times_width = Constraint::Length(self.times.len() as u16);
        let [state, bar, times] =
            Layout::horizontal([Constraint::Length(9), Constraint::Fill(1), times_width])
                .areas(area);
        self.state_area = state;
        self.bar = bar;
        self.times_area = times;

        let columns = usize::from(bar.width);
        let is_marked = self.marked.as_ref().is_some_and(|marked| Arc::ptr_eq(marked, session));
        if !is_marked || self.marks.len() != columns {
            self.marks = marks(session, Scale { start, end, columns });
            self.marked = Some(session.clone());
        }
    }

    pub fn draw(&self, player: &Player, session: &Session, cx: &Context<'_>, buffer: &mut Buffer) {
        let (Some(start), Some(end)) = (session.start(), session.last()) else { return };
        let theme = cx.theme;
        let glyph = if player.is_playing() { "▶" } else { "‖" };
        let state = format!(" {glyph} {}× ", player.speed());
        paint::put(Line::styled(state, theme.strong), self.state_area, buffer);
        paint::put(Line::raw(&self.times), self.times_area, buffer);

        let here = Scale { start, end, columns: self.marks.len() }.column(player.position);
        let cell = |(column, mark): (usize, &Mark)| {
            if column == here {
                return Span::styled("●", theme.strong);
            }
            let (line, style) =
                if column < here { ("━", theme.focus) } else { ("─", theme.border) };
            match mark {
                Mark::Problem => Span::styled("✗", theme.error),
                Mark::Prompt => Span::styled("◆", theme.waiting),
                Mark::Turn => Span::styled("┼", style),
                Mark::None => Span::styled(line, style),
            }
        };
        paint::put(self.marks.iter().enumerate().map(cell).collect(), self.bar, buffer);
    }
}

impl Scale {
    fn column(self, time: Time) -> usize {
        let last = self.columns.saturating_sub(1);
        let length = self.end.since(self.start).as_secs_f64().max(1e-9);
        let share = time.since(self.start).as_secs_f64() / length;
        ((share * last as f64) as usize).min(last)
    }
}

fn marks(session: &Session, scale: Scale) -> Vec<Mark> {
    let mut marks = vec![Mark::None; scale.columns];
    let has_room_for_turns = session.turns.len() * 4 < scale.columns;
    // Most turns have nothing to mark but their start, and need not be loaded for that.
    let nodes = session.turns.iter().flat_map(|turn| {
        let has_marks = turn.has_problems() || turn.totals().human_prompts > 0;
        turn.nodes().take(if has_marks { usize::MAX } else { 1 })
    });
    for node in nodes {
        let (mark, at) = if node.is_problem() {
            (Mark::Problem, node.end().unwrap_or(node.start()))
        } else if node.kind() == Kind::Wait && node.human_prompt().is_some() {
            (Mark::Prompt, node.start())
        } else if node.kind() == Kind::Turn && !node.turn.is_continued() && has_room_for_turns {
            (Mark::Turn, node.start())
        } else {
            continue;
        };
        if let Some(known) = marks.get_mut(scale.column(at)) {
            *known = mark.max(*known);
        }
    }
    marks
}
