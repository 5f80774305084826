//! What OpenClaw adds to the entries of `formats::session_tree`: subagents that have sessions of
//! their own, its ways of marking a result, and the marks by which spans find a transcript.

use std::path::Path;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    Author, Channel, Counted, Dialect, Fact, Handover, Key, Kind, Lifetime, Observation, Outcome,
    Role, Time,
};

use super::keys::{AGENT, reply_mark, session_key};
use crate::api::tools::found_nothing;
use crate::api::{Reader, RecordFormat, Sink};
use crate::formats::session_tree::{self, Message, Reply};
use crate::wire::json::{self, Object};

pub static TRANSCRIPT: RecordFormat = RecordFormat {
    recognises: session_tree::recognises,
    reader: |origin| Box::new(Transcript::new(origin.stem().unwrap_or_default())),
    can_start_at: None,
};

/// A retried request leaves no entry, so no errors does not mean none.
static DIALECT: Dialect = Dialect {
    name: "OpenClaw transcript",
    channel: Channel::Transcript,
    counts: Counted::all().difference(Counted::ERRORS),
    expects: &[],
};

/// How far a span's start may be from the time that the transcript gives for it.
const SLACK: Duration = Duration::from_secs(5);
const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];

#[derive(Clone)]
pub(super) struct Transcript {
    tree: session_tree::Transcript,
    /// How many calls the latest reply made.
    calls: usize,
    /// The commands among those, by their calls' ids.
    commands: FxHashMap<String, String>,
}

/// Whether a file is where OpenClaw keeps transcripts, or was copied from there with its name,
/// which starts with a session's id.
pub(super) fn is_own_path(path: &Path) -> bool {
    let is_called = |level: usize, name: &str| {
        path.ancestors().nth(level).is_some_and(|folder| folder.ends_with(name))
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let groups = name.split(['-', '.']).take(UUID_GROUPS.len());
    (is_called(1, "sessions") && is_called(3, "agents")) || groups.map(str::len).eq(UUID_GROUPS)
}

impl Reader for Transcript {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let entry: Object<'_> = json::read(json)?;
        let Some(message) = self.tree.entry(&entry, json, out) else { return Ok(()) };
        match &*message.members.get("role").text() {
            "user" => self.prompt(&message, out),
            "assistant" => self.reply(&message, out),
            "toolResult" => self.result(&message, out),
            "custom" | "system" => {}
            other => out.unknown("message role", other),
        }
        Ok(())
    }
}

impl Transcript {
    pub fn new(id: &str) -> Transcript {
        Transcript {
            tree: session_tree::Transcript::new(AGENT, &DIALECT, session_key(id)),
            calls: 0,
            commands: FxHashMap::default(),
        }
    }

    /// `name` is the session key by which the spawning call's result knows it.
    pub fn of_subagent(id: &str, name: &str, out: &mut Sink<'_>) -> Transcript {
        out.observe(session_key(id), Observation::SameSession(session_key(name)));
        let tree = Transcript::new(id).tree.of_subagent(Key::new(Role::Agent, name));
        Transcript { tree, calls: 0, commands: FxHashMap::default() }
    }

    fn prompt(&mut self, message: &Message<'_>, out: &mut Sink<'_>) {
        // A subagent's report comes back as a user's message that says where it is from.
        let from = message.members.get("provenance").get("kind").str();
        let is_report = from.is_some_and(|kind| kind != "external_user");
        let author = if is_report { Author::Agent } else { Author::Person };
        let prompt = self.tree.prompt(message, author, out);
        out.fact(self.tree.session, prompt);
    }

    fn reply(&mut self, message: &Message<'_>, out: &mut Sink<'_>) {
        // The gateway notes what it sent to a chat as a reply of its own, which no model wrote.
        if message.members.get("provider").is(AGENT) {
            return;
        }
        let Reply { request, calls } = self.tree.reply(message, out);
        self.calls = calls.len();
        self.commands.clear();
        for (call, arguments) in calls {
            if let Some(command) = arguments.get("command").str() {
                self.commands.insert(call.id().to_owned(), command.into());
            }
            self.leave_mark(Key::new(Role::Tool, call.id()), message.at, out);
            out.fact(self.tree.session, call);
        }
        if let Some(output) = request.usage().and_then(|usage| usage.tokens.output) {
            self.leave_mark(reply_mark(request.name(), output), request.start(), out);
        }
        out.fact(self.tree.session, request);
    }

    /// Leaves a mark for the trace that has the same call or reply.
    fn leave_mark(&self, mark: Key, at: Option<Time>, out: &mut Sink<'_>) {
        let Some(at) = at else { return };
        let handover = Handover::Leaves { mark, from: at - SLACK, until: at + SLACK };
        out.observe(self.tree.session, Observation::Handover(handover));
    }

    fn result(&mut self, message: &Message<'_>, out: &mut Sink<'_>) {
        let session = self.tree.session;
        let details = message.members.get("details").object();
        // A command that exits non-zero is not marked as an error.
        let exit_code = details.get("exitCode").i64().filter(|&code| code != 0);
        let command = self.commands.remove(&*message.members.get("toolCallId").text());
        let printed = || details.get("aggregated").text();
        let is_no_match =
            |code| command.as_ref().is_some_and(|it| found_nothing(it, code, &printed()));
        let has_failed = message.members.get("isError").is_true()
            || exit_code.is_some_and(|code| !is_no_match(code));
        let outcome = match &*details.get("status").text() {
            "blocked" | "denied" | "forbidden" => Outcome::Rejected,
            "error" | "failed" => Outcome::Failed,
            _ if has_failed => Outcome::Failed,
            _ => Outcome::Completed,
        };
        let mut call = self.tree.result(message, out).ended(outcome);
        // The results of parallel calls are written together, after the slowest.
        if self.calls > 1 {
            call = call.end_estimated();
        }
        if let Some(name) = details.get("childSessionKey").str().filter(|name| is_subagent(name)) {
            let agent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, name.as_bytes()));
            out.mention(
                session,
                agent.under(call.key()).lasting(Lifetime::Background).note("session", Some(&name)),
            );
            out.observe(session, Observation::SameSession(session_key(&name)));
        }
        out.fact(session, call.note("exit code", exit_code.map(|code| code.to_string())));
    }
}

/// Whether a session key is a subagent's: `agent:<agent>:subagent:<id>`.
pub(super) fn is_subagent(name: &str) -> bool {
    name.contains(":subagent:")
}
