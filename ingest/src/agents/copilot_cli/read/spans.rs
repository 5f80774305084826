//! Copilot CLI's spans: one trace for each turn, in the GenAI conventions with additions.

use std::time::Duration;

use spanwatch_model::{
    About, Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind, Observation, Outcome,
    Precision, Rank, Ranked, Role, ToolClass, WaitReason,
};

use super::events::is_denial_by_rule;
use super::keys;
use super::remedies::{CAPTURE, NOT_CAPTURED};
use super::shell_output::ShellOutput;
use crate::agents::copilot_cli::installation::AGENT;
use crate::api::{Producer, Sink, tools};
use crate::formats::genai::usage;
use crate::formats::session_file::{asked_about, execution_of};
use crate::wire::json::Raw;
use crate::wire::otlp::{Attributes, Metric, Scope, Span};

static DIALECT: Dialect = Dialect {
    name: "Copilot CLI spans",
    channel: Channel::Spans,
    counts: Counted::all(),
    expects: &[],
};

const INPUT: &str = "gen_ai.input.messages";
const OUTPUT: &str = "gen_ai.output.messages";
/// Nobody answers a dialog faster. A shorter span is a hook's decision, without the hook's time.
const QUICKEST_ANSWER: Duration = Duration::from_millis(250);
/// A request's span that outlasts the server's answer by this much includes its calls, as in 1.0.60.
const CLIENT_OVERHEAD: Duration = Duration::from_secs(2);

struct Spans;

pub fn spans() -> Box<dyn Producer> {
    Box::new(Spans)
}

fn is_ours(scope: &Scope) -> bool {
    scope.name == "github.copilot" || scope.resource.is("service.name", "github-copilot")
}

impl Producer for Spans {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if !is_ours(scope) {
            return false;
        }
        let name = span.name();
        let operation = name.split(' ').next().unwrap_or_default();
        if span.parent().is_none() && operation != "invoke_agent" && operation != "chat" {
            out.pass_over("a span of Copilot CLI's that is in no turn");
            return true;
        }
        let session = session(scope, span, out);
        let fact = match operation {
            "invoke_agent" => agent(span, out),
            "chat" => request(span, session, out),
            "execute_tool" => call(span, session, out),
            "permission" => permission(span),
            // The call of `ask_user` beside it stands for the question.
            "elicitation" => node(Kind::Other, span).named(&name).bookkeeping(),
            _ => node(Kind::Other, span).named(&name).ended(outcome(span)),
        };
        out.fact(session, fact);
        true
    }

    /// They repeat the spans, and name no session.
    fn metric(&mut self, scope: &Scope, _metric: &Metric, _out: &mut Sink<'_>) -> bool {
        is_ours(scope)
    }
}

/// Not every span names the session, but one in its trace does.
fn session(scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Key {
    let trace = span.trace();
    let id = span.attributes.text("gen_ai.conversation.id");
    if !id.is_empty() && out.is_new(trace.and(id.as_bytes())) {
        out.observe(keys::session(&id), Observation::SameSession(trace));
        let version = Ranked::new(Rank::Mentioned, scope.resource.str("service.version"));
        out.about(trace, About { version, ..About::new(AGENT, &id) });
    } else if out.is_new(trace) {
        out.about(trace, About::new(AGENT, ""));
    }
    if span.attributes.has(INPUT) && out.is_new(trace.and(CAPTURE.setting)) {
        out.about(trace, About { switches_on: [&CAPTURE].into(), ..About::default() });
    }
    trace
}

fn node(kind: Kind, span: &Span) -> Fact {
    Fact::new(kind, &DIALECT, span.key())
        .under(span.parent())
        .starting(span.start())
        .until(span.end())
}

fn outcome(span: &Span) -> Outcome {
    match &*span.attributes.text("error.type") {
        "cancelled" => Outcome::Unfinished,
        "denied" | "rejected" => Outcome::Rejected,
        _ if span.has_failed() => Outcome::Failed,
        _ => Outcome::Completed,
    }
}

/// A turn or a subagent. Its token counts are sums of its requests'.
fn agent(span: &Span, out: &mut Sink<'_>) -> Fact {
    let was_interrupted = span.event("github.copilot.session.abort").is_some();
    let outcome = if was_interrupted { Outcome::Unfinished } else { outcome(span) };
    let prompt = match span.attributes.str(INPUT) {
        Some(messages) => out.text(Field::Prompt, as_typed(&text_of(&messages, "text"))),
        None => Content::withheld(Field::Prompt, &NOT_CAPTURED),
    };
    let message = span.event("github.copilot.user.message");
    let agent = if message.is_none() && span.parent().is_some() {
        node(Kind::Subagent, span).named(span.attributes.text("gen_ai.agent.name"))
    } else {
        let id = message.and_then(|event| event.str("github.copilot.user.message.interaction_id"));
        // Its parent, from TRACEPARENT, would be shared by every turn.
        Fact::new(Kind::Turn, &DIALECT, span.key())
            .also(id.as_deref().map(keys::turn))
            .with_id(id.unwrap_or_default())
            .starting(span.start())
            .until(span.end())
    };
    agent.ended(outcome).with([prompt])
}

fn request(span: &Span, session: Key, out: &mut Sink<'_>) -> Fact {
    let attributes = &span.attributes[..];
    let id = attributes.str("gen_ai.response.id");
    let finish = attributes.text("gen_ai.response.finish_reasons");
    // One that was interrupted has no error, and no response either.
    let outcome = match outcome(span) {
        Outcome::Completed if finish.contains("error") => Outcome::Unfinished,
        outcome => outcome,
    };
    let mut request = node(Kind::Request, span)
        .also(id.as_deref().map(keys::response))
        .with_id(id.unwrap_or_default())
        .named(
            attributes
                .str("gen_ai.response.model")
                .unwrap_or(attributes.text("gen_ai.request.model")),
        )
        .ended(outcome)
        .used(usage::from_attributes(attributes))
        .hint(finish.contains("tool").then_some(Hint::AsksForTools));
    if let (Some(start), Some(end)) = (span.start(), span.end())
        && let Some(millis) = attributes.u64("github.copilot.server_duration")
        && end.since(start) > Duration::from_millis(millis) + CLIENT_OVERHEAD
    {
        request = request.until(start + Duration::from_millis(millis)).end_estimated();
    }
    if outcome == Outcome::Failed {
        request = request.with(span.error().map(|error| out.text(Field::Error, &error)));
    } else if let Some(messages) = attributes.str(OUTPUT) {
        for (field, part) in [(Field::Thinking, "reasoning"), (Field::Reply, "text")] {
            let text = text_of(&messages, part);
            if !text.is_empty() {
                request = request.with([out.text(field, &text)]);
            }
        }
    } else if outcome == Outcome::Completed {
        request = request.with([Content::withheld(Field::Reply, &NOT_CAPTURED)]);
    }

    // The span of its turn or subagent comes last, and never after a kill.
    if let Some(id) = attributes.str("github.copilot.interaction_id") {
        let turn = Fact::new(Kind::Turn, &DIALECT, keys::turn(&id)).starting(span.start());
        out.mention(session, turn.start_estimated().hint(Hint::Implied));
        return request.under(keys::turn(&id));
    }
    if attributes.is("github.copilot.initiator", "sub-agent")
        && let Some(parent) = span.parent()
    {
        let subagent = Fact::new(Kind::Subagent, &DIALECT, parent).starting(span.start());
        out.mention(session, subagent.start_estimated().hint(Hint::Implied));
    }
    request
}

fn call(span: &Span, session: Key, out: &mut Sink<'_>) -> Fact {
    let attributes = &span.attributes[..];
    let call = node(Kind::Tool, span)
        .also(attributes.key(Role::Tool, "gen_ai.tool.call.id"))
        .with_id(attributes.text("gen_ai.tool.call.id"));
    let mut call = out.tools().named(call, &attributes.text("gen_ai.tool.name"));
    if call.class() == Some(ToolClass::Question) {
        let question = asked_about(call.key(), WaitReason::Question, &DIALECT);
        out.mention(session, question.starting(span.start()).start_estimated());
    }
    let arguments = attributes.str("gen_ai.tool.call.arguments");
    call = call.with([match &arguments {
        Some(arguments) => tools::input(arguments, out),
        None => Content::withheld(Field::Input, &NOT_CAPTURED),
    }]);
    // An answer from the viewer is a denial too, and only the events file has the reason.
    if call.class() == Some(ToolClass::Question) && outcome(span) == Outcome::Rejected {
        return call;
    }
    if span.has_failed() {
        let error = span.error().map(|error| out.text(Field::Error, &error));
        return call.ended(outcome(span)).with(error);
    }

    let exit_code = attributes.str("process.exit.code").and_then(|code| code.parse().ok());
    let Some(result) = attributes.str("gen_ai.tool.call.result") else {
        let call = call.with([Content::withheld(Field::Output, &NOT_CAPTURED)]);
        return ended_by_code_alone(call, exit_code, session, out);
    };
    let mut shell = ShellOutput::of(&result);
    shell.exit_code = exit_code.or(shell.exit_code);
    let arguments = arguments.unwrap_or_default();
    let outcome = shell.outcome(&Raw::of(&arguments).get("command").text());
    call.ended(outcome).with([out.text(Field::Output, shell.printed)])
}

/// Without the command, exit code 1 may be a search that found nothing. So the failure is only the
/// execution's, and a channel that knows better decides for the call.
fn ended_by_code_alone(call: Fact, code: Option<i64>, session: Key, out: &mut Sink<'_>) -> Fact {
    let Some(code) = code.filter(|code| *code != 0) else { return call.ended(Outcome::Completed) };
    let execution = execution_of(call.key(), &DIALECT)
        .starting(call.start())
        .start_estimated()
        .until(call.end())
        .ended(Outcome::Failed);
    out.mention(session, execution);
    call.note("exit code", Some(code.to_string()))
}

fn permission(span: &Span) -> Fact {
    let result = span.attributes.text("github.copilot.permission.result");
    // After Esc it may have no result.
    let outcome =
        if result.starts_with("approved") { Outcome::Completed } else { Outcome::Rejected };
    let wait = node(Kind::Wait, span).ended(outcome);
    let wait = if is_denial_by_rule(&result) { wait } else { wait.asked() };
    match span.start().zip(span.end()) {
        Some((start, end)) if end.since(start) < QUICKEST_ANSWER => {
            wait.timed(Precision::Estimated)
        }
        _ => wait,
    }
}

/// The parts of one type in the last of these messages.
fn text_of(messages: &str, part_type: &str) -> String {
    let Some(message) = Raw::of(messages).items().pop() else { return String::new() };
    let mut texts = Vec::new();
    for part in message.get("parts").items() {
        let part = part.object();
        if part.get("type").is(part_type) {
            texts.push(part.get("content").text());
        }
    }
    texts.join("\n")
}

/// Without the date before a prompt, and the reminders after it.
fn as_typed(prompt: &str) -> &str {
    let dated = prompt.strip_prefix("<current_datetime>");
    let rest = dated.and_then(|dated| dated.split_once("</current_datetime>"));
    let rest = rest.map_or(prompt, |(_, rest)| rest);
    rest.split("\n<system_reminder>").next().unwrap_or(rest).trim()
}
