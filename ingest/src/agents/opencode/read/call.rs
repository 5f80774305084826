//! A tool's call, which each version writes in a shape of its own.

use std::borrow::Cow;

use spanwatch_model::{
    Cause, Channel, Content, Effect, Fact, Field, Hint, Key, Kind, Lifetime, Observation, Outcome,
    Remedy, Time, ToolClass, WaitReason,
};

use super::conversation::Conversation;
use super::keys;
use crate::api::{Sink, tools};
use crate::formats::session_file::asked_about;
use crate::wire::json::{Object, Raw};

/// Version 1 gives this name to a call of a tool that it does not have.
const UNKNOWN_TOOL: &str = "invalid";
/// Version 1's error for a denial without a reason, which ends the turn.
const PLAIN_DENIAL: &str = "The user rejected permission to use this specific tool call.";
const DISMISSAL: &str = "The user dismissed this question";
/// How the errors begin that only a person's denial causes.
const DENIALS: [&str; 3] = ["The user rejected permission", "The user declined", DISMISSAL];
const DENIAL_BY_RULE: &str = "The user has specified a rule";
const INTERRUPTIONS: [&str; 2] = ["Tool execution interrupted", "Tool execution aborted"];
/// Version 1 ends a command's output with one of these, and calls it completed.
const ABORTED_COMMAND: &str = "<shell_metadata>\nUser aborted the command";
const TIMED_OUT_COMMAND: &str = "terminated command after exceeding timeout";

static WORK_ELSEWHERE: Remedy = Remedy::new(
    Cause::NotExported,
    "A subagent's requests are in a session of its own in OpenCode's database, which was not read.",
    &[],
);

#[derive(Default)]
pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub status: Status,
    pub input: Raw<'a>,
    /// Strings.
    pub output: Vec<Raw<'a>>,
    /// A string, or `{type, message}`.
    pub error: Raw<'a>,
    pub metadata: Object<'a>,
    /// Before any wait for a permission.
    pub start: Option<Time>,
    pub end: Option<Time>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Status {
    /// The model is still writing its input.
    #[default]
    Streaming,
    Running,
    Completed,
    Error,
}

impl<'a> Call<'a> {
    /// From a part of version 1's, which is also what `opencode run` prints in both versions.
    pub fn of_part(part: &Object<'a>) -> Call<'a> {
        let state = part.get("state").object();
        let time = state.get("time").object();
        let metadata = state.get("metadata");
        let metadata = metadata.get("metadata").or(metadata).object();
        let output = state.get("output").or(metadata.get("output"));
        Call {
            id: part.get("callID").or(part.get("id")).text(),
            name: part.get("tool").text(),
            status: Status::of(state.get("status")),
            input: state.get("input"),
            output: vec![output],
            error: state.get("error"),
            metadata,
            start: time.get("start").time(),
            end: time.get("end").time(),
        }
    }

    /// From an item in the content of a message of version 2's.
    pub fn of_item(item: &Object<'a>) -> Call<'a> {
        let state = item.get("state").object();
        let time = item.get("time").object();
        Call {
            id: item.get("id").text(),
            name: item.get("name").text(),
            status: Status::of(state.get("status")),
            input: state.get("input"),
            start: time.get("ran").or(time.get("created")).time(),
            end: time.get("completed").time(),
            ..Call::of_result(&state)
        }
    }

    /// From an object of version 2's with `content`, `error` and `metadata`.
    pub fn of_result(result: &Object<'a>) -> Call<'a> {
        let content = result.get("content").items();
        Call {
            output: content.into_iter().map(|item| item.get("text").or(item.get("type"))).collect(),
            error: result.get("error"),
            metadata: result.get("metadata").object(),
            ..Call::default()
        }
    }

    /// Version 1 keeps one patch, and version 2 one for each file.
    fn diff(&self) -> Raw<'a> {
        match self.metadata.get("files").items()[..] {
            [only] => self.metadata.get("diff").or(only.get("patch")),
            _ => self.metadata.get("diff"),
        }
    }

    /// Whether version 1 stops after this call's step.
    pub fn ends_turn(&self) -> bool {
        self.error.is(PLAIN_DENIAL) || self.error.is(DISMISSAL)
    }

    /// `message` is the id of the one that asks for it.
    pub fn report(&self, message: &str, conversation: &Conversation, out: &mut Sink<'_>) {
        if self.status == Status::Streaming {
            return;
        }
        let Conversation { session, dialect, .. } = *conversation;
        let key = keys::call(message, &self.id);
        let outcome = self.outcome();
        let exit_code = self.exit_code().map(|code| code.to_string());
        let call = Fact::new(Kind::Tool, dialect, key)
            .with_id(&self.id)
            .sighting(&self.id, self.start)
            .under(keys::request(message))
            .under(conversation.parent())
            .starting(self.start)
            .until(self.end)
            .ended(outcome)
            .note("exit code", exit_code)
            .causing(self.background_shell())
            .with(self.input.json().map(|json| tools::input(json, out)))
            .with(tools::diff(self.diff(), out))
            .with(out.json(Field::Error, self.error_message()));
        let call = out.tools().named(call, &self.real_name());
        let mut call = tools::with_tasks(call, self.input.json());
        // The time makes the result win over what was printed on the way to it.
        for (slot, text) in (0..).zip(&self.output) {
            let piece = out.json(Field::Output, *text);
            call = call.with(piece.map(|piece| piece.in_slot(slot).at(self.end)));
        }
        match call.class() {
            Some(ToolClass::Subagent) => {
                // Until a call names its subagent, the two are matched by the task.
                let task = self.input.get("prompt").str();
                call = call.with(task.map(|task| out.text(Field::Prompt, &task)));
                self.link_subagent(key, conversation, out);
            }
            Some(ToolClass::Question) => {}
            _ if dialect.channel == Channel::Transcript => call = call.hint(Hint::MayHaveWaited),
            _ => {}
        }
        if let Some(wait) = self.certain_wait(&call) {
            out.mention(session, wait);
        }
        out.fact(session, call);
    }

    /// Does nothing unless the call's metadata names a subagent.
    pub fn link_subagent(&self, call: Key, conversation: &Conversation, out: &mut Sink<'_>) {
        let Some(id) = self.subagent() else { return };
        let mut subagent = Fact::new(Kind::Subagent, conversation.dialect, keys::subagent(&id))
            .with_id(&id)
            .under(call);
        let goes_on =
            self.metadata.get("status").is("running") || self.metadata.get("background").is_true();
        if self.status == Status::Completed && goes_on {
            subagent = subagent.lasting(Lifetime::Background);
        } else if self.status == Status::Completed {
            // This holds only until its requests are read from somewhere.
            subagent = subagent.with([Content::withheld(Field::Usage, &WORK_ELSEWHERE)]);
        }
        out.observe(conversation.session, Observation::SameSession(keys::session(&id)));
        out.mention(conversation.session, subagent);
    }

    /// The id of its session.
    pub fn subagent(&self) -> Option<Cow<'a, str>> {
        self.metadata.get("sessionID").or(self.metadata.get("sessionId")).str()
    }

    pub fn outcome(&self) -> Option<Outcome> {
        match self.status {
            Status::Streaming | Status::Running => None,
            Status::Completed => Some(self.outcome_of_run()),
            Status::Error => Some(self.outcome_of_error()),
        }
    }

    pub fn real_name(&self) -> Cow<'a, str> {
        if self.name == UNKNOWN_TOOL
            && let Some(name) = self.input.get("tool").str()
        {
            return name;
        }
        self.name.clone()
    }

    fn outcome_of_run(&self) -> Outcome {
        if self.name == UNKNOWN_TOOL || self.metadata.get("timeout").is_true() {
            return Outcome::Failed;
        }
        let Some(command) = self.input.get("command").str() else { return Outcome::Completed };
        let output = || self.output.first().copied().unwrap_or_default().text();
        match self.metadata.get("exit").i64() {
            Some(0) => Outcome::Completed,
            Some(code) => {
                let output = output();
                let printed = output.trim_start_matches("(no output)");
                let is_no_match = tools::found_nothing(&command, code, printed);
                if is_no_match { Outcome::Completed } else { Outcome::Failed }
            }
            None if output().contains(ABORTED_COMMAND) => Outcome::Unfinished,
            None if output().contains(TIMED_OUT_COMMAND) => Outcome::Failed,
            None => Outcome::Completed,
        }
    }

    fn outcome_of_error(&self) -> Outcome {
        let message = self.error_message().text();
        let kind = self.error.get("type");
        if self.is_denied() || kind.is("permission.rejected") || message.starts_with(DENIAL_BY_RULE)
        {
            Outcome::Rejected
        } else if kind.is("aborted") || INTERRUPTIONS.contains(&&*message) {
            Outcome::Unfinished
        } else {
            Outcome::Failed
        }
    }

    /// Permission requests are not stored, but a question and a denial prove that someone was
    /// asked. A channel that saw the dialog has better times.
    fn certain_wait(&self, call: &Fact) -> Option<Fact> {
        let is_question = call.class() == Some(ToolClass::Question);
        let was_asked = is_question && call.outcome() != Some(Outcome::Failed);
        if !was_asked && !self.is_denied() {
            return None;
        }
        let reason = if is_question { WaitReason::Question } else { WaitReason::Permission };
        let wait = asked_about(call.key(), reason, call.dialect())
            .starting(self.start)
            .until(self.end)
            .ended(call.outcome());
        Some(if is_question { wait } else { wait.start_estimated().end_estimated() })
    }

    fn background_shell(&self) -> Option<Effect> {
        let id = self.metadata.get("shellID").str()?;
        let goes_on = self.status == Status::Completed && self.metadata.get("status").is("running");
        goes_on.then(|| Effect::StartsShell { id: id.into() })
    }

    fn is_denied(&self) -> bool {
        let message = self.error_message().text();
        DENIALS.iter().any(|start| message.starts_with(start))
    }

    fn error_message(&self) -> Raw<'a> {
        self.error.get("message").or(self.error)
    }

    fn exit_code(&self) -> Option<i64> {
        self.metadata.get("exit").i64().filter(|&code| code != 0)
    }
}

impl Status {
    fn of(status: Raw<'_>) -> Status {
        match &*status.text() {
            "running" => Status::Running,
            "completed" => Status::Completed,
            "error" => Status::Error,
            _ => Status::Streaming,
        }
    }
}
