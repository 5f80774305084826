//! `--output-format stream-json`, which is also what the Agent SDK yields.

mod spending;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind, Note, Outcome, Rank,
    Ranked, Report, Role, ToolClass,
};

use self::spending::Spending;
use super::calls::Calls;
use super::ending::Ending;
use super::message::{Asking, Context, Message, ResultDetails};
use super::nodes::{
    AGENT, Compaction, is_subagents_id, key_of, session_key, subagent_lifetime, task_outcome,
};
use super::{reply, switches};
use crate::api::{Clock, Reader, RecordFormat, Sink};
use crate::wire::json::{self, Nested, Object, Raw, record};

pub static STREAM: RecordFormat =
    RecordFormat { recognises, reader: |_| Box::<Stream>::default(), can_start_at: None };

static DIALECT: Dialect = Dialect {
    name: "Claude Code stream-json",
    channel: Channel::Stream,
    counts: Counted::all(),
    expects: &[],
};

/// Types of line that say nothing about the conversation, or repeat it in pieces.
const IGNORED: [&str; 5] =
    ["stream_event", "rate_limit_event", "control_request", "control_response", "keep_alive"];

/// Subtypes of `system` lines that only report progress, or what other lines say too.
const PROGRESS: [&str; 7] = [
    "hook_response",
    "hook_started",
    "permission_denied",
    "status",
    "task_progress",
    "task_updated",
    "thinking_tokens",
];

#[derive(Default)]
struct Stream {
    session: Option<Key>,
    turn: Option<Key>,
    clock: Clock,
    spending: Spending,
    calls: Calls,
    /// By id, the latest call that started a subagent. The subagent's own calls may use that id
    /// again while its lines still name it.
    subagent_calls: FxHashMap<String, Key>,
}

record! {
    struct Line<'a> {
        kind: Raw<'a> = "type",
        subtype: Raw<'a> = "subtype",
        session_id: Raw<'a> = "session_id",
        uuid: Raw<'a> = "uuid",
        timestamp: Raw<'a> = "timestamp",
        written_at: Raw<'a> = "written_at",
        message: Nested<Message<'a>> = "message",
        parent_tool_use_id: Raw<'a> = "parent_tool_use_id",
        agent_id: Raw<'a> = "agent_id",
        request_id: Raw<'a> = "request_id",
        is_api_error_message: Raw<'a> = "is_api_error_message",
        tool_use_result: Nested<ResultDetails<'a>> = "tool_use_result",
        tool_result_meta: Raw<'a> = "tool_result_meta",
        is_replay: Raw<'a> = "isReplay",
    }
}

fn recognises(line: &Object<'_>) -> bool {
    line.has("session_id")
        && matches!(
            &*line.get("type").text(),
            "system" | "assistant" | "user" | "result" | "stream_event"
        )
}

impl Reader for Stream {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Line<'_> = json::read(json)?;
        let (kind, id) = (line.kind.text(), line.session_id.text());
        if IGNORED.contains(&&*kind) {
            return Ok(());
        }
        let key = Key::new(Role::Record, line.uuid.str().unwrap_or(json.into()).as_bytes());
        // Older versions date nothing.
        let stamped = line.timestamp.or(line.written_at).time();
        let (at, precision) = self.clock.tick(stamped, out.arrived);
        let session = session_key(&id);
        let mut context = Context {
            dialect: &DIALECT,
            session,
            parent: None,
            at: Some(at),
            precision,
            asking: Asking::Never,
        };
        let is_main_reply = kind == "assistant" && !line.parent_tool_use_id.exists();
        if line.subtype.is("init") || (self.turn.is_none() && is_main_reply) {
            self.begin_turn(&Raw::of(json).object(), key, context, out);
        }
        context.parent = self.subagent(&line, context, out).or(self.turn);
        match &*kind {
            "assistant" if line.is_api_error_message.is_true() => gave_up(&line, key, context, out),
            "assistant" if line.message.is_synthetic() => {}
            "assistant" => self.reply(&line, key, context, out),
            "user" if line.message.results().next().is_some() => self.results(&line, context, out),
            "user" => prompt(&line, context, out),
            "system" => self.system(&Raw::of(json).object(), key, context, out),
            "tool_progress" => self.subagent_retry(&Raw::of(json).object(), key, context, out),
            "result" => self.end_run(&Raw::of(json).object(), key, context, out),
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Stream {
    fn begin_turn(&mut self, line: &Object<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        if self.session != Some(context.session) {
            self.session = Some(context.session);
            self.calls = Calls::default();
            self.subagent_calls.clear();
        }
        let about = About {
            cwd: Ranked::new(Rank::Stated, line.get("cwd").str()),
            version: Ranked::new(Rank::Stated, line.get("claude_code_version").str()),
            ..About::new(AGENT, &line.get("session_id").text())
        };
        out.about(context.session, about);
        let turn = Fact::new(Kind::Turn, &DIALECT, key.as_role(Role::Turn))
            .starting(context.at)
            .with([Content::withheld(Field::Prompt, &switches::NOT_ECHOED)])
            .timed(context.precision);
        self.turn = Some(turn.key());
        out.fact(context.session, turn);
    }

    /// The subagent that a message belongs to.
    fn subagent(&mut self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) -> Option<Key> {
        if !line.message.content.exists() {
            return None;
        }
        let call = self.subagent_call(line.parent_tool_use_id)?;
        let agent = Fact::new(Kind::Subagent, &DIALECT, call.as_role(Role::Agent))
            .also(key_of(Role::Agent, line.agent_id))
            .under(call)
            .with_id(line.agent_id.text());
        out.mention(context.session, agent);
        self.spending.has_subagents = true;
        Some(call.as_role(Role::Agent))
    }

    fn subagent_call(&self, id: Raw<'_>) -> Option<Key> {
        let id = id.str()?;
        Some(self.subagent_calls.get(&*id).copied().unwrap_or_else(|| self.calls.ids.latest(&id)))
    }

    fn reply(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        let mut request = reply::read(&line.message, key, None, &mut self.calls, context, out)
            .also(key_of(Role::Request, line.request_id));
        // A reply's lines carry the count from when it began. The true one comes only in the
        // result.
        if !line.message.stop_reason.exists()
            && let Some(mut usage) = request.usage()
        {
            usage.tokens.output = None;
            request = request.used(usage);
        }
        out.fact(
            context.session,
            request.starting(context.at).start_estimated().hint(Hint::DatedByReply),
        );

        for call in line.message.content.iter().filter(|block| block.is_call()) {
            if out.tools().class(&call.name.text()) == Some(ToolClass::Subagent) {
                let id = call.id.text();
                self.subagent_calls.insert(id.to_string(), self.calls.ids.latest(&id));
            }
        }
    }

    fn results(&mut self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) {
        let metas = line.tool_result_meta.items();
        for block in line.message.results() {
            let meta = metas
                .iter()
                .map(|meta| meta.object())
                .find(|meta| meta.get("id").str() == block.tool_use_id.str())
                .unwrap_or_default();
            let decision = meta.get("permission_decision").read().unwrap_or_default();
            let ending = Ending {
                denial: meta.get("non_execution_kind").text(),
                ended_by: meta.get("call_ended").text(),
                decision: &decision,
            };
            let details = &line.tool_use_result;
            let call = self.calls.result(block, details, &ending, context, out);
            out.fact(context.session, call.under(context.parent));
        }
    }

    fn system(&mut self, line: &Object<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        match &*line.get("subtype").text() {
            "init" => {}
            "api_retry" => out.fact(context.session, failed_attempt(line, key, context)),
            "task_started" => self.task_started(line, context, out),
            "task_notification" => task_ended(line, context, out),
            "compact_boundary" => {
                let details = line.get("compact_metadata").object();
                let compaction = Compaction {
                    trigger: &details.get("trigger").text(),
                    tokens_before: details.get("pre_tokens").u64(),
                    tokens_after: details.get("post_tokens").u64(),
                };
                let compaction = compaction.fact(&DIALECT, key).under(context.parent);
                out.fact(context.session, compaction.until(context.at).timed(context.precision));
            }
            other if PROGRESS.contains(&other) || line.has("subagent_retry") => {
                self.subagent_retry(line, key, context, out);
            }
            other => out.unknown("system subtype", other),
        }
    }

    /// A line about progress can say that a subagent's request failed.
    fn subagent_retry(&self, line: &Object<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        if !line.has("subagent_retry") {
            return;
        }
        let retry = line.get("subagent_retry").object();
        let call = self.subagent_call(line.get("parent_tool_use_id"));
        let attempt = failed_attempt(&retry, key, context)
            .under(key_of(Role::Agent, retry.get("agent_id")))
            .under(call.map(|call| call.as_role(Role::Agent)));
        out.fact(context.session, attempt);
    }

    fn task_started(&mut self, line: &Object<'_>, context: Context, out: &mut Sink<'_>) {
        let Some(key) = key_of(Role::Agent, line.get("task_id")) else { return };
        // Slow commands are tasks too.
        if !line.get("task_type").is("local_agent") {
            return;
        }
        self.spending.has_subagents = true;
        let call = self.subagent_call(line.get("tool_use_id"));
        let agent = Fact::new(Kind::Subagent, &DIALECT, key)
            .also(call.map(|call| call.as_role(Role::Agent)))
            .with_id(line.get("task_id").text())
            .named(line.get("subagent_type").text())
            .under(call)
            .under(key_of(Role::Agent, line.get("parent_task_id")))
            .under(context.parent)
            .starting(context.at)
            .timed(context.precision)
            .lasting(subagent_lifetime(line.get("is_backgrounded").is_true()))
            .with(line.get("prompt").str().map(|task| out.text(Field::Prompt, &task)))
            .note(Note::Task, line.get("description").str());
        out.fact(context.session, agent);
    }

    fn end_run(&mut self, result: &Object<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        if let Some(turn) = self.turn.take() {
            // `subtype: success` can still be an error.
            let outcome =
                if result.get("is_error").is_true() { Outcome::Failed } else { Outcome::Completed };
            let turn = Fact::new(Kind::Turn, &DIALECT, turn).until(context.at).ended(outcome);
            out.mention(context.session, turn.timed(context.precision));
        }
        let usage = self.spending.of_run(result);
        out.report(
            context.session,
            Report { key, channel: Channel::Stream, at: context.at, usage, llm_requests: None },
        );
        let models = result.get("modelUsage").object().0;
        let largest = models.iter().filter_map(|(_, model)| model.get("contextWindow").u64()).max();
        let context_window = largest.map(|window| window as u32);
        // With `--output-format json` the result is all that there is.
        let about = About::new(AGENT, &result.get("session_id").text());
        out.about(context.session, About { context_window, ..about });
    }
}

/// A subagent's task comes as a `user` line, and with `--replay-user-messages` so does the prompt.
fn prompt(line: &Line<'_>, context: Context, out: &mut Sink<'_>) {
    let Some(owner) = context.parent else { return };
    let kind = if line.parent_tool_use_id.exists() {
        Kind::Subagent
    } else if line.is_replay.is_true() {
        Kind::Turn
    } else {
        return;
    };
    let prompt = line.message.prompt(out);
    out.mention(context.session, Fact::new(kind, &DIALECT, owner).with([prompt]));
}

fn task_ended(line: &Object<'_>, context: Context, out: &mut Sink<'_>) {
    let id = line.get("task_id").text();
    if is_subagents_id(&id) {
        let agent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, &*id))
            .hint(Hint::MaybeWarmUp)
            .until(context.at)
            .ended(task_outcome(&line.get("status").text()))
            .timed(context.precision);
        out.fact(context.session, agent);
    }
}

fn failed_attempt(retry: &Object<'_>, line: Key, context: Context) -> Fact {
    let status = retry.get("error_status").json().unwrap_or_default();
    let error = format!("{status} {}", retry.get("error").text());
    failed_request(line, Content::inline(Field::Error, error.trim()), context)
}

/// The last attempt's error is written as a reply.
fn gave_up(line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
    let error = out.text(Field::Error, &line.message.first_text());
    let failed = failed_request(key, error, context).also(key_of(Role::Request, line.request_id));
    out.fact(context.session, failed);
}

fn failed_request(line: Key, error: Content, context: Context) -> Fact {
    Fact::new(Kind::Request, &DIALECT, line.as_role(Role::Request))
        .under(context.parent)
        .until(context.at)
        .ended(Outcome::Failed)
        .with([error])
        .timed(context.precision)
}
