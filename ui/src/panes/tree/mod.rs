//! The span tree: a row for each node in view, with its name, its duration and its bar in the
//! waterfall.

mod names;
mod waterfall;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Finding, Place};
use spanwatch_model::{Kind, NodeRef, Session, Status, Time, UnmarkedWait};
use spanwatch_report::{figures, finding, label, text};

use self::names::{INDENT, Name};
use self::waterfall::Waterfall;
use crate::outline::{Outline, Window};
use crate::{Context, paint, styles};

const MOST_ZOOM: u32 = 12;

#[derive(Default)]
pub struct TreePane {
    /// The waterfall shows the turn divided by two to this power.
    zoom: u32,
    window: Window,
    /// Inside the border.
    area: Rect,
    columns: Columns,
}

#[derive(Default)]
struct Columns {
    names: Rect,
    durations: Rect,
    bars: Rect,
}

pub struct Click {
    pub place: Place,
    pub is_on_fold_mark: bool,
}

impl TreePane {
    pub fn height(&self) -> usize {
        self.area.height.max(1).into()
    }

    pub fn zoom_in(&mut self) {
        self.zoom = (self.zoom + 1).min(MOST_ZOOM);
    }

    pub fn zoom_out(&mut self) {
        self.zoom = self.zoom.saturating_sub(1);
    }

    pub fn click(&self, session: &Session, x: u16, y: u16) -> Option<Click> {
        let row = self.window.rows.get(paint::row_at(self.area, y)?)?;
        // A new snapshot may have come since the frame that was clicked.
        let turn = session.turns.get(row.place.turn)?;
        if row.place.node >= turn.nodes().len() {
            return None;
        }
        let mark = self.columns.names.x.saturating_add((INDENT * row.depth) as u16);
        Some(Click {
            place: Place::of(row.place.turn, turn.node(row.place.node)),
            is_on_fold_mark: x.abs_diff(mark) <= 1,
        })
    }

    pub fn update(&mut self, outline: &mut Outline, session: &Session, now: Time, area: Rect) {
        self.area = paint::inside(area);
        self.window = outline.window(session, self.area.height.into(), now);
        let bars = if self.area.width < 50 { 0 } else { (self.area.width * 3 / 10).clamp(12, 48) };
        let widths = [Constraint::Fill(1), Constraint::Length(8), Constraint::Length(bars)];
        let [names, durations, bars] = Layout::horizontal(widths).areas(self.area);
        self.columns = Columns { names, durations, bars };
        self.limit_depths();
    }

    /// Deep in a tree, the levels above are dropped so that the cursor's surroundings keep their
    /// room.
    fn limit_depths(&mut self) {
        let Some(cursor) = self.window.rows.get(self.window.cursor) else { return };
        let width = usize::from(self.columns.names.width);
        let dropped = cursor.depth.saturating_sub(width / (3 * INDENT));
        let deepest = dropped + width / INDENT;
        for row in &mut self.window.rows {
            if !(dropped..deepest).contains(&row.depth) {
                row.fold = None;
            }
            row.depth = row.depth.clamp(dropped, deepest) - dropped;
        }
    }

    pub fn draw(
        &self,
        outline: &Outline,
        session: &Session,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let filter = outline.rows.filter();
        let title = match filter {
            Some(filter) => format!("spans: {}", text::line(filter.text())),
            None => "spans".to_owned(),
        };
        paint::frame(&title, &self.note(session), focused, cx.theme, area, buffer);
        if self.window.rows.is_empty() {
            let why = if filter.is_some() {
                " Nothing matches the filter."
            } else {
                " Nothing has happened yet."
            };
            return paint::put(Line::styled(why, cx.theme.muted), paint::row(self.area, 0), buffer);
        }
        self.draw_names(session, cx, buffer);
        self.draw_times(session, cx, buffer);
        if focused || !outline.is_following() {
            let row = self.columns.names.union(self.columns.durations);
            let row = paint::row(row, self.window.cursor);
            paint::select(focused && !outline.is_following(), cx.theme, row, buffer);
        }
    }

    fn note(&self, session: &Session) -> String {
        if self.zoom > 0 {
            return format!("waterfall ×{}", 1 << self.zoom);
        }
        // When a turn's own row has scrolled away, the border says whose rows these are.
        if let Some(first) = self.window.rows.first()
            && first.place.node > 0
            && first.place.turn == self.window.rows[self.window.cursor].place.turn
        {
            let root = session.turns[first.place.turn].root();
            return format!("↑ {}", label::node(root, session).text);
        }
        String::new()
    }

    fn draw_names(&self, session: &Session, cx: &Context<'_>, buffer: &mut Buffer) {
        let area = self.columns.names;
        let mut names = Vec::with_capacity(self.window.rows.len());
        for rows in self.window.rows.chunk_by(|a, b| a.place.turn == b.place.turn) {
            let findings = session.findings_in(rows[0].place.turn);
            for row in rows {
                let found = findings.iter().find(|found| found.place == row.place);
                let room = usize::from(area.width).saturating_sub(INDENT * (row.depth + 1));
                let line = paint::fit(line(row.place, found, session, cx), room);
                names.push(Name { depth: row.depth, fold: row.fold, line });
            }
        }
        names::draw(names, area, buffer);
    }

    fn draw_times(&self, session: &Session, cx: &Context<'_>, buffer: &mut Buffer) {
        let Columns { durations, bars, .. } = self.columns;
        let focus = self.window.rows[self.window.cursor].place.within(session);
        let waterfall = Waterfall { zoom: self.zoom, focus, cx };
        for (index, row) in self.window.rows.iter().enumerate() {
            let node = row.place.within(session);
            paint::put(duration(node, cx).right_aligned(), paint::row(durations, index), buffer);
            match time_split(node, bars.width, cx) {
                Some(split) => paint::put(split, paint::row(bars, index), buffer),
                None => waterfall.draw(node, paint::row(bars, index), buffer),
            }
        }
    }
}

fn line(
    place: Place,
    found: Option<&Finding>,
    session: &Session,
    cx: &Context<'_>,
) -> Line<'static> {
    let (node, theme) = (place.within(session), cx.theme);
    let label = label::node(node, session);
    let is_turn = matches!(node.kind(), Kind::Turn | Kind::Prompt);
    let status = if node.kind() == Kind::Turn && node.turn.has_pending_prompts() {
        Status::Waiting
    } else {
        node.status()
    };
    let (glyph, style) =
        if node.kind() == Kind::Prompt { ("›", theme.user) } else { theme.status(status) };
    let mut line = Line::default();
    if node.kind() == Kind::Prompt || !is_turn || status != Status::Completed {
        line.push_span(Span::styled(format!("{glyph} "), style));
    }
    if !label.name.is_empty() {
        line.push_span(Span::styled(format!("{} ", label.name), styles::name_style(node, theme)));
    }
    if let Some(found) = found {
        line.push_span(Span::styled(
            format!("{} ", finding::mark(found)),
            theme.waiting.patch(theme.strong),
        ));
    }
    if node.end().and_then(|end| node.unmarked_wait(end)) == Some(UnmarkedWait::Probable) {
        line.push_span(Span::styled("≈ waited ", theme.waiting));
    }
    if is_turn && node.is_copy() {
        line.push_span(Span::styled("inherited: ", theme.muted));
    } else if node.kind() == Kind::Turn && session.is_abandoned(place.turn) {
        line.push_span(Span::styled("abandoned: ", theme.muted));
    }
    line.extend(styles::text_spans(&label, node, theme));
    line
}

/// A turn's own bar would only fill the row, so its place says where the time went.
fn time_split(node: NodeRef<'_>, cells: u16, cx: &Context<'_>) -> Option<Line<'static>> {
    if node.index != 0 {
        return None;
    }
    let split = node.turn.time_split(cx.now);
    if split.shares().is_empty() {
        return None;
    }
    Some(styles::share_spans(&split, cells.into(), cx.theme).into())
}

fn duration(node: NodeRef<'_>, cx: &Context<'_>) -> Line<'static> {
    let duration = node.duration(cx.now);
    if node.is_open() {
        let (_, style) = cx.theme.status(node.status());
        return Line::styled(format!("{} ", figures::marked(duration, figures::clock)), style);
    }
    let is_estimate = node.provenance().has_estimated_time();
    if node.kind() == Kind::Prompt || (is_estimate && node.end() == Some(node.start())) {
        return Line::default();
    }
    Line::styled(format!("{} ", figures::took(duration)), cx.theme.muted)
}
