//! The small pieces of a page: texts, diffs and marks.

use maud::{Markup, html};
use spanwatch_model::Status;
use spanwatch_model::tool_input::{LineCounts, PatchLine};

use crate::difference::DiffLine;
use crate::figures;

/// Of a longer output, the page has this much from the start and as much from the end.
const KEPT_BYTES: usize = 32_000;

/// Text as it was laid out, with a label above it.
pub fn labelled(label: &str, text: &str) -> Markup {
    html! {
        div.label { (label) }
        @if !text.is_empty() { (preformatted(text)) }
    }
}

pub fn preformatted(text: &str) -> Markup {
    if text.len() <= 3 * KEPT_BYTES {
        return html! { pre { code { (text) } } };
    }
    let start = &text[..text.floor_char_boundary(KEPT_BYTES)];
    let end = &text[text.floor_char_boundary(text.len() - KEPT_BYTES)..];
    let left_out = figures::bytes((text.len() - start.len() - end.len()) as u64);
    html! {
        pre {
            code { (start) }
            span.cut { (left_out) " left out. The Markdown export has it all." }
            code { (end) }
        }
    }
}

/// A name and its value, on one line if that fits.
pub fn pair(name: &str, value: &str) -> Markup {
    if value.len() > 120 || value.contains('\n') {
        return labelled(name, value);
    }
    html! { div.pair { span.label { (name) } " " code { (value) } } }
}

pub fn diff(lines: &[DiffLine]) -> Markup {
    html! {
        div.diff {
            @for line in lines {
                @let words = html! {
                    @for run in &line.runs {
                        @if run.is_changed { mark { (run.text) } } @else { (run.text) }
                    }
                };
                @match line.kind {
                    PatchLine::Added => ins { (words) },
                    PatchLine::Removed => del { (words) },
                    PatchLine::Context => div { (words) },
                    PatchLine::Header => div.hunk { (words) },
                }
            }
        }
    }
}

pub fn line_counts(counts: LineCounts) -> Markup {
    html! {
        span.counts { span.added { "+" (counts.added) } " " span.removed { "−" (counts.removed) } }
    }
}

/// A shape as well as a colour, and a word for those who see neither.
pub fn status_mark(status: Status) -> Markup {
    let glyph = match status {
        Status::Completed => "✓",
        Status::Failed => "✗",
        Status::Rejected => "⊘",
        Status::Unfinished => "□",
        Status::Running => "●",
        Status::Waiting => "◆",
    };
    html! { span.status.(status.name()) title=(status.name()) { (glyph) } }
}
