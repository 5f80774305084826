//! The GenAI semantic conventions, with MCP's, and the frameworks that add to them.

use std::time::Duration;

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Counted, Dialect, Hint, Remedy, Role, Switch};

use super::{ai_sdk, pydantic_ai};
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::values::{content, indexed, label};
use crate::formats::genai::{events, pauses};
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

static CURRENT: Dialect = dialect("GenAI semantic conventions 1.37+", Channel::Spans);
static EARLY: Dialect = dialect("GenAI semantic conventions up to 1.36", Channel::Spans);
/// A request without its reply does not say whether it asked for calls.
static CURRENT_WITHOUT_REPLY: Dialect =
    Dialect { counts: Counted::REQUESTS.union(Counted::ERRORS), ..CURRENT };
static EARLY_WITHOUT_REPLY: Dialect = Dialect { counts: CURRENT_WITHOUT_REPLY.counts, ..EARLY };
static MCP: Dialect = dialect("MCP semantic conventions", Channel::Spans);

const EVERYTHING: &str = "prompts, replies, and tools' arguments and results";
static CAPTURE_ON_SPANS: Switch =
    Switch::new("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only", EVERYTHING);
static CAPTURE_IN_LOGS: Switch =
    Switch::new("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true", EVERYTHING);
static SENSITIVE_DATA: Switch =
    Switch::new("OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true", EVERYTHING);
static ENABLE_SENSITIVE: Switch = Switch::new("ENABLE_SENSITIVE_DATA=true", EVERYTHING);
static INCLUDE_CONTENT: Switch =
    Switch::new("in code: InstrumentationSettings(include_content=True)", EVERYTHING);

pub static NOT_CAPTURED: Remedy = Remedy::new(
    Cause::Redacted,
    "This instrumentation exports no message content unless it is told to.",
    &[&CAPTURE_ON_SPANS],
);
pub static NOT_LOGGED: Remedy = Remedy::new(
    Cause::Redacted,
    "This instrumentation sends content only in log events, \
     if it is told to and a logs exporter is set up.",
    &[&CAPTURE_IN_LOGS],
);
static NOT_SENSITIVE: Remedy = Remedy::new(
    Cause::Redacted,
    "The OpenAI Agents SDK was told to keep content out of its traces.",
    &[&SENSITIVE_DATA],
);
static NOT_INCLUDED: Remedy = Remedy::new(
    Cause::Redacted,
    "Pydantic AI was instrumented without content.",
    &[&INCLUDE_CONTENT],
);
static NOT_ENABLED: Remedy = Remedy::new(
    Cause::Redacted,
    "Microsoft Agent Framework exports no content by default.",
    &[&ENABLE_SENSITIVE],
);
static NEVER_SENT: Remedy =
    Remedy::new(Cause::NotRecorded, "This framework puts no content on such spans.", &[]);

const OPENAI_AGENTS: &str = "opentelemetry.instrumentation.openai_agents";
/// A call that stopped to ask is over this quickly.
const INSTANT: Duration = Duration::from_millis(20);

pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let operation = operation(attributes)?;
    let is_mcp = attributes.str("mcp.method.name").is_some();
    let in_events = events::on_span(span);
    let (dialect, without_reply) = if is_mcp {
        (&MCP, &MCP)
    } else if in_events.is_early || is_early(scope, attributes) {
        (&EARLY, &EARLY_WITHOUT_REPLY)
    } else {
        (&CURRENT, &CURRENT_WITHOUT_REPLY)
    };
    let mut step = Step::new(dialect, operation, hidden(scope, attributes), span);
    step.system = in_events.system;
    step.input = in_events.input;
    step.output = in_events.output;
    if is_mcp && operation == Operation::Tool {
        step.hint = Some(Hint::Hop);
    }
    let mut step = match operation {
        Operation::Tool => tool(step, scope, span),
        Operation::Agent => with_messages(step, attributes)
            .named_by(span, &["gen_ai.workflow.name", "gen_ai.agent.name"]),
        Operation::Model => with_messages(step, attributes),
        Operation::Other => other(with_messages(step, attributes), attributes),
        Operation::Bookkeeping => step,
    };
    if operation == Operation::Model && step.output.is_none() {
        step.dialect = without_reply;
    }
    pydantic_ai::add_approvals(&mut step, span);
    Some(step)
}

fn operation(attributes: &[KeyValue]) -> Option<Operation> {
    let mcp_method = attributes.str("mcp.method.name");
    let operation = match &*attributes.text("gen_ai.operation.name") {
        "chat"
        | "generate_content"
        | "text_completion"
        | "chat.completions"
        | "chat.streaming_completions" => return Some(Operation::Model),
        "execute_tool" => Operation::Tool,
        "invoke_agent" | "invoke_workflow" => Operation::Agent,
        "create_agent" | "agent_step" | "execute_event_loop_cycle" | "unknown" => {
            Operation::Bookkeeping
        }
        "" if mcp_method.is_some() || attributes.has("event_loop.cycle_id") => {
            Operation::Bookkeeping
        }
        "" => return unnamed_operation(attributes),
        _ => Operation::Other,
    };
    let is_mcp_call = mcp_method.as_deref() == Some("tools/call");
    Some(if is_mcp_call { Operation::Tool } else { operation })
}

/// Instrumentations from before `gen_ai.operation.name` are known by what else they say.
fn unnamed_operation(attributes: &[KeyValue]) -> Option<Operation> {
    let has_usage = ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"]
        .iter()
        .any(|key| attributes.has(key));
    if attributes.has("gen_ai.tool.name") && attributes.has("gen_ai.tool.call.id") {
        Some(Operation::Tool)
    } else if has_usage && attributes.has("gen_ai.request.model") {
        Some(Operation::Model)
    } else {
        None
    }
}

fn is_early(scope: &Scope, attributes: &[KeyValue]) -> bool {
    let is_renamed =
        attributes.has("gen_ai.provider.name") || attributes.has("gen_ai.input.messages");
    scope.name.ends_with(".openai_v2") || (attributes.has("gen_ai.system") && !is_renamed)
}

/// The switch differs between instrumentations, and one's value is invalid in another.
pub fn hidden(scope: &Scope, attributes: &[KeyValue]) -> Hidden {
    Hidden::both(match &*scope.name {
        "gen_ai" => return ai_sdk::HIDDEN,
        "agent_framework" => &NOT_ENABLED,
        "pydantic-ai" => &NOT_INCLUDED,
        "opentelemetry.instrumentation.openai_v2" => &NOT_LOGGED,
        // Without the messages this instrumentation cannot tell that the request was a chat.
        OPENAI_AGENTS if attributes.is("gen_ai.operation.name", "text_completion") => {
            &NOT_SENSITIVE
        }
        name if name.starts_with("autogen") || attributes.has("mcp.method.name") => &NEVER_SENT,
        _ => &NOT_CAPTURED,
    })
}

/// Fills in the messages that the attributes hold.
pub fn with_messages(mut step: Step, attributes: &[KeyValue]) -> Step {
    let find = |key: &str, early: &str| {
        content(attributes, &[key, early]).or_else(|| indexed(attributes, early))
    };
    step.input = find("gen_ai.input.messages", "gen_ai.prompt").or(step.input);
    step.output = find("gen_ai.output.messages", "gen_ai.completion").or(step.output);
    step.output = step.output.or_else(|| content(attributes, &["pydantic_ai.all_messages"]));
    step.system = content(attributes, &["gen_ai.system_instructions"]).or(step.system);
    step
}

fn tool(mut step: Step, scope: &Scope, span: &Span) -> Step {
    let attributes = &span.attributes[..];
    step.name = step.name.rsplit(' ').next().unwrap_or_default().to_owned();
    step.id = attributes.text("gen_ai.tool.call.id").into_owned();
    step.input =
        content(attributes, &["gen_ai.tool.call.arguments", "tool_arguments"]).or(step.input);
    step.output =
        content(attributes, &["gen_ai.tool.call.result", "tool_response"]).or(step.output);
    if label(attributes, &["gen_ai.tool.status", "tool.status"]).as_deref() == Some("error")
        || attributes.is("error.type", "tool_error")
    {
        step.error.get_or_insert_default();
    }
    // The OpenAI Agents SDK does not mark a call that needs approval, but ends its span at once
    // with no result.
    let is_instant =
        span.end().zip(span.start()).is_some_and(|(end, start)| end.since(start) < INSTANT);
    let is_unanswered = step.input.is_some() && step.output.is_none() && step.error.is_none();
    if scope.name.ends_with("openai_agents") && is_instant && is_unanswered {
        let pause = pauses::pause(step.dialect, span.key().as_role(Role::Wait))
            .starting(span.end())
            .start_estimated()
            .hint(Hint::MaybePause)
            .note("inferred from", Some("a call that ended at once with no result"));
        step.pauses.push(pause);
    }
    if step.output.as_ref().is_some_and(pauses::asks_for_approval) {
        step.pauses.push(pauses::question_at_end(step.dialect, span, &step.id));
    }
    step.named_by(span, &["gen_ai.tool.name"])
}

/// Handoffs, guardrails, retrievals, embeddings and plans.
fn other(mut step: Step, attributes: &[KeyValue]) -> Step {
    if let Some(to) = attributes.str("gen_ai.handoff.to_agent") {
        step.name =
            format!("handoff from {} to {to}", attributes.text("gen_ai.handoff.from_agent"));
    }
    if let Some(name) = attributes.str("gen_ai.guardrail.name") {
        step.name = format!("guardrail {name}");
    }
    if attributes.bool("gen_ai.guardrail.triggered") == Some(true) {
        step.error.get_or_insert_with(|| "The guardrail was triggered.".into());
    }
    step.input = step
        .input
        .or_else(|| label(attributes, &["gen_ai.retrieval.query.text"]).map(Value::String));
    step.output = step.output.or_else(|| content(attributes, &["gen_ai.retrieval.documents"]));
    step
}
