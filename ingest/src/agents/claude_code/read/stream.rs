//! `--output-format stream-json`, which is also what the Agent SDK yields.

use std::time::Duration;

use serde::Deserialize;
use spanwatch_model::{
    About, Channel, Content, Cost, Counted, Dialect, Fact, Field, Hint, Key, Kind, Lifetime, Note,
    Outcome, Precision, Rank, Ranked, Report, Role, Time, Tokens, Usage,
};

use super::message::{ApiUsage, Ending, Message, Place, ResultDetails};
use super::{AGENT, compaction, message, session_key, switches};
use crate::api::{Reader, RecordFormat, Sink};
use crate::wire::json::{Nested, Object, Raw};

pub static STREAM: RecordFormat =
    RecordFormat { recognises, reader: |_| Box::<Stream>::default(), can_start_at: None };

static DIALECT: Dialect = Dialect {
    name: "Claude Code stream-json",
    channel: Channel::Stream,
    counts: Counted::all(),
    expects: &[],
};

#[derive(Default)]
struct Stream {
    turn: Option<Key>,
    clock: Option<Time>,
    /// The running totals at the last result. They carry over resumes and forks.
    spent: Option<(Tokens, f64)>,
    has_subagents: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(borrow, rename = "type")]
    kind: Raw<'a>,
    subtype: Raw<'a>,
    session_id: Raw<'a>,
    uuid: Raw<'a>,
    timestamp: Raw<'a>,
    written_at: Raw<'a>,
    message: Nested<Message<'a>>,
    parent_tool_use_id: Raw<'a>,
    agent_id: Raw<'a>,
    request_id: Raw<'a>,
    is_api_error_message: Raw<'a>,
    tool_use_result: Nested<ResultDetails<'a>>,
    tool_result_meta: Raw<'a>,
    #[serde(rename = "isReplay")]
    is_replay: Raw<'a>,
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
        let line: Line<'_> = serde_json::from_str(json)?;
        let (kind, id) = (line.kind.text(), line.session_id.text());
        if matches!(
            &*kind,
            "stream_event"
                | "rate_limit_event"
                | "control_request"
                | "control_response"
                | "keep_alive"
        ) {
            return Ok(());
        }
        let key = Key::new(Role::Record, line.uuid.str().unwrap_or(json.into()).as_bytes());
        let stamped = line.timestamp.or(line.written_at).time();
        // Older versions date nothing. Their lines are kept in order, from the time at which they
        // were read.
        let at = stamped.or_else(|| {
            self.clock.map(|last| last + Duration::from_millis(1)).max(Some(out.arrived))
        });
        self.clock = at;
        let precision = if stamped.is_some() { Precision::Measured } else { Precision::Estimated };
        let mut place =
            Place { dialect: &DIALECT, session: session_key(&id), parent: None, at, precision };
        if line.subtype.is("init")
            || (self.turn.is_none() && kind == "assistant" && !line.parent_tool_use_id.exists())
        {
            self.begin_turn(&Raw::of(json).object(), key, place, out);
        }
        place.parent = self.subagent(&line, place, out).or(self.turn);
        match &*kind {
            "assistant" => assistant(&line, key, place, out),
            "user" => user(&line, place, out),
            "system" | "tool_progress" => self.system(&Raw::of(json).object(), key, place, out),
            "result" => self.result(&Raw::of(json).object(), key, place, out),
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Stream {
    fn begin_turn(&mut self, line: &Object<'_>, key: Key, place: Place, out: &mut Sink<'_>) {
        let key = key.as_role(Role::Turn);
        self.turn = Some(key);
        let (cwd, version) = (
            Ranked::new(Rank::Stated, line.get("cwd").str()),
            Ranked::new(Rank::Stated, line.get("claude_code_version").str()),
        );
        out.about(
            place.session,
            About { cwd, version, ..About::new(AGENT, &line.get("session_id").text()) },
        );
        let prompt = Content::withheld(Field::Prompt, &switches::NOT_ECHOED);
        out.fact(
            place.session,
            Fact::new(Kind::Turn, &DIALECT, key)
                .starting(place.at)
                .with([prompt])
                .timed(place.precision),
        );
    }

    fn subagent(&mut self, line: &Line<'_>, place: Place, out: &mut Sink<'_>) -> Option<Key> {
        let call = Key::new(
            Role::Tool,
            line.parent_tool_use_id.str().filter(|_| line.message.content.exists())?.as_bytes(),
        );
        let agent = Fact::new(Kind::Subagent, &DIALECT, call.as_role(Role::Agent))
            .under(call)
            .with_id(line.agent_id.text());
        out.mention(
            place.session,
            agent.also(line.agent_id.str().map(|id| Key::new(Role::Agent, id.as_bytes()))),
        );
        self.has_subagents = true;
        Some(call.as_role(Role::Agent))
    }

    fn system(&mut self, line: &Object<'_>, key: Key, place: Place, out: &mut Sink<'_>) {
        let id = |role, name| line.get(name).str().map(|id| Key::new(role, id.as_bytes()));
        let agent = id(Role::Agent, "task_id")
            .map(|key| Fact::new(Kind::Subagent, &DIALECT, key).timed(place.precision));
        let failed = |details: &Object<'_>, parent: Option<Key>| {
            let error = format!(
                "{} {}",
                details.get("error_status").json().unwrap_or_default(),
                details.get("error").text()
            );
            let attempt = Fact::new(Kind::Request, &DIALECT, key.as_role(Role::Request))
                .under(parent)
                .until(place.at);
            attempt
                .ended(Outcome::Failed)
                .timed(place.precision)
                .with([Content::inline(Field::Error, error.trim())])
        };
        let fact = match &*line.get("subtype").text() {
            "api_retry" => Some(failed(line, place.parent)),
            _ if line.has("subagent_retry") => {
                let retry = line.get("subagent_retry").object();
                let agent =
                    retry.get("agent_id").str().map(|id| Key::new(Role::Agent, id.as_bytes()));
                Some(
                    failed(&retry, agent)
                        .under(id(Role::Agent, "parent_tool_use_id"))
                        .under(place.parent),
                )
            }
            // Slow commands are tasks too.
            "task_started" if line.get("task_type").is("local_agent") => agent.map(|agent| {
                self.has_subagents = true;
                let task = line.get("prompt").str().map(|task| out.text(Field::Prompt, &task));
                let agent = agent
                    .with_id(line.get("task_id").text())
                    .named(line.get("subagent_type").text())
                    .starting(place.at);
                let agent =
                    agent.also(id(Role::Agent, "tool_use_id")).under(id(Role::Tool, "tool_use_id"));
                let agent =
                    agent.under(id(Role::Agent, "parent_task_id")).under(place.parent).with(task);
                agent
                    .lasting(if line.get("is_backgrounded").is_true() {
                        Lifetime::Background
                    } else {
                        Lifetime::WithParent
                    })
                    .note(Note::Task, line.get("description").str())
            }),
            "task_notification" if line.get("task_id").text().starts_with('a') => {
                agent.map(|agent| {
                    let outcome = super::task_outcome(&line.get("status").text());
                    agent.hint(Hint::MaybeWarmUp).until(place.at).ended(outcome)
                })
            }
            "compact_boundary" => Some(
                compaction(&DIALECT, key, None)
                    .under(place.parent)
                    .until(place.at)
                    .timed(place.precision),
            ),
            _ => None,
        };
        fact.into_iter().for_each(|fact| out.fact(place.session, fact));
    }

    fn result(&mut self, line: &Object<'_>, key: Key, place: Place, out: &mut Sink<'_>) {
        if let Some(turn) = self.turn.take() {
            // `subtype: success` can still be an error.
            let outcome =
                if line.get("is_error").is_true() { Outcome::Failed } else { Outcome::Completed };
            out.mention(
                place.session,
                Fact::new(Kind::Turn, &DIALECT, turn)
                    .until(place.at)
                    .ended(outcome)
                    .timed(place.precision),
            );
        }
        let so_far = sum_over_models(line.get("modelUsage"));
        let main_thread = line
            .get("usage")
            .parse::<ApiUsage<'_>>()
            .map(|usage| usage.tokens())
            .unwrap_or_default();
        let (before, cost_before) = self.spent.replace(so_far).unwrap_or_default();
        let grown = so_far.0.zip(&before, |now, before| now?.checked_sub(before.unwrap_or(0)));
        let (tokens, cost) = match line.get("model_usage_since_last_result") {
            since if since.exists() => {
                let (tokens, cost) = sum_over_models(since);
                (tokens, Some(cost))
            }
            // `usage` is this run's, but only the main thread's. Running totals that fell belong to
            // another session.
            _ if std::mem::take(&mut self.has_subagents) => match grown.input.and(grown.output) {
                Some(_) if grown.output >= main_thread.output => {
                    (grown, Some(so_far.1 - cost_before))
                }
                _ => (so_far.0, Some(so_far.1)),
            },
            _ => (main_thread, (grown == main_thread).then_some(so_far.1 - cost_before)),
        };
        let usage = Usage { cost: cost.and_then(Cost::from_usd), ..tokens.into() };
        out.report(
            place.session,
            Report { key, channel: Channel::Stream, at: place.at, usage, llm_requests: None },
        );
        let windows = line
            .get("modelUsage")
            .object()
            .0
            .into_iter()
            .filter_map(|(_, model)| model.get("contextWindow").u64());
        out.about(
            place.session,
            About { context_window: windows.max().map(|window| window as u32), ..About::default() },
        );
    }
}

fn sum_over_models(models: Raw<'_>) -> (Tokens, f64) {
    models.object().0.into_iter().fold(Default::default(), |(tokens, cost), (_, model)| {
        let used = model.parse::<ApiUsage<'_>>().map(|usage| usage.tokens()).unwrap_or_default();
        (tokens + used, cost + model.get("costUSD").f64().unwrap_or(0.0))
    })
}

fn assistant(line: &Line<'_>, key: Key, place: Place, out: &mut Sink<'_>) {
    let request_key = line.request_id.str().map(|id| Key::new(Role::Request, id.as_bytes()));
    if line.is_api_error_message.is_true() {
        let failed = Fact::new(Kind::Request, &DIALECT, key.as_role(Role::Request))
            .also(request_key)
            .under(place.parent);
        let error = out.text(Field::Error, &line.message.first_text());
        out.fact(
            place.session,
            failed.until(place.at).ended(Outcome::Failed).with([error]).timed(place.precision),
        );
    } else if !line.message.is_synthetic() {
        let mut request = message::reply(&line.message, key, None, place, out).also(request_key);
        // A reply's lines carry the count from when it began. The true one comes only in the
        // result.
        if !line.message.stop_reason.exists()
            && let Some(mut usage) = request.usage()
        {
            usage.tokens.output = None;
            request = request.used(usage);
        }
        out.fact(place.session, request.starting(place.at).start_estimated());
    }
}

fn user(line: &Line<'_>, place: Place, out: &mut Sink<'_>) {
    let metas = line.tool_result_meta.items();
    for block in line.message.results() {
        let meta = metas
            .iter()
            .map(|meta| meta.object())
            .find(|meta| meta.get("id").str() == block.tool_use_id.str());
        let meta = meta.unwrap_or_default();
        let decision = meta.get("permission_decision").parse().unwrap_or_default();
        let ending = Ending {
            denial: meta.get("non_execution_kind").text(),
            ended_by: meta.get("call_ended").text(),
            decision: &decision,
        };
        let call = message::result(block, &line.tool_use_result, &ending, place, out);
        out.fact(place.session, call.under(place.parent));
    }
    // A subagent's task comes this way, and with `--replay-user-messages` so does the prompt.
    let is_task = line.parent_tool_use_id.exists();
    if let Some(key) = place.parent.filter(|_| {
        line.message.results().next().is_none() && (is_task || line.is_replay.is_true())
    }) {
        let prompt = line.message.prompt(out);
        out.mention(
            place.session,
            Fact::new(if is_task { Kind::Subagent } else { Kind::Turn }, &DIALECT, key)
                .with([prompt]),
        );
    }
}
