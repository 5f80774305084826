//! A derived turn: its nodes in the order in which they are drawn, and the ways between them.

use std::any::Any;
use std::collections::BTreeSet;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::fullness::Fullness;
use super::node::{Node, Status};
use super::rollup::Rollup;
use super::shelf::{Bundle, Pin};
use super::totals::Totals;
use crate::fact::{Author, Channel, Key, Kind, Outcome, Precision, Time};

/// An interaction and everything under it, parents before children and siblings in order of time.
#[derive(Debug)]
pub struct Turn {
    nodes: Nodes,
    version: Version,
    pub(crate) rollup: Rollup,
    memo: OnceLock<Box<dyn Any + Send + Sync>>,
}

#[derive(Clone, Debug)]
enum Nodes {
    Held(Box<[Node]>),
    Shelved {
        /// The [notable](Turn::notable_nodes) ones, each after its index.
        kept: Box<[(usize, Node)]>,
        bundle: Arc<Bundle>,
    },
}

/// Two turns with one version are the same in everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(u64);

/// A node together with its turn, which gives the way to its relatives.
#[derive(Clone, Copy, Debug)]
pub struct NodeRef<'a> {
    pub turn: &'a Turn,
    pub index: usize,
}

impl Version {
    fn next() -> Version {
        static VERSIONS: AtomicU64 = AtomicU64::new(0);
        Version(VERSIONS.fetch_add(1, Ordering::Relaxed))
    }
}

impl Turn {
    /// `nodes` must be in drawing order with `parent` set. The rest of the shape is filled in here.
    pub(crate) fn new(mut nodes: Vec<Node>) -> Turn {
        for node in &mut nodes {
            node.depth = 0;
            node.descendants = 0;
        }
        for index in 1..nodes.len() {
            let parent = nodes[index].parent as usize;
            nodes[index].depth = nodes[parent].depth + 1;
        }
        for index in (1..nodes.len()).rev() {
            let parent = nodes[index].parent as usize;
            nodes[parent].descendants += nodes[index].descendants + 1;
        }
        let mut turn = Turn {
            nodes: Nodes::Held(nodes.into()),
            version: Version::next(),
            rollup: Rollup::default(),
            memo: OnceLock::new(),
        };
        turn.rollup = turn.summed_up();
        turn
    }

    fn summed_up(&self) -> Rollup {
        let root = self.root();
        let is_trivial = root.author() == Some(Author::Command) || root.is_bookkeeping();
        let mut rollup = Rollup {
            totals: root.totals(),
            substantial: u64::from(root.has_children() || !is_trivial),
            copied: u64::from(root.is_copy()),
            continued: u64::from(self.is_continued()),
            ..Rollup::default()
        };
        for (agent, node) in self.nodes_by_agent() {
            if agent.index == 0 {
                rollup.fullness += &Fullness::of(&node);
            }
            rollup.add_node(&node);
        }
        rollup
    }

    /// The same steps under another root, without a look at them. Both roots must be those of a
    /// middle part, which adds nothing to the sums but its channels.
    pub(super) fn with_root(&self, mut root: Node) -> Turn {
        let mut rollup = self.rollup;
        rollup.channels = rollup.channels | root.entity.channels();
        for fact in root.entity.facts() {
            rollup.totals.counted |= fact.dialect().counts;
        }
        root.descendants = self.root().descendants;
        let mut nodes = self.nodes.clone();
        match &mut nodes {
            Nodes::Held(nodes) => nodes[0] = root,
            Nodes::Shelved { kept, .. } => kept[0].1 = root,
        }
        Turn { nodes, version: Version::next(), rollup, memo: OnceLock::new() }
    }

    pub fn version(&self) -> Version {
        self.version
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

    /// The node at the start of a range of indexes, and its later siblings.
    pub(super) fn siblings_within(&self, range: Range<usize>) -> impl Iterator<Item = NodeRef<'_>> {
        let within = move |index: usize| (index < range.end).then(|| self.node(index));
        std::iter::successors(within(range.start), move |sibling| within(sibling.after()))
    }

    /// Each node, after the nearest subagent above it or else the root.
    pub fn nodes_by_agent(&self) -> impl Iterator<Item = (NodeRef<'_>, NodeRef<'_>)> {
        let mut subagents: Vec<NodeRef<'_>> = Vec::new();
        self.nodes().map(move |node| {
            while subagents.last().is_some_and(|agent| agent.after() <= node.index) {
                subagents.pop();
            }
            let agent = subagents.last().copied().unwrap_or(self.root());
            if node.kind() == Kind::Subagent {
                subagents.push(node);
            }
            (agent, node)
        })
    }

    pub fn find(&self, key: Key) -> Option<NodeRef<'_>> {
        self.nodes().find(|node| node.entity.has_key(key))
    }

    pub fn totals(&self) -> &Totals {
        &self.rollup.totals
    }

    pub fn start(&self) -> Time {
        self.root().start
    }

    /// The latest moment that any of its nodes reaches. Background work can outlast the turn
    /// itself.
    pub fn last(&self) -> Time {
        self.rollup.last.unwrap_or(self.start())
    }

    /// Whether it is a slash command that gave the model nothing to do.
    pub fn is_bare_command(&self) -> bool {
        let is_reply = |node: NodeRef<'_>| node.kind() == Kind::Request && !node.is_side_call();
        self.root().author() == Some(Author::Command)
            && !self.is_part()
            && !self.nodes().any(is_reply)
    }

    /// Whether it is one of the parts of a very long turn.
    pub fn is_part(&self) -> bool {
        self.root().is_parted()
    }

    /// Whether it is a part, and not the first.
    pub fn is_continued(&self) -> bool {
        self.root().provenance.is_continued
    }

    /// Whether it is a part, and not the last.
    pub fn goes_on(&self) -> bool {
        self.root().provenance.goes_on
    }

    pub(crate) fn has_loose_ends(&self) -> bool {
        self.rollup.loose_ends > 0
    }

    pub fn has_open_nodes(&self) -> bool {
        self.rollup.open > 0
    }

    pub fn has_problems(&self) -> bool {
        self.rollup.has_problems
    }

    pub fn has_pending_prompts(&self) -> bool {
        self.rollup.pending > 0
    }

    pub fn answered_count(&self) -> u64 {
        self.totals().human_prompts.saturating_sub(self.rollup.pending)
    }

    /// Only some nodes, and those above them.
    pub(crate) fn excerpt(&self, is_wanted: fn(NodeRef<'_>) -> bool) -> Turn {
        let mut indexes = BTreeSet::from([0]);
        for node in self.nodes().filter(|&node| is_wanted(node)) {
            indexes.insert(node.index);
            indexes.extend(node.ancestors().map(|above| above.index));
        }
        let indexes = Vec::from_iter(indexes);
        let mut nodes = Vec::new();
        for node in indexes.iter().map(|&index| self.node(index)) {
            let parent = indexes.partition_point(|&index| index < node.parent as usize) as u32;
            nodes.push(Node { parent, ..node.get().clone() });
        }
        Turn::new(nodes)
    }

    /// Room for what `insight` works out about this turn. A turn never changes, so nothing in it
    /// goes stale.
    pub(crate) fn memo<T: Any + Default + Send + Sync>(&self) -> &T {
        let memo = self.memo.get_or_init(|| Box::new(T::default()));
        memo.downcast_ref().expect("there is one type of memo")
    }

    /// The turn as it was at a moment. A node shows from its start, and its outcome and usage from
    /// its end.
    pub(crate) fn at(&self, moment: Time) -> Turn {
        let mut nodes: Vec<Node> = Vec::new();
        let mut new_index = vec![0; if self.cut() > moment { 1 } else { self.nodes().len() }];
        let mut index = 0;
        while index < new_index.len() {
            let node = self.node(index);
            if index > 0 && node.start > moment {
                index = node.after();
                continue;
            }
            let mut past = Node { parent: new_index[node.parent as usize], ..node.get().clone() };
            if node.end.is_none_or(|end| end > moment) {
                reopen(&mut past);
            }
            if past.is_pending_prompt()
                && let Some(call) = nodes.get_mut(past.parent as usize)
                && call.kind() == Kind::Tool
                && call.is_open()
            {
                call.status = Status::Waiting;
            }
            new_index[index] = nodes.len() as u32;
            nodes.push(past);
            index += 1;
        }
        Turn::new(nodes)
    }
}

/// Out of memory, and back.
impl Turn {
    /// For one look at every node. A shelved turn is loaded only for as long as the result lives.
    pub fn on_loan(self: &Arc<Turn>) -> Arc<Turn> {
        self.copy_from_shelf().map_or_else(|| self.clone(), Arc::new)
    }

    /// Whether a look at its nodes would have to read them first.
    pub fn is_on_shelf(&self) -> bool {
        self.bundle().is_some_and(|bundle| !bundle.has_loaded_nodes())
    }

    /// None if it has never been shelved.
    pub fn pin(&self) -> Option<Pin> {
        self.bundle().map(|bundle| bundle.pin())
    }

    /// None if its nodes are in memory.
    pub(crate) fn copy_from_shelf(&self) -> Option<Turn> {
        let bundle = self.bundle().filter(|bundle| !bundle.has_loaded_nodes())?;
        let mut nodes = bundle.read_nodes();
        // It may have got another root since it was shelved.
        nodes[0] = self.root().get().clone();
        Some(self.with(Nodes::Held(nodes)))
    }

    pub(crate) fn all_nodes(&self) -> &[Node] {
        match &self.nodes {
            Nodes::Held(nodes) => nodes,
            Nodes::Shelved { bundle, .. } => bundle.nodes(),
        }
    }

    pub(crate) fn bundle(&self) -> Option<&Arc<Bundle>> {
        match &self.nodes {
            Nodes::Held(_) => None,
            Nodes::Shelved { bundle, .. } => Some(bundle),
        }
    }

    /// `bundle` must have its nodes.
    pub(crate) fn shelved(&self, bundle: Arc<Bundle>) -> Turn {
        let kept = self.notable_nodes().into_iter().map(|node| (node.index, node.get().clone()));
        self.with(Nodes::Shelved { kept: kept.collect(), bundle })
    }

    /// The root, the legs and the nodes that have an effect. Every frame or update asks for these,
    /// so they are never shelved.
    pub(crate) fn notable_nodes(&self) -> Vec<NodeRef<'_>> {
        match &self.nodes {
            Nodes::Held(_) => {
                let is_notable = |node: &NodeRef<'_>| {
                    node.index == 0 || node.is_leg() || node.effect().is_some()
                };
                self.nodes().filter(is_notable).collect()
            }
            Nodes::Shelved { kept, .. } => {
                kept.iter().map(|(index, _)| self.node(*index)).collect()
            }
        }
    }

    fn with(&self, nodes: Nodes) -> Turn {
        Turn { nodes, version: self.version, rollup: self.rollup, memo: OnceLock::new() }
    }
}

fn reopen(node: &mut Node) {
    node.is_rewound = node.end.is_some();
    node.end = None;
    node.provenance.goes_on = false;
    node.provenance.is_untimed = false;
    node.provenance.end = Precision::Measured;
    node.status = if node.human_prompt().is_some() { Status::Waiting } else { Status::Running };
}

impl<'a> NodeRef<'a> {
    /// The node, borrowed for as long as its turn.
    pub fn get(self) -> &'a Node {
        if let Nodes::Shelved { kept, .. } = &self.turn.nodes
            && let Ok(position) = kept.binary_search_by_key(&self.index, |(index, _)| *index)
        {
            return &kept[position].1;
        }
        &self.turn.all_nodes()[self.index]
    }

    pub fn parent(self) -> Option<NodeRef<'a>> {
        if self.index == 0 { None } else { Some(self.turn.node(self.parent as usize)) }
    }

    /// From the parent up to the root.
    pub fn ancestors(self) -> impl Iterator<Item = NodeRef<'a>> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub fn children(self) -> impl Iterator<Item = NodeRef<'a>> {
        self.turn.siblings_within(self.index + 1..self.after())
    }

    /// From the last one back, without looking at those before.
    pub fn children_backwards(self) -> impl Iterator<Item = NodeRef<'a>> {
        let child_before = move |end: usize| {
            let last = self.turn.node(end - 1);
            let mut upwards = std::iter::once(last).chain(last.ancestors());
            upwards.find(|node| node.depth <= self.depth + 1).filter(|node| node.index > self.index)
        };
        std::iter::successors(child_before(self.after()), move |child| child_before(child.index))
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
        self.parent().filter(|parent| parent.kind() == Kind::Tool)
    }

    /// The nearest subagent above this node, or else the root.
    pub fn agent(self) -> NodeRef<'a> {
        self.ancestors().find(|above| above.kind() == Kind::Subagent).unwrap_or(self.turn.root())
    }

    /// Whether this is a call that does its own work, unlike a script that makes other calls.
    pub fn is_innermost_call(self) -> bool {
        self.kind() == Kind::Tool && self.children().all(|child| child.kind() != Kind::Tool)
    }

    /// The request that asked for this call, or failing that the outermost call around it.
    pub fn step(self) -> NodeRef<'a> {
        let mut outermost = self;
        while let Some(call) = outermost.call() {
            outermost = call;
        }
        outermost.parent().filter(|parent| parent.kind() == Kind::Request).unwrap_or(outermost)
    }

    /// The nodes in this subtree whose usage counts, last first, each with what it
    /// [spent](Node::spent).
    pub fn spenders(self) -> impl Iterator<Item = (NodeRef<'a>, Totals)> {
        let mut next_with_usage = usize::MAX;
        self.subtree().rev().filter_map(move |node| {
            // An agent or wrapper span repeats its children's usage, so it counts only when they
            // have none.
            let repeats = node.kind() != Kind::Request && next_with_usage < node.after();
            if repeats || node.is_copy() {
                return None;
            }
            let spent = node.spent();
            if spent.tokens.total().is_some() || spent.cost.is_some() {
                next_with_usage = node.index;
            } else if spent.uncounted == 0 {
                return None;
            }
            Some((node, spent))
        })
    }

    /// The sums over this node and its descendants.
    pub fn totals(self) -> Totals {
        let mut totals = Totals::default();
        for (_, spent) in self.spenders() {
            totals += &spent;
        }
        // Channels mark failed attempts in different ways, as rows or as a count, so the
        // best-informed one is believed.
        let mut errors_by_channel = [0; Channel::ALL.len()];
        for node in self.subtree() {
            for fact in node.entity.facts() {
                totals.counted |= fact.dialect().counts;
            }
            if node.is_copy() {
                continue;
            }
            let has_failed = node.status == Status::Failed;
            totals.user_prompts += u64::from(node.is_user_prompt());
            totals.human_prompts += u64::from(node.human_prompt().is_some());
            totals.subagents += u64::from(node.kind() == Kind::Subagent && !node.is_later_leg());
            totals.tool_calls += u64::from(node.kind() == Kind::Tool);
            totals.failed_calls += u64::from(node.kind() == Kind::Tool && has_failed);
            if node.kind() == Kind::Request && !node.is_rewound {
                totals.llm_requests += u64::from(node.status == Status::Completed);
                for fact in node.entity.facts() {
                    let says_failed = has_failed && fact.outcome() == Some(Outcome::Failed);
                    errors_by_channel[fact.channel() as usize] +=
                        u64::from(fact.retries()) + u64::from(says_failed);
                }
            }
        }
        totals.llm_errors = errors_by_channel.into_iter().max().unwrap_or(0);
        totals
    }
}

impl Deref for NodeRef<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.get()
    }
}
