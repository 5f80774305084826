//! Loops: an agent makes the same calls and gets the same results, with nothing else between.
//!
//! The same input alone is no loop. Polling gets other results, and running tests again has an edit
//! between.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::FxHasher;

use crate::fact::{Content, Field, Kind};
use crate::session::Session;
use crate::tree::{NodeRef, Turn};

const FEWEST_ROUNDS: usize = 3;
const LONGEST_ROUND: usize = 4;

/// Nodes are given by their index in the turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The first call of the first round.
    pub call: usize,
    pub rounds: usize,
    pub calls_per_round: usize,
    /// The first call of the last round.
    pub latest: usize,
    /// The whole subtrees that make up the rounds after the first, which a tree can fold away.
    /// Empty when other work lies among them.
    pub repeats: Range<usize>,
    /// Whether its agent has finished no other call since.
    pub is_last: bool,
}

impl<'a> NodeRef<'a> {
    /// The loop whose first call this is.
    pub fn opens_loop(self) -> Option<&'a Loop> {
        let loops = self.turn.loops();
        loops.binary_search_by_key(&self.index, |found| found.call).ok().map(|index| &loops[index])
    }

    /// The first call of the loop among whose foldable repeats this node lies.
    pub fn repeat_of(self) -> Option<NodeRef<'a>> {
        let begun = self.turn.loops().partition_point(|found| found.call < self.index);
        let found = self.turn.loops()[..begun]
            .last()
            .filter(|found| found.repeats.contains(&self.index))?;
        Some(self.turn.node(found.call))
    }
}

impl Session {
    /// The loop that an agent is in now, and its latest call.
    pub fn looping(&self) -> Option<(&Loop, NodeRef<'_>)> {
        let turn = self.turns.back().filter(|turn| turn.has_open_nodes())?;
        let goes_on = |found: &&Loop| found.is_last && turn.node(found.latest).agent().is_open();
        turn.loops().iter().rfind(goes_on).map(|found| (found, turn.node(found.latest)))
    }
}

/// A finished call.
struct Call<'a> {
    node: NodeRef<'a>,
    /// A hash of what went in and came out. None when either is not known in full.
    signature: Option<u64>,
}

pub(super) fn in_turn(turn: &Turn) -> Vec<Loop> {
    let mut loops: Vec<Loop> =
        calls_by_agent(turn).values().flat_map(|calls| loops_among(calls)).collect();
    loops.sort_by_key(|found| found.call);
    loops
}

fn calls_by_agent(turn: &Turn) -> BTreeMap<usize, Vec<Call<'_>>> {
    let mut by_agent: BTreeMap<usize, Vec<Call<'_>>> = BTreeMap::new();
    for (agent, node) in turn.nodes_by_agent() {
        if !node.is_innermost_call() || node.is_open() || node.is_copy() {
            continue;
        }
        let calls = by_agent.entry(agent.index).or_default();
        let signature = signature(node);
        // Equal calls in one reply were made before any of their results was seen.
        let is_twin = calls.last().is_some_and(|last| {
            last.signature == signature && last.node.step().index == node.step().index
        });
        if !is_twin {
            calls.push(Call { node, signature });
        }
    }
    by_agent
}

fn signature(call: NodeRef<'_>) -> Option<u64> {
    let input = call.pieces(Field::Input);
    if input.is_empty() || call.gap(Field::Input).is_some() {
        return None;
    }
    let is_known =
        |pieces: &&[Content]| !pieces.is_empty() && !pieces.iter().any(Content::is_withheld);
    let result =
        [call.pieces(Field::Output), call.pieces(Field::Error)].into_iter().find(is_known)?;
    let mut hasher = FxHasher::default();
    (call.name(), call.status()).hash(&mut hasher);
    for piece in input.iter().chain(result) {
        piece.hash().hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn loops_among(mut calls: &[Call<'_>]) -> Vec<Loop> {
    let mut loops = Vec::new();
    while !calls.is_empty() {
        match loop_at_start(calls) {
            Some(found) => {
                calls = &calls[found.rounds * found.calls_per_round..];
                loops.push(found);
            }
            None => calls = &calls[1..],
        }
    }
    loops
}

/// The one with the shortest round, if the first call opens a loop.
fn loop_at_start(calls: &[Call<'_>]) -> Option<Loop> {
    for calls_per_round in 1..=LONGEST_ROUND {
        let a_round_later = calls.iter().skip(calls_per_round);
        let repeated = calls.iter().zip(a_round_later).take_while(|(call, later)| {
            call.signature.is_some() && call.signature == later.signature
        });
        let length = calls_per_round + repeated.count();
        let rounds = length / calls_per_round;
        if rounds >= FEWEST_ROUNDS {
            return Some(Loop {
                call: calls[0].node.index,
                rounds,
                calls_per_round,
                latest: calls[(rounds - 1) * calls_per_round].node.index,
                repeats: foldable(&calls[calls_per_round - 1..rounds * calls_per_round]),
                is_last: length == calls.len(),
            });
        }
    }
    None
}

/// The subtrees after the first call's step up to the end of the last one's, if they hold no other
/// work.
fn foldable(calls: &[Call<'_>]) -> Range<usize> {
    let first = calls[0].node.step();
    let last = calls[calls.len() - 1].node.step();
    let between = first.after()..last.after();
    let are_siblings =
        first.parent().map(|parent| parent.index) == last.parent().map(|parent| parent.index);
    let is_work = |node: &NodeRef<'_>| {
        node.is_innermost_call() || node.is_open() || node.kind() == Kind::Prompt
    };
    let work = between.clone().map(|index| first.turn.node(index)).filter(is_work).count();
    if are_siblings && work == calls.len() - 1 { between } else { 0..0 }
}
