//! A session's `events.jsonl`, and the same events as `--output-format json` prints them.

mod calls;
mod compactions;
mod event;
mod permissions;
mod requests;
mod subagents;
mod turns;

use spanwatch_model::{
    About, Channel, Counted, Dialect, Key, Observation, Rank, Ranked, Role, Time,
};

use self::calls::Calls;
use self::compactions::Compactions;
use self::event::{Event, Line};
use self::permissions::Permissions;
pub(super) use self::permissions::is_denial_by_rule;
use self::requests::Requests;
use self::turns::Turns;
use super::{folder, keys};
use crate::agents::copilot_cli::installation::AGENT;
use crate::api::{Clock, Origin, Reader, RecordFormat, Sink};
use crate::formats::run::Unseen;
use crate::formats::session_file;
use crate::wire::json::{self, Object, Raw};

pub static EVENTS_FILE: RecordFormat = RecordFormat {
    recognises: |record| is_event(record) && record.get("type").is("session.start"),
    reader: |origin| Box::new(Events::new(&FILE_DIALECT, origin)),
    can_start_at: Some(opens_turn),
};

pub static STREAM: RecordFormat = RecordFormat {
    recognises: is_event,
    reader: |origin| Box::new(Events::new(&STREAM_DIALECT, origin)),
    can_start_at: None,
};

static FILE_DIALECT: Dialect = Dialect {
    name: "Copilot CLI events",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
};
static STREAM_DIALECT: Dialect =
    Dialect { name: "Copilot CLI JSON output", channel: Channel::Stream, ..FILE_DIALECT };

/// The version of the events' schema that is known.
const SCHEMA_VERSION: u64 = 1;

/// The starts of the types that say nothing new, or nothing about the work.
const IGNORED: [&str; 27] = [
    "assistant.fusion_",
    "assistant.reasoning",
    "external_tool.",
    "mcp.",
    "model.",
    "permission.",
    "session.auto",
    "session.binary_asset",
    "session.canvas.",
    "session.completion_receipt",
    "session.context_",
    "session.fusion_",
    "session.info",
    "session.mode",
    "session.permission",
    "session.plan_changed",
    "session.remote_",
    "session.schedule_",
    "session.task_complete",
    "session.truncation",
    "session.usage_checkpoint",
    "session.warning",
    "session.workspace_file_changed",
    "skill.",
    "subagent.",
    "system.",
    "tool_search.",
];

struct Events {
    dialect: &'static Dialect,
    origin: Origin,
    /// None before the first event, and between two runs in one stream.
    session: Option<Key>,
    clock: Clock,
    turns: Turns,
    requests: Requests,
    calls: Calls,
    permissions: Permissions,
    compactions: Compactions,
}

fn is_event(record: &Object<'_>) -> bool {
    let kind = record.get("type").text();
    let families = ["session.", "user.", "assistant.", "system."];
    // `parentId` is null in the first event.
    record.0.iter().any(|(name, _)| name == "parentId")
        && ["id", "timestamp", "data"].iter().all(|member| record.has(member))
        && families.iter().any(|family| kind.starts_with(family))
}

fn opens_turn(json: &str) -> bool {
    json.starts_with(r#"{"type":"user.message""#)
        && json::read(json).is_ok_and(|line| turns::is_typed_while_idle(&line))
}

impl Reader for Events {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Line<'_> = json::read(json)?;
        let key = Key::new(Role::Record, line.id.text().as_bytes());
        let key = if line.id.exists() { key } else { key.and(json) };
        let session = match self.session {
            Some(session) => session,
            None => self.begin(&line, key, out),
        };
        if out.is_new(session) {
            folder::follow_files_beside(&self.origin, out);
        }
        let (at, _) = self.clock.tick(line.timestamp.time(), out.arrived);
        let event = Event {
            line: &line,
            dialect: self.dialect,
            session,
            key,
            at,
            agent: line.agent(),
            turn: self.turns.current(),
        };
        self.read(&event, out);
        Ok(())
    }
}

impl Events {
    fn new(dialect: &'static Dialect, origin: &Origin) -> Events {
        Events {
            dialect,
            origin: origin.clone(),
            session: None,
            clock: Clock::default(),
            turns: Turns::default(),
            requests: Requests::default(),
            calls: Calls::default(),
            permissions: Permissions::default(),
            compactions: Compactions::default(),
        }
    }

    /// Finds the session, at the reader's first event.
    fn begin(&mut self, line: &Line<'_>, key: Key, out: &mut Sink<'_>) -> Key {
        let mut named = None;
        if line.kind.is("session.start") {
            named = introduce(&line.data, self.origin.born, out);
        } else if self.dialect.channel == Channel::Transcript {
            self.calls = Calls::new(Unseen::before(out.offset(), &self.origin));
            let header = session_file::header(&self.origin).unwrap_or_default();
            named = introduce(&Raw::of(&header).get("data").object(), self.origin.born, out);
        }
        // The stream names its session only in its last line.
        let session = named.unwrap_or(key.as_role(Role::Session));
        out.about(session, About::new(AGENT, ""));
        self.session = Some(session);
        session
    }

    fn read(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let kind = event.line.kind.text();
        match &*kind {
            "user.message" if event.agent.is_some() => subagents::give_task(event, out),
            "user.message" => self.turns.prompt(event, out),
            "assistant.turn_start" => {
                self.turns.go_on(event);
                self.requests.begin(event, out);
            }
            "session.usage_record" => self.requests.usage(event, out),
            "model.call_finished" => self.requests.attempt_finished(event, out),
            "model.call_failure" => self.requests.attempt_failed(event, out),
            "system.notification" if event.get("kind").get("type").is("shell_completed") => {
                self.requests.expect_own_message(event);
                turns::report_shell(event, out);
            }
            "assistant.message" if self.requests.is_own_message(event) => {
                let turn = event.agent.or(event.turn).unwrap_or(event.key);
                self.calls.ask_for(&event.get("toolRequests").items(), turn, event, out);
            }
            "assistant.message" => {
                let request = self.requests.reply(event, out);
                let asked_for = event.get("toolRequests").items();
                if asked_for.is_empty() {
                    self.turns.replied(event);
                }
                self.calls.ask_for(&asked_for, request, event, out);
            }
            "tool.execution_start" | "tool.user_requested" => self.calls.start(event, out),
            "tool.execution_complete" => self.calls.complete(event, out),
            "human_response.recorded" => self.calls.answer(event, out),
            "hook.start" => self.permissions.hook_started(event),
            "hook.end" => self.permissions.hook_ended(event),
            "permission.requested" => self.permissions.request(&self.calls, event, out),
            "permission.completed" => self.permissions.complete(&mut self.calls, event, out),
            "subagent.started" => subagents::start(&self.calls, event, out),
            "subagent.completed" | "subagent.failed" => subagents::end(event, out),
            "session.compaction_start" => self.compactions.start(&self.turns, event, out),
            "session.compaction_complete" => {
                self.compactions.complete(self.requests.counts(), event, out);
            }
            "session.error" => {
                self.requests.fail(event, out);
                self.turns.fail(event, out);
            }
            "abort" => {
                self.requests.interrupt(event, out);
                self.turns.interrupt(event, out);
            }
            "session.shutdown" => {
                self.requests.report_totals(event, out);
                out.observe(event.session, Observation::Over(event.at));
            }
            "result" => self.end_stream(event, out),
            "session.start" | "session.resume" | "assistant.turn_end" => {}
            _ if event.line.ephemeral.is_true() => {}
            _ if IGNORED.iter().any(|start| kind.starts_with(start)) => {}
            _ => out.unknown("event", &kind),
        }
    }

    fn end_stream(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        if let Some(id) = event.line.session_id.str() {
            out.observe(event.session, Observation::SameSession(keys::session(&id)));
            out.about(event.session, About::new(AGENT, &id));
        }
        out.observe(event.session, Observation::Over(event.at));
        *self = Events::new(self.dialect, &self.origin);
    }
}

/// Reads the `data` of `session.start`.
fn introduce(start: &Object<'_>, born: Option<Time>, out: &mut Sink<'_>) -> Option<Key> {
    let id = start.get("sessionId").str()?;
    if let Some(version) = start.get("version").u64().filter(|version| *version > SCHEMA_VERSION) {
        out.unknown("version of Copilot CLI's events", &version.to_string());
    }
    let about = About {
        // A subagent's hooks can give its own id as the session's.
        id: Ranked::new(Rank::Latest(0), Some(&id)),
        version: Ranked::new(Rank::Own, start.get("copilotVersion").str()),
        cwd: Ranked::new(Rank::Own, start.get("context").get("cwd").str()),
        born: start.get("startTime").time().or(born),
        ..About::new(AGENT, &id)
    };
    let session = keys::session(&id);
    out.about(session, about);
    Some(session)
}
