//! OpenLLMetry: its decorators' spans, and model spans with indexed keys or the conventions'
//! messages.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Dialect, Remedy, Switch};

use super::{langchain, semconv};
use crate::formats::genai::calls::ReplyIds;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::{Hidden, NOT_IN_SPAN};
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::values::content;
use crate::wire::otlp::{Attributes, Scope, Span};

static DECORATORS: Dialect = dialect("OpenLLMetry", Channel::Spans);
static INDEXED: Dialect = dialect("OpenLLMetry indexed attributes", Channel::Spans);
static CURRENT: Dialect =
    dialect("OpenLLMetry with GenAI semantic conventions 1.37+", Channel::Spans);

static TRACE_CONTENT: Switch = Switch::new(
    "TRACELOOP_TRACE_CONTENT=true",
    "prompts, replies, and tools' arguments and results",
);
static NOT_TRACED: Remedy =
    Remedy::new(Cause::Redacted, "OpenLLMetry was told not to trace content.", &[&TRACE_CONTENT]);
const HIDDEN: Hidden = Hidden::both(&NOT_TRACED);

pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    if let Some(kind) = attributes.str("traceloop.span.kind")
        && !attributes.has("llm.request.type")
    {
        return Some(decorated(&kind, span));
    }
    let has_prefix = |prefix: &str| {
        attributes.iter().any(|attribute| attribute.key.starts_with(prefix.as_bytes()))
    };
    let is_own = has_prefix("traceloop.")
        || attributes.has("gen_ai.is_streaming")
        || span.name() == "openai.response"
        || scope.name.ends_with(".openai.v1");
    if attributes.has("gen_ai.operation.name") && !attributes.has("llm.request.type") {
        if !is_own {
            return None;
        }
        let mut step = Step { dialect: &CURRENT, hidden: HIDDEN, ..semconv::read(scope, span)? };
        // For the Responses API it gives a reply's call the id of its item.
        if span.name() == "openai.response" && scope.name.ends_with(".openai.v1") {
            step.reply_ids = ReplyIds::Unsound;
        }
        return Some(step);
    }
    let operation = match attributes.str("llm.request.type").as_deref() {
        Some("embedding" | "rerank") => Operation::Other,
        Some(_) => Operation::Model,
        // A span with too many attributes loses its oldest, and the type is among them.
        None if has_prefix("gen_ai.completion.0.") => Operation::Model,
        None => return None,
    };
    // Others have borrowed these keys, and not the switch.
    let has_switch = is_own || scope.name.starts_with("opentelemetry.instrumentation.");
    let hidden = if has_switch { HIDDEN } else { Hidden::both(&NOT_IN_SPAN) };
    Some(semconv::with_messages(Step::new(&INDEXED, operation, hidden, span), attributes))
}

fn decorated(kind: &str, span: &Span) -> Step {
    let operation = match kind {
        "tool" => Operation::Tool,
        "guardrail" => Operation::Guardrail,
        "agent" | "workflow" => Operation::Agent,
        _ => {
            let is_graph_node =
                span.attributes.has("traceloop.association.properties.langgraph_node");
            if is_graph_node { Operation::Bookkeeping } else { Operation::Other }
        }
    };
    let mut step = Step::new(&DECORATORS, operation, HIDDEN, span);
    step.id = span.attributes.text("gen_ai.tool.call.id").into_owned();
    step.input =
        content(&span.attributes, &["gen_ai.tool.call.arguments", "traceloop.entity.input"]);
    step.output =
        content(&span.attributes, &["gen_ai.tool.call.result", "traceloop.entity.output"]);
    step.input = step.input.map(|input| unwrapped(input, "inputs"));
    step.output = step.output.map(|output| unwrapped(output, "outputs"));
    if operation == Operation::Tool {
        step = step.named_by(span, &["gen_ai.tool.name"]);
    }
    let thread = span.attributes.str("traceloop.association.properties.thread_id");
    langchain::amend(step.named_by(span, &["traceloop.entity.name"]), span, thread.as_deref())
}

/// Its LangChain instrumentation puts a value beside the run's tags and metadata, under `name`.
fn unwrapped(value: Value, name: &str) -> Value {
    match value.get(name) {
        Some(inner) if value.get("kwargs").is_some() => inner.clone(),
        _ => value,
    }
}
