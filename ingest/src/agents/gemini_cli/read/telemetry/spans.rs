//! Spans. Only those of calls say more than the log events: the id, and when the call itself ran.
//!
//! They have the GenAI conventions' names, but not their meaning. A prompt's span ends early, and
//! with `-p` each request is a trace of its own.

use spanwatch_model::{Channel, Counted, Dialect, Field, ToolClass};

use super::{session, switched_on};
use crate::agents::gemini_cli::read::remedies::{DETAILED_TRACES, NO_LOGS};
use crate::agents::gemini_cli::read::results::{self, ShellOutput};
use crate::api::Sink;
use crate::formats::session_file::execution_of;
use crate::wire::json::Raw;
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = Dialect {
    name: "Gemini CLI spans",
    channel: Channel::Spans,
    counts: Counted::TOOL_CALLS.union(Counted::CALL_IDS),
    expects: &[(Channel::Logs, Field::Usage, &NO_LOGS)],
};

pub fn read(scope: &Scope, span: &Span, out: &mut Sink<'_>) {
    let attributes = &span.attributes[..];
    let Some(id) = attributes.str("gen_ai.tool.call_id") else { return };
    let session = session(scope, attributes, out);
    // The call began earlier, by however long its hooks and its dialog took.
    let mut call = out
        .tools()
        .call(&DIALECT, &id, &attributes.text("gen_ai.tool.name"))
        .starting(span.start())
        .start_estimated()
        .until(span.end());
    // It has no error status even if it failed, so the execution ends as its call does.
    if !matches!(call.class(), Some(ToolClass::Subagent | ToolClass::Question)) {
        out.mention(session, execution_of(call.key(), &DIALECT).starting(span.start()));
    }
    if let Some(result) = attributes.str("gen_ai.output.messages") {
        switched_on(session, &DETAILED_TRACES, out);
        if let Some(output) = output_in(Raw::of(&result)).str() {
            let output = match call.class() {
                Some(ToolClass::Shell) => ShellOutput::of(&output).printed,
                _ => results::unwrapped(&output),
            };
            call = call.with([out.text(Field::Output, output)]);
        }
    }
    out.fact(session, call);
}

fn output_in(result: Raw<'_>) -> Raw<'_> {
    let parts = result.get("response").get("responseParts").items();
    parts.first().copied().unwrap_or_default().get("functionResponse").get("response").get("output")
}
