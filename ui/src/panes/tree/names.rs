//! Draws a row's indent, fold mark and words, with tui-tree-widget.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::StatefulWidget;
use tui_tree_widget::{Tree, TreeItem, TreeState};

use crate::outline::Fold;

/// Each level is indented by this much, and a fold mark takes as much again.
pub const INDENT: usize = 2;

/// The widget gets one row at a time, so that no row can push the others off their durations.
pub fn draw(line: Line<'_>, depth: usize, fold: Option<Fold>, area: Rect, buffer: &mut Buffer) {
    let indent = area.width.min((INDENT * depth) as u16);
    let area = Rect { x: area.x + indent, width: area.width - indent, ..area };
    // An item gets a fold mark only if it has a child.
    let children = if fold.is_some() { vec![TreeItem::new_leaf(0, "")] } else { Vec::new() };
    let items = [TreeItem::new(0, line, children).expect("there is at most one child")];
    let mut state = TreeState::default();
    if fold == Some(Fold::Open) {
        state.open(vec![0]);
    }
    let tree = Tree::new(&items).expect("there is one item");
    tree.node_open_symbol("▾ ").node_closed_symbol("▸ ").render(area, buffer, &mut state);
}
