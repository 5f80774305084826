//! The spans that `eve dev` writes under `.eve/traces`: the GenAI conventions, and eve's own
//! approvals and outcomes.

use serde_json::Value;
use spanwatch_model::{
    About, Cause, Channel, Counted, Dialect, Fact, Key, Kind, Outcome, Rank, Ranked, Remedy, Role,
    Switch, ToolClass, WaitReason,
};

use super::nodes::AGENT;
use super::prompts;
use crate::api::{Producer, Sink};
use crate::formats::genai::semconv;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::{Hidden, trace};
use crate::wire::json::Raw;
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect =
    Dialect { name: "eve trace", channel: Channel::Spans, counts: Counted::all(), expects: &[] };

static CONTENT: Switch =
    Switch::new("unset EVE_TRACES_CONTENT", "prompts, replies, and tools' arguments and results");
static NO_CONTENT: Remedy = Remedy::new(
    Cause::Redacted,
    "eve was told to keep content out of its traces. The session's stream has it all the same.",
    &[&CONTENT],
);

struct Spans;

pub fn spans() -> Box<dyn Producer> {
    Box::new(Spans)
}

impl Producer for Spans {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if scope.name != "eve.agent" {
            return false;
        }
        let version = Ranked::new(Rank::Mentioned, Some(&scope.version));
        out.about(span.trace(), About { version, ..About::new(AGENT, "") });
        if span.attributes.has("agent.approval.kind") {
            trace::open_trace(scope, span.trace(), None, out);
            trace::join_session(scope, span, trace::SessionIds::OfAgent, out);
            let wait = approval(span, out);
            out.fact(span.trace(), wait);
            return true;
        }
        let Some(mut step) = semconv::read(scope, span) else { return false };
        step.dialect = &DIALECT;
        step.hidden = Hidden::both(&NO_CONTENT);
        match step.operation {
            Operation::Tool => step.extras.push(call(span)),
            Operation::Agent => step.extras.extend(subagent(span).into_iter().flatten()),
            Operation::Other if span.name() == "agent.step" => {
                step.operation = Operation::Bookkeeping
            }
            _ => {}
        }
        drop_eves_own_messages(&mut step);
        step.emit(scope, span, out);
        true
    }
}

fn approval(span: &Span, out: &mut Sink<'_>) -> Fact {
    let attributes = &span.attributes[..];
    let (request, response) =
        (attributes.text("agent.approval.request"), attributes.text("agent.approval.response"));
    let id = attributes
        .str("agent.approval.request_id")
        .unwrap_or_else(|| hex::encode(&span.span_id).into());
    let wait = prompts::wait(&DIALECT, &id)
        .also(span.key())
        .under(attributes.key(Role::Tool, "gen_ai.tool.call.id"));
    let wait =
        wait.under(span.parent()).under(span.trace()).starting(span.start()).until(span.end());
    let request = Raw::of(&request).object();
    let wait = match &*attributes.text("agent.approval.kind") {
        "sign-in" => prompts::sign_in(wait, request.get("prompt"), &request, out),
        "question" => prompts::asked(wait, &request, WaitReason::Question, out),
        _ => prompts::asked(wait, &request, WaitReason::Permission, out),
    };
    wait.ended(prompts::outcome(&attributes.text("agent.approval.outcome")))
        .with(prompts::answer(Raw::of(&response), out))
}

/// A call that was denied or cancelled has an error status like one that failed.
fn call(span: &Span) -> Fact {
    let outcome = match &*span.attributes.text("agent.action.outcome") {
        "rejected" => Some(Outcome::Rejected),
        "cancelled" | "abandoned" | "interrupted" => Some(Outcome::Unfinished),
        _ => None,
    };
    let starts_subagent = span.attributes.is("agent.action.kind", "subagent-call");
    Fact::new(Kind::Tool, &DIALECT, span.key())
        .ended(outcome)
        .classed(starts_subagent.then_some(ToolClass::Subagent))
}

/// A subagent, and its call. That one's span ends once the subagent has started, but the call goes
/// on until it answers.
fn subagent(span: &Span) -> Option<[Fact; 2]> {
    let call: Key = span.attributes.key(Role::Tool, "agent.parent_call.id")?;
    let agent = Fact::new(Kind::Subagent, &DIALECT, span.key()).under(span.parent()).under(call);
    Some([agent, Fact::new(Kind::Tool, &DIALECT, call).under(span.trace()).until(span.end())])
}

/// eve sends its own state and its subagents' reports in the user's role, with another `kind`.
fn drop_eves_own_messages(step: &mut Step) {
    if step.operation != Operation::Tool
        && let Some(Value::Array(messages)) = &mut step.input
    {
        messages.retain(|message| {
            message["role"] != "user" || message.get("kind").is_none_or(|kind| kind == "user")
        });
    }
}
