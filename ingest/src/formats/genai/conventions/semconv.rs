//! The GenAI semantic conventions, with MCP's, and the frameworks that add to them.

use std::time::Duration;

use serde_json::Value;
use spanwatch_model::{Channel, Counted, Dialect, Hint, Role};

use super::{ai_sdk, pydantic_ai};
use crate::formats::genai::dialect::{dialect, without_requests};
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::values::{content, indexed, label};
use crate::formats::genai::{events, guardrails, pauses, switches};
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

static CURRENT: Dialect = dialect("GenAI semantic conventions 1.37+", Channel::Spans);
static EARLY: Dialect = dialect("GenAI semantic conventions up to 1.36", Channel::Spans);
/// A request without its reply does not say whether it asked for calls.
static CURRENT_WITHOUT_REPLY: Dialect =
    Dialect { counts: Counted::REQUESTS.union(Counted::ERRORS), ..CURRENT };
static EARLY_WITHOUT_REPLY: Dialect = Dialect { counts: CURRENT_WITHOUT_REPLY.counts, ..EARLY };
static CURRENT_STEP: Dialect = without_requests(&CURRENT);
static EARLY_STEP: Dialect = without_requests(&EARLY);
static MCP: Dialect = dialect("MCP semantic conventions", Channel::Spans);

/// These mark the spans of Strands' and Semantic Kernel's own loops.
const LOOP_KEYS: [&str; 2] = ["event_loop.cycle_id", "sk.available_functions"];
/// A call that stopped to ask is over this quickly.
const INSTANT: Duration = Duration::from_millis(20);

pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let operation = operation(attributes)?;
    let is_mcp = attributes.str("mcp.method.name").is_some();
    let in_events = events::on_span(span);
    let (dialect, without_reply, no_request) = if is_mcp {
        (&MCP, &MCP, &MCP)
    } else if in_events.is_early || is_early(scope, attributes) {
        (&EARLY, &EARLY_WITHOUT_REPLY, &EARLY_STEP)
    } else {
        (&CURRENT, &CURRENT_WITHOUT_REPLY, &CURRENT_STEP)
    };
    let dialect = if operation == Operation::Model { dialect } else { no_request };
    let mut step = Step::new(dialect, operation, switches::of(scope, attributes), span);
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
        Operation::Guardrail => guardrail(with_messages(step, attributes), span),
        Operation::Other => other(with_messages(step, attributes), attributes),
        Operation::Bookkeeping => step,
    };
    if operation == Operation::Model && step.output.is_none() {
        step.dialect = without_reply;
    }
    match &*scope.name {
        switches::ADK => count_reasoning_once(&mut step, attributes),
        "gen_ai" => ai_sdk::notice_abort(&mut step, attributes),
        _ => {}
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
        "" if mcp_method.is_some() || LOOP_KEYS.iter().any(|key| attributes.has(key)) => {
            Operation::Bookkeeping
        }
        "" => return unnamed_operation(attributes),
        _ if attributes.has("gen_ai.guardrail.name") => Operation::Guardrail,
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

fn guardrail(mut step: Step, span: &Span) -> Step {
    if span.attributes.bool("gen_ai.guardrail.triggered") == Some(true) {
        step.error.get_or_insert_with(|| guardrails::TRIPPED.into());
    }
    step.named_by(span, &["gen_ai.guardrail.name"])
}

/// Handoffs, retrievals, embeddings and plans.
fn other(mut step: Step, attributes: &[KeyValue]) -> Step {
    if let Some(to) = attributes.str("gen_ai.handoff.to_agent") {
        step.name =
            format!("handoff from {} to {to}", attributes.text("gen_ai.handoff.from_agent"));
    }
    step.input = step
        .input
        .or_else(|| label(attributes, &["gen_ai.retrieval.query.text"]).map(Value::String));
    step.output = step.output.or_else(|| content(attributes, &["gen_ai.retrieval.documents"]));
    step
}

/// The ADK adds reasoning to the output, as is right for Gemini. LiteLLM's output has it already,
/// and a model that is reached through LiteLLM has a provider before its name.
pub fn count_reasoning_once(step: &mut Step, attributes: &[KeyValue]) {
    let model = attributes.text("gen_ai.request.model");
    let Some((provider, _)) = model.split_once('/') else { return };
    if !["models", "tunedModels", "projects", "publishers", "apigee"].contains(&provider)
        && let Some(reasoning) = attributes.u64("gen_ai.usage.reasoning.output_tokens")
        && let Some(output) = &mut step.usage.tokens.output
        && *output / 2 >= reasoning
    {
        *output -= reasoning;
    }
}
