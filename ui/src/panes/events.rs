//! The event stream, with one row for each call. It shares the tree's cursor: the selected event is one of the selected node's.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::Place;
use spanwatch_model::{EventKind, Kind, Moment, NodeRef, Session, Time};
use spanwatch_report::{figures, label, text};

use super::gists::Gists;
use super::words::Words;
use crate::{Context, paint};

/// In cells, for the name of the subagent that an event happened in.
const SUBAGENT_WIDTH: usize = 14;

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
    gists: Gists,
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
            *session.main_events().before(from, steps.unsigned_abs()).first()?
        } else {
            session.main_events().after(from, steps.unsigned_abs()).pop()?
        };
        let last_row = usize::from(self.area.height).saturating_sub(1);
        self.screen_row = self.screen_row.map(|row| row.saturating_add_signed(steps).min(last_row));
        self.choose(session, to)
    }

    pub fn click(&mut self, session: &Session, y: u16) -> Option<Place> {
        let row = paint::row_at(self.area, y)?;
        let moment = *self.shown.get(row)?;
        self.screen_row = Some(row);
        self.choose(session, moment)
    }

    /// None if a new snapshot has come since the frame that was clicked, and lacks the event.
    fn choose(&mut self, session: &Session, moment: Moment) -> Option<Place> {
        let (node, event) = session.main_events().get(moment)?;
        self.chosen = Some(event.kind);
        Some(Place::of(moment.turn, node))
    }

    /// For a node with no event of its own, the last one before it.
    fn selected(&self, session: &Session, cursor: Option<Place>) -> Option<Moment> {
        let Some(place) = cursor else {
            return session.main_events().before(Moment::after(Time::MAX), 1).pop();
        };
        let stream = session.main_events();
        let node = place.within(session);
        let own = stream.of_node(place.turn, node);
        let is_chosen =
            |moment: &&Moment| stream.get(**moment).map(|(_, event)| event.kind) == self.chosen;
        let own = own.iter().find(is_chosen).or(own.first()).copied();
        own.or_else(|| stream.before(Moment::after(node.began()), 1).pop())
    }

    pub fn update(&mut self, cursor: Option<Place>, focused: bool, cx: &Context<'_>, area: Rect) {
        let Some(session) = cx.session else { return };
        self.area = paint::inside(area);
        let height = usize::from(self.area.height);
        if height == 0 {
            return self.shown.clear();
        }
        let Some(selected) = self.selected(session, cursor) else { return self.shown.clear() };
        self.highlighted = if cursor.is_some() { Some(selected) } else { None };

        let on_screen = self.shown.iter().position(|shown| *shown == selected);
        let kept_row = if focused { self.screen_row.or(on_screen) } else { on_screen };
        let after = session.main_events().after(selected, height);
        // Near the end of the stream, earlier events fill the pane.
        let least_row = height.saturating_sub(1 + after.len());
        let row = kept_row.unwrap_or(height / 2).clamp(least_row, height - 1);
        let before = session.main_events().before(selected, row);
        self.screen_row = Some(before.len());
        self.shown = before.into_iter().chain([selected]).chain(after).take(height).collect();

        let mut in_view = Vec::new();
        for &moment in &self.shown {
            let node = session.main_events().get(moment).map(|(node, _)| node);
            in_view.extend(node.map(|node| Place::of(moment.turn, node)));
        }
        self.gists.update(&in_view, session, cx.host);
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
            let Some(words) = self.words(session, moment, cx) else { continue };
            let time = figures::local(moment.at, &cx.settings.zone, "%H:%M:%S ");
            let mut line = Line::from(Span::styled(time.clone(), cx.theme.muted));
            line.extend(words.fit(usize::from(row.width).saturating_sub(time.len()), cx.theme));
            paint::put(line, row, buffer);
            if Some(moment) == self.highlighted {
                paint::select(focused, cx.theme, row, buffer);
            }
        }
    }

    fn words(&self, session: &Session, moment: Moment, cx: &Context<'_>) -> Option<Words> {
        let (node, event) = session.main_events().get(moment)?;
        let mut words = match (node.kind(), event.kind) {
            (Kind::Subagent | Kind::Turn, EventKind::Started) => {
                Words::of_label(&label::node(node, session), node, cx.theme)
            }
            (Kind::Tool | Kind::Other | Kind::Subagent, _) | (Kind::Request, EventKind::Ended) => {
                Words::of_whole(node, self.gists.get(node), session, cx)
            }
            _ => {
                let mut label = label::event(node, event, session);
                label.text = label::prose(&label.text);
                Words::of_label(&label, node, cx.theme)
            }
        };
        if node.kind() == Kind::Turn && event.kind == EventKind::Ended {
            let (glyph, style) = cx.theme.status(node.status());
            words.lead.insert(0, Span::styled(format!("{glyph} "), style));
        }
        if node.kind() == Kind::Subagent {
            let arrow = if event.kind == EventKind::Started { "→ " } else { "← " };
            words.lead.insert(0, Span::styled(arrow, cx.theme.subagent));
        }
        if let Some(name) = subagent_name(node.agent(), session) {
            words.lead.insert(0, Span::styled(format!("{name} › "), cx.theme.subagent));
        }
        Some(words)
    }
}

/// Its task, since several subagents often have one name.
fn subagent_name(agent: NodeRef<'_>, session: &Session) -> Option<String> {
    if agent.kind() != Kind::Subagent {
        return None;
    }
    let label = label::node(agent, session);
    let name = if label.text.is_empty() { label.name } else { label.text };
    Some(text::fit(&name, SUBAGENT_WIDTH).into_owned())
}
