//! The event stream. It shares the tree's cursor: the selected event is one of the selected node's.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::{EventKind, Kind, Moment, Session, Status, Time};
use spanwatch_report::{figures, label, text};

use crate::outline::Spot;
use crate::{Context, paint, styles};

#[derive(Default)]
pub struct EventsPane {
    /// Which of the selected node's events was chosen here.
    chosen: Option<EventKind>,
    screen_row: Option<usize>,
    area: Rect,
    shown: Vec<Moment>,
}

impl EventsPane {
    pub fn height(&self) -> u16 {
        self.area.height
    }

    /// The node of the event that is `steps` from the selected one. `cursor` is None while
    /// following.
    pub fn step(&mut self, session: &Session, cursor: Option<Spot>, steps: isize) -> Option<Spot> {
        let from = self.selected(session, cursor)?;
        let to = match steps {
            ..0 => session.events_before(from, steps.unsigned_abs()).first().copied(),
            _ => session.events_after(from, steps.unsigned_abs()).pop(),
        }?;
        let last_row = usize::from(self.area.height).saturating_sub(1);
        self.screen_row = self.screen_row.map(|row| row.saturating_add_signed(steps).min(last_row));
        Some(self.choose(session, to))
    }

    pub fn click(&mut self, session: &Session, y: u16) -> Option<Spot> {
        let row = usize::from(y.checked_sub(self.area.y)?);
        let is_current = |moment: &&Moment| {
            session.turns.get(moment.turn).is_some_and(|turn| moment.event < turn.events().len())
        };
        let moment = *self.shown.get(row).filter(is_current)?;
        self.screen_row = Some(row);
        Some(self.choose(session, moment))
    }

    fn choose(&mut self, session: &Session, moment: Moment) -> Spot {
        let (node, event) = session.event(moment);
        self.chosen = Some(event.kind);
        Spot { turn: moment.turn, node: node.index }
    }

    /// For a node with no event of its own, the last one before it.
    fn selected(&self, session: &Session, cursor: Option<Spot>) -> Option<Moment> {
        let Some(spot) = cursor else {
            return session.events_before(Moment::after(Time::MAX), 1).pop();
        };
        let own = session.turns[spot.turn]
            .events()
            .iter()
            .enumerate()
            .filter(|(_, event)| event.node as usize == spot.node);
        let own = own.min_by_key(|(_, event)| Some(event.kind) != self.chosen);
        let own = own.map(|(event, found)| Moment { at: found.at, turn: spot.turn, event });
        own.or_else(|| session.events_before(Moment::after(spot.get(session).start()), 1).pop())
    }

    pub fn draw(
        &mut self,
        session: &Session,
        cursor: Option<Spot>,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        self.area = paint::frame("events", "", focused, cx.theme, area, buffer);
        let height = usize::from(self.area.height);
        let Some(selected) = self.selected(session, cursor).filter(|_| height > 0) else {
            return self.shown.clear();
        };
        let after = session.events_after(selected, height);
        let on_screen = self.shown.iter().position(|shown| *shown == selected);
        let wanted =
            if focused { self.screen_row.or(on_screen) } else { on_screen }.unwrap_or(height / 2);
        let before = session.events_before(
            selected,
            wanted.max(height.saturating_sub(1 + after.len())).min(height - 1),
        );
        self.screen_row = Some(before.len());
        self.shown = before.into_iter().chain([selected]).chain(after).take(height).collect();
        for (&moment, row) in self.shown.iter().zip(self.area.rows()) {
            paint::put(line(session, moment, cx), row, buffer);
            if moment == selected && cursor.is_some() {
                paint::select(focused, cx.theme, row, buffer);
            }
        }
    }
}

fn line(session: &Session, moment: Moment, cx: &Context<'_>) -> Line<'static> {
    let ((node, event), theme) = (session.event(moment), cx.theme);
    let label = label::event(node, event, session);
    let mut line = Line::from(vec![
        Span::styled(figures::local(event.at, &cx.settings.zone, "%H:%M:%S "), theme.muted),
        Span::styled(
            format!("{:<6} ", text::fit(&label.name, 16)),
            styles::name_style(node, theme),
        ),
    ]);
    let status = match event.kind {
        EventKind::Ended | EventKind::Answered => Some(node.status()),
        EventKind::Asked => Some(Status::Waiting),
        _ => None,
    };
    line.extend(
        status
            .map(|status| theme.status(status))
            .map(|(glyph, style)| Span::styled(format!("{glyph} "), style)),
    );
    if event.kind != EventKind::Prompt
        && node.ancestors().any(|above| above.kind() == Kind::Subagent)
    {
        line.spans.insert(1, Span::styled("↳ ", theme.subagent));
    }
    line.extend(styles::text_spans(&label, node, theme));
    line
}
