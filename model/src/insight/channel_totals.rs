//! Each channel's own totals, side by side, with the reasons why they differ.

use std::collections::BTreeMap;

use crate::fact::{Channel, Counted, Fact, Key, Kind, Outcome, Tokens};
use crate::session::Session;
use crate::tree::{NodeRef, Status, Totals};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelTotals {
    pub channel: Channel,
    /// None where the channel does not mark such things.
    pub requests: Option<u64>,
    pub calls: Option<u64>,
    pub tokens: Tokens,
    pub differences: Vec<Shortfall>,
}

/// Something that other channels have and this one lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub sentence: String,
    pub node: Option<Key>,
}

/// One way in which a channel falls short, in words.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lack {
    noun: &'static str,
    reason: &'static str,
}

struct Occurrences {
    count: u64,
    first: Key,
}

impl Session {
    pub(crate) fn totals_by_channel(&self) -> Vec<ChannelTotals> {
        let mut marked: BTreeMap<Channel, Counted> = BTreeMap::new();
        self.visit_requests_and_calls(|node| {
            for fact in node.entity().facts() {
                *marked.entry(fact.channel()).or_default() |= fact.dialect().counts;
            }
        });
        let mut all: Vec<ChannelTotals> =
            marked.into_iter().map(|(channel, marks)| self.totals_of(channel, marks)).collect();
        for (channel, reported) in self.reported() {
            match all.iter_mut().find(|totals| totals.channel == channel) {
                Some(totals) => totals.tokens = totals.tokens.zip(&reported.tokens, Option::max),
                None => all.push(self.totals_of_reports(channel, &reported)),
            }
        }
        all
    }

    fn visit_requests_and_calls(&self, mut visit: impl FnMut(NodeRef<'_>)) {
        for turn in &self.turns {
            for node in turn.on_loan().nodes() {
                if matches!(node.kind(), Kind::Request | Kind::Tool) && !node.is_copy() {
                    visit(node);
                }
            }
        }
    }

    fn totals_of(&self, channel: Channel, marks: Counted) -> ChannelTotals {
        let mut totals = Totals { counted: marks, ..Totals::default() };
        let mut lacks: BTreeMap<Lack, Occurrences> = BTreeMap::new();
        self.visit_requests_and_calls(|node| {
            let is_call = node.kind() == Kind::Tool;
            let reason = match node.entity().fact_from(channel) {
                Some(fact) => {
                    count(&mut totals, node, fact);
                    why_partial(node, fact)
                }
                None => why_missing(node, marks),
            };
            if let Some(reason) = reason {
                let lack = Lack { noun: if is_call { "call" } else { "request" }, reason };
                lacks.entry(lack).or_insert(Occurrences { count: 0, first: node.key() }).count += 1;
            }
        });

        let mut differences = Vec::new();
        for (Lack { noun, reason }, Occurrences { count, first }) in lacks {
            let plural = if count == 1 { "" } else { "s" };
            let sentence = format!("{}: {count} {noun}{plural} {reason}.", channel.name());
            differences.push(Shortfall { sentence, node: Some(first) });
        }
        ChannelTotals {
            channel,
            requests: totals.known(Counted::REQUESTS),
            calls: totals.known(Counted::TOOL_CALLS),
            tokens: totals.tokens,
            differences,
        }
    }

    /// For a channel that has no nodes, such as metrics.
    fn totals_of_reports(&self, channel: Channel, reported: &Totals) -> ChannelTotals {
        let mut differences = Vec::new();
        if reported.tokens.total() < self.totals.tokens.total() {
            let sentence = format!(
                "{}: lower, since it is sent at intervals and a killed process loses the last.",
                channel.name()
            );
            differences.push(Shortfall { sentence, node: None });
        }
        ChannelTotals {
            channel,
            requests: reported.known(Counted::REQUESTS),
            calls: None,
            tokens: reported.tokens,
            differences,
        }
    }
}

/// Adds what one channel's fact says of a request or a call.
fn count(totals: &mut Totals, node: NodeRef<'_>, fact: &Fact) {
    if let Some(usage) = fact.usage() {
        totals.tokens = totals.tokens + usage.tokens;
    }
    let saw_its_end = fact.outcome() == Some(Outcome::Completed) || fact.end().is_some();
    if node.kind() == Kind::Tool {
        totals.tool_calls += 1;
    } else if node.status() == Status::Completed && saw_its_end {
        totals.llm_requests += 1;
    }
}

fn why_partial(node: NodeRef<'_>, fact: &Fact) -> Option<&'static str> {
    let own = fact.usage()?.tokens.output?;
    let best = node.usage()?.tokens.output?;
    (own < best).then_some("with a partial output count, as when a reply is interrupted")
}

/// None if the channel is not expected to have the node.
fn why_missing(node: NodeRef<'_>, marks: Counted) -> Option<&'static str> {
    let is_call = node.kind() == Kind::Tool;
    let is_expected = if is_call {
        marks.contains(Counted::TOOL_CALLS)
    } else {
        marks.contains(Counted::REQUESTS) && node.usage().is_some()
    };
    if !is_expected || node.is_open() {
        None
    } else if node.is_side_call() {
        Some("missing: side calls, such as titles and compaction, are not written there")
    } else if node.status() == Status::Unfinished {
        Some("missing: the process was killed or interrupted before the end")
    } else if is_call && node.status() != Status::Completed {
        Some("missing: an invalid or refused call may leave no record")
    } else {
        Some("missing: never sent there, or sent while nothing was listening")
    }
}
