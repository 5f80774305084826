//! OTLP, which any `OTEL_EXPORTER_OTLP_ENDPOINT` turns on.
//!
//! Nearly all of it is about a thousand spans a turn on OpenCode's inner workings, which make no
//! nodes. Version 2 sends nothing else. Version 1 also has a span for each call and, with a setting,
//! those of the AI SDK. Each prompt is a trace, which its subagents share.

use std::sync::LazyLock;

use regex::Regex;
use spanwatch_model::{
    About, Cause, Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind, Note,
    Observation, Outcome, Purpose, Rank, Ranked, Remedy, Role, Switch,
};

use super::call::{Call, Status};
use super::keys;
use crate::agents::opencode::installation::AGENT;
use crate::api::{Producer, Sink, tools};
use crate::formats::genai::usage;
use crate::wire::json::Raw;
use crate::wire::otlp::{Attributes, LogRecord, Scope, Span};

static DIALECT: Dialect = Dialect {
    name: "OpenCode AI SDK spans",
    channel: Channel::Spans,
    counts: Counted::all(),
    expects: &[],
};
static TOOLS_ONLY: Dialect = Dialect {
    name: "OpenCode tool spans",
    channel: Channel::Spans,
    counts: Counted::TOOL_CALLS.union(Counted::CALL_IDS),
    expects: &[],
};

static AI_SPANS: Switch = Switch::new(
    "in opencode.json: set experimental.openTelemetry to true",
    "prompts, replies, and tools' arguments and results",
);
static NOT_EXPORTED: Remedy = Remedy::new(
    Cause::NotExported,
    "OpenCode 1 exports no requests and no content unless it is told to. Its database has it all.",
    &[&AI_SPANS],
);

/// In the log of a new session, which is not quite JSON.
static CREATED_SUBAGENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\W+created\W+id\W+(ses_\w+).*?\bparentID\W+(ses_\w+)").expect("it is valid")
});

struct Telemetry;

/// A span of one session.
struct Step<'a> {
    span: &'a Span,
    session: Key,
    /// The session's part of the trace, which is a turn or a subagent.
    turn: Key,
}

pub fn telemetry() -> Box<dyn Producer> {
    Box::new(Telemetry)
}

impl Producer for Telemetry {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if !is_opencodes(scope) {
            return false;
        }
        let name = span.name();
        let is_step = matches!(&*name, "ai.streamText.doStream" | "ai.toolCall" | "Tool.execute");
        let Some(id) = span.attributes.str("session.id").filter(|_| is_step) else {
            out.pass_over("a span of OpenCode's inner workings");
            return true;
        };
        let step = Step { span, session: keys::session(&id), turn: turn_key(span.trace(), &id) };
        introduce(&id, scope, out);
        match &*name {
            "ai.toolCall" => call(&step, out),
            "Tool.execute" => bare_call(&step, out),
            _ => request(&step, out),
        }
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        if !is_opencodes(scope) {
            return false;
        }
        let body = log.body().map(|body| body.text()).unwrap_or_default();
        match (CREATED_SUBAGENT.captures(&body), log.trace()) {
            (Some(ids), Some(trace)) if is_version_1(scope) => {
                let parent = keys::session(&ids[2]);
                let subagent = subagent(&ids[1], trace, parent, out);
                out.fact(parent, subagent.starting(log.time()).start_estimated());
            }
            _ => out.pass_over("a log record of OpenCode's inner workings"),
        }
        true
    }
}

/// One attempt.
fn request(step: &Step<'_>, out: &mut Sink<'_>) {
    let span = step.span;
    let attributes = &span.attributes[..];
    let mut text = |field, name| {
        let text = attributes.str(name).filter(|text| !text.is_empty())?;
        Some(out.text(field, &text))
    };
    let mut request = Fact::new(Kind::Request, &DIALECT, span.key())
        .under(step.turn)
        .named(attributes.text("ai.model.id"))
        .starting(span.start())
        .until(span.end())
        .ended(Outcome::Completed)
        .used(usage::from_attributes(attributes))
        .note(Note::StopReason, attributes.str("ai.response.finishReason"))
        .with(text(Field::Reply, "ai.response.text"))
        .with(text(Field::Thinking, "ai.response.reasoning"));
    // The span lasts until the reply's calls have ended, and says nothing of the reply's own end.
    if attributes.has("ai.response.toolCalls") {
        request = request.until(None);
    }
    if span.has_failed() {
        let error = span.error().map(|error| out.text(Field::Error, &error));
        request = request.ended(Outcome::Failed).with(error);
    }
    // The requests for a title and for a summary offer no tools.
    if attributes.has("ai.prompt.toolChoice") {
        let turn = Fact::new(Kind::Turn, &DIALECT, step.turn).starting(span.start());
        let prompt = prompt(&attributes.text("ai.prompt.messages"), out);
        out.mention(step.session, turn.start_estimated().with(prompt));
    } else {
        request = request.made_for(Purpose::Side);
    }
    out.fact(step.session, request);
}

fn call(step: &Step<'_>, out: &mut Sink<'_>) {
    let span = step.span;
    let attributes = &span.attributes[..];
    let id = attributes.text("ai.toolCall.id");
    let input = attributes.text("ai.toolCall.args");
    let result = attributes.text("ai.toolCall.result");
    let result = Raw::of(&result).object();
    let error = serde_json::Value::from(span.error()).to_string();
    let call = Call {
        name: attributes.text("ai.toolCall.name"),
        status: if span.has_failed() { Status::Error } else { Status::Completed },
        input: Raw::of(&input),
        output: vec![result.get("output")],
        error: Raw::of(&error),
        metadata: result.get("metadata").object(),
        ..Call::default()
    };
    if let Some(child) = call.subagent() {
        let subagent = subagent(&child, span.trace(), step.session, out);
        out.mention(step.session, subagent.under(span.key()));
    }
    let fact = Fact::new(Kind::Tool, &DIALECT, span.key())
        .with_id(&id)
        .sighting(&id, span.start())
        .under(span.parent())
        .under(step.turn)
        .starting(span.start())
        .until(span.end())
        .ended(call.outcome())
        .with([tools::input(&input, out)])
        .with(out.json(Field::Output, result.get("output")))
        .with(out.json(Field::Error, call.error));
    out.fact(step.session, out.tools().named(fact, &call.real_name()));
}

/// A call with no content. It does not show a command's exit code, so only a failure is certain.
fn bare_call(step: &Step<'_>, out: &mut Sink<'_>) {
    let span = step.span;
    let id = span.attributes.text("tool.call_id");
    let key = keys::call(&span.attributes.text("message.id"), &id);
    let call = Fact::new(Kind::Tool, &TOOLS_ONLY, key)
        .with_id(&id)
        .sighting(&id, span.start())
        .under(step.turn)
        .starting(span.start())
        .until(span.end())
        .ended(span.has_failed().then_some(Outcome::Failed))
        .with([Field::Input, Field::Output].map(|field| Content::withheld(field, &NOT_EXPORTED)));
    out.fact(step.session, out.tools().named(call, &span.attributes.text("tool.name")));
}

/// Says that a session's part of a trace is no turn.
fn subagent(id: &str, trace: Key, parent: Key, out: &mut Sink<'_>) -> Fact {
    out.observe(parent, Observation::SameSession(keys::session(id)));
    Fact::new(Kind::Subagent, &DIALECT, keys::subagent(id))
        .also(turn_key(trace, id))
        .with_id(id)
        .hint(Hint::Delegated)
}

/// The last of a request's messages, if that is the user's.
fn prompt(messages: &str, out: &mut Sink<'_>) -> Option<Content> {
    let messages = Raw::of(messages).items();
    let last = messages.last()?.object();
    if !last.get("role").is("user") {
        return None;
    }
    let content = last.get("content");
    let text = content.items().first().map_or(content, |part| part.get("text"));
    Some(out.json(Field::Prompt, text)?.in_slot(messages.len() as u32))
}

fn introduce(id: &str, scope: &Scope, out: &mut Sink<'_>) {
    let session = keys::session(id);
    if out.is_new(session) {
        // It may be a subagent's. Ids count down, so the parent's is the greater, and wins.
        let id = Ranked::new(Rank::Fallback, Some(id));
        let version = Ranked::new(Rank::Mentioned, scope.resource.str("service.version"));
        out.about(session, About { id, version, ..About::new(AGENT, "") });
    }
}

fn turn_key(trace: Key, session: &str) -> Key {
    trace.as_role(Role::Turn).and(session)
}

/// Its service name is also that of our exports of its sessions, and of plugins' telemetry.
fn is_opencodes(scope: &Scope) -> bool {
    scope.resource.has("opencode.client")
}

fn is_version_1(scope: &Scope) -> bool {
    scope.resource.text("service.version").starts_with("1.")
}
