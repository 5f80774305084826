//! An attempt's spans, reduced to one for each model request and tool call.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{Time, Tokens};

use crate::wire::json::Raw;

/// Parents can form a loop, and real trees are far shallower than this.
const DEEPEST: usize = 64;

pub struct Span<'a> {
    pub kind: SpanKind,
    pub id: Cow<'a, str>,
    pub parent_id: Option<Cow<'a, str>>,
    /// The tool's, model's or agent's name, or else the span's.
    pub name: Cow<'a, str>,
    /// The span's own name.
    pub operation: Cow<'a, str>,
    pub call_id: Option<Cow<'a, str>>,
    pub start: Time,
    pub end: Time,
    pub failed: bool,
    pub tokens: Tokens,
    pub input: Raw<'a>,
    pub output: Raw<'a>,
    pub record: Raw<'a>,
    /// Set by [`prepare`].
    pub parent: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpanKind {
    Model,
    Tool,
    Agent,
    Other,
}

/// Puts the spans in order, links them, and demotes those that are only a layer of a request or
/// call.
pub(super) fn prepare(spans: &mut [Span<'_>]) {
    spans.sort_by_key(|span| span.start);
    if spans.iter().all(|span| span.parent_id.is_none()) {
        link_by_time(spans);
    } else {
        link_by_id(spans);
    }
    demote_layers(spans, SpanKind::Model);
    demote_layers(spans, SpanKind::Tool);
    // Times are whole milliseconds. A nanosecond apiece keeps spans of one moment in their stored
    // order.
    for (index, span) in (1..).zip(spans) {
        span.start = span.start + Duration::from_nanos(index);
        span.end = span.end.max(span.start);
    }
}

/// From the parent upwards.
pub(super) fn ancestors(spans: &[Span<'_>], index: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(spans[index].parent, |&above| spans[above].parent).take(DEEPEST)
}

fn link_by_id(spans: &mut [Span<'_>]) {
    let by_id: FxHashMap<&str, usize> =
        spans.iter().enumerate().map(|(index, span)| (&*span.id, index)).collect();
    let parents: Vec<_> =
        spans.iter().map(|span| by_id.get(span.parent_id.as_deref()?).copied()).collect();
    spans.iter_mut().zip(parents).for_each(|(span, parent)| span.parent = parent);
}

/// Where no parents are stored, a span belongs to the innermost agent span that covers it.
fn link_by_time(spans: &mut [Span<'_>]) {
    let mut agents: Vec<usize> = Vec::new();
    for index in outermost_first(spans) {
        while agents.pop_if(|agent| spans[*agent].end < spans[index].end).is_some() {}
        spans[index].parent = agents.last().copied();
        agents.extend((spans[index].kind == SpanKind::Agent).then_some(index));
    }
}

fn outermost_first(spans: &[Span<'_>]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..spans.len()).collect();
    order.sort_by_key(|&index| {
        let span = &spans[index];
        (span.start, Reverse(span.end), span.kind != SpanKind::Agent, span.call_id.is_none())
    });
    order
}

/// Codex wraps one request or call in four to six spans, and many of their parents are not saved.
fn demote_layers(spans: &mut [Span<'_>], kind: SpanKind) {
    let mut outer: Option<usize> = None;
    let mut layers = Vec::new();
    for index in outermost_first(spans).into_iter().filter(|&index| spans[index].kind == kind) {
        let span = &spans[index];
        let mut above = ancestors(spans, index)
            .map(|above| &spans[above])
            .take_while(|a| a.kind != SpanKind::Agent);
        let is_nested = above
            .any(|above| above.kind == kind && (span.call_id.is_none() || above.call_id.is_some()));
        let covering = outer
            .map(|outer| &spans[outer])
            .filter(|outer| span.end <= outer.end && outer.operation != span.operation);
        // Work that runs in parallel overlaps too, but it has an agent above it, or tokens of its
        // own.
        let has_agent = ancestors(spans, index).any(|above| spans[above].kind == SpanKind::Agent);
        if is_nested || (covering.is_some() && !has_agent && span.tokens.total().is_none()) {
            layers.push(index);
        } else if outer.is_none_or(|outer| spans[outer].end < span.end) {
            outer = Some(index);
        }
    }
    layers.into_iter().for_each(|index| spans[index].kind = SpanKind::Other);
}
