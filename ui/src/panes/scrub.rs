//! The player's bar: where in the session it is, with errors and prompts marked.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::{Kind, Session, Time};
use spanwatch_report::figures;

use crate::job::Same;
use crate::player::Player;
use crate::{Context, paint};

#[derive(Default)]
pub struct ScrubBar {
    area: Rect,
    /// For each column of the bar, and the session that they were found in.
    marks: Option<(Same<Session>, Vec<Mark>)>,
}

/// The last one wins a shared column.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    None,
    Turn,
    Prompt,
    Problem,
}

impl ScrubBar {
    /// The moment under a click.
    pub fn at(&self, session: &Session, x: u16, y: u16) -> Option<Time> {
        let (start, end) =
            session.start().zip(session.last()).filter(|_| self.area.contains((x, y).into()))?;
        Some(
            start
                + end
                    .since(start)
                    .mul_f64(f64::from(x - self.area.x) / f64::from(self.area.width.max(2) - 1)),
        )
    }

    /// `session` is the whole of it, and not the rewound one.
    pub fn draw(
        &mut self,
        player: &Player,
        session: &Arc<Session>,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let Some((start, end)) = session.start().zip(session.last()) else { return };
        let theme = cx.theme;
        let state =
            format!(" {} {}× ", if player.is_playing() { "▶" } else { "‖" }, player.speed());
        let times = format!(
            " {} / {} ",
            figures::clock(player.position.since(start)),
            figures::clock(end.since(start))
        );
        let [left, bar, right] = Layout::horizontal([
            Constraint::Length(9),
            Constraint::Fill(1),
            Constraint::Length(times.len() as u16),
        ])
        .areas(area);
        paint::put(Line::styled(state, theme.strong), left, buffer);
        paint::put(Line::raw(times), right, buffer);
        self.area = bar;
        let Some(last) = usize::from(bar.width).checked_sub(1) else { return };
        let column = |time: Time| {
            ((time.since(start).as_secs_f64() / end.since(start).as_secs_f64().max(1e-9)
                * last as f64) as usize)
                .min(last)
        };

        let known = self
            .marks
            .take()
            .filter(|(known, marks)| Arc::ptr_eq(&known.0, session) && marks.len() == last + 1);
        let (_, marks) = self.marks.insert(
            known.unwrap_or_else(|| (Same(session.clone()), marks(session, last + 1, column))),
        );
        let here = column(player.position);
        let cell = |(index, mark): (usize, &Mark)| {
            let played = if index < here { theme.focus } else { theme.border };
            match mark {
                _ if index == here => Span::styled("●", theme.strong),
                Mark::Problem => Span::styled("✗", theme.error),
                Mark::Prompt => Span::styled("◆", theme.waiting),
                Mark::Turn => Span::styled("┼", played),
                Mark::None => Span::styled(if index < here { "━" } else { "─" }, played),
            }
        };
        paint::put(marks.iter().enumerate().map(cell).collect(), bar, buffer);
    }
}

fn marks(session: &Session, width: usize, column: impl Fn(Time) -> usize) -> Vec<Mark> {
    let mut marks = vec![Mark::None; width];
    for node in session.nodes() {
        let (mark, at) = match node.kind() {
            _ if node.is_problem() => (Mark::Problem, node.end().unwrap_or(node.start())),
            Kind::Wait if node.human_prompt().is_some() => (Mark::Prompt, node.start()),
            Kind::Turn if session.turns.len() * 4 < width => (Mark::Turn, node.start()),
            _ => continue,
        };
        marks[column(at)] = marks[column(at)].max(mark);
    }
    marks
}
