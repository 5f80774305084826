//! The Cursor Agent SDK's stream, and the `run_events.ndjson` in which it stores the same messages.
//!
//! Written from the types of `@cursor/sdk` 1.5.3, with no recording.

use spanwatch_model::{
    About, Cause, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Note, Outcome,
    Remedy, Report, Role, Tokens,
};

use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::formats::run::{Growing, Run};
use crate::wire::json::{Object, Raw};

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
    saying: Option<(Key, Field, Growing)>,
}

fn recognises(line: &Object<'_>) -> bool {
    let is_stored =
        line.has("runId") && line.has("eventType") && line.get("payload").get("agentId").exists();
    is_stored || (line.has("type") && line.has("agent_id") && line.has("run_id"))
}

impl Reader for Messages {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = serde_json::from_str(json)?;
        self.run.tick(line.get("createdAt").time(), out);
        let message =
            if line.has("payload") { line.get("payload").get("message").object() } else { line };
        // The store's `result` and `done` repeat the last status.
        let Some(kind) = message.get("type").str() else { return Ok(()) };
        if !matches!(&*kind, "assistant" | "thinking") {
            self.fall_silent(out);
        }
        self.enter(&message, out);
        let blocks = message.get("message").get("content").items();
        match &*kind {
            "user" => {
                let texts = (0..).zip(blocks).filter_map(|(slot, block)| {
                    Some(out.json(Field::Prompt, block.get("text"))?.in_slot(slot))
                });
                let turn =
                    self.run.turn.map(|turn| Fact::new(Kind::Turn, &DIALECT, turn).with(texts));
                turn.into_iter().for_each(|turn| out.fact(self.run.session, turn));
            }
            "assistant" => blocks.iter().for_each(|block| self.block(&block.object(), out)),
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
            self.fall_silent(out);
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

    fn block(&mut self, block: &Object<'_>, out: &mut Sink<'_>) {
        if !block.get("type").is("tool_use") {
            return self.say(Field::Reply, block.get("text"), out);
        }
        self.fall_silent(out);
        let input = block.get("input").json().map(|json| tools::input(json, out));
        out.fact(
            self.run.session,
            self.named_call(block.get("id"), block.get("name"), out).with(input),
        );
    }

    fn say(&mut self, field: Field, piece: Raw<'_>, out: &mut Sink<'_>) {
        if self.saying.as_ref().is_some_and(|(_, said, _)| *said != field) {
            self.fall_silent(out);
        }
        let (key, _, growing) =
            self.saying.get_or_insert_with(|| (self.run.here(), field, Growing::default()));
        if growing.push(&piece.text()) {
            self.run.say(*key, Some(out.text(field, &growing.text)), false, out);
        }
    }

    fn fall_silent(&mut self, out: &mut Sink<'_>) {
        if let Some((key, field, growing)) =
            self.saying.take().filter(|(.., growing)| !growing.text.is_empty())
        {
            self.run.say(key, Some(out.text(field, &growing.text)), true, out);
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
            || result.get("value").get("exitCode").i64().unwrap_or(0) != 0;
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
        let call = self
            .named_call(message.get("call_id"), message.get("name"), out)
            .with(input)
            .with(printed);
        out.fact(self.run.session, call.until(outcome.map(|_| self.run.now)).ended(outcome));
    }

    fn status(&self, message: &Object<'_>, out: &mut Sink<'_>) {
        match &*message.get("status").text() {
            "FINISHED" => self.run.end_turn(Outcome::Completed, None, out),
            "ERROR" => self.run.end_turn(
                Outcome::Failed,
                out.json(Field::Error, message.get("message")),
                out,
            ),
            "CANCELLED" | "EXPIRED" => self.run.end_turn(Outcome::Unfinished, None, out),
            _ => {}
        }
    }

    fn usage(&self, usage: &Object<'_>, out: &mut Sink<'_>) {
        let [input, output, cache_read, cache_write, total] =
            ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "totalTokens"]
                .map(|name| usage.get(name).u64());
        // The types do not say whether the input includes the cache, but the total shows it.
        let apart = Tokens { input, output, cache_read, cache_write };
        let is_inclusive = total.is_some() && total < apart.total();
        let tokens = if is_inclusive {
            Tokens::from_inclusive(input, output, cache_read, cache_write)
        } else {
            apart
        };
        let (key, at) = (self.run.here(), Some(self.run.now));
        out.report(
            self.run.session,
            Report { key, channel: Channel::Stream, at, usage: tokens.into(), llm_requests: None },
        );
    }
}
