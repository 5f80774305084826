//! The summary: the main figures, findings, where the time went, what it cost and what it touched.
//! Enter goes to a row's node.

mod chart;
mod cost;
mod inputs;
mod overview;
mod sheet;
mod time;
mod touched;

use std::rc::Rc;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::query::{Bookmark, Direction};
use spanwatch_model::{Session, Snapshot};
use spanwatch_report::changes::{self, Inputs};
use spanwatch_report::finding;

use self::sheet::{Rows, Sheet};
use super::{Input, Page, Reaction};
use crate::job::{Job, Same};
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Context, Host, paint};

/// From this many columns on, the cost has a pane of its own.
const WIDE: u16 = 140;
const TITLES: [&str; 2] = ["summary", "cost"];
/// A new page selects the first row that leads to a node, if that is among this many.
const FIRST_ROWS: usize = 14;

#[derive(Default)]
pub struct Summary {
    job: Job<Version, Vec<Rows>>,
    /// A job is left to finish, or a session that changes fast would never be summed up.
    is_working: bool,
    panes: Vec<Pane>,
    focus: usize,
}

#[derive(PartialEq)]
struct Version {
    session: Same<Session>,
    /// The current second, while the session's clocks run.
    second: Option<i64>,
    /// Of each pane.
    widths: Vec<u16>,
}

#[derive(Default)]
struct Pane {
    rows: Rows,
    list: List,
    area: Rect,
}

impl Page for Summary {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        let areas = arrange(area);
        self.receive();
        if !self.is_working
            && let Some(session) = cx.session
        {
            self.request(session, areas.iter().map(|area| area.width).collect(), cx);
            self.receive();
        }
        for (pane, &area) in self.panes.iter_mut().zip(areas.iter()) {
            pane.area = area;
            pane.list.update(pane.rows.len(), paint::inside(area));
        }
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        for (index, &area) in arrange(area).iter().enumerate() {
            if let Some(pane) = self.panes.get(index) {
                pane.draw(TITLES[index], index == self.focus, cx, buffer);
            } else {
                paint::frame("summary", "reading…", true, cx.theme, area, buffer);
            }
        }
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        if let Input::Click { x, y } = input {
            let clicked = self.panes.iter().position(|pane| pane.area.contains(Position { x, y }));
            self.focus = clicked.unwrap_or(self.focus);
        }
        let (Some(pane), Some(session)) = (self.panes.get_mut(self.focus), cx.session) else {
            return Reaction::Ignored;
        };
        let action = match input {
            Input::Key(_, Some(action)) => action,
            Input::Click { y, .. } => {
                pane.list.click(y);
                return Reaction::Handled;
            }
            _ => return Reaction::Ignored,
        };
        match action {
            Action::Up => pane.step(Direction::Backward),
            Action::Down => pane.step(Direction::Forward),
            Action::Select => {
                let Some(node) = pane.target() else { return Reaction::Ignored };
                return Reaction::ShowNode { session: session.key(), node };
            }
            Action::NextPane | Action::PreviousPane | Action::Left | Action::Right => {
                self.focus = (self.focus + 1) % self.panes.len();
            }
            _ => return Reaction::handled_if(pane.list.handle(action, pane.rows.len())),
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        let mut hints = vec![(Action::Up, "move"), (Action::Select, "go to the node")];
        if self.panes.len() > 1 {
            hints.push((Action::NextPane, "pane"));
        }
        hints.push((Action::Back, "back"));
        hints
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Summary)
    }
}

impl Summary {
    fn request(&mut self, session: &Arc<Session>, widths: Vec<u16>, cx: &Context<'_>) {
        let second = session.has_open_nodes().then_some(cx.now.millis() / 1000);
        let version = Version { session: Same(session.clone()), second, widths: widths.clone() };
        let (session, now, theme, host) = (session.clone(), cx.now, *cx.theme, cx.host.clone());
        let snapshot = cx.snapshot.clone();
        self.is_working = self.job.request(version, cx.host, move |progress| {
            let sheet =
                |width: &u16| Sheet::new(&session, now, theme, width.saturating_sub(4).into());
            let mut sheets: Vec<Sheet<'_>> = widths.iter().map(sheet).collect();
            let splits = session.time_splits(now);
            let split = splits.iter().map(|(_, split)| *split).sum();
            sheets[0].overview(&split);
            sheets[0].findings(&snapshot, &*host);
            sheets[0].time(&split, &splits);
            let last = sheets.len() - 1;
            sheets[last].cost();
            sheets[0].tasks();
            sheets[0].touched(&*host);
            progress.publish(sheets.into_iter().map(Sheet::into_rows).collect());
        });
    }

    fn receive(&mut self) {
        let Some(sheets) = self.job.take() else { return };
        self.is_working = false;
        self.panes.resize_with(sheets.len(), Pane::default);
        self.focus = self.focus.min(sheets.len() - 1);
        for (pane, rows) in self.panes.iter_mut().zip(sheets) {
            pane.set_rows(rows);
        }
    }
}

fn arrange(area: Rect) -> Rc<[Rect]> {
    let count = if area.width < WIDE { 1 } else { 2 };
    Layout::horizontal(vec![Constraint::Fill(1); count]).split(area)
}

impl Pane {
    /// Rows come and go above the cursor while the session runs, and it stays with its node.
    fn set_rows(&mut self, rows: Rows) {
        let before = self.list.selected;
        let row = if self.rows.is_empty() {
            rows.iter().take(FIRST_ROWS).position(|(_, target)| target.is_some())
        } else if let Some(target) = self.target() {
            let same = (0..rows.len())
                .filter(|&row| rows[row].1.is_some_and(|node| node.key == target.key));
            same.min_by_key(|row| row.abs_diff(before))
        } else {
            None
        };
        self.list.selected = row.unwrap_or(before);
        self.rows = rows;
    }

    fn draw(&self, title: &str, focused: bool, cx: &Context<'_>, buffer: &mut Buffer) {
        let hidden = self.list.below();
        let note = if hidden > 0 { format!("↓ {hidden} more") } else { String::new() };
        paint::frame(title, &note, focused, cx.theme, self.area, buffer);
        let line = |row: usize| {
            let mut line = Line::from(" ");
            line.extend(self.rows[row].0.clone());
            line
        };
        self.list.draw_items(line, buffer);
        if focused && self.target().is_some() {
            self.list.draw_selection(cx.theme, buffer);
        }
    }

    /// The node that the selected row leads to.
    fn target(&self) -> Option<Bookmark> {
        self.rows.get(self.list.selected)?.1
    }

    /// To the next row that leads somewhere, unless rows would then scroll by unseen.
    fn step(&mut self, direction: Direction) {
        let reach = usize::from(self.area.height.saturating_sub(3).max(1));
        let last = self.rows.len().saturating_sub(1);
        let from = self.list.selected;
        let away = |rows: usize| match direction {
            Direction::Forward => (from + rows).min(last),
            Direction::Backward => from.saturating_sub(rows),
        };
        let next = (1..=reach).map(away).find(|&row| row != from && self.rows[row].1.is_some());
        self.list.selected = next.unwrap_or(away(reach));
    }
}

impl Sheet<'_> {
    fn findings(&mut self, snapshot: &Snapshot, host: &dyn Host) {
        const MOST: usize = 12;
        let findings = self.session.findings(self.now);
        self.heading("Findings", "");
        let inputs =
            Inputs { bodies: host.bodies(), parse: &|class, text| host.tool_input(class, text) };
        let shared = changes::shared_files(self.session, &snapshot.sessions, self.now, &inputs);
        for file in &shared {
            let sentence = file.sentence(self.session);
            self.say(Span::styled("⚠ ", self.theme.waiting), &sentence, Some(file.call));
        }
        if findings.is_empty() && shared.is_empty() {
            return self.remark(
                "None: no loop, repeated failure, API retry, cache miss, large result or silence.",
            );
        }
        let earlier = findings.len().saturating_sub(MOST);
        for found in &findings[earlier..] {
            let sentence = format!(
                "Turn {}: {}",
                self.session.turn_number(found.place.turn),
                finding::sentence(found, self.session)
            );
            self.say(Span::styled("⚠ ", self.theme.waiting), &sentence, Some(found.place));
        }
        if earlier > 0 {
            self.remark(&format!(
                "And {earlier} earlier, which the keys for problems visit in the tree."
            ));
        }
    }
}
