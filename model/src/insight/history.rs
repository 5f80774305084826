//! One agent's conversation as a list, of which each request was sent a stretch.
//!
//! ```text
//! prompt  call  result  reply │ summary  prompt  reply
//! └ 1 ─┘                      │ └───── 3 ─────┘
//! └──────── 2 ───────┘    compaction
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::place::Place;
use crate::fact::{Channel, Content, Field, Kind, Time};
use crate::request::{Basis, Part, PartKind, Request, RequestReader};
use crate::session::Session;
use crate::tree::{NodeRef, Status};

pub struct History<'a> {
    pub(super) session: &'a Session,
    pub(super) entries: Vec<Entry<'a>>,
    /// Side calls are left out.
    pub(super) requests: Vec<Sent<'a>>,
    /// Where the entries since the latest compaction begin.
    start: usize,
    /// Additions that no request has been sent yet, the latest first.
    pending: Vec<Entry<'a>>,
    setup: Option<&'a Content>,
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub kind: PartKind,
    pub content: &'a Content,
    pub node: NodeRef<'a>,
    pub turn: usize,
}

pub(super) struct Sent<'a> {
    pub node: NodeRef<'a>,
    pub turn: usize,
    pub entries: Range<usize>,
    pub setup: Option<&'a Content>,
}

impl Session {
    /// That of the agent to which a node belongs. A subagent's own node stands for the subagent.
    pub fn history(&self, place: Place) -> History<'_> {
        let mut history = History {
            session: self,
            entries: Vec::new(),
            requests: Vec::new(),
            start: 0,
            pending: Vec::new(),
            setup: None,
        };
        let node = place.within(self);
        let agent = if node.kind() == Kind::Subagent { node } else { node.agent() };
        if agent.index != 0 {
            for (number, leg) in self.legs_of(place.turn, agent) {
                history.add_agent(number, leg);
            }
            return history;
        }
        let is_on_old_branch = self.is_abandoned(place.turn);
        for (number, turn) in self.turns.iter().enumerate() {
            if (is_on_old_branch || !self.is_abandoned(number)) && !turn.has_only_legs() {
                history.add_agent(number, turn.root());
            }
        }
        history
    }
}

/// Requests are named by their position in the conversation.
impl<'a> History<'a> {
    pub fn request_count(&self) -> usize {
        self.requests.len()
    }

    pub fn place(&self, position: usize) -> Place {
        let sent = &self.requests[position];
        Place::of(sent.turn, sent.node)
    }

    /// The request that a node is or belongs to. A turn has its last one, and a compaction the
    /// first after it.
    pub fn position_of(&self, place: Place) -> Option<usize> {
        let node = place.within(self.session);
        let before = |index: usize| {
            self.requests.partition_point(|sent| (sent.turn, sent.node.index) < (place.turn, index))
        };
        let last = self.requests.len().checked_sub(1)?;
        let position = if matches!(node.kind(), Kind::Turn | Kind::Subagent) {
            let is_only_compaction = before(node.after()) == before(node.index)
                && node.subtree().any(|step| step.is_compaction());
            before(node.after()).saturating_sub(usize::from(!is_only_compaction))
        } else if node.is_compaction() {
            before(node.index)
        } else {
            before(node.index + 1).saturating_sub(1)
        };
        Some(position.min(last))
    }

    /// The compaction's summary, if no request has followed it yet.
    pub fn unsent_summary(&self) -> Option<(Place, Part)> {
        let last = self.requests.last()?;
        let entry = self.entries.get(self.start).filter(|_| self.start > last.entries.start)?;
        (entry.kind == PartKind::Summary).then(|| (entry.place(), entry.part()))
    }

    pub fn follows_compaction(&self, position: usize) -> bool {
        let start = |position: usize| self.requests[position].entries.start;
        position > 0 && start(position) != start(position - 1)
    }

    /// As its producer recorded it, or else rebuilt.
    pub fn request(&self, position: usize, reader: &dyn RequestReader) -> Request {
        let recorded = self.requests[position].node.recorded_request(reader);
        recorded.unwrap_or_else(|| self.rebuilt(position, reader))
    }

    pub fn rebuilt(&self, position: usize, reader: &dyn RequestReader) -> Request {
        let sent = &self.requests[position];
        let mut request = sent.setup(reader);
        request.basis = Basis::Rebuilt;
        if let Some(parameters) = sent.node.pieces(Field::Parameters).first()
            && let Ok(text) = reader.text(parameters)
        {
            request.parameters = reader.parse(&text).parameters;
        }
        request.parts.extend(self.entries[sent.entries.clone()].iter().map(Entry::part));
        request
    }

    /// For each part of a request, the node that it came from, if one is known.
    pub fn origins(&self, position: usize, request: &Request) -> Vec<Option<Place>> {
        let entries = self.entries_of(position, request);
        entries.into_iter().map(|entry| Some(self.entries[entry?].place())).collect()
    }

    /// For each part of a request, its index among the entries.
    pub(super) fn entries_of(&self, position: usize, request: &Request) -> Vec<Option<usize>> {
        let own = self.requests[position].entries.clone();
        if request.basis == Basis::Rebuilt {
            let setup = std::iter::repeat_n(None, request.parts.len() - own.len());
            return setup.chain(own.map(Some)).collect();
        }
        let mut by_text = FxHashMap::default();
        let mut by_call = FxHashMap::default();
        for index in own {
            let Entry { kind, content, node, .. } = self.entries[index];
            by_text.insert(content.hash(), index);
            if let Some(id) = node.get().entity().id() {
                by_call.insert((id, kind == PartKind::Result), index);
            }
        }
        let find = |part: &Part| {
            let call = by_call.get(&(part.call_id.as_str(), part.kind == PartKind::Result));
            call.or_else(|| by_text.get(&part.content.hash())).copied()
        };
        request.parts.iter().map(find).collect()
    }

    fn add_agent(&mut self, turn: usize, agent: NodeRef<'a>) {
        self.setup = agent.get().pieces(Field::Setup).last().or(self.setup);
        self.add(PartKind::User, Field::Prompt, turn, agent);
        self.pending.extend(entries(PartKind::Instructions, Field::Context, turn, agent));
        self.pending.extend(entries(PartKind::Reminder, Field::Reminder, turn, agent));
        self.pending.sort_by_key(|entry| Reverse(entry.content.time()));

        let mut index = agent.index + 1;
        while index < agent.after() {
            let node = agent.turn.node(index);
            index += 1;
            match node.kind() {
                Kind::Subagent => index = node.after(),
                _ if node.is_compaction() => self.add_compaction(turn, node),
                Kind::Request if !node.is_side_call() => self.add_request(turn, node),
                Kind::Prompt => self.add(PartKind::User, Field::Prompt, turn, node),
                // The calls that a script makes never reach the model.
                Kind::Tool if node.call().is_none() => {
                    self.add(PartKind::Call, Field::Input, turn, node);
                    let has_output = !node.pieces(Field::Output).is_empty();
                    let result = if has_output { Field::Output } else { Field::Error };
                    self.add(PartKind::Result, result, turn, node);
                }
                _ => {}
            }
        }
    }

    fn add_request(&mut self, turn: usize, node: NodeRef<'a>) {
        // Its start may be an estimate from before the additions were written.
        let until = Some(node.end().unwrap_or(Time::MAX));
        while let Some(added) = self.pending.pop_if(|entry| entry.content.time() < until) {
            self.entries.push(added);
        }
        self.add(PartKind::Instructions, Field::Context, turn, node);
        let own = |field| node.get().pieces(field).last();
        self.setup = own(Field::Setup).or(own(Field::System)).or(self.setup);
        let entries = self.start..self.entries.len();
        self.requests.push(Sent { node, turn, entries, setup: self.setup });
        if node.preview(Field::Thinking).is_some() {
            self.add(PartKind::Thinking, Field::Thinking, turn, node);
        }
        self.add(PartKind::Assistant, Field::Reply, turn, node);
    }

    /// The request that wrote a summary and the step that took it up may both be there.
    fn add_compaction(&mut self, turn: usize, node: NodeRef<'a>) {
        if node.status() != Status::Completed {
            return;
        }
        let is_compacted = self.requests.last().is_some_and(|last| last.entries.start < self.start);
        if is_compacted && node.summary().is_empty() {
            return;
        }
        self.start = self.entries.len();
        for content in node.summary() {
            self.entries.push(Entry { kind: PartKind::Summary, content, node, turn });
        }
    }

    fn add(&mut self, kind: PartKind, field: Field, turn: usize, node: NodeRef<'a>) {
        self.entries.extend(entries(kind, field, turn, node));
    }
}

fn entries(
    kind: PartKind,
    field: Field,
    turn: usize,
    node: NodeRef<'_>,
) -> impl Iterator<Item = Entry<'_>> {
    let pieces = node.get().pieces(field).iter();
    let said = pieces.filter(|piece| piece.size().is_some() || piece.gap().is_some());
    said.map(move |content| Entry { kind, content, node, turn })
}

impl Entry<'_> {
    pub fn place(&self) -> Place {
        Place::of(self.turn, self.node)
    }

    fn part(&self) -> Part {
        let mut part = Part::new(self.kind, self.content.clone());
        if self.node.kind() == Kind::Tool {
            part.tool = self.node.name().to_owned();
            part.call_id = self.node.entity().id().unwrap_or_default().to_owned();
        }
        part
    }
}

impl Sent<'_> {
    /// A request with only the tools and the system prompt, as far as they are known.
    pub fn setup(&self, reader: &dyn RequestReader) -> Request {
        let Some(setup) = self.setup else { return Request::default() };
        match reader.text(setup) {
            Ok(text) if setup.field() == Field::Setup => reader.parse(&text),
            _ => {
                let parts = vec![Part::new(PartKind::System, setup.clone())];
                Request { parts, ..Request::default() }
            }
        }
    }
}

impl<'a> NodeRef<'a> {
    /// What a compaction kept. Empty for any other node.
    pub(super) fn summary(self) -> &'a [Content] {
        match self.kind() {
            _ if !self.is_compaction() => &[],
            Kind::Request => self.get().pieces(Field::Reply),
            _ => self.get().pieces(Field::Output),
        }
    }

    /// What a request was sent, if its producer recorded that.
    pub fn recorded_request(self, reader: &dyn RequestReader) -> Option<Request> {
        if let Some(body) = self.pieces(Field::Request).first()
            && let Ok(text) = reader.text(body)
        {
            return Some(reader.parse(&text));
        }
        let facts = self.entity().facts().iter();
        let exported =
            facts.filter(|fact| matches!(fact.channel(), Channel::Spans | Channel::Logs));
        exported.filter_map(|fact| reader.in_record(fact.record()?)).next()
    }
}
