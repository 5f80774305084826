//! `codex exec --json`, which is also what the Codex SDK yields. It has no times, prompts, call ids
//! or request boundaries.

use std::borrow::Cow;

use spanwatch_model::{
    About, Channel, Content, Counted, Dialect, Field, Key, Kind, Outcome, Report, Role, Tokens,
    ToolClass,
};

use super::nodes::{AGENT, Counts, session_key, subagent};
use super::{output, switches};
use crate::api::{Origin, Reader, RecordFormat, Sink, tools};
use crate::formats::run::{Progress, Run};
use crate::wire::json::{self, Object, Raw};

pub static EXEC: RecordFormat =
    RecordFormat { recognises, reader: |origin| Box::new(Exec::new(origin)), can_start_at: None };

static DIALECT: Dialect = Dialect {
    name: "codex exec --json",
    channel: Channel::Stream,
    counts: Counted::all().difference(Counted::REQUESTS.union(Counted::CALL_IDS)),
    expects: &[],
};

struct Exec {
    run: Run,
    total: Option<RunningTotal>,
    /// The latest error, which `turn.failed` repeats.
    failure: Option<String>,
    /// A hash of every record so far.
    read: Key,
    /// The current turn's nodes, each with the role of its key.
    nodes: Vec<(Kind, Role, Key)>,
}

#[derive(Clone, Copy)]
struct RunningTotal {
    tokens: Tokens,
    /// The report that it grows in.
    report: Key,
}

fn recognises(line: &Object<'_>) -> bool {
    match &*line.get("type").text() {
        "thread.started" => line.has("thread_id"),
        "item.started" | "item.completed" => line.get("item").get("id").text().starts_with("item_"),
        _ => false,
    }
}

impl Reader for Exec {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = json::read(json)?;
        self.run.tick(None, out);
        self.read = self.read.and(json);
        match &*line.get("type").text() {
            "thread.started" => {
                let id = line.get("thread_id").text();
                if self.run.session != session_key(&id) {
                    self.run.session = session_key(&id);
                    self.total = None;
                }
                out.about(self.run.session, About::new(AGENT, &id));
            }
            "turn.started" => {
                self.failure = None;
                let turn = self.run.begin_turn(self.run.here());
                self.nodes = vec![(Kind::Turn, Role::Turn, self.run.here())];
                out.fact(
                    self.run.session,
                    turn.with([Content::withheld(Field::Prompt, &switches::NOT_ECHOED)]),
                );
            }
            "item.started" | "item.updated" => self.item(line.get("item"), Progress::Partial, out),
            "item.completed" => self.item(line.get("item"), Progress::Whole, out),
            "turn.completed" => {
                self.report(&line.get("usage").read().unwrap_or_default(), out);
                self.end_turn(Outcome::Completed, out);
            }
            "turn.failed" => {
                self.fail(line.get("error").get("message"), out);
                self.end_turn(Outcome::Failed, out);
            }
            "error" => {
                self.failure = None;
                self.fail(line.get("message"), out);
            }
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Exec {
    fn new(origin: &Origin) -> Exec {
        Exec {
            run: Run::new(&DIALECT, origin),
            total: None,
            failure: None,
            read: Key::new(Role::Record, DIALECT.name),
            nodes: Vec::new(),
        }
    }

    /// Two runs of a thread begin alike, so only at a turn's end can a copy of a stream be told from
    /// another run. Each node then gains a key that it has in every copy.
    fn end_turn(&mut self, outcome: Outcome, out: &mut Sink<'_>) {
        self.run.end_turn(outcome, None, out);
        for (index, (kind, role, key)) in (0u64..).zip(self.nodes.drain(..)) {
            let in_any_copy = self.read.as_role(role).and(index.to_le_bytes());
            out.mention(self.run.session, self.run.fact(kind, key.as_role(role)).also(in_any_copy));
        }
    }

    fn item(&mut self, raw: Raw<'_>, progress: Progress, out: &mut Sink<'_>) {
        let run = &self.run;
        let item = raw.object();
        // Ids start again in each process.
        let key = run.turn.unwrap_or(run.session).and(item.get("id").text().as_bytes());
        if matches!(&*item.get("type").text(), "agent_message" | "reasoning" | "error") {
            self.nodes.push((Kind::Other, Role::Record, key));
        }
        let (name, arguments): (Cow<'_, str>, _) = match &*item.get("type").text() {
            "agent_message" => {
                return run.say(key, out.json(Field::Reply, item.get("text")), progress, out);
            }
            "reasoning" => {
                return run.say(key, out.json(Field::Thinking, item.get("text")), progress, out);
            }
            "error" => {
                let warning = run
                    .node(Kind::Other, key.as_role(Role::Record))
                    .named("warning")
                    .until(run.now);
                let message = out.json(Field::Output, item.get("message"));
                return out.fact(run.session, warning.with(message));
            }
            "command_execution" => ("exec_command".into(), item.get("command")),
            "file_change" => ("apply_patch".into(), item.get("changes")),
            "web_search" => ("web_search".into(), item.get("query")),
            "todo_list" => ("update_plan".into(), item.get("items")),
            "mcp_tool_call" => (item.get("tool").text(), item.get("arguments")),
            "collab_tool_call" if item.get("tool").is("wait") => {
                ("wait_agent".into(), Raw::default())
            }
            "collab_tool_call" => (item.get("tool").text(), item.get("prompt")),
            other => return out.unknown("item", other),
        };
        self.nodes.push((Kind::Tool, Role::Tool, key));
        let key = key.as_role(Role::Tool);
        let mut call = out.tools().named(run.node(Kind::Tool, key), &name);
        if item.has("server") {
            call = call.classed(ToolClass::Mcp);
        }
        call = tools::with_tasks(call, arguments.json());
        call = call.with(input(arguments, out).map(|input| input.at(Some(run.now))));
        if progress == Progress::Whole {
            let printed =
                out.json(Field::Output, item.get("aggregated_output").or(item.get("result")));
            let error = out.json(Field::Error, item.get("error").get("message"));
            let exit_code = item.get("exit_code");
            let outcome =
                if output::is_empty_search(arguments, exit_code, item.get("aggregated_output")) {
                    Some(Outcome::Completed)
                } else {
                    output::of_item(
                        &item.get("status").text(),
                        &item.get("error").get("message").text(),
                    )
                };
            call = call.until(run.now).ended(outcome).with(printed).with(error);
        }
        let starts_subagents = call.class() == Some(ToolClass::Subagent);
        out.fact(run.session, call);
        if starts_subagents {
            self.subagents(item.get("receiver_thread_ids"), key, out);
        }
    }

    /// The stream does not follow a subagent, so it is over with the turn for all that we know.
    fn subagents(&self, threads: Raw<'_>, call: Key, out: &mut Sink<'_>) {
        for thread in threads.items().into_iter().filter_map(Raw::str) {
            let agent = self.run.node(Kind::Subagent, subagent(&DIALECT, &thread).key());
            let usage = Content::withheld(Field::Usage, &switches::SUBAGENT_IN_STREAM);
            out.fact(self.run.session, agent.with_id(&thread).under(call).with([usage]));
        }
    }

    fn fail(&mut self, message: Raw<'_>, out: &mut Sink<'_>) {
        let text = message.text();
        if self.failure.replace(text.to_string()).is_none_or(|before| before != text) {
            let attempt = self
                .run
                .node(Kind::Request, self.run.here().as_role(Role::Request))
                .until(self.run.now);
            self.nodes.push((Kind::Request, Role::Request, self.run.here()));
            let error = out.json(Field::Error, message);
            out.fact(self.run.session, attempt.ended(Outcome::Failed).with(error));
        }
    }

    /// `usage` is the thread's running total. It was the process's in the versions that do not
    /// count reasoning.
    fn report(&mut self, usage: &Counts<'_>, out: &mut Sink<'_>) {
        let tokens = usage.tokens();
        let is_threads_total = usage.reasoning_output_tokens.exists();
        let key = match self.total {
            None if is_threads_total => self.run.session,
            Some(before) if is_threads_total && tokens.total() >= before.tokens.total() => {
                before.report
            }
            _ => self.read,
        };
        self.total = Some(RunningTotal { tokens, report: key });
        let at = Some(self.run.now);
        out.report(
            self.run.session,
            Report { key, channel: Channel::Stream, at, usage: tokens.into(), llm_requests: None },
        );
    }
}

fn input(arguments: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    let command = arguments.str();
    let in_shell =
        command.as_deref().and_then(|line| line.split_once("sh -lc ")).map(|(_, quoted)| quoted);
    let unquoted = in_shell.map(|quoted| {
        quoted.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(quoted)
    });
    let first =
        arguments.items().first().map(|first| first.get("path").or(first.get("text")).text());
    let named = || tools::headline(arguments.json()?);
    match unquoted.map(Cow::from).or(first).or_else(named) {
        Some(headline) => out.json_headed(Field::Input, arguments, &headline),
        None => out.json(Field::Input, arguments),
    }
}
