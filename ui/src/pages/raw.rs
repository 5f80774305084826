//! A node's raw records, one for each channel.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Input, Page, Reaction};
use crate::document::DocumentView;
use crate::document::{Document, Subject, raw_records};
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
        let theme = *cx.theme;
        let mut job = Job::default();
        job.request((), cx.host, move |progress| {
            for highlights in [false, true] {
                let mut document = Document::lazy(theme, highlights);
                raw_records(&subject, progress.host().bodies(), &mut document);
                let has_code = document.has_code;
                progress.publish(document);
                if !has_code {
                    break;
                }
            }
        });
        RawRecords { view: DocumentView::default(), job, document: Document::new(theme, false) }
    }
}

impl Page for RawRecords {
    fn update(&mut self, _: &Context<'_>, area: Rect) {
        if let Some(document) = self.job.take() {
            self.document = document;
        }
        self.view.update(&self.document, paint::padded(paint::inside(area)));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let note = paint::percent_note(self.view.draw(&self.document, buffer));
        paint::frame("raw records", &note, true, cx.theme, area, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let Input::Key(_, Some(action)) = input else { return Reaction::Ignored };
        if let Some(steps) = list::steps(action, self.view.height()) {
            self.view.scroll(&self.document, steps);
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
