//! Picks from each snapshot the events that no earlier one had.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use spanwatch_model::{Event, EventKind, Key, NodeRef, Session, Snapshot, Status};

use super::entry::Entry;

#[derive(Default)]
pub struct Feed {
    /// By the key of its session.
    seen: HashMap<Key, Seen>,
}

#[derive(Default)]
struct Seen {
    /// As of the last snapshot, so that what has not changed is passed over.
    session: Option<Arc<Session>>,
    events: HashSet<EventId>,
}

/// An event is remembered under every key of its node, since a node gains keys as other channels
/// report it.
#[derive(PartialEq, Eq, Hash)]
struct EventId {
    node: Key,
    kind: EventKind,
    /// What was taken for unfinished can still end, and that is a new event.
    outcome: Option<Status>,
}

impl Feed {
    /// Oldest first.
    pub fn take_new<'a>(&mut self, snapshot: &'a Snapshot) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for session in &snapshot.sessions {
            self.seen_of(session).take_new(session, &mut entries);
        }
        entries.sort_by_key(|entry| entry.event.at);
        entries
    }

    /// A session that has joined others takes over what was seen of them.
    fn seen_of(&mut self, session: &Session) -> &mut Seen {
        let joined: Vec<Seen> =
            session.keys.iter().skip(1).filter_map(|key| self.seen.remove(key)).collect();
        let seen = self.seen.entry(session.key()).or_default();
        for other in joined {
            seen.events.extend(other.events);
        }
        seen
    }
}

impl Seen {
    fn take_new<'a>(&mut self, session: &'a Arc<Session>, entries: &mut Vec<Entry<'a>>) {
        let before = self.session.replace(session.clone());
        if before.as_ref().is_some_and(|before| Arc::ptr_eq(before, session)) {
            return;
        }
        for (number, turn) in session.turns.iter().enumerate() {
            let turn_before = before.as_ref().and_then(|before| before.turns.get(number));
            if turn_before.is_some_and(|turn_before| Arc::ptr_eq(turn_before, turn)) {
                continue;
            }
            for &event in turn.events() {
                let node = turn.node(event.node as usize);
                if self.remember(event, node) && !node.is_copy() {
                    entries.push(Entry { event, node, session });
                }
            }
        }
    }

    /// Returns whether it is new.
    fn remember(&mut self, event: Event, node: NodeRef<'_>) -> bool {
        let outcome = match event.kind {
            EventKind::Ended | EventKind::Answered => Some(node.status()),
            _ => None,
        };
        let ids = || node.entity().keys().map(|node| EventId { node, kind: event.kind, outcome });
        let is_new = !ids().any(|id| self.events.contains(&id));
        self.events.extend(ids());
        is_new
    }
}
