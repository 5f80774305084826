//! Transcripts: `~/.claude/projects/<folder>/<session>.jsonl`, and the subagents' files beside
//! them.
//!
//! Lines are taken in file order. `parentUuid` branches, and the times are not in order either.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use spanwatch_model::{
    About, Author, Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind, Outcome,
    Precision, Purpose, Rank, Ranked, Role, Time,
};

use super::message::{Decision, Ending, Message, Place, ResultDetails};
use super::{AGENT, compaction, for_purpose, message, part_of, session_key, switches};
use crate::api::{Origin, Reader, RecordFormat, Sink, is_plain_name};
use crate::wire::json::{Blocks, Nested, Object, Raw};

pub static TRANSCRIPT: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| Box::new(Transcript { origin: origin.clone(), ..Transcript::default() }),
    can_start_at: Some(opens_turn),
};

pub(super) static DIALECT: Dialect = Dialect {
    name: "Claude Code transcript",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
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

const MOST_UNANSWERED: usize = 64;

#[derive(Default)]
struct Transcript {
    origin: Origin,
    session: Option<(String, Key)>,
    /// Whether a line with the working directory has been seen.
    described: bool,
    turn: Option<Key>,
    /// The request that has begun and has no reply yet.
    attempt: Option<Key>,
    /// The latest requests, side calls too, that no reply has named yet.
    unanswered: Vec<Key>,
    /// The latest reply, unless it said why it stopped.
    unconfirmed: Option<Key>,
    /// The subagent that was last announced.
    agent: Option<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow, rename = "type")]
    kind: Raw<'a>,
    subtype: Raw<'a>,
    uuid: Raw<'a>,
    parent_uuid: Raw<'a>,
    timestamp: Raw<'a>,
    session_id: Raw<'a>,
    agent_id: Raw<'a>,
    is_sidechain: Raw<'a>,
    cwd: Raw<'a>,
    version: Raw<'a>,
    message: Nested<Message<'a>>,

    prompt_id: Raw<'a>,
    turn_prompt_id: Raw<'a>,
    origin: Raw<'a>,
    is_meta: Raw<'a>,
    is_compact_summary: Raw<'a>,

    request_id: Raw<'a>,
    request_ref: Raw<'a>,
    request_session_id: Raw<'a>,
    api_block_index: Raw<'a>,
    is_api_error_message: Raw<'a>,

    tool_use_result: Nested<ResultDetails<'a>>,
    permission_decision: Nested<Decision<'a>>,
    tool_denial_kind: Raw<'a>,
    tool_call_ended: Raw<'a>,

    id: Raw<'a>,
    query_source: Raw<'a>,
    params: Nested<Params<'a>>,
    tool_use_id: Raw<'a>,
    name: Raw<'a>,
    input: Raw<'a>,
    error: Raw<'a>,
    compact_metadata: Raw<'a>,
    attachment: Nested<Attachment<'a>>,
    ai_title: Raw<'a>,
    custom_title: Raw<'a>,
    summary: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params<'a> {
    #[serde(borrow)]
    model: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attachment<'a> {
    #[serde(borrow, rename = "type")]
    kind: Raw<'a>,
    prompt: Raw<'a>,
    source_uuid: Raw<'a>,
    #[serde(rename = "commandMode")]
    command_mode: Raw<'a>,
}

/// Not every `user` line is a person.
#[derive(PartialEq)]
enum Speaker {
    Person,
    Command,
    Report,
    Interrupt,
    Machinery,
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

impl Line<'_> {
    fn speaker(&self) -> Speaker {
        let text = self.message.first_text();
        let opens = |tags: &[&str]| tags.iter().any(|tag| text.starts_with(tag));
        if opens(&["[Request interrupted by user"]) {
            Speaker::Interrupt
        } else if self.is_meta.is_true()
            || self.is_compact_summary.is_true()
            || opens(&["<local-command-", "<bash-std"])
        {
            Speaker::Machinery
        } else if opens(&["<command-name>", "<command-message>", "<bash-input>"]) {
            Speaker::Command
        } else if opens(&["<task-notification>"])
            || self.origin.get("kind").str().is_some_and(|kind| kind != "human")
        {
            Speaker::Report
        } else {
            Speaker::Person
        }
    }

    /// The key that log events know this line by.
    fn key(&self, json: &str) -> Key {
        Key::new(Role::Record, self.uuid.str().unwrap_or(json.into()).as_bytes())
    }
}

impl Reader for Transcript {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Line<'_> = serde_json::from_str(json)?;
        let kind = line.kind.text();
        if IGNORED.iter().any(|ignored| kind.starts_with(ignored)) {
            return Ok(());
        }
        let Some(session) = self.session(&line, out) else { return Ok(()) };
        let at = line.timestamp.time();
        let mut place = Place {
            dialect: &DIALECT,
            session,
            parent: self.turn,
            at,
            precision: Precision::Measured,
        };
        if at.is_none() {
            place.at = Some(out.arrived);
            place.precision = Precision::Estimated;
        }
        let agent = self.subagent(&line, place, out);
        place.parent = agent.or(self.turn);
        match &*kind {
            "user" if line.message.results().next().is_some() => self.results(&line, place, out),
            "user" => self.user(&line, line.key(json), agent, place, out),
            "assistant" => self.assistant(&line, line.key(json), place, out),
            "api-request" => self.request_began(&line, place, out),
            "call-started" => {
                // The call's own line can come later, so its request may be known only as the one
                // in flight.
                let asked =
                    Place { parent: self.attempt, precision: Precision::Estimated, ..place };
                if let Some(call) =
                    message::call(line.tool_use_id, line.name, line.input, asked, out)
                {
                    out.fact(session, part_of(call, Kind::Execution, &DIALECT).starting(at));
                }
            }
            "system" => self.system(&line, line.key(json), place, out),
            "attachment" if line.attachment.kind.is("queued_command") => {
                queued(&line, line.key(json), place, out)
            }
            "attachment" => {}
            "ai-title" | "custom-title" | "summary" => {
                let title = line.custom_title.or(line.ai_title).or(line.summary).str();
                let rank = if line.custom_title.exists() {
                    Rank::Chosen(out.offset())
                } else {
                    Rank::Latest(out.offset())
                };
                out.about(session, About { title: Ranked::new(rank, title), ..About::default() });
            }
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Transcript {
    fn session(&mut self, line: &Line<'_>, out: &mut Sink<'_>) -> Option<Key> {
        let id = line.session_id.str();
        if let Some(id) = id.filter(|id| self.session.as_ref().is_none_or(|(known, _)| known != id))
        {
            (self.session, self.described) = (Some((id.to_string(), session_key(&id))), false);
            out.about(session_key(&id), About { born: self.origin.born, ..About::new(AGENT, &id) });
            self.follow_relatives(&id, out);
        }
        let (_, session) = self.session.as_ref()?;
        if !self.described && line.cwd.exists() {
            self.described = true;
            // The directory at the session's start names the project. A subagent or a `cd` can be
            // anywhere.
            let rank = if line.is_sidechain.is_true() {
                Rank::Fallback
            } else {
                Rank::Earliest(Reverse(out.offset()))
            };
            let (cwd, version) =
                (Ranked::new(rank, line.cwd.str()), Ranked::new(rank, line.version.str()));
            out.about(*session, About { cwd, version, ..About::default() });
        }
        Some(*session)
    }

    fn follow_relatives(&self, id: &str, out: &mut Sink<'_>) {
        let Some(folder) = self.origin.folder().filter(|_| is_plain_name(id)) else { return };
        if self.origin.stem() == Some(id) {
            out.follow(folder.join(id).join("subagents"));
        } else if self.origin.discovered {
            let project = folder
                .ancestors()
                .find(|above| above.ends_with(id))
                .and_then(Path::parent)
                .unwrap_or(folder);
            out.follow(project.join(format!("{id}.jsonl")));
        }
    }

    /// The subagent that a line belongs to.
    fn subagent(&mut self, line: &Line<'_>, place: Place, out: &mut Sink<'_>) -> Option<Key> {
        let id = line.agent_id.str().filter(|_| line.is_sidechain.bool() != Some(false));
        let inline = || {
            self.turn.filter(|_| line.is_sidechain.is_true()).map(|turn| turn.as_role(Role::Agent))
        };
        let key = id.as_ref().map(|id| Key::new(Role::Agent, id.as_bytes())).or_else(inline)?;
        if self.agent.replace(key) != Some(key) {
            // 2.0 also writes such files for warm-up requests, which no call started.
            let agent = Fact::new(Kind::Subagent, &DIALECT, key)
                .with_id(id.unwrap_or_default())
                .hint(Hint::MaybeWarmUp);
            out.mention(place.session, agent.starting(place.at).timed(place.precision));
        }
        Some(key)
    }

    fn user(
        &mut self,
        line: &Line<'_>,
        key: Key,
        agent: Option<Key>,
        place: Place,
        out: &mut Sink<'_>,
    ) {
        let (speaker, text) = (line.speaker(), line.message.first_text());
        let author = match (speaker, agent) {
            (Speaker::Machinery, _) => return,
            (Speaker::Interrupt, _) => return self.interrupted(&text, agent.is_some(), place, out),
            (_, Some(_)) if text == "Warmup" => return,
            (_, Some(agent)) => {
                let task = line
                    .message
                    .prompt(out)
                    .at(place.at)
                    .in_slot(place.at.map_or(0, |at| (at.millis() / 100) as u32));
                return out
                    .fact(place.session, Fact::new(Kind::Subagent, &DIALECT, agent).with([task]));
            }
            (Speaker::Person, None) => Author::Person,
            (Speaker::Command, None) => Author::Command,
            (Speaker::Report, None) => Author::Agent,
        };
        // A fork rewrites `promptId` on the lines that it copies, so only `turnPromptId` can be
        // trusted to name a turn.
        let id = line
            .turn_prompt_id
            .str()
            .or(line.prompt_id.str().filter(|_| author == Author::Command));
        let copied =
            line.turn_prompt_id.exists() && line.prompt_id.str().is_some_and(|own| Some(own) != id);
        let prompt = match author {
            Author::Command => out.text(Field::Prompt, &command_line(&text)),
            Author::Agent => report(&text, place, out),
            Author::Person => line.message.prompt(out),
        };
        let turn_key = key.as_role(Role::Turn);
        let turn = Fact::new(Kind::Turn, &DIALECT, turn_key)
            .also(key)
            .also(id.as_ref().map(|id| Key::new(Role::Turn, id.as_bytes())));
        let turn = turn
            .with_id(id.unwrap_or_default())
            .starting(place.at)
            .with([prompt.at(place.at)])
            .written_by(author)
            .timed(place.precision);
        out.fact(place.session, turn.hint(copied.then_some(Hint::Copied)));
        if let Some((parent, at)) =
            line.parent_uuid.str().zip(place.at).filter(|_| author == Author::Person)
        {
            let point = Key::new(Role::Record, parent.as_bytes());
            out.observe(place.session, spanwatch_model::Observation::Continues { point, at });
        }
        (self.turn, self.attempt, self.unconfirmed) = (Some(turn_key), None, None);
    }

    fn interrupted(&mut self, text: &str, in_subagent: bool, place: Place, out: &mut Sink<'_>) {
        let streaming = self.unconfirmed.take().filter(|_| !text.contains("for tool use"));
        let request =
            self.attempt.take().or(streaming).map(|key| Fact::new(Kind::Request, &DIALECT, key));
        let kind = if in_subagent { Kind::Subagent } else { Kind::Turn };
        for fact in
            request.into_iter().chain(place.parent.map(|key| Fact::new(kind, &DIALECT, key)))
        {
            out.mention(
                place.session,
                fact.until(place.at).ended(Outcome::Unfinished).timed(place.precision),
            );
        }
    }

    fn request_began(&mut self, line: &Line<'_>, place: Place, out: &mut Sink<'_>) {
        let Some(key) = line.id.str().map(|id| Key::new(Role::Request, id.as_bytes())) else {
            return;
        };
        let request = Fact::new(Kind::Request, &DIALECT, key)
            .named(line.params.model.text())
            .under(place.parent);
        let request = for_purpose(
            request.starting(place.at).timed(place.precision),
            &line.query_source.text(),
        );
        self.unanswered.insert(0, key);
        self.unanswered.truncate(MOST_UNANSWERED);
        if request.purpose() == Purpose::Conversation {
            // A retry does not always get an error line.
            if let Some(unanswered) = self.attempt.replace(key).filter(|&earlier| earlier != key) {
                let failed = Fact::new(Kind::Request, &DIALECT, unanswered).ended(Outcome::Failed);
                out.mention(place.session, failed.until(place.at).end_estimated());
            }
            self.unconfirmed = None;
        }
        out.fact(place.session, request);
    }

    fn assistant(&mut self, line: &Line<'_>, key: Key, place: Place, out: &mut Sink<'_>) {
        let request_key = |id: Raw<'_>| id.str().map(|id| Key::new(Role::Request, id.as_bytes()));
        if line.is_api_error_message.is_true() {
            let failed = self.failed_attempt(key, &line.message.first_text(), place, out);
            out.fact(
                place.session,
                failed.also(request_key(line.request_id)).with_id(line.request_id.text()),
            );
            let kind = if place.parent == self.turn { Kind::Turn } else { Kind::Subagent };
            let ended = place
                .parent
                .map(|key| Fact::new(kind, &DIALECT, key).until(place.at).ended(Outcome::Failed));
            return ended.into_iter().for_each(|ended| out.mention(place.session, ended));
        }
        if line.message.is_synthetic() {
            return;
        }
        let request = message::reply(&line.message, key, line.api_block_index.u64(), place, out);
        let copied = line
            .request_session_id
            .str()
            .is_some_and(|origin| Some(origin) != line.session_id.str());
        let began = request_key(line.request_ref);
        self.unconfirmed = (!line.message.stop_reason.exists()).then_some(request.key());
        self.attempt = self.attempt.filter(|&attempt| began.is_some_and(|began| began != attempt));
        // A start belongs to the first reply that names it. A second message is a second request,
        // whatever it names.
        let began = self.unanswered.extract_if(.., |start| Some(*start) == began).next();
        let request = request
            .also(request_key(line.request_id))
            .also(began)
            .hint(copied.then_some(Hint::Copied));
        // With no line for its start, a request spans its blocks.
        let request = request.starting(place.at).start_estimated();
        out.fact(place.session, request.hint(line.message.id.exists().then_some(Hint::GlobalId)));
    }

    fn failed_attempt(&mut self, line: Key, error: &str, place: Place, out: &mut Sink<'_>) -> Fact {
        let failed = Fact::new(Kind::Request, &DIALECT, line.as_role(Role::Request))
            .also(self.attempt.take());
        failed
            .under(place.parent)
            .until(place.at)
            .ended(Outcome::Failed)
            .with([out.text(Field::Error, error)])
    }

    fn results(&mut self, line: &Line<'_>, place: Place, out: &mut Sink<'_>) {
        let details = &line.tool_use_result;
        let (denial, ended_by) = (line.tool_denial_kind.text(), line.tool_call_ended.text());
        let ending = Ending { denial, ended_by, decision: &line.permission_decision };
        for block in line.message.results() {
            let call = message::result(block, details, &ending, place, out).under(place.parent);
            let whole =
                self.side_file(block.content, details, out).map(|whole| whole.at(Some(Time::MAX)));
            out.fact(place.session, call.with(whole));
        }
        // 2.0 keeps a subagent's file beside the session's, under a name that only this result
        // gives.
        let old_agent = details.agent_id.str().filter(|id| id.len() <= 8 && is_plain_name(id));
        if let Some((folder, id)) = self.origin.folder().zip(old_agent) {
            out.follow(folder.join(format!("agent-{id}.jsonl")));
        }
    }

    /// An oversized result is moved to a file. Only its name is taken from the record, so the path
    /// cannot lead astray.
    fn side_file(
        &self,
        content: Raw<'_>,
        details: &ResultDetails<'_>,
        out: &mut Sink<'_>,
    ) -> Option<Content> {
        let notice = content
            .json()
            .filter(|json| json.starts_with("\"<persisted-output>"))
            .and(content.str())?;
        let stated = details.persisted_output_path.str();
        let stated =
            stated.as_deref().or_else(|| notice.split_once("saved to: ")?.1.lines().next());
        let name = stated
            .and_then(|path| path.rsplit(['/', '\\']).next())
            .filter(|name| is_plain_name(name));
        let session = self.session.as_ref().map(|(id, _)| id).filter(|id| is_plain_name(id));
        let path = self.origin.folder().zip(session).zip(name).map(|((folder, id), name)| {
            let own = folder.ancestors().take(2).find(|above| above.ends_with(id));
            own.map_or_else(|| folder.join(id), Path::to_owned).join("tool-results").join(name)
        });
        let start = notice.split_once("):\n").map_or(&*notice, |(_, start)| start);
        let whole = match path.filter(|path| path.is_file()) {
            Some(path) => out.side_file(Field::Output, &path, start),
            None => out.text(Field::Output, &notice).cut(&switches::SIDE_FILE_MISSING),
        };
        Some(whole.of_size(details.persisted_output_size.u64()))
    }

    fn system(&mut self, line: &Line<'_>, key: Key, place: Place, out: &mut Sink<'_>) {
        match &*line.subtype.text() {
            "api_error" => {
                let failed = self.failed_attempt(key, &api_error_text(line.error), place, out);
                out.fact(place.session, failed);
            }
            "turn_duration" => {
                let ended = self.turn.map(|turn| {
                    Fact::new(Kind::Turn, &DIALECT, turn).until(place.at).ended(Outcome::Completed)
                });
                ended.into_iter().for_each(|ended| out.mention(place.session, ended));
            }
            "compact_boundary" => {
                let details = line.compact_metadata.object();
                let took =
                    details.get("durationMs").u64().map(Duration::from_millis).unwrap_or_default();
                let fact = compaction(
                    &DIALECT,
                    key,
                    details.get("preTokens").u64().zip(details.get("postTokens").u64()),
                );
                // `/compact` writes its own line after the boundary, so that one is placed by time.
                let parent = place.parent.filter(|_| !details.get("trigger").is("manual"));
                out.fact(
                    place.session,
                    fact.under(parent).starting(place.at.map(|end| end - took)).until(place.at),
                );
            }
            _ => {}
        }
    }
}

/// A prompt that was typed, or a report that came, while a turn was running.
fn queued(line: &Line<'_>, key: Key, place: Place, out: &mut Sink<'_>) {
    let queued = &line.attachment;
    let message =
        Message { content: queued.prompt.parse().unwrap_or(Blocks::None), ..Message::default() };
    let text = message.first_text();
    let is_report =
        text.starts_with("<task-notification>") || queued.command_mode.is("task-notification");
    let content = if is_report { report(&text, place, out) } else { message.prompt(out) };
    let key = queued.source_uuid.str().map_or(key, |uuid| Key::new(Role::Record, uuid.as_bytes()));
    let prompt = Fact::new(Kind::Prompt, &DIALECT, key)
        .under(place.parent)
        .starting(place.at)
        .until(place.at);
    out.fact(
        place.session,
        prompt.with([content.at(place.at)]).written_by(if is_report {
            Author::Agent
        } else {
            Author::Person
        }),
    );
}

/// A background task's report, which also says that its subagent has ended.
fn report(text: &str, place: Place, out: &mut Sink<'_>) -> Content {
    if let Some((task, status)) = tag(text, "task-id").zip(tag(text, "status")) {
        // Background commands report in the same way. Only a subagent's id starts with `a`.
        if task.starts_with('a') {
            let agent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, task))
                .hint(Hint::MaybeWarmUp);
            out.mention(
                place.session,
                agent.until(place.at).end_estimated().ended(super::task_outcome(status)),
            );
        }
    }
    out.text_headed(Field::Prompt, text, tag(text, "summary").unwrap_or(text))
}

/// A slash or shell command as it was typed.
fn command_line(text: &str) -> String {
    match tag(text, "bash-input") {
        Some(command) => format!("! {command}"),
        None => format!(
            "{} {}",
            tag(text, "command-name").unwrap_or(text),
            tag(text, "command-args").unwrap_or_default()
        )
        .trim_end()
        .to_owned(),
    }
}

fn tag<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0)
}

/// The message of an API error. The rest of it holds the response's headers, cookies included.
fn api_error_text(error: Raw<'_>) -> String {
    if let Some(text) = error.get("formatted").or(error.get("message")).or(error).str() {
        return text.into_owned();
    }
    let body = error.get("error");
    let cause = error.get("cause");
    let message = body
        .get("error")
        .get("message")
        .or(body.get("message"))
        .or(cause.get("message"))
        .or(cause.get("code"));
    let status = error.get("status").u64().map(|status| status.to_string());
    let parts: Vec<String> = status.into_iter().chain(message.str().map(Cow::into_owned)).collect();
    if !parts.is_empty() {
        return parts.join(" ");
    }
    let mut rest: serde_json::Map<String, serde_json::Value> =
        error.json().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    rest.remove("headers");
    serde_json::Value::Object(rest).to_string()
}
