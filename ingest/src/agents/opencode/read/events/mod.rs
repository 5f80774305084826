//! The events of version 2's server: `{id, created, type, data}`, for all its sessions.
//!
//! They add what the database lacks: permission requests, retries, and replies as they grow.

mod prompts;
mod work;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Activity, Author, Channel, Content, Counted, Dialect, Outcome, Presence, Rank, Ranked,
    Time,
};

use self::prompts::Prompts;
use self::work::Work;
use super::conversation::{Conversation, Info};
use super::shell_report::ShellReport;
use crate::agents::opencode::installation::AGENT;
use crate::api::{Reader, RecordFormat, Sink};
use crate::wire::json::{self, Object, Raw};

pub static EVENTS: RecordFormat =
    RecordFormat { recognises, reader: |_| Box::<Events>::default(), can_start_at: None };

/// An event of our own, by which the route says that a session is `busy`, `idle` or `gone`.
pub const STATUS_EVENT: &str = "spanwatch.status";

static DIALECT: Dialect = Dialect {
    name: "OpenCode server",
    channel: Channel::Stream,
    counts: Counted::all(),
    expects: &[],
};

/// How the types begin that are read. The others are about settings, files and terminals.
const READ: [&str; 14] = [
    "server.connected",
    "session.created",
    "session.renamed",
    "session.inbox.enqueued",
    "session.inbox.delivered",
    "session.execution.",
    "session.step.",
    "session.retry.",
    "session.text.",
    "session.reasoning.",
    "session.tool.",
    "session.compaction.",
    "permission.",
    "form.",
];

#[derive(Default)]
struct Events {
    sessions: FxHashMap<String, Session>,
}

struct Session {
    conversation: Conversation,
    /// The prompts that have been sent and not taken up, by their ids.
    queued: FxHashMap<String, Option<Content>>,
    /// The same for reports of commands in the background.
    reports: FxHashMap<String, ShellReport>,
    work: Work,
    prompts: Prompts,
}

struct Event<'a> {
    kind: &'a str,
    at: Option<Time>,
    data: Object<'a>,
}

pub fn is_read(kind: &str) -> bool {
    READ.iter().any(|start| kind.starts_with(start))
}

fn recognises(record: &Object<'_>) -> bool {
    let is_event = |event: &Object<'_>| {
        event.get("id").text().starts_with("evt_") && event.has("type") && event.has("data")
    };
    is_event(record) || is_event(&record.get("event").object())
}

impl Reader for Events {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let mut record: Object<'_> = json::read(json)?;
        // A log of the stream may wrap each event with the time at which it came.
        if record.has("event") {
            record = record.get("event").object();
        }
        let kind = record.get("type").text();
        if !is_read(&kind) && kind != STATUS_EVENT {
            return Ok(());
        }
        let data = record.get("data");
        let data = if kind == "form.created" { data.get("form") } else { data }.object();
        let Some(id) = data.get("sessionID").str() else { return Ok(()) };
        let event = Event { kind: &kind, at: record.get("created").time(), data };
        let session = self.sessions.entry(id.to_string()).or_insert_with(|| Session::new(&id, out));
        session.read(&event, out);
        Ok(())
    }
}

impl Session {
    fn new(id: &str, out: &mut Sink<'_>) -> Session {
        let conversation = Conversation::new(id, &DIALECT);
        // It may turn out to be a subagent's.
        let about = About { id: Ranked::new(Rank::Fallback, Some(id)), ..About::new(AGENT, "") };
        out.about(conversation.session, about);
        Session {
            conversation,
            queued: FxHashMap::default(),
            reports: FxHashMap::default(),
            work: Work::default(),
            prompts: Prompts::default(),
        }
    }

    fn read(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let Event { kind, at, ref data } = *event;
        let conversation = &mut self.conversation;
        match kind {
            "session.created" => conversation.describe(&info(event), out),
            "session.renamed" => conversation.rename(data.get("title").str().as_deref(), at, out),
            "session.inbox.enqueued" => {
                let item = data.get("item").object();
                if item.get("type").is("user") {
                    let text = conversation.prompt_text(item.get("payload").get("text"), out);
                    self.queued.insert(data.get("inboxID").text().into(), text);
                } else if let Some(report) = ShellReport::of(&item.get("payload").object(), out) {
                    self.reports.insert(data.get("inboxID").text().into(), report);
                }
            }
            "session.inbox.delivered" => {
                let id = data.get("inboxID").text();
                if let Some(text) = self.queued.remove(&*id) {
                    let prompt = conversation.prompt(&id, Author::Person);
                    out.fact(conversation.session, prompt.starting(at).with(text));
                } else if let Some(report) = self.reports.remove(&*id) {
                    report.deliver(&id, at, conversation, out);
                }
            }
            "session.execution.started" => {}
            "session.execution.succeeded" => self.end_turn(Outcome::Completed, at, out),
            "session.execution.failed" => self.end_turn(Outcome::Failed, at, out),
            "session.execution.interrupted" => self.end_turn(Outcome::Unfinished, at, out),
            STATUS_EVENT => status(event, conversation, out),
            _ if kind.starts_with("session.") => self.work.read(event, conversation, out),
            _ => self.prompts.read(event, conversation, out),
        }
    }

    fn end_turn(&mut self, outcome: Outcome, at: Option<Time>, out: &mut Sink<'_>) {
        self.conversation.end_turn(outcome, at, out);
        self.work = Work::default();
        self.prompts = Prompts::default();
    }
}

fn info(event: &Event<'_>) -> Info {
    let text = |value: Raw<'_>| value.str().map(String::from);
    let data = &event.data;
    Info {
        id: data.get("sessionID").text().into(),
        parent: text(data.get("parentID")),
        title: text(data.get("title")),
        directory: text(data.get("location").get("directory")),
        version: text(data.get("version")),
        agent: text(data.get("agent")),
        created: event.at,
        updated: event.at,
    }
}

fn status(event: &Event<'_>, conversation: &Conversation, out: &mut Sink<'_>) {
    let activity = match &*event.data.get("status").text() {
        "busy" => Activity::Busy,
        "gone" => Activity::Gone,
        _ => Activity::Idle,
    };
    let presence = Presence {
        process: conversation.session,
        at: event.at.unwrap_or(out.arrived),
        activity,
        started: None,
        // The server outlives its sessions, so silence has to end them.
        watched: false,
        dialect: &DIALECT,
    };
    out.presence(conversation.session, presence);
}
