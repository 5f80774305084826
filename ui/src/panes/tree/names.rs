//! Draws the tree's indents, fold marks and names, with tui-tree-widget.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::StatefulWidget;
use tui_tree_widget::{Tree, TreeItem, TreeState};

use crate::outline::Fold;

/// The widget indents each level by this much, and its fold mark takes as much again.
pub const INDENT: usize = 2;

pub struct Name {
    pub depth: usize,
    pub fold: Option<Fold>,
    pub line: Line<'static>,
}

/// The widget flattens every item that it is given on each frame, so it gets only the rows in view,
/// nested under blank stand-ins for the ancestors of the first. Those are drawn off screen.
pub fn draw(names: Vec<Name>, area: Rect, buffer: &mut Buffer) {
    let hidden = names.first().map_or(0, |first| first.depth);
    let blanks =
        (0..hidden).map(|depth| Name { depth, fold: Some(Fold::Open), line: Line::default() });
    let names: Vec<Name> = blanks.chain(names).collect();

    let mut state = open_folds(&names);
    let items = nest(names);
    let tree = Tree::new(&items)
        .expect("row numbers are unique")
        .node_open_symbol("▾ ")
        .node_closed_symbol("▸ ");

    let background = buffer.cell(area.as_position()).cloned().unwrap_or_default();
    let mut canvas =
        Buffer::filled(Rect::new(0, 0, area.width, area.height + hidden as u16), background);
    tree.render(canvas.area, &mut canvas, &mut state);
    let visible = canvas.content.into_iter().skip(hidden * usize::from(area.width));
    for (position, cell) in area.positions().zip(visible) {
        buffer[position] = cell;
    }
}

fn open_folds(names: &[Name]) -> TreeState<usize> {
    let mut state = TreeState::default();
    let mut path = Vec::new();
    for (id, name) in names.iter().enumerate() {
        path.truncate(name.depth);
        path.push(id);
        if name.fold == Some(Fold::Open) {
            state.open(path.clone());
        }
    }
    state
}

/// Goes from the last row up, so that an item's children are made before it is.
fn nest(names: Vec<Name>) -> Vec<TreeItem<'static, usize>> {
    // The items that have no parent yet, each with its depth.
    let mut loose: Vec<(usize, TreeItem<'static, usize>)> = Vec::new();
    for (id, name) in names.into_iter().enumerate().rev() {
        let mut children = Vec::new();
        while let Some((_, child)) = loose.pop_if(|(depth, _)| *depth > name.depth) {
            children.push(child);
        }
        if name.fold.is_some() && children.is_empty() {
            // An item gets a fold mark only if it has a child.
            children.push(TreeItem::new_leaf(usize::MAX, ""));
        }
        let item = TreeItem::new(id, name.line, children).expect("row numbers are unique");
        loose.push((name.depth, item));
    }
    loose.into_iter().rev().map(|(_, item)| item).collect()
}
