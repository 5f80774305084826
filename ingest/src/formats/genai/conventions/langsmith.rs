//! LangSmith's OpenTelemetry export, which holds LangChain's own JSON.

use spanwatch_model::{Cause, Channel, Dialect, Remedy, Switch};

use super::langchain;
use crate::formats::ending::Ending;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::Hidden;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::usage;
use crate::formats::genai::values::{content, unless_empty};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("LangSmith", Channel::Spans);

static SHOW_INPUTS: Switch =
    Switch::new("unset LANGSMITH_HIDE_INPUTS", "prompts and tools' arguments");
static SHOW_OUTPUTS: Switch =
    Switch::new("unset LANGSMITH_HIDE_OUTPUTS", "replies and tools' results");
static INPUTS: Remedy =
    Remedy::new(Cause::Redacted, "LangSmith was told to hide inputs.", &[&SHOW_INPUTS]);
static OUTPUTS: Remedy =
    Remedy::new(Cause::Redacted, "LangSmith was told to hide outputs.", &[&SHOW_OUTPUTS]);

pub fn read(_: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let operation = match &*attributes.str("langsmith.span.kind")?.to_ascii_lowercase() {
        "llm" => Operation::Model,
        "tool" => Operation::Tool,
        "chain" => {
            langchain::chain(span, attributes.str("langsmith.metadata.lc_agent_name").as_deref())
        }
        "prompt" | "parser" => Operation::Bookkeeping,
        _ => Operation::Other,
    };
    let mut step =
        Step::new(&DIALECT, operation, Hidden { input: &INPUTS, output: &OUTPUTS }, span);
    step.input = unless_empty(content(attributes, &["gen_ai.prompt"]));
    step.output = unless_empty(content(attributes, &["gen_ai.completion"]));
    // A failed tool's span has the status OK.
    if step.ending == Ending::Returned && span.exception().is_some() {
        step.ending = Ending::of_raised(span);
        if step.ending == Ending::Failed {
            step.error = span.error();
        }
    }
    let metadata = content(attributes, &["langsmith.metadata.usage_metadata"]);
    step.usage.tokens = metadata.as_ref().and_then(usage::from_json).unwrap_or(step.usage.tokens);
    if operation == Operation::Tool {
        step.id = attributes.text("gen_ai.tool.call.id").into_owned();
        step = step.named_by(span, &["gen_ai.tool.name"]);
    }
    Some(langchain::amend(step, span, attributes.str("langsmith.metadata.thread_id").as_deref()))
}
