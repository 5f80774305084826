//! The conventions' events, in logs or on spans: one for each message up to 1.36, one for the whole
//! exchange since, and evaluation results.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};
use spanwatch_model::{Channel, Dialect, Fact, Field, Key, Kind, Outcome, Role, Time};

use super::conversation::{Exchange, Hidden};
use super::messages::{Message, Speaker};
use super::values::{content, is_marker, member, parsed};
use super::{dialect, messages, semconv, step, usage};
use crate::api::Sink;
use crate::formats::plain;
use crate::wire::otlp::{Attributes, KeyValue, LogRecord, Scope, Span, attributes_to_json, time};

static PER_MESSAGE: Dialect = dialect("GenAI message events up to 1.36", Channel::Logs);
static DETAILS: Dialect = dialect("GenAI details event 1.37+", Channel::Logs);
static EVALUATION: Dialect = dialect("GenAI evaluation event 1.38+", Channel::Logs);

const DETAILS_EVENT: &str = "gen_ai.client.inference.operation.details";
const EVALUATION_EVENT: &str = "gen_ai.evaluation.result";
const CHOICE_EVENT: &str = "gen_ai.choice";
/// The messages of this many unanswered requests are kept.
const MOST_IN_FLIGHT: usize = 256;

/// The only state among the dialects: a history comes a record at a time, and only its end says
/// what is new.
#[derive(Default)]
pub struct Events {
    in_flight: VecDeque<(Key, History)>,
}

/// Messages by the time of their record.
type History = BTreeMap<(Option<Time>, usize), (Key, Vec<Message>)>;

/// The messages in a span's events.
#[derive(Default)]
pub struct Said {
    pub system: Option<Value>,
    pub input: Option<Value>,
    pub output: Option<Value>,
    pub is_early: bool,
}

impl Events {
    pub fn read(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        let name = log.name();
        let at = log.time().unwrap_or(out.arrived);
        let Some((trace, span)) = log.trace().zip(log.span()) else {
            // Such an event is whole without a span, so it can stand for one.
            let (trace, key) = (log.key().as_role(Role::Trace), log.key());
            match &*name {
                DETAILS_EVENT => details(scope, log, trace, key, out),
                EVALUATION_EVENT => plain::add(
                    scope,
                    trace,
                    evaluation(key, &log.attributes, at, out).under(trace),
                    out,
                ),
                _ => return false,
            }
            return true;
        };
        if name == DETAILS_EVENT {
            details(scope, log, trace, span, out);
        } else if name == EVALUATION_EVENT {
            plain::add(
                scope,
                trace,
                evaluation(log.key(), &log.attributes, at, out).under(span).under(trace),
                out,
            );
        } else if let Some(message) = message(&name, log.body().map(|body| parsed(body.to_json())))
        {
            // The ADK's events say nothing without content, not even who spoke. Its spans have the
            // rest.
            if !(scope.name == super::adk::SCOPE && is_marker(&message["content"])) {
                self.add(scope, log, (trace, span), &message, out);
            }
        } else {
            return false;
        }
        true
    }

    /// Emits the span's scores, and the input of a request that failed and so will have no reply.
    pub fn span_ended(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) {
        for (position, event) in
            span.events.iter().enumerate().filter(|(_, event)| event.name == EVALUATION_EVENT)
        {
            let key = span.key().as_role(Role::Record).and(position.to_le_bytes());
            let at = time(event.time_unix_nano).unwrap_or(out.arrived);
            let score =
                evaluation(key, &event.attributes, at, out).under(span.key()).under(span.trace());
            plain::add(scope, span.trace(), score, out);
        }
        if let Some(history) = span.has_failed().then(|| self.take(span.key())).flatten() {
            let request = Fact::new(Kind::Request, &PER_MESSAGE, span.key());
            finish(scope, span.trace(), request, history, &[], out);
        }
    }

    fn add(
        &mut self,
        scope: &Scope,
        log: &LogRecord,
        (trace, span): (Key, Key),
        message: &Value,
        out: &mut Sink<'_>,
    ) {
        let request = Fact::new(Kind::Request, &PER_MESSAGE, span)
            .with_id(hex::encode(&log.span_id))
            .under(trace);
        let mut history = self.take(span).unwrap_or_default();
        step::open_trace(scope, trace, None, out);
        if log.name() == CHOICE_EVENT {
            let request = request.until(log.time()).ended(Outcome::Completed).end_estimated();
            return finish(
                scope,
                trace,
                request,
                history,
                &messages::read(message, Speaker::Assistant),
                out,
            );
        }
        // These are sent as the request starts, and are the only sign of one in flight.
        if history.is_empty() {
            out.mention(trace, request.starting(log.time()).start_estimated());
        }
        let (at, key) = (log.time(), log.key());
        if !history.range((at, 0)..=(at, usize::MAX)).any(|(_, (known, _))| *known == key) {
            history.insert((at, history.len()), (key, messages::read(message, Speaker::User)));
        }
        self.in_flight.truncate(MOST_IN_FLIGHT);
        self.in_flight.push_front((span, history));
    }

    fn take(&mut self, span: Key) -> Option<History> {
        let position = self.in_flight.iter().position(|(known, _)| *known == span)?;
        self.in_flight.remove(position).map(|(_, history)| history)
    }
}

fn finish(
    scope: &Scope,
    trace: Key,
    request: Fact,
    history: History,
    output: &[Message],
    out: &mut Sink<'_>,
) {
    let start = history.keys().next().and_then(|(at, _)| *at);
    let input: Vec<Message> = history.into_values().flat_map(|(_, messages)| messages).collect();
    let hidden = Hidden::both(&semconv::NOT_LOGGED);
    let exchange = Exchange {
        input: &input,
        output,
        trace,
        process: scope.process,
        hidden,
        start,
        end: request.end(),
    };
    let request = exchange.of_request(request.key().as_role(Role::Request), request, out);
    out.fact(trace, request);
}

fn details(scope: &Scope, log: &LogRecord, trace: Key, span: Key, out: &mut Sink<'_>) {
    let attributes = &log.attributes[..];
    let Said { system, input, output, .. } = whole_exchange(attributes);
    let read = |value: Option<Value>, speaker| {
        value.map(|value| messages::read(&value, speaker)).unwrap_or_default()
    };
    let input = [read(system, Speaker::System), read(input, Speaker::User)].concat();
    let output = read(output, Speaker::Assistant);
    let at = log.time().unwrap_or(out.arrived);
    let outcome = if attributes.has("error.type") { Outcome::Failed } else { Outcome::Completed };
    let request =
        Fact::new(Kind::Request, &DETAILS, span).with_id(hex::encode(&log.span_id)).under(trace);
    let mut request = request
        .named(step::model(attributes).unwrap_or_default())
        .used(usage::from_attributes(attributes));
    request = request.until(at).ended(outcome).end_estimated();
    if !(input.is_empty() && output.is_empty()) {
        let (process, hidden) = (scope.process, semconv::hidden(scope, attributes));
        let exchange = Exchange {
            input: &input,
            output: &output,
            trace,
            process,
            hidden,
            start: Some(at),
            end: Some(at),
        };
        request = exchange.of_request(span.as_role(Role::Request), request, out);
    }
    step::open_trace(scope, trace, log.span().is_none().then_some(at), out);
    out.fact(trace, request);
}

fn whole_exchange(attributes: &[KeyValue]) -> Said {
    let [system, input, output] =
        ["gen_ai.system_instructions", "gen_ai.input.messages", "gen_ai.output.messages"]
            .map(|key| content(attributes, &[key]));
    Said { system, input, output, is_early: false }
}

pub fn on_span(span: &Span) -> Said {
    let mut said = Said::default();
    let (mut input, mut output) = (Vec::new(), Vec::new());
    for event in &span.events {
        let (name, attributes) = (String::from_utf8_lossy(&event.name), &event.attributes[..]);
        match &*name {
            DETAILS_EVENT => {
                let Said { system, input, output, .. } = whole_exchange(attributes);
                (said.system, said.input, said.output) =
                    (said.system.or(system), said.input.or(input), output.or(said.output));
            }
            "gen_ai.content.prompt" => said.input = content(attributes, &["gen_ai.prompt"]),
            "gen_ai.content.completion" => {
                said.output = content(attributes, &["gen_ai.completion"])
            }
            _ => {
                let body = content(attributes, &["gen_ai.event.content"])
                    .unwrap_or_else(|| attributes_to_json(attributes));
                let list = if name == CHOICE_EVENT { &mut output } else { &mut input };
                list.extend(message(&name, Some(body)));
            }
        }
    }
    said.is_early = !(input.is_empty() && output.is_empty());
    // On a tool's span the same events carry its arguments and its result.
    let is_tool = span.attributes.is("gen_ai.operation.name", "execute_tool");
    let whole = |list: Vec<Value>| match list.last() {
        Some(last) if is_tool => last.get("content").cloned().map(parsed),
        last => last.is_some().then(|| list.into()),
    };
    Said { input: said.input.or(whole(input)), output: said.output.or(whole(output)), ..said }
}

/// The message in a per-message event, with the role that the event's name gives it.
fn message(event: &str, body: Option<Value>) -> Option<Value> {
    let role = match event {
        CHOICE_EVENT => "assistant",
        _ => event.strip_prefix("gen_ai.")?.strip_suffix(".message")?,
    };
    let body = body.unwrap_or_else(|| json!({}));
    let mut message = match member(&body, &["message"]).unwrap_or(&body) {
        inner if parsed(inner.clone()).is_object() => parsed(inner.clone()),
        content => json!({"content": content}),
    };
    message["role"] = role.into();
    Some(message)
}

fn evaluation(key: Key, attributes: &[KeyValue], at: Time, out: &mut Sink<'_>) -> Fact {
    let [name, value, label] = ["name", "score.value", "score.label"]
        .map(|key| attributes.text(&format!("gen_ai.evaluation.{key}")));
    let explanation =
        attributes.str("gen_ai.evaluation.explanation").map(|text| out.text(Field::Output, &text));
    let outcome = if attributes.has("error.type") { Outcome::Failed } else { Outcome::Completed };
    let title = format!("evaluation {name}: {}", format!("{value} {label}").trim());
    Fact::new(Kind::Other, &EVALUATION, key)
        .named(title)
        .starting(at)
        .until(at)
        .ended(outcome)
        .with(explanation)
}
