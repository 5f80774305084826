//! The player's bar: where in the session it is, with errors and prompts marked.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::{Kind, Session, Time, Turn, Version};
use spanwatch_report::figures;

use crate::job::Job;
use crate::player::Player;
use crate::{Context, Host, paint};

#[derive(Default)]
pub struct ScrubBar {
    state_area: Rect,
    bar: Rect,
    times_area: Rect,
    /// The player's position and the session's length, as text.
    times: String,
    /// One for each column of the bar.
    marks: Vec<Mark>,
    found: Arc<Found>,
    job: Job<(), Found>,
    /// A job is left to finish, or a session that changes fast would never be marked.
    is_working: bool,
    /// What the latest job was given. An `Arc` would keep an old snapshot in memory.
    marked: Weak<Session>,
}

/// The problems and prompts of each turn.
type Found = HashMap<Version, Vec<(Mark, Time)>>;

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

    pub fn update(
        &mut self,
        player: &Player,
        session: &Arc<Session>,
        host: &Arc<dyn Host>,
        area: Rect,
    ) {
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

        self.receive();
        if !self.is_working && self.marked.as_ptr() != Arc::as_ptr(session) {
            self.request(session, host);
            self.receive();
        }
        self.marks = spread(&self.found, session, Scale { start, end, columns: bar.width.into() });
    }

    fn request(&mut self, session: &Arc<Session>, host: &Arc<dyn Host>) {
        self.marked = Arc::downgrade(session);
        let (session, known) = (session.clone(), self.found.clone());
        self.job.cancel();
        self.is_working = self.job.request((), host, move |progress| {
            let mut found = Found::new();
            for turn in session.turns.iter().filter(|turn| has_marks(turn)) {
                let marks = known.get(&turn.version()).cloned();
                found.insert(turn.version(), marks.unwrap_or_else(|| marks_in(&turn.on_loan())));
            }
            progress.publish(found);
        });
    }

    fn receive(&mut self) {
        if let Some(found) = self.job.take() {
            self.found = Arc::new(found);
            self.is_working = false;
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

fn has_marks(turn: &Turn) -> bool {
    turn.has_problems() || turn.totals().human_prompts > 0
}

fn marks_in(turn: &Turn) -> Vec<(Mark, Time)> {
    let mut marks = Vec::new();
    for node in turn.nodes() {
        if node.is_problem() {
            marks.push((Mark::Problem, node.end().unwrap_or(node.start())));
        } else if node.kind() == Kind::Wait && node.human_prompt().is_some() {
            marks.push((Mark::Prompt, node.start()));
        }
    }
    marks
}

/// One mark for each column. The starts of turns are marked too, if there is room for them.
fn spread(found: &Found, session: &Session, scale: Scale) -> Vec<Mark> {
    let mut marks = vec![Mark::None; scale.columns];
    let mut put = |mark: Mark, at: Time| {
        if let Some(known) = marks.get_mut(scale.column(at)) {
            *known = mark.max(*known);
        }
    };
    for &(mark, at) in found.values().flatten() {
        put(mark, at);
    }
    if session.turns.len() * 4 < scale.columns {
        for turn in &session.turns {
            let root = turn.root();
            if root.kind() == Kind::Turn && !turn.is_continued() && !root.is_problem() {
                put(Mark::Turn, turn.start());
            }
        }
    }
    marks
}
