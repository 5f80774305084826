//! An immutable view of one session, cheap to share and to keep.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};

use crate::fact::{
    About, Activity, Channel, Channels, Cost, Counted, Field, Key, Kind, Report, SessionGap, Time,
    Tokens,
};
use crate::tree::Rollup;
use crate::tree::{NodeRef, Prices, Totals, Turn};

#[derive(Clone, Debug)]
pub struct Session {
    /// Every key that it has been addressed by. A session gains keys when it turns out to be the
    /// same as another.
    pub keys: OrdSet<Key>,
    pub about: Arc<About>,
    pub turns: Vector<Arc<Turn>>,
    pub totals: Totals,
    pub state: State,
    pub channels: Channels,
    pub reports: OrdMap<Key, Report>,
    pub gaps: OrdSet<SessionGap>,
    /// The latest event, or the latest arrival if that is later.
    pub heard: Option<Time>,
    pub(crate) rollup: Rollup,
    pub(crate) dropped: Vec<Arc<Dropped>>,
    pub(crate) has_facts: bool,
    pub(crate) rewinds: OrdMap<Key, (Time, Time)>,
    pub(crate) numbering: super::numbering::Numbering,
    pub(crate) prices: Prices,
}

/// What is kept of a tree that was dropped to save memory.
#[derive(Debug)]
pub(crate) struct Dropped {
    pub rollup: Rollup,
    start: Option<Time>,
    title: Option<String>,
    pub unpriced_models: Vec<String>,
}

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Waiting,
    Working,
    Idle,
    Ended,
}

impl Session {
    pub fn key(&self) -> Key {
        *self.keys.get_min().expect("a session has a key")
    }

    /// The producer's id for it, or one made from its key.
    pub fn id(&self) -> String {
        self.about
            .id
            .get()
            .map_or_else(|| format!("{:?}", self.key())[1..].to_owned(), str::to_owned)
    }

    /// Whether a person or a model did anything in it. A tree of plain spans is shown, but is not a
    /// conversation.
    pub fn is_conversation(&self) -> bool {
        let Totals { user_prompts, llm_requests, llm_errors, tool_calls, tokens, .. } = self.totals;
        user_prompts > 0
            || llm_requests > 0
            || llm_errors > 0
            || tool_calls > 0
            || tokens.total() > Some(0)
            || self.rollup.copied > 0
            || self.about.eval.is_some()
    }

    pub(crate) fn is_worth_showing(&self) -> bool {
        self.rollup.substantial > 0 || self.is_conversation()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = NodeRef<'_>> {
        self.turns.iter().flat_map(|turn| turn.nodes())
    }

    pub fn start(&self) -> Option<Time> {
        let own = self
            .turns
            .front()
            .map(|turn| turn.start())
            .or_else(|| self.about.eval.as_ref()?.attempt.started);
        self.dropped.iter().filter_map(|dropped| dropped.start).chain(own).min()
    }

    /// Whether turns that its totals count were dropped from memory.
    pub fn is_shrunk(&self) -> bool {
        !self.dropped.is_empty()
    }

    /// Whether facts have come since it was shrunk. They may repeat or amend what was dropped.
    pub fn has_grown_since_shrinking(&self) -> bool {
        self.is_shrunk() && self.has_facts
    }

    pub(crate) fn as_dropped(&self) -> Dropped {
        Dropped {
            rollup: Rollup { open: 0, pending: 0, closable_gaps: 0, ..self.rollup },
            start: self.start(),
            title: self.title().map(str::to_owned),
            unpriced_models: self.unpriced_models().into_iter().map(str::to_owned).collect(),
        }
    }

    /// The models whose missing price makes the cost a lower bound.
    pub fn unpriced_models(&self) -> Vec<&str> {
        let turns =
            self.turns.iter().filter(|turn| self.totals.unpriced > 0 && turn.totals().unpriced > 0);
        let unpriced =
            turns.flat_map(|turn| turn.root().spenders()).filter(|(_, spent)| spent.unpriced > 0);
        let earlier =
            self.dropped.iter().flat_map(|dropped| &dropped.unpriced_models).map(String::as_str);
        let names: std::collections::BTreeSet<_> =
            unpriced.filter_map(|(node, _)| node.get().entity().model()).chain(earlier).collect();
        names.into_iter().collect()
    }

    /// The time of its latest event.
    pub fn last(&self) -> Option<Time> {
        self.rollup.last
    }

    pub fn has_open_nodes(&self) -> bool {
        self.rollup.open > 0
    }

    /// Whether the conversation was later rewound to before this turn. What the turn cost still
    /// counts.
    pub fn is_abandoned(&self, turn: usize) -> bool {
        let began = self.turns[turn].root().entity().facts().iter().find_map(|fact| fact.start());
        self.rewinds
            .values()
            .any(|(from, to)| began.is_some_and(|began| (from..to).contains(&&began)))
    }

    /// In how many fields something is missing that a switch could reveal.
    pub fn closable_gaps(&self) -> u32 {
        self.rollup.closable_gaps.count_ones()
    }

    /// Its own title, or else the start of its first prompt.
    pub fn title(&self) -> Option<&str> {
        let prompts =
            || self.turns.iter().map(|turn| turn.root().get()).find(|root| root.is_user_prompt());
        let earlier = self.dropped.iter().find_map(|dropped| dropped.title.as_deref());
        self.about.title.get().or(earlier).or_else(|| prompts()?.preview(Field::Prompt))
    }

    /// The prompts that wait for an answer now, newest first.
    pub fn pending_prompts(&self) -> impl Iterator<Item = NodeRef<'_>> {
        let turns = self.turns.iter().rev().filter(|turn| turn.has_pending_prompts());
        turns
            .flat_map(|turn| turn.nodes().rev())
            .filter(|n| n.is_pending_prompt())
            .take(self.rollup.pending as usize)
    }

    /// The main agent's latest request that has a token count. Its whole prompt is the context in
    /// use.
    pub fn latest_request(&self) -> Option<NodeRef<'_>> {
        self.turns.iter().rev().filter(|turn| turn.totals().tokens.prompt().is_some()).find_map(
            |turn| {
                turn.nodes().rev().find(|node| {
                    node.kind() == Kind::Request
                        && !node.is_side_call()
                        && node.usage().is_some_and(|usage| usage.tokens.prompt() > Some(0))
                        && node.ancestors().all(|ancestor| ancestor.kind() != Kind::Subagent)
                })
            },
        )
    }

    /// What each channel's own reports add up to.
    pub fn reported(&self) -> impl Iterator<Item = (Channel, Totals)> {
        let mut sums = [None::<Totals>; Channel::ALL.len()];
        for report in self.reports.values() {
            let sum = sums[report.channel as usize].get_or_insert_default();
            sum.tokens = sum.tokens + report.usage.tokens;
            sum.cost = Cost::sum(sum.cost, report.usage.own_cost());
            sum.llm_requests = sum.llm_requests.saturating_add(report.llm_requests.unwrap_or(0));
            sum.counted.set(
                Counted::REQUESTS,
                sum.counted.contains(Counted::REQUESTS) || report.llm_requests.is_some(),
            );
        }
        Channel::ALL.into_iter().zip(sums).filter_map(|(channel, sum)| Some((channel, sum?)))
    }

    /// Sets the totals and the state from the turns and the reports.
    pub(crate) fn summed_up(mut self, activity: Option<&Activity>, ended: bool) -> Session {
        let mut totals = self.rollup.totals;
        for (channel, reported) in self.reported() {
            if channel == Channel::Metrics && totals.tokens.total().is_some() {
                continue;
            }
            let covers_all = reported.tokens.total() >= totals.tokens.total();
            let has_more = reported.tokens.total() > totals.tokens.total();
            // The prompt's buckets are taken together: a source without cache counts has them
            // inside its input.
            let prompt = if reported.tokens.prompt() >= totals.tokens.prompt() {
                reported.tokens
            } else {
                totals.tokens
            };
            totals.tokens =
                Tokens { output: totals.tokens.output.max(reported.tokens.output), ..prompt };
            if reported.cost > totals.cost
                || (reported.cost.is_some() && covers_all && totals.estimated > 0)
            {
                (totals.cost, totals.unpriced, totals.estimated) = (reported.cost, 0, 0);
            } else if has_more && reported.cost.is_none() && totals.estimated > 0 {
                // Tokens that belong to no request have no model to price them by.
                totals.unpriced = totals.unpriced.max(1);
            }
            totals.llm_requests = totals.llm_requests.max(reported.llm_requests);
            totals.counted |= reported.counted;
        }
        self.totals = totals;
        self.state = match activity {
            _ if self.rollup.pending > 0 => State::Waiting,
            Some(Activity::Waiting { .. }) => State::Waiting,
            Some(Activity::Busy) => State::Working,
            _ if self.rollup.open > 0 => State::Working,
            _ if ended => State::Ended,
            _ => State::Idle,
        };
        self
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Waiting => "waiting",
            State::Working => "working",
            State::Idle => "idle",
            State::Ended => "ended",
        }
    }
}
