//! Picks from each snapshot the events that no earlier one had.

use std::collections::HashMap;
use std::sync::Arc;

use spanwatch_model::{Event, EventKind, Key, NodeRef, Session, Snapshot, Status, Time};

use super::entry::Entry;

#[derive(Default)]
pub struct Feed {
    /// By the key of its session.
    seen: HashMap<Key, Seen>,
    /// The same for the sessions that have left memory. One comes back whole if it goes on.
    gone: HashMap<Key, Seen>,
}

#[derive(Default)]
struct Seen {
    /// As of the last snapshot, so that what has not changed is passed over.
    session: Option<Arc<Session>>,
    events: HashMap<EventId, Time>,
    /// Every event before this has been seen, and is no longer remembered.
    horizon: Option<Time>,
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
        let mut present = HashMap::new();
        for session in &snapshot.sessions {
            let mut seen = self.take_seen(session);
            seen.take_new(session, &mut entries);
            present.insert(session.key(), seen);
        }
        for (key, mut seen) in std::mem::replace(&mut self.seen, present) {
            seen.leave();
            self.gone.insert(key, seen);
        }
        entries.sort_by_key(|entry| entry.event.at);
        entries
    }

    /// A session that has joined others takes over what was seen of them.
    fn take_seen(&mut self, session: &Session) -> Seen {
        let take = |key: &Key| self.seen.remove(key).or_else(|| self.gone.remove(key));
        let mut parts = session.keys.iter().filter_map(take);
        let mut seen = parts.next().unwrap_or_default();
        for other in parts {
            seen.events.extend(other.events);
            seen.horizon = seen.horizon.max(other.horizon);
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
        if let Some(until) = session.dropped_until() {
            self.forget_before(until);
        }
        for (number, turn) in session.turns.iter().enumerate() {
            let turn_before = before.as_ref().and_then(|before| before.turns.get(number));
            if turn_before.is_some_and(|turn_before| turn_before.version() == turn.version()) {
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

    /// The last events are kept, since others may yet come with the same time. So are those from a
    /// clock that is ahead.
    fn leave(&mut self) {
        let heard = self.session.take().and_then(|session| session.heard);
        if let Some(last) = self.events.values().copied().max().min(heard) {
            self.forget_before(last);
        }
    }

    fn forget_before(&mut self, time: Time) {
        if Some(time) > self.horizon {
            self.horizon = Some(time);
            self.events.retain(|_, at| *at >= time);
            self.events.shrink_to_fit();
        }
    }

    /// Returns whether it is new.
    fn remember(&mut self, event: Event, node: NodeRef<'_>) -> bool {
        if Some(event.at) < self.horizon {
            return false;
        }
        let outcome = match event.kind {
            EventKind::Ended | EventKind::Answered => Some(node.status()),
            _ => None,
        };
        let ids = || node.entity().keys().map(|node| EventId { node, kind: event.kind, outcome });
        let is_new = !ids().any(|id| self.events.contains_key(&id));
        self.events.extend(ids().map(|id| (id, event.at)));
        is_new
    }
}
