//! Each channel's own totals, side by side, with the reasons why they differ.

use std::collections::BTreeMap;

use crate::fact::{Channel, Counted, Key, Kind, Outcome, Tokens};
use crate::session::Session;
use crate::tree::{NodeRef, Status};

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

impl Session {
    pub(crate) fn totals_by_channel(&self) -> Vec<ChannelTotals> {
        let work = || {
            self.nodes()
                .filter(|node| matches!(node.kind(), Kind::Request | Kind::Tool) && !node.is_copy())
        };
        let mut marked: BTreeMap<Channel, Counted> = BTreeMap::new();
        work()
            .flat_map(|node| node.get().entity().facts())
            .for_each(|fact| *marked.entry(fact.channel()).or_default() |= fact.dialect().counts);
        let mut totals: Vec<ChannelTotals> =
            marked.into_iter().map(|(channel, marks)| compare(channel, marks, work())).collect();
        for (channel, reported) in self.reported() {
            match totals.iter_mut().find(|totals| totals.channel == channel) {
                Some(totals) => totals.tokens = totals.tokens.zip(&reported.tokens, Option::max),
                None => {
                    let lags = reported.tokens.total() < self.totals.tokens.total();
                    let sentence = format!(
                        "{}: lower, since it is sent at intervals and a killed process loses the last.",
                        channel.name()
                    );
                    let differences =
                        lags.then_some(Shortfall { sentence, node: None }).into_iter().collect();
                    totals.push(ChannelTotals {
                        channel,
                        requests: reported.known(Counted::REQUESTS),
                        calls: None,
                        tokens: reported.tokens,
                        differences,
                    });
                }
            }
        }
        totals
    }
}

fn compare<'a>(
    channel: Channel,
    marks: Counted,
    work: impl Iterator<Item = NodeRef<'a>> + 'a,
) -> ChannelTotals {
    let (mut requests, mut calls, mut tokens) = (0, 0, Tokens::default());
    let mut lacks: BTreeMap<(&str, &str), (u64, Key)> = BTreeMap::new();
    for node in work {
        let own = node.entity().facts().iter().find(|fact| fact.channel() == channel);
        let used = own.and_then(|fact| fact.usage()).map(|usage| usage.tokens).unwrap_or_default();
        let answered = node.kind() == Kind::Request && node.status() == Status::Completed;
        tokens = tokens + used;
        requests += u64::from(
            answered
                && own.is_some_and(|fact| {
                    fact.outcome() == Some(Outcome::Completed) || fact.end().is_some()
                }),
        );
        calls += u64::from(node.kind() == Kind::Tool && own.is_some());

        let (noun, marked) = if node.kind() == Kind::Tool {
            ("call", Counted::TOOL_CALLS)
        } else {
            ("request", Counted::REQUESTS)
        };
        let counts_less = used.output.is_some()
            && used.output < node.usage().and_then(|usage| usage.tokens.output);
        let reason = match own {
            Some(_) if counts_less => "with a partial output count, as when a reply is interrupted",
            Some(_) => continue,
            None if !marks.contains(marked)
                || node.is_open()
                || (node.kind() == Kind::Request && node.usage().is_none()) =>
            {
                continue;
            }
            None if node.is_side_call() => {
                "missing: side calls, such as titles and compaction, are not written there"
            }
            None if node.status() == Status::Unfinished => {
                "missing: the process was killed or interrupted before the end"
            }
            None if node.kind() == Kind::Tool && node.status() != Status::Completed => {
                "missing: an invalid or refused call may leave no record"
            }
            None => "missing: never sent there, or sent while nothing was listening",
        };
        lacks.entry((noun, reason)).or_insert((0, node.key())).0 += 1;
    }
    let difference = |((noun, reason), (count, node))| {
        let sentence = format!(
            "{}: {count} {noun}{} {reason}.",
            channel.name(),
            if count == 1 { "" } else { "s" }
        );
        Shortfall { sentence, node: Some(node) }
    };
    let known = |count, what| (count > 0 || marks.contains(what)).then_some(count);
    let (requests, calls) = (known(requests, Counted::REQUESTS), known(calls, Counted::TOOL_CALLS));
    ChannelTotals {
        channel,
        requests,
        calls,
        tokens,
        differences: lacks.into_iter().map(difference).collect(),
    }
}
