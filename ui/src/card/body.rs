//! The part of a card that scrolls.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use spanwatch_model::control::{Offer, OfferKind, Question};
use spanwatch_report::text;

use super::questions::{self, Form};
use crate::document::{Document, DocumentView, Purpose};
use crate::{Host, Theme};

pub struct Body {
    pub document: Document,
    pub view: DocumentView,
}

impl Body {
    /// The whole input or every question, and then what else bears on the decision.
    pub fn of_offer(offer: &Offer, edited: Option<&str>, theme: Theme, host: &dyn Host) -> Body {
        let mut document = Document::new(theme, false);
        if let OfferKind::Questions(asked) = &offer.kind {
            questions::write_all(asked, &mut document);
        } else {
            let input = host.tool_input(offer.class, edited.unwrap_or(&offer.input));
            document.tool_input(&input, Purpose::Approving);
        }
        // A card with no body would never count as seen, and so take no keys.
        if document.lines.is_empty() {
            document.plain("(no arguments)", theme.muted);
        }
        for (label, value) in &offer.notes {
            document.pair(label, &text::revealed(value));
        }
        if edited.is_none()
            && let Some(grant) = &offer.for_session
        {
            document.pair("for session", &text::revealed(grant));
        }
        Body { document, view: DocumentView::default() }
    }

    /// The question that is being answered, scrolled so that the cursor is in the area.
    pub fn of_form(form: &Form, asked: &[Question], theme: Theme, area: Rect) -> Body {
        let width = usize::from(area.width);
        let mut document = Document::new(theme, false);
        let cursor = form.write(asked, width, &mut document);
        let through_cursor = &document.lines[..document.lines.len().min(cursor + 1)];
        let mut view = DocumentView::default();
        if DocumentView::rows(through_cursor, width, usize::MAX) > area.height.into() {
            view.scroll_to(cursor);
        }
        Body { document, view }
    }

    pub fn update(&mut self, area: Rect) {
        self.view.update(&self.document.lines, area);
    }

    pub fn draw(&self, buffer: &mut Buffer) {
        self.view.draw(&self.document.lines, buffer);
    }

    pub fn shows_end(&self) -> bool {
        self.view.reached().is_none_or(|percent| percent == 100)
    }
}
