//! One session's stream: which session it is, and the turns, requests and calls that both
//! vocabularies speak of.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{
    About, Author, Channel, Content, Cost, Counted, Dialect, Fact, Field, Hint, Key, Kind, Note,
    Observation, Outcome, Purpose, Rank, Ranked, Role, Time, Tokens, ToolClass, Usage,
};

use super::events::Events;
use super::wire::GREETING;
use super::{AGENT, facts, session_key};
use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::wire::json::{Object, Raw};
use crate::wire::otlp;

pub static STREAM: RecordFormat =
    RecordFormat { recognises, reader: |_| Box::<Lines>::default(), can_start_at: None };

pub(super) static DIALECT: Dialect = Dialect {
    name: "eve session stream",
    channel: Channel::Stream,
    counts: Counted::all(),
    expects: &[],
};

const KNOWN_VERSIONS: RangeInclusive<u64> = 16..=27;

#[derive(Default)]
struct Lines {
    /// None until a line gives the session an identity.
    stream: Option<Stream>,
    events: Events,
}

pub(super) struct Stream {
    pub session: Key,
    /// The time of the latest line that had one.
    pub at: Option<Time>,
    pub lineage: Lineage,
    /// The agent's name in its app.
    pub agent: String,
    /// The latest turn, which in a subagent's stream is a subagent.
    turn: Option<(Kind, Key)>,
    /// The latest turn's trace and span, if no earlier turn was in that trace.
    pub span: Option<(Key, Key)>,
    /// The traces and spans that turns have named. One that several turns share cannot be the key
    /// of any but the first.
    traces: FxHashSet<Key>,
    /// How often each call id has been used. Some models number their calls afresh in every reply.
    uses: FxHashMap<Key, u32>,
    /// Whether a prompt has been given to that turn.
    prompted: bool,
    /// Whether the latest request to end failed.
    pub request_failed: bool,
    requests: FxHashMap<Key, Request>,
    /// The calls that have no result yet, each with the request that asked for it.
    pub calls: FxHashMap<Key, Option<Key>>,
    /// Text that is still arriving, by the id of its part.
    drafts: FxHashMap<String, Draft>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lineage {
    /// A saved stream before version 27 does not say.
    Unknown,
    Root,
    /// The call that started it, until its first turn has taken it.
    Child(Option<Key>),
}

#[derive(Default)]
struct Request {
    parts: u32,
    last_output: Option<Time>,
    ran_tools: bool,
}

struct Draft {
    request: Key,
    field: Field,
    slot: u32,
    text: String,
    shown: usize,
}

fn recognises(line: &Object<'_>) -> bool {
    let is_event = line.get("type").text().contains('.') && line.get("meta").get("at").exists();
    let has_facts = line.has("at")
        && line.get("facts").items().first().is_some_and(|fact| fact.get("type").exists());
    is_event
        || has_facts
        || line.has("$eve")
        || line.has(GREETING)
        || line.get("progress").get("type").exists()
}

impl Reader for Lines {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = serde_json::from_str(json)?;
        if line.has(GREETING) {
            let greeting = line.get(GREETING).object();
            let session = session_key(&greeting.get("sessionId").text());
            self.stream
                .get_or_insert_with(|| Stream::greeted(session, &greeting, out))
                .is_alive(out);
            return Ok(());
        }
        if line.has("$eve") {
            self.stream.iter().for_each(|stream| stream.is_alive(out));
            return Ok(());
        }
        let stream = self.stream.get_or_insert_with(|| Stream::new(session_key(json), out));
        stream.at = line.get("at").or(line.get("meta").get("at")).time().or(stream.at);
        if line.has("type") {
            self.events.read(stream, &line, out);
        } else if line.has("facts") || line.has("progress") {
            let all = line.get("facts").items().into_iter().chain([line.get("progress")]);
            all.filter(|fact| fact.exists())
                .for_each(|fact| facts::read(stream, &fact.object(), out));
        } else {
            out.unknown(
                "kind of line in an eve stream, starting with",
                line.0.first().map_or("", |(name, _)| name),
            );
        }
        Ok(())
    }
}

impl Stream {
    fn new(session: Key, out: &mut Sink<'_>) -> Stream {
        out.about(
            session,
            About { agent: Ranked::new(Rank::Own, Some(AGENT)), ..About::default() },
        );
        let (agent, span, traces, uses, requests, calls, drafts) = Default::default();
        let lineage = Lineage::Unknown;
        Stream {
            session,
            span,
            traces,
            uses,
            at: None,
            lineage,
            agent,
            turn: None,
            prompted: false,
            request_failed: false,
            requests,
            calls,
            drafts,
        }
    }

    fn greeted(session: Key, greeting: &Object<'_>, out: &mut Sink<'_>) -> Stream {
        let mut stream = Stream::new(session, out);
        let parent = greeting.get("parent");
        stream.descends_from(parent.get("sessionId"), parent.get("callId"), out);
        if !parent.exists() {
            stream.lineage = Lineage::Root;
            out.about(session, About::new(AGENT, &greeting.get("sessionId").text()));
        }
        let version = greeting.get("version");
        if version.exists() && !version.u64().is_some_and(|number| KNOWN_VERSIONS.contains(&number))
        {
            let (version, first, last) =
                (version.text(), KNOWN_VERSIONS.start(), KNOWN_VERSIONS.end());
            out.unknown("eve stream version", &version);
            out.notice(format!(
                "eve stream version {version} is not among {first} to {last}, so it is read as far as possible."
            ));
        }
        stream
    }

    /// A prompt can wait for hours. The session is not over while its server still answers.
    fn is_alive(&self, out: &mut Sink<'_>) {
        out.about(self.session, About::default());
    }

    pub fn start(&mut self, runtime: &Object<'_>, out: &mut Sink<'_>) {
        self.agent = runtime.get("agentId").text().into();
        out.about(
            self.session,
            About {
                version: Ranked::new(Rank::Mentioned, runtime.get("eveVersion").str()),
                ..About::default()
            },
        );
    }

    pub fn descends_from(&mut self, session: Raw<'_>, call: Raw<'_>, out: &mut Sink<'_>) {
        let Some(id) = session.str() else { return };
        self.is_part_of(session_key(&id), out);
        out.about(
            self.session,
            About { id: Ranked::new(Rank::Mentioned, Some(id)), ..About::default() },
        );
        if self.turn.is_none() {
            self.lineage = Lineage::Child(key(Role::Tool, call));
        }
    }

    pub fn is_part_of(&self, session: Key, out: &mut Sink<'_>) {
        out.observe(self.session, Observation::SameSession(session));
    }

    pub fn end(&self, out: &mut Sink<'_>) {
        if let Some(at) = self.at.filter(|_| self.lineage == Lineage::Root) {
            out.observe(self.session, Observation::Over(at));
        }
    }

    pub fn add(&self, fact: Fact, out: &mut Sink<'_>) {
        out.fact(self.session, fact);
    }

    /// Opens a turn, and returns its fact for the caller to add.
    pub fn begin_turn(&mut self, data: &Object<'_>, out: &mut Sink<'_>) -> Fact {
        let trace = data.get("trace").object();
        let traced = otlp::span_in(trace.get("traceId"), trace.get("spanId"));
        traced.into_iter().for_each(|(trace, _)| self.is_part_of(trace, out));
        self.span = traced.filter(|&(trace, _)| self.traces.insert(trace));
        let span = traced.map(|(_, span)| span).filter(|&span| self.traces.insert(span));
        let own = span
            .unwrap_or_else(|| self.session.and(&*data.get("turnId").text()).as_role(Role::Turn));
        let turn = match &mut self.lineage {
            Lineage::Child(call) => match call.take() {
                Some(call) => subagent(call).also(own),
                None => Fact::new(Kind::Subagent, &DIALECT, own),
            }
            .named(&self.agent),
            _ => Fact::new(Kind::Turn, &DIALECT, own),
        };
        (self.turn, self.prompted, self.request_failed) = (Some((turn.kind(), own)), false, false);
        turn.starting(self.at)
    }

    /// The latest turn. A stream that is read from its middle starts inside one.
    pub fn turn(&mut self, out: &mut Sink<'_>) -> Fact {
        let Some((kind, key)) = self.turn else {
            let turn = self.begin_turn(&Object::default(), out).start_estimated();
            self.add(turn, out);
            return self.turn(out);
        };
        Fact::new(kind, &DIALECT, key)
    }

    pub fn turn_key(&mut self, out: &mut Sink<'_>) -> Key {
        self.turn(out).key()
    }

    /// The first message of a turn is its prompt. Later ones were sent while it ran.
    pub fn prompt(&mut self, text: &str, out: &mut Sink<'_>) {
        let turn = self.turn(out);
        let content = out.text(Field::Prompt, text);
        if !std::mem::replace(&mut self.prompted, true) {
            return self.add(turn.with([content]), out);
        }
        let own = turn
            .key()
            .and(text)
            .and(self.at.map_or(0, Time::nanos).to_le_bytes())
            .as_role(Role::Record);
        let prompt = Fact::new(Kind::Prompt, &DIALECT, own)
            .under(turn.key())
            .starting(self.at)
            .until(self.at);
        self.add(
            prompt.with([content]).written_by(if turn.kind() == Kind::Subagent {
                Author::Agent
            } else {
                Author::Person
            }),
            out,
        );
    }

    pub fn end_turn(&mut self, outcome: Outcome, error: Option<Content>, out: &mut Sink<'_>) {
        let turn = self.turn(out).until(self.at).ended(outcome).with(error);
        out.mention(self.session, turn);
        self.requests.clear();
        self.drafts.clear();
    }

    /// The request with this id in the latest turn.
    pub fn request(&mut self, id: &str, out: &mut Sink<'_>) -> Fact {
        let turn = self.turn_key(out);
        // The stream says when a turn ends, and a plain reply does not: a subagent's answer can
        // bring another request.
        Fact::new(Kind::Request, &DIALECT, turn.and(id).as_role(Role::Request))
            .under(turn)
            .hint(Hint::AsksForTools)
    }

    pub fn end_request(&mut self, request: Fact, out: &mut Sink<'_>) {
        self.request_failed = request.outcome() == Some(Outcome::Failed);
        // eve settles a request only after its tools, so then the model's part ended with the last
        // thing that it said.
        let state = self.requests.remove(&request.key()).unwrap_or_default();
        let said = state.last_output.filter(|_| state.ran_tools);
        let request = match said {
            Some(said) => request.until(said).end_estimated(),
            None => request.until(self.at),
        };
        self.add(request, out);
    }

    /// Starts a piece of a reply or of thinking, unless this part has begun already.
    pub fn begin_part(&mut self, part: &str, request: Key, field: Field) {
        if !self.drafts.contains_key(part) {
            let state = self.requests.entry(request).or_default();
            state.parts += 1;
            self.drafts.insert(
                part.into(),
                Draft { request, field, slot: state.parts, text: String::new(), shown: 0 },
            );
        }
    }

    pub fn extend_part(&mut self, part: &str, delta: &str, out: &mut Sink<'_>) {
        let Some(draft) = self.drafts.get_mut(part) else { return };
        draft.text.push_str(delta);
        // Each version is stored whole, so showing it only when it has grown by an eighth keeps the
        // cost linear.
        if draft.text.len() > draft.shown + draft.shown / 8 {
            draft.shown = draft.text.len();
            let content = out.text(draft.field, &draft.text).in_slot(draft.slot);
            out.mention(
                self.session,
                Fact::new(Kind::Request, &DIALECT, draft.request).with([content]),
            );
        }
    }

    pub fn end_part(&mut self, part: &str, value: Raw<'_>, out: &mut Sink<'_>) {
        let Some(draft) = self.drafts.remove(part) else { return };
        self.requests.entry(draft.request).or_default().last_output = self.at;
        let content =
            out.json(draft.field, value).map(|content| content.in_slot(draft.slot).at(self.at));
        self.add(Fact::new(Kind::Request, &DIALECT, draft.request).with(content), out);
    }

    /// The latest call with this id.
    pub fn call(&self, id: Raw<'_>) -> Option<Key> {
        let first = key(Role::Tool, id)?;
        Some(
            self.uses
                .get(&first)
                .filter(|&&uses| uses > 1)
                .map_or(first, |uses| first.and(uses.to_le_bytes())),
        )
    }

    /// Adds a sign-in. It names no call, but if only one is running, that is the one that needs it.
    pub fn hold_up_running_call(&mut self, wait: Fact, out: &mut Sink<'_>) {
        let only = self.calls.keys().next().copied().filter(|_| self.calls.len() == 1);
        let wait = wait
            .under(only)
            .under(self.turn_key(out))
            .note("call", only.map(|_| "guessed: no other was running"));
        self.add(wait.starting(self.at), out);
    }

    /// Opens a call, and returns its fact for the caller to add.
    pub fn begin_call(&mut self, call: Call<'_>, request: Option<Key>, out: &mut Sink<'_>) -> Fact {
        let id = call.id.text();
        *self.uses.entry(Key::new(Role::Tool, id.as_bytes())).or_default() += 1;
        let fact = call
            .fact(self.call(call.id), out)
            .under(request)
            .under(self.turn_key(out))
            .starting(self.at);
        self.calls.insert(fact.key(), request);
        request
            .into_iter()
            .for_each(|request| self.requests.entry(request).or_default().last_output = self.at);
        fact
    }

    pub fn end_call(
        &mut self,
        call: Key,
        outcome: Outcome,
        output: Raw<'_>,
        error: Raw<'_>,
        out: &mut Sink<'_>,
    ) {
        let request = self.calls.remove(&call).flatten();
        if let Some(request) = request.and_then(|request| self.requests.get_mut(&request)) {
            request.ran_tools = true;
        }
        let exit_code = output.get("exitCode").i64().filter(|&code| code != 0);
        let outcome = if exit_code.is_some() { outcome.max(Outcome::Failed) } else { outcome };
        let contents = [out.json(Field::Output, output), error_of(error, out)];
        let call = Fact::new(Kind::Tool, &DIALECT, call)
            .note("exit code", exit_code.map(|code| code.to_string()));
        self.add(call.until(self.at).ended(outcome).with(contents.into_iter().flatten()), out);
    }
}

/// A call as the model asked for it.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub id: Raw<'a>,
    pub name: Raw<'a>,
    pub input: Raw<'a>,
    pub starts_subagent: bool,
}

impl Call<'_> {
    pub fn fact(self, key: Option<Key>, out: &mut Sink<'_>) -> Fact {
        let key =
            key.unwrap_or_else(|| Key::new(Role::Tool, self.input.json().unwrap_or_default()));
        let mut call = out
            .tools()
            .named(Fact::new(Kind::Tool, &DIALECT, key).with_id(self.id.text()), &self.name.text());
        if self.starts_subagent {
            call = call.classed(ToolClass::Subagent);
        }
        call.with(self.input.json().map(|input| tools::input(input, out)))
    }
}

/// The subagent that a call started.
pub(super) fn subagent(call: Key) -> Fact {
    Fact::new(Kind::Subagent, &DIALECT, call.as_role(Role::Agent)).under(call)
}

pub(super) fn key(role: Role, id: Raw<'_>) -> Option<Key> {
    id.str().filter(|id| !id.is_empty()).map(|id| Key::new(role, id.as_bytes()))
}

pub(super) fn outcome(word: &str) -> Outcome {
    match word {
        "completed" => Outcome::Completed,
        "failed" => Outcome::Failed,
        "rejected" => Outcome::Rejected,
        _ => Outcome::Unfinished,
    }
}

pub(super) fn error_of(error: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    out.json(Field::Error, error.get("message").or(error.get("code")))
}

pub(super) fn usage(usage: Raw<'_>) -> Usage {
    let usage = usage.object();
    let [input, output, read, write] =
        ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]
            .map(|name| usage.get(name).u64());
    let cost = usage.get("costUsd").f64().and_then(Cost::from_usd);
    Usage { cost, ..Tokens::from_inclusive(input, output, read, write).into() }
}

pub(super) fn compaction(key: Key, name: &str, tokens_before: Raw<'_>) -> Fact {
    let before = tokens_before.u64().map(|tokens| format!("{tokens} tokens before"));
    Fact::new(Kind::Other, &DIALECT, key)
        .named(name)
        .made_for(Purpose::Compaction)
        .note(Note::Context, before)
}
