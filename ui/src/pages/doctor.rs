//! The doctor: what is missing from the session and how to get it, and how data is arriving.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use spanwatch_model::{Diagnosis, Session, State};
use spanwatch_report::sheet::{Row, Sheet, Tone};
use spanwatch_report::{doctor, notices};

use super::{Input, Page, Reaction};
use crate::job::{Job, Same};
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, paint, styles};

/// What is merely late becomes a gap with time alone, so a session at rest is examined again this
/// often.
const PERIOD_MILLIS: i64 = 2000;

#[derive(Default)]
pub struct Doctor {
    list: List,
    job: Job<Version, Diagnosis>,
    /// A job is left to finish, or a session that changes fast would never be examined.
    is_working: bool,
    diagnosis: Option<Diagnosis>,
    rows: Vec<Row>,
    /// Whether fixes are shown in the agent's own settings format, and not as shell exports.
    as_settings: bool,
    fixes: String,
}

#[derive(PartialEq)]
struct Version {
    session: Same<Session>,
    /// None for a session that has ended, where nothing is late any more.
    period: Option<i64>,
}

impl Page for Doctor {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.receive();
        if !self.is_working
            && let Some(session) = cx.session
        {
            self.request(session, cx);
            self.receive();
        }
        let inner = paint::inside(area);
        let mut sheet = Sheet::new(inner.width.saturating_sub(2).into());
        if let (Some(session), Some(diagnosis)) = (cx.session, &self.diagnosis) {
            self.fixes = doctor::fixes(session, diagnosis, self.as_settings);
            sheet.session(session, diagnosis, &self.fixes);
        }
        sheet.intake(&cx.snapshot.intake, &cx.settings.zone, cx.settings.home.as_deref());
        if let Some(noise) = cx.snapshot.noise() {
            sheet.say("  ".into(), &notices::noise(noise), Tone::Muted, None);
        }
        self.rows = sheet.rows;
        self.list.update(self.rows.len(), inner);
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        paint::frame("doctor", "", true, cx.theme, area, buffer);
        let line = |index: usize| {
            let mut line = Line::from(" ");
            line.extend(styles::row_spans(&self.rows[index], cx.theme));
            line
        };
        self.list.draw(line, cx.theme, buffer);
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        match input {
            Input::Key(_, Some(Action::Select)) => {
                let node = self.rows.get(self.list.selected).and_then(|row| row.node);
                if let Some(session) = cx.session
                    && node.is_some()
                {
                    return Reaction::Show { session: session.key(), node, command: None };
                }
            }
            Input::Key(_, Some(Action::Copy)) if !self.fixes.is_empty() => {
                return Reaction::Command(Command::Copy(self.fixes.clone()));
            }
            Input::Key(_, Some(Action::NextPane)) => self.as_settings = !self.as_settings,
            Input::Key(_, Some(action)) => {
                return Reaction::handled_if(self.list.handle(action, self.rows.len()));
            }
            Input::Click { y, .. } => self.list.click(y),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        let mut hints = vec![(Action::Up, "move"), (Action::Select, "go to a node")];
        if !self.fixes.is_empty() {
            let format = if self.as_settings { "as shell exports" } else { "as settings" };
            hints.push((Action::Copy, "copy the fix"));
            hints.push((Action::NextPane, format));
        }
        hints.push((Action::Back, "back"));
        hints
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Doctor)
    }
}

impl Doctor {
    fn request(&mut self, session: &Arc<Session>, cx: &Context<'_>) {
        let (session, now) = (session.clone(), cx.now);
        let period = (session.state != State::Ended).then_some(now.millis() / PERIOD_MILLIS);
        let version = Version { session: Same(session.clone()), period };
        self.is_working = self
            .job
            .request(version, cx.host, move |progress| progress.publish(session.diagnose(now)));
    }

    fn receive(&mut self) {
        if let Some(diagnosis) = self.job.take() {
            self.diagnosis = Some(diagnosis);
            self.is_working = false;
        }
    }
}
