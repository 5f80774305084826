//! Series: neighbouring calls of one routine kind, which a tree can show as one row.
//!
//! ```text
//! request                  Read ×3
//!   Read a.py        →
//! request
//!   Read b.py
//!   Read c.py
//! ```
//!
//! Nothing that deserves a look is in one: no reply, prompt, failure or finding, and no open call.

use std::ops::Range;

use crate::fact::{Field, Kind, Precision, Time, ToolClass};
use crate::tree::{NodeRef, Status, Turn};

const FEWEST_CALLS: usize = 3;
/// As in A B A B. In A B A, the B is news.
const FEWEST_SWITCHES: usize = 3;

/// Nodes are given by their index in the turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Series {
    pub kind: SeriesKind,
    /// Whole subtrees of neighbouring siblings.
    pub nodes: Range<usize>,
    pub calls: usize,
    pub first_call: usize,
    pub last_call: usize,
    /// Where two polls take turns, the first call of the second.
    pub other_poll: Option<usize>,
    pub start: Time,
    pub end: Time,
    /// Of the time between those two. None if some call was not timed at all.
    pub precision: Option<Precision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeriesKind {
    Reads,
    /// Changes to the agent's list of tasks.
    Tasks,
    /// The same call again and again, as when a command is polled, or two that take turns.
    Polls,
}

impl<'a> NodeRef<'a> {
    /// The series that this node lies in, at any depth.
    pub fn series(self) -> Option<&'a Series> {
        // A root is in none, and its turn may be on the shelf.
        if self.index == 0 {
            return None;
        }
        let all = self.turn.series();
        let begun = all.partition_point(|series| series.nodes.start <= self.index);
        all[..begun].last().filter(|series| series.nodes.contains(&self.index))
    }

    /// Whether it is a request that went well and said nothing, so that its calls tell it all.
    pub fn is_silent_request(self) -> bool {
        let has_text = self.preview(Field::Reply).is_some() || self.gap(Field::Reply).is_some();
        self.kind() == Kind::Request && !has_text && !self.is_problem() && !self.is_side_call()
    }

    /// Whether it is a part of a call in which nobody was asked anything.
    pub fn is_routine_part(self) -> bool {
        self.kind() == Kind::Execution
            || (self.kind() == Kind::Wait && self.human_prompt().is_none())
    }
}

pub(super) fn in_turn(turn: &Turn) -> Vec<Series> {
    let mut found = Vec::new();
    let mut index = 1;
    while index < turn.nodes().len() {
        match series_from(turn.node(index)) {
            Some(series) if series.calls >= FEWEST_CALLS => {
                index = series.nodes.end;
                found.push(series);
            }
            _ => index += 1,
        }
    }
    found
}

/// As long as it can be, however few calls that makes.
fn series_from(first: NodeRef<'_>) -> Option<Series> {
    let first_call = *calls_of(first).first()?;
    let mut series = Series {
        kind: kind(first_call)?,
        nodes: first.index..first.index,
        calls: 0,
        first_call: first_call.index,
        last_call: first_call.index,
        other_poll: None,
        start: first.start(),
        end: first.start(),
        precision: Some(first.provenance().start),
    };
    let is_poll = series.kind == SeriesKind::Polls;
    extend(&mut series, first, |call| !is_poll || is_same_call(first_call, call));
    if is_poll && let Some(longer) = with_other_poll(series.clone(), first) {
        return Some(longer);
    }
    Some(series)
}

/// Goes on from a series of one poll, if the call after it takes turns with that poll.
fn with_other_poll(mut series: Series, first: NodeRef<'_>) -> Option<Series> {
    let turn = first.turn;
    let poll = turn.node(series.first_call);
    let next = next_sibling(&series, first)?;
    let other = calls_of(next).into_iter().find(|call| !is_same_call(poll, *call))?;
    series.other_poll = Some(other.index);
    extend(&mut series, first, |call| is_same_call(poll, call) || is_same_call(other, call));

    let nodes = series.nodes.clone().map(|index| turn.node(index));
    let calls = nodes.filter(|node| node.kind() == Kind::Tool);
    let mut runs: Vec<bool> = calls.map(|call| is_same_call(poll, call)).collect();
    runs.dedup();
    (runs.len() > FEWEST_SWITCHES).then_some(series)
}

/// Adds siblings for as long as all their calls fit.
fn extend(series: &mut Series, first: NodeRef<'_>, fits: impl Fn(NodeRef<'_>) -> bool) {
    while let Some(sibling) = next_sibling(series, first) {
        let calls = calls_of(sibling);
        let belongs = |&call: &NodeRef<'_>| {
            is_uneventful(call) && kind(call) == Some(series.kind) && fits(call)
        };
        if calls.is_empty() || has_finding(sibling) || !calls.iter().all(belongs) {
            return;
        }
        series.nodes.end = sibling.after();
        for call in calls {
            series.add(call);
        }
    }
}

fn next_sibling<'a>(series: &Series, first: NodeRef<'a>) -> Option<NodeRef<'a>> {
    let has_more = series.nodes.end < first.parent()?.after();
    has_more.then(|| first.turn.node(series.nodes.end))
}

impl Series {
    fn add(&mut self, call: NodeRef<'_>) {
        self.calls += 1;
        self.last_call = call.index;
        self.end = self.end.max(call.end().unwrap_or(call.start()));
        self.precision = match self.precision {
            Some(precision) if !call.provenance().is_untimed => {
                Some(precision.max(call.provenance().end))
            }
            _ => None,
        };
    }
}

/// The calls that a node stands for: itself, or those of a silent request.
fn calls_of(node: NodeRef<'_>) -> Vec<NodeRef<'_>> {
    if node.kind() == Kind::Tool {
        vec![node]
    } else if node.is_silent_request() {
        node.children().collect()
    } else {
        Vec::new()
    }
}

fn kind(call: NodeRef<'_>) -> Option<SeriesKind> {
    match call.class() {
        Some(ToolClass::FileRead) => Some(SeriesKind::Reads),
        Some(ToolClass::Todo) => Some(SeriesKind::Tasks),
        Some(ToolClass::FileEdit | ToolClass::FileWrite | ToolClass::Subagent) => None,
        _ => Some(SeriesKind::Polls),
    }
}

fn is_uneventful(call: NodeRef<'_>) -> bool {
    call.kind() == Kind::Tool
        && call.status() == Status::Completed
        && call.children().all(|part| part.is_routine_part() && !part.has_children())
        && !has_finding(call)
}

fn has_finding(node: NodeRef<'_>) -> bool {
    !node.turn.examined().hits_at(node.index).is_empty() || node.repeat_of().is_some()
}

/// Polls of one thing can differ in how long they wait, which their previews leave out.
fn is_same_call(first: NodeRef<'_>, later: NodeRef<'_>) -> bool {
    let ([one], [other]) = (first.pieces(Field::Input), later.pieces(Field::Input)) else {
        return false;
    };
    let is_whole = !one.preview().is_empty() && !one.is_preview_cut();
    let is_same_input =
        one.hash() == other.hash() || (is_whole && one.preview() == other.preview());
    first.name() == later.name() && !one.is_withheld() && is_same_input
}
