//! What ties a trace to others when no session id does: a history, a response's id, or a request
//! that both report.

use std::time::Duration;

use spanwatch_model::{Fact, Handover, Key, Observation, Role, Time, Tokens, Twin};

use super::calls::ReplyIds;
use super::exchange::{Exchange, last_reply, parts_of, shown_prompt};
use super::messages::Message;
use super::parts::Part;
use crate::api::Sink;
use crate::wire::otlp::{Scope, Span};

/// Two instrumentations of one request start their spans within this time of each other.
const TWIN_WINDOW: Duration = Duration::from_secs(2);
/// A conversation of this many bytes is told from others in all of its service's processes. A
/// shorter one, such as a greeting, only within its own.
const DISTINCTIVE: usize = 80;

/// The ids by which a server that keeps the history knows a request's place in it.
#[derive(Default)]
pub struct ResponseIds {
    pub own: String,
    pub previous: Option<String>,
}

/// A trace continues the one whose last reply its history ends with.
pub fn by_history(exchange: &Exchange<'_>, out: &mut Sink<'_>) {
    let Exchange { input, output, .. } = *exchange;
    let reply = last_reply(input);
    if let Some(mark) = history_mark(exchange, &input[..reply.start], &input[reply]) {
        take_up(exchange, mark, out);
    }
    if let Some(mark) = history_mark(exchange, input, output) {
        leave(exchange, mark, out);
    }
}

/// A key for a conversation up to a reply. It is made only of what every framework sends back
/// unchanged: the user's words, and the reply's calls or else its text.
fn history_mark(exchange: &Exchange<'_>, history: &[Message], reply: &[Message]) -> Option<Key> {
    let mut said = String::new();
    for part in parts_of(reply) {
        if let Part::Call { id, name, .. } = part {
            if exchange.reply_ids == ReplyIds::Sound {
                said += id;
            }
            said += name;
        }
    }
    if said.is_empty() {
        said = reply.iter().filter_map(Message::shown_text).collect();
    }
    if said.trim().is_empty() {
        return None;
    }
    let mut texts: Vec<String> = history.iter().filter_map(shown_prompt).collect();
    texts.push(said);
    let size: usize = texts.iter().map(|text| text.trim().len()).sum();
    let mut mark = if size < DISTINCTIVE { exchange.scope.process } else { exchange.scope.service };
    for text in &texts {
        mark = mark.and(text.trim());
    }
    Some(mark)
}

/// A request to the Responses API can hold only what is new. It names the response before it, and
/// where an instrumentation leaves that out, its results name that response's calls.
pub fn by_response(exchange: &Exchange<'_>, ids: &ResponseIds, out: &mut Sink<'_>) {
    let mark = |id: &str| exchange.scope.service.and("response").and(id);
    let is_never_named = ["chatcmpl-", "msg_"].iter().any(|start| ids.own.starts_with(start));
    if !ids.own.is_empty() && !is_never_named {
        leave(exchange, mark(&ids.own), out);
        for part in parts_of(exchange.output) {
            if let Part::Call { id, .. } = part
                && !id.is_empty()
            {
                leave(exchange, mark(id), out);
            }
        }
    }
    if let Some(previous) = &ids.previous {
        take_up(exchange, mark(previous), out);
    } else if last_reply(exchange.input).is_empty() {
        for part in parts_of(exchange.input) {
            if let Part::Result { id, .. } = part {
                take_up(exchange, mark(id), out);
            }
        }
    }
}

fn leave(exchange: &Exchange<'_>, mark: Key, out: &mut Sink<'_>) {
    if let Some(from) = exchange.start {
        let handover = Handover::Leaves { mark, from, until: Time::MAX };
        out.observe(exchange.trace, Observation::Handover(handover));
    }
}

fn take_up(exchange: &Exchange<'_>, mark: Key, out: &mut Sink<'_>) {
    if let Some(at) = exchange.start {
        out.observe(exchange.trace, Observation::Handover(Handover::TakesUp { mark, at }));
    }
}

/// A second instrumentation can report a request in a trace of its own. The model's `merge_twins`
/// makes one of the two, but only if they are in one session and are linked. So both are reported
/// as twins, and get a likeness that is made of their time and their tokens, or else their response.
pub fn to_twin(
    request: Fact,
    response_id: &str,
    scope: &Scope,
    span: &Span,
    out: &mut Sink<'_>,
) -> Fact {
    let Some((start, end)) = span.start().zip(span.end()) else { return request };
    let tokens = request.usage().map_or(Tokens::default(), |usage| usage.tokens);
    let mark = match tokens.prompt().zip(tokens.output) {
        Some((prompt, output)) => scope.process.and(prompt.to_le_bytes()).and(output.to_le_bytes()),
        None if response_id.is_empty() => return request,
        None => scope.process.and(response_id),
    };
    let library = Key::new(Role::Record, &scope.name);
    out.observe(span.trace(), Observation::Twin(Twin { mark, library, start, end }));

    let period = |at: Time| {
        let number = at.millis() / TWIN_WINDOW.as_millis() as i64;
        mark.as_role(Role::Likeness).and(number.to_le_bytes())
    };
    let request = request.under(period(start));
    if span.parent().is_some() {
        return request;
    }
    // The other span may have begun first, in the period before.
    request.under(period(start - TWIN_WINDOW))
}
