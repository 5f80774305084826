//! The calls, results and approvals in a list of messages.
//!
//! Each is emitted as a sighting, because later requests repeat it and its id may be reused. The
//! model's `derive::sightings` decides which of them are one call.

use rustc_hash::FxHashMap;
use serde_json::Value;
use spanwatch_model::{Channel, Content, Dialect, Field, Key, Outcome, Role, Time};

use super::dialect::{dialect, without_requests};
use super::hidden::Hidden;
use super::messages::Message;
use super::parts::Part;
use super::pauses::{self, Sighting};
use super::values::{items, member, text, text_as_written};
use crate::api::{Sink, tools};
use crate::wire::otlp::KeyValue;

pub static MESSAGES: Dialect =
    without_requests(&dialect("GenAI model messages", Channel::Messages));

/// Reads consecutive messages.
pub struct Calls<'a> {
    context: Context,
    count_by_name: FxHashMap<&'a str, u32>,
    /// The calls that have no result yet, with their names.
    unanswered: Vec<(&'a str, Sighting<'a>)>,
    latest_by_id: FxHashMap<&'a str, Sighting<'a>>,
    /// The id of the call that each approval's id is about.
    approvals: FxHashMap<&'a str, &'a str>,
}

/// The request or agent that the messages were found on.
#[derive(Clone, Copy)]
pub struct Context {
    pub holder: Holder,
    pub reply_ids: ReplyIds,
    pub trace: Key,
    /// Stands for the trace and the latest prompt, so that the requests which repeat a history
    /// share its sightings.
    pub history: Key,
    pub hidden: Hidden,
    pub start: Option<Time>,
    pub end: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Request,
    Agent,
}

/// Whether the calls in a producer's replies have the ids that its later histories give them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplyIds {
    Sound,
    /// They are missing, or they are something else's.
    Unsound,
}

/// Whether a message is new, and to which request.
#[derive(Clone, Copy)]
pub enum Novelty {
    Repeated,
    /// The last reply in a request's input, and the results after it.
    NewInputOf(Key),
    ReplyOf(Key),
}

impl<'a> Calls<'a> {
    /// `skipped` are the messages before those that will be read.
    pub fn new(context: Context, skipped: &[&'a Message]) -> Calls<'a> {
        let mut count_by_name = FxHashMap::default();
        for part in skipped.iter().flat_map(|message| &message.parts) {
            if let Part::Call { name, .. } = part {
                *count_by_name.entry(name.as_str()).or_default() += 1;
            }
        }
        Calls {
            context,
            count_by_name,
            unanswered: Vec::new(),
            latest_by_id: FxHashMap::default(),
            approvals: FxHashMap::default(),
        }
    }

    pub fn read(&mut self, message: &'a Message, novelty: Novelty, out: &mut Sink<'_>) {
        let Context { trace, start, end, .. } = self.context;
        for part in &message.parts {
            match part {
                Part::Call { id, name, arguments } => {
                    self.call(id, name, arguments.as_ref(), novelty, out);
                }
                Part::Result { id, name, value, failed } => {
                    let asked = self.take_unanswered(id, name);
                    let Some(call) = asked.or(self.asked_elsewhere(id, novelty)) else { continue };
                    let outcome = if *failed { Outcome::Failed } else { Outcome::Completed };
                    self.result(call, value.as_ref(), outcome, novelty, out);
                }
                Part::ApprovalRequest { approval, call } => {
                    self.approvals.insert(approval, call);
                    out.fact(trace, self.latest_call(call).question(&MESSAGES).starting(end));
                }
                Part::ApprovalResponse { approval, approved } => {
                    if let Some(call) = self.approvals.get(approval.as_str()) {
                        let verdict = pauses::verdict(*approved);
                        self.latest_call(call).answer(&MESSAGES, verdict, start, trace, out);
                    }
                }
                Part::Text(_) | Part::Thinking(_) => {}
            }
        }
    }

    fn call(
        &mut self,
        id: &'a str,
        name: &'a str,
        arguments: Option<&Value>,
        novelty: Novelty,
        out: &mut Sink<'_>,
    ) {
        let Context { holder, reply_ids, trace, history, hidden, end, .. } = self.context;
        let is_in_reply = matches!(novelty, Novelty::ReplyOf(_));
        let id = if is_in_reply && reply_ids == ReplyIds::Unsound { "" } else { id };
        // A call with no id is known by how many of its name came before it, which only a request's
        // whole history tells. An attribute limit can leave a call with no name either.
        if id.is_empty() && (holder == Holder::Agent || name.is_empty()) {
            return;
        }
        let count = self.count_by_name.entry(name).or_default();
        *count += 1;
        let (count, spelled) = (count.to_le_bytes(), arguments.map(text).unwrap_or_default());
        let key_in = |scope: Key| scope.and(count).and(&spelled);
        let key_without_id = || key_in(Key::new(Role::Tool, name));
        let key = if id.is_empty() {
            key_without_id()
        } else {
            key_in(novelty.carrier().unwrap_or(history).and(id).and(name))
        };
        let sighting = Sighting { key, id, at: self.seen_at() };
        self.unanswered.push((name, sighting));
        self.latest_by_id.insert(id, sighting);

        let call = out.tools().named(sighting.call(&MESSAGES), name);
        let mut call = call.with([input(arguments, hidden, out)]).under(trace);
        if reply_ids == ReplyIds::Unsound && matches!(novelty, Novelty::NewInputOf(_)) {
            call = call.also(key_without_id());
        }
        if let Novelty::ReplyOf(request) = novelty {
            out.fact(trace, call.under(request).starting(end).start_estimated());
        } else {
            out.mention(trace, call);
        }
    }

    fn result(
        &self,
        call: Sighting<'_>,
        value: Option<&Value>,
        stated: Outcome,
        novelty: Novelty,
        out: &mut Sink<'_>,
    ) {
        if value.is_some_and(pauses::asks_for_approval) {
            return;
        }
        let Context { trace, hidden, start, .. } = self.context;
        let mut call = call
            .call(&MESSAGES)
            .under(trace)
            .ended(if value.is_some_and(pauses::is_refusal) { Outcome::Rejected } else { stated })
            .with([output(value, &[], hidden, out)])
            .end_estimated();
        if let Some(carrier) = novelty.carrier() {
            // It ended before the request that first carried its result began.
            call = call.under(carrier).until(start);
        }
        out.mention(trace, call);
    }

    fn seen_at(&self) -> Option<Time> {
        match self.context.holder {
            Holder::Request => self.context.start,
            Holder::Agent => self.context.end,
        }
    }

    fn latest_call(&self, id: &'a str) -> Sighting<'a> {
        match self.latest_by_id.get(id) {
            Some(call) => *call,
            None => Sighting { key: self.context.history.and(id), id, at: self.seen_at() },
        }
    }

    /// A server that keeps the history is sent a result without its call.
    fn asked_elsewhere(&self, id: &'a str, novelty: Novelty) -> Option<Sighting<'a>> {
        let is_known = self.latest_by_id.contains_key(id);
        if id.is_empty() || is_known || self.context.reply_ids == ReplyIds::Unsound {
            return None;
        }
        Some(Sighting { key: novelty.carrier()?.and(id), id, at: self.seen_at() })
    }

    /// The call that a result is of. None if these messages do not hold it.
    fn take_unanswered(&mut self, id: &str, name: &str) -> Option<Sighting<'a>> {
        let position = if id.is_empty() {
            self.unanswered.iter().position(|(called, _)| name.is_empty() || *called == name)?
        } else {
            self.unanswered.iter().rposition(|(_, call)| call.id == id)?
        };
        let (_, call) = self.unanswered.remove(position);
        Some(call)
    }
}

impl Novelty {
    /// The request that a message is new to. As a parent in [`Role::Record`], it tells the model
    /// that the request carried a call, and not that it asked for it.
    fn carrier(self) -> Option<Key> {
        match self {
            Novelty::Repeated => None,
            Novelty::NewInputOf(request) | Novelty::ReplyOf(request) => {
                Some(request.as_role(Role::Record))
            }
        }
    }
}

/// A call's input, in one spelling whatever the producer's spacing, so that equal inputs have equal
/// hashes.
pub fn input(arguments: Option<&Value>, hidden: Hidden, out: &mut Sink<'_>) -> Content {
    match arguments {
        Some(arguments) => tools::input(&text(arguments), out),
        None => Content::withheld(Field::Input, hidden.input),
    }
}

/// `attributes` are those of the call's own span, if the result is from there.
pub fn output(
    result: Option<&Value>,
    attributes: &[KeyValue],
    hidden: Hidden,
    out: &mut Sink<'_>,
) -> Content {
    let Some(result) = result else { return Content::withheld(Field::Output, hidden.output) };
    let text = text_of_blocks(result).unwrap_or_else(|| text_as_written(result, attributes));
    out.text(Field::Output, &text)
}

/// Many tools return a string as a list of text blocks. None for any other value.
fn text_of_blocks(value: &Value) -> Option<String> {
    let mut texts = Vec::new();
    for block in items(member(value, &["blocks"]).or(Some(value))) {
        if !block.as_object()?.keys().all(|key| key == "text" || key == "type") {
            return None;
        }
        texts.push(block["text"].as_str()?);
    }
    if texts.is_empty() { None } else { Some(texts.join("\n")) }
}
