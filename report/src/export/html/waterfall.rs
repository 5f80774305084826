//! A turn's requests, calls and waits as bars along its time.

use maud::{Markup, html};
use spanwatch_model::{Figure, Kind, NodeRef, Time, Turn};

use super::Chapter;
use super::scale::Scale;
use crate::export::step::Step;
use crate::figures;

/// Rows are indented no further than this.
const DEEPEST_INDENT: u32 = 8;

impl Chapter<'_> {
    /// Nothing, if no step's time is known.
    pub(super) fn waterfall(&self, turn: &Turn) -> Markup {
        let rows: Vec<NodeRef<'_>> = turn.nodes().filter(|&node| has_row(node)).collect();
        let mut moments = Vec::new();
        for &node in &rows {
            if node.duration(self.now).is_known() {
                moments.extend([node.start(), self.end(node)]);
            }
        }
        if moments.is_empty() {
            return html! {};
        }
        moments.push(turn.start());
        let scale = Scale::new(moments);
        html! {
            details.waterfall open[self.session.turns.len() == 1 && rows.len() <= 20] {
                summary { "Waterfall" }
                div.chart {
                    @for &node in &rows { (self.bar_row(node, &scale)) }
                    div.breaks {
                        @for stretch in &scale.squeezed {
                            i style=(scale.place(stretch.from, stretch.until)) {}
                        }
                    }
                }
                p.note {
                    @if rows.iter().any(|&node| self.is_guess(node)) { "Thin bars are estimates. " }
                    @if !scale.squeezed.is_empty() { "Time between dashed lines is squeezed." }
                }
            }
        }
    }

    fn bar_row(&self, node: NodeRef<'_>, scale: &Scale) -> Markup {
        let (name, words) = match node.kind() {
            Kind::Wait => ("asked".to_owned(), node.answer().to_owned()),
            Kind::Request if !node.is_problem() => ("llm".to_owned(), self.texts.name(node)),
            _ => (self.texts.name(node), Step::new(node, self.texts).headline(self.session)),
        };
        let took = node.duration(self.now);
        let indent = format!("padding-left:{}em", (node.depth() - 1).min(DEEPEST_INDENT));
        html! {
            div.row {
                span.what style=(indent) { b { (name) } " " (words) }
                span.took { (figures::took(took)) }
                span.track {
                    @if took.is_known() {
                        @let place = scale.place(node.start(), self.end(node));
                        i.(colour(node)).guess[self.is_guess(node)] style=(place) {}
                    }
                }
            }
        }
    }

    fn is_guess(&self, node: NodeRef<'_>) -> bool {
        matches!(node.duration(self.now), Figure::Estimated(_) | Figure::AtLeast(_))
    }

    fn end(&self, node: NodeRef<'_>) -> Time {
        node.end().unwrap_or(self.now).max(node.start())
    }
}

fn has_row(node: NodeRef<'_>) -> bool {
    match node.kind() {
        Kind::Request | Kind::Tool | Kind::Subagent => true,
        Kind::Wait => node.human_prompt().is_some(),
        Kind::Other => !node.is_bookkeeping(),
        Kind::Turn | Kind::Prompt | Kind::Execution => false,
    }
}

fn colour(node: NodeRef<'_>) -> &'static str {
    match node.kind() {
        _ if node.is_problem() => "problem",
        Kind::Request => "model",
        Kind::Tool => "tools",
        Kind::Wait => "you",
        Kind::Subagent => "subagent",
        _ => "unaccounted",
    }
}
