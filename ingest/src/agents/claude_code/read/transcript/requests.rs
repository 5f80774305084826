//! A transcript's requests. Newer versions write a line as each begins, which its reply names.

use std::borrow::Cow;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{Fact, Field, Hint, Key, Kind, Outcome, Purpose, Role, Time};

use super::additions::Shapes;
use super::line::{DIALECT, Line};
use crate::agents::claude_code::read::message::Context;
use crate::agents::claude_code::read::nodes::{for_purpose, key_of};
use crate::api::Sink;
use crate::wire::json::Raw;

const MOST_UNANSWERED: usize = 64;

#[derive(Default)]
pub struct Requests {
    pub shapes: Shapes,
    /// The conversation's request that has begun and has no reply yet.
    in_flight: Option<Key>,
    /// The one before it, which failed unless its reply is only written late.
    overtaken: Option<Overtaken>,
    /// By turn or subagent, when its next request could begin.
    ready: FxHashMap<Option<Key>, Time>,
    /// The latest requests, side calls too, that no reply has named yet.
    unanswered: Vec<Key>,
    /// The latest reply, unless it said why it stopped.
    streaming: Option<Key>,
}

struct Overtaken {
    request: Key,
    /// When the next one began.
    at: Option<Time>,
}

impl Requests {
    pub fn begin_turn(&mut self, session: Key, out: &mut Sink<'_>) {
        self.fail_overtaken(session, out);
        self.in_flight = None;
        self.streaming = None;
        self.ready.clear();
    }

    /// Takes note of a line that the next request cannot have begun before.
    pub fn ready_by(&mut self, context: Context) {
        let Some(at) = context.at else { return };
        let ready = self.ready.entry(context.parent).or_insert(at);
        *ready = at.max(*ready);
    }

    /// When a request began that has no line for that, and wrote this line.
    fn likely_start(&self, context: Context) -> Option<Time> {
        self.ready.get(&context.parent).copied().or(context.at).min(context.at)
    }

    pub fn in_flight(&self) -> Option<Key> {
        self.in_flight
    }

    pub fn began(&mut self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) {
        let Some(key) = key_of(Role::Request, line.id) else { return };
        let request = Fact::new(Kind::Request, &DIALECT, key)
            .named(line.params.get("model").text())
            .with(out.json_headed(Field::Parameters, line.params, ""))
            .under(context.parent)
            .starting(context.at)
            .hint(Hint::MaybePlaceholder)
            .timed(context.precision);
        let mut request = for_purpose(request, &line.query_source.text());
        self.unanswered.insert(0, key);
        self.unanswered.truncate(MOST_UNANSWERED);
        if request.purpose() == Purpose::Conversation {
            if let Some(request) = self.in_flight.filter(|&earlier| earlier != key) {
                self.fail_overtaken(context.session, out);
                self.overtaken = Some(Overtaken { request, at: context.at });
            }
            request = request.with(self.shapes.changed_by(line));
            self.in_flight = Some(key);
            self.streaming = None;
        }
        out.fact(context.session, request);
    }

    /// Joins a line of a reply to the request's start.
    pub fn replied(
        &mut self,
        mut request: Fact,
        line: &Line<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        self.streaming = if line.message.stop_reason.exists() { None } else { Some(request.key()) };
        let start = key_of(Role::Request, line.request_ref);
        self.overtaken.take_if(|overtaken| Some(overtaken.request) == start);
        if start.is_none() || start == self.in_flight {
            self.fail_overtaken(context.session, out);
            self.in_flight = None;
        }
        // A start belongs to the first reply that names it. A second message is a second request,
        // whatever it names.
        if let Some(position) = self.unanswered.iter().position(|&key| Some(key) == start) {
            request = request.also(self.unanswered.remove(position));
        }
        let made_in = line.request_session_id.str();
        if made_in.is_some() && made_in != line.session_id.str() {
            request = request.hint(Hint::Copied);
        }
        if line.message.id.exists() {
            request = request.hint(Hint::GlobalId);
        }
        request = request.also(key_of(Role::Request, line.request_id));
        if !line.message.stop_reason.exists() {
            request = request.hint(Hint::MaybePlaceholder);
        }
        out.fact(context.session, request.starting(self.likely_start(context)).start_estimated());
        self.ready_by(context);
    }

    /// An attempt that will be made again.
    pub fn failed(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        let failed = self.failed_attempt(key, &api_error_text(line.error), context, out);
        out.fact(context.session, failed);
        let pause = Duration::from_millis(line.retry_in_ms.u64().unwrap_or(0));
        self.ready_by(Context { at: context.at.map(|at| at + pause), ..context });
    }

    /// The last attempt, whose error is written as a reply.
    pub fn gave_up(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        let failed = self
            .failed_attempt(key, &line.message.first_text(), context, out)
            .also(key_of(Role::Request, line.request_id))
            .with_id(line.request_id.text());
        out.fact(context.session, failed.hint(Hint::GaveUp));
        self.fail_overtaken(context.session, out);
        self.ready_by(context);
    }

    pub fn interrupted(&mut self, notice: &str, context: Context, out: &mut Sink<'_>) {
        self.fail_overtaken(context.session, out);
        if notice.contains("for tool use") {
            // The reply was whole by then.
            self.streaming = None;
        }
        if let Some(key) = self.in_flight.take().or(self.streaming.take()) {
            let request = Fact::new(Kind::Request, &DIALECT, key)
                .until(context.at)
                .ended(Outcome::Unfinished)
                .hint(Hint::MaybePlaceholder)
                .timed(context.precision);
            out.mention(context.session, request);
        }
    }

    /// A retry does not always get an error line.
    fn fail_overtaken(&mut self, session: Key, out: &mut Sink<'_>) {
        if let Some(Overtaken { request, at }) = self.overtaken.take() {
            let failed = Fact::new(Kind::Request, &DIALECT, request).ended(Outcome::Failed);
            out.mention(session, failed.until(at).end_estimated());
        }
    }

    fn failed_attempt(
        &mut self,
        line: Key,
        error: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Fact {
        // An error can be written after the start of the attempt that follows it.
        let overtaken = self.overtaken.take_if(|overtaken| context.at < overtaken.at);
        let attempt =
            overtaken.map(|overtaken| overtaken.request).or_else(|| self.in_flight.take());
        Fact::new(Kind::Request, &DIALECT, line.as_role(Role::Request))
            .also(attempt)
            .under(context.parent)
            .starting(self.likely_start(context))
            .start_estimated()
            .until(context.at)
            .ended(Outcome::Failed)
            .with([out.text(Field::Error, error)])
    }
}

/// The message of an API error. The rest of it holds the response's headers, cookies included.
fn api_error_text(error: Raw<'_>) -> String {
    if let Some(text) = error.get("formatted").or(error.get("message")).or(error).str() {
        return text.into_owned();
    }
    let body = error.get("error");
    let cause = error.get("cause");
    let message = body
        .get("error")
        .get("message")
        .or(body.get("message"))
        .or(cause.get("message"))
        .or(cause.get("code"));
    let status = error.get("status").u64().map(|status| status.to_string());
    let parts: Vec<String> = status.into_iter().chain(message.str().map(Cow::into_owned)).collect();
    if !parts.is_empty() {
        return parts.join(" ");
    }
    let mut rest: serde_json::Map<String, serde_json::Value> =
        error.json().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    rest.remove("headers");
    serde_json::Value::Object(rest).to_string()
}
