//! Transcripts: `~/.claude/projects/<folder>/<session>.jsonl`, and the subagents' files beside
//! them.
//!
//! Lines are taken in file order. `parentUuid` branches, and the times are not in order either.

mod additions;
mod clock;
mod files;
mod line;
mod prompts;
mod requests;
mod session;
mod subagents;
mod thread;
mod tool_calls;

use std::cmp::Reverse;

use spanwatch_model::{
    About, Author, Content, Fact, Field, Hint, Key, Kind, Note, Observation, Outcome, Rank, Ranked,
    Role,
};

use self::clock::Clock;
pub(super) use self::line::DIALECT;
use self::line::{Line, Speaker};
use self::prompts::CommandIds;
use self::subagents::Subagents;
use self::thread::Thread;
use self::tool_calls::ToolCalls;
use super::message::{Asking, Context};
use super::nodes::{AGENT, key_of, session_key};
use crate::api::{Origin, Reader, RecordFormat, Sink};
use crate::formats::run::Unseen;
use crate::wire::json::{self, Object};

pub static TRANSCRIPT: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| Box::new(Transcript { origin: origin.clone(), ..Transcript::default() }),
    can_start_at: Some(opens_turn),
};

/// Bookkeeping that says nothing about the conversation. `api-request-blob` repeats its messages.
const IGNORED: [&str; 16] = [
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request-blob",
    "api-request-route",
    "atis-latch",
    "bridge-session",
    "declined-call",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "pr-link",
    "queue-operation",
    "tools-used",
    "worktree-state",
];

/// Subtypes of `system` lines that are only notices on Claude Code's screen. Some have no subtype.
const NOTICES: [&str; 4] = ["", "away_summary", "bridge_status", "informational"];

#[derive(Default)]
struct Transcript {
    origin: Origin,
    /// The offset of the first line that this reader was given.
    start: Option<u64>,
    session: Option<Session>,
    turn: Option<Key>,
    /// The one whose summary is yet to come.
    compaction: Option<Key>,
    clock: Clock,
    asking: Asking,
    command_ids: CommandIds,
    subagents: Subagents,
    thread: Thread,
    /// What `progress` lines repeat of subagents' own.
    relayed: Thread,
}

struct Session {
    id: String,
    key: Key,
    /// Whether a line with the working directory has been seen.
    is_described: bool,
    branch: Option<Box<str>>,
}

fn recognises(line: &Object<'_>) -> bool {
    let kind = line.get("type").text();
    let has_no_session =
        kind.starts_with("file-history-") || (kind == "summary" && line.has("leafUuid"));
    has_no_session || (!kind.is_empty() && line.has("sessionId") && !line.has("traceSchema"))
}

fn opens_turn(json: &str) -> bool {
    let line = || json::read::<Line<'_>>(json).ok();
    json.contains(r#""role":"user""#)
        && !json.contains(r#""tool_use_id":"#)
        && line().is_some_and(|line| {
            line.kind.is("user")
                && !line.is_sidechain.is_true()
                && line.speaker() == Speaker::Person
        })
}

impl Reader for Transcript {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        self.start.get_or_insert(out.offset());
        let line: Line<'_> = json::read(json)?;
        let kind = line.kind.text();
        if IGNORED.contains(&&*kind) {
            return Ok(());
        }
        if kind == "api-request-shape" {
            self.thread.requests.shapes.add(&line, out);
            return Ok(());
        }
        let Some(session) = self.session(&line, out) else {
            // Summaries at the top of a file are those of other sessions.
            if kind != "summary" {
                out.pass_over("a line names no session");
            }
            return Ok(());
        };
        let has_results = line.message.results().next().is_some();
        let speaker = (kind == "user" && !has_results).then(|| line.speaker());
        if speaker == Some(Speaker::Person) && !line.is_sidechain.is_true() {
            self.clock.begin_turn(&line);
        }
        let mut context = self.context(&line, session, out);
        if let Some(purpose) = subagents::side_call(&line) {
            self.side_call(&line, line.key(json), purpose, context, out);
            return Ok(());
        }
        context.parent = self.subagents.of(&line, &self.origin, context, out).or(self.turn);
        if let Some(speaker) = speaker {
            self.user(&line, line.key(json), speaker, context, out);
            return Ok(());
        }
        match &*kind {
            "user" => {
                let session_id = self.session.as_ref().map_or("", |session| &session.id);
                self.thread.results(&line, &self.origin, session_id, context, out);
            }
            "assistant" => self.thread.assistant(&line, line.key(json), context, out),
            "api-request" => {
                self.command_ids.release(session, out);
                self.thread.requests.began(&line, context, out);
            }
            "call-started" => {
                self.thread.calls.started(&line, self.thread.requests.in_flight(), context, out);
            }
            "system" => self.system(&line, line.key(json), context, out),
            "progress" => self.progress(&line, context, out),
            "attachment" if line.attachment.kind.is("queued_command") => {
                prompts::queued(&line.attachment, line.key(json), context, out);
            }
            "attachment" => added(additions::attachment(&line, line.key(json), out), context, out),
            "permission-mode" => {}
            "ai-title" | "custom-title" | "summary" => session::title(&line, session, out),
            "cost-state" => {
                self.command_ids.release(session, out);
                session::left(&line, self.clock.latest(), session, out);
            }
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Transcript {
    fn session(&mut self, line: &Line<'_>, out: &mut Sink<'_>) -> Option<Key> {
        if let Some(id) = line.session_id.str()
            && self.session.as_ref().is_none_or(|session| session.id != id)
        {
            self.begin_session(&id, line, out);
        }
        let session = self.session.as_mut()?;
        if !session.is_described && line.cwd.exists() {
            session.is_described = true;
            // The directory at the session's start names the project. A subagent or a `cd` can be
            // anywhere.
            let rank = if line.is_sidechain.is_true() {
                Rank::Fallback
            } else {
                Rank::Earliest(Reverse(out.offset()))
            };
            let cwd = Ranked::new(rank, line.cwd.str());
            let version = Ranked::new(rank, line.version.str());
            out.about(session.key, About { cwd, version, ..About::default() });
        }
        // A subagent may work in a worktree, on a branch of its own.
        if let Some(branch) = line.git_branch.str()
            && session.branch.as_deref() != Some(&*branch)
            && !line.is_sidechain.is_true()
            && let Some(at) = line.timestamp.time()
        {
            out.about(session.key, About::checkout(&branch, at));
            session.branch = Some(branch.into());
        }
        Some(session.key)
    }

    fn begin_session(&mut self, id: &str, line: &Line<'_>, out: &mut Sink<'_>) {
        let key = session_key(id);
        self.session = Some(Session { id: id.into(), key, is_described: false, branch: None });
        let is_subagents_file = line.is_sidechain.is_true()
            || self.origin.stem().is_some_and(|stem| stem.starts_with("agent-"));
        self.relayed.calls = ToolCalls::new(Unseen::Parent);
        self.thread.calls = ToolCalls::new(if is_subagents_file {
            Unseen::Parent
        } else {
            Unseen::before(self.start.unwrap_or(0), &self.origin)
        });
        out.about(key, About { born: self.origin.born, ..About::new(AGENT, id) });
        files::follow_relatives(&self.origin, id, out);
    }

    /// It has no parent yet.
    fn context(&mut self, line: &Line<'_>, session: Key, out: &Sink<'_>) -> Context {
        if line.entrypoint.is("sdk-cli") {
            self.asking = Asking::Never;
        } else if let Some(mode) = line.permission_mode.str() {
            let settles_all = matches!(&*mode, "bypassPermissions" | "dontAsk");
            self.asking = if settles_all { Asking::OnlyForPlans } else { Asking::Possible };
        }
        let (at, precision) = self.clock.tick(line, out.arrived);
        Context {
            dialect: &DIALECT,
            session,
            parent: None,
            at: Some(at),
            precision,
            asking: self.asking,
        }
    }

    fn user(
        &mut self,
        line: &Line<'_>,
        key: Key,
        speaker: Speaker,
        mut context: Context,
        out: &mut Sink<'_>,
    ) {
        let author = match speaker {
            Speaker::Machinery => {
                self.machinery(line, key, context, out);
                session::command_output(&line.message.first_text(), context.session, out);
                return self.thread.requests.ready_by(context);
            }
            Speaker::Interrupt => return self.interrupted(line, context, out),
            Speaker::Person => Author::Person,
            Speaker::Command => Author::Command,
            Speaker::Report => Author::Agent,
        };
        match context.parent.filter(|parent| parent.is(Role::Agent)) {
            Some(agent) => prompts::task(line, agent, context, out),
            None => context.parent = Some(self.open_turn(line, key, author, context, out)),
        }
        self.thread.requests.ready_by(context);
    }

    fn machinery(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        if line.is_compact_summary.is_true()
            && let Some(compaction) = self.compaction.take()
        {
            let summary = out.text(Field::Output, &line.message.first_text());
            out.mention(
                context.session,
                Fact::new(Kind::Other, &DIALECT, compaction).with([summary]),
            );
        } else {
            added(additions::meta_message(line, key, out), context, out);
        }
    }

    fn open_turn(
        &mut self,
        line: &Line<'_>,
        key: Key,
        author: Author,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Key {
        let turn = prompts::open_turn(line, key, author, context, out);
        self.turn = Some(turn);
        self.command_ids.opened(turn, line, author, context.session, out);
        self.subagents.begin_turn();
        self.thread.requests.begin_turn(context.session, out);
        self.thread.calls.begin_turn();
        // Older versions write nothing else as they leave.
        if author == Author::Command
            && prompts::command_line(&line.message.first_text()) == "/exit"
            && let Some(at) = context.at
        {
            out.observe(context.session, Observation::Over(at));
        }
        turn
    }

    fn interrupted(&mut self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) {
        self.thread.requests.interrupted(&line.message.first_text(), context, out);
        if let Some(owner) = owner(context) {
            let owner = owner.until(context.at).ended(Outcome::Unfinished);
            out.mention(context.session, owner.timed(context.precision));
        }
    }

    /// Only the reply matters. The lines before it are its instructions, or the conversation again.
    fn side_call(
        &mut self,
        line: &Line<'_>,
        key: Key,
        purpose: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        if !line.kind.is("assistant") || line.message.is_synthetic() {
            return self.thread.requests.ready_by(context);
        }
        let request = self.thread.reply(line, key, context, out);
        let request = request.hint(Hint::MaybeSideCall).note(Note::Purpose, Some(purpose));
        self.thread.requests.replied(request, line, context, out);
    }

    fn system(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        let requests = &mut self.thread.requests;
        match &*line.subtype.text() {
            "api_error" => requests.failed(line, key, context, out),
            "turn_duration" => {
                if let Some(turn) = self.turn {
                    let turn = Fact::new(Kind::Turn, &DIALECT, turn).until(context.at);
                    out.mention(
                        context.session,
                        turn.ended(Outcome::Completed).timed(context.precision),
                    );
                }
            }
            "compact_boundary" => {
                session::compacted(line, key, context, out);
                self.compaction = Some(key);
                requests.ready_by(context);
            }
            "local_command" => {
                session::command_output(&line.content.text(), context.session, out);
                requests.ready_by(context);
            }
            "stop_hook_summary" => requests.ready_by(context),
            notice if NOTICES.contains(&notice) => {}
            other => out.unknown("system subtype", other),
        }
    }

    fn progress(&mut self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) {
        match &*line.data.kind.text() {
            "agent_progress" => self.relay(line, context, out),
            "bash_progress" => self.thread.calls.progressed(line, context, out),
            "mcp_progress" if line.data.status.is("started") => {
                self.thread.calls.progressed(line, context, out);
            }
            "mcp_progress"
            | "hook_progress"
            | "waiting_for_task"
            | "query_update"
            | "search_results_received" => {}
            other => out.unknown("kind of progress", other),
        }
    }

    /// Reads a subagent's line as its own file would have it, so that either can stand for both.
    fn relay(&mut self, progress: &Line<'_>, context: Context, out: &mut Sink<'_>) {
        let (Some(agent), Some(json), Some(line)) = (
            key_of(Role::Agent, progress.data.agent_id),
            progress.data.message.json(),
            progress.data.message.read::<Line<'_>>(),
        ) else {
            return out.pass_over("a subagent's progress has no line of that subagent");
        };
        let at = line.timestamp.time().or(context.at);
        let context = Context { parent: Some(agent), at, ..context };
        let subagent = Fact::new(Kind::Subagent, &DIALECT, agent)
            .with_id(progress.data.agent_id.text())
            .under(self.thread.calls.running(&progress.parent_tool_use_id.text()))
            .starting(at)
            .start_estimated();
        out.mention(context.session, subagent);
        if line.kind.is("assistant") {
            self.relayed.assistant(&line, line.key(json), context, out);
        } else {
            let session_id = self.session.as_ref().map_or("", |session| &session.id);
            self.relayed.results(&line, &self.origin, session_id, context, out);
        }
    }
}

/// Gives the turn or subagent text that its next request is sent.
fn added(pieces: Vec<Content>, context: Context, out: &mut Sink<'_>) {
    if !pieces.is_empty()
        && let Some(owner) = owner(context)
    {
        let dated = pieces.into_iter().map(|piece| piece.at(context.at));
        out.mention(context.session, owner.with(dated));
    }
}

/// A fact about the turn or subagent that a line is in.
fn owner(context: Context) -> Option<Fact> {
    let key = context.parent?;
    Some(Fact::new(if key.is(Role::Agent) { Kind::Subagent } else { Kind::Turn }, &DIALECT, key))
}
