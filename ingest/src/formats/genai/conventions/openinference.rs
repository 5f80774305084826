//! OpenInference: a kind on each span, messages as indexed attributes, and the raw input and output
//! beside them.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Content, Dialect, Fact, Field, Kind, Remedy, Switch};

use super::{dspy, langchain};
use crate::formats::ending::Ending;
use crate::formats::genai::dialect::{dialect, without_requests};
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::messages::{self, Speaker};
use crate::formats::genai::parts::Part;
use crate::formats::genai::step::{self, Operation, Step};
use crate::formats::genai::usage;
use crate::formats::genai::values::{content, indexed, label, string};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("OpenInference", Channel::Spans);
static STEP: Dialect = without_requests(&DIALECT);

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
static SUBAGENT_UNCOUNTED: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This instrumentation reports neither a subagent's requests nor its tokens.",
    &[],
);

/// How the names of the steps in LlamaIndex's and smolagents' own loops begin.
const LOOP_STEPS: [&str; 3] = ["BaseWorkflowAgent.", "AgentWorkflow.", "Step "];

pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let kind = match attributes.str("openinference.span.kind") {
        Some(kind) => kind.to_ascii_uppercase(),
        // The kind is set last, so it is the first to go when a span has too many attributes.
        None if attributes.has("llm.input_messages.0.message.role") => "LLM".to_owned(),
        None => return None,
    };
    let metadata = content(attributes, &["metadata"]).unwrap_or_default();
    let operation = operation(&kind, scope, span, &metadata);
    let is_marked = |key| attributes.is(key, "__REDACTED__");
    let hidden = Hidden {
        input: if is_marked("input.value") { &INPUTS } else { &NOT_SET },
        output: if is_marked("output.value") { &OUTPUTS } else { &NOT_SET },
    };
    let dialect = if operation == Operation::Model { &DIALECT } else { &STEP };
    let mut step = Step::new(dialect, operation, hidden, span);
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
            if task.is_some() {
                // It is there even when inputs are hidden, so it says nothing of that switch.
                step.hidden.input = &NOT_SET;
                step.input = task;
            }
            if span.name() == "ClaudeAgentSDK.Agent" {
                leave_subagent_open(&mut step, span);
            }
            step = step.named_by(span, &["agent.name", "graph.node.name", "graph.node.id"]);
        }
        Operation::Guardrail | Operation::Other | Operation::Bookkeeping => {
            step.output = step.output.or_else(|| indexed(attributes, "retrieval.documents"));
        }
    }
    if scope.name == dspy::SCOPE {
        dspy::amend(&mut step);
    }
    Some(langchain::amend(step, span, string(&metadata, &["thread_id"])))
}

fn operation(kind: &str, scope: &Scope, span: &Span, metadata: &Value) -> Operation {
    let name = span.name();
    if scope.name == dspy::SCOPE
        && let Some(operation) = dspy::operation(&name, span.parent().is_some())
    {
        return operation;
    }
    let is_empty = !span.attributes.has("input.value") && !span.attributes.has("output.value");
    match kind {
        // LlamaIndex gives this kind to every method of a model's class, even those that only
        // prepare a request.
        "LLM" if name.contains("._prepare") => Operation::Bookkeeping,
        "LLM" => Operation::Model,
        // The call is the model's `transfer_to_…`, and this only shows its effect.
        "TOOL" if name.starts_with("handoff") && !span.attributes.has("tool.name") => {
            Operation::Other
        }
        "TOOL" => Operation::Tool,
        "GUARDRAIL" => Operation::Guardrail,
        // This instrumentation calls any run with "agent" in its name an agent, even a graph's
        // node.
        "AGENT" if metadata["langgraph_node"] == "agent" && name == "agent" => {
            Operation::Bookkeeping
        }
        "AGENT" => Operation::Agent,
        // Each run and each of its turns has an empty span.
        "CHAIN" if scope.name.ends_with(".openai_agents") && is_empty => Operation::Bookkeeping,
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

/// Such a span ends with the whole query, so it is its call that says when the subagent did.
fn leave_subagent_open(step: &mut Step, span: &Span) {
    if step.ending == Ending::Returned {
        step.ending = Ending::Unknown;
    }
    if step.usage.tokens.total().is_none() {
        let gap = Content::withheld(Field::Usage, &SUBAGENT_UNCOUNTED);
        step.extras.push(Fact::new(Kind::Other, &STEP, span.key()).with([gap]));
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
    step.read_response_ids();
    if step.previous_response.is_none()
        && let Some(options) = content(&span.attributes, &["llm.invocation_parameters"])
    {
        step.previous_response = string(&options, &["previous_response_id"]).map(str::to_owned);
    }
    step.input = fullest_messages(span, "llm.input_messages", step.input);
    step.output = fullest_messages(span, "llm.output_messages", step.output);
    step
}

/// The indexed messages, unless some are cut off or masked and the raw value has them.
fn fullest_messages(span: &Span, prefix: &str, raw: Option<Value>) -> Option<Value> {
    let Some(mut listed) = indexed(&span.attributes, prefix) else { return raw };
    if span.dropped_attributes_count == 0 {
        fill_in_empty_arguments(&mut listed);
    }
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

/// The arguments of a call that has none are left out.
fn fill_in_empty_arguments(messages: &mut Value) {
    for message in messages.as_array_mut().into_iter().flatten() {
        let calls = message.pointer_mut("/message/tool_calls").and_then(Value::as_array_mut);
        for call in calls.into_iter().flatten() {
            if let Some(Value::Object(function)) = call.pointer_mut("/tool_call/function") {
                function.entry("arguments").or_insert_with(|| "{}".into());
            }
        }
    }
}
