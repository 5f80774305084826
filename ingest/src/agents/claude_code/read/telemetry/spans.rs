//! Claude Code's spans. Each arrives only after it has ended, so each also vouches for the parent
//! that it names.

use serde_json::json;
use spanwatch_model::{
    Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind, Outcome, Purpose, Role,
    ToolClass,
};

use super::attributes::{limited_text, marked_text, missing_output, switched_on, usage};
use crate::agents::claude_code::read::nodes::{decided, for_purpose, wait_reason};
use crate::agents::claude_code::read::switches;
use crate::api::{Sink, tools};
use crate::formats::run::is_counter;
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
            turn.ended(outcome).with([prompt]).hint(Hint::MaybeCommand).hint(Hint::EndsEitherWay)
        }
        "llm_request" => request(node(Kind::Request), span, session, out),
        "tool" => tool(node(Kind::Tool), span, session, out),
        "tool.blocked_on_user" => {
            let wait = part(node(Kind::Wait), Role::Wait, span, session, out);
            let reason = wait_reason(out.tools().class(&attributes.text("tool_name")));
            decided(wait, &attributes.text("decision"), &attributes.text("source"))
                .waiting_for(reason)
        }
        "tool.execution" => execution(node(Kind::Execution), span, session, out),
        other => {
            let name = [other, &attributes.text("hook_name")].join(" ");
            let step = node(Kind::Other).named(name.trim_end()).ended(outcome);
            if span.has_failed() { step } else { step.bookkeeping() }
        }
    };
    out.fact(session, fact);
}

fn execution(execution: Fact, span: &Span, session: Key, out: &mut Sink<'_>) -> Fact {
    let has_failed = span.attributes.bool("success") == Some(false) || span.has_failed();
    if has_failed && let Some(call) = span.parent() {
        let error = span.attributes.str("error").map(|error| out.text(Field::Error, &error));
        let output = Content::withheld(Field::Output, &switches::OUTPUT_NEVER_SENT);
        let call = Fact::new(Kind::Tool, &DIALECT, call).hint(Hint::Implied);
        out.mention(session, call.with(error).with([output]));
    }
    let outcome = if has_failed { Outcome::Failed } else { Outcome::Completed };
    part(execution, Role::Execution, span, session, out).ended(outcome)
}

fn request(request: Fact, span: &Span, session: Key, out: &mut Sink<'_>) -> Fact {
    let attributes = &span.attributes[..];
    let outcome = if attributes.is("error_class", "aborted") {
        Outcome::Unfinished
    } else if attributes.bool("success") == Some(false) {
        Outcome::Failed
    } else {
        Outcome::Completed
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
    if let Some(agent) = attributes.key(Role::Agent, "agent_id") {
        let source = attributes.text("query_source_safe");
        let name = source.strip_prefix("agent.").and_then(|path| path.rsplit('.').next());
        out.mention(session, subagent(agent, span).named(name.unwrap_or_default()));
        return request.under(agent);
    }
    // 2.1.119 has no agent id, and tells a subagent only by the call that its requests are under.
    if context == "tool" && request.purpose() == Purpose::Conversation {
        let agent = parent.as_role(Role::Agent);
        out.mention(session, subagent(agent, span).hint(Hint::MaybeWarmUp));
        return request.under(agent);
    }
    request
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
    if let Some(agent) = agent {
        out.mention(session, subagent(agent, span));
    }
    let call = identified(call, span, out).under(agent);
    let input = input(call.class(), span, session, out);
    let output = output(call.class(), span, session, out);
    let program = if attributes.has("full_command") { None } else { attributes.str("bash_argv0") };
    call.with([input, output]).note("program", program)
}

/// A span holds only a call's main argument.
fn input(class: Option<ToolClass>, span: &Span, session: Key, out: &mut Sink<'_>) -> Content {
    let arguments = [
        ("command", "full_command"),
        ("file_path", "file_path"),
        ("subagent_type", "subagent_type"),
    ];
    for (name, attribute) in arguments {
        let Some(value) = span.attributes.str(attribute) else { continue };
        switched_on(session, &[&switches::TOOL_DETAILS], out);
        let input = tools::input(&json!({name: value}).to_string(), out);
        let is_whole = matches!(class, Some(ToolClass::Shell | ToolClass::FileRead));
        return if is_whole { input } else { input.cut(&switches::MAIN_ARGUMENT_ONLY) };
    }
    Content::withheld(Field::Input, &switches::INPUT)
}

fn output(class: Option<ToolClass>, span: &Span, session: Key, out: &mut Sink<'_>) -> Content {
    let withheld = Content::withheld(Field::Output, missing_output(class));
    let Some(event) = span.event("tool.output") else { return withheld };
    switched_on(session, &[&switches::TOOL_CONTENT], out);
    let is_shell = class == Some(ToolClass::Shell);
    for attribute in ["output", "content", "diff"] {
        let Some(text) = event.str(attribute) else { continue };
        if is_shell && text.encode_utf16().count().abs_diff(LONGEST_SHELL_OUTPUT) <= 2 {
            return out.text(Field::Output, &text).cut(&switches::SHELL_LIMIT).of_size(None);
        }
        let size = event.u64(&format!("{attribute}_original_length")).unwrap_or(text.len() as u64);
        return limited_text(Field::Output, &text, out).of_size(Some(size));
    }
    if is_shell { Content::inline(Field::Output, "") } else { withheld }
}

fn identified(call: Fact, span: &Span, out: &Sink<'_>) -> Fact {
    let call =
        call.also(key_by_call_id(Role::Tool, span)).with_id(span.attributes.text("tool_use_id"));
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
    part.also(key_by_call_id(role, span))
}

/// None for a counter, which other calls have too.
fn key_by_call_id(role: Role, span: &Span) -> Option<Key> {
    if is_counter(&span.attributes.text("tool_use_id")) {
        return None;
    }
    span.attributes.key(role, "tool_use_id")
}
