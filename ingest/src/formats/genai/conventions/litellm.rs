//! LiteLLM's `otel` callback: the semantic conventions, with a reply's calls and the cached tokens
//! elsewhere.

use serde_json::json;
use spanwatch_model::{Channel, Dialect};

use super::semconv;
use crate::formats::genai::calls::ReplyIds;
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::{Hidden, NOT_IN_SPAN};
use crate::formats::genai::messages::{self, Message, Speaker};
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::usage;
use crate::formats::genai::values::{from_python, indexed, items, member};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = dialect("LiteLLM", Channel::Spans);

pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    if scope.name != "litellm" {
        return None;
    }
    let attributes = &span.attributes[..];
    if span.name() == "raw_gen_ai_request" {
        return Some(Step::new(&DIALECT, Operation::Bookkeeping, Hidden::both(&NOT_IN_SPAN), span));
    }
    let mut step = semconv::read(scope, span)?;
    if step.operation != Operation::Model {
        return Some(step);
    }
    let whole_usage = from_python(&attributes.text("metadata.usage_object"));
    if let Some(tokens) = whole_usage.as_ref().and_then(usage::from_json) {
        step.usage.tokens = tokens;
    }
    step.reply_ids = ReplyIds::Unsound;
    if let Some(output) = &step.output {
        step.dialect = &DIALECT;
        let reply = messages::recognised(output, Speaker::Assistant);
        let listed = indexed(attributes, "gen_ai.completion");
        let calls: Vec<_> = items(listed.as_ref())
            .iter()
            .filter_map(|item| member(item, &["function_call"]))
            .collect();
        if !calls.is_empty() && !reply.iter().any(Message::has_calls) {
            step.output = Some(json!([output, {"role": "assistant", "tool_calls": calls}]));
        }
    }
    Some(step)
}
