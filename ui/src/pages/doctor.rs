//! The doctor: what is missing from the session and how to get it, and how data is arriving.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use spanwatch_model::{Diagnosis, Key, Session};
use spanwatch_report::doctor;
use spanwatch_report::sheet::Sheet;

use super::{Input, Page, Reaction};
use crate::job::{Job, Same};
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, paint, styles};

#[derive(Default)]
pub struct Doctor {
    list: List,
    job: Job<(Same<Session>, i64), Diagnosis>,
    diagnosis: Option<Arc<Diagnosis>>,
    /// For each row, the node that Enter goes to.
    targets: Vec<Option<Key>>,
    /// Whether fixes are shown in the agent's own settings format, and not as shell exports.
    as_settings: bool,
    fixes: String,
}

impl Page for Doctor {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        if let Some(session) = cx.session {
            // What is merely late becomes a gap with time alone.
            let (examined, now) = (session.clone(), cx.now);
            self.job.request(
                (Same(session.clone()), now.millis() / 2000),
                cx.host,
                move |progress| progress.publish(examined.diagnose(now)),
            );
        }
        self.diagnosis = self.job.take().map(Arc::new).or(self.diagnosis.take());
        let inner = paint::frame("doctor", "", true, cx.theme, area, buffer);
        let mut report = Sheet::new(inner.width.saturating_sub(2).into());
        if let Some((session, diagnosis)) = cx.session.zip(self.diagnosis.as_ref()) {
            self.fixes = doctor::fixes(session, diagnosis, self.as_settings);
            report.session(session, diagnosis, &self.fixes);
        }
        report.intake(&cx.snapshot.intake, &cx.settings.zone, cx.settings.home.as_deref());
        self.targets = report.rows.iter().map(|row| row.node).collect();
        let line = |index: usize| {
            [" ".into()]
                .into_iter()
                .chain(styles::row_spans(&report.rows[index], cx.theme))
                .collect::<Line<'_>>()
        };
        self.list.draw(report.rows.len(), line, cx.theme, inner, buffer);
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        match input {
            Input::Key(_, Some(action)) if self.list.handle(action, self.targets.len()) => {}
            Input::Key(_, Some(Action::Select)) => {
                if let Some((session, node)) =
                    cx.session.zip(self.targets.get(self.list.selected).copied().flatten())
                {
                    return Reaction::Show { session: session.key(), node: Some(node), load: None };
                }
            }
            Input::Key(_, Some(Action::Copy)) if !self.fixes.is_empty() => {
                return Reaction::Command(Command::Copy(self.fixes.clone()));
            }
            Input::Key(_, Some(Action::NextPane)) => self.as_settings ^= true,
            Input::Click { y, .. } => {
                self.list.selected = self.list.at(y).unwrap_or(self.list.selected)
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        let format = if self.as_settings { "as shell exports" } else { "as settings" };
        let fixes = [(Action::Copy, "copy the fix"), (Action::NextPane, format)]
            .into_iter()
            .filter(|_| !self.fixes.is_empty());
        [(Action::Up, "move"), (Action::Select, "go to a node")]
            .into_iter()
            .chain(fixes)
            .chain([(Action::Back, "back")])
            .collect()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Doctor)
    }
}
