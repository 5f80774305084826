//! A session's entries: one for each prompt, reply and result, with settings and bookkeeping
//! between them.

use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Author, Channel, Content, Cost, Counted, Dialect, Fact, Field, Handover, Key, Kind,
    Lifetime, Note, Observation, Outcome, Purpose, Rank, Ranked, Role, Time, Tokens, Usage,
};

use super::keys::{AGENT, reply_mark, session_key};
use crate::api::tools::Tools;
use crate::api::{Origin, Reader, RecordFormat, Sink, tools};
use crate::wire::json::{Object, Raw};

pub static TRANSCRIPT: RecordFormat = RecordFormat { recognises, reader: open, can_start_at: None };

/// A retried request leaves no entry, so no errors does not mean none.
static DIALECT: Dialect = Dialect {
    name: "OpenClaw transcript",
    channel: Channel::Transcript,
    counts: Counted::all().difference(Counted::ERRORS),
    expects: &[],
};

/// How far a span's start may be from the time that the transcript gives for it.
const SLACK: Duration = Duration::from_secs(5);

pub(super) struct Transcript {
    session: Key,
    /// Set in a subagent's session, whose work all goes under one node.
    subagent: Option<Key>,
    turn: Option<Key>,
    /// The time of the entry before this one.
    previous: Option<Time>,
    /// By id, the calls that have no result yet. A later reply can use an id again.
    unanswered: FxHashMap<String, Key>,
}

fn recognises(entry: &Object<'_>) -> bool {
    let is_header = entry.get("type").is("session") && entry.has("version") && entry.has("cwd");
    let is_message =
        entry.get("type").is("message") && entry.has("parentId") && entry.has("message");
    (is_header || is_message) && entry.has("id") && entry.has("timestamp")
}

fn open(origin: &Origin) -> Box<dyn Reader> {
    Box::new(Transcript::new(origin.stem().unwrap_or_default()))
}

impl Reader for Transcript {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let entry: Object<'_> = serde_json::from_str(json)?;
        let at = entry.get("timestamp").time().or(self.previous);
        let id = entry.get("id").str().unwrap_or(json.into());
        let key = self.session.and(id.as_bytes());
        match &*entry.get("type").text() {
            "session" => {
                self.session = session_key(&id);
                let rank = if self.subagent.is_some() { Rank::Fallback } else { Rank::Own };
                let cwd = Ranked::new(rank, entry.get("cwd").str());
                let id = Ranked::new(rank, Some(&id));
                out.about(self.session, About { id, cwd, born: at, ..About::new(AGENT, "") });
            }
            "message" => {
                let message = entry.get("message").object();
                match &*message.get("role").text() {
                    "user" => self.prompt(&message, key, at, out),
                    "assistant" => self.reply(&message, key, at, out),
                    "toolResult" => self.result(&message, key, at, out),
                    "custom" | "system" => {}
                    other => out.unknown("message role", other),
                }
            }
            "compaction" | "reset" | "branch_summary" => self.context_change(&entry, key, at, out),
            "session_info" => {
                let title = Ranked::new(
                    Rank::Latest(at.map_or(0, Time::millis) as u64),
                    entry.get("name").str(),
                );
                out.about(self.session, About { title, ..About::default() });
            }
            "model_change" | "thinking_level_change" | "custom" | "custom_message" | "label" => {}
            other => out.unknown("entry type", other),
        }
        self.previous = at;
        Ok(())
    }
}

impl Transcript {
    pub fn new(id: &str) -> Transcript {
        Transcript {
            session: session_key(id),
            subagent: None,
            turn: None,
            previous: None,
            unanswered: FxHashMap::default(),
        }
    }

    /// `name` is the session key by which the spawning call's result knows it.
    pub fn of_subagent(id: &str, name: &str, out: &mut Sink<'_>) -> Transcript {
        out.observe(session_key(id), Observation::SameSession(session_key(name)));
        Transcript { subagent: Some(Key::new(Role::Agent, name)), ..Transcript::new(id) }
    }

    fn prompt(&mut self, message: &Object<'_>, key: Key, at: Option<Time>, out: &mut Sink<'_>) {
        let turn = match self.subagent {
            Some(agent) if self.turn.is_none() => Fact::new(Kind::Subagent, &DIALECT, agent),
            Some(agent) => {
                Fact::new(Kind::Prompt, &DIALECT, key.as_role(Role::Record)).under(agent)
            }
            None => Fact::new(Kind::Turn, &DIALECT, key.as_role(Role::Turn)),
        };
        self.turn = self.subagent.or(Some(turn.key()));
        // A subagent's report comes back as a user's message that says where it is from.
        let is_report =
            message.get("provenance").get("kind").str().is_some_and(|kind| kind != "external_user");
        let prompt = text_of(Field::Prompt, message.get("content"), out);
        let is_persons = !is_report && self.subagent.is_none();
        let author = if is_persons { Author::Person } else { Author::Agent };
        out.fact(self.session, turn.written_by(author).starting(at).with(prompt));
    }

    /// An entry that replaces the history with a summary, or clears it.
    fn context_change(&self, entry: &Object<'_>, key: Key, at: Option<Time>, out: &mut Sink<'_>) {
        let kind = entry.get("type").text();
        let before =
            entry.get("tokensBefore").u64().map(|tokens| format!("{tokens} tokens before"));
        let mut change = Fact::new(Kind::Other, &DIALECT, key.as_role(Role::Record))
            .under(self.turn)
            .named(kind.replace('_', " "))
            .starting(at)
            .until(at)
            .note(Note::Context, before)
            .with(out.json(Field::Output, entry.get("summary")));
        if kind == "compaction" {
            change = change.made_for(Purpose::Compaction);
        }
        out.fact(self.session, change);
    }

    fn reply(&mut self, message: &Object<'_>, key: Key, at: Option<Time>, out: &mut Sink<'_>) {
        // The gateway notes what it sent to a chat as a reply of its own, which no model wrote.
        if message.get("provider").is(AGENT) {
            return;
        }
        let key = key.as_role(Role::Request);
        let outcome = match &*message.get("stopReason").text() {
            "error" => Outcome::Failed,
            "aborted" => Outcome::Unfinished,
            _ => Outcome::Completed,
        };
        let content = message.get("content");
        let mut request = Fact::new(Kind::Request, &DIALECT, key)
            .under(self.turn)
            .named(message.get("model").text())
            .starting(message.get("timestamp").time().or(self.previous))
            .until(at)
            .ended(outcome)
            .used(usage(&message.get("usage").object()))
            .note(Note::Provider, message.get("provider").str())
            .with(out.json(Field::Error, message.get("errorMessage")))
            .with(content.str().map(|text| out.text(Field::Reply, &text)));
        for (slot, block) in (0..).zip(content.items().into_iter().map(Raw::object)) {
            let said = match &*block.get("type").text() {
                "text" => out.json(Field::Reply, block.get("text")),
                "thinking" => out.json(Field::Thinking, block.get("thinking")),
                "toolCall" => {
                    self.tool_call(&block, key, at, out);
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
        if let Some(output) = request.usage().and_then(|usage| usage.tokens.output) {
            self.leave_mark(reply_mark(request.name(), output), request.start(), out);
        }
        out.fact(self.session, request);
    }

    fn tool_call(
        &mut self,
        block: &Object<'_>,
        request: Key,
        at: Option<Time>,
        out: &mut Sink<'_>,
    ) {
        let id = block.get("id").text();
        let key = request.as_role(Role::Record).and(id.as_bytes());
        self.unanswered.insert(id.to_string(), key);
        let input = block.get("arguments").json().map(|arguments| tools::input(arguments, out));
        self.leave_mark(Key::new(Role::Tool, id.as_bytes()), at, out);
        let call = call(out.tools(), key, &id, &block.get("name").text(), at);
        out.fact(self.session, call.under(request).under(self.turn).starting(at).with(input));
    }

    /// Leaves a mark for the trace that has the same call or reply.
    fn leave_mark(&self, mark: Key, at: Option<Time>, out: &mut Sink<'_>) {
        let Some(at) = at else { return };
        let handover = Handover::Leaves { mark, from: at - SLACK, until: at + SLACK };
        out.observe(self.session, Observation::Handover(handover));
    }

    fn result(&mut self, message: &Object<'_>, key: Key, at: Option<Time>, out: &mut Sink<'_>) {
        let details = message.get("details").object();
        // A command that exits non-zero is not marked as an error.
        let exit_code = details.get("exitCode").i64().filter(|&code| code != 0);
        let has_failed = message.get("isError").is_true() || exit_code.is_some();
        let outcome = match &*details.get("status").text() {
            "blocked" | "denied" | "forbidden" => Outcome::Rejected,
            "error" | "failed" => Outcome::Failed,
            _ => {
                if has_failed {
                    Outcome::Failed
                } else {
                    Outcome::Completed
                }
            }
        };
        let id = message.get("toolCallId").text();
        let key = self.unanswered.remove(&*id).unwrap_or(key.as_role(Role::Record));
        let call = call(out.tools(), key, &id, &message.get("toolName").text(), at);
        if let Some(name) = details.get("childSessionKey").str().filter(|name| is_subagent(name)) {
            let agent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, name.as_bytes()));
            out.mention(
                self.session,
                agent.under(call.key()).lasting(Lifetime::Background).note("session", Some(&name)),
            );
            out.observe(self.session, Observation::SameSession(session_key(&name)));
        }
        let output = text_of(Field::Output, message.get("content"), out);
        let call = call.under(self.turn).until(at).ended(outcome).with(output);
        out.fact(self.session, call.note("exit code", exit_code.map(|code| code.to_string())));
    }
}

fn call(tools: Tools, key: Key, id: &str, name: &str, at: Option<Time>) -> Fact {
    tools.named(Fact::new(Kind::Tool, &DIALECT, key).with_id(id).sighting(id, at), name)
}

/// Whether a session key is a subagent's: `agent:<agent>:subagent:<id>`.
pub(super) fn is_subagent(name: &str) -> bool {
    name.contains(":subagent:")
}

/// A string, or a list of text and image blocks.
fn text_of(field: Field, content: Raw<'_>, out: &mut Sink<'_>) -> Vec<Content> {
    let blocks = content.items();
    if blocks.is_empty() {
        return out.json(field, content).into_iter().collect();
    }
    let mut pieces = Vec::new();
    for (slot, block) in (0..).zip(blocks) {
        let block = block.object();
        let text = out.json(field, block.get("text"));
        let piece =
            text.unwrap_or_else(|| out.text(field, &format!("[{}]", block.get("type").text())));
        pieces.push(piece.in_slot(slot));
    }
    pieces
}

fn usage(usage: &Object<'_>) -> Usage {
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
