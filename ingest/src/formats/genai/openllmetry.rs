//! OpenLLMetry: its decorators' spans, and model spans with indexed keys or the conventions'
//! messages.

use spanwatch_model::{Cause, Channel, Dialect, Remedy, Switch};

use super::conversation::Hidden;
use super::step::{Operation, Step};
use super::values::content;
use super::{dialect, langchain, semconv};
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
    if let Some(kind) =
        attributes.str("traceloop.span.kind").filter(|_| !attributes.has("llm.request.type"))
    {
        return Some(decorated(&kind, span));
    }
    let has_prefix = |prefix: &str| {
        attributes.iter().any(|attribute| attribute.key.starts_with(prefix.as_bytes()))
    };
    let is_own = has_prefix("traceloop.")
        || attributes.has("gen_ai.is_streaming")
        || scope.name.ends_with(".openai.v1");
    if attributes.has("gen_ai.operation.name") && !attributes.has("llm.request.type") {
        return is_own.then(|| semconv::read(scope, span)).flatten().map(|step| Step {
            dialect: &CURRENT,
            hidden: HIDDEN,
            ..step
        });
    }
    let operation = match attributes.str("llm.request.type").as_deref() {
        Some("embedding" | "rerank") => Operation::Other,
        Some(_) => Operation::Model,
        // A span with too many attributes loses its oldest, and the type is among them.
        None if has_prefix("gen_ai.completion.0.") => Operation::Model,
        None => return None,
    };
    Some(semconv::with_messages(Step::new(&INDEXED, operation, HIDDEN, span), attributes))
}

fn decorated(kind: &str, span: &Span) -> Step {
    let operation = match kind {
        "tool" => Operation::Tool,
        "agent" | "workflow" => Operation::Agent,
        _ if span.attributes.has("traceloop.association.properties.langgraph_node") => {
            Operation::Bookkeeping
        }
        _ => Operation::Other,
    };
    let mut step = Step::new(&DECORATORS, operation, HIDDEN, span);
    step.id = span.attributes.text("gen_ai.tool.call.id").into_owned();
    step.input =
        content(&span.attributes, &["gen_ai.tool.call.arguments", "traceloop.entity.input"]);
    step.output =
        content(&span.attributes, &["gen_ai.tool.call.result", "traceloop.entity.output"]);
    // Its LangChain instrumentation wraps both with the run's tags and metadata.
    for (value, name) in [(&mut step.input, "inputs"), (&mut step.output, "outputs")] {
        let inner = value
            .as_ref()
            .filter(|value| value.get("kwargs").is_some())
            .and_then(|value| value.get(name))
            .cloned();
        *value = inner.or(value.take());
    }
    let thread = span.attributes.str("traceloop.association.properties.thread_id");
    langchain::amend(step.named_by(span, &["traceloop.entity.name"]), span, thread.as_deref())
}
