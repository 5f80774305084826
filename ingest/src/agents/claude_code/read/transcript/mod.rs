//! Transcripts: `~/.claude/projects/<folder>/<session>.jsonl`, and the subagents' files beside
//! them.
//!
//! Lines are taken in file order. `parentUuid` branches, and the times are not in order either.

mod files;
mod line;
mod prompts;
mod requests;
mod tool_calls;

use std::cmp::Reverse;
use std::time::Duration;

use spanwatch_model::{
    About, Author, Fact, Hint, Key, Kind, Outcome, Precision, Rank, Ranked, Role,
};

pub(super) use self::line::DIALECT;
use self::line::{Line, Speaker};
use self::requests::Requests;
use self::tool_calls::Calls;
use super::message::Context;
use super::nodes::{AGENT, compaction, session_key};
use super::reply;
use crate::api::{Origin, Reader, RecordFormat, Sink};
use crate::formats::run::Unseen;
use crate::wire::json::Object;

pub static TRANSCRIPT: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| Box::new(Transcript { origin: origin.clone(), ..Transcript::default() }),
    can_start_at: Some(opens_turn),
};

/// Bookkeeping that says nothing about the conversation. `api-request-blob` repeats its messages.
const IGNORED: [&str; 12] = [
    "api-request-",
    "file-history-",
    "last-prompt",
    "mode",
    "permission-mode",
    "tools-used",
    "atis-latch",
    "queue-operation",
    "cost-state",
    "declined-call",
    "progress",
    "agent-",
];

/// Subtypes of `system` lines that are only notices on Claude Code's screen. Some have no subtype.
const NOTICES: [&str; 6] =
    ["", "away_summary", "bridge_status", "informational", "local_command", "stop_hook_summary"];

#[derive(Default)]
struct Transcript {
    origin: Origin,
    /// The offset of the first line that this reader was given.
    start: Option<u64>,
    session: Option<Session>,
    turn: Option<Key>,
    /// The subagent that was last announced.
    agent: Option<Key>,
    requests: Requests,
    calls: Calls,
}

struct Session {
    id: String,
    key: Key,
    /// Whether a line with the working directory has been seen.
    is_described: bool,
}

fn recognises(line: &Object<'_>) -> bool {
    let kind = line.get("type").text();
    let has_no_session =
        kind.starts_with("file-history-") || (kind == "summary" && line.has("leafUuid"));
    has_no_session || (!kind.is_empty() && line.has("sessionId") && !line.has("traceSchema"))
}

fn opens_turn(json: &str) -> bool {
    let line = || serde_json::from_str::<Line<'_>>(json).ok();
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
        let line: Line<'_> = serde_json::from_str(json)?;
        let kind = line.kind.text();
        if IGNORED.iter().any(|ignored| kind.starts_with(ignored)) {
            return Ok(());
        }
        let Some(session) = self.session(&line, out) else { return Ok(()) };
        let stamped = line.timestamp.time();
        let mut context = Context {
            dialect: &DIALECT,
            session,
            parent: self.turn,
            at: stamped.or(Some(out.arrived)),
            precision: if stamped.is_some() { Precision::Measured } else { Precision::Estimated },
        };
        context.parent = self.subagent(&line, context, out).or(self.turn);
        match &*kind {
            "user" if line.message.results().next().is_some() => {
                let session_id = self.session.as_ref().map_or("", |session| &session.id);
                self.calls.results(&line, &self.origin, session_id, context, out);
            }
            "user" => self.user(&line, line.key(json), context, out),
            "assistant" => self.assistant(&line, line.key(json), context, out),
            "api-request" => self.requests.began(&line, context, out),
            "call-started" => self.calls.started(&line, self.requests.in_flight(), context, out),
            "system" => self.system(&line, line.key(json), context, out),
            "attachment" if line.attachment.kind.is("queued_command") => {
                prompts::queued(&line.attachment, line.key(json), context, out);
            }
            "attachment" => {}
            "ai-title" | "custom-title" | "summary" => title(&line, session, out),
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
        Some(session.key)
    }

    fn begin_session(&mut self, id: &str, line: &Line<'_>, out: &mut Sink<'_>) {
        let key = session_key(id);
        self.session = Some(Session { id: id.into(), key, is_described: false });
        let is_subagents_file = line.is_sidechain.is_true()
            || self.origin.stem().is_some_and(|stem| stem.starts_with("agent-"));
        self.calls = Calls::new(if is_subagents_file {
            Unseen::Parent
        } else {
            Unseen::before(self.start.unwrap_or(0), &self.origin)
        });
        out.about(key, About { born: self.origin.born, ..About::new(AGENT, id) });
        files::follow_relatives(&self.origin, id, out);
    }

    /// The subagent that a line belongs to.
    fn subagent(&mut self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) -> Option<Key> {
        let key = match (line.agent_id.str(), line.is_sidechain.bool()) {
            (Some(id), Some(true) | None) => Key::new(Role::Agent, id.as_bytes()),
            // The oldest versions write a subagent's lines among the session's, with no id.
            (None, Some(true)) => self.turn?.as_role(Role::Agent),
            _ => return None,
        };
        if self.agent != Some(key) {
            self.agent = Some(key);
            // 2.0 also writes such files for warm-up requests, which no call started.
            let agent = Fact::new(Kind::Subagent, &DIALECT, key)
                .with_id(line.agent_id.text())
                .hint(Hint::MaybeWarmUp);
            out.mention(context.session, agent.starting(context.at).timed(context.precision));
        }
        Some(key)
    }

    fn user(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        let author = match line.speaker() {
            Speaker::Machinery => return,
            Speaker::Interrupt => return self.interrupted(line, context, out),
            Speaker::Person => Author::Person,
            Speaker::Command => Author::Command,
            Speaker::Report => Author::Agent,
        };
        if let Some(agent) = context.parent.filter(|parent| parent.is(Role::Agent)) {
            return prompts::task(line, agent, context, out);
        }
        self.turn = Some(prompts::open_turn(line, key, author, context, out));
        self.requests.begin_turn();
        self.calls.begin_turn();
    }

    fn interrupted(&mut self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) {
        self.requests.interrupted(&line.message.first_text(), context, out);
        if let Some(owner) = owner(context) {
            let owner = owner.until(context.at).ended(Outcome::Unfinished);
            out.mention(context.session, owner.timed(context.precision));
        }
    }

    fn assistant(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        if line.is_api_error_message.is_true() {
            self.requests.gave_up(line, key, context, out);
            if let Some(owner) = owner(context) {
                out.mention(context.session, owner.until(context.at).ended(Outcome::Failed));
            }
        } else if !line.message.is_synthetic() {
            let index = line.api_block_index.u64();
            let request = reply::read(&line.message, key, index, &mut self.calls.ids, context, out);
            self.requests.replied(request, line, context, out);
            self.calls.place_early_starts(context.session, out);
        }
    }

    fn system(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        match &*line.subtype.text() {
            "api_error" => self.requests.failed(line, key, context, out),
            "turn_duration" => {
                if let Some(turn) = self.turn {
                    let turn = Fact::new(Kind::Turn, &DIALECT, turn).until(context.at);
                    out.mention(context.session, turn.ended(Outcome::Completed));
                }
            }
            "compact_boundary" => compacted(line, key, context, out),
            notice if NOTICES.contains(&notice) => {}
            other => out.unknown("system subtype", other),
        }
    }
}

/// A fact about the turn or subagent that a line is in.
fn owner(context: Context) -> Option<Fact> {
    let key = context.parent?;
    Some(Fact::new(if key.is(Role::Agent) { Kind::Subagent } else { Kind::Turn }, &DIALECT, key))
}

fn title(line: &Line<'_>, session: Key, out: &mut Sink<'_>) {
    let title = line.custom_title.or(line.ai_title).or(line.summary).str();
    let rank = if line.custom_title.exists() {
        Rank::Chosen(out.offset())
    } else {
        Rank::Latest(out.offset())
    };
    out.about(session, About { title: Ranked::new(rank, title), ..About::default() });
}

fn compacted(line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
    let details = line.compact_metadata.object();
    let took = Duration::from_millis(details.get("durationMs").u64().unwrap_or(0));
    let tokens = details.get("preTokens").u64().zip(details.get("postTokens").u64());
    // `/compact` writes its own line after the boundary, so that one is placed by time.
    let parent = if details.get("trigger").is("manual") { None } else { context.parent };
    let compaction = compaction(&DIALECT, key, tokens)
        .under(parent)
        .starting(context.at.map(|end| end - took))
        .until(context.at);
    out.fact(context.session, compaction);
}
