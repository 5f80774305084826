//! One session's stream: which session it is, and the turns, requests and calls that both
//! vocabularies speak of.

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{
    About, Author, Content, Fact, Field, Hint, Key, Kind, Observation, Outcome, Rank, Ranked, Role,
    Time,
};

use super::nodes::{AGENT, Call, DIALECT, error_of, key, session_key, subagent};
use crate::api::Sink;
use crate::api::tools::found_nothing;
use crate::formats::run::{CallIds, Growing};
use crate::wire::json::{Object, Raw};
use crate::wire::otlp;

pub(super) struct Stream {
    pub session: Key,
    /// The time of the latest line that had one.
    pub at: Option<Time>,
    pub lineage: Lineage,
    /// The agent's name in its app.
    pub agent: String,
    /// The latest turn, which in a subagent's stream is a subagent.
    turn: Option<(Kind, Key)>,
    /// The latest turn's trace, if no earlier turn was in it.
    pub own_trace: Option<Key>,
    /// The traces and spans that turns have named. One that several turns share cannot be the key
    /// of any but the first.
    traces: FxHashSet<Key>,
    call_ids: CallIds,
    calls_begun: u64,
    /// Whether a prompt has been given to the latest turn.
    prompted: bool,
    /// Whether the latest request to end failed.
    pub request_failed: bool,
    requests: FxHashMap<Key, Request>,
    /// The calls that have no result yet, each with the request that asked for it.
    pub calls: FxHashMap<Key, Option<Key>>,
    /// The commands of those among them that run one.
    commands: FxHashMap<Key, String>,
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
    growing: Growing,
}

impl Stream {
    pub fn new(session: Key, out: &mut Sink<'_>) -> Stream {
        out.about(
            session,
            About { agent: Ranked::new(Rank::Own, Some(AGENT)), ..About::default() },
        );
        Stream {
            session,
            at: None,
            lineage: Lineage::Unknown,
            agent: String::new(),
            turn: None,
            own_trace: None,
            traces: FxHashSet::default(),
            call_ids: CallIds::default(),
            calls_begun: 0,
            prompted: false,
            request_failed: false,
            requests: FxHashMap::default(),
            calls: FxHashMap::default(),
            commands: FxHashMap::default(),
            drafts: FxHashMap::default(),
        }
    }

    /// A prompt can wait for hours. The session is not over while its server still answers.
    pub fn is_alive(&self, out: &mut Sink<'_>) {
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
        if self.lineage == Lineage::Root
            && let Some(at) = self.at
        {
            out.observe(self.session, Observation::Over(at));
        }
    }

    pub fn add(&self, fact: Fact, out: &mut Sink<'_>) {
        out.fact(self.session, fact);
    }

    /// Opens a turn, and returns its fact for the caller to add.
    pub fn begin_turn(&mut self, data: &Object<'_>, out: &mut Sink<'_>) -> Fact {
        let trace = data.get("trace").object();
        let mut own = self.session.and(&*data.get("turnId").text()).as_role(Role::Turn);
        self.own_trace = None;
        if let Some((trace, span)) = otlp::span_in(trace.get("traceId"), trace.get("spanId")) {
            self.is_part_of(trace, out);
            if self.traces.insert(trace) {
                self.own_trace = Some(trace);
            }
            if self.traces.insert(span) {
                own = span;
            }
        }
        let turn = match self.lineage {
            Lineage::Child(Some(call)) => {
                self.lineage = Lineage::Child(None);
                subagent(call).also(own).named(&self.agent)
            }
            Lineage::Child(None) => Fact::new(Kind::Subagent, &DIALECT, own).named(&self.agent),
            Lineage::Root | Lineage::Unknown => Fact::new(Kind::Turn, &DIALECT, own),
        };
        self.turn = Some((turn.kind(), own));
        self.prompted = false;
        self.request_failed = false;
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
        if !self.prompted {
            self.prompted = true;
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
        let author = if turn.kind() == Kind::Subagent { Author::Agent } else { Author::Person };
        self.add(prompt.with([content]).written_by(author), out);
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
        let request = match state.last_output {
            Some(said) if state.ran_tools => request.until(said).end_estimated(),
            _ => request.until(self.at),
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
                Draft { request, field, slot: state.parts, growing: Growing::default() },
            );
        }
    }

    pub fn extend_part(&mut self, part: &str, delta: &str, out: &mut Sink<'_>) {
        let Some(draft) = self.drafts.get_mut(part) else { return };
        if draft.growing.push(delta) {
            let content = out.text(draft.field, draft.growing.text()).in_slot(draft.slot);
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
        id.str().filter(|id| !id.is_empty()).map(|id| self.call_ids.latest(&id))
    }

    /// Adds a sign-in. It names no call, but if only one is running, that is the one that needs it.
    pub fn hold_up_running_call(&mut self, wait: Fact, out: &mut Sink<'_>) {
        let only = if self.calls.len() == 1 { self.calls.keys().next().copied() } else { None };
        let wait = wait
            .under(only)
            .under(self.turn_key(out))
            .note("call", only.map(|_| "guessed: no other was running"));
        self.add(wait.starting(self.at), out);
    }

    /// Opens a call, and returns its fact for the caller to add.
    pub fn begin_call(&mut self, call: Call<'_>, request: Option<Key>, out: &mut Sink<'_>) -> Fact {
        let turn = self.turn_key(out);
        // Its number in the stream tells a call from others with its id.
        self.calls_begun += 1;
        let own = self.session.and(self.calls_begun.to_le_bytes());
        self.call_ids.begin(&call.id.text(), own, request.unwrap_or(turn));
        let fact = call.fact(self.call(call.id), out).under(request).under(turn).starting(self.at);
        self.calls.insert(fact.key(), request);
        if let Some(command) = call.input.get("command").str() {
            self.commands.insert(fact.key(), command.into());
        }
        if let Some(request) = request {
            self.requests.entry(request).or_default().last_output = self.at;
        }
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
        let command = self.commands.remove(&call).unwrap_or_default();
        let printed = || output.get("stdout").text() + output.get("stderr").text();
        let has_failed = exit_code.is_some_and(|code| !found_nothing(&command, code, &printed()));
        let outcome = if has_failed { outcome.max(Outcome::Failed) } else { outcome };
        let call = Fact::new(Kind::Tool, &DIALECT, call)
            .until(self.at)
            .ended(outcome)
            .with(out.json(Field::Output, output))
            .with(error_of(error, out))
            .note("exit code", exit_code.map(|code| code.to_string()));
        self.add(call, out);
    }
}
