//! The event stream. It shares the tree's cursor: the selected event is one of the selected node's.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::Place;
use spanwatch_model::{EventKind, Kind, Moment, Session, Status, Time};
use spanwatch_report::{figures, label, text};

use crate::{Context, paint, styles};

#[derive(Default)]
pub struct EventsPane {
    /// Which of the selected node's events was chosen here.
    chosen: Option<EventKind>,
    /// The selected event's row, which holds still while the pane has the focus.
    screen_row: Option<usize>,
    /// Inside the border.
    area: Rect,
    shown: Vec<Moment>,
    /// The selected event, unless the cursor is following.
    highlighted: Option<Moment>,
}

impl EventsPane {
    pub fn height(&self) -> u16 {
        self.area.height
    }

    /// The node of the event that is `steps` from the selected one. `cursor` is None while
    /// following.
    pub fn step(
        &mut self,
        session: &Session,
        cursor: Option<Place>,
        steps: isize,
    ) -> Option<Place> {
        let from = self.selected(session, cursor)?;
        let to = if steps < 0 {
            *session.events_before(from, steps.unsigned_abs()).first()?
        } else {
            session.events_after(from, steps.unsigned_abs()).pop()?
        };
        let last_row = usize::from(self.area.height).saturating_sub(1);
        self.screen_row = self.screen_row.map(|row| row.saturating_add_signed(steps).min(last_row));
        Some(self.choose(session, to))
    }

    pub fn click(&mut self, session: &Session, y: u16) -> Option<Place> {
        let row = paint::row_at(self.area, y)?;
        let moment = *self.shown.get(row)?;
        // A new snapshot may have come since the frame that was clicked.
        if moment.event >= session.turns.get(moment.turn)?.events().len() {
            return None;
        }
        self.screen_row = Some(row);
        Some(self.choose(session, moment))
    }

    fn choose(&mut self, session: &Session, moment: Moment) -> Place {
        let (node, event) = session.event(moment);
        self.chosen = Some(event.kind);
        Place::of(moment.turn, node)
    }

    /// For a node with no event of its own, the last one before it.
    fn selected(&self, session: &Session, cursor: Option<Place>) -> Option<Moment> {
        let Some(place) = cursor else {
            return session.events_before(Moment::after(Time::MAX), 1).pop();
        };
        let mut first = None;
        for (index, event) in session.turns[place.turn].events().iter().enumerate() {
            if event.node as usize != place.node {
                continue;
            }
            let moment = Moment { at: event.at, turn: place.turn, event: index };
            if Some(event.kind) == self.chosen {
                return Some(moment);
            }
            first.get_or_insert(moment);
        }
        let start = place.within(session).start();
        first.or_else(|| session.events_before(Moment::after(start), 1).pop())
    }

    pub fn update(&mut self, session: &Session, cursor: Option<Place>, focused: bool, area: Rect) {
        self.area = paint::inside(area);
        let height = usize::from(self.area.height);
        if height == 0 {
            return self.shown.clear();
        }
        let Some(selected) = self.selected(session, cursor) else { return self.shown.clear() };
        self.highlighted = if cursor.is_some() { Some(selected) } else { None };

        let on_screen = self.shown.iter().position(|shown| *shown == selected);
        let kept_row = if focused { self.screen_row.or(on_screen) } else { on_screen };
        let after = session.events_after(selected, height);
        // Near the end of the stream, earlier events fill the pane.
        let least_row = height.saturating_sub(1 + after.len());
        let row = kept_row.unwrap_or(height / 2).clamp(least_row, height - 1);
        let before = session.events_before(selected, row);
        self.screen_row = Some(before.len());
        self.shown = before.into_iter().chain([selected]).chain(after).take(height).collect();
    }

    pub fn draw(
        &self,
        session: &Session,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        paint::frame("events", "", focused, cx.theme, area, buffer);
        for (&moment, row) in self.shown.iter().zip(self.area.rows()) {
            paint::put(line(session, moment, cx), row, buffer);
            if Some(moment) == self.highlighted {
                paint::select(focused, cx.theme, row, buffer);
            }
        }
    }
}

fn line(session: &Session, moment: Moment, cx: &Context<'_>) -> Line<'static> {
    let theme = cx.theme;
    let (node, event) = session.event(moment);
    let label = label::event(node, event, session);
    let time = figures::local(event.at, &cx.settings.zone, "%H:%M:%S ");
    let mut line = Line::from(Span::styled(time, theme.muted));
    if event.kind != EventKind::Prompt
        && node.ancestors().any(|above| above.kind() == Kind::Subagent)
    {
        line.push_span(Span::styled("↳ ", theme.subagent));
    }
    let name = format!("{:<6} ", text::fit(&label.name, 16));
    line.push_span(Span::styled(name, styles::name_style(node, theme)));
    let status = match event.kind {
        EventKind::Ended | EventKind::Answered => Some(node.status()),
        EventKind::Asked => Some(Status::Waiting),
        _ => None,
    };
    if let Some(status) = status {
        let (glyph, style) = theme.status(status);
        line.push_span(Span::styled(format!("{glyph} "), style));
    }
    line.extend(styles::text_spans(&label, node, theme));
    line
}
