//! Pairs each call with its result, its prompt and its span.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::Outcome;

use super::clock::Window;
use super::spans::ancestors;
use super::{Script, SpanKind, Subject, What};

/// A send's index, and a step's within it.
pub(super) type Place = (usize, usize);

pub(super) struct Call<'s> {
    pub id: &'s str,
    pub name: &'s str,
    pub subagent: bool,
    pub made: Place,
    pub asked: Option<Place>,
    pub result: Option<(Place, Outcome)>,
    pub span: Option<usize>,
    /// Its span has another id, or none.
    pub guessed: bool,
}

pub(super) fn calls<'s>(script: &'s Script<'_>, windows: &[Window]) -> Vec<Call<'s>> {
    let mut calls = paired(script);
    let mut ran_in: Vec<Vec<&mut Call<'s>>> = windows.iter().map(|_| Vec::new()).collect();
    for call in calls.iter_mut().filter(|call| !matches!(call.result, Some((_, Outcome::Rejected))))
    {
        let (send, _) = call.result.map_or(call.made, |(place, _)| place);
        ran_in[send].push(call);
    }
    for (calls, window) in ran_in.iter_mut().zip(windows) {
        find_spans(calls, script, window);
    }
    calls
}

/// Ids repeat within an attempt, so a result belongs to the newest open call with its id.
fn paired<'s>(script: &'s Script<'_>) -> Vec<Call<'s>> {
    let mut calls: Vec<Call<'s>> = Vec::new();
    let mut open: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    for (send_index, send) in script.sends.iter().enumerate() {
        let mut unasked: Vec<usize> = Vec::new();
        for (step_index, step) in send.steps.iter().enumerate() {
            let place = (send_index, step_index);
            match &step.what {
                What::Call { id, name, subagent, .. } => {
                    open.entry(id).or_default().push(calls.len());
                    unasked.push(calls.len());
                    let (subagent, made) = (*subagent, place);
                    calls.push(Call {
                        id,
                        name,
                        subagent,
                        made,
                        asked: None,
                        result: None,
                        span: None,
                        guessed: false,
                    });
                }
                What::Result { id, outcome } => {
                    if let Some(index) = open.get_mut(&**id).and_then(Vec::pop) {
                        calls[index].result = Some((place, *outcome));
                    }
                }
                What::Ask { about, .. } => {
                    unasked.retain(|&index| calls[index].result.is_none());
                    let fits = |&index: &usize| match about {
                        Subject::Tool(name) => calls[index].name == name,
                        Subject::Unknown => !calls[index].subagent,
                        Subject::Nothing => false,
                    };
                    if let Some(position) = unasked.iter().position(fits) {
                        calls[unasked.remove(position)].asked = Some(place);
                    }
                }
                _ => {}
            }
        }
    }
    calls
}

/// By id, then by name in order, and then in order alone if as many spans are left as calls.
fn find_spans(calls: &mut [&mut Call<'_>], script: &Script<'_>, window: &Window) {
    let spans = &script.spans;
    let agents_above = |index: usize| {
        ancestors(spans, index).filter(|&a| spans[a].kind == SpanKind::Agent).count()
    };
    let could_be_a_call = |&index: &usize| match spans[index].kind {
        SpanKind::Tool => true,
        SpanKind::Agent => spans[index].call_id.is_some() || agents_above(index) > 0,
        SpanKind::Model | SpanKind::Other => false,
    };
    let mut free: Vec<usize> = window.spans.clone().filter(could_be_a_call).collect();
    // The steps are the main agent's, and a subagent can use the same tools.
    free.sort_by_cached_key(|&index| agents_above(index));

    for by_name in [false, true] {
        let mut queues: FxHashMap<&str, VecDeque<usize>> = FxHashMap::default();
        for &index in &free {
            let label =
                if by_name { Some(&*spans[index].name) } else { spans[index].call_id.as_deref() };
            label.into_iter().for_each(|label| queues.entry(label).or_default().push_back(index));
        }
        let mut taken = FxHashSet::default();
        for call in calls.iter_mut().filter(|call| call.span.is_none()) {
            call.span = queues
                .get_mut(if by_name { call.name } else { call.id })
                .and_then(VecDeque::pop_front);
            call.guessed = by_name && call.span.is_some();
            taken.extend(call.span);
        }
        free.retain(|index| !taken.contains(index));
    }

    free.retain(|&index| spans[index].kind == SpanKind::Tool && agents_above(index) <= 1);
    let left: Vec<_> =
        calls.iter_mut().filter(|call| call.span.is_none() && !call.subagent).collect();
    if left.len() == free.len() {
        left.into_iter()
            .zip(free)
            .for_each(|(call, span)| (call.span, call.guessed) = (Some(span), true));
    }
}
