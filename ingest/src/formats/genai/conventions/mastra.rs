//! Mastra's exporter. Its `chat` span has a request's input and tokens, and the step around that has
//! the reply. Both are read as the request, and the model makes one of them.

use serde_json::{Value, json};
use spanwatch_model::{Channel, Dialect};

use super::semconv;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::values::{content, string};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("Mastra", Channel::Spans);

pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let kind = attributes.str("mastra.span.type")?;
    let mut step = Step { dialect: &DIALECT, ..semconv::read(scope, span)? };
    if matches!(step.operation, Operation::Model | Operation::Tool) {
        return Some(step);
    }
    step.operation = match &*kind {
        "model_step" => Operation::Model,
        "agent_run" | "workflow_run" => Operation::Agent,
        "generic" | "model_chunk" | "model_generation" | "processor_run" => Operation::Bookkeeping,
        _ => Operation::Other,
    };
    if step.operation == Operation::Bookkeeping {
        return Some(step);
    }
    let own = |key: &str| content(attributes, &[&format!("mastra.{kind}.{key}")]);
    step.input = own("input").or(step.input);
    step.output = own("output").or(step.output);
    if matches!(&*kind, "model_step" | "agent_run") {
        step.output = step.output.map(as_reply);
    }
    if step.operation == Operation::Model {
        let model = content(attributes, &["mastra.metadata.modelMetadata"]).unwrap_or_default();
        step.name = string(&model, &["modelId"]).unwrap_or_default().to_owned();
    }
    Some(step)
}

fn as_reply(output: Value) -> Value {
    if output.get("text").is_none() && output.get("toolCalls").is_none() {
        return output;
    }
    json!({"role": "assistant", "content": output["text"], "toolCalls": output["toolCalls"]})
}
