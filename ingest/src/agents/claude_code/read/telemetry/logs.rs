//! Claude Code's log events. They mark starts as well as ends, and name spans that have not been
//! exported yet.

use std::time::Duration;

use serde_json::json;
use spanwatch_model::{
    Author, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Observation, Outcome, Role,
    Time,
};

use super::attributes::{marked_text, missing_output, switched_on, usage};
use crate::agents::claude_code::read::nodes::{
    Compaction, decided, for_purpose, part_of, subagent_lifetime, wait_reason,
};
use crate::agents::claude_code::read::switches;
use crate::api::{Sink, tools};
use crate::formats::run::is_counter;
use crate::wire::json::Raw;
use crate::wire::otlp::{Attributes, KeyValue, LogRecord};

static DIALECT: Dialect = Dialect {
    name: "Claude Code log events",
    channel: Channel::Logs,
    counts: Counted::all(),
    expects: &[(Channel::Spans, Field::Spans, &switches::SPANS_OFF)],
};

/// 2.0 has no spans to advise, and does not mark subagents.
static OLD_DIALECT: Dialect = Dialect {
    name: "Claude Code 2.0 log events",
    channel: Channel::Logs,
    counts: Counted::all().difference(Counted::SUBAGENTS),
    expects: &[],
};

/// Events that say nothing about the conversation, or repeat it.
const NOISE: [&str; 10] = [
    "plugin_installed",
    "plugin_loaded",
    "managed_settings_resolved",
    "retention_sweep",
    "mcp_server_connection",
    "permission_mode_changed",
    "hook_registered",
    "hook_execution_start",
    "hook_execution_complete",
    "api_retries_exhausted",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// 2.0 or before.
    Old,
    Current,
}

struct Event<'a> {
    log: &'a LogRecord,
    attributes: &'a [KeyValue],
    version: Version,
    dialect: &'static Dialect,
    session: Key,
    at: Time,
}

pub fn read(log: &LogRecord, session: Key, version: Version, out: &mut Sink<'_>) {
    let dialect = if version == Version::Old { &OLD_DIALECT } else { &DIALECT };
    let at = log.time().unwrap_or(out.arrived);
    let event = Event { log, attributes: &log.attributes, version, dialect, session, at };
    if let Some(number) = event.attributes.u64("event.sequence") {
        out.observe(session, Observation::Numbered { number, at });
    }
    let fact = match &*log.name() {
        "user_prompt" => event.prompt(out),
        "api_request" => event.answered_request(out),
        "api_error" => event.failed_request(out),
        "assistant_response" => event.reply(out),
        "tool_decision" => return event.decision(out),
        "tool_result" => event.result(out),
        "subagent_completed" => return event.subagent_completed(out),
        "api_request_body" | "api_response_body" => return event.body(out),
        "compaction" => event.compaction(),
        name if NOISE.contains(&name) => return,
        name => return out.unknown("log event", name),
    };
    out.fact(session, fact);
}

impl Version {
    pub fn of(number: &str) -> Version {
        let is_old = number.starts_with("2.0.") || number.starts_with("1.");
        if is_old { Version::Old } else { Version::Current }
    }
}

impl Event<'_> {
    fn turn(&self) -> Option<Key> {
        self.attributes.key(Role::Turn, "prompt.id")
    }

    fn began(&self) -> Option<Time> {
        self.attributes.u64("duration_ms").map(|ms| self.at - Duration::from_millis(ms))
    }

    fn outcome(&self) -> Outcome {
        let has_failed = self.attributes.bool("success") == Some(false);
        if has_failed { Outcome::Failed } else { Outcome::Completed }
    }

    fn placed(&self, fact: Fact) -> Fact {
        fact.under(self.attributes.key(Role::Agent, "agent_id")).under(self.turn())
    }

    /// In a subagent, an event's span is the execution of the call that started it.
    fn subagent(&self) -> Option<Fact> {
        let agent =
            Fact::new(Kind::Subagent, self.dialect, self.attributes.key(Role::Agent, "agent_id")?);
        Some(
            agent
                .with_id(self.attributes.text("agent_id"))
                .under(self.log.span())
                .under(self.turn()),
        )
    }

    fn subagent_completed(&self, out: &mut Sink<'_>) {
        let Some(agent) = self.subagent() else { return };
        let agent = agent
            .named(self.attributes.text("agent_type"))
            .starting(self.began())
            .until(self.at)
            .ended(Outcome::Completed)
            .lasting(subagent_lifetime(self.attributes.bool("is_async") == Some(true)));
        out.fact(self.session, agent);
    }

    fn compaction(&self) -> Fact {
        let compaction = Compaction {
            trigger: &self.attributes.text("trigger"),
            tokens_before: self.attributes.u64("pre_tokens"),
            tokens_after: self.attributes.u64("post_tokens"),
        };
        let compaction = compaction.fact(self.dialect, self.log.key());
        self.placed(compaction).starting(self.began()).until(self.at).ended(self.outcome())
    }

    /// A prompt typed during a turn has that turn's id, so the prompt and the turn are two facts.
    fn prompt(&self, out: &mut Sink<'_>) -> Fact {
        let attributes = self.attributes;
        let key = attributes.key(Role::Record, "message.uuid").unwrap_or_else(|| self.log.key());
        let turn_key = self.turn().unwrap_or(key.as_role(Role::Turn));
        let turn = Fact::new(Kind::Turn, self.dialect, turn_key)
            .also(self.log.span())
            .with_id(attributes.text("prompt.id"));
        out.mention(self.session, turn.starting(self.at));

        let text = attributes.str("prompt").or_else(|| attributes.str("prompt_text"));
        let is_report = text.as_ref().is_some_and(|text| text.starts_with("<task-notification>"));
        let mut content = marked_text(Field::Prompt, text, attributes.u64("prompt_length"), out);
        let command = attributes.str("command_name");
        if content.is_withheld()
            && let Some(name) = &command
        {
            content = Content::inline(Field::Prompt, &format!("/{name}"));
        }
        let prompt = Fact::new(Kind::Prompt, self.dialect, key)
            .under(turn_key)
            .starting(self.at)
            .with([content.at(Some(self.at))]);
        let author = if is_report {
            Author::Agent
        } else if command.is_some() {
            Author::Command
        } else {
            Author::Person
        };
        prompt.written_by(author)
    }

    fn request(&self, out: &mut Sink<'_>) -> Fact {
        let attributes = self.attributes;
        if let Some(agent) = self.subagent() {
            out.mention(self.session, agent.named(attributes.text("agent.name")));
        }
        let key = attributes
            .key(Role::Request, "request_id")
            .unwrap_or_else(|| self.log.key().as_role(Role::Request));
        let request = Fact::new(Kind::Request, self.dialect, key)
            .with_id(attributes.text("request_id"))
            .named(attributes.text("model"));
        self.placed(for_purpose(request, &attributes.text("query_source")))
    }

    fn answered_request(&self, out: &mut Sink<'_>) -> Fact {
        let is_cancelled = self.attributes.is("request_status", "cancelled");
        let outcome = if is_cancelled { Outcome::Unfinished } else { Outcome::Completed };
        let request = self.request(out).starting(self.began()).until(self.at);
        request.ended(outcome).used(usage(self.attributes))
    }

    /// Only the response's body says which request a request's body is of. Until then the fact has
    /// no time, and so no row.
    fn body(&self, out: &mut Sink<'_>) {
        let Some(key) = self.attributes.key(Role::Request, "request_body_id") else { return };
        let mut request = Fact::new(Kind::Request, self.dialect, key)
            .also(self.attributes.key(Role::Request, "request_id"));
        if self.log.name() == "api_request_body"
            && let Some(body) = self.attributes.str("body")
        {
            request = request.with([out.text_headed(Field::Request, &body, "")]);
        }
        out.mention(self.session, request);
    }

    fn failed_request(&self, out: &mut Sink<'_>) -> Fact {
        let error = self.attributes.str("error").map(|error| out.text(Field::Error, &error));
        let retries = self.attributes.u64("attempt").unwrap_or(0).saturating_sub(1);
        let request = self.request(out).starting(self.began()).until(self.at);
        request.ended(Outcome::Failed).with(error).retried(retries)
    }

    fn reply(&self, out: &mut Sink<'_>) -> Fact {
        let length = self.attributes.u64("response_length");
        let reply = marked_text(Field::Reply, self.attributes.str("response"), length, out);
        self.request(out).with([reply.at(Some(self.at))])
    }

    fn call(&self, out: &mut Sink<'_>) -> Fact {
        let attributes = self.attributes;
        let id =
            attributes.str("tool_use_id").or_else(|| attributes.str("use_id")).unwrap_or_default();
        let key = if id.is_empty() {
            self.log.key().as_role(Role::Tool)
        } else if is_counter(&id) {
            let reply = attributes.str("request_id").or_else(|| attributes.str("prompt.id"));
            Key::new(Role::Tool, id.as_bytes()).and(reply.unwrap_or_default().as_bytes())
        } else {
            Key::new(Role::Tool, id.as_bytes())
        };
        let mut name = attributes.text("tool_name");
        let parameters = attributes.str("tool_parameters");
        let parameters = parameters.as_deref().map(Raw::of).unwrap_or_default().object();
        if let Some(server) = parameters.get("mcp_server_name").str()
            && let Some(tool) = parameters.get("mcp_tool_name").str()
        {
            name = format!("mcp__{server}__{tool}").into();
        }
        let has_details =
            attributes.str("tool_input").is_some() || attributes.str("tool_parameters").is_some();
        if has_details && self.version == Version::Current {
            switched_on(self.session, &[&switches::TOOL_DETAILS], out);
        }
        let input = self.input(parameters.get("full_command"), out).at(Some(self.at));
        let call = Fact::new(Kind::Tool, self.dialect, key)
            .with_id(id)
            .with([input])
            .under(attributes.key(Role::Request, "request_id"))
            .start_estimated();
        self.placed(out.tools().named(call, &name))
    }

    fn input(&self, command: Raw<'_>, out: &mut Sink<'_>) -> Content {
        let from_command = || Some(json!({"command": command.str()?}).to_string().into());
        let Some(json) = self.attributes.str("tool_input").or_else(from_command) else {
            let remedy = match self.version {
                Version::Old => &switches::OLD_VERSION,
                Version::Current => &switches::INPUT,
            };
            let size = self.attributes.u64("tool_input_size_bytes");
            return Content::withheld(Field::Input, remedy).of_size(size);
        };
        let input = tools::input(&json, out);
        let is_cut = json.contains(" chars]\"") || json.contains("\"<nested>\"");
        if is_cut { input.cut(&switches::INPUT_LIMIT) } else { input }
    }

    fn decision(&self, out: &mut Sink<'_>) {
        let call = self.call(out).starting(self.at);
        let (decision, key) = (self.attributes.text("decision"), call.key());
        // With no id, a call that goes on to run would be counted again by its result.
        if call.id().is_empty() && decision != "reject" {
            return;
        }
        let wait = part_of(key, Kind::Wait, self.dialect).also(self.log.span()).until(self.at);
        let wait = decided(wait, &decision, &self.attributes.text("source"));
        out.fact(self.session, wait.waiting_for(wait_reason(call.class())));
        out.fact(self.session, call);
    }

    fn result(&self, out: &mut Sink<'_>) -> Fact {
        let attributes = self.attributes;
        let call = self.call(out).starting(self.began()).until(self.at);
        let outcome = self.outcome();
        let run = part_of(call.key(), Kind::Execution, self.dialect)
            .starting(self.began())
            .until(self.at);
        out.fact(self.session, run.ended(outcome));

        let remedy = if self.version == Version::Old {
            &switches::OLD_VERSION
        } else if outcome == Outcome::Failed {
            &switches::OUTPUT_NEVER_SENT
        } else {
            missing_output(call.class())
        };
        let output = Content::withheld(Field::Output, remedy)
            .of_size(attributes.u64("tool_result_size_bytes"));
        let error = attributes
            .str("error")
            .or_else(|| attributes.str("error_type"))
            .map(|error| out.text(Field::Error, &error));
        call.ended(outcome).with([output]).with(error)
    }
}
