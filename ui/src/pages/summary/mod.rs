//! The summary: findings, where the time went, what it cost and what it touched. Enter goes to a
//! row's node.

mod chart;
mod cost;
mod inputs;
mod sheet;
mod time;
mod touched;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Span;
use spanwatch_model::{Key, Session};
use spanwatch_report::finding;

use self::sheet::{Rows, Sheet};
use super::{Input, Page, Reaction};
use crate::job::{Job, Same};
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Context, paint};

/// From this many columns on, the cost has a pane of its own.
const WIDE: u16 = 140;

#[derive(Default)]
pub struct Summary {
    job: Job<Version, Vec<Rows>>,
    /// A session that changes faster than it can be summed up would otherwise never be.
    is_working: bool,
    panes: Vec<Pane>,
    focus: usize,
}

/// The session, the second if its clocks run, and the width of each pane.
type Version = (Same<Session>, Option<i64>, Vec<u16>);

#[derive(Default)]
struct Pane {
    rows: Rows,
    list: List,
    area: Rect,
}

impl Page for Summary {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let count = if area.width < WIDE { 1 } else { 2 };
        let areas = Layout::horizontal(vec![Constraint::Fill(1); count]).split(area);
        self.receive();
        if let Some(session) = cx.session.filter(|_| !self.is_working) {
            self.request(session, areas.iter().map(|area| area.width).collect(), cx);
            self.receive();
        }
        for (index, &area) in areas.iter().enumerate() {
            let Some(pane) = self.panes.get_mut(index) else {
                paint::frame("summary", "reading…", true, cx.theme, area, buffer);
                continue;
            };
            let focused = index == self.focus;
            let hidden = pane.list.below(pane.rows.len(), area.height.saturating_sub(2).into());
            let note = if hidden > 0 { format!("↓ {hidden} more") } else { String::new() };
            let inner =
                paint::frame(["summary", "cost"][index], &note, focused, cx.theme, area, buffer);
            pane.area = area;
            pane.list.hides_selection = !focused || pane.target().is_none();
            let line =
                |row: usize| [Span::raw(" ")].into_iter().chain(pane.rows[row].0.clone()).collect();
            pane.list.draw(pane.rows.len(), line, cx.theme, inner, buffer);
        }
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        if let Input::Click { x, y } = input {
            let clicked = self.panes.iter().position(|pane| pane.area.contains(Position { x, y }));
            self.focus = clicked.unwrap_or(self.focus);
        }
        let count = self.panes.len();
        let Some((pane, session)) = self.panes.get_mut(self.focus).zip(cx.session) else {
            return Reaction::Ignored;
        };
        match input {
            Input::Key(_, Some(action @ (Action::Up | Action::Down))) => {
                pane.step(action == Action::Down)
            }
            Input::Key(_, Some(action)) if pane.list.handle(action, pane.rows.len()) => {}
            Input::Key(_, Some(Action::Select)) if pane.target().is_some() => {
                return Reaction::Show { session: session.key(), node: pane.target(), load: None };
            }
            Input::Key(
                _,
                Some(Action::NextPane | Action::PreviousPane | Action::Left | Action::Right),
            ) => {
                self.focus = (self.focus + 1) % count;
            }
            Input::Click { y, .. } => {
                pane.list.selected = pane.list.at(y).unwrap_or(pane.list.selected)
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        let other = (self.panes.len() > 1).then_some((Action::NextPane, "pane"));
        let hints = [(Action::Up, "move"), (Action::Select, "go to the node")];
        hints.into_iter().chain(other).chain([(Action::Back, "back")]).collect()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Summary)
    }
}

impl Summary {
    fn request(&mut self, session: &Arc<Session>, widths: Vec<u16>, cx: &Context<'_>) {
        let second = session.has_open_nodes().then_some(cx.now.millis() / 1000);
        let version = (Same(session.clone()), second, widths.clone());
        let (session, now, theme, host) = (session.clone(), cx.now, *cx.theme, cx.host.clone());
        self.is_working = self.job.request(version, cx.host, move |progress| {
            let sheet =
                |width: &u16| Sheet::new(&session, now, theme, width.saturating_sub(4).into());
            let mut sheets: Vec<Sheet<'_>> = widths.iter().map(sheet).collect();
            sheets[0].findings();
            sheets[0].time();
            let has_own_pane = sheets.len() > 1;
            sheets[usize::from(has_own_pane)].cost();
            sheets[0].touched(host.bodies());
            progress.publish(sheets.into_iter().map(Sheet::into_rows).collect());
        });
    }

    fn receive(&mut self) {
        let Some(sheets) = self.job.take() else { return };
        self.is_working = false;
        self.panes.resize_with(sheets.len(), Pane::default);
        self.focus = self.focus.min(sheets.len() - 1);
        for (pane, rows) in self.panes.iter_mut().zip(sheets) {
            let (is_new, before, target) =
                (pane.rows.is_empty(), pane.list.selected, pane.target());
            // Rows come and go above the cursor while the session runs, and it stays with its node.
            let same = (0..rows.len()).filter(|&row| target.is_some() && rows[row].1 == target);
            let first = rows.iter().take(8).position(|(_, target)| is_new && target.is_some());
            pane.list.selected =
                same.min_by_key(|row| row.abs_diff(before)).or(first).unwrap_or(before);
            pane.rows = rows;
        }
    }
}

impl Pane {
    fn target(&self) -> Option<Key> {
        self.rows.get(self.list.selected)?.1
    }

    /// To the next row that leads somewhere, unless rows would then scroll by unseen.
    fn step(&mut self, down: bool) {
        let reach = usize::from(self.area.height.saturating_sub(3).max(1));
        let last = self.rows.len().saturating_sub(1);
        let from = self.list.selected;
        let away =
            |rows: usize| if down { (from + rows).min(last) } else { from.saturating_sub(rows) };
        let next = (1..=reach).map(away).find(|&row| row != from && self.rows[row].1.is_some());
        self.list.selected = next.unwrap_or(away(reach));
    }
}

impl Sheet<'_> {
    fn findings(&mut self) {
        const MOST: usize = 12;
        let findings = self.session.findings(self.now);
        self.heading("Findings", "");
        if findings.is_empty() {
            return self.remark(
                "None: no loop, repeated failure, API retry, cache miss, large result or silence.",
            );
        }
        let earlier = findings.len().saturating_sub(MOST);
        for found in &findings[earlier..] {
            let sentence = format!(
                "Turn {}: {}",
                found.place.turn + 1,
                finding::sentence(found, self.session)
            );
            self.say(Span::styled("⚠ ", self.theme.waiting), &sentence, Some(found.place.key));
        }
        if earlier > 0 {
            self.remark(&format!(
                "And {earlier} earlier, which the keys for problems visit in the tree."
            ));
        }
    }
}
