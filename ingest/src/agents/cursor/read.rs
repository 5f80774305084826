//! The Cursor Agent SDK's stream, and the `run_events.ndjson` in which it stores the same messages.
//!
//! Written from the types of `@cursor/sdk` 1.5.3, with no recording.

use spanwatch_model::{
    About, Cause, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Note, Outcome,
    Remedy, Report, Role,
};

use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::formats::genai::usage::{Counts, Lies};
use crate::formats::run::{Growing, Progress, Run};
use crate::wire::json::{self, Object, Raw};

pub static MESSAGES: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| Box::new(Messages { run: Run::new(&DIALECT, origin), saying: None }),
    can_start_at: None,
};

static DIALECT: Dialect = Dialect {
    name: "Cursor Agent SDK stream",
    channel: Channel::Stream,
    counts: Counted::TOOL_CALLS.union(Counted::CALL_IDS),
    expects: &[],
};

static NO_PROMPT: Remedy =
    Remedy::new(Cause::NotRecorded, "The Cursor SDK did not echo this run's prompt.", &[]);
static CUT: Remedy =
    Remedy::new(Cause::Truncated, "The Cursor SDK shortens large arguments and results.", &[]);

pub const AGENT: &str = "cursor";

struct Messages {
    run: Run,
    /// Messages of one kind that follow each other are pieces of one text.
    saying: Option<Text>,
}

struct Text {
    key: Key,
    field: Field,
    growing: Growing,
}

fn recognises(line: &Object<'_>) -> bool {
    let is_stored =
        line.has("runId") && line.has("eventType") && line.get("payload").get("agentId").exists();
    is_stored || (line.has("type") && line.has("agent_id") && line.has("run_id"))
}

impl Reader for Messages {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = json::read(json)?;
        self.run.tick(line.get("createdAt").time(), out);
        let message =
            if line.has("payload") { line.get("payload").get("message").object() } else { line };
        // The store's `result` and `done` repeat the last status.
        let Some(kind) = message.get("type").str() else { return Ok(()) };
        if !matches!(&*kind, "assistant" | "thinking") {
            self.end_text(out);
        }
        self.enter(&message, out);
        let blocks = message.get("message").get("content").items();
        match &*kind {
            "user" => self.prompt(&blocks, out),
            "assistant" => {
                for block in blocks {
                    self.block(&block.object(), out);
                }
            }
            "thinking" => self.say(Field::Thinking, message.get("text"), out),
            "tool_call" => self.call(&message, out),
            "status" => self.status(&message, out),
            "usage" => self.usage(&message.get("usage").object(), out),
            "task" | "summary" if message.has("text") => {
                let note =
                    self.run.node(Kind::Other, self.run.here()).named(&kind).until(self.run.now);
                let text = out.json(Field::Output, message.get("text"));
                out.fact(self.run.session, note.with(text));
            }
            // `request` only carries the run's request id. It asks nothing of a person.
            "system" | "request" | "task" | "summary" => {}
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Messages {
    /// An agent is a session, and each of its runs a turn.
    fn enter(&mut self, message: &Object<'_>, out: &mut Sink<'_>) {
        let (agent, run) = (message.get("agent_id").text(), message.get("run_id").text());
        let session = Key::new(Role::Session, AGENT).and(agent.as_bytes());
        let key = session.as_role(Role::Turn).and(run.as_bytes());
        if self.run.turn != Some(key) {
            self.end_text(out);
            self.run.session = session;
            out.about(session, About::new(AGENT, &agent));
            out.mention(
                session,
                self.run
                    .begin_turn(key)
                    .with_id(run)
                    .with([Content::withheld(Field::Prompt, &NO_PROMPT)]),
            );
        }
        let model = message.get("model");
        if let Some(model) = model.get("id").or(model).str() {
            out.mention(
                session,
                Fact::new(Kind::Turn, &DIALECT, key).note(Note::Model, Some(model)),
            );
        }
    }

    fn prompt(&self, blocks: &[Raw<'_>], out: &mut Sink<'_>) {
        let Some(key) = self.run.turn else { return };
        let mut turn = Fact::new(Kind::Turn, &DIALECT, key);
        for (slot, block) in (0..).zip(blocks) {
            if let Some(text) = out.json(Field::Prompt, block.get("text")) {
                turn = turn.with([text.in_slot(slot)]);
            }
        }
        out.fact(self.run.session, turn);
    }

    fn block(&mut self, block: &Object<'_>, out: &mut Sink<'_>) {
        if !block.get("type").is("tool_use") {
            return self.say(Field::Reply, block.get("text"), out);
        }
        self.end_text(out);
        let input = block.get("input").json().map(|json| tools::input(json, out));
        out.fact(
            self.run.session,
            self.named_call(block.get("id"), block.get("name"), out).with(input),
        );
    }

    fn say(&mut self, field: Field, piece: Raw<'_>, out: &mut Sink<'_>) {
        if self.saying.as_ref().is_some_and(|text| text.field != field) {
            self.end_text(out);
        }
        let Text { key, growing, .. } = self.saying.get_or_insert_with(|| Text {
            key: self.run.here(),
            field,
            growing: Growing::default(),
        });
        if growing.push(&piece.text()) {
            self.run.say(*key, Some(out.text(field, growing.text())), Progress::Partial, out);
        }
    }

    fn end_text(&mut self, out: &mut Sink<'_>) {
        if let Some(Text { key, field, growing }) = self.saying.take()
            && !growing.text().is_empty()
        {
            self.run.say(key, Some(out.text(field, growing.text())), Progress::Whole, out);
        }
    }

    fn named_call(&self, id: Raw<'_>, name: Raw<'_>, out: &Sink<'_>) -> Fact {
        let id = id.text();
        out.tools()
            .named(self.run.node(Kind::Tool, Key::new(Role::Tool, id.as_bytes())), &name.text())
            .with_id(id)
    }

    fn call(&self, message: &Object<'_>, out: &mut Sink<'_>) {
        let result = message.get("result");
        let has_failed = result.get("status").is("error")
            || is_failed_command(message.get("args"), result.get("value"));
        let outcome = match &*message.get("status").text() {
            "completed" if !has_failed => Some(Outcome::Completed),
            "completed" | "error" => Some(Outcome::Failed),
            _ => None,
        };
        let marked = |name, content: Content| {
            let content = content.at(Some(self.run.now));
            if message.get("truncated").get(name).is_true() { content.cut(&CUT) } else { content }
        };
        let input = message.get("args").json().map(|json| marked("args", tools::input(json, out)));
        let printed = out.json(Field::Output, result).map(|printed| marked("result", printed));
        let mut call = self
            .named_call(message.get("call_id"), message.get("name"), out)
            .with(input)
            .with(printed);
        call = tools::with_tasks(call, message.get("args").json());
        if let Some(outcome) = outcome {
            call = call.until(self.run.now).ended(outcome);
        }
        out.fact(self.run.session, call);
    }

    fn status(&self, message: &Object<'_>, out: &mut Sink<'_>) {
        match &*message.get("status").text() {
            "FINISHED" => self.run.end_turn(Outcome::Completed, None, out),
            "ERROR" => {
                let error = out.json(Field::Error, message.get("message"));
                self.run.end_turn(Outcome::Failed, error, out);
            }
            "CANCELLED" | "EXPIRED" => self.run.end_turn(Outcome::Unfinished, None, out),
            _ => {}
        }
    }

    fn usage(&self, usage: &Object<'_>, out: &mut Sink<'_>) {
        // The types do not say whether the input includes the cache, but the total shows it.
        let counts = Counts {
            input: usage.get("inputTokens").u64(),
            output: usage.get("outputTokens").u64(),
            cache_read: usage.get("cacheReadTokens").u64(),
            cache_write: usage.get("cacheWriteTokens").u64(),
            reasoning: usage.get("reasoningTokens").u64(),
            total: usage.get("totalTokens").u64(),
            cache_is: Lies::Beside,
            reasoning_is: Lies::Inside,
        };
        let report = Report {
            key: self.run.here(),
            channel: Channel::Stream,
            at: Some(self.run.now),
            usage: counts.tokens().into(),
            llm_requests: None,
        };
        out.report(self.run.session, report);
    }
}

fn is_failed_command(arguments: Raw<'_>, result: Raw<'_>) -> bool {
    let Some(code) = result.get("exitCode").i64().filter(|&code| code != 0) else { return false };
    let printed = result.get("stdout").text() + result.get("stderr").text();
    !tools::found_nothing(&arguments.get("command").text(), code, &printed)
}
