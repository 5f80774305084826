//! The bars beside the tree, on one scale for the rows in view.

use std::ops::Range;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use spanwatch_model::{Kind, NodeRef, Session, Status, Time, UnmarkedWait};
use spanwatch_report::figures;

use super::scale::Scale;
use crate::outline::{Fold, Row, Shape, Window};
use crate::{Context, Theme, styles};

/// For a bar that is shorter than a cell, by its length.
const SLIVERS: [&str; 6] = ["▏", "▎", "▍", "▌", "▋", "▊"];

#[derive(Default)]
pub struct Waterfall {
    /// One for each row in view.
    bars: Vec<Bar>,
    scale: Scale,
    /// The column of the scale that is at the left edge.
    offset: f64,
}

#[derive(Default)]
struct Bar {
    /// Where they overlap, the later one shows.
    pieces: Vec<Piece>,
    /// The style of its tip, while it is open.
    tip: Option<Style>,
}

struct Piece {
    time: Range<Time>,
    role: Role,
    style: Style,
}

/// What a piece means for the scale.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Work,
    Wait,
    /// Work that the agent did not wait for. It can be squeezed as a wait can.
    Background,
    /// The rows under it have its time, and it is cut off where they leave the view.
    Outline,
}

impl Waterfall {
    /// Zooming makes the scale `2^zoom` times as wide, and closes in on the cursor's row.
    pub fn new(
        window: &Window,
        session: &Session,
        cells: u16,
        zoom: u32,
        cx: &Context<'_>,
    ) -> Waterfall {
        let bars: Vec<Bar> = window.rows.iter().map(|&row| Bar::of(row, session, cx)).collect();
        let mut work = Vec::new();
        let mut waits = Vec::new();
        for piece in bars.iter().flat_map(|bar| &bar.pieces) {
            match piece.role {
                Role::Work => work.push(piece.time.clone()),
                Role::Wait | Role::Background => waits.push(piece.time.clone()),
                Role::Outline => {}
            }
        }
        // One bar has nothing to be compared with.
        if cells == 0 || bars.iter().filter(|bar| !bar.pieces.is_empty()).count() < 2 {
            return Waterfall::default();
        }
        let cells = f64::from(cells);
        let whole = cells * f64::from(1 << zoom);
        let scale = Scale::new(work, &waits, whole);
        let focus = bars[window.cursor..].iter().find_map(Bar::start);
        let focus = focus.map_or(whole, |start| scale.column(start));
        let offset = (focus - cells / 4.0).clamp(0.0, whole - cells);
        Waterfall { bars, scale, offset }
    }

    pub fn is_empty(&self) -> bool {
        self.scale.is_empty()
    }

    /// `50.0s + ╌ 3m20s`: the time that is drawn to scale, and the time that is squeezed.
    pub fn legend(&self) -> String {
        let squeezed: Duration =
            self.scale.squeezed().map(|(time, _)| time.end.since(time.start)).sum();
        let to_scale = figures::duration(self.scale.duration() - squeezed);
        if squeezed.is_zero() {
            return to_scale;
        }
        format!("{to_scale} + ╌ {}", figures::duration(squeezed))
    }

    pub fn draw(&self, row: usize, theme: &Theme, area: Rect, buffer: &mut Buffer) {
        let Some(bar) = self.bars.get(row) else { return };
        let mut put = |cell: i64, symbol: &str, style: Style| {
            if (0..area.width.into()).contains(&cell) && !area.is_empty() {
                buffer[(area.x + cell as u16, area.y)].set_symbol(symbol).set_style(style);
            }
        };
        let Some(start) = bar.start() else { return };
        let end = bar.pieces.iter().map(|piece| piece.time.end).max().unwrap_or(start);
        // The bar that ends a squeezed pause shows it.
        for (time, _) in self.scale.squeezed().filter(|(time, _)| time.end == start) {
            if !self.is_waited_out(time) {
                for cell in self.cells(time, area) {
                    put(cell, "╌", theme.muted);
                }
            }
        }
        let columns = self.columns(&(start..end));
        let mut cells = self.cells(&(start..end), area);
        let width = columns.end - columns.start;
        if width < 0.75 || (width < 1.0 && cells.is_empty()) {
            // At the very end of the scale, a sliver goes in the last cell.
            let is_at_end = cells.start == i64::from(area.width);
            let cell = if is_at_end { cells.start - 1 } else { cells.start };
            let longest =
                bar.pieces.iter().max_by_key(|piece| piece.time.end.since(piece.time.start));
            let sliver = SLIVERS[(width * SLIVERS.len() as f64) as usize];
            put(cell, sliver, longest.map_or(theme.muted, |piece| piece.style));
            cells = cell..cell + 1;
        } else {
            for cell in cells.clone() {
                if let Some((symbol, style)) = self.symbol(bar, cell as f64) {
                    put(cell, symbol, style);
                }
            }
            // A call that is over in a moment still shows, after the request that asked for it.
            if let Some(last) = bar.pieces.last()
                && last.role == Role::Work
                && self.cells(&last.time, area).is_empty()
            {
                put(cells.end, SLIVERS[0], last.style);
            }
        }
        if let Some(style) = bar.tip {
            put(cells.end - 1, "▶", style);
        }
    }

    /// That of the piece which has most of the cell.
    fn symbol(&self, bar: &Bar, cell: f64) -> Option<(&'static str, Style)> {
        let overlap = |piece: &Piece| {
            let columns = self.columns(&piece.time);
            columns.end.min(cell + 1.0) - columns.start.max(cell)
        };
        let piece = bar.pieces.iter().max_by(|a, b| overlap(a).total_cmp(&overlap(b)))?;
        let middle = cell + 0.5 + self.offset;
        let symbol = if self.scale.squeezed().any(|(_, columns)| columns.contains(&middle)) {
            "╌"
        } else {
            match piece.role {
                Role::Wait => "░",
                Role::Outline => "─",
                Role::Work | Role::Background => "▆",
            }
        };
        Some((symbol, piece.style))
    }

    /// Whether some row's own wait takes up this time.
    fn is_waited_out(&self, time: &Range<Time>) -> bool {
        let mut pieces = self.bars.iter().flat_map(|bar| &bar.pieces);
        pieces.any(|piece| {
            piece.role == Role::Wait && piece.time.start < time.end && piece.time.end > time.start
        })
    }

    fn columns(&self, time: &Range<Time>) -> Range<f64> {
        self.scale.column(time.start) - self.offset..self.scale.column(time.end) - self.offset
    }

    /// The cells that it covers at least half of, and no more than just beyond the area.
    fn cells(&self, time: &Range<Time>, area: Rect) -> Range<i64> {
        let cell = |column: f64| (column.round() as i64).clamp(-1, i64::from(area.width) + 1);
        let columns = self.columns(time);
        cell(columns.start)..cell(columns.end)
    }
}

impl Bar {
    fn of(row: Row, session: &Session, cx: &Context<'_>) -> Bar {
        let node = row.place.within(session);
        let mut bar = Bar::default();
        let has_rows_below = row.fold == Some(Fold::Open);
        match (row.shape, node.series()) {
            (Shape::Series, Some(series)) if series.precision.is_some() => {
                let role = if has_rows_below { Role::Outline } else { Role::Work };
                bar.pieces.push(Piece {
                    time: series.start..series.end,
                    role,
                    style: cx.theme.tool,
                });
            }
            (Shape::Nodes, _) if !matches!(node.kind(), Kind::Turn | Kind::Prompt) => {
                let head = node.turn.node(row.head);
                if row.is_joined() && head.kind() == Kind::Request {
                    // A request can be reported as lasting until its call has returned.
                    bar.add(head, Role::Work, Some(node.start()), cx);
                }
                if has_rows_below && node.has_children() && node.kind() != Kind::Request {
                    bar.add(node, Role::Outline, None, cx);
                } else {
                    bar.add_with_waits(node, cx);
                }
                if node.is_open() {
                    bar.tip = Some(cx.theme.status(node.status()).1);
                }
            }
            _ => {}
        }
        bar
    }

    fn start(&self) -> Option<Time> {
        self.pieces.iter().map(|piece| piece.time.start).min()
    }

    /// A call's bar is cut where it waited for a person.
    fn add_with_waits(&mut self, node: NodeRef<'_>, cx: &Context<'_>) {
        let is_probable_wait = node.unmarked_wait(cx.now) == Some(UnmarkedWait::Probable);
        if node.human_prompt().is_some() || is_probable_wait {
            return self.add(node, Role::Wait, None, cx);
        }
        let role = if node.outlives_parent() { Role::Background } else { Role::Work };
        let Some(mut rest) = piece(node, role, cx) else { return };
        let parts = node.children().take_while(|part| part.kind() == Kind::Wait);
        for wait in parts.filter(|part| part.human_prompt().is_some()) {
            let Some(waited) = piece(wait, Role::Wait, cx) else { continue };
            let (from, until) = (waited.time.start, waited.time.end);
            if from > rest.time.start {
                self.pieces.push(Piece { time: rest.time.start..from, ..rest });
            }
            self.pieces.push(waited);
            rest.time = until..rest.time.end.max(until);
        }
        self.pieces.push(rest);
    }

    fn add(&mut self, node: NodeRef<'_>, role: Role, until: Option<Time>, cx: &Context<'_>) {
        let Some(mut piece) = piece(node, role, cx) else { return };
        if let Some(until) = until {
            piece.time.end = until.clamp(piece.time.start, piece.time.end);
        }
        self.pieces.push(piece);
    }
}

/// None if nothing says how long the node took.
fn piece(node: NodeRef<'_>, role: Role, cx: &Context<'_>) -> Option<Piece> {
    let duration = node.duration(cx.now).value()?;
    let style = if role == Role::Wait {
        cx.theme.waiting
    } else if node.is_problem() || node.status() == Status::Failed {
        cx.theme.status(node.status()).1
    } else {
        styles::name_style(node, cx.theme)
    };
    Some(Piece { time: node.start()..node.start() + duration, role, style })
}
