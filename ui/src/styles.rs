//! The theme's styles for nodes, labels and shares of time.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Phase, Share, TimeSplit};
use spanwatch_model::{Author, Field, Kind, NodeRef, Progress};
use spanwatch_report::label::Label;
use spanwatch_report::sheet::{Row, Tone};
use spanwatch_report::{finding, text};

use crate::{Theme, paint};

pub(crate) fn name_style(node: NodeRef<'_>, theme: &Theme) -> Style {
    match node.kind() {
        Kind::Turn | Kind::Prompt => theme.user,
        Kind::Request => theme.model,
        Kind::Tool => theme.tool,
        Kind::Subagent => theme.subagent,
        Kind::Wait if node.human_prompt().is_some() => theme.waiting,
        Kind::Wait | Kind::Execution | Kind::Other => theme.muted,
    }
}

/// A label's text, after a small mark if some of the node's content is missing.
pub(crate) fn text_spans(label: &Label, node: NodeRef<'_>, theme: &Theme) -> [Span<'static>; 2] {
    let style = if label.is_remark || node.is_copy() {
        theme.muted
    } else if node.author() == Some(Author::Person) {
        theme.user
    } else {
        Style::new()
    };
    // Some agents lack these on nearly every request or call, where a mark would say nothing.
    let is_marked = |field: Field| match field {
        Field::Thinking => false,
        Field::Usage | Field::Records => !matches!(node.kind(), Kind::Request | Kind::Tool),
        _ => true,
    };
    let has_gap = node.expected_fields().any(|field| is_marked(field) && node.gap(field).is_some());
    [
        Span::styled(if has_gap { "◌ " } else { "" }, theme.gap),
        Span::styled(label.marked_text(), style),
    ]
}

pub(crate) fn task_line(task: &str, progress: Progress, theme: &Theme) -> Line<'static> {
    let (mark, style) = match progress {
        Progress::Done => ("☑ ", theme.muted),
        Progress::Started => ("▶ ", theme.strong),
        Progress::Pending => ("☐ ", Style::new()),
    };
    Line::from(vec![Span::styled(mark, style), Span::styled(text::line(task), style)])
}

/// The shares that fit. The smallest are the first to go.
pub(crate) fn share_spans(split: &TimeSplit, cells: usize, theme: &Theme) -> Vec<Span<'static>> {
    let span = |share: Share| Span::styled(finding::share(share), phase_style(share.phase, theme));
    let width = |shares: &[Share]| {
        shares.iter().map(|&share| span(share).width() + 1).sum::<usize>().saturating_sub(1)
    };
    let mut shares = split.shares();
    while width(&shares) > cells {
        let smallest = shares.iter().copied().min_by_key(|share| share.percent.value());
        shares.retain(|&share| Some(share) != smallest);
    }
    paint::joined(shares.into_iter().map(|share| Some(span(share))), " ".into())
}

pub(crate) fn phase_style(phase: Phase, theme: &Theme) -> Style {
    match phase {
        Phase::Model => theme.model,
        Phase::Tools | Phase::ToolsOrYou => theme.tool,
        Phase::You => theme.waiting,
        Phase::Retries => theme.error,
        Phase::Unaccounted => theme.muted,
    }
}

/// A sheet's row, in the theme's colours.
pub(crate) fn row_spans(row: &Row, theme: &Theme) -> Vec<Span<'static>> {
    let style = |tone| match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => theme.heading,
        Tone::Muted => theme.muted,
        Tone::Code => theme.code,
        Tone::Good => theme.ok,
        Tone::Gap => theme.gap,
        Tone::Warning => theme.waiting,
        Tone::Error => theme.error,
    };
    row.pieces.iter().map(|piece| Span::styled(piece.text.clone(), style(piece.tone))).collect()
}
