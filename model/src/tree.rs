//! A derived turn: its nodes in the order in which they are drawn.

use std::ops::{AddAssign, Deref};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::insight::Memo;
use crate::{
    Channel, Channels, Content, Cost, Entity, Event, Field, Flags, Key, Kind, Outcome, Time,
    Totals, Usage,
};

/// An interaction and everything under it, parents before children and siblings in order of time.
#[derive(Debug)]
pub struct Turn {
    nodes: Box<[Node]>,
    pub(crate) rollup: Rollup,
    pub(crate) events: OnceLock<Box<[Event]>>,
    pub(crate) memo: Memo,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub entity: Arc<Entity>,
    pub kind: Kind,
    pub status: Status,
    pub flags: Flags,
    pub start: Time,
    /// None while it is open.
    pub end: Option<Time>,
    pub depth: u32,
    /// The list price, where the producer gave none.
    pub(crate) estimate: Option<Cost>,
    /// The root is its own parent.
    pub(crate) parent: u32,
    pub(crate) descendants: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Running,
    /// A pending prompt, or the call that it holds up.
    Waiting,
    Completed,
    Failed,
    Rejected,
    Unfinished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptKind {
    Permission,
    Question,
    SignIn,
}

/// A node together with its turn, which gives the way to its relatives.
#[derive(Clone, Copy, Debug)]
pub struct NodeRef<'a> {
    pub turn: &'a Turn,
    pub index: usize,
}

/// What a session needs to know about a run of turns without looking inside them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rollup {
    pub totals: Totals,
    pub open: u64,
    pub pending: u64,
    /// Turns that are more than a slash command.
    pub substantial: u64,
    pub inherited: u64,
    /// A bit for each field in which a switch could reveal something.
    pub closable_gaps: u16,
    pub last: Option<Time>,
    pub channels: Channels,
}

impl Turn {
    /// `nodes` must be in drawing order with `parent` set. The rest of the shape is filled in here.
    pub(crate) fn new(mut nodes: Vec<Node>) -> Turn {
        nodes.iter_mut().for_each(|node| (node.depth, node.descendants) = (0, 0));
        for index in 1..nodes.len() {
            nodes[index].depth = nodes[nodes[index].parent as usize].depth + 1;
        }
        for index in (1..nodes.len()).rev() {
            let (parent, size) = (nodes[index].parent as usize, nodes[index].descendants + 1);
            nodes[parent].descendants += size;
        }
        let mut turn = Turn {
            nodes: nodes.into(),
            rollup: Rollup::default(),
            events: OnceLock::new(),
            memo: Memo::default(),
        };
        let root = turn.root();
        let mut rollup = Rollup { totals: root.totals(), ..Rollup::default() };
        rollup.substantial = u64::from(
            root.descendants > 0 || !root.flags.intersects(Flags::COMMAND | Flags::BOOKKEEPING),
        );
        rollup.inherited = u64::from(root.flags.contains(Flags::INHERITED));
        for node in turn.nodes() {
            rollup.open += u64::from(node.is_open());
            rollup.pending += u64::from(node.is_pending_prompt());
            for field in node.expected_fields().filter(|_| !node.is_open()) {
                rollup.closable_gaps |=
                    u16::from(node.gap(field).is_some_and(|gap| !gap.fix.is_empty()))
                        << field as u16;
            }
            rollup.last = rollup.last.max(node.end.max(Some(node.start)));
            rollup.channels = rollup.channels | node.entity.channels();
        }
        turn.rollup = rollup;
        turn
    }

    pub fn root(&self) -> NodeRef<'_> {
        self.node(0)
    }

    pub fn node(&self, index: usize) -> NodeRef<'_> {
        NodeRef { turn: self, index }
    }

    pub fn nodes(
        &self,
    ) -> impl DoubleEndedIterator<Item = NodeRef<'_>> + ExactSizeIterator + Clone {
        self.root().subtree()
    }

    /// Each node with the nearest subagent above it, or else the root.
    pub fn nodes_by_agent(&self) -> impl Iterator<Item = (NodeRef<'_>, NodeRef<'_>)> {
        let mut subagents: Vec<NodeRef<'_>> = Vec::new();
        self.nodes().map(move |node| {
            while subagents.pop_if(|agent| agent.after() <= node.index).is_some() {}
            let agent = subagents.last().copied().unwrap_or(self.root());
            subagents.extend((node.kind == Kind::Subagent).then_some(node));
            (agent, node)
        })
    }

    pub fn find(&self, key: Key) -> Option<NodeRef<'_>> {
        self.nodes().find(|node| node.entity.keys().any(|own| own == key))
    }

    pub fn totals(&self) -> &Totals {
        &self.rollup.totals
    }

    pub fn start(&self) -> Time {
        self.nodes[0].start
    }

    /// The latest moment that any of its nodes reaches. Background work can outlast the turn
    /// itself.
    pub fn last(&self) -> Time {
        self.rollup.last.unwrap_or(self.start())
    }

    pub fn has_open_nodes(&self) -> bool {
        self.rollup.open > 0
    }

    pub fn has_pending_prompts(&self) -> bool {
        self.rollup.pending > 0
    }
}

impl Node {
    pub fn key(&self) -> Key {
        self.entity.key()
    }

    pub fn name(&self) -> &str {
        self.entity.name()
    }

    pub fn is_open(&self) -> bool {
        self.end.is_none()
    }

    /// Up to `now` for an open node, and unknown for one whose end was never seen.
    pub fn duration(&self, now: Time) -> Option<Duration> {
        let has_only_an_end =
            self.flags.contains(Flags::START_ESTIMATED) && self.end == Some(self.start);
        (!self.flags.contains(Flags::UNTIMED) && !has_only_an_end)
            .then(|| self.end.unwrap_or(now).since(self.start))
    }

    pub fn usage(&self) -> Option<Usage> {
        self.entity.usage().filter(|_| !self.flags.contains(Flags::REWOUND))
    }

    /// The tokens and cost of this node alone. The cost is the producer's figure, or else the list
    /// price.
    pub fn spent(&self) -> Totals {
        let Some(usage) = self.usage() else { return Totals::default() };
        let cost = usage.own_cost().or(self.estimate);
        Totals {
            tokens: usage.tokens,
            cost,
            estimated: u64::from(self.estimate.is_some()),
            unpriced: u64::from(cost.is_none() && usage.tokens.total() > Some(0)),
            ..Totals::default()
        }
    }

    /// A field's pieces, and the channel that they came from.
    pub fn content(&self, field: Field) -> Option<(Channel, &[Content])> {
        self.entity
            .content(field)
            .filter(|_| !(self.flags.contains(Flags::REWOUND) && field.is_result()))
    }

    /// The start of a field's text, if any channel has text for it.
    pub fn preview(&self, field: Field) -> Option<&str> {
        self.content(field)?
            .1
            .iter()
            .map(|piece| &*piece.preview)
            .find(|text| !text.trim().is_empty())
    }

    /// Whether a person asked this, as opposed to a command, a report or a subagent's task.
    pub fn is_user_prompt(&self) -> bool {
        matches!(self.kind, Kind::Turn | Kind::Prompt)
            && !self.flags.intersects(Flags::COMMAND | Flags::INJECTED | Flags::INHERITED)
            && self.entity.content(Field::Prompt).is_some()
    }

    pub fn human_prompt(&self) -> Option<PromptKind> {
        (self.kind == Kind::Wait && self.flags.contains(Flags::ASKED)).then_some(match self.flags {
            flags if flags.contains(Flags::SIGN_IN) => PromptKind::SignIn,
            flags if flags.contains(Flags::QUESTION) => PromptKind::Question,
            _ => PromptKind::Permission,
        })
    }

    pub fn is_pending_prompt(&self) -> bool {
        self.kind == Kind::Wait && self.status == Status::Waiting
    }

    /// For a human prompt: `approved`, `answered`, `denied`, `pending` or `unanswered`.
    pub fn answer(&self) -> &'static str {
        match self.status {
            Status::Completed if self.flags.contains(Flags::QUESTION) => "answered",
            Status::Completed => "approved",
            Status::Rejected | Status::Failed => "denied",
            Status::Running | Status::Waiting => "pending",
            Status::Unfinished => "unanswered",
        }
    }

    /// Whether this is where something went wrong, as opposed to a part or a parent of that.
    pub fn is_problem(&self) -> bool {
        match self.kind {
            Kind::Wait | Kind::Execution | Kind::Prompt => false,
            Kind::Tool | Kind::Request => {
                matches!(self.status, Status::Failed | Status::Rejected | Status::Unfinished)
            }
            Kind::Turn | Kind::Subagent | Kind::Other => {
                self.status == Status::Failed && !self.flags.contains(Flags::ECHO)
            }
        }
    }
}

impl<'a> NodeRef<'a> {
    /// The node, borrowed for as long as its turn.
    pub fn get(self) -> &'a Node {
        &self.turn.nodes[self.index]
    }

    pub fn parent(self) -> Option<NodeRef<'a>> {
        (self.index > 0).then(|| self.turn.node(self.parent as usize))
    }

    /// From the parent up to the root.
    pub fn ancestors(self) -> impl Iterator<Item = NodeRef<'a>> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub fn children(self) -> impl Iterator<Item = NodeRef<'a>> {
        let within = move |index: usize| (index < self.after()).then(|| self.turn.node(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.after()))
    }

    pub fn has_children(self) -> bool {
        self.descendants > 0
    }

    /// The index that follows this node's last descendant.
    pub fn after(self) -> usize {
        self.index + 1 + self.descendants as usize
    }

    /// This node and its descendants.
    pub fn subtree(
        self,
    ) -> impl DoubleEndedIterator<Item = NodeRef<'a>> + ExactSizeIterator + Clone {
        (self.index..self.after()).map(move |index| self.turn.node(index))
    }

    /// The call that a wait or an execution belongs to.
    pub fn call(self) -> Option<NodeRef<'a>> {
        self.parent().filter(|parent| parent.kind == Kind::Tool)
    }

    /// The nearest subagent above this node, or else the root.
    pub fn agent(self) -> NodeRef<'a> {
        self.ancestors().find(|above| above.kind == Kind::Subagent).unwrap_or(self.turn.root())
    }

    /// Whether this is a call that does its own work, unlike a script that makes other calls.
    pub fn is_innermost_call(self) -> bool {
        self.kind == Kind::Tool && self.children().all(|child| child.kind != Kind::Tool)
    }

    /// The request that asked for this call, or failing that the outermost call around it.
    pub fn step(self) -> NodeRef<'a> {
        let outermost =
            self.ancestors().take_while(|above| above.kind == Kind::Tool).last().unwrap_or(self);
        outermost.parent().filter(|parent| parent.kind == Kind::Request).unwrap_or(outermost)
    }

    /// The nodes in this subtree whose usage counts, last first, each with what it
    /// [spent](Node::spent).
    pub fn spenders(self) -> impl Iterator<Item = (NodeRef<'a>, Totals)> {
        let mut next_with_usage = usize::MAX;
        self.subtree().rev().filter_map(move |node| {
            // An agent or wrapper span repeats its children's usage, so it counts only when they
            // have none.
            let repeats = node.kind != Kind::Request && next_with_usage < node.after();
            if repeats || node.flags.contains(Flags::INHERITED) {
                return None;
            }
            let spent = Some(node.spent())
                .filter(|spent| spent.tokens.total().is_some() || spent.cost.is_some())?;
            next_with_usage = node.index;
            Some((node, spent))
        })
    }

    /// The sums over this node and its descendants.
    pub fn totals(self) -> Totals {
        let mut totals = Totals::default();
        // Channels mark failed attempts in different ways, as rows or as a count, so the
        // best-informed one is believed.
        let mut errors = [0; Channel::ALL.len()];
        self.spenders().for_each(|(_, spent)| totals += &spent);
        for node in self.subtree() {
            node.entity.facts().iter().for_each(|fact| totals.counted |= fact.dialect.counts);
            if node.flags.contains(Flags::INHERITED) {
                continue;
            }
            totals.user_prompts += u64::from(node.is_user_prompt());
            totals.human_prompts += u64::from(node.human_prompt().is_some());
            totals.subagents += u64::from(node.kind == Kind::Subagent);
            totals.tool_calls += u64::from(node.kind == Kind::Tool);
            totals.failed_calls +=
                u64::from(node.kind == Kind::Tool && node.status == Status::Failed);
            if node.kind == Kind::Request && !node.flags.contains(Flags::REWOUND) {
                totals.llm_requests += u64::from(node.status == Status::Completed);
                for fact in node.entity.facts() {
                    let failed =
                        fact.outcome == Some(Outcome::Failed) && node.status == Status::Failed;
                    errors[fact.channel() as usize] += u64::from(fact.retries) + u64::from(failed);
                }
            }
        }
        totals.llm_errors = errors.into_iter().max().unwrap_or(0);
        totals
    }
}

impl Deref for NodeRef<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.get()
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Running => "running",
            Status::Waiting => "waiting",
            Status::Completed => "completed",
            Status::Failed => "failed",
            Status::Rejected => "rejected",
            Status::Unfinished => "unfinished",
        }
    }
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Status {
        match outcome {
            Outcome::Completed => Status::Completed,
            Outcome::Failed => Status::Failed,
            Outcome::Unfinished => Status::Unfinished,
            Outcome::Rejected => Status::Rejected,
        }
    }
}

impl PromptKind {
    pub fn name(self) -> &'static str {
        match self {
            PromptKind::Permission => "permission",
            PromptKind::Question => "question",
            PromptKind::SignIn => "sign_in",
        }
    }
}

impl AddAssign<&Rollup> for Rollup {
    fn add_assign(&mut self, other: &Rollup) {
        self.totals += &other.totals;
        self.open += other.open;
        self.pending += other.pending;
        self.substantial += other.substantial;
        self.inherited += other.inherited;
        self.closable_gaps |= other.closable_gaps;
        self.last = self.last.max(other.last);
        self.channels = self.channels | other.channels;
    }
}
