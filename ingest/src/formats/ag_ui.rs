//! AG-UI event streams, as server-sent events or JSON Lines.
//!
//! An interrupt ends a run, and the next run brings the answer. Such runs are one turn here, with
//! the wait inside it.

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Author, Cause, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Outcome,
    Remedy, Report, Role, Tokens, WaitReason,
};

use super::run::{Growing, Run};
use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::wire::json::{Object, Raw};

pub static EVENTS: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| {
        let (open, chunk, interrupts, result, calls, answered) = Default::default();
        Box::new(Events {
            run: Run::new(&DIALECT, origin),
            open,
            chunk,
            interrupts,
            result,
            calls,
            answered,
        })
    },
    can_start_at: None,
};

static DIALECT: Dialect = Dialect {
    name: "AG-UI events",
    channel: Channel::Stream,
    counts: Counted::TOOL_CALLS.union(Counted::SUBAGENTS).union(Counted::CALL_IDS),
    expects: &[],
};

static NO_PROMPT: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The prompt is in the request that started the run, and this server does not repeat it in RUN_STARTED.",
    &[],
);

const AGENT: &str = "ag-ui";
const FAMILIES: [&str; 5] = ["RUN_", "TEXT_MESSAGE_", "TOOL_CALL_", "REASONING_", "STEP_"];

struct Events {
    run: Run,
    /// Messages and arguments that are still arriving.
    open: FxHashMap<Key, (Field, Growing)>,
    /// What the latest `_CHUNK` event belongs to. The next may leave its id out, and none says that
    /// it is the last.
    chunk: Option<Key>,
    /// By session, the turn that waits and what for.
    interrupts: FxHashMap<Key, (Option<Key>, Vec<Interrupt>)>,
    /// The message and the call of the latest result.
    result: Option<(Key, Key)>,
    /// By session and id. Some servers start their ids again in every reply.
    calls: FxHashMap<(Key, Key), Uses>,
    /// By id, how many results the current turn has had.
    answered: FxHashMap<Key, u32>,
}

/// The calls that have had one id.
struct Uses {
    /// Where the first was asked for. It goes by the id alone, so that another stream can bring its
    /// result.
    first: Key,
    latest: Key,
}

struct Interrupt {
    id: String,
    wait: Key,
    call: Option<Key>,
}

fn recognises(event: &Object<'_>) -> bool {
    let has_id = ["runId", "messageId", "toolCallId"].iter().any(|id| event.has(id));
    has_id && FAMILIES.iter().any(|family| event.get("type").text().starts_with(family))
}

impl Reader for Events {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let event: Object<'_> = serde_json::from_str(json)?;
        let kind = event.get("type").text();
        self.run.tick(event.get("timestamp").time(), out);
        if !kind.ends_with("_CHUNK") {
            self.chunk.take().into_iter().for_each(|key| self.close(key, out));
        }
        self.run.agent = key_of(Role::Agent, event.get("subagentRunId"));
        match kind.rsplit_once('_').unwrap_or((&kind, "")) {
            ("RUN", "STARTED") => self.started(&event, out),
            ("RUN", "FINISHED") => self.finished(&event, out),
            ("RUN", "ERROR") => {
                self.close_all(out);
                self.run.end_turn(
                    Outcome::Failed,
                    out.json(Field::Error, event.get("message")),
                    out,
                );
            }
            ("TOOL_CALL", "RESULT") => self.result(&event, out),
            ("TOOL_CALL", phase) => self.piece(Field::Input, phase, &event, out),
            ("TEXT_MESSAGE", phase) => self.piece(Field::Reply, phase, &event, out),
            ("REASONING_MESSAGE" | "THINKING_TEXT_MESSAGE", phase) => {
                self.piece(Field::Thinking, phase, &event, out)
            }
            ("REASONING_ENCRYPTED", _) => self.verdict(&event, out),
            ("SUBAGENT", phase) => self.subagent(phase, &event, out),
            ("STEP", phase) => {
                let name = event.get("stepName").text();
                let key = self.scoped(Role::Record, "step").and(name.as_bytes());
                let step = self.run.node(Kind::Other, key).named(name).bookkeeping();
                out.fact(
                    self.run.session,
                    step.until((phase == "FINISHED").then_some(self.run.now)),
                );
            }
            ("STATE" | "ACTIVITY" | "CUSTOM", _) => {
                let name =
                    event.get("name").str().unwrap_or(kind.to_lowercase().replace('_', " ").into());
                let value =
                    ["snapshot", "delta", "content", "patch", "value"].map(|name| event.get(name));
                let value = value.into_iter().find_map(|value| out.json(Field::Output, value));
                let change =
                    self.run.node(Kind::Other, self.run.here()).named(name).until(self.run.now);
                out.fact(self.run.session, change.with(value).bookkeeping());
            }
            ("REASONING" | "THINKING" | "MESSAGES" | "RAW", _) => {}
            _ => out.unknown("event", &kind),
        }
        Ok(())
    }
}

impl Events {
    /// Some servers number their messages afresh in each run.
    fn scoped(&self, role: Role, id: &str) -> Key {
        self.run.turn.unwrap_or(self.run.session).as_role(role).and(id)
    }

    /// The latest call with an id.
    fn call(&self, id: Raw<'_>) -> Option<Key> {
        let id = key_of(Role::Tool, id)?;
        Some(self.calls.get(&(self.run.session, id)).map_or(id, |uses| uses.latest))
    }

    /// An id names a new call in each turn, and after each result.
    fn begin_call(&mut self, id: Raw<'_>) {
        let Some(bare) = key_of(Role::Tool, id) else { return };
        let results = self.answered.get(&bare).copied().unwrap_or(0);
        let place = self.scoped(Role::Tool, &id.text()).and(results.to_le_bytes());
        let uses = self
            .calls
            .entry((self.run.session, bare))
            .or_insert(Uses { first: place, latest: bare });
        uses.latest = if uses.first == place { bare } else { place };
    }

    fn started(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        self.close_all(out);
        let thread = event.get("threadId").text();
        self.run.session = Key::new(Role::Session, AGENT).and(thread.as_bytes());
        out.about(self.run.session, About::new(AGENT, &thread));
        let input = event.get("input").object();
        let messages = input.get("messages").items();
        // The client runs some tools itself, and sends their results with the next run.
        for message in messages.iter().rev().take_while(|message| message.get("role").is("tool")) {
            self.result(&message.object(), out);
        }
        if let Some((turn, interrupts)) = self.interrupts.remove(&self.run.session) {
            self.run.turn = turn;
            return interrupts
                .iter()
                .for_each(|interrupt| self.resume(interrupt, input.get("resume"), out));
        }
        self.answered.clear();
        // A run that only brings such results answers no new prompt.
        let continues = messages.last().is_some_and(|message| message.get("role").is("tool"));
        let last = messages.last().filter(|message| message.get("role").is("user"));
        let prompt = last.and_then(|message| text_of(Field::Prompt, message.get("content"), out));
        let id = event.get("runId");
        let turn = self
            .run
            .begin_turn(key_of(Role::Turn, id).unwrap_or(self.run.here()))
            .with_id(id.text());
        let prompt = prompt.or((!continues).then(|| Content::withheld(Field::Prompt, &NO_PROMPT)));
        out.fact(
            self.run.session,
            turn.with(prompt).written_by(if continues { Author::Agent } else { Author::Person }),
        );
    }

    /// Without the answer itself, a wait takes its outcome from its call.
    fn resume(&self, interrupt: &Interrupt, answers: Raw<'_>, out: &mut Sink<'_>) {
        let answer =
            answers.items().into_iter().find(|answer| answer.get("interruptId").is(&interrupt.id));
        let answer = answer.unwrap_or_default().object();
        let refused = answer.get("status").is("cancelled")
            || answer.get("payload").get("approved").bool() == Some(false);
        let wait = Fact::new(Kind::Wait, &DIALECT, interrupt.wait).until(self.run.now);
        let wait = wait.with(out.json(Field::Output, answer.get("payload")));
        out.mention(self.run.session, wait.ended(refused.then_some(Outcome::Rejected)));
        if let Some(call) = interrupt.call.filter(|_| refused) {
            out.mention(self.run.session, self.run.ended(Kind::Tool, call, Outcome::Rejected));
        }
    }

    fn finished(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        self.close_all(out);
        for (index, usage) in event.get("usage").items().into_iter().enumerate() {
            let [input, output, read, write] =
                ["inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens"]
                    .map(|n| usage.get(n).u64());
            let key = key_of(Role::Record, event.get("runId"))
                .unwrap_or(self.run.here())
                .and(index.to_le_bytes());
            let (usage, at) =
                (Tokens::from_inclusive(input, output, read, write).into(), Some(self.run.now));
            out.report(
                self.run.session,
                Report { key, channel: Channel::Stream, at, usage, llm_requests: None },
            );
        }
        let outcome = event.get("outcome").object();
        let interrupts: Vec<_> =
            outcome.get("interrupts").items().into_iter().map(|it| self.ask(it, out)).collect();
        if !interrupts.is_empty() {
            self.interrupts.insert(self.run.session, (self.run.turn, interrupts));
        } else if outcome.get("type").is("cancelled") {
            self.run.end_turn(Outcome::Unfinished, None, out);
        } else {
            self.run.end_turn(Outcome::Completed, None, out);
        }
    }

    fn ask(&self, interrupt: Raw<'_>, out: &mut Sink<'_>) -> Interrupt {
        let interrupt = interrupt.object();
        let (id, call) = (interrupt.get("id").text(), self.call(interrupt.get("toolCallId")));
        let key = self.run.here().as_role(Role::Wait).and(id.as_bytes());
        let is_permission =
            matches!(&*interrupt.get("reason").text(), "tool_call" | "confirmation");
        let wait = self
            .run
            .node(Kind::Wait, key)
            .under(call)
            .with(out.json(Field::Prompt, interrupt.get("message")));
        out.fact(
            self.run.session,
            wait.asked().waiting_for(if !is_permission {
                WaitReason::Question
            } else {
                WaitReason::Permission
            }),
        );
        Interrupt { id: id.into(), wait: key, call }
    }

    /// The start, a delta or the end of a message or of a call's arguments.
    fn piece(&mut self, field: Field, phase: &str, event: &Object<'_>, out: &mut Sink<'_>) {
        let call_id = event.get("toolCallId");
        if event.has("toolCallName") {
            self.begin_call(call_id);
        }
        let message = event.get("messageId").str().map(|id| self.scoped(Role::Record, &id));
        let named = if field == Field::Input { self.call(call_id) } else { message };
        // Thinking had no id before it was called reasoning.
        let unnamed =
            || self.open.iter().find(|(_, (open, _))| *open == field).map(|(key, _)| *key);
        let key = named.or_else(unnamed).unwrap_or(self.run.here());
        if phase == "CHUNK" {
            self.chunk
                .replace(key)
                .filter(|&last| last != key)
                .into_iter()
                .for_each(|last| self.close(last, out));
        }
        if let Some(name) = event.get("toolCallName").str() {
            out.fact(
                self.run.session,
                out.tools().named(self.run.node(Kind::Tool, key), &name).with_id(call_id.text()),
            );
        }
        let field = if event.get("role").is("user") { Field::Prompt } else { field };
        let (_, growing) = self.open.entry(key).or_insert((field, Growing::default()));
        if phase == "END" {
            self.close(key, out);
        } else if growing.push(&event.get("delta").text()) {
            self.show(key, false, out);
        }
    }

    fn show(&self, key: Key, is_whole: bool, out: &mut Sink<'_>) {
        let Some((field, growing)) =
            self.open.get(&key).filter(|(_, growing)| !growing.text.is_empty())
        else {
            return;
        };
        let (owner, text) = match field {
            Field::Input => {
                (Fact::new(Kind::Tool, &DIALECT, key), tools::input(&growing.text, out))
            }
            Field::Prompt => match self.run.turn {
                Some(turn) => {
                    (Fact::new(Kind::Turn, &DIALECT, turn), out.text(Field::Prompt, &growing.text))
                }
                None => return,
            },
            _ => return self.run.say(key, Some(out.text(*field, &growing.text)), is_whole, out),
        };
        out.mention(self.run.session, owner.with([text.at(Some(self.run.now))]));
    }

    fn close(&mut self, key: Key, out: &mut Sink<'_>) {
        self.show(key, true, out);
        self.open.remove(&key);
    }

    /// What a run leaves open was cut off, and stays open.
    fn close_all(&mut self, out: &mut Sink<'_>) {
        self.open.keys().for_each(|&key| self.show(key, false, out));
        self.open.clear();
    }

    fn result(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        let id = event.get("toolCallId");
        let Some((bare, key)) = key_of(Role::Tool, id).zip(self.call(id)) else { return };
        *self.answered.entry(bare).or_default() += 1;
        self.result = key_of(Role::Record, event.get("messageId")).map(|message| (message, key));
        let outcome = if event.has("error") { Outcome::Failed } else { Outcome::Completed };
        let call = self.run.ended(Kind::Tool, key, outcome).with_id(event.get("toolCallId").text());
        let printed = text_of(Field::Output, event.get("content"), out);
        out.fact(self.run.session, call.with(printed));
    }

    /// A result has no error flag. Pydantic AI follows a bad one with its outcome, in plain JSON.
    fn verdict(&self, event: &Object<'_>, out: &mut Sink<'_>) {
        let about = key_of(Role::Record, event.get("entityId"));
        let Some((_, call)) = self.result.filter(|(message, _)| Some(*message) == about) else {
            return;
        };
        let value = event.get("encryptedValue").text();
        let outcome = match &*Raw::of(&value).get("pydantic_ai").get("outcome").text() {
            "denied" => Outcome::Rejected,
            "retried" | "failed" => Outcome::Failed,
            _ => return,
        };
        out.mention(self.run.session, Fact::new(Kind::Tool, &DIALECT, call).ended(outcome));
    }

    fn subagent(&mut self, phase: &str, event: &Object<'_>, out: &mut Sink<'_>) {
        let Some(key) = self.run.agent else { return };
        self.run.agent = key_of(Role::Agent, event.get("parentSubagentRunId"));
        let agent = match phase {
            "STARTED" => {
                self.run.node(Kind::Subagent, key).under(self.call(event.get("parentToolCallId")))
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
