//! The event stream: the moments of the tree's nodes, in order of time.

use std::ops::Range;
use std::time::Duration;

use crate::derive::PAIRING_WINDOW;
use crate::fact::{Field, Kind, Time};
use crate::session::Session;
use crate::tree::{NodeRef, Status, Turn};

/// How many turns back to look for background work that outlasted its turn.
const OUTLASTING: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub at: Time,
    /// The index of its node in its turn.
    pub node: u32,
    pub kind: EventKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// An event's place among all of a session's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub at: Time,
    pub turn: usize,
    pub event: usize,
}

impl Moment {
    /// After every event up to this time, and before all later ones.
    pub fn after(at: Time) -> Moment {
        Moment { at, turn: usize::MAX, event: usize::MAX }
    }

    pub fn before(at: Time) -> Moment {
        Moment::after(at - Duration::from_nanos(1))
    }
}

/// A session's events, or a choice of them. A [`Moment`] holds only in the stream that gave it.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    session: &'a Session,
    of_turn: fn(&Turn) -> &[Event],
}

impl Session {
    pub fn events(&self) -> Stream<'_> {
        Stream { session: self, of_turn: Turn::events }
    }

    /// See [`Turn::main_events`].
    pub fn main_events(&self) -> Stream<'_> {
        Stream { session: self, of_turn: Turn::main_events }
    }
}

impl<'a> Stream<'a> {
    /// None for a moment from another snapshot that this one does not have.
    pub fn get(&self, moment: Moment) -> Option<(NodeRef<'a>, Event)> {
        let turn = self.session.turns.get(moment.turn)?;
        let event = *(self.of_turn)(turn).get(moment.event)?;
        Some((turn.node(event.node as usize), event))
    }

    /// The events of a node of the turn at this position, oldest first.
    pub fn of_node(&self, turn: usize, node: NodeRef<'_>) -> Vec<Moment> {
        let all = (self.of_turn)(node.turn);
        let mut own = Vec::new();
        add_events(node, &mut own);
        let mut moments = Vec::new();
        for event in own {
            if let Ok(index) = all.binary_search_by_key(&order(&event), order) {
                moments.push(Moment { at: event.at, turn, event: index });
            }
        }
        moments.sort_unstable();
        moments
    }

    /// Up to `count` events before `limit`, oldest first.
    pub fn before(&self, limit: Moment, count: usize) -> Vec<Moment> {
        let mut found: Vec<Moment> = Vec::new();
        let mut irrelevant = 0;
        for index in (0..self.session.turns_begun_by(limit.at + PAIRING_WINDOW)).rev() {
            let turn = &self.session.turns[index];
            if no_event_before(turn) > limit.at + PAIRING_WINDOW {
                continue;
            }
            if found.len() >= count && found.first().is_none_or(|oldest| turn.last() < oldest.at) {
                irrelevant += usize::from(!turn.is_late());
                if irrelevant > OUTLASTING {
                    break;
                }
                continue;
            }
            let end = self.moments_before(index, limit);
            found.extend(self.moments(index, end.saturating_sub(count)..end));
            found.sort_unstable();
            found.drain(..found.len().saturating_sub(count));
        }
        found
    }

    /// Up to `count` events after `limit`, oldest first.
    pub fn after(&self, limit: Moment, count: usize) -> Vec<Moment> {
        let mut found: Vec<Moment> = Vec::new();
        let turns = &self.session.turns;
        let mut begun =
            (0..self.session.turns_begun_by(limit.at)).filter(|&it| !turns[it].is_late());
        for index in begun.nth_back(OUTLASTING).unwrap_or(0)..turns.len() {
            let turn = &turns[index];
            let is_too_late = |time: Time| {
                found.len() >= count && found.last().is_none_or(|newest| time > newest.at)
            };
            if is_too_late(turn.start()) {
                break;
            }
            if turn.last() >= limit.at && !is_too_late(no_event_before(turn)) {
                let next = Moment { event: limit.event.saturating_add(1), ..limit };
                let start = self.moments_before(index, next);
                found.extend(self.moments(index, start..(self.of_turn)(turn).len()).take(count));
                found.sort_unstable();
                found.truncate(count);
            }
        }
        found
    }

    fn moments(&self, turn: usize, events: Range<usize>) -> impl Iterator<Item = Moment> {
        let all = (self.of_turn)(&self.session.turns[turn]);
        events.map(move |event| Moment { at: all[event].at, turn, event })
    }

    /// How many of a turn's events come before `limit`.
    fn moments_before(&self, turn: usize, limit: Moment) -> usize {
        let events = (self.of_turn)(&self.session.turns[turn]);
        let earlier = events.partition_point(|event| event.at < limit.at);
        let ties = self.moments(turn, earlier..events.len()).take_while(|moment| *moment < limit);
        earlier + ties.count()
    }
}

/// The last part has the turn's end, which for a late one comes before its steps.
fn no_event_before(turn: &Turn) -> Time {
    if turn.goes_on() { turn.cut() } else { turn.start() }
}

pub(super) fn in_turn(turn: &Turn, keeps: fn(NodeRef<'_>, EventKind) -> bool) -> Vec<Event> {
    let mut events = Vec::new();
    for node in turn.nodes().filter(|node| !node.is_bookkeeping()) {
        add_events(node, &mut events);
    }
    events.retain(|event| keeps(turn.node(event.node as usize), event.kind));
    events.sort_unstable_by_key(order);
    events
}

/// At the same moment a parent starts before its children, and ends after them.
fn order(event: &Event) -> (Time, u32, EventKind) {
    let nesting = if event.kind < EventKind::Answered { event.node } else { u32::MAX - event.node };
    (event.at, nesting, event.kind)
}

/// The start of a call stands for its prompt and its end too, and a subagent or a script's calls
/// for the call around them.
pub(super) fn is_main(node: NodeRef<'_>, event: EventKind) -> bool {
    match (node.kind(), event) {
        (Kind::Tool, EventKind::Started) => {
            let is_work = |child: NodeRef<'_>| matches!(child.kind(), Kind::Subagent | Kind::Tool);
            node.is_problem() || !node.children().any(is_work)
        }
        (Kind::Tool | Kind::Other, EventKind::Ended) => false,
        (Kind::Wait, _) => node.call().is_none(),
        (Kind::Request, EventKind::Thinking) => node.preview(Field::Thinking).is_some(),
        (Kind::Request, EventKind::Reply) => !node.is_side_call() && !node.is_silent_request(),
        _ => true,
    }
}

fn add_events(node: NodeRef<'_>, events: &mut Vec<Event>) {
    let mut add = |kind: EventKind, at: Option<Time>| {
        if let Some(at) = at {
            events.push(Event { at, node: node.index as u32, kind });
        }
    };
    let start = Some(node.start());
    let went_wrong = if node.status() == Status::Completed { None } else { node.end() };
    match node.kind() {
        Kind::Turn | Kind::Prompt => {
            let has_prompt = node.content(Field::Prompt).is_some();
            if !node.provenance().is_continued {
                add(if has_prompt { EventKind::Prompt } else { EventKind::Started }, start);
            }
            add(EventKind::Ended, went_wrong);
        }
        Kind::Request => {
            add(EventKind::Thinking, said_at(node, Field::Thinking));
            add(EventKind::Reply, said_at(node, Field::Reply));
            add(EventKind::Ended, went_wrong);
        }
        Kind::Tool | Kind::Subagent => {
            add(EventKind::Started, start.filter(|_| !node.provenance().is_continued));
            add(EventKind::Ended, node.end().filter(|_| !node.provenance().goes_on));
        }
        Kind::Wait if node.human_prompt().is_some() => {
            add(EventKind::Asked, start);
            add(EventKind::Answered, node.end());
        }
        Kind::Other => {
            add(EventKind::Started, start);
            add(EventKind::Ended, went_wrong);
        }
        Kind::Wait | Kind::Execution => {}
    }
}

/// None if the request has no such text. The text came before the calls that follow it, though the
/// request ends after they start.
fn said_at(request: NodeRef<'_>, field: Field) -> Option<Time> {
    let text = request.get().pieces(field).first()?;
    let first_call = request.children().find(|child| child.kind() == Kind::Tool);
    let known = [text.time(), first_call.map(|call| call.start()), request.end()];
    Some(known.into_iter().flatten().min().unwrap_or(request.start()))
}
