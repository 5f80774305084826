//! The messages of a session, or of a subagent whose messages are in a call's result.

use std::time::Duration;

use spanwatch_model::{
    Author, Fact, Field, Hint, Key, Kind, Note, Outcome, Role, Time, ToolClass, WaitReason,
};

use super::outcome::{exit_code, is_final_error, outcome_of_refusal, outcome_of_run};
use super::timing::Timing;
use crate::agents::pi::installation::AGENT;
use crate::api::{Sink, tools};
use crate::formats::session_file::asked_about;
use crate::formats::session_tree::{Message, Reply, Transcript, usage};
use crate::wire::json::{Object, Raw};

/// A subagent's result can hold the results of its own subagents.
const DEEPEST_SUBAGENT: usize = 8;
/// A prompt that was typed during a step is written this soon after the step's results.
const STEERING: Duration = Duration::from_secs(2);
const NO_TIME: Duration = Duration::from_millis(10);

pub struct Conversation {
    pub transcript: Transcript,
    /// What the keys of its messages are made from, if not from the session's.
    subagent: Option<Key>,
    depth: usize,
    /// Those of the latest reply.
    calls: Vec<Asked>,
    timing: Timing,
    /// Whether this version of pi says how long things took. A result that does not then never ran.
    has_durations: bool,
    /// Whether the model is about to be given results, so that a prompt only steers its turn.
    is_between_steps: bool,
}

struct Asked {
    key: Key,
    /// Empty unless it is a shell's.
    command: String,
}

impl Conversation {
    pub fn new(transcript: Transcript) -> Conversation {
        Conversation {
            transcript,
            subagent: None,
            depth: 0,
            calls: Vec::new(),
            timing: Timing::default(),
            has_durations: false,
            is_between_steps: false,
        }
    }

    /// A message that is in no entry.
    pub fn bare_message<'a>(&self, members: Object<'a>) -> Message<'a> {
        let mut at = members.get("timestamp").time();
        // A reply is dated by its start.
        if members.get("role").is("assistant") {
            at = at.map(|start| start + duration(&members).unwrap_or_default());
        }
        let key = self.key_of(&members).unwrap_or(self.transcript.session);
        Message { members, key, at }
    }

    /// Returns the author of the turn that the message opens, if it opens one.
    pub fn message(&mut self, mut message: Message<'_>, out: &mut Sink<'_>) -> Option<Author> {
        message.key = self.key_of(&message.members).unwrap_or(message.key);
        match &*message.members.get("role").text() {
            "user" => return self.prompt(&message, out),
            "assistant" => self.reply(&message, out),
            "toolResult" => self.result(&message, out),
            "bashExecution" => self.own_command(&message, out),
            "system" | "custom" | "hookMessage" | "branchSummary" | "compactionSummary" => {}
            other => out.unknown("message role", other),
        }
        None
    }

    /// How a call that ran went.
    pub fn outcome_of(&self, call: Key, result: &Object<'_>) -> Outcome {
        let asked = self.calls.iter().find(|asked| asked.key == call);
        outcome_of_run(asked.map_or("", |asked| &asked.command), result)
    }

    /// The stream has no entries' ids, so a message is known by what it has on both channels. Two
    /// prompts can be sent in the same millisecond.
    fn key_of(&self, members: &Object<'_>) -> Option<Key> {
        let own = match &*members.get("role").text() {
            "user" => members.get("content"),
            _ => members.get("toolCallId"),
        };
        let owner = self.subagent.unwrap_or(self.transcript.session);
        let key = owner.and(members.get("timestamp").json()?);
        Some(key.and(members.get("role").text().as_bytes()).and(own.json().unwrap_or_default()))
    }

    fn prompt(&mut self, message: &Message<'_>, out: &mut Sink<'_>) -> Option<Author> {
        // One that comes much later follows a run that was cut short.
        let is_at_once = message.at <= self.transcript.latest().map(|result| result + STEERING);
        let prompt = if self.is_between_steps && is_at_once {
            self.transcript.interjection(message, Author::Person, out)
        } else {
            self.transcript.prompt(message, Author::Person, out)
        };
        let opened = if prompt.kind() == Kind::Turn { Some(Author::Person) } else { None };
        out.fact(self.transcript.session, prompt);
        opened
    }

    fn reply(&mut self, message: &Message<'_>, out: &mut Sink<'_>) {
        let session = self.transcript.session;
        let Reply { mut request, calls } = self.transcript.reply(message, out);
        self.has_durations = message.members.has("durationMs");
        self.is_between_steps = false;
        self.timing = Timing::default();
        self.calls.clear();
        for (mut call, arguments) in calls {
            let is_shell = call.class() == Some(ToolClass::Shell);
            let command = if is_shell { arguments.get("command").text() } else { "".into() };
            self.calls.push(Asked { key: call.key(), command: command.into_owned() });
            if call.class() == Some(ToolClass::Question) {
                out.mention(session, self.question(call.key()).starting(message.at));
            }
            // The result names the subagent. Until then, its hooks are joined by the task.
            if call.class() == Some(ToolClass::Subagent) {
                call = call.with(out.json(Field::Prompt, arguments.get("task")));
            }
            out.fact(session, call);
        }
        if request.outcome() == Some(Outcome::Unfinished)
            && let Some(turn) = self.transcript.turn()
        {
            let kind = if self.subagent.is_some() { Kind::Subagent } else { Kind::Turn };
            let turn = Fact::new(kind, self.transcript.dialect, turn);
            out.mention(session, turn.until(message.at).ended(Outcome::Unfinished));
        }
        if was_never_sent(&message.members) {
            return;
        }
        if is_final_error(&message.members) {
            request = request.hint(Hint::GaveUp);
        }
        out.fact(session, request);
    }

    fn result(&mut self, message: &Message<'_>, out: &mut Sink<'_>) {
        let session = self.transcript.session;
        let members = &message.members;
        let mut call = self.transcript.result(message, out);
        let key = call.key();
        let duration = duration(members);
        let outcome = if self.has_durations && duration.is_none() {
            outcome_of_refusal(members)
        } else {
            self.outcome_of(key, members)
        };
        self.calls.retain(|asked| asked.key != key);
        self.is_between_steps = self.calls.is_empty();

        if let (Some(duration), Some(written)) = (duration, message.at) {
            self.timing.add(&call, outcome, duration, written);
            // The results of one reply are all written when the slowest is there.
            call = call.end_estimated();
        }
        if self.calls.is_empty() {
            self.timing.report(session, self.transcript.dialect, out);
        }
        let details = members.get("details").object();
        call = call.with(tools::diff(details.get("patch"), out));
        let subagents = self.subagents(key, details.get("results"), out);
        if subagents == 0 {
            call = call.used(usage(&members.get("usage").object()));
        }
        if members.has("nestedCalls") {
            // Hooks put these calls under the turn, and only a call's key is nearer than that.
            let script = key.as_role(Role::Tool);
            call = call.also(script);
            self.nested_calls(script, members.get("nestedCalls"), message.at, out);
        }
        let code = exit_code(members).map(|code| code.to_string());
        out.fact(session, call.ended(outcome).note("exit code", code));
    }

    fn question(&self, call: Key) -> Fact {
        asked_about(call, WaitReason::Question, self.transcript.dialect)
    }

    /// pi's example extension keeps each subagent's messages in the result. Returns how many there
    /// are.
    fn subagents(&self, call: Key, results: Raw<'_>, out: &mut Sink<'_>) -> usize {
        let Transcript { session, dialect, .. } = self.transcript;
        let mut count = 0;
        for result in results.items().into_iter().map(Raw::object) {
            let messages = result.get("messages").items();
            if messages.is_empty() || !result.has("agent") {
                continue;
            }
            if self.depth == DEEPEST_SUBAGENT {
                out.pass_over("a subagent that is nested too deeply");
                continue;
            }
            let key = call.as_role(Role::Agent).and(count.to_string());
            count += 1;
            let mut child = Conversation {
                subagent: Some(key),
                depth: self.depth + 1,
                ..Conversation::new(Transcript::new(AGENT, dialect, session).of_subagent(key))
            };
            for message in messages {
                let message = child.bare_message(message.object());
                child.message(message, out);
            }
            let has_failed = result.get("exitCode").i64().is_some_and(|code| code != 0)
                || result.get("stopReason").is("error");
            let subagent = Fact::new(Kind::Subagent, dialect, key)
                .under(call)
                .named(result.get("agent").text())
                .note(Note::Task, result.get("task").str())
                .until(child.transcript.latest())
                .ended(if has_failed { Outcome::Failed } else { Outcome::Completed });
            out.fact(session, subagent);
        }
        count
    }

    /// The calls that a script made. They have no times and no results.
    fn nested_calls(&self, parent: Key, nested: Raw<'_>, at: Option<Time>, out: &mut Sink<'_>) {
        for listed in nested.get("calls").items().into_iter().map(Raw::object) {
            let id = listed.get("id").text();
            let outcome = match &*listed.get("status").text() {
                "ok" => Outcome::Completed,
                "error" => Outcome::Failed,
                _ => Outcome::Unfinished,
            };
            let input = listed.get("arguments").json().map(|json| tools::input(json, out));
            let call = Fact::new(Kind::Tool, self.transcript.dialect, parent.and(id.as_bytes()));
            let call = out.tools().named(call.with_id(&id), &listed.get("name").text());
            let call = call.sighting(&id, at).under(parent).ended(outcome).with(input);
            out.fact(self.transcript.session, call);
        }
    }

    /// A command that the user ran with `!`.
    fn own_command(&self, message: &Message<'_>, out: &mut Sink<'_>) {
        let members = &message.members;
        let has_failed = members.get("exitCode").i64().is_some_and(|code| code != 0);
        let command =
            Fact::new(Kind::Other, self.transcript.dialect, message.key.as_role(Role::Record))
                .under(self.transcript.turn())
                .named("your command")
                .starting(message.at)
                .until(message.at)
                .ended(if has_failed { Outcome::Failed } else { Outcome::Completed })
                .with(out.json(Field::Input, members.get("command")))
                .with(out.json(Field::Output, members.get("output")));
        out.fact(self.transcript.session, command);
    }
}

/// After Esc has stopped a call, pi writes a reply that no model was asked for.
fn was_never_sent(reply: &Object<'_>) -> bool {
    reply.get("stopReason").is("aborted")
        && reply.get("content").items().is_empty()
        && duration(reply).is_some_and(|duration| duration < NO_TIME)
}

fn duration(message: &Object<'_>) -> Option<Duration> {
    message.get("durationMs").u64().map(Duration::from_millis)
}
