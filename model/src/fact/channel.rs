//! The channels that facts arrive on, and how far each is trusted.

use bitflags::bitflags;

use serde::{Deserialize, Serialize};

use super::content::{Field, Remedy};
use super::statics::{Static, Statics};

/// Where a fact came from, best content first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    Transcript,
    /// An eval framework's results folder.
    Results,
    Stream,
    Hooks,
    Status,
    Spans,
    /// The model messages inside spans or logs. They name calls that may have spans of their own.
    Messages,
    Logs,
    Metrics,
}

/// How a producer's channel was read. Each reader declares its own as a `static`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dialect {
    /// Shown as a node's provenance, with the convention's version where that matters.
    pub name: &'static str,
    pub channel: Channel,
    /// What this channel marks, so that seeing none means zero and not unknown.
    pub counts: Counted,
    /// The channels that belong beside this one, and the gap to report when a session has nothing
    /// from them.
    pub expects: &'static [(Channel, Field, &'static Remedy)],
}

bitflags! {
    /// What a channel marks. The bits are stored in OTLP exports.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    pub struct Counted: u8 {
        const REQUESTS = 1;
        const ERRORS = 1 << 1;
        const TOOL_CALLS = 1 << 2;
        const SUBAGENTS = 1 << 3;
        /// Its calls have the ids by which other channels know them.
        const CALL_IDS = 1 << 4;
    }
}

impl Static for Dialect {
    fn statics() -> &'static Statics<Dialect> {
        static DIALECTS: Statics<Dialect> = Statics::new();
        &DIALECTS
    }
}

impl Dialect {
    /// Which of two to name for a node that both have read. One that marks nothing only held the
    /// node's place. Between equals any will do, so long as it is always the same one.
    pub(crate) fn or_better(&'static self, other: &'static Dialect) -> &'static Dialect {
        std::cmp::min_by_key(self, other, |dialect| (dialect.counts.is_empty(), *dialect))
    }

    /// A stream with neither times nor ids cannot be joined to another channel, so it serves only
    /// until there is one.
    pub(crate) fn is_provisional(&self) -> bool {
        self.channel == Channel::Stream && !self.counts.contains(Counted::CALL_IDS)
    }
}

impl Channel {
    pub const ALL: [Channel; 9] = {
        use Channel::*;
        [Transcript, Results, Stream, Hooks, Status, Spans, Messages, Logs, Metrics]
    };

    pub fn name(self) -> &'static str {
        match self {
            Channel::Transcript => "transcript",
            Channel::Results => "results",
            Channel::Stream => "stream",
            Channel::Hooks => "hooks",
            Channel::Status => "status",
            Channel::Spans => "spans",
            Channel::Messages => "messages",
            Channel::Logs => "logs",
            Channel::Metrics => "metrics",
        }
    }

    /// Lower is better at measuring: times, tokens and cost.
    pub(crate) fn measuring_rank(self) -> u8 {
        match self {
            Channel::Spans => 0,
            Channel::Status => 1,
            Channel::Hooks => 2,
            Channel::Logs => 3,
            other => 4 + other as u8,
        }
    }
}

/// A set of channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Channels(u16);

impl Channels {
    pub fn contains(self, channel: Channel) -> bool {
        self.overlaps(channel.into())
    }

    pub fn overlaps(self, other: Channels) -> bool {
        self.0 & other.0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Channel> {
        Channel::ALL.into_iter().filter(move |channel| self.contains(*channel))
    }
}

impl From<Channel> for Channels {
    fn from(channel: Channel) -> Channels {
        Channels(1 << channel as u16)
    }
}

impl std::ops::BitOr for Channels {
    type Output = Channels;

    fn bitor(self, other: Channels) -> Channels {
        Channels(self.0 | other.0)
    }
}
