//! The Vercel AI SDK's `ai.*` attributes. With `@ai-sdk/otel` it speaks the semantic conventions
//! instead.

use serde_json::json;
use spanwatch_model::{Channel, Dialect};

use crate::formats::ending::Ending;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::switches;
use crate::formats::genai::values::content;
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

static DIALECT: Dialect = dialect("AI SDK ai.* attributes", Channel::Spans);

pub fn read(_: &Scope, span: &Span) -> Option<Step> {
    let attributes = &span.attributes[..];
    let operation = match attributes.str("ai.operationId")?.rsplit('.').next()? {
        "doGenerate" | "doStream" => Operation::Model,
        "toolCall" => Operation::Tool,
        "generateText" | "streamText" | "generateObject" | "streamObject" => Operation::Agent,
        "doEmbed" | "doRerank" => Operation::Bookkeeping,
        _ => Operation::Other,
    };
    let mut step = Step::new(&DIALECT, operation, switches::AI_SDK, span);
    if operation == Operation::Tool {
        step.id = attributes.text("ai.toolCall.id").into_owned();
        step.input = content(attributes, &["ai.toolCall.args", "ai.toolCall.input"]);
        step.output = content(attributes, &["ai.toolCall.result", "ai.toolCall.output"]);
        return Some(step.named_by(span, &["ai.toolCall.name"]));
    }
    step.input = content(attributes, &["ai.prompt.messages", "ai.prompt", "ai.value"]);
    let text = attributes.str("ai.response.text").or_else(|| attributes.str("ai.response.object"));
    let calls = content(attributes, &["ai.response.toolCalls"]);
    if text.is_some() || calls.is_some() {
        let thinking = attributes.str("ai.response.reasoning");
        step.output = Some(json!({
            "role": "assistant",
            "content": text,
            "toolCalls": calls,
            "reasoning_content": thinking,
        }));
    }
    notice_abort(&mut step, attributes);
    if operation == Operation::Agent {
        step = step.named_by(span, &["ai.telemetry.functionId"]);
    }
    Some(step)
}

/// The spans of a stream that was aborted end with no error. A finish reason and tokens are there
/// whenever a reply was whole, even with its content hidden.
pub fn notice_abort(step: &mut Step, attributes: &[KeyValue]) {
    let has_finished = attributes.has("gen_ai.response.finish_reasons")
        || attributes.has("ai.response.finishReason")
        || step.usage.tokens.total().is_some()
        || step.output.is_some();
    let has_a_reply_due = matches!(step.operation, Operation::Model | Operation::Agent);
    if has_a_reply_due && !has_finished && step.ending == Ending::Returned {
        step.ending = Ending::Cancelled;
    }
}
