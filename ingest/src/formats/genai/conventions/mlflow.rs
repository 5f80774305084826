//! MLflow Tracing, which encodes every attribute as JSON.

use spanwatch_model::{Cause, Channel, Cost, Dialect, Remedy};

use super::langchain;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::usage;
use crate::formats::genai::values::{content, label};
use crate::wire::otlp::{Scope, Span};

static DIALECT: Dialect = dialect("MLflow", Channel::Spans);
static NOT_SET: Remedy =
    Remedy::new(Cause::NotRecorded, "The application gave this MLflow span no content.", &[]);

pub fn read(_: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let operation = match &*label(attributes, &["mlflow.spanType"])? {
        "CHAT_MODEL" | "LLM" => Operation::Model,
        "TOOL" => Operation::Tool,
        "AGENT" | "WORKFLOW" => Operation::Agent,
        "CHAIN" => langchain::chain(span, None),
        "GUARDRAIL" => Operation::Guardrail,
        "PARSER" => Operation::Bookkeeping,
        _ => Operation::Other,
    };
    let mut step = Step::new(&DIALECT, operation, Hidden::both(&NOT_SET), span);
    step.input = content(attributes, &["mlflow.spanInputs"]);
    step.output = content(attributes, &["mlflow.spanOutputs"]);
    let tokens =
        content(attributes, &["mlflow.chat.tokenUsage"]).as_ref().and_then(usage::from_json);
    step.usage.tokens = tokens.unwrap_or(step.usage.tokens);
    let cost = content(attributes, &["mlflow.llm.cost"])
        .and_then(|cost| Cost::from_usd(cost["total_cost"].as_f64()?));
    step.usage.cost = cost.or(step.usage.cost);
    Some(langchain::amend(step, span, None))
}
