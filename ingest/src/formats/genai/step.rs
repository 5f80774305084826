//! A span in the words that all dialects share, and the facts that follow from it.

use std::time::Duration;

use serde_json::Value;
use spanwatch_model::{
    About, Cause, Channel, Content, Counted, Dialect, Fact, Field, Handover, Hint, Key, Kind, Note,
    Observation, Outcome, Rank, Ranked, Remedy, Role, Switch, Time, Usage,
};

use super::conversation::{Exchange, Hidden};
use super::messages::{Message, Speaker};
use super::values::{items, label, member, text};
use super::{conversation, dialect, messages, pauses, usage};
use crate::api::{Sink, tools};
use crate::formats::plain;
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

/// Its name sorts after every other's, so the root span's own dialect replaces it.
static TRACE: Dialect =
    Dialect { counts: Counted::empty(), ..dialect("trace with no root span", Channel::Spans) };

static MORE_ATTRIBUTES: Switch =
    Switch::new("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000", "every message of long histories");
static ATTRIBUTE_LIMIT: Remedy = Remedy::new(
    Cause::AttributeLimit,
    "The SDK keeps 128 attributes on a span, and dropped the rest of this one's.",
    &[&MORE_ATTRIBUTES],
);

/// The root's id comes first: a subagent can have a conversation of its own inside it.
const SESSION_KEYS: [&str; 15] = [
    "pydantic_ai.root_conversation_id",
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "langsmith.metadata.thread_id",
    "langsmith.metadata.session_id",
    "langsmith.metadata.conversation_id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
    "traceloop.association.properties.conversation_id",
    "ai.telemetry.metadata.sessionId",
    "ai.telemetry.metadata.conversationId",
    "ai.telemetry.metadata.threadId",
    "ai.settings.context.sessionId",
];
const MODEL_KEYS: [&str; 7] = [
    "gen_ai.response.model",
    "llm.model_name",
    "ai.response.model",
    "langfuse.observation.model.name",
    "mlflow.llm.model",
    "gen_ai.request.model",
    "ai.model.id",
];
const SERVICE_TIER_KEYS: [&str; 2] =
    ["openai.response.service_tier", "gen_ai.openai.response.service_tier"];
/// Two instrumentations of one request start their spans within this time of each other.
const STACKED: Duration = Duration::from_secs(2);

pub struct Step {
    pub dialect: &'static Dialect,
    pub operation: Operation,
    /// The model's, tool's or agent's name, or else the span's.
    pub name: String,
    /// A call's id, or a response's.
    pub id: String,
    /// Messages in any shape, a call's arguments or an agent's task. None when withheld.
    pub input: Option<Value>,
    pub output: Option<Value>,
    pub system: Option<Value>,
    pub usage: Usage,
    pub hidden: Hidden,
    /// Some for a failure, even one that has no text.
    pub error: Option<String>,
    pub hint: Option<Hint>,
    /// The questions that it stopped for, and the answers that it began with.
    pub pauses: Vec<Fact>,
    /// Other facts that the span holds, such as scores.
    pub extras: Vec<Fact>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Model,
    Tool,
    Agent,
    /// A retrieval, guardrail, handoff or other step that is worth a row.
    Other,
    /// A framework's own wrapper.
    Bookkeeping,
}

impl Step {
    /// A step with what every dialect says in the same way: its name, usage and failure.
    pub fn new(
        dialect: &'static Dialect,
        operation: Operation,
        hidden: Hidden,
        span: &Span,
    ) -> Step {
        let model = model(&span.attributes).filter(|_| operation == Operation::Model);
        let code = || span.attributes.text("error.type");
        Step {
            dialect,
            operation,
            name: model.unwrap_or_else(|| span.name().into_owned()),
            id: span.attributes.text("gen_ai.response.id").into_owned(),
            input: None,
            output: None,
            system: None,
            usage: usage::from_attributes(&span.attributes),
            hidden,
            error: span.has_failed().then(|| span.error().unwrap_or_else(code).into_owned()),
            hint: None,
            pauses: Vec::new(),
            extras: Vec::new(),
        }
    }

    /// Takes the name from the first of these attributes that has one.
    pub fn named_by(mut self, span: &Span, keys: &[&str]) -> Step {
        self.name = label(&span.attributes, keys).unwrap_or(self.name);
        self
    }

    /// Addresses its facts to the span's trace, and joins that to the session that the span names.
    pub fn emit(mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) {
        let trace = span.trace();
        if span.dropped_attributes_count > 0 {
            self.hidden = Hidden::both(&ATTRIBUTE_LIMIT);
        }
        let node = self.node(scope, span, out);
        let node = match self.operation {
            Operation::Model => self.request(node, scope, span, out),
            Operation::Tool => self.call(node, span, out),
            Operation::Agent => self.agent(node, scope, span, out),
            Operation::Other | Operation::Bookkeeping => self.other(node, out),
        };
        join_session(scope, span, out);
        if matches!(self.operation, Operation::Other | Operation::Bookkeeping)
            && self.pauses.is_empty()
        {
            return std::iter::once(node)
                .chain(self.extras)
                .for_each(|fact| plain::add(scope, trace, fact, out));
        }
        // A request or call with no span around it is a whole trace, so no root is to come.
        open_trace(scope, trace, span.start().filter(|_| span.parent().is_none()), out);
        out.fact(trace, node);
        for mut fact in self.pauses.into_iter().chain(self.extras) {
            if fact.kind() == Kind::Tool && fact.class().is_none() {
                let class = out.tools().class(fact.name());
                fact = fact.classed(class);
            }
            out.mention(trace, fact);
        }
    }

    fn node(&self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let node = match self.operation {
            Operation::Model => Fact::new(Kind::Request, self.dialect, span.key()),
            Operation::Tool => Fact::new(Kind::Tool, self.dialect, span.key()),
            _ if span.parent().is_none() => {
                Fact::new(Kind::Turn, self.dialect, span.key()).also(span.trace())
            }
            _ => Fact::new(Kind::Other, self.dialect, span.key()),
        };
        let node = if node.kind() == Kind::Turn {
            node
        } else {
            node.under(span.parent()).under(span.trace())
        };
        let error = self
            .error
            .as_deref()
            .filter(|error| !error.is_empty())
            .map(|error| out.text(Field::Error, error));
        let lost = if self.usage.tokens.total().is_none() && node.kind() == Kind::Request {
            Field::Usage
        } else {
            Field::Records
        };
        let node = if self.operation == Operation::Bookkeeping { node.bookkeeping() } else { node };
        node.named(&self.name)
            .starting(span.start())
            .until(span.end().unwrap_or(out.arrived))
            .ended(if self.error.is_some() { Outcome::Failed } else { Outcome::Completed })
            .hint(self.hint)
            .note(Note::Library, plain::library(scope))
            .with(error)
            .with(
                (span.dropped_attributes_count > 0)
                    .then(|| Content::withheld(lost, &ATTRIBUTE_LIMIT)),
            )
    }

    fn request(&self, request: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let [input, output] = self.messages(messages::read);
        // Having an id keeps it from being paired by time with a neighbour whose span has yet to
        // come.
        let id = if self.id.is_empty() { hex::encode(&span.span_id) } else { self.id.clone() };
        let request = request
            .note(
                Note::Provider,
                label(&span.attributes, &["gen_ai.provider.name", "gen_ai.system", "llm.provider"]),
            )
            .note(
                Note::ServiceTier,
                label(&span.attributes, &SERVICE_TIER_KEYS).filter(|tier| tier != "default"),
            );
        let request = self.meet_double(request.with_id(id).used(self.usage), scope, span, out);
        self.exchange(&input, &output, scope, span).of_request(
            span.key().as_role(Role::Request),
            request,
            out,
        )
    }

    /// A second instrumentation can report this request in a trace of its own. This brings the two
    /// together, in one session and under a key in common, for the model to compare.
    fn meet_double(&self, request: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let tokens = self.usage.tokens.prompt().zip(self.usage.tokens.output);
        let Some(((prompt, output), start)) = tokens.zip(span.start()) else { return request };
        let mark = scope.process.and(prompt.to_le_bytes()).and(output.to_le_bytes());
        let period = |at: Time| {
            mark.as_role(Role::Record).and((at.millis() / STACKED.as_millis() as i64).to_le_bytes())
        };
        let (handover, earlier) = match span.parent() {
            Some(_) => (Handover::Leaves { mark, from: start, until: start + STACKED }, None),
            None => (Handover::TakesUp { mark, at: start }, Some(period(start - STACKED))),
        };
        out.observe(span.trace(), Observation::Handover(handover));
        request.under(period(start)).under(earlier)
    }

    fn call(&mut self, call: Fact, span: &Span, out: &mut Sink<'_>) -> Fact {
        let arguments = self.input.as_ref().map(arguments);
        let call =
            out.tools().named(call.with_id(&self.id).sighting(&self.id, span.start()), &self.name);
        let call = call.with([conversation::input(arguments, self.hidden, out)]);
        if !self.pauses.is_empty() {
            // The span ended, but the call has not begun.
            self.pauses = self.pauses.drain(..).map(|pause| pause.under(span.key())).collect();
            return call.until(None).ended(None);
        }
        if self.output.as_ref().is_some_and(pauses::is_refusal) && !self.id.is_empty() {
            let seen = pauses::Seen { key: span.key(), id: &self.id, at: span.start() };
            seen.answer(self.dialect, false, span.start(), span.trace(), out);
        }
        // A call that failed has no result to withhold.
        let has_result = self.output.is_some() || self.error.is_none();
        call.with(has_result.then(|| conversation::output(self.output.as_ref(), self.hidden, out)))
    }

    fn agent(&self, agent: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let [mut input, output] = self.messages(messages::recognised);
        if input.is_empty() {
            input = self
                .input
                .as_ref()
                .and_then(task)
                .map(|task| messages::read(task, Speaker::User))
                .unwrap_or_default();
        }
        // Its answer is its last request's reply, unless it has no requests.
        let answer = output
            .last()
            .filter(|last| last.speaker == Speaker::Assistant)
            .and_then(|last| last.text()?);
        let agent = agent
            .hint(Hint::AgentSpan)
            .used(self.usage)
            .with(answer.map(|text| out.text(Field::Output, &text)));
        self.exchange(&input, &output, scope, span).of_agent(agent, out)
    }

    fn other(&self, node: Fact, out: &mut Sink<'_>) -> Fact {
        // A wrapper's input and output repeat the history. They stay in its raw record.
        if self.operation == Operation::Bookkeeping {
            return node;
        }
        let input = self.input.as_ref().map(|input| tools::input(&text(arguments(input)), out));
        let output = self.output.as_ref().map(|output| out.text(Field::Output, &text(output)));
        node.used(self.usage).with(input).with(output)
    }

    fn messages(&self, read: fn(&Value, Speaker) -> Vec<Message>) -> [Vec<Message>; 2] {
        let [system, input, output] = [
            (&self.system, Speaker::System),
            (&self.input, Speaker::User),
            (&self.output, Speaker::Assistant),
        ]
        .map(|(value, speaker)| {
            value.as_ref().map(|value| read(value, speaker)).unwrap_or_default()
        });
        [system.into_iter().chain(input).collect(), output]
    }

    fn exchange<'a>(
        &self,
        input: &'a [Message],
        output: &'a [Message],
        scope: &Scope,
        span: &Span,
    ) -> Exchange<'a> {
        let (trace, process, hidden) = (span.trace(), scope.process, self.hidden);
        Exchange { input, output, trace, process, hidden, start: span.start(), end: span.end() }
    }
}

pub fn model(attributes: &[KeyValue]) -> Option<String> {
    label(attributes, &MODEL_KEYS)
}

/// Claims a trace as part of a conversation. `start` is known only when its root has come.
pub fn open_trace(scope: &Scope, trace: Key, start: Option<Time>, out: &mut Sink<'_>) {
    if out.is_new(trace.and("turn")) || start.is_some() {
        let turn = Fact::new(Kind::Turn, &TRACE, trace).starting(start).hint(Hint::Trace);
        out.mention(trace, turn.hint(start.is_none().then_some(Hint::Implied)));
        let service =
            scope.resource.str("service.name").filter(|name| !name.starts_with("unknown_service"));
        // A tool server's spans are in the same trace, but the process that holds the root is the
        // agent.
        let agent = Ranked::new(
            if start.is_some() { Rank::Mentioned } else { Rank::Fallback },
            Some(service.unwrap_or("opentelemetry".into())),
        );
        out.about(trace, About { agent, ..About::default() });
    }
}

/// Gives the whole trace the session id that this span has, if it has one.
pub fn join_session(scope: &Scope, span: &Span, out: &mut Sink<'_>) {
    let Some(id) = label(&span.attributes, &SESSION_KEYS) else { return };
    out.observe(span.trace(), Observation::SameSession(Key::new(Role::Session, &id)));
    let rank = if span.parent().is_some() { Rank::Stated } else { Rank::Own };
    let agent = Ranked::new(
        Rank::Fallback,
        scope.resource.str("service.name").filter(|name| !name.starts_with("unknown_service")),
    );
    out.about(span.trace(), About { id: Ranked::new(rank, Some(id)), agent, ..About::default() });
}

/// A function's arguments, without the `args` and `kwargs` that a decorator wraps them in.
fn arguments(input: &Value) -> &Value {
    let is_wrapped =
        input.get("args").is_some() || input.as_object().is_some_and(|all| all.len() == 1);
    let Some(named) = input.get("kwargs").filter(|_| is_wrapped) else { return input };
    match items(input.get("args")) {
        [] => named,
        [only] if named.as_object().is_some_and(|named| named.is_empty()) => only,
        _ => input,
    }
}

/// The argument that an agent was given its task in.
fn task(input: &Value) -> Option<&Value> {
    let input = arguments(input);
    member(input, &["prompt", "task", "question", "query", "user_msg"])
        .or(Some(input))
        .filter(|task| task.is_string())
}
