//! AG-UI event streams, as server-sent events or JSON Lines.
//!
//! An interrupt ends a run, and the next run brings the answer. Such runs are one turn here, with
//! the wait inside it.

mod calls;
mod interrupts;
mod results;
mod texts;

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{
    About, Author, Cause, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Outcome,
    Remedy, Report, Role,
};

use self::calls::Calls;
use self::interrupts::Interrupt;
use self::texts::Texts;
use super::genai::usage::Counts;
use super::run::Run;
use crate::api::{Origin, Reader, RecordFormat, Sink};
use crate::wire::json::{self, Object, Raw};

pub static EVENTS: RecordFormat =
    RecordFormat { recognises, reader: |origin| Box::new(Events::new(origin)), can_start_at: None };

static DIALECT: Dialect = Dialect {
    name: "AG-UI events",
    channel: Channel::Stream,
    counts: Counted::TOOL_CALLS.union(Counted::SUBAGENTS).union(Counted::CALL_IDS),
    expects: &[],
};

static NO_PROMPT: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The prompt is in the request that started the run, and this server does not repeat it \
     in RUN_STARTED.",
    &[],
);

const AGENT: &str = "ag-ui";
const PREFIXES: [&str; 5] = ["RUN_", "TEXT_MESSAGE_", "TOOL_CALL_", "REASONING_", "STEP_"];

struct Events {
    run: Run,
    texts: Texts,
    calls: Calls,
    /// By session.
    paused: FxHashMap<Key, PausedTurn>,
    latest_result: Option<CallResult>,
}

struct PausedTurn {
    turn: Option<Key>,
    interrupts: Vec<Interrupt>,
}

#[derive(Clone, Copy)]
struct CallResult {
    message: Key,
    call: Key,
}

fn recognises(event: &Object<'_>) -> bool {
    let has_id = ["runId", "messageId", "toolCallId"].iter().any(|id| event.has(id));
    has_id && PREFIXES.iter().any(|prefix| event.get("type").text().starts_with(prefix))
}

impl Reader for Events {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let event: Object<'_> = json::read(json)?;
        let kind = event.get("type").text();
        self.run.tick(event.get("timestamp").time(), out);
        if !kind.ends_with("_CHUNK") {
            self.texts.end_chunks(&self.run, out);
        }
        self.run.agent = key_of(Role::Agent, event.get("subagentRunId"));
        match kind.rsplit_once('_').unwrap_or((&kind, "")) {
            ("RUN", "STARTED") => self.started(&event, out),
            ("RUN", "FINISHED") => self.finished(&event, out),
            ("RUN", "ERROR") => self.failed(&event, out),
            ("TOOL_CALL", "RESULT") => self.result(&event, out),
            ("TOOL_CALL", phase) => self.piece(Field::Input, phase, &event, out),
            ("TEXT_MESSAGE", phase) => self.piece(Field::Reply, phase, &event, out),
            ("REASONING_MESSAGE" | "THINKING_TEXT_MESSAGE", phase) => {
                self.piece(Field::Thinking, phase, &event, out)
            }
            ("REASONING_ENCRYPTED", _) => self.outcome_of_result(&event, out),
            ("SUBAGENT", phase) => self.subagent(phase, &event, out),
            ("STEP", phase) => self.step(phase, &event, out),
            ("STATE" | "ACTIVITY" | "CUSTOM", _) => self.change(&kind, &event, out),
            ("MESSAGES", _) => self.errors_in_snapshot(&event, out),
            ("REASONING" | "THINKING" | "RAW", _) => {}
            _ => out.unknown("event", &kind),
        }
        Ok(())
    }
}

impl Events {
    fn new(origin: &Origin) -> Events {
        Events {
            run: Run::new(&DIALECT, origin),
            texts: Texts::default(),
            calls: Calls::default(),
            paused: FxHashMap::default(),
            latest_result: None,
        }
    }

    /// Some servers number their messages afresh in each run.
    fn scoped(&self, role: Role, id: &str) -> Key {
        self.run.turn.unwrap_or(self.run.session).as_role(role).and(id)
    }

    fn started(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        self.texts.cut_off(&self.run, out);
        self.enter_thread(&event.get("threadId").text(), out);
        let input = event.get("input").object();
        let messages = input.get("messages").items();
        // The client runs some tools itself, and sends their results with the next run.
        for message in messages.iter().rev().take_while(|message| message.get("role").is("tool")) {
            self.result(&message.object(), out);
        }
        if let Some(paused) = self.paused.remove(&self.run.session) {
            self.run.turn = paused.turn;
            for interrupt in paused.interrupts {
                interrupt.resume(input.get("resume"), &self.run, out);
            }
        } else {
            let last_message = messages.last().copied().unwrap_or_default();
            self.begin_turn(event.get("runId"), &last_message.object(), out);
        }
    }

    fn enter_thread(&mut self, thread: &str, out: &mut Sink<'_>) {
        self.run.session = Key::new(Role::Session, AGENT).and(thread.as_bytes());
        out.about(self.run.session, About::new(AGENT, thread));
    }

    fn begin_turn(&mut self, id: Raw<'_>, last_message: &Object<'_>, out: &mut Sink<'_>) {
        self.calls.begin_turn();
        let key = key_of(Role::Turn, id).unwrap_or(self.run.here());
        let turn = self.run.begin_turn(key).with_id(id.text());
        let withheld = Content::withheld(Field::Prompt, &NO_PROMPT);
        let turn = match &*last_message.get("role").text() {
            // A run that only brings results answers no new prompt.
            "tool" => turn.written_by(Author::Agent),
            "user" => {
                let prompt = text_of(Field::Prompt, last_message.get("content"), out);
                turn.with([prompt.unwrap_or(withheld)]).written_by(Author::Person)
            }
            _ => turn.with([withheld]).written_by(Author::Person),
        };
        out.fact(self.run.session, turn);
    }

    fn finished(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        self.texts.cut_off(&self.run, out);
        self.report_usage(event, out);
        let outcome = event.get("outcome").object();
        let mut interrupts = Vec::new();
        for interrupt in outcome.get("interrupts").items().into_iter().map(Raw::object) {
            let call = self.calls.latest(interrupt.get("toolCallId"), &self.run);
            interrupts.push(Interrupt::open(&interrupt, call, &self.run, out));
        }
        if !interrupts.is_empty() {
            self.paused.insert(self.run.session, PausedTurn { turn: self.run.turn, interrupts });
        } else if outcome.get("type").is("cancelled") {
            self.end_turn(Outcome::Unfinished, None, out);
        } else {
            self.end_turn(Outcome::Completed, None, out);
        }
    }

    /// A run that is refused fails before it has started.
    fn failed(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        self.texts.cut_off(&self.run, out);
        if self.run.turn.is_none() {
            if let Some(thread) = event.get("threadId").str() {
                self.enter_thread(&thread, out);
            }
            self.begin_turn(event.get("runId"), &Object::default(), out);
        }
        let error = out.json(Field::Error, event.get("message"));
        self.end_turn(Outcome::Failed, error, out);
    }

    fn end_turn(&mut self, outcome: Outcome, error: Option<Content>, out: &mut Sink<'_>) {
        self.run.end_turn(outcome, error, out);
        self.run.turn = None;
    }

    fn report_usage(&self, event: &Object<'_>, out: &mut Sink<'_>) {
        let run = key_of(Role::Record, event.get("runId")).unwrap_or(self.run.here());
        for (index, usage) in event.get("usage").items().into_iter().map(Raw::object).enumerate() {
            let counts = Counts {
                input: usage.get("inputTokens").u64(),
                output: usage.get("outputTokens").u64(),
                cache_read: usage.get("cachedInputTokens").u64(),
                cache_write: usage.get("cacheWriteInputTokens").u64(),
                reasoning: usage.get("reasoningTokens").u64(),
                total: usage.get("totalTokens").u64(),
                ..Counts::default()
            };
            let report = Report {
                key: run.and(index.to_le_bytes()),
                channel: Channel::Stream,
                at: Some(self.run.now),
                usage: counts.tokens().into(),
                llm_requests: None,
            };
            out.report(self.run.session, report);
        }
    }

    /// The start, a delta or the end of a message or of a call's arguments.
    fn piece(&mut self, field: Field, phase: &str, event: &Object<'_>, out: &mut Sink<'_>) {
        let call_id = event.get("toolCallId");
        if event.has("toolCallName") {
            self.calls.begin(call_id, &self.run);
        }
        let named = if field == Field::Input {
            self.calls.latest(call_id, &self.run)
        } else {
            event.get("messageId").str().map(|id| self.scoped(Role::Record, &id))
        };
        // Thinking had no id before it was called reasoning.
        let key = named.or_else(|| self.texts.any_open(field)).unwrap_or(self.run.here());
        if phase == "CHUNK" {
            self.texts.chunk_of(key, &self.run, out);
        }
        if let Some(name) = event.get("toolCallName").str() {
            let call = out.tools().named(self.run.node(Kind::Tool, key), &name);
            out.fact(self.run.session, call.with_id(call_id.text()));
        }
        if phase == "END" {
            self.texts.end(key, &self.run, out);
        } else {
            let field = if event.get("role").is("user") { Field::Prompt } else { field };
            self.texts.push(key, field, &event.get("delta").text(), &self.run, out);
        }
    }

    fn result(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        let id = event.get("toolCallId");
        let Some(call) = self.calls.end(id, &self.run) else { return };
        let message = key_of(Role::Record, event.get("messageId"));
        self.latest_result = message.map(|message| CallResult { message, call });
        let printed = text_of(Field::Output, event.get("content"), out);
        let call = self.run.ended(Kind::Tool, call, Outcome::Completed).with_id(id.text());
        out.fact(self.run.session, results::conclude(call.with(printed), event));
    }

    /// A tool's message can have an error, unlike its event. Ids may repeat from turn to turn, and
    /// within one, so only this turn's last message with each id is read.
    fn errors_in_snapshot(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        let mut seen = FxHashSet::default();
        for message in event.get("messages").items().into_iter().rev().map(Raw::object) {
            if message.get("role").is("user") {
                break;
            }
            if let Some(call) = self.calls.latest(message.get("toolCallId"), &self.run)
                && seen.insert(call)
                && let Some(error) = out.json(Field::Error, message.get("error"))
            {
                let call = Fact::new(Kind::Tool, &DIALECT, call).ended(Outcome::Failed);
                out.mention(self.run.session, call.with([error]));
            }
        }
    }

    fn outcome_of_result(&self, event: &Object<'_>, out: &mut Sink<'_>) {
        let Some(CallResult { message, call }) = self.latest_result else { return };
        if key_of(Role::Record, event.get("entityId")) != Some(message) {
            return;
        }
        let Some(outcome) = results::outcome_in(&event.get("encryptedValue").text()) else {
            return;
        };
        out.mention(self.run.session, Fact::new(Kind::Tool, &DIALECT, call).ended(outcome));
    }

    fn step(&self, phase: &str, event: &Object<'_>, out: &mut Sink<'_>) {
        let name = event.get("stepName").text();
        let key = self.scoped(Role::Record, "step").and(name.as_bytes());
        let mut step = self.run.node(Kind::Other, key).named(name).bookkeeping();
        if phase == "FINISHED" {
            step = step.until(self.run.now);
        }
        out.fact(self.run.session, step);
    }

    /// A change of state, or an event of the server's own.
    fn change(&self, kind: &str, event: &Object<'_>, out: &mut Sink<'_>) {
        let name = event.get("name").str().unwrap_or(kind.to_lowercase().replace('_', " ").into());
        let members = ["snapshot", "delta", "content", "patch", "value"];
        let value = members.iter().find_map(|member| out.json(Field::Output, event.get(member)));
        let change = self.run.node(Kind::Other, self.run.here()).named(name).until(self.run.now);
        out.fact(self.run.session, change.with(value).bookkeeping());
    }

    fn subagent(&mut self, phase: &str, event: &Object<'_>, out: &mut Sink<'_>) {
        let Some(key) = self.run.agent else { return };
        self.run.agent = key_of(Role::Agent, event.get("parentSubagentRunId"));
        let agent = match phase {
            "STARTED" => {
                let call = self.calls.latest(event.get("parentToolCallId"), &self.run);
                self.run.node(Kind::Subagent, key).under(call)
            }
            "ERROR" => self
                .run
                .ended(Kind::Subagent, key, Outcome::Failed)
                .with(out.json(Field::Error, event.get("message"))),
            _ => self.run.ended(Kind::Subagent, key, Outcome::Completed),
        };
        out.fact(
            self.run.session,
            agent.with_id(event.get("subagentRunId").text()).named(event.get("name").text()),
        );
    }
}

fn key_of(role: Role, id: Raw<'_>) -> Option<Key> {
    id.str().filter(|id| !id.is_empty()).map(|id| Key::new(role, id.as_bytes()))
}

/// Content is a string or a list of parts. A list that is more than one text is kept as JSON.
fn text_of(field: Field, content: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    let only = if let [part] = content.items()[..] { part.get("text") } else { Raw::default() };
    out.json(field, only.or(content))
}
