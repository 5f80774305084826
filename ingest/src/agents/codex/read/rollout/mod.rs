//! Rollouts: `~/.codex/sessions/YYYY/MM/DD/rollout-<time>-<thread id>.jsonl`. This module says what
//! each type of line is read by.
//!
//! A message is written twice, as a response item and as an event. Replies are taken from the
//! items. Prompts are taken from the events, because items with the `user` role also carry what
//! Codex itself tells the model.

mod approvals;
mod calls;
mod context;
mod counts;
mod ends;
mod line;
mod messages;
mod requests;
mod review;
mod scripts;
mod subagents;
mod thread;
mod turns;

use spanwatch_model::{Content, Field, Outcome, Tokens};

use self::approvals::Policy;
use self::calls::Calls;
use self::context::Context;
use self::counts::Counts;
use self::ends::End;
use self::line::{Line, Part, Payload, parts, texts};
use self::requests::Requests;
use self::subagents::Subagents;
use self::thread::{Layout, Thread};
use self::turns::{Message, Turn};
use super::{home, prompt};
use crate::api::{Clock, Origin, Reader, RecordFormat, Sink};
use crate::formats::run::Unseen;
use crate::wire::json::{self, Object, Raw};

pub static ROLLOUT: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| {
        let subagents = Subagents::new(origin);
        Box::new(Rollout { origin: origin.clone(), subagents, ..Rollout::default() })
    },
    can_start_at: Some(opens_turn),
};

// What follows is Codex's own bookkeeping, or repeats another line.
const IDLE_RECORDS: [&str; 7] = [
    "dynamic_tools_updated",
    "id_allocation",
    "inter_agent_communication_metadata",
    "retained_context",
    "security_risk_score",
    "session_meta",
    "world_state",
];
const IDLE_RESPONSE_ITEMS: [&str; 8] = [
    "additional_tools",
    "compaction",
    "compaction_summary",
    "compaction_trigger",
    "configuration_update",
    "context_compaction",
    "ghost_snapshot",
    "message",
];
const IDLE_EVENTS: [&str; 16] = [
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_agent_spawn_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "guardian_assessment",
    "image_generation_end",
    "thread_goal_updated",
    "undo_completed",
    "view_image_tool_call",
    "web_search_end",
];
const IDLE_ITEMS: [&str; 5] =
    ["AgentMessage", "ContextCompaction", "FunctionCallOutput", "Plan", "Reasoning"];

/// What the earliest versions tell the model in the user's name.
const INJECTED: [&str; 2] = ["environment_context", "user_instructions"];

#[derive(Default)]
struct Rollout {
    origin: Origin,
    thread: Option<Thread>,
    /// Whether nothing of the thread comes before the lines that this reader gets.
    is_from_start: bool,
    clock: Clock,
    turn: Option<Turn>,
    /// The user's messages that are still in the conversation.
    messages: Vec<Message>,
    requests: Requests,
    calls: Calls,
    counts: Counts,
    subagents: Subagents,
    /// The header's, until there is a turn or subagent to give it to.
    system_prompt: Option<Content>,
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

/// A review and a turn's settings are written just before `task_started`. A reader can start there
/// all the same, because it looks back one line.
fn opens_turn(json: &str) -> bool {
    let payload = || json::read::<Line<'_>>(json).ok()?.payload;
    json.contains(r#""task_started""#)
        && payload().is_some_and(|payload| payload.kind.is("task_started"))
}

impl Reader for Rollout {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Line<'_> = json::read(json)?;
        if self.thread.is_none() {
            self.begin(&line, json, out);
        }
        let bare: Option<Box<Payload<'_>>> = match line.payload {
            Some(_) => None,
            None => Some(json::read(json)?),
        };
        let Some(payload) = line.payload.as_deref().or(bare.as_deref()) else { return Ok(()) };
        let Some(context) = self.context(&line, payload, out) else { return Ok(()) };
        match &*line.kind.text() {
            // The header of the earliest versions, and their notes of state.
            "" if payload.id.exists() || payload.record_type.exists() => {}
            "" => out.damaged("a record has no type"),
            _ if bare.is_some() => self.bare_item(payload, json, context, out),
            "response_item" => self.response_item(payload, json, context, out),
            "event_msg" => self.event(payload, context, out),
            "turn_context" => {
                self.requests.model = payload.model.text().into();
                self.calls.policy = Policy::of(payload);
            }
            "token_usage_record" => self.usage_record(payload, context, out),
            "compacted" => self.compacted(payload, context, out),
            "inter_agent_communication" => {
                messages::from_agent(payload, &mut self.subagents, context, out);
            }
            idle if IDLE_RECORDS.contains(&idle) => {}
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Rollout {
    /// Only the first `session_meta` is this thread's. A later one repeats it, or is part of a
    /// copied history.
    fn begin(&mut self, line: &Line<'_>, json: &str, out: &mut Sink<'_>) {
        let path = self.origin.path.as_deref();
        let stated = match &*line.kind.text() {
            "session_meta" => Thread::of(Raw::of(json).get("payload"), line.timestamp.time()),
            "" => Thread::of(Raw::of(json), None),
            _ => None,
        };
        let has_header = stated.is_some();
        if has_header {
            let instructions = Raw::of(json).get("payload").get("base_instructions");
            self.system_prompt = out.json_headed(Field::Setup, instructions.get("text"), "");
        }
        let mut thread = stated.or_else(|| Thread::of_file(path?)).unwrap_or_else(|| {
            let id = path.and_then(home::thread_in).or(self.origin.stem());
            Thread::named(id.unwrap_or("codex"))
        });
        self.is_from_start = has_header && !thread.inherits;
        if self.is_from_start {
            self.counts.total = Some(Tokens::default());
        }
        let unseen = match thread.agent {
            Some(_) => Unseen::Parent,
            None => Unseen::before(out.offset(), &self.origin),
        };
        self.calls = Calls::new(unseen, thread.layout);
        thread.introduce(&self.origin, out);
        self.thread = Some(thread);
        if !has_header {
            self.look_back(out);
        }
    }

    /// For a reader that starts in the middle of its file. See [`opens_turn`].
    fn look_back(&mut self, out: &mut Sink<'_>) {
        let Some(path) = &self.origin.path else { return };
        let Some(json) = line::before(out.offset(), path) else { return };
        let Ok(line) = json::read::<Line<'_>>(&json) else { return };
        let Some(event) = line.payload.as_deref() else { return };
        let leads_turn = event.kind.is("thread_settings_applied")
            || (event.kind.is("entered_review_mode") && event.turn_id.exists())
            || event.item().is_some_and(|item| item.kind.is("EnteredReviewMode"));
        if leads_turn && let Some(context) = self.context(&line, event, out) {
            self.event(event, context, out);
        }
    }

    /// None for a line that is a copy of another thread's.
    fn context(
        &mut self,
        line: &Line<'_>,
        payload: &Payload<'_>,
        out: &Sink<'_>,
    ) -> Option<Context> {
        let (at, precision) = self.clock.tick(line.timestamp.time(), out.arrived);
        let thread = self.thread.as_mut()?;
        let ordinal = line.ordinal.u64();
        if thread.is_copy(ordinal, at, payload) {
            self.counts.total = None;
            return None;
        }
        let parent = thread.agent.or(self.turn.map(|turn| turn.key));
        Some(Context { session: thread.session, file: thread.file, parent, ordinal, at, precision })
    }

    fn layout(&self) -> Layout {
        self.thread.as_ref().map(|thread| thread.layout).unwrap_or_default()
    }

    fn response_item(
        &mut self,
        item: &Payload<'_>,
        json: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        if let Some(owner) = context.owner() {
            let mut added = messages::additions(item, context, out);
            added.extend(self.system_prompt.take());
            if !added.is_empty() {
                out.mention(context.session, owner.with(added));
            }
        }
        match &*item.kind.text() {
            "message" if item.role.is("assistant") => {
                if !self.verdict(item, context, out) {
                    self.requests.say(texts(Field::Reply, &parts(item.content), out), context, out);
                }
            }
            "message" if item.role.is("user") => {
                self.leave_review();
                messages::notification(item, &mut self.subagents, context, out);
            }
            "reasoning" => self.requests.say(messages::thinking(item, out), context, out),
            "agent_message" => messages::from_agent(item, &mut self.subagents, context, out),
            idle if IDLE_RESPONSE_ITEMS.contains(&idle) => {}
            kind if kind.ends_with("_call") => {
                let request = self.requests.asking(context, out);
                // Opening a page that a search found is free.
                if kind == "web_search_call" && item.action.get("type").is("search") {
                    self.requests.searched();
                }
                self.calls.asked(item, json, request, context, out);
            }
            kind if kind.ends_with("_output") => {
                let answer = self.calls.answered(item, context, out);
                self.subagents.answered(&answer, item.output, context, out);
                if self.calls.is_idle() && !answer.was_interrupted {
                    self.requests.expect(context, out);
                }
            }
            other => out.unknown("response item", other),
        }
    }

    /// With no events, a prompt is told from injected text by its tags.
    fn bare_item(&mut self, item: &Payload<'_>, json: &str, context: Context, out: &mut Sink<'_>) {
        if !item.role.is("user") {
            return self.response_item(item, json, context, out);
        }
        let is_injected = |part: &Part<'_>| {
            let text = part.text.text();
            INJECTED.iter().any(|tag| prompt::enclosed(&text, tag).is_some())
        };
        if !parts(item.content).iter().all(is_injected) {
            self.prompt(item.content, context, out);
        }
    }

    /// Events are what Codex's own screen is drawn from.
    fn event(&mut self, event: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        match &*event.kind.text() {
            "task_started" | "turn_started" => self.task_started(event, context, out),
            "task_complete" | "turn_complete" => self.task_complete(event, context, out),
            "turn_aborted" => self.end_turn(Outcome::Unfinished, context, out),
            "error" => self.error(event, context, out),
            "thread_rolled_back" => self.rolled_back(event, context, out),
            "user_message" if INJECTED.contains(&&*event.subkind.text()) => {}
            "user_message" => self.prompt(event.message, context, out),
            "token_count" => self.running_count(&event.info, context, out),
            "item_completed" => self.item(event, context, out),
            "entered_review_mode" => self.entered_review(event, event, context, out),
            "exited_review_mode" => self.exited_review(event, context, out),
            "sub_agent_activity" => {
                let call = self.calls.key_of(&event.event_id.text());
                self.subagents.activity(event, call, context, out);
            }
            "thread_name_updated" if context.is_in_subagent() => {}
            "thread_name_updated" => {
                home::name(context.session, event.thread_name, Some(context.at), out);
            }
            "thread_settings_applied" => {
                let tier = event.thread_settings.get("service_tier").str();
                self.requests.service_tier = tier.filter(|tier| tier != "default").map(Into::into);
            }
            other => match End::of_event(other, event) {
                Some(end) => self.call_ended(&end, context, out),
                None if IDLE_EVENTS.contains(&other) => {}
                None => out.unknown("event", other),
            },
        }
    }

    fn item(&mut self, event: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        let Some(item) = event.item() else { return out.damaged("an event lacks its item") };
        match &*item.kind.text() {
            "UserMessage" => self.prompt(item.content, context, out),
            "HookPrompt" => messages::from_hook(item, context, out),
            "EnteredReviewMode" => self.entered_review(event, item, context, out),
            "ExitedReviewMode" => self.exited_review(item, context, out),
            "SubAgentActivity" => {
                let call = self.calls.key_of(&item.id.text());
                self.subagents.activity(item, call, context, out);
            }
            idle if IDLE_ITEMS.contains(&idle) => {}
            other => match End::of_item(item, event) {
                Some(end) => self.call_ended(&end, context, out),
                None => out.unknown("item", other),
            },
        }
    }

    fn call_ended(&mut self, end: &End<'_>, context: Context, out: &mut Sink<'_>) {
        if end.is_users {
            self.command(&format!("! {}", end.command_line()), context, out);
            messages::user_shell(end, context, out);
        } else {
            self.calls.ended(end, self.reviewer(), context, out);
        }
    }
}
