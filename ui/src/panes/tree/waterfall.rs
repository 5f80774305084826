//! The bars beside the tree. Each turn has its own scale, from its start to its end or to now.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::{Kind, NodeRef, Status, Time};
use spanwatch_report::figures;

use crate::{Context, paint, styles};

pub struct Waterfall<'a> {
    pub zoom: u32,
    /// Zooming closes in on this node, in its own turn.
    pub focus: NodeRef<'a>,
    pub cx: &'a Context<'a>,
}

impl Waterfall<'_> {
    pub fn draw(&self, node: NodeRef<'_>, area: Rect, buffer: &mut Buffer) {
        let area = paint::padded(area);
        if node.kind() == Kind::Turn {
            return paint::put(self.tokens(node), area, buffer);
        }
        let (start, end) = self.scale(node);
        let until = node.end().unwrap_or(self.cx.now);
        if area.is_empty() || node.start() > end || until < start || node.kind() == Kind::Prompt {
            return;
        }
        let cells = f64::from(area.width);
        let column = |time: Time| {
            (time.since(start).as_secs_f64() / end.since(start).as_secs_f64().max(1e-9) * cells)
                .min(cells)
        };
        let theme = self.cx.theme;
        let (_, status_style) = theme.status(node.status());
        let style = if node.is_problem() || node.status() == Status::Failed {
            status_style
        } else {
            styles::name_style(node, theme)
        };
        let waited = timed_prompt(node)
            .map(|wait| column(wait.start())..column(wait.end().unwrap_or(self.cx.now)));

        let first = (column(node.start()) as u16).min(area.width - 1);
        let last = (column(until).round() as u16).clamp(first + 1, area.width);
        let is_sliver = column(until) - column(node.start()) < 0.5;
        for x in first..last {
            let is_wait = waited.as_ref().is_some_and(|waited| {
                node.kind() == Kind::Wait || waited.contains(&(f64::from(x) + 0.5))
            });
            let (symbol, style) = if node.is_open() && x + 1 == last {
                ("▶", status_style)
            } else if is_sliver {
                ("▎", style)
            } else if is_wait {
                ("░", theme.waiting)
            } else {
                ("▆", style)
            };
            buffer[(area.x + x, area.y)].set_symbol(symbol).set_style(style);
        }
    }

    /// The times at the left and the right edge.
    fn scale(&self, node: NodeRef<'_>) -> (Time, Time) {
        let turn = node.turn;
        let end = if turn.has_open_nodes() { self.cx.now.max(turn.last()) } else { turn.last() };
        if !std::ptr::eq(turn, self.focus.turn) {
            return (turn.start(), end);
        }
        let length = end.since(turn.start()) / (1 << self.zoom);
        let start = (self.focus.start() - length / 4).min(end - length).max(turn.start());
        (start, start + length)
    }

    fn tokens(&self, turn: NodeRef<'_>) -> Line<'static> {
        let totals = turn.turn.totals();
        if totals.tokens.total().is_none() {
            return Line::default();
        }
        Span::styled(format!("{} tokens", figures::all_tokens(totals)), self.cx.theme.muted).into()
    }
}

/// The wait for a person that a node is, or that a call holds, if its times are known.
fn timed_prompt(node: NodeRef<'_>) -> Option<NodeRef<'_>> {
    let wait = if node.kind() == Kind::Tool {
        node.children().find(|child| child.human_prompt().is_some())?
    } else {
        node
    };
    (wait.human_prompt().is_some() && !wait.provenance().is_untimed).then_some(wait)
}
