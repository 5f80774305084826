//! Claude Code's spans. Each arrives only after it has ended, so each also vouches for the parent
//! that it names.

use serde_json::json;
use spanwatch_model::{
    Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind, Outcome, Purpose, Role,
    ToolClass, WaitReason,
};

use super::telemetry::{limited_text, marked_text, missing_output, switched_on, usage};
use super::{decided, for_purpose, switches};
use crate::api::{Sink, tools};
use crate::wire::otlp::{Attributes, Span};

static DIALECT: Dialect = Dialect {
    name: "Claude Code spans",
    channel: Channel::Spans,
    counts: Counted::all(),
    expects: &[(Channel::Logs, Field::Reply, &switches::LOGS_OFF)],
};

const LONGEST_SHELL_OUTPUT: usize = 30_000;

pub fn read(kind: &str, span: &Span, session: Key, out: &mut Sink<'_>) {
    let node = |kind| {
        Fact::new(kind, &DIALECT, span.key())
            .under(span.parent())
            .starting(span.start())
            .until(span.end())
    };
    let outcome = if span.has_failed() { Outcome::Failed } else { Outcome::Completed };
    let attributes = &span.attributes[..];
    let fact = match kind {
        "interaction" => {
            let prompt = marked_text(
                Field::Prompt,
                attributes.str("user_prompt"),
                attributes.u64("user_prompt_length"),
                out,
            );
            // A slash command makes an interaction too, and only its log event says so. Its parent,
            // from TRACEPARENT, is shared by every turn and never arrives.
            let turn = Fact::new(Kind::Turn, &DIALECT, span.key())
                .starting(span.start())
                .until(span.end());
            turn.ended(outcome).with([prompt]).hint(Hint::MaybeCommand)
        }
        "llm_request" => request(node(Kind::Request), span, session, out),
        "tool" => tool(node(Kind::Tool), span, session, out),
        "tool.blocked_on_user" => {
            let wait = part(node(Kind::Wait), Role::Wait, span, session, out);
            let is_question =
                out.tools().class(&attributes.text("tool_name")) == Some(ToolClass::Question);
            decided(wait, &attributes.text("decision"), &attributes.text("source")).waiting_for(
                if is_question { WaitReason::Question } else { WaitReason::Permission },
            )
        }
        "tool.execution" => {
            let failed = attributes.bool("success") == Some(false) || span.has_failed();
            if let Some(call) = span.parent().filter(|_| failed) {
                let error = attributes.str("error").map(|error| out.text(Field::Error, &error));
                let output = Content::withheld(Field::Output, &switches::OUTPUT_NEVER_SENT);
                out.mention(
                    session,
                    Fact::new(Kind::Tool, &DIALECT, call)
                        .hint(Hint::Implied)
                        .with(error)
                        .with([output]),
                );
            }
            part(node(Kind::Execution), Role::Execution, span, session, out).ended(if failed {
                Outcome::Failed
            } else {
                outcome
            })
        }
        other => {
            let name = [other, &attributes.text("hook_name")].join(" ");
            let step = node(Kind::Other).named(name.trim_end()).ended(outcome);
            if span.has_failed() { step } else { step.bookkeeping() }
        }
    };
    out.fact(session, fact);
}

fn request(request: Fact, span: &Span, session: Key, out: &mut Sink<'_>) -> Fact {
    let attributes = &span.attributes[..];
    let outcome = match attributes.bool("success") {
        _ if attributes.is("error_class", "aborted") => Outcome::Unfinished,
        Some(false) => Outcome::Failed,
        _ => Outcome::Completed,
    };
    let id = attributes.str("gen_ai.response.id").or_else(|| attributes.str("request_id"));
    let error = attributes.str("error").map(|error| out.text(Field::Error, &error));
    let request = for_purpose(request, &attributes.text("query_source_safe"))
        .also(attributes.key(Role::Request, "request_id"))
        .also(attributes.key(Role::Request, "gen_ai.response.id"))
        .with_id(id.unwrap_or_default())
        .named(attributes.text("model"))
        .ended(outcome)
        .used(usage(attributes))
        .with(error)
        .hint(attributes.is("stop_reason", "tool_use").then_some(Hint::AsksForTools))
        .note("HTTP status", attributes.str("status_code"))
        .retried(attributes.u64("attempt").unwrap_or(0).saturating_sub(1));

    let Some(parent) = span.parent() else { return request };
    let context = attributes.text("llm_request.context");
    if context == "interaction" {
        let turn = Fact::new(Kind::Turn, &DIALECT, parent).starting(span.start());
        out.mention(session, turn.hint(Hint::Implied).hint(Hint::MaybeCommand).start_estimated());
    }
    // 2.1.119 has no agent id, and tells a subagent only by the call that its requests are under.
    let unnamed = (context == "tool" && request.purpose() == Purpose::Conversation)
        .then(|| parent.as_role(Role::Agent));
    let class = attributes
        .str("query_source_safe")
        .and_then(|source| Some(source.strip_prefix("agent.")?.rsplit('.').next()?.to_owned()));
    match attributes.key(Role::Agent, "agent_id") {
        Some(key) => out.mention(session, subagent(key, span).named(class.unwrap_or_default())),
        None => unnamed
            .into_iter()
            .for_each(|key| out.mention(session, subagent(key, span).hint(Hint::MaybeWarmUp))),
    }
    request.under(attributes.key(Role::Agent, "agent_id").or(unnamed))
}

fn subagent(key: Key, span: &Span) -> Fact {
    let agent = Fact::new(Kind::Subagent, &DIALECT, key)
        .with_id(span.attributes.text("agent_id"))
        .under(span.parent());
    agent.under(span.attributes.key(Role::Agent, "parent_agent_id"))
}

fn tool(call: Fact, span: &Span, session: Key, out: &mut Sink<'_>) -> Fact {
    let attributes = &span.attributes[..];
    let agent = attributes.key(Role::Agent, "agent_id");
    agent.into_iter().for_each(|key| out.mention(session, subagent(key, span)));
    let call = identified(call, span, out).under(agent);

    let arguments = [
        ("command", "full_command"),
        ("file_path", "file_path"),
        ("subagent_type", "subagent_type"),
    ];
    let input =
        match arguments.iter().find_map(|(name, key)| Some(json!({*name: attributes.str(key)?}))) {
            Some(argument) => {
                switched_on(session, &[&switches::TOOL_DETAILS], out);
                let input = tools::input(&argument.to_string(), out);
                let is_whole = matches!(call.class(), Some(ToolClass::Shell | ToolClass::FileRead));
                if is_whole { input } else { input.cut(&switches::MAIN_ARGUMENT_ONLY) }
            }
            None => Content::withheld(Field::Input, &switches::INPUT),
        };
    let event = span.event("tool.output");
    event.into_iter().for_each(|_| switched_on(session, &[&switches::TOOL_CONTENT], out));
    let output = event.and_then(|event| {
        ["output", "content", "diff"]
            .into_iter()
            .find_map(|key| Some((key, event.str(key)?, event)))
    });
    let output = match output {
        Some((_, text, _))
            if call.class() == Some(ToolClass::Shell)
                && text.encode_utf16().count().abs_diff(LONGEST_SHELL_OUTPUT) <= 2 =>
        {
            out.text(Field::Output, &text).cut(&switches::SHELL_LIMIT).of_size(None)
        }
        Some((key, text, event)) => {
            let size = event.u64(&format!("{key}_original_length")).or(Some(text.len() as u64));
            limited_text(Field::Output, &text, out).of_size(size)
        }
        None if event.is_some() && call.class() == Some(ToolClass::Shell) => {
            Content::inline(Field::Output, "")
        }
        None => Content::withheld(Field::Output, missing_output(call.class())),
    };
    call.with([input, output])
        .note("program", attributes.str("bash_argv0").filter(|_| !attributes.has("full_command")))
}

fn identified(call: Fact, span: &Span, out: &Sink<'_>) -> Fact {
    let call = call
        .also(span.attributes.key(Role::Tool, "tool_use_id"))
        .with_id(span.attributes.text("tool_use_id"));
    out.tools().named(call, &span.attributes.text("tool_name"))
}

/// A wait or an execution ends before its call does, and is the first sign of that call in the
/// spans.
fn part(part: Fact, role: Role, span: &Span, session: Key, out: &mut Sink<'_>) -> Fact {
    if let Some(parent) = span.parent() {
        let call =
            identified(Fact::new(Kind::Tool, &DIALECT, parent), span, out).starting(span.start());
        out.mention(session, call.hint(Hint::Implied).start_estimated());
    }
    part.also(span.attributes.key(role, "tool_use_id"))
}
