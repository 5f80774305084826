//! Requests, and their tokens. A request is open from `assistant.turn_start` to its message.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{
    Channel, Content, Fact, Field, Hint, Key, Kind, Note, Outcome, Purpose, Report, Role, Time,
    Tokens, Usage,
};

use super::event::Event;
use crate::agents::copilot_cli::read::{keys, remedies};
use crate::api::Sink;
use crate::wire::json::{Object, Raw};

#[derive(Default)]
pub struct Requests {
    /// The latest of the main agent, and of each subagent.
    latest: FxHashMap<Option<Key>, Request>,
    /// Some servers use a response's id again. Only the first request goes by it.
    response_ids: FxHashSet<Key>,
    counts: Counts,
}

/// Where the file has its token counts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Counts {
    /// As in 1.0.60: each message has its output, and the rest comes when the process exits.
    #[default]
    AtShutdown,
    PerRequest,
}

struct Request {
    key: Key,
    is_open: bool,
    has_usage: bool,
    /// The latest attempt that failed. Only the stream has those.
    last_failure: Option<Key>,
}

impl Requests {
    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn begin(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let id = event.line.id.text();
        let key = event.key.as_role(Role::Request);
        // Attempts that fail may come first.
        let mut request =
            event.node(Kind::Request, key).with_id(&id).starting(event.at).start_estimated();
        // A fork copies the events with their ids.
        if event.dialect.channel == Channel::Transcript && !id.is_empty() {
            request = request.also(Key::new(Role::Request, &*id)).hint(Hint::GlobalId);
        }
        out.fact(event.session, request);
        self.latest.insert(event.agent, Request::new(key));
    }

    pub fn usage(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        self.counts = Counts::PerRequest;
        let record = event.get("usage").object();
        let own_key = event.key.as_role(Role::Request);
        let request = match &*record.get("interactionType").text() {
            // The compaction's own event has its tokens.
            "conversation-compaction" => return,
            kind @ ("conversation-background" | "conversation-sampling") => event
                .node(Kind::Request, own_key)
                .made_for(Purpose::Side)
                .note(Note::Purpose, kind.strip_prefix("conversation-")),
            _ => match self.latest.get_mut(&event.agent) {
                Some(request) if !request.has_usage => {
                    request.has_usage = true;
                    event.node(Kind::Request, request.key)
                }
                _ => event.node(Kind::Request, own_key),
            },
        };
        let request = self.identified(request, record.get("apiCallId"));
        let request = finished(request, &record, event.at).hint(asks_for_tools(&record));
        out.fact(event.session, request);
    }

    /// Copilot reads the output of a command that has ended by a message that it writes itself.
    pub fn expect_own_message(&mut self, event: &Event<'_>) {
        if self.latest.get(&event.agent).is_some_and(|request| !request.is_open) {
            self.latest.remove(&event.agent);
        }
    }

    pub fn is_own_message(&self, event: &Event<'_>) -> bool {
        !self.latest.contains_key(&event.agent)
            && !event.get("model").exists()
            && !event.get("interactionId").exists()
            && !event.get("toolRequests").items().is_empty()
    }

    /// Returns the request's key. One reply can come as several messages.
    pub fn reply(&mut self, event: &Event<'_>, out: &mut Sink<'_>) -> Key {
        let state = self.latest.entry(event.agent);
        let state = state.or_insert_with(|| Request::new(event.key.as_role(Role::Request)));
        state.is_open = false;
        let key = state.key;

        let mut request = event
            .node(Kind::Request, key)
            .named(event.get("model").text())
            .until(event.at)
            .ended(Outcome::Completed);
        if !state.has_usage {
            let remedy = match event.dialect.channel {
                Channel::Stream => &remedies::NO_TOKENS_IN_STREAM,
                _ => &remedies::ONLY_OUTPUT_TOKENS,
            };
            let tokens = Tokens { output: event.get("outputTokens").u64(), ..Tokens::default() };
            request =
                request.used(Usage::from(tokens)).with([Content::withheld(Field::Usage, remedy)]);
        }
        let slot = event.get("chunkIndex").u64().unwrap_or(0) as u32;
        // An empty reply is kept, since it shows that the spans withhold nothing.
        for (field, member) in [(Field::Thinking, "reasoningText"), (Field::Reply, "content")] {
            if field == Field::Reply || !event.get(member).is("") {
                let text = out.json(field, event.get(member));
                request = request.with(text.map(|text| text.in_slot(slot).at(Some(event.at))));
            }
        }
        out.fact(event.session, self.identified(request, event.get("apiCallId")));
        key
    }

    /// The stream has this in place of a usage record.
    pub fn attempt_finished(&self, event: &Event<'_>, out: &mut Sink<'_>) {
        if event.get("outcome").is("success")
            && let Some(request) = self.latest.get(&event.agent)
        {
            let start = began(event.at, event.get("dispatchDurationMs"));
            out.mention(event.session, event.fact(Kind::Request, request.key).starting(start));
        }
    }

    pub fn attempt_failed(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let key = event.key.as_role(Role::Request);
        if let Some(request) = self.latest.get_mut(&event.agent) {
            request.last_failure = Some(key);
        }
        let attempt = event
            .node(Kind::Request, key)
            .named(event.get("model").text())
            .starting(began(event.at, event.get("durationMs")));
        let attempt = failed(attempt, event.get("errorMessage"), event, out);
        out.fact(event.session, attempt);
    }

    /// The last attempt has failed, and there will be no other.
    pub fn fail(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let Some(request) = self.close(event) else { return };
        let attempt = event.node(Kind::Request, request.key).also(request.last_failure);
        let attempt = failed(attempt, event.get("message"), event, out);
        out.fact(event.session, attempt);
    }

    pub fn interrupt(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        // One that has been counted had got its reply.
        if let Some(request) = self.close(event).filter(|request| !request.has_usage) {
            let request = event.fact(Kind::Request, request.key).until(event.at);
            out.mention(event.session, request.ended(Outcome::Unfinished));
        }
    }

    /// The totals of one process. Versions that count each request sum over resumes instead, and
    /// their totals add nothing.
    pub fn report_totals(&self, event: &Event<'_>, out: &mut Sink<'_>) {
        if self.counts == Counts::PerRequest || event.get("accountingSnapshot").exists() {
            return;
        }
        for (model, metrics) in &event.get("modelMetrics").object().0 {
            let report = Report {
                key: event.key.and(model.as_bytes()),
                channel: event.dialect.channel,
                at: Some(event.at),
                usage: tokens(&metrics.get("usage").object()).into(),
                llm_requests: metrics.get("requests").get("count").u64(),
            };
            out.report(event.session, report);
        }
    }

    fn close(&mut self, event: &Event<'_>) -> Option<Request> {
        self.latest.remove(&event.agent).filter(|request| request.is_open)
    }

    fn identified(&mut self, request: Fact, response_id: Raw<'_>) -> Fact {
        let Some(id) = response_id.str() else { return request };
        let key = keys::response(&id);
        let request = request.note("response id", Some(id));
        if self.response_ids.insert(key) { request.also(key) } else { request }
    }
}

impl Request {
    fn new(key: Key) -> Request {
        Request { key, is_open: true, has_usage: false, last_failure: None }
    }
}

/// A request that ended `at`, with what a usage record says of it.
pub fn finished(request: Fact, record: &Object<'_>, at: Time) -> Fact {
    let small = |member| record.get(member).u64().and_then(|number| number.try_into().ok());
    // Its `cost` is a multiplier for GitHub's billing, and no price.
    let usage = Usage {
        context_window: small("maxPromptTokens"),
        first_token_ms: small("timeToFirstTokenMs"),
        ..tokens(record).into()
    };
    request
        .named(record.get("model").text())
        .starting(began(at, record.get("duration")))
        .until(at)
        .ended(Outcome::Completed)
        .used(usage)
        .note(Note::StopReason, record.get("finishReason").str())
}

pub fn tokens(usage: &Object<'_>) -> Tokens {
    let count = |member| usage.get(member).u64();
    Tokens::from_inclusive(
        count("inputTokens"),
        count("outputTokens"),
        count("cacheReadTokens"),
        count("cacheWriteTokens"),
    )
}

/// The record comes before the message with the calls, and the turn must not seem over meanwhile.
fn asks_for_tools(record: &Object<'_>) -> Option<Hint> {
    (record.get("numToolCalls").u64()? > 0).then_some(Hint::AsksForTools)
}

fn failed(attempt: Fact, error: Raw<'_>, event: &Event<'_>, out: &mut Sink<'_>) -> Fact {
    attempt
        .until(event.at)
        .ended(Outcome::Failed)
        .with(out.json(Field::Error, error))
        .note("HTTP status", event.get("statusCode").json())
}

fn began(end: Time, millis: Raw<'_>) -> Option<Time> {
    Some(end - Duration::from_millis(millis.u64()?))
}
