//! Haystack's agents and pipelines. Everything is JSON under its own keys, and even a request's
//! model and tokens are part of its content.

use serde_json::Value;
use spanwatch_model::{Cause, Channel, Dialect, Remedy, Switch};

use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::switches::EVERYTHING;
use crate::formats::genai::values::{content, items, member, string, unless_empty};
use crate::formats::genai::{arguments, usage};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("Haystack", Channel::Spans);

static CONTENT_TRACING: Switch = Switch::new("HAYSTACK_CONTENT_TRACING_ENABLED=true", EVERYTHING);
static NOT_TRACED: Remedy = Remedy::new(
    Cause::Redacted,
    "Haystack exports no content by default, nor a request's model and tokens.",
    &[&CONTENT_TRACING],
);

pub fn read(_: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let name = span.name();
    let is_generator = attributes.text("haystack.component.type").ends_with("Generator");
    // With the keys of its input and its output, less their last word.
    let (operation, keys) = match name.strip_prefix("haystack.")? {
        "agent.run" => (Operation::Agent, "haystack.agent"),
        "agent.step.llm" => (Operation::Model, &*name),
        "agent.step.tool" => (Operation::Tool, &*name),
        "pipeline.run" | "async_pipeline.run" => (Operation::Other, "haystack.pipeline"),
        "component.run" | "chat_generator.run" if is_generator => {
            (Operation::Model, "haystack.component")
        }
        "component.run" => (Operation::Other, "haystack.component"),
        _ => (Operation::Bookkeeping, &*name),
    };
    let own = |end: &str| content(attributes, &[&format!("{keys}.{end}")]);
    let mut step = Step::new(&DIALECT, operation, Hidden::both(&NOT_TRACED), span);
    step.input = own("input").or_else(|| own("input_data").map(pipeline_input));
    step.output = own("output").or_else(|| unless_empty(own("output_data")));
    if attributes.bool("haystack.tool.error") == Some(true) {
        let said = step.output.as_ref().and_then(|output| string(output, &["error"]));
        step.error.get_or_insert(said.unwrap_or_default().to_owned());
    }
    if operation == Operation::Model {
        return Some(request(step));
    }
    Some(step.named_by(span, &["haystack.tool.name", "haystack.component.name"]))
}

fn request(mut step: Step) -> Step {
    step.name.clear();
    let Some(output) = &step.output else {
        step.no_usage = Some(&NOT_TRACED);
        return step;
    };
    // A chat generator's reply holds its own details. A plain generator lists them beside it.
    let in_reply = items(output.get("replies")).first().and_then(|reply| reply.get("meta"));
    let Some(details) = in_reply.or(items(output.get("meta")).first()) else { return step };
    step.name = string(details, &["model"]).unwrap_or_default().to_owned();
    if let Some(tokens) = member(details, &["usage"]).and_then(usage::from_json) {
        step.usage.tokens = tokens;
    }
    step
}

/// A pipeline is given arguments for each of its components, and a question is among them.
fn pipeline_input(input: Value) -> Value {
    let mut components = input.as_object().into_iter().flatten().map(|(_, given)| given);
    match components.find(|given| given.is_object() && arguments::task(given).is_some()) {
        Some(given) => given.clone(),
        None => input,
    }
}
