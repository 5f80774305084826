//! OpenInference: a kind on each span, messages as indexed attributes, and the raw input and output
//! beside them.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Dialect, Remedy, Switch};

use super::langchain;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::messages::{self, Speaker};
use crate::formats::genai::parts::Part;
use crate::formats::genai::step::{self, Operation, Step};
use crate::formats::genai::usage;
use crate::formats::genai::values::{content, indexed, label, string};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("OpenInference", Channel::Spans);

static SHOW_INPUTS: Switch =
    Switch::new("unset OPENINFERENCE_HIDE_INPUTS", "prompts and tools' arguments");
static SHOW_OUTPUTS: Switch =
    Switch::new("unset OPENINFERENCE_HIDE_OUTPUTS", "replies and tools' results");
static INPUTS: Remedy =
    Remedy::new(Cause::Redacted, "OpenInference was told to hide inputs.", &[&SHOW_INPUTS]);
static OUTPUTS: Remedy =
    Remedy::new(Cause::Redacted, "OpenInference was told to hide outputs.", &[&SHOW_OUTPUTS]);
/// Hiding leaves a marker, so content that is simply absent was never there.
static NOT_SET: Remedy =
    Remedy::new(Cause::NotRecorded, "The instrumentation gave this span no content.", &[]);

/// How the names of the steps in LlamaIndex's and smolagents' own loops begin.
const LOOP_STEPS: [&str; 3] = ["BaseWorkflowAgent.", "AgentWorkflow.", "Step "];

pub fn read(_: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let kind = match attributes.str("openinference.span.kind") {
        Some(kind) => kind.to_ascii_uppercase(),
        // The kind is set last, so it is the first to go when a span has too many attributes.
        None if attributes.has("llm.input_messages.0.message.role") => "LLM".to_owned(),
        None => return None,
    };
    let metadata = content(attributes, &["metadata"]).unwrap_or_default();
    let operation = operation(&kind, span, &metadata);
    let remedy = |key, hidden| if attributes.has(key) { hidden } else { &NOT_SET };
    let hidden =
        Hidden { input: remedy("input.value", &INPUTS), output: remedy("output.value", &OUTPUTS) };
    let mut step = Step::new(&DIALECT, operation, hidden, span);
    step.input = content(attributes, &["input.value"]);
    step.output = content(attributes, &["output.value"]);
    match operation {
        Operation::Model => step = request(step, span),
        Operation::Tool => {
            let id = label(attributes, &["tool.id", "tool_call.id", "gen_ai.tool.call.id"]);
            step.id = id
                .or_else(|| string(&metadata, &["lc_tool_call_id"]).map(str::to_owned))
                .unwrap_or_default();
            step = step.named_by(span, &["tool.name"]);
        }
        Operation::Agent => {
            let task = content(attributes, &["crew_tasks"])
                .and_then(|tasks| tasks.pointer("/0/description").cloned());
            step.input = task.or(step.input);
            step = step.named_by(span, &["agent.name", "graph.node.name", "graph.node.id"]);
        }
        Operation::Other | Operation::Bookkeeping => {
            step.output = step.output.or_else(|| indexed(attributes, "retrieval.documents"));
        }
    }
    Some(langchain::amend(step, span, string(&metadata, &["thread_id"])))
}

fn operation(kind: &str, span: &Span, metadata: &Value) -> Operation {
    let name = span.name();
    match kind {
        // LlamaIndex gives this kind to every method of a model's class, even those that only
        // prepare a request.
        "LLM" if name.contains("._prepare") => Operation::Bookkeeping,
        "LLM" => Operation::Model,
        "TOOL" => Operation::Tool,
        // This instrumentation calls any run with "agent" in its name an agent, even a graph's
        // node.
        "AGENT" if metadata["langgraph_node"] == "agent" && name == "agent" => {
            Operation::Bookkeeping
        }
        "AGENT" => Operation::Agent,
        "CHAIN" if name.ends_with("Agent.run") || name == "AgentWorkflow.run" => Operation::Agent,
        "CHAIN"
            if span.parent().is_some()
                && LOOP_STEPS.iter().any(|start| name.starts_with(start)) =>
        {
            Operation::Bookkeeping
        }
        "CHAIN" => langchain::chain(span, string(metadata, &["lc_agent_name"])),
        "PROMPT" => Operation::Bookkeeping,
        _ => Operation::Other,
    }
}

/// The raw request and response make up for the attributes that a span lacks.
fn request(mut step: Step, span: &Span) -> Step {
    if (step.usage.tokens.total().is_none() || span.dropped_attributes_count > 0)
        && let Some(response) = &step.output
        && let Some(tokens) = usage::from_json(&response["usage"])
    {
        step.usage.tokens = tokens;
    }
    if step::model(&span.attributes).is_none()
        && let Some(model) =
            step.output.iter().chain(&step.input).find_map(|raw| string(raw, &["model"]))
    {
        step.name = model.to_owned();
    }
    step.input = fullest_messages(span, "llm.input_messages", step.input);
    step.output = fullest_messages(span, "llm.output_messages", step.output);
    step
}

/// The indexed messages, unless some are cut off or masked and the raw value has them.
fn fullest_messages(span: &Span, prefix: &str, raw: Option<Value>) -> Option<Value> {
    let Some(listed) = indexed(&span.attributes, prefix) else { return raw };
    let parts = |value: &Value| {
        messages::recognised(value, Speaker::User).into_iter().flat_map(|message| message.parts)
    };
    let is_flawed =
        span.dropped_attributes_count > 0 || parts(&listed).any(|part| part == Part::Text(None));
    match raw {
        Some(raw) if is_flawed && !raw.is_string() && parts(&raw).next().is_some() => Some(raw),
        _ => Some(listed),
    }
}
