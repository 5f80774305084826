//! A card on screen: who asks, the whole input, and the keys that answer.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::control::OfferKind;
use spanwatch_report::{figures, label, text};

use super::body::Body;
use super::{ARMING, Card, Mode};
use crate::document::DocumentView;
use crate::field::TextField;
use crate::keymap::Action;
use crate::panes::footer;
use crate::{Context, Theme, paint};

/// The border, and a column of space inside it.
const MARGIN: Margin = Margin::new(2, 1);

impl Card {
    /// The rows that it needs, up to `most`.
    pub fn height(&self, width: u16, most: u16, cx: &Context<'_>) -> u16 {
        let inside = usize::from(width.saturating_sub(2 * MARGIN.horizontal));
        let body = DocumentView::rows(&self.body.document.lines, inside, most.into());
        let rows = body + self.keys(inside, cx).len() + usize::from(2 * MARGIN.vertical);
        rows.min(most.into()) as u16
    }

    /// Lays the card out for a frame that will show it. From here on it counts as seen: its keys
    /// begin to arm, and what is in view counts as read.
    pub fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.key_rows = self.keys(area.inner(MARGIN).width.into(), cx);
        let [body_area, _] = self.split(area);
        self.form_body = match (&self.mode, &self.offer.kind) {
            (Mode::Choosing(form), OfferKind::Questions(asked)) => {
                Some(Body::of_form(form, asked, *cx.theme, body_area))
            }
            _ => None,
        };
        let body = self.form_body.as_mut().unwrap_or(&mut self.body);
        body.update(body_area);
        if body_area.is_empty() {
            return self.leave_screen();
        }
        if body.shows_end() {
            self.has_shown_end = true;
        }
        if self.armed_at.is_none() {
            self.armed_at = Some((cx.now + ARMING).max(self.not_before));
        }
    }

    /// `area` is that of the last update.
    pub fn draw(&self, focused: bool, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let Some(armed_at) = self.armed_at else { return };
        let theme = cx.theme;
        let body = self.form_body.as_ref().unwrap_or(&self.body);
        body.draw(buffer);
        let [_, bottom] = self.split(area);
        if cx.now < armed_at && !self.owns_keyboard() {
            let notice = Line::styled("keys work in a moment", theme.muted);
            paint::put(notice, paint::row(bottom, 0), buffer);
        } else {
            for (line, row) in self.key_rows.iter().zip(bottom.rows()) {
                paint::put(line.clone(), row, buffer);
            }
        }
        let alerting =
            Theme { border: theme.waiting, muted: theme.waiting.patch(theme.strong), ..*theme };
        let title = self.title(cx);
        let room = usize::from(area.width).saturating_sub(text::width(&title) + 8);
        let note = self.note(body.view.reached(), room, cx);
        paint::frame(&title, &note, focused, &alerting, area, buffer);
    }

    /// The areas of the body and of the keys.
    fn split(&self, area: Rect) -> [Rect; 2] {
        let keys = Constraint::Length(self.key_rows.len() as u16);
        Layout::vertical([Constraint::Fill(1), keys]).areas(area.inner(MARGIN))
    }

    fn title(&self, cx: &Context<'_>) -> String {
        let who = cx
            .snapshot
            .session(self.offer.session)
            .map(|session| label::session(session))
            .unwrap_or_default();
        let who = text::fit(&who, 24);
        let tool = text::line(&self.offer.tool);
        let edited = if self.edited.is_some() { ", edited" } else { "" };
        match self.offer.kind {
            OfferKind::Permission => format!("◆ {who} asks: {tool}{edited}"),
            OfferKind::Stop => format!("‖ {who} stopped before {tool}{edited}"),
            OfferKind::Questions(_) => format!("◆ {who} has a question"),
        }
    }

    fn note(&self, reached: Option<usize>, room: usize, cx: &Context<'_>) -> String {
        let mut parts = Vec::from_iter(self.repeats(cx));
        parts.extend(reached.map(|percent| format!("{percent}%")));
        parts.push(self.clock(cx));
        // The clock matters more, and a frame cuts a note at its end.
        if text::width(&parts.join(" · ")) > room && self.repeats(cx).is_some() {
            parts.remove(0);
        }
        parts.join(" · ")
    }

    fn repeats(&self, cx: &Context<'_>) -> Option<String> {
        let mut pending = cx.snapshot.session(self.offer.session)?.pending_prompts();
        cx.repeats.remark(pending.find(|wait| wait.entity().has_key(self.offer.wait))?)
    }

    fn clock(&self, cx: &Context<'_>) -> String {
        if self.is_closed {
            return "closed".to_owned();
        }
        match self.offer.deadline.map(|deadline| deadline.since(cx.now)) {
            Some(left) if left.as_secs() <= 60 => {
                format!("hands back in {}s", left.as_millis().div_ceil(1000))
            }
            _ => figures::clock(cx.now.since(self.offer.since)),
        }
    }

    /// The rows at the bottom.
    fn keys(&self, width: usize, cx: &Context<'_>) -> Vec<Line<'static>> {
        let theme = cx.theme;
        if self.is_closed {
            let notice = "This prompt closed while you typed. Esc leaves.";
            return vec![Line::styled(notice, theme.error)];
        }
        let cancel = ("Esc", "cancel");
        match (&self.mode, &self.offer.kind) {
            (Mode::Denying(reason), _) => vec![
                field_row("reason: ", reason, width, theme),
                fixed_keys(&[("Enter", "deny"), cancel], theme),
            ],
            (Mode::Editing { command, .. }, _) => vec![
                field_row("$ ", command, width, theme),
                fixed_keys(&[("Enter", "keep the change"), cancel], theme),
            ],
            (Mode::Choosing(form), OfferKind::Questions(asked)) => {
                let mut keys = vec![("↑↓", "pick")];
                if form.current(asked).is_some_and(|question| question.takes_several) {
                    keys.push(("Space", "tick"));
                }
                keys.extend([("Enter", "send"), cancel]);
                vec![fixed_keys(&keys, theme)]
            }
            _ => {
                let actions = self.actions().into_iter();
                flow(actions.map(|(action, words)| footer::hint(action, words, cx)), width)
            }
        }
    }

    fn actions(&self) -> Vec<(Action, &'static str)> {
        let offer = &self.offer;
        let is_question = matches!(offer.kind, OfferKind::Questions(_));
        let mut actions = Vec::new();
        if offer.is_stop() && self.edited.is_none() {
            actions.push((Action::Continue, "continue"));
            actions.push((Action::Step, "step"));
        }
        actions.push((Action::Allow, if is_question { "answer" } else { "allow" }));
        if offer.for_session.is_some() && self.edited.is_none() {
            actions.push((Action::AllowForSession, "for session"));
        }
        if offer.can_deny {
            actions.push((Action::Deny, "deny"));
        }
        if offer.can_edit && !is_question {
            actions.push((Action::EditInput, "edit"));
        }
        if offer.is_held {
            actions.push((Action::HandBack, "hand back"));
        }
        actions.push((Action::Jump, "its pane"));
        actions
    }
}

fn field_row(lead: &'static str, field: &TextField, width: usize, theme: &Theme) -> Line<'static> {
    let mut row = Line::from(Span::styled(lead, theme.focus));
    row.extend(field.spans(width.saturating_sub(lead.len())));
    row
}

/// Keys that the keymap cannot change, each with what it does.
fn fixed_keys(keys: &[(&'static str, &str)], theme: &Theme) -> Line<'static> {
    let mut row = Line::default();
    for (key, words) in keys {
        row.push_span(Span::styled(*key, theme.key));
        row.push_span(Span::styled(format!(" {words}  "), theme.muted));
    }
    row
}

/// Hints on as many rows as they need.
fn flow(hints: impl Iterator<Item = Vec<Span<'static>>>, width: usize) -> Vec<Line<'static>> {
    let mut rows: Vec<Line<'static>> = Vec::new();
    for mut hint in hints.filter(|hint| !hint.is_empty()) {
        let hint_width: usize = hint.iter().map(Span::width).sum();
        match rows.last_mut() {
            Some(row) if row.width() + hint_width <= width => row.extend(hint),
            _ => {
                hint[0].content = hint[0].content.trim_start().to_owned().into();
                rows.push(hint.into());
            }
        }
    }
    rows
}
