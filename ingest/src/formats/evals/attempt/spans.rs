//! An attempt's spans, reduced to one for each model request and tool call.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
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
    for (span, parent) in spans.iter_mut().zip(parents) {
        span.parent = parent;
    }
}

/// Where no parents are stored, a span belongs to the innermost agent span that covers it.
fn link_by_time(spans: &mut [Span<'_>]) {
    let mut agents: Vec<usize> = Vec::new();
    for index in outermost_first(spans) {
        while agents.last().is_some_and(|&agent| spans[agent].end < spans[index].end) {
            agents.pop();
        }
        spans[index].parent = agents.last().copied();
        if spans[index].kind == SpanKind::Agent {
            agents.push(index);
        }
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

/// Keeps only the outermost span of a request or call. Codex, for one, wraps each in four to six
/// spans, and many of their parents are not saved.
///
/// ```text
/// model run_sampling_request 0..9    →    model run_sampling_request 0..9
/// model stream_responses_api 1..3         other stream_responses_api 1..3
/// ```
fn demote_layers(spans: &mut [Span<'_>], kind: SpanKind) {
    // Of the spans that are kept so far, the one that ends last.
    let mut outer: Option<usize> = None;
    let mut layers = Vec::new();
    let wrappers = wrappers_of_calls(spans);
    for index in outermost_first(spans).into_iter().filter(|&index| spans[index].kind == kind) {
        if wrappers.contains(&index)
            || is_layer_by_parents(spans, index)
            || outer.is_some_and(|outer| is_layer_by_time(spans, index, &spans[outer]))
        {
            layers.push(index);
        } else if outer.is_none_or(|outer| spans[outer].end < spans[index].end) {
            outer = Some(index);
        }
    }
    for index in layers {
        spans[index].kind = SpanKind::Other;
    }
}

/// The tool spans without a call id that the same agent has around one with an id.
fn wrappers_of_calls(spans: &[Span<'_>]) -> FxHashSet<usize> {
    let mut wrappers = FxHashSet::default();
    for (index, span) in spans.iter().enumerate() {
        if span.kind != SpanKind::Tool || span.call_id.is_none() {
            continue;
        }
        let own = ancestors(spans, index).take_while(|&above| spans[above].kind == SpanKind::Tool);
        wrappers.extend(own.filter(|&above| spans[above].call_id.is_none()));
    }
    wrappers
}

/// Whether the same agent has a span of its kind around it. The only one with a call id is kept.
fn is_layer_by_parents(spans: &[Span<'_>], index: usize) -> bool {
    let span = &spans[index];
    ancestors(spans, index)
        .map(|above| &spans[above])
        .take_while(|above| above.kind != SpanKind::Agent)
        .any(|above| above.kind == span.kind && (span.call_id.is_none() || above.call_id.is_some()))
}

/// Work that runs in parallel overlaps too, but it has an agent above it, or tokens or an id of its
/// own.
fn is_layer_by_time(spans: &[Span<'_>], index: usize, outer: &Span<'_>) -> bool {
    let span = &spans[index];
    let is_covered = span.end <= outer.end && outer.operation != span.operation;
    let has_agent = ancestors(spans, index).any(|above| spans[above].kind == SpanKind::Agent);
    let has_own_id = span.call_id.is_some() && span.call_id != outer.call_id;
    is_covered && !has_agent && !has_own_id && span.tokens.total().is_none()
}
