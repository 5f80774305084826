//! Findings: small rules that each point at one node. A false alarm costs trust, so every threshold
//! is generous.

use std::collections::BTreeMap;
use std::time::Duration;

use super::context::prompt_size;
use super::{Phase, Place};
use crate::fact::{Cost, Field, Kind, Time, Tokens, Usage};
use crate::session::{Session, State};
use crate::tree::{NodeRef, Status, Turn};

const FEWEST_FAILURES: usize = 3;
const SMALLEST_CACHE_MISS: u64 = 10_000;
const SMALLEST_SWELL: u64 = 20_000;
const SILENCE: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    pub place: Place,
    pub rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// At the first call of a [`super::Loop`].
    Loop { rounds: usize, calls_per_round: usize },
    /// At the first of an agent's calls of one tool that failed in a row.
    Failures { count: usize },
    /// At the turn's first request that failed or was tried again.
    Retries { count: u64, lost: Duration },
    /// At a request that paid in full for tokens which the one before it had in the cache.
    CacheMiss { tokens: u64, extra: Option<Cost>, pause: Duration },
    /// At the largest result between two requests.
    Swell { tokens: u64 },
    /// At the newest open node.
    Silent { since: Duration },
}

/// What one turn shows by itself, and the ends of its main agent's conversation, where it meets its
/// neighbours.
#[derive(Debug, Default)]
pub(super) struct Examined {
    found: Vec<(usize, Rule)>,
    /// None when a compaction comes before it.
    first_request: Option<usize>,
    /// None when a compaction comes after it.
    last_request: Option<usize>,
    /// Whether the main agent made a request or compacted.
    converses: bool,
}

impl Session {
    /// In the order of the tree.
    pub fn findings(&self, now: Time) -> Vec<Finding> {
        (0..self.turns.len())
            .flat_map(|turn| self.findings_in(turn))
            .chain(self.silence(now))
            .collect()
    }

    /// Those of the turn at this position, apart from silence. Only the first call for a turn takes
    /// time.
    pub fn findings_in(&self, number: usize) -> Vec<Finding> {
        let Some(turn) = self.turns.get(number) else { return Vec::new() };
        let examined = turn.examined();
        let across_turns = examined.first_request.and_then(|first| {
            let before = (0..number)
                .rev()
                .map(|earlier| &self.turns[earlier])
                .find(|turn| turn.examined().converses)?;
            Some((
                first,
                cache_miss(before.node(before.examined().last_request?), turn.node(first))?,
            ))
        });
        let mut found: Vec<_> = across_turns.iter().chain(&examined.found).copied().collect();
        found.sort_by_key(|&(index, _)| index);
        let finding = |(index, mut rule)| {
            if let Rule::CacheMiss { tokens, extra, .. } = &mut rule {
                *extra = self.price_of_miss(turn.node(index), *tokens);
            }
            Finding { place: Place::of(number, turn.node(index)), rule }
        };
        found.into_iter().map(finding).collect()
    }

    /// A session that is at work, waits for nobody, and has not been heard from.
    pub fn silence(&self, now: Time) -> Option<Finding> {
        // A rewound session still knows when it was last heard from, which may be yet to come.
        let since = now.since(self.heard.filter(|&heard| heard <= now).max(self.last())?);
        if self.state != State::Working || since < SILENCE {
            return None;
        }
        let (number, turn) =
            self.turns.iter().enumerate().rfind(|(_, turn)| turn.has_open_nodes())?;
        let open = turn
            .nodes()
            .filter(|node| node.is_open() && !matches!(node.kind(), Kind::Execution | Kind::Wait));
        let newest = open.max_by_key(|node| node.start())?;
        Some(Finding { place: Place::of(number, newest), rule: Rule::Silent { since } })
    }

    /// The list price of a request, less what it would have been with `missed` more tokens read
    /// from the cache.
    fn price_of_miss(&self, request: NodeRef<'_>, missed: u64) -> Option<Cost> {
        let paid = request.usage()?;
        let unwritten = paid.tokens.cache_write.unwrap_or(0).min(missed);
        let tokens = Tokens {
            input: paid.tokens.input.map(|input| input.saturating_sub(missed - unwritten)),
            cache_write: paid.tokens.cache_write.map(|written| written - unwritten),
            cache_read: Some(paid.tokens.cache_read.unwrap_or(0).saturating_add(missed)),
            ..paid.tokens
        };
        let price = |usage| self.prices.cost(&request.entity(), request.start(), usage);
        Some(price(paid)?.minus(price(Usage { tokens, ..paid })?))
    }
}

impl Turn {
    pub(super) fn examined(&self) -> &Examined {
        self.memo::<super::Memo>().findings.get_or_init(|| {
            let mut examined = conversations(self);
            examined.found.extend(self.loops().iter().map(|found| {
                (
                    found.call,
                    Rule::Loop { rounds: found.rounds, calls_per_round: found.calls_per_round },
                )
            }));
            examined.found.extend(failures(self).chain(retries(self)));
            examined.found.retain(|&(index, _)| !self.node(index).is_copy());
            Box::new(examined)
        })
    }
}

fn failures(turn: &Turn) -> impl Iterator<Item = (usize, Rule)> {
    let mut by_tool: BTreeMap<(usize, &str), Vec<NodeRef<'_>>> = BTreeMap::new();
    for (agent, call) in turn.nodes_by_agent().filter(|(_, node)| node.is_innermost_call()) {
        by_tool.entry((agent.index, call.get().name())).or_default().push(call);
    }
    let mut found = Vec::new();
    for streak in
        by_tool.values().flat_map(|calls| calls.split(|call| call.status() != Status::Failed))
    {
        // Calls of one reply fail together, and the model has had no chance to learn from that.
        let replies = streak.chunk_by(|call, next| call.step().index == next.step().index).count();
        if replies >= FEWEST_FAILURES && !is_within_loop(turn, streak) {
            found.push((streak[0].index, Rule::Failures { count: streak.len() }));
        }
    }
    found.into_iter()
}

/// A loop that covers most of a streak says the same, and more.
fn is_within_loop(turn: &Turn, streak: &[NodeRef<'_>]) -> bool {
    let middle = streak[streak.len() / 2].index;
    let begun = turn.loops().partition_point(|found| found.call <= middle);
    turn.loops()[..begun].last().is_some_and(|found| middle <= found.latest)
}

fn retries(turn: &Turn) -> Option<(usize, Rule)> {
    let count = Some(turn.totals().llm_errors).filter(|&count| count > 0)?;
    let requests = turn.nodes().filter(|node| node.kind() == Kind::Request);
    let failed = requests.clone().find(|request| request.status() == Status::Failed);
    let first = failed.or_else(|| {
        requests.clone().find(|node| node.entity().facts().iter().any(|f| f.retries() > 0))
    })?;
    Some((first.index, Rule::Retries { count, lost: turn.time_split(turn.last())[Phase::Retries] }))
}

/// One agent's conversation since its latest request.
#[derive(Default)]
struct Conversation<'a> {
    request: Option<NodeRef<'a>>,
    calls: Vec<NodeRef<'a>>,
}

/// Compares each request with the one before it in the same agent's conversation.
fn conversations(turn: &Turn) -> Examined {
    let mut examined = Examined::default();
    let mut by_agent: BTreeMap<usize, Conversation<'_>> = BTreeMap::new();
    for (agent, node) in turn.nodes_by_agent() {
        let conversation = by_agent.entry(agent.index).or_default();
        let request = prompt_size(node).map(|_| node);
        if node.is_innermost_call() {
            conversation.calls.push(node);
        } else if request.is_some() || node.is_compaction() {
            if let Some((before, request)) = conversation.request.zip(request) {
                examined
                    .found
                    .extend(cache_miss(before, request).map(|rule| (request.index, rule)));
                examined.found.extend(swell(before, &conversation.calls, request));
            }
            *conversation = Conversation { request, calls: Vec::new() };
            if agent.index == 0 {
                examined.last_request = request.map(|request| request.index);
                if !std::mem::replace(&mut examined.converses, true) {
                    examined.first_request = examined.last_request;
                }
            }
        }
    }
    examined
}

fn cache_miss(before: NodeRef<'_>, request: NodeRef<'_>) -> Option<Rule> {
    let (then, now) = (before.usage()?.tokens, request.usage()?.tokens);
    // Another model has another cache, and a shorter prompt is another conversation.
    if before.name() != request.name() || now.prompt() < then.prompt() || request.is_copy() {
        return None;
    }
    let cached = then.cache_read.unwrap_or(0).saturating_add(then.cache_write.unwrap_or(0));
    let tokens = cached.saturating_sub(now.cache_read?);
    let pause = request.start().since(before.end().unwrap_or(before.start()));
    (tokens >= SMALLEST_CACHE_MISS.max(cached / 2)).then_some(Rule::CacheMiss {
        tokens,
        extra: None,
        pause,
    })
}

fn swell(
    before: NodeRef<'_>,
    calls: &[NodeRef<'_>],
    request: NodeRef<'_>,
) -> Option<(usize, Rule)> {
    let growth = prompt_size(request)?.checked_sub(before.usage()?.tokens.total()?)?;
    let size = |call: &NodeRef<'_>| {
        let pieces = call.content(Field::Output).map_or(&[][..], |(_, pieces)| pieces);
        pieces
            .iter()
            .filter_map(|piece| piece.size())
            .map(|size| u64::from(size.get()))
            .sum::<u64>()
    };
    let largest = calls.iter().max_by_key(|call| size(call))?;
    let all: u64 = calls.iter().map(size).sum();
    // A token is at least a byte, so results smaller than the growth did not cause it.
    let tokens = match all {
        0 if calls.len() == 1
            && largest.content(Field::Output).is_none_or(|(_, p)| p[0].is_withheld()) =>
        {
            growth
        }
        _ if all >= growth.max(1) => (growth as f64 * size(largest) as f64 / all as f64) as u64,
        _ => 0,
    };
    (tokens >= SMALLEST_SWELL && before.name() == request.name())
        .then_some((largest.index, Rule::Swell { tokens }))
}

impl Rule {
    pub fn name(&self) -> &'static str {
        match self {
            Rule::Loop { .. } => "loop",
            Rule::Failures { .. } => "failures",
            Rule::Retries { .. } => "retries",
            Rule::CacheMiss { .. } => "cache miss",
            Rule::Swell { .. } => "large result",
            Rule::Silent { .. } => "silent",
        }
    }
}
