//! The span tree: a row for each node in view, with its name, its duration and its bar in the
//! waterfall.

mod lines;
mod names;
mod scale;
mod waterfall;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use spanwatch_model::Session;
use spanwatch_model::insight::Place;
use spanwatch_report::{label, text};

use self::lines::RowLines;
use self::names::INDENT;
use self::waterfall::Waterfall;
use super::gists::Gists;
use crate::outline::{Fold, Outline, Row, Shape, Window};
use crate::{Context, paint};

/// A narrower pane has no waterfall.
const NARROWEST_WITH_BARS: u16 = 56;
/// In a narrower column of names, a prompt has its row to itself.
const NARROWEST_WITH_COST: u16 = 44;
/// The column is never narrower, so that it seldom moves as the rows do.
const USUAL_DURATION_WIDTH: usize = 6;
const MOST_ZOOM: u32 = 12;

#[derive(Default)]
pub struct TreePane {
    /// The waterfall shows the time in view divided by two to this power.
    zoom: u32,
    window: Window,
    /// Inside the border.
    area: Rect,
    columns: Columns,
    waterfall: Waterfall,
    gists: Gists,
}

#[derive(Default)]
struct Columns {
    names: Rect,
    durations: Rect,
    bars: Rect,
}

pub struct Click {
    pub row: Row,
    pub screen_row: usize,
    pub is_on_fold_mark: bool,
}

impl TreePane {
    pub fn height(&self) -> usize {
        self.area.height.max(1).into()
    }

    pub fn window(&self) -> &Window {
        &self.window
    }

    pub fn zoom_in(&mut self) {
        self.zoom = (self.zoom + 1).min(MOST_ZOOM);
    }

    pub fn zoom_out(&mut self) {
        self.zoom = self.zoom.saturating_sub(1);
    }

    pub fn click(&self, session: &Session, x: u16, y: u16) -> Option<Click> {
        let screen_row = paint::row_at(self.area, y)?;
        let row = *self.window.rows.get(screen_row).filter(|row| row.shape != Shape::Idle)?;
        // A new snapshot may have come since the frame that was clicked.
        if row.place.node >= session.turns.get(row.place.turn)?.nodes().len() {
            return None;
        }
        let mark = self.columns.names.x.saturating_add((INDENT * self.indent(row)) as u16);
        Some(Click { row, screen_row, is_on_fold_mark: x.abs_diff(mark) <= 1 })
    }

    pub fn update(&mut self, outline: &mut Outline, cx: &Context<'_>, area: Rect) {
        let Some(session) = cx.session else { return };
        self.area = paint::inside(area);
        self.window = outline.window(session, self.area.height.into(), cx.now);

        let width = self.area.width;
        // Words come first, and a wide pane has room to spare for the bars.
        let mut bars =
            if width < NARROWEST_WITH_BARS { 0 } else { width / 5 + width.saturating_sub(80) / 4 };
        self.waterfall =
            Waterfall::new(&self.window, session, bars.saturating_sub(1), self.zoom, cx);
        if self.waterfall.is_empty() {
            bars = 0;
        }
        let lines = RowLines { session, gists: &self.gists, cx };
        let longest = self.window.rows.iter().map(|&row| lines.duration(row).width()).max();
        let durations = longest.unwrap_or(0).max(USUAL_DURATION_WIDTH) as u16 + 2;
        let widths = [Constraint::Fill(1), Constraint::Length(durations), Constraint::Length(bars)];
        let [names, durations, bars] = Layout::horizontal(widths).areas(self.area);
        self.columns = Columns { names, durations, bars };

        let rows = self.window.rows.iter().filter(|row| row.shape == Shape::Nodes);
        let in_view: Vec<Place> = rows.map(|row| row.place).collect();
        self.gists.update(&in_view, session, cx.host);
    }

    /// Deep in a tree, the levels above are dropped so that the cursor's surroundings keep their
    /// room.
    fn indent(&self, row: Row) -> usize {
        let width = usize::from(self.columns.names.width);
        let dropped =
            self.window.rows[self.window.cursor].depth.saturating_sub(width / (3 * INDENT));
        row.depth.saturating_sub(dropped).min(width / INDENT)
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
        paint::frame(&title, &self.note(session, cx), focused, cx.theme, area, buffer);
        if self.window.rows.is_empty() {
            let why = if outline.rows.is_filtering() {
                " Reading…"
            } else if filter.is_some() {
                " Nothing matches the filter."
            } else {
                " Nothing has happened yet."
            };
            return paint::put(Line::styled(why, cx.theme.muted), paint::row(self.area, 0), buffer);
        }
        let lines = RowLines { session, gists: &self.gists, cx };
        for index in 0..self.window.rows.len() {
            self.draw_row(index, &lines, buffer);
        }
        self.draw_legend(cx, area, buffer);
        if focused || !outline.is_following() {
            let row = self.columns.names.union(self.columns.durations);
            let row = paint::row(row, self.window.cursor);
            paint::select(focused && !outline.is_following(), cx.theme, row, buffer);
        }
    }

    fn note(&self, session: &Session, cx: &Context<'_>) -> String {
        if self.zoom > 0 {
            return format!("waterfall ×{}", 1 << self.zoom);
        }
        // When a turn's own row has scrolled away, the border says whose rows these are.
        if let Some(first) = self.window.rows.first()
            && first.head > 0
        {
            let turn = first.place.turn;
            let when = RowLines { session, gists: &self.gists, cx }.number_and_time(turn);
            let prompt = label::node(session.turns[turn].root(), session).marked_text();
            return format!("↑ {when} {}", label::prose(&prompt));
        }
        String::new()
    }

    fn draw_row(&self, index: usize, lines: &RowLines<'_>, buffer: &mut Buffer) {
        let row = self.window.rows[index];
        let Columns { names, durations, bars } = self.columns;
        let [mut names, durations, bars] =
            [names, durations, bars].map(|column| paint::row(column, index));
        let bars = Rect { width: bars.width.saturating_sub(1), ..bars };
        let node = row.place.within(lines.session);
        if row.head > 0 {
            self.waterfall.draw(index, lines.cx.theme, bars, buffer);
        } else if row.shape == Shape::Nodes {
            // A turn's own bar would only fill the row, so its place says where the time went.
            paint::put(lines.time_split(node, bars.width.into()), bars, buffer);
            if let Some(spent) = lines.spending(node).filter(|_| names.width >= NARROWEST_WITH_COST)
            {
                let width = spent.width() as u16 + 1;
                paint::put_apart(Line::default(), spent.into(), names, buffer);
                names.width = names.width.saturating_sub(width);
            }
        }
        let mut duration = lines.duration(row);
        duration.push_span(" ");
        paint::put(duration.right_aligned(), durations, buffer);

        let indent = self.indent(row);
        let room = usize::from(names.width).saturating_sub(INDENT * (indent + 1));
        // Nodes that share a row can be unfolded, even with nothing under them.
        let fold = row.fold.or(row.is_joined().then_some(Fold::Closed));
        names::draw(lines.words(row, room), indent, fold, names, buffer);
    }

    /// In the border, under the bars.
    fn draw_legend(&self, cx: &Context<'_>, pane: Rect, buffer: &mut Buffer) {
        if self.waterfall.is_empty() || self.zoom > 0 {
            return;
        }
        let style = Style::reset().patch(cx.theme.base).patch(cx.theme.muted);
        let legend = Line::styled(format!(" {} ", self.waterfall.legend()), style);
        let border = Rect { y: pane.bottom() - 1, height: 1, ..self.area };
        paint::put_apart(Line::default(), legend, border, buffer);
    }
}
