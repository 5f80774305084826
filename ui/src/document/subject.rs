//! The node that a document is about.

use std::sync::Arc;

use spanwatch_model::insight::{Finding, Place};
use spanwatch_model::{Content, Kind, NodeRef, Session, Turn};
use spanwatch_report::label;

/// A node that can be sent to another thread.
#[derive(Clone)]
pub struct Subject {
    pub session: Arc<Session>,
    pub turn: Arc<Turn>,
    pub index: usize,
}

impl Subject {
    pub fn node(&self) -> NodeRef<'_> {
        self.turn.node(self.index)
    }

    /// How many bytes describing it has to read.
    pub fn size(&self) -> u64 {
        let sources = [Some(self.content_node()), self.last_reply(), self.starting_call()];
        sources.into_iter().flatten().map(content_size).sum()
    }

    /// The node whose content is shown: a wait or an execution has none but its call's.
    pub(super) fn content_node(&self) -> NodeRef<'_> {
        let node = self.node();
        match node.kind() {
            Kind::Wait | Kind::Execution => node.call().unwrap_or(node),
            _ => node,
        }
    }

    /// The call that started a subagent. It has the task and the answer, even if nothing else does.
    pub(super) fn starting_call(&self) -> Option<NodeRef<'_>> {
        let node = self.node();
        if node.kind() == Kind::Subagent { node.call() } else { None }
    }

    /// The request with which a turn or a subagent gave its result.
    pub(super) fn last_reply(&self) -> Option<NodeRef<'_>> {
        let node = self.node();
        if !matches!(node.kind(), Kind::Turn | Kind::Subagent) {
            return None;
        }
        label::last_reply(node)
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        let begun = self.session.turns_begun_by(self.turn.start());
        let is_own_turn =
            |position: &usize| self.session.turns[*position].version() == self.turn.version();
        let Some(position) = (0..begun).rfind(is_own_turn) else { return Vec::new() };
        self.session.findings_at(Place::of(position, self.node()))
    }
}

fn content_size(node: NodeRef<'_>) -> u64 {
    node.entity().facts().iter().flat_map(|fact| fact.contents()).map(piece_size).sum()
}

fn piece_size(piece: &Content) -> u64 {
    let Some(body) = piece.body() else { return 0 };
    body.len.max(piece.size().map_or(0, u32::from)).into()
}
