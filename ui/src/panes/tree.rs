//! The span tree: tui-tree-widget draws the rows in view, and durations and the waterfall are drawn
//! beside it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::StatefulWidget;
use spanwatch_model::insight::{Finding, Phase};
use spanwatch_model::{Kind, NodeRef, Session, Status};
use spanwatch_report::{figures, finding, label};
use tui_tree_widget::{Tree, TreeItem, TreeState};

use super::waterfall::Waterfall;
use crate::outline::{Outline, Row, Spot};
use crate::{Context, paint, styles};

/// The widget indents each level by this much, and its fold mark takes as much again.
const INDENT: usize = 2;

#[derive(Default)]
pub struct TreePane {
    /// The waterfall shows the turn divided by two to this power.
    pub zoom: u32,
    area: Rect,
    /// What the last frame showed on each row, and the column of its fold mark.
    shown: Vec<(Spot, u16)>,
}

impl TreePane {
    pub fn height(&self) -> usize {
        self.area.height.max(1).into()
    }

    /// The node on a row of the screen, and whether the column is that of its fold mark.
    pub fn at(&self, x: u16, y: u16) -> Option<(Spot, bool)> {
        let (spot, mark) = self.shown.get(usize::from(y.checked_sub(self.area.y)?))?;
        Some((*spot, x.abs_diff(*mark) <= 1))
    }

    pub fn draw(
        &mut self,
        outline: &mut Outline,
        session: &Session,
        focused: bool,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let (mut rows, cursor) =
            outline.window(session, area.height.saturating_sub(2).into(), cx.now);
        let node = |&(turn, row): &(usize, Row)| session.turns[turn].node(row.node);
        // When a turn's own row has scrolled away, the border says whose rows these are.
        let scrolled = rows.first().filter(|(turn, row)| row.node > 0 && *turn == rows[cursor].0);
        let note = scrolled.map(|(turn, _)| {
            format!("↑ {}", label::node(session.turns[*turn].root(), session).text)
        });
        let zoom = (self.zoom > 0).then(|| format!("waterfall ×{}", 1 << self.zoom));
        let title = outline.filter().map_or("spans".into(), |filter| {
            format!("spans: {}", spanwatch_report::text::line(&filter.text))
        });
        self.area = paint::frame(
            &title,
            &zoom.or(note).unwrap_or_default(),
            focused,
            cx.theme,
            area,
            buffer,
        );
        self.shown.clear();
        if rows.is_empty() {
            let why = match outline.filter() {
                _ if session.is_shrunk() => " Only this session's totals are in memory.",
                Some(_) => " Nothing matches the filter.",
                None => " Nothing has happened yet.",
            };
            return paint::put(Line::styled(why, cx.theme.muted), paint::row(self.area, 0), buffer);
        }

        let bars = if self.area.width < 50 { 0 } else { (self.area.width * 3 / 10).clamp(12, 48) };
        let columns = [Constraint::Fill(1), Constraint::Length(8), Constraint::Length(bars)];
        let [names, durations, bars] = Layout::horizontal(columns).areas(self.area);
        // Deep in a tree, the levels above are dropped so that the cursor's surroundings keep their
        // room.
        let dropped = rows[cursor].1.depth.saturating_sub(usize::from(names.width) / (3 * INDENT));
        for (_, row) in &mut rows {
            let deepest = dropped + usize::from(names.width) / INDENT;
            row.open = row.open.filter(|_| (dropped..deepest).contains(&row.depth));
            row.depth = row.depth.clamp(dropped, deepest) - dropped;
        }
        let room = |row: &Row| usize::from(names.width).saturating_sub(INDENT * (row.depth + 1));
        let findings: Vec<Finding> = rows
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|rows| session.findings_in(rows[0].0))
            .collect();
        let lines = rows.iter().map(|entry| {
            let found = findings
                .iter()
                .find(|found| (found.place.turn, found.place.node) == (entry.0, entry.1.node));
            (entry.1, paint::fit(line(node(entry), entry.0, found, session, cx), room(&entry.1)))
        });
        draw_names(lines.collect(), names, buffer);

        let waterfall = Waterfall { zoom: self.zoom, focus: node(&rows[cursor]), cx };
        for (index, entry) in rows.iter().enumerate() {
            paint::put(
                duration(node(entry), cx).right_aligned(),
                paint::row(durations, index),
                buffer,
            );
            match time_split(node(entry), bars.width, cx) {
                Some(split) => paint::put(split, paint::row(bars, index), buffer),
                None => waterfall.draw(node(entry), paint::row(bars, index), buffer),
            }
            let mark = names.x.saturating_add((INDENT * entry.1.depth) as u16);
            self.shown.push((Spot { turn: entry.0, node: entry.1.node }, mark));
        }
        if !outline.is_following() || focused {
            paint::select(
                focused && !outline.is_following(),
                cx.theme,
                paint::row(names.union(durations), cursor),
                buffer,
            );
        }
    }
}

fn line(
    node: NodeRef<'_>,
    turn: usize,
    found: Option<&Finding>,
    session: &Session,
    cx: &Context<'_>,
) -> Line<'static> {
    let (label, theme) = (label::node(node, session), cx.theme);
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
    if is_turn && node.is_copy() {
        line.push_span(Span::styled("inherited: ", theme.muted));
    } else if node.kind() == Kind::Turn && session.is_abandoned(turn) {
        line.push_span(Span::styled("abandoned: ", theme.muted));
    }
    line.extend(styles::text_spans(&label, node, theme));
    line
}

/// A turn's own bar would only fill the row, so its place says where the time went.
fn time_split(node: NodeRef<'_>, cells: u16, cx: &Context<'_>) -> Option<Line<'static>> {
    let split = (node.index == 0).then(|| node.turn.time_split(cx.now))?;
    (split.total() > split[Phase::Unaccounted])
        .then(|| styles::share_spans(&split, cells.into(), cx.theme).into())
}

fn duration(node: NodeRef<'_>, cx: &Context<'_>) -> Line<'static> {
    let guess = if node.provenance().has_estimated_time() { "≈" } else { "" };
    match node.duration(cx.now) {
        Some(so_far) if node.is_open() => {
            Line::styled(format!("{} ", figures::clock(so_far)), cx.theme.status(node.status()).1)
        }
        _ if node.kind() == Kind::Prompt
            || (node.end() == Some(node.start()) && node.provenance().has_estimated_time()) =>
        {
            Line::default()
        }
        Some(took) => Line::styled(format!("{guess}{} ", figures::duration(took)), cx.theme.muted),
        None => Line::styled("? ", cx.theme.muted),
    }
}

/// The widget flattens every item that it is given on each frame, so it gets only the rows in view,
/// nested under blank stand-ins for the ancestors of the first.
fn draw_names(rows: Vec<(Row, Line<'static>)>, area: Rect, buffer: &mut Buffer) {
    let hidden = rows[0].0.depth;
    let blanks =
        (0..hidden).map(|depth| (Row { node: 0, depth, open: Some(true) }, Line::default()));
    let rows: Vec<(Row, Line<'static>)> = blanks.chain(rows).collect();

    let (mut state, mut path) = (TreeState::default(), Vec::new());
    for (id, (row, _)) in rows.iter().enumerate() {
        path.truncate(row.depth);
        path.push(id);
        if row.open == Some(true) {
            state.open(path.clone());
        }
    }
    let mut finished: Vec<(usize, TreeItem<'static, usize>)> = Vec::new();
    for (id, (row, line)) in rows.into_iter().enumerate().rev() {
        let first_child = finished
            .iter()
            .rposition(|(depth, _)| *depth <= row.depth)
            .map_or(0, |index| index + 1);
        let mut children: Vec<_> =
            finished.drain(first_child..).rev().map(|(_, item)| item).collect();
        if row.open.is_some() && children.is_empty() {
            // An item gets a fold mark only if it has a child.
            children.push(TreeItem::new_leaf(usize::MAX, ""));
        }
        finished
            .push((row.depth, TreeItem::new(id, line, children).expect("row numbers are unique")));
    }
    let items: Vec<_> = finished.into_iter().rev().map(|(_, item)| item).collect();
    let tree = Tree::new(&items)
        .expect("row numbers are unique")
        .node_open_symbol("▾ ")
        .node_closed_symbol("▸ ");

    let mut canvas = Buffer::empty(Rect::new(0, 0, area.width, area.height + hidden as u16));
    canvas
        .content
        .iter_mut()
        .for_each(|cell| *cell = buffer.cell(area.as_position()).cloned().unwrap_or_default());
    tree.render(canvas.area, &mut canvas, &mut state);
    let visible = canvas.content.into_iter().skip(hidden * usize::from(area.width));
    area.positions().zip(visible).for_each(|(position, cell)| buffer[position] = cell);
}
