//! Loops: an agent makes the same calls and gets the same results, with nothing else between.
//!
//! Polling and running tests again after an edit repeat the input too, so the result must match and
//! the repeats touch.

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

impl Turn {
    /// In order of their first call. Only the first use takes time.
    pub fn loops(&self) -> &[Loop] {
        self.memo::<super::Memo>().loops.get_or_init(|| {
            let mut loops: Vec<Loop> =
                calls_by_agent(self).values().flat_map(|calls| loops_among(calls)).collect();
            loops.sort_by_key(|found| found.call);
            loops.into()
        })
    }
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

/// A finished call, and a hash of what went in and came out. That is None when either is not known
/// in full.
type Call<'a> = (NodeRef<'a>, Option<u64>);

fn calls_by_agent(turn: &Turn) -> BTreeMap<usize, Vec<Call<'_>>> {
    let mut by_agent: BTreeMap<usize, Vec<Call<'_>>> = BTreeMap::new();
    for (agent, call) in
        turn.nodes_by_agent().filter(|(_, node)| node.is_innermost_call() && !node.is_open())
    {
        let (calls, signature) = (by_agent.entry(agent.index).or_default(), signature(call));
        // Equal calls in one reply were made before any of their results was seen.
        let is_twin = calls.last().is_some_and(|&(last, known)| {
            known == signature && last.step().index == call.step().index
        });
        if !is_twin && !call.is_copy() {
            calls.push((call, signature));
        }
    }
    by_agent
}

fn signature(call: NodeRef<'_>) -> Option<u64> {
    let pieces = |field| call.get().content(field).map(|(_, pieces)| pieces);
    let input =
        pieces(Field::Input).filter(|pieces| pieces.iter().all(|piece| piece.gap().is_none()))?;
    let is_known = |pieces: &&[Content]| !pieces.iter().any(Content::is_withheld);
    let result = pieces(Field::Output).filter(is_known).or(pieces(Field::Error).filter(is_known))?;
    let mut hasher = FxHasher::default();
    (call.name(), call.status()).hash(&mut hasher);
    input.iter().chain(result).for_each(|piece| piece.hash().hash(&mut hasher));
    Some(hasher.finish())
}

fn loops_among(calls: &[Call<'_>]) -> Vec<Loop> {
    let mut loops = Vec::new();
    let mut start = 0;
    while start < calls.len() {
        let rest = &calls[start..];
        let repeating = (1..=LONGEST_ROUND).find_map(|period| {
            let pairs = rest.iter().zip(rest.iter().skip(period));
            let length = period
                + pairs.take_while(|(call, later)| call.1.is_some() && call.1 == later.1).count();
            (length / period >= FEWEST_ROUNDS).then_some((period, length))
        });
        let Some((period, length)) = repeating else {
            start += 1;
            continue;
        };
        let rounds = length / period;
        let latest = (rounds - 1) * period;
        loops.push(Loop {
            call: rest[0].0.index,
            rounds,
            calls_per_round: period,
            latest: rest[latest].0.index,
            repeats: foldable(&rest[period - 1..rounds * period]),
            is_last: length == rest.len(),
        });
        start += rounds * period;
    }
    loops
}

/// The subtrees after the first call's step up to the end of the last one's, if they hold no other
/// work.
fn foldable(calls: &[Call<'_>]) -> Range<usize> {
    let (before, after) = (calls[0].0.step(), calls[calls.len() - 1].0.step());
    let between = before.after()..after.after();
    let are_siblings =
        before.parent().map(|parent| parent.index) == after.parent().map(|parent| parent.index);
    let matters = |node: &NodeRef<'_>| {
        node.is_innermost_call() || node.is_open() || node.kind() == Kind::Prompt
    };
    let inside = between.clone().map(|index| before.turn.node(index)).filter(matters).count();
    if are_siblings && inside == calls.len() - 1 { between } else { 0..0 }
}
