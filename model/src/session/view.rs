//! An immutable view of one session, cheap to share and to keep.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};

use serde::{Deserialize, Serialize};

use super::numbering::Numbering;
use crate::derive::Liveness;
use crate::fact::{
    About, Activity, Author, Channels, Fact, Field, Key, Kind, Report, SessionGap, Time,
};
use crate::tree::{Latest, NodeRef, Prices, Rollup, Status, Totals, Turn, Unpriced};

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
    pub(crate) rewinds: OrdMap<Key, Branches>,
    pub(crate) numbering: Numbering,
    /// When the exports were lost that make its totals lower bounds.
    pub(crate) holes: Vec<Range<Time>>,
    pub(crate) prices: Prices,
}

/// What is kept of the oldest turns of a session that passed the cap on memory by itself.
#[derive(Debug)]
pub(crate) struct Dropped {
    pub rollup: Rollup,
    /// When the next turn began.
    pub until: Time,
    start: Option<Time>,
    title: Option<String>,
    last_turn: Option<Status>,
    pub unpriced_models: Vec<Unpriced>,
}

/// When the first and the last turn began that went on from one point of the conversation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Branches {
    pub first: Time,
    pub last: Time,
}

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
        match self.about.id.get() {
            Some(id) => id.to_owned(),
            // A key's first digit is only its role.
            None => format!("{:?}", self.key())[1..].to_owned(),
        }
    }

    /// Whether a person or a model did anything in it. A tree of plain spans is shown, but is not a
    /// conversation.
    pub fn is_conversation(&self) -> bool {
        self.rollup.acts > 0
            || self.totals.user_prompts > 0
            || self.totals.llm_requests > 0
            || self.totals.tokens.total() > Some(0)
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
        let own = match self.turns.front() {
            Some(turn) => Some(turn.start()),
            None => self.about.eval.as_ref().and_then(|eval| eval.attempt.started),
        };
        self.dropped.iter().filter_map(|dropped| dropped.start).chain(own).min()
    }

    /// Whether turns that its totals count were dropped from memory.
    pub fn has_dropped_turns(&self) -> bool {
        self.dropped_until().is_some()
    }

    /// When the first turn began that is still in memory, if any was dropped.
    pub fn dropped_until(&self) -> Option<Time> {
        self.dropped.last().map(|dropped| dropped.until)
    }

    pub(crate) fn as_dropped(&self, rollup: Rollup, until: Time) -> Dropped {
        Dropped {
            rollup: Rollup { open: 0, continued: 0, effects: 0, closable_gaps: 0, ..rollup },
            until,
            start: self.start(),
            title: self.title().map(str::to_owned),
            last_turn: self.last_turn(),
            unpriced_models: self.unpriced_models(),
        }
    }

    /// The models whose missing price makes the cost a lower bound.
    pub fn unpriced_models(&self) -> Vec<Unpriced> {
        let mut names = BTreeSet::new();
        for dropped in &self.dropped {
            names.extend(dropped.unpriced_models.iter().cloned());
        }
        if self.totals.unpriced > 0 {
            for turn in self.turns.iter().filter(|turn| turn.totals().unpriced > 0) {
                for (node, spent) in turn.on_loan().root().spenders() {
                    if spent.unpriced > 0 {
                        names.extend(self.prices.lack(node.get().entity(), node.start()));
                    }
                }
            }
        }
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
        let root = self.turns[turn].root().get();
        if root.provenance().is_abandoned {
            return true;
        }
        let Some(began) = root.entity().facts().iter().find_map(Fact::start) else { return false };
        self.rewinds.values().any(|branches| (branches.first..branches.last).contains(&began))
    }

    /// How the latest turn went that was more than a slash command. It is [`Status::Running`] while
    /// it waits too, and a refused one is [`Status::Unfinished`].
    pub fn last_turn(&self) -> Option<Status> {
        let is_conversation = |turn: &&Arc<Turn>| {
            let has_work = turn.rollup.acts > 0 || turn.is_continued();
            (has_work || turn.root().is_user_prompt()) && !turn.is_bare_command()
        };
        let Some(turn) = self.turns.iter().rfind(is_conversation) else {
            return self.dropped.iter().rev().find_map(|dropped| dropped.last_turn);
        };
        Some(match turn.root().status() {
            Status::Waiting => Status::Running,
            Status::Rejected => Status::Unfinished,
            status => status,
        })
    }

    /// Whether it stands still after a turn that failed.
    pub fn has_failed(&self) -> bool {
        self.state.is_still() && self.last_turn() == Some(Status::Failed)
    }

    /// In how many fields something is missing that a switch could reveal.
    pub fn closable_gaps(&self) -> u32 {
        self.rollup.closable_gaps.count_ones()
    }

    /// Its own title, or else the start of the first prompt or command that it worked on.
    pub fn title(&self) -> Option<&str> {
        let earlier = self.dropped.iter().find_map(|dropped| dropped.title.as_deref());
        if let Some(title) = self.about.title.get().or(earlier) {
            return Some(title);
        }
        let is_asked_for = |turn: &&Arc<Turn>| {
            let root = turn.root();
            let is_own_command = root.author() == Some(Author::Command) && !root.is_copy();
            root.is_user_prompt() || (is_own_command && !turn.is_bare_command())
        };
        self.turns.iter().find(is_asked_for)?.root().get().preview(Field::Prompt)
    }

    /// The prompts that wait for an answer now, newest first.
    pub fn pending_prompts(&self) -> impl Iterator<Item = NodeRef<'_>> {
        let turns = self.turns.iter().rev().filter(|turn| turn.has_pending_prompts());
        turns
            .flat_map(|turn| turn.nodes().rev())
            .filter(|node| node.is_pending_prompt())
            .take(self.rollup.pending as usize)
    }

    /// The main agent's latest request that has a token count. Its whole prompt is the context in
    /// use.
    pub fn latest_request(&self) -> Option<NodeRef<'_>> {
        let is_main_request = |node: &NodeRef<'_>| {
            node.context_size().is_some()
                && node.ancestors().all(|ancestor| ancestor.kind() != Kind::Subagent)
        };
        let turns = self.turns.iter().rev();
        let mut counted = turns.filter(|turn| turn.rollup.fullness.latest != Latest::Nothing);
        counted.find_map(|turn| turn.nodes().rfind(is_main_request))
    }
}

impl State {
    /// As far as it can be told without the turns.
    pub(crate) fn of_process(liveness: &Liveness) -> State {
        match liveness.activity {
            Some(Activity::Waiting { .. }) => State::Waiting,
            Some(Activity::Busy) => State::Working,
            Some(Activity::Unknown | Activity::Idle | Activity::Dialog | Activity::Gone) | None => {
                if liveness.ended {
                    State::Ended
                } else {
                    State::Idle
                }
            }
        }
    }

    /// Whether it neither works nor waits.
    pub fn is_still(self) -> bool {
        matches!(self, State::Idle | State::Ended)
    }

    pub fn name(self) -> &'static str {
        match self {
            State::Waiting => "waiting",
            State::Working => "working",
            State::Idle => "idle",
            State::Ended => "ended",
        }
    }
}
