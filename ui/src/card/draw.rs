//! A card on screen: who asks, the whole input, and the keys that answer.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::control::{Offer, OfferKind};
use spanwatch_report::{figures, label, text};

use super::{ARMING, Card, Mode, questions};
use crate::document::{Document, DocumentView};
use crate::field::TextField;
use crate::keymap::Action;
use crate::panes::footer;
use crate::{Context, Theme, paint};

/// The border, and a column of space inside it.
const MARGIN: Margin = Margin::new(2, 1);

pub fn describe(offer: &Offer, edited: Option<&str>, theme: Theme) -> Document {
    let mut document = Document::new(theme, false);
    match &offer.kind {
        OfferKind::Questions(asked) => (0..asked.len())
            .for_each(|index| _ = questions::write_question(asked, index, None, &mut document)),
        _ => document.tool_input(offer.class, edited.unwrap_or(&offer.input), true),
    }
    let grant =
        offer.for_session.iter().filter(|_| edited.is_none()).map(|grant| ("for session", grant));
    for (label, value) in offer.notes.iter().map(|(label, value)| (*label, value)).chain(grant) {
        document.pair(label, &text::revealed(value));
    }
    document
}

impl Card {
    /// The rows that it needs, up to `most`.
    pub fn height(&self, width: u16, most: u16, cx: &Context<'_>) -> u16 {
        let inside = usize::from(width.saturating_sub(2 * MARGIN.horizontal));
        let rows = DocumentView::rows(&self.document.lines, inside, most.into())
            + self.keys(inside, cx).len()
            + 2;
        rows.min(most.into()) as u16
    }

    pub fn draw(&mut self, focused: bool, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let (inside, theme) = (area.inner(MARGIN), cx.theme);
        let (width, keys) = (usize::from(inside.width), self.keys(inside.width.into(), cx));
        let [body, bottom] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(keys.len() as u16)])
                .areas(inside);
        let reached = match (&self.mode, &self.offer.kind) {
            (Mode::Choosing(form), OfferKind::Questions(asked)) => {
                let (mut document, mut view) =
                    (Document::new(*theme, false), DocumentView::default());
                let cursor = form.write(asked, width, &mut document);
                let through_cursor = &document.lines[..document.lines.len().min(cursor + 1)];
                if DocumentView::rows(through_cursor, width, usize::MAX) > body.height.into() {
                    view.scroll_to(cursor);
                }
                view.draw(&document.lines, body, buffer)
            }
            _ => self.view.draw(&self.document.lines, body, buffer),
        };
        if body.is_empty() {
            return self.leave_screen();
        }
        self.has_shown_end |= reached.is_none_or(|percent| percent == 100);
        let armed_at = *self.armed_at.get_or_insert((cx.now + ARMING).max(self.not_before));
        if cx.now < armed_at && !self.owns_keyboard() {
            paint::put(
                Line::styled("keys work in a moment", theme.muted),
                paint::row(bottom, 0),
                buffer,
            );
        } else {
            keys.into_iter()
                .zip(bottom.rows())
                .for_each(|(line, row)| paint::put(line, row, buffer));
        }
        let alerting =
            Theme { border: theme.waiting, muted: theme.waiting.patch(theme.strong), ..*theme };
        paint::frame(&self.title(cx), &self.note(reached, cx), focused, &alerting, area, buffer);
    }

    fn title(&self, cx: &Context<'_>) -> String {
        let who = cx
            .snapshot
            .session(self.offer.session)
            .map(|session| label::session(session))
            .unwrap_or_default();
        let (who, tool) = (text::fit(&who, 24), text::line(&self.offer.tool));
        let edited = if self.edited.is_some() { ", edited" } else { "" };
        match self.offer.kind {
            OfferKind::Permission => format!("◆ {who} asks: {tool}{edited}"),
            OfferKind::Stop => format!("‖ {who} stopped before {tool}{edited}"),
            OfferKind::Questions(_) => format!("◆ {who} has a question"),
        }
    }

    fn note(&self, reached: Option<usize>, cx: &Context<'_>) -> String {
        let left = self
            .offer
            .deadline
            .map(|deadline| deadline.since(cx.now))
            .filter(|left| left.as_secs() <= 60);
        let clock = match left {
            _ if self.is_closed => "closed".to_owned(),
            Some(left) => format!("hands back in {}s", left.as_millis().div_ceil(1000)),
            None => figures::clock(cx.now.since(self.offer.since)),
        };
        reached.map_or(clock.clone(), |percent| format!("{percent}% · {clock}"))
    }

    /// The rows at the bottom.
    fn keys(&self, width: usize, cx: &Context<'_>) -> Vec<Line<'static>> {
        let theme = cx.theme;
        let typing = |lead: &'static str, field: &TextField| -> Line<'static> {
            [vec![Span::styled(lead, theme.focus)], field.spans(width.saturating_sub(lead.len()))]
                .concat()
                .into()
        };
        let fixed = |keys: &[(&'static str, &str)]| -> Line<'static> {
            let spans = keys.iter().flat_map(|(key, words)| {
                [Span::styled(*key, theme.key), Span::styled(format!(" {words}  "), theme.muted)]
            });
            spans.collect()
        };
        let cancel = ("Esc", "cancel");
        match (&self.mode, &self.offer.kind) {
            _ if self.is_closed => {
                vec![Line::styled("This prompt closed while you typed. Esc leaves.", theme.error)]
            }
            (Mode::Denying(field), _) => {
                vec![typing("reason: ", field), fixed(&[("Enter", "deny"), cancel])]
            }
            (Mode::Editing(field), _) => {
                vec![typing("$ ", field), fixed(&[("Enter", "keep the change"), cancel])]
            }
            (Mode::Choosing(form), OfferKind::Questions(asked)) => {
                let tick = form
                    .current(asked)
                    .filter(|question| question.takes_several)
                    .map(|_| ("Space", "tick"));
                let keys = [Some(("↑↓", "pick")), tick, Some(("Enter", "send")), Some(cancel)];
                vec![fixed(&keys.into_iter().flatten().collect::<Vec<_>>())]
            }
            _ => flow(self.actions().map(|(action, words)| footer::hint(action, words, cx)), width),
        }
    }

    fn actions(&self) -> impl Iterator<Item = (Action, &'static str)> {
        let (offer, is_question) =
            (&self.offer, matches!(self.offer.kind, OfferKind::Questions(_)));
        let can_go_on = offer.is_stop() && self.edited.is_none();
        let actions = [
            (can_go_on, Action::Continue, "continue"),
            (can_go_on, Action::Step, "step"),
            (true, Action::Allow, if is_question { "answer" } else { "allow" }),
            (
                offer.for_session.is_some() && self.edited.is_none(),
                Action::AllowForSession,
                "for session",
            ),
            (offer.can_deny, Action::Deny, "deny"),
            (offer.can_edit && !is_question, Action::EditInput, "edit"),
            (offer.is_held, Action::HandBack, "hand back"),
            (true, Action::Jump, "its pane"),
        ];
        actions
            .into_iter()
            .filter_map(|(applies, action, words)| applies.then_some((action, words)))
    }
}

/// Hints on as many rows as they need.
fn flow(hints: impl Iterator<Item = Vec<Span<'static>>>, width: usize) -> Vec<Line<'static>> {
    let mut rows: Vec<Line<'static>> = Vec::new();
    for mut hint in hints.filter(|hint| !hint.is_empty()) {
        match rows
            .last_mut()
            .filter(|row| row.width() + hint.iter().map(Span::width).sum::<usize>() <= width)
        {
            Some(row) => row.extend(hint),
            None => {
                hint[0].content = hint[0].content.trim_start().to_owned().into();
                rows.push(hint.into());
            }
        }
    }
    rows
}
