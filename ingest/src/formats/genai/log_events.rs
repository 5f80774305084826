//! Requests that are reported in log records: a record for each message, or one for the whole
//! exchange.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde_json::Value;
use spanwatch_model::{Channel, Dialect, Fact, Key, Kind, Outcome, Role, Time};

use super::calls::ReplyIds;
use super::conventions::adk;
use super::dialect::dialect;
use super::events::{self, CHOICE_EVENT, DETAILS_EVENT};
use super::exchange::Exchange;
use super::messages::{self, Message, Speaker};
use super::trace::open_trace;
use super::values::{is_marker, parsed};
use super::{step, switches, usage};
use crate::api::Sink;
use crate::wire::otlp::{Attributes, LogRecord, Scope, Span};

static PER_MESSAGE: Dialect = dialect("GenAI message events up to 1.36", Channel::Logs);
static DETAILS: Dialect = dialect("GenAI details event 1.37+", Channel::Logs);

/// The messages of this many unanswered requests are kept.
const MOST_IN_FLIGHT: usize = 256;
/// A request that has had no reply for this long will get none.
const LONGEST_REQUEST: Duration = Duration::from_secs(10 * 60);

/// The only state among the conventions: a history comes a record at a time, and only its end says
/// what is new.
#[derive(Default)]
pub struct LogEvents {
    /// By the request's span, the latest first.
    in_flight: VecDeque<(Key, History)>,
    /// When the last of their messages came.
    last_message: Option<Time>,
}

/// A request's input so far, by the time of each record and then by its arrival.
#[derive(Default)]
struct History(BTreeMap<(Option<Time>, usize), Logged>);

struct Logged {
    record: Key,
    messages: Vec<Message>,
}

impl LogEvents {
    /// Returns whether the record is one of these events.
    pub fn read(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        let name = log.name();
        let in_span = log.trace().zip(log.span());
        if name == DETAILS_EVENT {
            // It is whole without a span, so it can stand for one.
            let (trace, span) =
                in_span.unwrap_or_else(|| (log.key().as_role(Role::Trace), log.key()));
            details(scope, log, trace, span, out);
            return true;
        }
        let Some((trace, span)) = in_span else { return false };
        let body = log.body().map(|body| parsed(body.to_json()));
        let Some(message) = events::message(&name, body) else { return false };
        // The ADK's events say nothing without content, not even who spoke. Its spans have the
        // rest.
        if !(scope.name == adk::SCOPE && is_marker(&message["content"])) {
            self.add(scope, log, trace, span, &message, out);
        }
        true
    }

    pub fn awaits_a_reply(&self, now: Time) -> bool {
        !self.in_flight.is_empty()
            && self.last_message.is_some_and(|last| now.since(last) < LONGEST_REQUEST)
    }

    /// Emits the input of a request that failed, and so will have no reply.
    pub fn span_ended(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) {
        if span.has_failed()
            && let Some(history) = self.take(span.key())
        {
            let request = Fact::new(Kind::Request, &PER_MESSAGE, span.key());
            finish(scope, span.trace(), request, history, &[], out);
        }
    }

    fn add(
        &mut self,
        scope: &Scope,
        log: &LogRecord,
        trace: Key,
        span: Key,
        message: &Value,
        out: &mut Sink<'_>,
    ) {
        let request = Fact::new(Kind::Request, &PER_MESSAGE, span)
            .with_id(hex::encode(&log.span_id))
            .under(trace);
        let mut history = self.take(span).unwrap_or_default();
        open_trace(scope, trace, None, out);
        if log.name() == CHOICE_EVENT {
            let request = request.until(log.time()).ended(Outcome::Completed).end_estimated();
            let reply = messages::read(message, Speaker::Assistant);
            finish(scope, trace, request, history, &reply, out);
            return;
        }
        // These are sent as the request starts, and are the only sign of one in flight.
        if history.0.is_empty() {
            out.mention(trace, request.starting(log.time()).start_estimated());
        }
        history.add(log, message);
        self.in_flight.truncate(MOST_IN_FLIGHT);
        self.in_flight.push_front((span, history));
        self.last_message = Some(out.arrived);
    }

    fn take(&mut self, span: Key) -> Option<History> {
        let position = self.in_flight.iter().position(|(known, _)| *known == span)?;
        self.in_flight.remove(position).map(|(_, history)| history)
    }
}

impl History {
    /// A record that is delivered twice is kept once.
    fn add(&mut self, log: &LogRecord, message: &Value) {
        let at = log.time();
        let record = log.key();
        let mut at_same_time = self.0.range((at, 0)..=(at, usize::MAX));
        if !at_same_time.any(|(_, known)| known.record == record) {
            let messages = messages::read(message, Speaker::User);
            self.0.insert((at, self.0.len()), Logged { record, messages });
        }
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
    let start = history.0.keys().next().and_then(|(at, _)| *at);
    let input: Vec<Message> = history.0.into_values().flat_map(|logged| logged.messages).collect();
    let exchange = Exchange {
        input: &input,
        output,
        trace,
        scope,
        reply_ids: ReplyIds::Sound,
        hidden: switches::of(scope, &[]),
        start,
        end: request.end(),
    };
    let request = exchange.of_request(request.key().as_role(Role::Request), request, out);
    out.fact(trace, request);
}

fn details(scope: &Scope, log: &LogRecord, trace: Key, span: Key, out: &mut Sink<'_>) {
    let attributes = &log.attributes[..];
    let found = events::in_details(attributes);
    let read = |value: Option<Value>, speaker| {
        value.map(|value| messages::read(&value, speaker)).unwrap_or_default()
    };
    let mut input = read(found.system, Speaker::System);
    input.extend(read(found.input, Speaker::User));
    let output = read(found.output, Speaker::Assistant);

    let at = log.time().unwrap_or(out.arrived);
    let mut request = Fact::new(Kind::Request, &DETAILS, span)
        .with_id(hex::encode(&log.span_id))
        .under(trace)
        .named(step::model(attributes).unwrap_or_default())
        .used(usage::from_attributes(attributes))
        .until(at)
        .end_estimated()
        .ended(if attributes.has("error.type") { Outcome::Failed } else { Outcome::Completed });
    if !(input.is_empty() && output.is_empty()) {
        let exchange = Exchange {
            input: &input,
            output: &output,
            trace,
            scope,
            reply_ids: ReplyIds::Sound,
            hidden: switches::of(scope, attributes),
            start: Some(at),
            end: Some(at),
        };
        request = exchange.of_request(span.as_role(Role::Request), request, out);
    }
    open_trace(scope, trace, log.span().is_none().then_some(at), out);
    out.fact(trace, request);
}
