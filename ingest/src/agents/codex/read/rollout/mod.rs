//! Rollouts: `~/.codex/sessions/YYYY/MM/DD/rollout-<time>-<thread id>.jsonl`, one for each thread.
//!
//! A message is written twice, as a response item and as an event. Replies are taken from the
//! items. Prompts are taken from the events, because items with the `user` role also carry what
//! Codex itself tells the model.

mod calls;
mod context;
mod line;
mod messages;
mod requests;
mod subagents;
mod thread;

use spanwatch_model::{
    About, Author, Fact, Field, Key, Kind, Outcome, Purpose, Role, Tokens, Usage,
};

use self::calls::{Approvals, Calls};
use self::context::{Context, DIALECT};
use self::line::{Line, Part, Payload, RunningCounts, parts, texts};
use self::requests::Requests;
use self::subagents::Subagents;
use self::thread::Thread;
use super::home;
use crate::api::{Clock, Origin, Reader, RecordFormat, Sink};
use crate::formats::run::Unseen;
use crate::wire::json::{Object, Raw};

pub static ROLLOUT: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| Box::new(Rollout { origin: origin.clone(), ..Rollout::default() }),
    can_start_at: Some(opens_turn),
};

/// Events that repeat a response item, or that only steer Codex's own screen.
const SCREEN_EVENTS: [&str; 17] = [
    "agent_message",
    "agent_reasoning",
    "collab_agent_interaction_end",
    "collab_agent_spawn_end",
    "collab_close_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "entered_review_mode",
    "exec_command_end",
    "exited_review_mode",
    "mcp_tool_call_end",
    "sub_agent_activity",
    "thread_name_updated",
    "thread_rolled_back",
    "web_search_end",
];

#[derive(Default)]
struct Rollout {
    origin: Origin,
    thread: Option<Thread>,
    clock: Clock,
    turn: Option<Turn>,
    requests: Requests,
    calls: Calls,
    /// The latest running total, which older versions repeat.
    total: Option<Tokens>,
    context_window: Option<u32>,
    subagents: Subagents,
}

#[derive(Clone, Copy)]
struct Turn {
    key: Key,
    opened_by: OpenedBy,
    is_over: bool,
    prompted: bool,
    compacted: bool,
    /// It has `token_usage_record`s, which its `token_count`s repeat.
    has_records: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum OpenedBy {
    /// `task_started`. Later prompts are then part of the turn, until it is over.
    Event,
    /// Versions without that event open a turn with each prompt.
    Prompt,
}

impl Turn {
    fn takes_prompts(self) -> bool {
        self.opened_by == OpenedBy::Event && !self.is_over
    }
}

fn recognises(line: &Object<'_>) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context"];
    let is_wrapped = line.has("payload") && kinds.iter().any(|kind| line.get("type").is(kind));
    // The earliest versions write a header and then bare response items.
    let is_bare = !line.has("type")
        && line.has("id")
        && line.0.iter().any(|(name, _)| name == "instructions");
    (is_wrapped || is_bare) && line.has("timestamp")
}

fn opens_turn(json: &str) -> bool {
    let payload = || serde_json::from_str::<Line<'_>>(json).ok()?.payload;
    json.contains(r#""task_started""#)
        && payload().is_some_and(|payload| payload.kind.is("task_started"))
}

impl Reader for Rollout {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Line<'_> = serde_json::from_str(json)?;
        let bare: Option<Box<Payload<'_>>> = match line.payload {
            Some(_) => None,
            None => Some(serde_json::from_str(json)?),
        };
        let Some(payload) = line.payload.as_deref().or(bare.as_deref()) else { return Ok(()) };
        let (at, precision) = self.clock.tick(line.timestamp.time(), out.arrived);
        let thread = self.thread(&line, json, out);
        let (session, agent) = (thread.session, thread.agent);
        if thread.is_copy(line.ordinal.u64(), at, payload) {
            self.total = None;
            return Ok(());
        }
        let context =
            Context { session, parent: agent.or(self.turn.map(|turn| turn.key)), at, precision };
        let kind = line.kind.text();
        if kind.is_empty() || kind == "session_meta" {
            return Ok(());
        }
        if bare.is_some() {
            self.bare_item(payload, json, context, out);
            return Ok(());
        }
        match &*kind {
            "response_item" => self.response_item(payload, json, context, out),
            "event_msg" => self.event(payload, context, out),
            "turn_context" => self.settings(payload),
            "token_usage_record" => self.usage_record(payload, context, out),
            "compacted" => self.compacted(payload, context, out),
            "world_state" | "retained_context" | "inter_agent_communication_metadata" => {}
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Rollout {
    /// Only the first `session_meta` is this thread's. A later one is part of a copied history.
    fn thread(&mut self, line: &Line<'_>, json: &str, out: &mut Sink<'_>) -> &mut Thread {
        self.thread.get_or_insert_with(|| {
            let path = self.origin.path.as_deref();
            let stated = match &*line.kind.text() {
                "session_meta" => Thread::of(Raw::of(json).get("payload"), line.timestamp.time()),
                "" => Thread::of(Raw::of(json), None),
                _ => None,
            };
            if stated.as_ref().is_some_and(|thread| !thread.inherits) {
                self.total = Some(Tokens::default());
            }
            let thread = stated.or_else(|| Thread::of_file(path?)).unwrap_or_else(|| {
                let id = path.and_then(home::thread_in).or(self.origin.stem());
                Thread::named(id.unwrap_or("codex"))
            });
            self.calls = Calls::new(match thread.agent {
                Some(_) => Unseen::Parent,
                None => Unseen::before(out.offset(), &self.origin),
            });
            thread.introduce(&self.origin, out);
            thread
        })
    }

    fn response_item(
        &mut self,
        payload: &Payload<'_>,
        json: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        match &*payload.kind.text() {
            "message" if payload.role.is("assistant") => {
                self.requests.say(texts(Field::Reply, &parts(payload.content), out), context, out);
            }
            "reasoning" => self.requests.say(messages::thinking(payload, out), context, out),
            "agent_message" => messages::from_agent(payload, context, out),
            "message" | "additional_tools" | "ghost_snapshot" | "compaction"
            | "compaction_summary" => {}
            kind if kind.ends_with("_call") => {
                let request = self.requests.asking(context, out);
                self.calls.asked(payload, json, request, context, out);
            }
            kind if kind.ends_with("_output") => {
                let answer = self.calls.answered(payload, context, out);
                if let Some(thread) = &answer.started_thread {
                    self.subagents.started(thread, answer.call, &self.origin, context, out);
                }
                if self.calls.is_idle() && answer.outcome != Outcome::Unfinished {
                    self.requests.expect(context, out);
                }
            }
            other => out.unknown("response item", other),
        }
    }

    /// With no events, a prompt is told from injected text by how it starts.
    fn bare_item(
        &mut self,
        payload: &Payload<'_>,
        json: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        if !payload.role.is("user") {
            return self.response_item(payload, json, context, out);
        }
        let is_typed = |part: &Part<'_>| !part.text.text().starts_with('<');
        if parts(payload.content).iter().any(is_typed) {
            self.prompt(payload.content, context, out);
        }
    }

    /// Events are what Codex's own screen is drawn from. Most repeat a response item, and so are
    /// passed over.
    fn event(&mut self, payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        match &*payload.kind.text() {
            "task_started" | "turn_started" => {
                self.context_window =
                    payload.model_context_window.u64().and_then(|size| size.try_into().ok());
                let context =
                    self.begin_turn(&payload.turn_id.text(), OpenedBy::Event, context, out);
                if context.is_in_subagent() {
                    self.requests.expect(context, out);
                }
            }
            "task_complete" | "turn_complete" if payload.error.exists() => {
                let error = out.json(Field::Error, payload.error.get("message"));
                self.requests.fail(error, context, out);
                self.end_turn(Outcome::Failed, context, out);
            }
            "task_complete" | "turn_complete" => self.end_turn(Outcome::Completed, context, out),
            "turn_aborted" => self.end_turn(Outcome::Unfinished, context, out),
            "user_message" => self.prompt(payload.message, context, out),
            "token_count" => self.running_count(&payload.info, context, out),
            "item_completed" => self.item(payload, context, out),
            "thread_settings_applied" => {
                let tier = payload.thread_settings.get("service_tier").str();
                self.requests.service_tier = tier.filter(|tier| tier != "default").map(Into::into);
            }
            "patch_apply_end" => self.calls.patched(payload, context, out),
            known if SCREEN_EVENTS.contains(&known) => {}
            other => out.unknown("event", other),
        }
    }

    fn item(&mut self, payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        let item = &payload.item;
        match &*item.kind.text() {
            "UserMessage" => self.prompt(item.content, context, out),
            "SubAgentActivity" if item.activity.is("started") => {
                let call = self.calls.key_of(&item.id.text());
                let thread = item.agent_thread_id.text();
                self.subagents.started(&thread, call, &self.origin, context, out);
            }
            "SubAgentActivity" if item.activity.is("completed") => {
                subagents::completed(&item.agent_thread_id.text(), context, out);
            }
            "CommandExecution" if item.source.is("user_shell") => {
                let typed =
                    item.command.items().last().map(|command| command.text()).unwrap_or_default();
                self.command(&format!("! {typed}"), context, out);
                messages::user_shell(&typed, payload, context, out);
            }
            "AgentMessage" | "Reasoning" | "Plan" | "ContextCompaction" | "SubAgentActivity" => {}
            _ => self.calls.finished(payload, context, out),
        }
    }

    fn settings(&mut self, payload: &Payload<'_>) {
        self.requests.model = payload.model.text().into();
        self.calls.approvals = Approvals::of(payload);
    }

    /// Returns the context of the lines that follow.
    fn begin_turn(
        &mut self,
        id: &str,
        opened_by: OpenedBy,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Context {
        if self.turn.is_some_and(|turn| !turn.takes_prompts()) && self.requests.has_reply() {
            self.requests.end_turn(Outcome::Completed, context, out);
        }
        let by_position = || context.session.as_role(Role::Turn).and(out.offset().to_le_bytes());
        let key = if id.is_empty() { by_position() } else { Key::new(Role::Turn, id) };
        self.turn = Some(Turn {
            key,
            opened_by,
            is_over: false,
            prompted: false,
            compacted: false,
            has_records: false,
        });
        self.requests.begin_turn(key, context.at);
        self.calls.begin_turn();
        if context.is_in_subagent() {
            return context;
        }
        // The prompt's time replaces this one, since it is all that log events have to be paired
        // by.
        let turn = Fact::new(Kind::Turn, &DIALECT, key).with_id(id).starting(context.at);
        out.mention(context.session, turn.start_estimated());
        Context { parent: Some(key), ..context }
    }

    fn end_turn(&mut self, outcome: Outcome, context: Context, out: &mut Sink<'_>) {
        self.requests.end_turn(outcome, context, out);
        if self.turn.is_some_and(|turn| turn.compacted) && !self.requests.has_any() {
            self.command("/compact", context, out);
        }
        if let Some(turn) = &mut self.turn {
            turn.is_over = true;
        }
        if let Some(owner) = context.owner() {
            out.mention(context.session, owner.until(context.at).ended(outcome));
        }
        self.subagents.look_for_files(&self.origin, out);
    }

    fn prompt(&mut self, content: Raw<'_>, mut context: Context, out: &mut Sink<'_>) {
        if !self.turn.is_some_and(Turn::takes_prompts) {
            context = self.begin_turn("", OpenedBy::Prompt, context, out);
        }
        let mut is_first = false;
        if let Some(turn) = &mut self.turn {
            is_first = !turn.prompted;
            turn.prompted = true;
        }
        let said = texts(Field::Prompt, &parts(content), out)
            .into_iter()
            .map(|text| text.at(Some(context.at)));
        let fact = match context.owner() {
            Some(agent) if agent.kind() == Kind::Subagent => {
                agent.with(said.map(|task| messages::later_task(task, context)))
            }
            Some(turn) if is_first => turn.with(said),
            _ => context.remark(Kind::Prompt, out).with(said),
        };
        out.fact(context.session, fact.starting(context.at).timed(context.precision));
        self.requests.expect(context, out);
    }

    /// A turn with no prompt was opened by what the user typed for Codex itself.
    fn command(&self, typed: &str, context: Context, out: &mut Sink<'_>) {
        if let Some(turn) =
            self.turn.filter(|turn| !turn.prompted && Some(turn.key) == context.parent)
        {
            let command =
                Fact::new(Kind::Turn, &DIALECT, turn.key).with([out.text(Field::Prompt, typed)]);
            out.mention(context.session, command.written_by(Author::Command));
        }
    }

    fn compacted(&mut self, payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        self.requests.compacted(context, out);
        if let Some(turn) = &mut self.turn {
            turn.compacted = true;
        }
        let compaction =
            context.remark(Kind::Other, out).named("compaction").made_for(Purpose::Compaction);
        let summary = out.json(Field::Output, payload.message);
        out.fact(context.session, compaction.with(summary));
    }

    fn usage_record(&mut self, payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        if let Some(turn) = &mut self.turn {
            turn.has_records = true;
        }
        if let Some(model) = payload.model.str().filter(|model| *model != self.requests.model) {
            self.requests.model = model.into();
        }
        self.count(&payload.response_id.text(), payload.usage.tokens(), context, out);
    }

    /// Where there are no records, a request's tokens are in the first `token_count` whose total
    /// has moved.
    fn running_count(&mut self, info: &RunningCounts<'_>, context: Context, out: &mut Sink<'_>) {
        let total = info.total_token_usage.tokens();
        if total.total().is_none() {
            return;
        }
        // With no earlier total to go by, it may be a repeat or a parent's. Only a reply shows that
        // it is news.
        let moved =
            self.total.replace(total).map_or(self.requests.has_reply(), |before| before != total);
        let last = info.last_token_usage.tokens();
        if moved && last.total() > Some(0) && !self.turn.is_some_and(|turn| turn.has_records) {
            self.context_window =
                info.model_context_window.u64().and_then(|size| size.try_into().ok());
            self.count("", last, context, out);
        }
    }

    fn count(&mut self, id: &str, tokens: Tokens, context: Context, out: &mut Sink<'_>) {
        let context_window = self.context_window;
        if out.is_new(context.session) {
            out.about(context.session, About { context_window, ..About::default() });
        }
        self.requests.count(id, Usage { context_window, ..tokens.into() }, context, out);
        self.subagents.look_for_files(&self.origin, out);
    }
}
