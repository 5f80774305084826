//! Finds the span of each call of a round.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::ToolClass;

use super::call::Call;
use super::spans::{Span, SpanKind, ancestors};
use super::windows::Window;
use crate::api::tools::Tools;

#[derive(Clone, Copy, PartialEq, Eq)]
enum MatchBy {
    Id,
    Name,
}

/// By id, then by name, and then by order.
///
/// Order tells only where there are as many spans as calls. So it is tried for each class of tool,
/// and then again between the calls that have a span: one that has none costs only its neighbours.
pub(super) fn find_spans(
    calls: &mut [&mut Call<'_>],
    spans: &[Span<'_>],
    window: &Window,
    tools: Tools,
) {
    let mut free: Vec<usize> =
        window.spans.clone().filter(|&index| could_be_a_call(spans, index)).collect();
    // The steps are the main agent's, and a subagent can use the same tools.
    free.sort_by_cached_key(|&index| agents_above(spans, index));

    take_matching(MatchBy::Id, calls, spans, &mut free);
    take_matching(MatchBy::Name, calls, spans, &mut free);

    free.retain(|&index| spans[index].kind == SpanKind::Tool && agents_above(spans, index) <= 1);
    free.sort_unstable();
    drop_scripts(spans, &mut free);
    take_in_order(calls, spans, &free, tools);

    let taken: FxHashSet<usize> = calls.iter().filter_map(|call| call.span).collect();
    free.retain(|index| !taken.contains(index));
    // Spans are in order of their start, so an index is also a time.
    let mut rest = &free[..];
    for stretch in calls.split_inclusive_mut(|call| call.span.is_some()) {
        let until = stretch.last().and_then(|call| call.span).unwrap_or(usize::MAX);
        let (between, later) = rest.split_at(rest.partition_point(|&index| index < until));
        take_in_order(stretch, spans, between, tools);
        rest = later;
    }
}

/// An agent can call its tools from a script. The steps then list those calls, and not the script.
/// A script is a tool in most of whose spans another tool begins.
fn drop_scripts(spans: &[Span<'_>], free: &mut Vec<usize>) {
    let mut votes: FxHashMap<&str, i64> = FxHashMap::default();
    for (position, &index) in free.iter().enumerate() {
        let span = &spans[index];
        let next = free.get(position + 1).map(|&next| &spans[next]);
        let wraps = next.is_some_and(|next| next.name != span.name && next.end <= span.end);
        *votes.entry(&span.name).or_default() += if wraps { 1 } else { -1 };
    }
    free.retain(|&index| votes[&*spans[index].name] <= 0);
}

/// Pairs the calls that have no span with the `free` spans, as far as their numbers agree.
fn take_in_order(calls: &mut [&mut Call<'_>], spans: &[Span<'_>], free: &[usize], tools: Tools) {
    let left: Vec<usize> = (0..calls.len())
        .filter(|&index| calls[index].span.is_none() && !calls[index].starts_subagent)
        .collect();
    let call_classes: Vec<Option<ToolClass>> = left
        .iter()
        .map(|&index| broad(calls[index].class.or(tools.class(calls[index].name))))
        .collect();
    let span_classes: Vec<Option<ToolClass>> =
        free.iter().map(|&index| broad(tools.class(&spans[index].name))).collect();
    let agree =
        |(a, b): (&Option<ToolClass>, &Option<ToolClass>)| a.is_none() || b.is_none() || a == b;
    if call_classes.iter().zip(&span_classes).all(agree) && join(calls, &left, spans, free) {
        return;
    }
    let mut tried = Vec::new();
    for &class in call_classes.iter().flatten() {
        if tried.contains(&class) {
            continue;
        }
        tried.push(class);
        let of_class = |indices: &[usize], classes: &[Option<ToolClass>]| -> Vec<usize> {
            let all = indices.iter().zip(classes);
            all.filter(|(_, own)| **own == Some(class)).map(|(&index, _)| index).collect()
        };
        let own_calls = of_class(&left, &call_classes);
        let mut own_spans = of_class(free, &span_classes);
        if !join(calls, &own_calls, spans, &own_spans)
            && let Some(&first) = own_spans.first()
        {
            // Another tool of the class, such as one that polls a command, may be in no step.
            own_spans.retain(|&index| spans[index].name == spans[first].name);
            join(calls, &own_calls, spans, &own_spans);
        }
    }
}

/// Pairs them one to one, if there are as many and each tool's spans then have one name. Returns
/// whether it did.
fn join(
    calls: &mut [&mut Call<'_>],
    own_calls: &[usize],
    spans: &[Span<'_>],
    own_spans: &[usize],
) -> bool {
    if own_calls.len() != own_spans.len() {
        return false;
    }
    let mut span_names: FxHashMap<&str, &str> = FxHashMap::default();
    for (&call, &span) in own_calls.iter().zip(own_spans) {
        let name = &*spans[span].name;
        if *span_names.entry(calls[call].name).or_insert(name) != name {
            return false;
        }
    }
    for (&call, &span) in own_calls.iter().zip(own_spans) {
        calls[call].span = Some(span);
        calls[call].is_span_guessed = true;
    }
    true
}

/// One tool can both edit and create files.
fn broad(class: Option<ToolClass>) -> Option<ToolClass> {
    if class == Some(ToolClass::FileWrite) { Some(ToolClass::FileEdit) } else { class }
}

/// Gives each call that has no span the first free one that matches it.
fn take_matching(
    by: MatchBy,
    calls: &mut [&mut Call<'_>],
    spans: &[Span<'_>],
    free: &mut Vec<usize>,
) {
    let mut queues: FxHashMap<&str, VecDeque<usize>> = FxHashMap::default();
    for &index in free.iter() {
        let label = match by {
            MatchBy::Id => spans[index].call_id.as_deref(),
            MatchBy::Name => Some(&*spans[index].name),
        };
        if let Some(label) = label {
            queues.entry(label).or_default().push_back(index);
        }
    }
    let mut taken = FxHashSet::default();
    for call in calls.iter_mut().filter(|call| call.span.is_none()) {
        let label = match by {
            MatchBy::Id => call.id,
            MatchBy::Name => call.name,
        };
        if let Some(span) = queues.get_mut(label).and_then(VecDeque::pop_front) {
            call.span = Some(span);
            call.is_span_guessed = by == MatchBy::Name;
            taken.insert(span);
        }
    }
    free.retain(|index| !taken.contains(index));
}

fn could_be_a_call(spans: &[Span<'_>], index: usize) -> bool {
    match spans[index].kind {
        SpanKind::Tool => true,
        SpanKind::Agent => spans[index].call_id.is_some() || agents_above(spans, index) > 0,
        SpanKind::Model | SpanKind::Other => false,
    }
}

fn agents_above(spans: &[Span<'_>], index: usize) -> usize {
    ancestors(spans, index).filter(|&above| spans[above].kind == SpanKind::Agent).count()
}
