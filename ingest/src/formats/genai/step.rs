//! A span in the words that all conventions share, and the facts that follow from it.

use std::time::Duration;

use serde_json::Value;
use spanwatch_model::{
    Cause, Content, Dialect, Fact, Field, Handover, Hint, Kind, Note, Observation, Outcome, Remedy,
    Role, Switch, Time, Usage,
};

use super::conversation::Exchange;
use super::hidden::Hidden;
use super::messages::{self, Message, Speaker};
use super::pauses::{self, Sighting};
use super::trace::root_start;
use super::trace::{join_session, open_trace};
use super::values::{items, label, member, text};
use super::{calls, usage};
use crate::api::{Sink, tools};
use crate::formats::plain;
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

static MORE_ATTRIBUTES: Switch =
    Switch::new("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000", "every message of long histories");
static ATTRIBUTE_LIMIT: Remedy = Remedy::new(
    Cause::AttributeLimit,
    "The SDK keeps 128 attributes on a span, and dropped the rest of this one's.",
    &[&MORE_ATTRIBUTES],
);

const MODEL_KEYS: [&str; 7] = [
    "gen_ai.response.model",
    "llm.model_name",
    "ai.response.model",
    "langfuse.observation.model.name",
    "mlflow.llm.model",
    "gen_ai.request.model",
    "ai.model.id",
];
const PROVIDER_KEYS: [&str; 3] = ["gen_ai.provider.name", "gen_ai.system", "llm.provider"];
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
    /// A step with what every convention says in the same way: its name, usage and failure.
    pub fn new(
        dialect: &'static Dialect,
        operation: Operation,
        hidden: Hidden,
        span: &Span,
    ) -> Step {
        let model = if operation == Operation::Model { model(&span.attributes) } else { None };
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
            error: error(span),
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
        let proves_conversation = !self.pauses.is_empty()
            || matches!(self.operation, Operation::Model | Operation::Tool | Operation::Agent);
        if !proves_conversation {
            plain::add(scope, trace, node, out);
            for fact in self.extras {
                plain::add(scope, trace, fact, out);
            }
            return;
        }
        // A request or call with no span around it is a whole trace, so no root is to come.
        open_trace(scope, trace, root_start(span), out);
        out.fact(trace, node);
        for mut fact in self.pauses.into_iter().chain(self.extras) {
            if fact.kind() == Kind::Tool && fact.class().is_none() {
                let class = out.tools().class(fact.name());
                fact = fact.classed(class);
            }
            out.mention(trace, fact);
        }
    }

    /// What is the same for every operation: its place, name, times and outcome.
    fn node(&self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let kind = match self.operation {
            Operation::Model => Kind::Request,
            Operation::Tool => Kind::Tool,
            Operation::Agent | Operation::Other | Operation::Bookkeeping => {
                if span.parent().is_none() { Kind::Turn } else { Kind::Other }
            }
        };
        let mut node = Fact::new(kind, self.dialect, span.key())
            .named(&self.name)
            .starting(span.start())
            .until(span.end().unwrap_or(out.arrived))
            .ended(if self.error.is_some() { Outcome::Failed } else { Outcome::Completed })
            .hint(self.hint)
            .note(Note::Library, plain::library(scope));
        if kind == Kind::Turn {
            node = node.also(span.trace());
        } else {
            node = node.under(span.parent()).under(span.trace());
        }
        if self.operation == Operation::Bookkeeping {
            node = node.bookkeeping();
        }
        if let Some(error) = &self.error
            && !error.is_empty()
        {
            node = node.with([out.text(Field::Error, error)]);
        }
        if span.dropped_attributes_count > 0 {
            let lacks_tokens = kind == Kind::Request && self.usage.tokens.total().is_none();
            let lost = if lacks_tokens { Field::Usage } else { Field::Records };
            node = node.with([Content::withheld(lost, &ATTRIBUTE_LIMIT)]);
        }
        node
    }

    fn request(&self, request: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let (input, output) = self.messages(messages::read);
        // Having an id keeps it from being paired by time with a neighbour whose span has yet to
        // come.
        let id = if self.id.is_empty() { hex::encode(&span.span_id) } else { self.id.clone() };
        let tier = label(&span.attributes, &SERVICE_TIER_KEYS).filter(|tier| tier != "default");
        let request = request
            .with_id(id)
            .used(self.usage)
            .note(Note::Provider, label(&span.attributes, &PROVIDER_KEYS))
            .note(Note::ServiceTier, tier);
        let request = self.link_to_stacked(request, scope, span, out);
        let exchange = self.exchange(&input, &output, scope, span);
        exchange.of_request(span.key().as_role(Role::Request), request, out)
    }

    /// A second instrumentation can report this request in a trace of its own. The model's
    /// `merge_stacked` makes one of the two, but only if they are in one session and share a key.
    /// So both get a handover and a parent that are made of their tokens and their time.
    fn link_to_stacked(
        &self,
        request: Fact,
        scope: &Scope,
        span: &Span,
        out: &mut Sink<'_>,
    ) -> Fact {
        let tokens = self.usage.tokens;
        let (Some(prompt), Some(output), Some(start)) =
            (tokens.prompt(), tokens.output, span.start())
        else {
            return request;
        };
        let mark = scope.process.and(prompt.to_le_bytes()).and(output.to_le_bytes());
        let period = |at: Time| {
            mark.as_role(Role::Record).and((at.millis() / STACKED.as_millis() as i64).to_le_bytes())
        };
        let mut request = request.under(period(start));
        let handover = if span.parent().is_some() {
            Handover::Leaves { mark, from: start, until: start + STACKED }
        } else {
            // The framework's span begins first, perhaps in the period before.
            request = request.under(period(start - STACKED));
            Handover::TakesUp { mark, at: start }
        };
        out.observe(span.trace(), Observation::Handover(handover));
        request
    }

    fn call(&mut self, call: Fact, span: &Span, out: &mut Sink<'_>) -> Fact {
        let call = call.with_id(&self.id).sighting(&self.id, span.start());
        let input = calls::input(self.input.as_ref().map(arguments), self.hidden, out);
        let call = out.tools().named(call, &self.name).with([input]);
        if !self.pauses.is_empty() {
            // The span ended, but the call has not begun.
            self.pauses = self.pauses.drain(..).map(|pause| pause.under(span.key())).collect();
            return call.until(None).ended(None);
        }
        if self.output.as_ref().is_some_and(pauses::is_refusal) && !self.id.is_empty() {
            let sighting = Sighting { key: span.key(), id: &self.id, at: span.start() };
            sighting.answer(self.dialect, Outcome::Rejected, span.start(), span.trace(), out);
        }
        // A call that failed has no result to withhold.
        if self.output.is_none() && self.error.is_some() {
            return call;
        }
        call.with([calls::output(self.output.as_ref(), self.hidden, out)])
    }

    fn agent(&self, agent: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let (mut input, output) = self.messages(messages::recognised);
        if input.is_empty()
            && let Some(task) = self.input.as_ref().and_then(task)
        {
            input = messages::read(task, Speaker::User);
        }
        let mut agent = agent.hint(Hint::AgentSpan).used(self.usage);
        // Its answer is its last request's reply, unless it has no requests.
        if let Some(last) = output.last()
            && last.speaker == Speaker::Assistant
            && let Some(answer) = last.shown_text()
        {
            agent = agent.with([out.text(Field::Output, &answer)]);
        }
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

    /// The messages that went in, and those that came out.
    fn messages(&self, read: fn(&Value, Speaker) -> Vec<Message>) -> (Vec<Message>, Vec<Message>) {
        let read = |value: &Option<Value>, speaker| match value {
            Some(value) => read(value, speaker),
            None => Vec::new(),
        };
        let mut input = read(&self.system, Speaker::System);
        input.extend(read(&self.input, Speaker::User));
        (input, read(&self.output, Speaker::Assistant))
    }

    fn exchange<'a>(
        &self,
        input: &'a [Message],
        output: &'a [Message],
        scope: &Scope,
        span: &Span,
    ) -> Exchange<'a> {
        Exchange {
            input,
            output,
            trace: span.trace(),
            process: scope.process,
            hidden: self.hidden,
            start: span.start(),
            end: span.end(),
        }
    }
}

pub fn model(attributes: &[KeyValue]) -> Option<String> {
    label(attributes, &MODEL_KEYS)
}

fn error(span: &Span) -> Option<String> {
    if !span.has_failed() {
        return None;
    }
    Some(span.error().unwrap_or_else(|| span.attributes.text("error.type")).into_owned())
}

/// A function's arguments, without the `args` and `kwargs` that a decorator wraps them in.
fn arguments(input: &Value) -> &Value {
    let is_wrapped =
        input.get("args").is_some() || input.as_object().is_some_and(|all| all.len() == 1);
    if !is_wrapped {
        return input;
    }
    let Some(named) = input.get("kwargs") else { return input };
    match items(input.get("args")) {
        [] => named,
        [only] if named.as_object().is_some_and(|named| named.is_empty()) => only,
        _ => input,
    }
}

/// The argument that an agent was given its task in.
fn task(input: &Value) -> Option<&Value> {
    let input = arguments(input);
    let task = member(input, &["prompt", "task", "question", "query", "user_msg"]).unwrap_or(input);
    task.is_string().then_some(task)
}
