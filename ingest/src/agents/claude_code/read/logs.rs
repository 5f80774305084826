//! Claude Code's log events. They mark starts as well as ends, and name spans that have not been
//! exported yet.

use std::time::Duration;

use spanwatch_model::{
    Author, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Lifetime, Outcome, Role,
    Time, ToolClass, WaitReason,
};

use super::telemetry::{marked_text, missing_output, switched_on, usage};
use super::{compaction, decided, for_purpose, part_of, switches};
use crate::api::{Sink, tools};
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

const NOISE: [&str; 9] = [
    "plugin_",
    "managed_settings_",
    "retention_sweep",
    "mcp_server_connection",
    "permission_mode_changed",
    "hook_",
    "api_request_body",
    "api_response_body",
    "api_retries_exhausted",
];

struct Event<'a> {
    log: &'a LogRecord,
    attributes: &'a [KeyValue],
    dialect: &'static Dialect,
    session: Key,
    at: Time,
}

pub fn read(log: &LogRecord, session: Key, is_old: bool, out: &mut Sink<'_>) {
    let dialect = if is_old { &OLD_DIALECT } else { &DIALECT };
    let event = Event {
        log,
        attributes: &log.attributes,
        dialect,
        session,
        at: log.time().unwrap_or(out.arrived),
    };
    let attributes = event.attributes;
    if let Some(number) = attributes.u64("event.sequence") {
        out.observe(session, spanwatch_model::Observation::Numbered { number, at: event.at });
    }
    let fact = match &*log.name() {
        "user_prompt" => event.prompt(out),
        "api_request" => {
            let outcome = if attributes.is("request_status", "cancelled") {
                Outcome::Unfinished
            } else {
                Outcome::Completed
            };
            event
                .request(out)
                .starting(event.began())
                .until(event.at)
                .ended(outcome)
                .used(usage(attributes))
        }
        "api_error" => {
            let error = attributes.str("error").map(|error| out.text(Field::Error, &error));
            let failed = event
                .request(out)
                .starting(event.began())
                .until(event.at)
                .ended(Outcome::Failed)
                .with(error);
            failed.retried(attributes.u64("attempt").unwrap_or(0).saturating_sub(1))
        }
        "assistant_response" => {
            let reply = marked_text(
                Field::Reply,
                attributes.str("response"),
                attributes.u64("response_length"),
                out,
            );
            event.request(out).with([reply.at(Some(event.at))])
        }
        "tool_decision" => return event.decision(out),
        "tool_result" => event.result(out),
        "subagent_completed" => {
            let Some(agent) = event.subagent() else { return };
            let agent = agent
                .named(attributes.text("agent_type"))
                .starting(event.began())
                .until(event.at)
                .ended(Outcome::Completed);
            agent.lasting(if attributes.bool("is_async") == Some(true) {
                Lifetime::Background
            } else {
                Lifetime::WithParent
            })
        }
        "compaction" => {
            let fact = compaction(
                dialect,
                log.key(),
                attributes.u64("pre_tokens").zip(attributes.u64("post_tokens")),
            );
            let failed = attributes.bool("success") == Some(false);
            event.placed(fact).starting(event.began()).until(event.at).ended(if failed {
                Outcome::Failed
            } else {
                Outcome::Completed
            })
        }
        name if NOISE.iter().any(|noise| name.starts_with(noise)) => return,
        name => return out.unknown("log event", name),
    };
    out.fact(session, fact);
}

impl Event<'_> {
    fn turn(&self) -> Option<Key> {
        self.attributes.key(Role::Turn, "prompt.id")
    }

    fn began(&self) -> Option<Time> {
        self.attributes.u64("duration_ms").map(|ms| self.at - Duration::from_millis(ms))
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
        if let Some(name) = command.as_ref().filter(|_| content.is_withheld()) {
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
        self.subagent().into_iter().for_each(|agent| {
            out.mention(self.session, agent.named(attributes.text("agent.name")))
        });
        let key = attributes
            .key(Role::Request, "request_id")
            .unwrap_or_else(|| self.log.key().as_role(Role::Request));
        let request = Fact::new(Kind::Request, self.dialect, key)
            .with_id(attributes.text("request_id"))
            .named(attributes.text("model"));
        self.placed(for_purpose(request, &attributes.text("query_source")))
    }

    fn call(&self, out: &mut Sink<'_>) -> Fact {
        let attributes = self.attributes;
        let id =
            attributes.str("tool_use_id").or_else(|| attributes.str("use_id")).unwrap_or_default();
        let key = if id.is_empty() {
            self.log.key().as_role(Role::Tool)
        } else {
            Key::new(Role::Tool, id.as_bytes())
        };
        let (whole, main) = (attributes.str("tool_input"), attributes.str("tool_parameters"));
        let mcp = main.as_deref().map(Raw::of).and_then(|main| {
            main.get("mcp_server_name").str().zip(main.get("mcp_tool_name").str())
        });
        let name = mcp.map_or(attributes.text("tool_name"), |(server, tool)| {
            format!("mcp__{server}__{tool}").into()
        });
        let is_old = self.dialect == &OLD_DIALECT;
        if (whole.is_some() || main.is_some()) && !is_old {
            switched_on(self.session, &[&switches::TOOL_DETAILS], out);
        }
        let command = main.as_deref().and_then(|main| Raw::of(main).get("full_command").str());
        let input = match whole
            .or(command.map(|command| serde_json::json!({"command": command}).to_string().into()))
        {
            Some(json) if json.contains(" chars]\"") || json.contains("\"<nested>\"") => {
                tools::input(&json, out).cut(&switches::INPUT_LIMIT)
            }
            Some(json) => tools::input(&json, out),
            None => {
                let remedy = if is_old { &switches::OLD_VERSION } else { &switches::INPUT };
                Content::withheld(Field::Input, remedy)
                    .of_size(attributes.u64("tool_input_size_bytes"))
            }
        };
        let call = out
            .tools()
            .named(Fact::new(Kind::Tool, self.dialect, key).with_id(id), &name)
            .with([input.at(Some(self.at))]);
        self.placed(call).under(attributes.key(Role::Request, "request_id")).start_estimated()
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
        out.fact(
            self.session,
            wait.waiting_for(if call.class() == Some(ToolClass::Question) {
                WaitReason::Question
            } else {
                WaitReason::Permission
            }),
        );
        out.fact(self.session, call);
    }

    fn result(&self, out: &mut Sink<'_>) -> Fact {
        let attributes = self.attributes;
        let call = self.call(out).starting(self.began()).until(self.at);
        let outcome = if attributes.bool("success") == Some(false) {
            Outcome::Failed
        } else {
            Outcome::Completed
        };
        let run = part_of(call.key(), Kind::Execution, self.dialect)
            .starting(self.began())
            .until(self.at);
        out.fact(self.session, run.ended(outcome));

        let remedy = match outcome {
            _ if self.dialect == &OLD_DIALECT => &switches::OLD_VERSION,
            Outcome::Failed => &switches::OUTPUT_NEVER_SENT,
            _ => missing_output(call.class()),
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
