//! A span in the words that all conventions share, and the facts that follow from it.

use serde_json::Value;
use spanwatch_model::{
    Cause, Content, Dialect, Fact, Field, Hint, Kind, Note, Outcome, Remedy, Role, Switch, Usage,
};

use super::calls::{self, ReplyIds};
use super::exchange::Exchange;
use super::hidden::{Hidden, report_on};
use super::links::{self, ResponseIds};
use super::messages::{self, Message, Speaker};
use super::pauses::{self, Sighting};
use super::trace::{SessionIds, join_session, open_trace, root_start};
use super::values::{label, string, text};
use super::{arguments, guardrails, usage};
use crate::api::{Sink, tools};
use crate::formats::ending::Ending;
use crate::formats::{categories, plain};
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

static MORE_ATTRIBUTES: Switch =
    Switch::new("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000", "every message of long histories");
static ATTRIBUTE_LIMIT: Remedy = Remedy::new(
    Cause::AttributeLimit,
    "The SDK keeps 128 attributes on a span, and dropped the rest of this one's.",
    &[&MORE_ATTRIBUTES],
);

static CANCELLED: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The request was cancelled before its tokens were reported. They may still be billed.",
    &[],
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

pub struct Step {
    pub dialect: &'static Dialect,
    pub operation: Operation,
    /// The model's, tool's or agent's name, or else the span's.
    pub name: String,
    /// A call's id, or a response's.
    pub id: String,
    /// The response that a request goes on from, if the server keeps the history.
    pub previous_response: Option<String>,
    /// Messages in any shape, a call's arguments or an agent's task. None when withheld.
    pub input: Option<Value>,
    pub output: Option<Value>,
    pub system: Option<Value>,
    pub usage: Usage,
    pub hidden: Hidden,
    /// Why a request has no tokens, if it has none. None if another record may have them.
    pub no_usage: Option<&'static Remedy>,
    /// Some for a failure, even one that has no text.
    pub error: Option<String>,
    /// How it ended, unless there is an error.
    pub ending: Ending,
    pub reply_ids: ReplyIds,
    pub session_ids: SessionIds,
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
    Guardrail,
    /// A retrieval, handoff or other step that is worth a row.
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
        let ending = Ending::of(span);
        Step {
            dialect,
            operation,
            name: model.unwrap_or_else(|| span.name().into_owned()),
            id: span.attributes.text("gen_ai.response.id").into_owned(),
            previous_response: label(&span.attributes, &["gen_ai.request.previous_response.id"]),
            input: None,
            output: None,
            system: None,
            usage: usage::from_attributes(&span.attributes),
            hidden,
            no_usage: None,
            error: if ending == Ending::Failed { Some(error(span)) } else { None },
            ending,
            reply_ids: ReplyIds::Sound,
            session_ids: SessionIds::OfAgent,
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

    /// Takes the responses' ids from a provider's own request and response, if that is what it has.
    pub fn read_response_ids(&mut self) {
        let find = |raw: &Option<Value>, names| Some(string(raw.as_ref()?, names)?.to_owned());
        if self.id.is_empty() {
            self.id = find(&self.output, &["id", "llm_output/id"]).unwrap_or_default();
        }
        let previous = &["previous_response_id"];
        if self.previous_response.is_none() {
            self.previous_response = find(&self.input, previous).or(find(&self.output, previous));
        }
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
            Operation::Guardrail => {
                let node = self.guardrail(node, span, out);
                categories::describe(node, scope, span, out)
            }
            Operation::Other => {
                let node = self.other(self.with_task(node, out), out);
                categories::describe(node, scope, span, out)
            }
            Operation::Bookkeeping => self.other(self.with_task(node, out), out),
        };
        join_session(scope, span, self.session_ids, out);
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
            _ if span.parent().is_none() => Kind::Turn,
            _ => Kind::Other,
        };
        let outcome =
            if self.error.is_some() { Some(Outcome::Failed) } else { self.ending.outcome() };
        let end = if outcome.is_some() { Some(span.end().unwrap_or(out.arrived)) } else { None };
        let mut node = Fact::new(kind, self.dialect, span.key())
            .named(&self.name)
            .starting(span.start())
            .until(end)
            .ended(outcome)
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
            node = node.with([plain::error(error, out)]);
        }
        if span.dropped_attributes_count > 0 {
            let lacks_tokens = kind == Kind::Request && self.usage.tokens.total().is_none();
            let lost = if lacks_tokens { Field::Usage } else { Field::Records };
            node = node.with([Content::withheld(lost, &ATTRIBUTE_LIMIT)]);
        }
        node
    }

    fn request(&mut self, request: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        self.read_response_ids();
        let (input, output) = self.messages(messages::read);
        // Having an id keeps it from being paired by time with a neighbour whose span has yet to
        // come.
        let id = if self.id.is_empty() { hex::encode(&span.span_id) } else { self.id.clone() };
        let tier = label(&span.attributes, &SERVICE_TIER_KEYS).filter(|tier| tier != "default");
        let mut request = request
            .with_id(id)
            .used(self.usage)
            .note(Note::Span, Some(span.name()))
            .note(Note::Provider, label(&span.attributes, &PROVIDER_KEYS))
            .note(Note::ServiceTier, tier);
        if let Some(remedy) = self.no_usage
            && self.usage.tokens.total().is_none()
            && self.error.is_none()
            && request.pieces(Field::Usage).is_empty()
        {
            let remedy = if self.ending == Ending::Cancelled { &CANCELLED } else { remedy };
            request = request.with([Content::withheld(Field::Usage, remedy)]);
        }
        let request = links::to_twin(request, &self.id, scope, span, out);
        let exchange = self.exchange(&input, &output, scope, span);
        let ids = ResponseIds { own: self.id.clone(), previous: self.previous_response.take() };
        links::by_response(&exchange, &ids, out);
        exchange.of_request(span.key().as_role(Role::Request), request, out)
    }

    fn call(&mut self, call: Fact, span: &Span, out: &mut Sink<'_>) -> Fact {
        let call = call.with_id(&self.id).sighting(&self.id, span.start());
        let input = calls::input(self.input.as_ref().map(arguments::unwrapped), self.hidden, out);
        if self.input.is_some() && self.output.is_some() {
            report_on(self.hidden.output, span.trace(), out);
        }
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
        // A call that did not return has no result to withhold.
        if self.output.is_none() && (self.error.is_some() || self.ending != Ending::Returned) {
            return call;
        }
        call.with([calls::output(self.output.as_ref(), &span.attributes, self.hidden, out)])
    }

    fn agent(&self, agent: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
        let (mut input, output) = self.messages(messages::recognised);
        if input.is_empty()
            && let Some(task) = self.input.as_ref().and_then(arguments::task)
        {
            input = messages::read(&task.into(), Speaker::User);
        }
        let mut agent = agent.hint(Hint::AgentSpan).used(self.usage);
        if self.usage.tokens.total().is_some() {
            agent = agent.note(Note::Model, model(&span.attributes));
        }
        // Its answer is its last request's reply, unless it has no requests.
        if let Some(last) = output.last()
            && last.speaker == Speaker::Assistant
            && let Some(answer) = last.shown_text()
        {
            agent = agent.with([out.text(Field::Output, &answer)]);
        }
        self.exchange(&input, &output, scope, span).of_agent(agent, out)
    }

    fn guardrail(&self, node: Fact, span: &Span, out: &mut Sink<'_>) -> Fact {
        let key = span.parent().map(|outer| guardrails::key(outer, &self.name));
        self.other(node.also(key).named(guardrails::title(&self.name)).hint(Hint::Guardrail), out)
    }

    /// Any step may be the outermost of a pipeline, whose input is what a person asked.
    fn with_task(&self, node: Fact, out: &mut Sink<'_>) -> Fact {
        match self.input.as_ref().and_then(arguments::task) {
            Some(task) => node.hint(Hint::Chain).with([out.text(Field::Prompt, task)]),
            None => node,
        }
    }

    fn other(&self, node: Fact, out: &mut Sink<'_>) -> Fact {
        // A wrapper's input and output repeat the history. They stay in its raw record.
        if self.operation == Operation::Bookkeeping {
            return node;
        }
        let input =
            self.input.as_ref().map(|input| tools::input(&text(arguments::unwrapped(input)), out));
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
        scope: &'a Scope,
        span: &Span,
    ) -> Exchange<'a> {
        Exchange {
            input,
            output,
            trace: span.trace(),
            scope,
            reply_ids: self.reply_ids,
            hidden: self.hidden,
            start: span.start(),
            end: span.end(),
        }
    }
}

pub fn model(attributes: &[KeyValue]) -> Option<String> {
    label(attributes, &MODEL_KEYS)
}

fn error(span: &Span) -> String {
    span.error().unwrap_or_else(|| span.attributes.text("error.type").into_owned())
}
