//! A node's raw records, one for each channel.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Input, Page, Reaction};
use crate::document::{Document, DocumentView, Subject, raw_records};
use crate::job::Job;
use crate::keymap::Action;
use crate::panes::footer::Hints;
use crate::{Context, list, paint};

pub struct RawRecords {
    view: DocumentView,
    job: Job<(), Document>,
    document: Document,
}

impl RawRecords {
    pub fn of(subject: Subject, cx: &Context<'_>) -> RawRecords {
        let (mut job, theme, host) = (Job::default(), *cx.theme, cx.host.clone());
        job.request((), cx.host, move |progress| {
            for highlights in [false, true] {
                let mut document = Document::new(theme, highlights);
                raw_records(&subject, host.bodies(), &mut document);
                progress.publish(document);
            }
        });
        RawRecords { view: DocumentView::default(), job, document: Document::new(theme, false) }
    }
}

impl Page for RawRecords {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        self.job.take().into_iter().for_each(|document| self.document = document);
        let inner = ratatui::widgets::Block::bordered()
            .padding(ratatui::widgets::Padding::horizontal(1))
            .inner(area);
        let reached = self
            .view
            .draw(&self.document.lines, inner, buffer)
            .map(|percent| format!("{percent}%"));
        paint::frame("raw records", &reached.unwrap_or_default(), true, cx.theme, area, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let Input::Key(_, Some(action)) = input else { return Reaction::Ignored };
        if let Some(steps) = list::steps(action, self.view.area.height) {
            self.view.scroll(&self.document.lines, steps);
            return Reaction::Handled;
        }
        self.document.hand_over(action).map_or(Reaction::Ignored, Reaction::Command)
    }

    fn hints(&self) -> Hints {
        vec![
            (Action::Up, "scroll"),
            (Action::Copy, "copy"),
            (Action::Pager, "pager"),
            (Action::Back, "back"),
        ]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Raw)
    }
}
