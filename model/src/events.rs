//! The event stream: the moments of the tree's nodes, in order of time.

use crate::{Field, Flags, Kind, NodeRef, Status, Time, Turn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub at: Time,
    /// The index of its node in its turn.
    pub node: u32,
    pub kind: EventKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventKind {
    Prompt,
    /// A call, subagent or other step began.
    Started,
    Thinking,
    Reply,
    Asked,
    Answered,
    Ended,
}

impl Turn {
    pub fn events(&self) -> &[Event] {
        self.events.get_or_init(|| {
            let mut events = Vec::new();
            for node in self.nodes() {
                moments(node, |kind, at| events.extend(at.map(|at| Event { at, node: node.index as u32, kind })));
            }
            events.sort_unstable();
            events.into()
        })
    }
}

fn moments(node: NodeRef<'_>, mut add: impl FnMut(EventKind, Option<Time>)) {
    let went_wrong = node.end.filter(|_| node.status != Status::Completed);
    match node.kind {
        _ if node.flags.contains(Flags::BOOKKEEPING) => {}
        Kind::Turn | Kind::Prompt => {
            let opening = if node.content(Field::Prompt).is_some() { EventKind::Prompt } else { EventKind::Started };
            add(opening, Some(node.start));
            add(EventKind::Ended, went_wrong);
        }
        Kind::Request => {
            for (field, kind) in [(Field::Thinking, EventKind::Thinking), (Field::Reply, EventKind::Reply)] {
                // The text came before the calls that follow it, though the request ends after they start.
                let first_call = node.children().find(|child| child.kind == Kind::Tool).map(|call| call.start);
                let at = |said: Option<Time>| [said, first_call, node.end].into_iter().flatten().min();
                add(kind, node.content(field).map(|(_, pieces)| at(pieces[0].at).unwrap_or(node.start)));
            }
            add(EventKind::Ended, went_wrong);
        }
        Kind::Tool | Kind::Subagent => {
            add(EventKind::Started, Some(node.start));
            add(EventKind::Ended, node.end);
        }
        Kind::Wait if node.human_prompt().is_some() => {
            add(EventKind::Asked, Some(node.start));
            add(EventKind::Answered, node.end);
        }
        Kind::Other => {
            add(EventKind::Started, Some(node.start));
            add(EventKind::Ended, went_wrong);
        }
        Kind::Wait | Kind::Execution => {}
    }
}
