//! The nodes that make up the conversation, and the way from each to its neighbours. A subagent is
//! one entry, and its work is left out.

use spanwatch_model::insight::Place;
use spanwatch_model::query::Direction;
use spanwatch_model::{Author, Field, Kind, NodeRef, Session};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    /// A prompt or a reply, in full.
    Text,
    /// A call, a subagent, a report or a failure, in the words of its row in the tree.
    Line,
}

impl Entry {
    pub fn of(node: NodeRef<'_>) -> Option<Entry> {
        let has_reply = node.preview(Field::Reply).is_some() || node.gap(Field::Reply).is_some();
        match node.kind() {
            Kind::Turn => Some(Entry::Text),
            Kind::Prompt if node.author() == Some(Author::Agent) => Some(Entry::Line),
            Kind::Prompt => Some(Entry::Text),
            Kind::Request if node.is_side_call() => None,
            Kind::Request if has_reply => Some(Entry::Text),
            Kind::Request if node.is_problem() => Some(Entry::Line),
            Kind::Request if node.is_open() && !node.has_children() => Some(Entry::Line),
            Kind::Tool if !is_wrapper(node) => Some(Entry::Line),
            Kind::Subagent => Some(Entry::Line),
            Kind::Other if node.is_compaction() || node.is_problem() => Some(Entry::Line),
            Kind::Wait if node.is_pending_prompt() && node.call().is_none() => Some(Entry::Line),
            _ => None,
        }
    }
}

/// The entry that stands for a node. Every turn has one, since its root is one.
pub fn standing_for(place: Place, session: &Session) -> Place {
    let node = outside_subagents(place.within(session));
    let node = if node.kind() == Kind::Execution { node.call().unwrap_or(node) } else { node };
    let within = node.subtree().find(|below| Entry::of(*below).is_some());
    Place::of(place.turn, within.unwrap_or_else(|| at_or_before(node)))
}

pub fn first(session: &Session) -> Option<Place> {
    Some(Place::of(0, session.turns.front()?.root()))
}

pub fn last(session: &Session) -> Option<Place> {
    last_before(session.turns.len(), session)
}

pub fn neighbour(from: Place, direction: Direction, session: &Session) -> Option<Place> {
    let turn = &session.turns[from.turn];
    match direction {
        Direction::Backward if from.node == 0 => last_before(from.turn, session),
        Direction::Backward => Some(Place::of(from.turn, at_or_before(turn.node(from.node - 1)))),
        Direction::Forward => {
            let node = turn.node(from.node);
            let next = if node.kind() == Kind::Subagent { node.after() } else { node.index + 1 };
            let mut later = (next..turn.nodes().len()).map(|index| turn.node(index));
            match later.find(|node| Entry::of(*node).is_some()) {
                Some(entry) => Some(Place::of(from.turn, entry)),
                None => first_after(from.turn, session),
            }
        }
    }
}

fn first_after(turn: usize, session: &Session) -> Option<Place> {
    let next = (turn + 1..session.turns.len()).find(|&it| !session.turns[it].is_yet_to_come())?;
    Some(Place::of(next, session.turns[next].root()))
}

fn last_before(turn: usize, session: &Session) -> Option<Place> {
    let previous = (0..turn).rfind(|&it| !session.turns[it].is_yet_to_come())?;
    let turn = &session.turns[previous];
    Some(Place::of(previous, at_or_before(turn.node(turn.nodes().len() - 1))))
}

fn at_or_before(mut node: NodeRef<'_>) -> NodeRef<'_> {
    loop {
        node = outside_subagents(node);
        if node.index == 0 || Entry::of(node).is_some() {
            return node;
        }
        node = node.turn.node(node.index - 1);
    }
}

/// The outermost subagent above a node, or else the node.
fn outside_subagents(node: NodeRef<'_>) -> NodeRef<'_> {
    node.ancestors().filter(|above| above.kind() == Kind::Subagent).last().unwrap_or(node)
}

/// Whether a call only started the subagent or the calls beneath it, whose lines say more.
fn is_wrapper(call: NodeRef<'_>) -> bool {
    !call.is_problem()
        && call.children().any(|child| matches!(child.kind(), Kind::Subagent | Kind::Tool))
}
