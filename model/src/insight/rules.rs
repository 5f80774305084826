//! The rules behind findings, as far as one turn can show them. A false alarm costs trust, so every
//! threshold is generous.

use std::collections::BTreeMap;
use std::time::Duration;

use super::cache::{Miss, MissCause, tokens_of_one_pass};
use super::claims::Phase;
use crate::fact::{Content, Cost, Field, Kind};
use crate::tree::{Figure, NodeRef, Status, Turn};

const FEWEST_FAILURES: usize = 3;
const SMALLEST_SWELL: u64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// At the first call of a [`super::Loop`].
    Loop { rounds: usize, calls_per_round: usize },
    /// At the first of an agent's calls of one tool that failed in a row.
    Failures { count: usize },
    /// At the turn's first request that failed or was tried again.
    Retries { count: u64, lost: Figure<Duration> },
    /// At a request that paid in full for tokens which the one before it had in the cache.
    CacheMiss { tokens: u64, extra: Option<Cost>, cause: MissCause },
    /// At the largest of a session's cache misses that were not dear.
    CacheMisses { count: u64, tokens: u64, extra: Option<Cost> },
    /// At the largest result between two requests.
    Swell { tokens: u64 },
    /// At the newest open node.
    Silent { since: Duration },
}

/// A rule that holds at a node, which is given by its index in the turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub node: usize,
    pub rule: Rule,
}

/// What one turn shows by itself, and the ends of its main agent's conversation, where it meets its
/// neighbours.
#[derive(Debug, Default)]
pub(super) struct Examined {
    /// In the order of their nodes.
    pub hits: Vec<Hit>,
    /// None when a compaction comes before it.
    pub first_request: Option<usize>,
    /// None when a compaction comes after it.
    pub last_request: Option<usize>,
    /// Whether the main agent made a request or compacted.
    pub has_conversation: bool,
}

impl Examined {
    pub fn hits_at(&self, node: usize) -> &[Hit] {
        let start = self.hits.partition_point(|hit| hit.node < node);
        let end = self.hits.partition_point(|hit| hit.node <= node);
        &self.hits[start..end]
    }
}

pub(super) fn examine(turn: &Turn) -> Examined {
    let mut examined = compare_requests(turn);
    for found in turn.loops() {
        let rule = Rule::Loop { rounds: found.rounds, calls_per_round: found.calls_per_round };
        examined.hits.push(Hit { node: found.call, rule });
    }
    examined.hits.extend(failures(turn));
    examined.hits.extend(retries(turn));
    examined.hits.retain(|hit| !turn.node(hit.node).is_copy());
    examined.hits.sort_by_key(|hit| hit.node);
    examined
}

fn failures(turn: &Turn) -> Vec<Hit> {
    let mut by_agent_and_tool: BTreeMap<(usize, &str), Vec<NodeRef<'_>>> = BTreeMap::new();
    for (agent, node) in turn.nodes_by_agent() {
        if node.is_innermost_call() {
            by_agent_and_tool.entry((agent.index, node.get().name())).or_default().push(node);
        }
    }
    let mut hits = Vec::new();
    for calls in by_agent_and_tool.values() {
        for streak in calls.split(|call| call.status() != Status::Failed) {
            // Calls of one reply fail together, and the model has had no chance to learn from that.
            let replies = streak.chunk_by(|call, next| call.step().index == next.step().index);
            if replies.count() >= FEWEST_FAILURES && !is_within_loop(turn, streak) {
                let rule = Rule::Failures { count: streak.len() };
                hits.push(Hit { node: streak[0].index, rule });
            }
        }
    }
    hits
}

/// A loop that covers most of a streak says the same, and more.
fn is_within_loop(turn: &Turn, streak: &[NodeRef<'_>]) -> bool {
    let middle = streak[streak.len() / 2].index;
    let begun = turn.loops().partition_point(|found| found.call <= middle);
    turn.loops()[..begun].last().is_some_and(|found| middle <= found.latest)
}

fn retries(turn: &Turn) -> Option<Hit> {
    let count = turn.totals().llm_errors;
    if count == 0 {
        return None;
    }
    let requests = || turn.nodes().filter(|node| node.kind() == Kind::Request);
    let failed = requests().find(|request| request.status() == Status::Failed);
    let first = failed.or_else(|| requests().find(|request| request.entity().was_retried()))?;
    let lost = turn.time_split(turn.last()).part(Phase::Retries);
    Some(Hit { node: first.index, rule: Rule::Retries { count, lost } })
}

/// One agent's conversation since its latest request.
#[derive(Default)]
struct Conversation<'a> {
    /// None after a compaction.
    request: Option<NodeRef<'a>>,
    calls: Vec<NodeRef<'a>>,
}

/// Compares each request with the one before it in the same agent's conversation.
fn compare_requests(turn: &Turn) -> Examined {
    let mut examined = Examined::default();
    let mut by_agent: BTreeMap<usize, Conversation<'_>> = BTreeMap::new();
    for (agent, node) in turn.nodes_by_agent() {
        let conversation = by_agent.entry(agent.index).or_default();
        if node.is_innermost_call() {
            conversation.calls.push(node);
            continue;
        }
        let request = if node.context_size().is_some() {
            Some(node)
        } else if node.is_compaction() {
            None
        } else {
            continue;
        };
        if let (Some(before), Some(request)) = (conversation.request, request) {
            examined.hits.extend(cache_miss(before, request));
            examined.hits.extend(swell(before, &conversation.calls, request));
        }
        *conversation = Conversation { request, calls: Vec::new() };
        if agent.index == 0 {
            examined.last_request = request.map(|request| request.index);
            if !examined.has_conversation {
                examined.has_conversation = true;
                examined.first_request = examined.last_request;
            }
        }
    }
    examined
}

/// The extra cost is left unknown, since a turn has no price list.
pub(super) fn cache_miss(before: NodeRef<'_>, request: NodeRef<'_>) -> Option<Hit> {
    let Miss { tokens, cause } = Miss::between(before, request)?;
    Some(Hit { node: request.index, rule: Rule::CacheMiss { tokens, extra: None, cause } })
}

/// The growth of the prompt is shared among the results by their size.
fn swell(before: NodeRef<'_>, calls: &[NodeRef<'_>], request: NodeRef<'_>) -> Option<Hit> {
    if before.name() != request.name() {
        return None;
    }
    let growth =
        tokens_of_one_pass(request)?.prompt()?.checked_sub(tokens_of_one_pass(before)?.total()?)?;
    let largest = *calls.iter().max_by_key(|call| output_size(**call))?;
    let all: u64 = calls.iter().map(|call| output_size(*call)).sum();
    let is_unseen = largest.pieces(Field::Output).first().is_none_or(Content::is_withheld);
    let tokens = if all == 0 && calls.len() == 1 && is_unseen {
        growth
    } else if all >= growth.max(1) {
        (growth as f64 * output_size(largest) as f64 / all as f64) as u64
    } else {
        // A token is at least a byte, so results smaller than the growth did not cause it.
        return None;
    };
    if tokens < SMALLEST_SWELL {
        return None;
    }
    Some(Hit { node: largest.index, rule: Rule::Swell { tokens } })
}

fn output_size(call: NodeRef<'_>) -> u64 {
    let sizes = call.get().pieces(Field::Output).iter().filter_map(Content::size);
    sizes.map(|size| u64::from(size.get())).sum()
}

impl Rule {
    pub fn name(&self) -> &'static str {
        match self {
            Rule::Loop { .. } => "loop",
            Rule::Failures { .. } => "failures",
            Rule::Retries { .. } => "retries",
            Rule::CacheMiss { .. } => "cache miss",
            Rule::CacheMisses { .. } => "cache misses",
            Rule::Swell { .. } => "large result",
            Rule::Silent { .. } => "silent",
        }
    }
}
