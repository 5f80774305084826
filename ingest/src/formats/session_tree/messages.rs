//! Prompts, replies and tools' results.

use spanwatch_model::{
    Author, Content, Cost, Fact, Field, Key, Kind, Note, Outcome, Role, Time, Tokens, Usage,
};

use super::Transcript;
use crate::api::{Sink, tools};
use crate::wire::json::{Object, Raw};

pub struct Message<'a> {
    pub members: Object<'a>,
    /// Names this message and no other.
    pub key: Key,
    /// When it was complete.
    pub at: Option<Time>,
}

/// One attempt of the model's, and the calls that it asks for.
pub struct Reply<'a> {
    pub request: Fact,
    /// Each with its arguments.
    pub calls: Vec<(Fact, Raw<'a>)>,
}

impl Transcript {
    /// A user's message that opens a turn, or gives a subagent its task.
    pub fn prompt(&mut self, message: &Message<'_>, author: Author, out: &mut Sink<'_>) -> Fact {
        let opened = match self.subagent {
            Some(_) if self.turn.is_some() => return self.interjection(message, author, out),
            Some(subagent) => Fact::new(Kind::Subagent, self.dialect, subagent),
            None => Fact::new(Kind::Turn, self.dialect, message.key.as_role(Role::Turn)),
        };
        self.turn = Some(opened.key());
        self.with_prompt(opened, message, author, out)
    }

    /// A user's message within a turn.
    pub fn interjection(
        &mut self,
        message: &Message<'_>,
        author: Author,
        out: &mut Sink<'_>,
    ) -> Fact {
        let prompt = Fact::new(Kind::Prompt, self.dialect, message.key.as_role(Role::Record));
        self.with_prompt(prompt.under(self.turn), message, author, out)
    }

    /// A request as it begins.
    pub fn request(&self, message: &Message<'_>) -> Fact {
        Fact::new(Kind::Request, self.dialect, message.key.as_role(Role::Request))
            .under(self.turn)
            .named(message.members.get("model").text())
            .starting(message.members.get("timestamp").time().or(self.latest))
            .note(Note::Provider, message.members.get("provider").str())
    }

    pub fn reply<'a>(&mut self, message: &Message<'a>, out: &mut Sink<'_>) -> Reply<'a> {
        let members = &message.members;
        let outcome = match &*members.get("stopReason").text() {
            "error" => Outcome::Failed,
            "aborted" => Outcome::Unfinished,
            _ => Outcome::Completed,
        };
        let mut request = self.request(message).until(message.at).ended(outcome);
        let used = usage(&members.get("usage").object());
        // An attempt that broke off has zeros for what it was never told.
        if outcome == Outcome::Completed || used.tokens.total() > Some(0) {
            request = request.used(used);
        }
        let content = members.get("content");
        request = request
            .with(out.json(Field::Error, members.get("errorMessage")))
            .with(content.str().map(|text| out.text(Field::Reply, &text)));

        let mut calls = Vec::new();
        for (slot, block) in (0..).zip(content.items().into_iter().map(Raw::object)) {
            let said = match &*block.get("type").text() {
                "text" => out.json(Field::Reply, block.get("text")),
                "thinking" => out.json(Field::Thinking, block.get("thinking")),
                "toolCall" => {
                    let call = self.tool_call(&block, request.key(), message.at, out);
                    calls.push((call, block.get("arguments")));
                    None
                }
                other => {
                    out.unknown("content block", other);
                    None
                }
            };
            request = request.with(said.map(|content| content.in_slot(slot)));
        }
        // A reply that only calls tools is whole with no text, which a span with no content cannot
        // tell.
        if request.pieces(Field::Reply).is_empty() {
            request = request.with([Content::inline(Field::Reply, "")]);
        }
        request.name().clone_into(&mut self.model);
        self.latest = message.at;
        Reply { request, calls }
    }

    /// The call that a result ends, with its output. Agents differ in how they mark its outcome.
    pub fn result(&mut self, message: &Message<'_>, out: &mut Sink<'_>) -> Fact {
        let id = message.members.get("toolCallId").text();
        let key = self.unanswered.remove(&*id).unwrap_or(message.key.as_role(Role::Record));
        let call = self.call(key, &id, &message.members.get("toolName").text(), message.at, out);
        let output = text_of(Field::Output, message.members.get("content"), out);
        self.latest = message.at;
        call.with(output.into_iter().map(|piece| piece.at(message.at))).until(message.at)
    }

    /// The call with this id that has no result yet.
    pub fn unanswered(&self, id: &str) -> Option<Key> {
        self.unanswered.get(id).copied()
    }

    pub fn call(&self, key: Key, id: &str, name: &str, at: Option<Time>, out: &Sink<'_>) -> Fact {
        let call = Fact::new(Kind::Tool, self.dialect, key).with_id(id).sighting(id, at);
        out.tools().named(call, name).under(self.turn)
    }

    fn tool_call(
        &mut self,
        block: &Object<'_>,
        request: Key,
        at: Option<Time>,
        out: &mut Sink<'_>,
    ) -> Fact {
        let id = block.get("id").text();
        let key = request.as_role(Role::Record).and(id.as_bytes());
        self.unanswered.insert(id.to_string(), key);
        let input = block.get("arguments").json().map(|arguments| tools::input(arguments, out));
        let call = self.call(key, &id, &block.get("name").text(), at, out);
        call.under(request).starting(at).with(input)
    }

    fn with_prompt(
        &mut self,
        node: Fact,
        message: &Message<'_>,
        author: Author,
        out: &mut Sink<'_>,
    ) -> Fact {
        let author = if self.subagent.is_some() { Author::Agent } else { author };
        let prompt = text_of(Field::Prompt, message.members.get("content"), out);
        self.latest = message.at;
        node.written_by(author).starting(message.at).with(prompt)
    }
}

/// A string, or a list of text and image blocks.
pub fn text_of(field: Field, content: Raw<'_>, out: &mut Sink<'_>) -> Vec<Content> {
    if content.json().is_none_or(|json| !json.starts_with('[')) {
        return out.json(field, content).into_iter().collect();
    }
    let mut pieces = Vec::new();
    for (slot, block) in (0..).zip(content.items()) {
        let block = block.object();
        let text = out.json(field, block.get("text"));
        let piece =
            text.unwrap_or_else(|| out.text(field, &format!("[{}]", block.get("type").text())));
        pieces.push(piece.in_slot(slot));
    }
    pieces
}

pub fn usage(usage: &Object<'_>) -> Usage {
    let tokens = Tokens {
        input: usage.get("input").u64(),
        output: usage.get("output").u64(),
        cache_read: usage.get("cacheRead").u64(),
        cache_write: usage.get("cacheWrite").u64(),
    };
    // A model with no configured price is given a cost of zero.
    let cost =
        usage.get("cost").get("total").f64().filter(|&usd| usd > 0.0).and_then(Cost::from_usd);
    Usage { cost, ..tokens.into() }
}
