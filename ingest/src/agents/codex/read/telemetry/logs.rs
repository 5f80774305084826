//! Codex's log events. They name a thread and a call, but no turn or request. Some turns, such as
//! `/compact`, log no prompt either, so the model places what they describe by time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwatch_model::{
    About, Author, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Outcome, Role,
    Switch, Time, Tokens, ToolClass, Usage,
};

use super::threads::{NestedCalls, Thread, ThreadId, ThreadKind, Threads};
use super::titles::Titles;
use crate::agents::codex::read::jobs::{Jobs, Verdict};
use crate::agents::codex::read::nodes::{
    SCRIPT, call, is_nested, question, remember, session_key, wait,
};
use crate::agents::codex::read::output::Output;
use crate::agents::codex::read::{prompt, switches};
use crate::api::{Latest, Sink};
use crate::wire::json::Raw;
use crate::wire::otlp::{Attributes, KeyValue, LogRecord, Scope};

static DIALECT: Dialect = Dialect {
    name: "Codex log events",
    channel: Channel::Logs,
    counts: Counted::all(),
    expects: &[(Channel::Spans, Field::Spans, &switches::SPANS_OFF)],
};

/// A waiting prompt is logged within this time of the output that it goes with.
const HANDED_OVER: Duration = Duration::from_millis(250);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Logs {
    progress: Latest<Progress>,
    nested: NestedCalls,
    titles: Titles,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    /// The trace of its latest prompt, if tracing is on.
    trace: Option<Key>,
    last_result: Option<Time>,
    /// The request whose reply is streaming.
    open: Option<Key>,
    last: Option<Key>,
    /// Requests whose replies count as withheld until one is logged.
    withheld_replies: Vec<Key>,
    logs_replies: bool,
    jobs: Jobs,
}

struct Event<'a> {
    attributes: &'a [KeyValue],
    key: Key,
    at: Time,
    trace: Option<Key>,
    thread: Thread,
}

impl Logs {
    /// Returns whether the event was of any use.
    pub fn read(
        &mut self,
        name: &str,
        scope: &Scope,
        log: &LogRecord,
        threads: &mut Threads,
        out: &mut Sink<'_>,
    ) -> bool {
        let attributes = &log.attributes[..];
        let is_stream_event = matches!(name, "sse_event" | "websocket_event");
        if is_stream_event
            && !attributes.has("input_token_count")
            && !attributes.has("error.message")
        {
            return false;
        }
        let at = log.time().unwrap_or(out.arrived);
        if name == "agent_communication" && attributes.is("kind", "spawn") {
            let (parent, child) =
                (attributes.text("sender_thread_id"), attributes.text("receiver_thread_id"));
            let parent = threads.active(&ThreadId::new(&parent), scope, out);
            spawned(&child, parent, None, at, threads, out);
            return true;
        }
        let Some(id) = attributes.str("conversation.id") else { return false };
        let read = match name {
            "conversation_starts" => {
                self.progress.remove(session_key(&id));
                self.titles.started(session_key(&id), scope, attributes, at);
                // It is there only if the user has set one.
                if let Some(size) = attributes.u64("context_window") {
                    let context_window = size.try_into().ok();
                    out.about(session_key(&id), About { context_window, ..About::default() });
                }
                return true;
            }
            "user_prompt" => {
                self.titles.prompted(session_key(&id), scope, attributes, at, threads, out);
                Logs::prompt
            }
            "api_request" | "websocket_request" => Logs::request_sent,
            "sse_event" | "websocket_event" => Logs::reply_ended,
            "agent_response" => Logs::reply,
            "tool_decision" => Logs::decision,
            "tool_result" => Logs::result,
            // Codex also logs its own timings and probes.
            _ => return false,
        };
        let thread = threads.active(&ThreadId::new(&id), scope, out);
        read(self, &Event { attributes, key: log.key(), at, trace: log.trace(), thread }, out);
        // Older versions name a subagent only in the output of the call that started it.
        if name == "tool_result"
            && out.tools().class(&attributes.text("tool_name")) == Some(ToolClass::Subagent)
        {
            let (output, call) = (attributes.text("output"), attributes.key(Role::Tool, "call_id"));
            if let Some(child) = Raw::of(&output).get("agent_id").str() {
                spawned(&child, thread, call, at, threads, out);
            }
        }
        true
    }

    fn progress_of(&mut self, thread: Thread) -> &mut Progress {
        self.progress.get_or_insert_with(thread.session, Progress::default)
    }

    fn prompt(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let progress = self.progress_of(event.thread);
        // A prompt that is typed during a turn is logged when the model gets it, which is usually
        // with a call's output.
        let follows_call =
            progress.last_result.is_some_and(|result| event.at.since(result) < HANDED_OVER);
        let is_midway =
            if event.trace.is_some() { event.trace == progress.trace } else { follows_call };
        progress.trace = event.trace;
        progress.open = None;
        if event.thread.kind == ThreadKind::Title {
            return;
        }
        let (kind, key) = match event.thread.parent(None) {
            Some(agent) => (Kind::Subagent, agent),
            None if is_midway => (Kind::Prompt, event.key),
            None => (Kind::Turn, event.key.as_role(Role::Turn)),
        };
        let mut author = Author::Person;
        let prompt = match event.attributes.str("prompt").filter(|text| text != "[REDACTED]") {
            Some(text) => {
                switched_on(event.thread, &switches::USER_PROMPTS, out);
                match prompt::unwrap(&text) {
                    Some(unwrapped) => {
                        author = unwrapped.author;
                        out.text(Field::Prompt, &unwrapped.text)
                    }
                    None => out.text(Field::Prompt, &text),
                }
            }
            None => Content::withheld(Field::Prompt, &switches::PROMPT)
                .of_size(event.attributes.u64("prompt_length")),
        };
        out.fact(
            event.thread.session,
            Fact::new(kind, &DIALECT, key).starting(event.at).with([prompt]).written_by(author),
        );
    }

    /// Logged when the response's headers have come.
    fn request_sent(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let progress = self.progress_of(event.thread);
        let status = event.attributes.u64("http.response.status_code");
        let request = event.request(event.key.as_role(Role::Request)).starting(event.start());
        if event.attributes.has("error.message") || status >= Some(400) {
            let failed = event
                .failed(request, out)
                .note("HTTP status", status.map(|status| status.to_string()));
            return out.fact(event.thread.session, failed);
        }
        // Other endpoints, such as the one that compacts, send no stream to say that they are done.
        if event.attributes.str("endpoint").is_none_or(|endpoint| endpoint.ends_with("/responses"))
        {
            progress.open = Some(request.key());
            out.fact(event.thread.session, request);
        }
    }

    fn reply_ended(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let progress = self.progress_of(event.thread);
        let attributes = event.attributes;
        let open = progress.open.take();
        let key = open.unwrap_or(event.key.as_role(Role::Request));
        let request = event.request(key);
        if !attributes.has("input_token_count") {
            // One failure can be logged twice: as the stream's event, and as the reply's end.
            if open.is_some() {
                let failed = event.failed(request, out);
                out.fact(event.thread.session, failed);
            }
            return;
        }
        let count = |bucket: &str| attributes.u64(&format!("{bucket}_token_count"));
        let tokens = Tokens::from_inclusive(
            count("input"),
            count("output"),
            count("cached"),
            count("cache_write"),
        );
        let first_token_ms = attributes.u64("ttft_ms").and_then(|ms| ms.try_into().ok());
        progress.last = Some(key);
        let mut request = request.until(event.at).ended(Outcome::Completed);
        if !progress.logs_replies {
            remember(&mut progress.withheld_replies, key);
            let remedy = switches::for_replies(&attributes.text("app.version"));
            request = request.with([Content::withheld(Field::Reply, remedy)]);
        }
        out.fact(event.thread.session, request.used(Usage { first_token_ms, ..tokens.into() }));
    }

    fn reply(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        switched_on(event.thread, &switches::AGENT_RESPONSES, out);
        let progress = self.progress_of(event.thread);
        progress.logs_replies = true;
        let said = |request, reply| Fact::new(Kind::Request, &DIALECT, request).with([reply]);
        for silent in progress.withheld_replies.drain(..) {
            out.mention(event.thread.session, said(silent, Content::inline(Field::Reply, "")));
        }
        if let Some(request) = progress.open.or(progress.last) {
            let reply =
                out.text(Field::Reply, &event.attributes.text("response")).at(Some(event.at));
            let reply = event.cut_if("response_truncated", reply);
            out.mention(event.thread.session, said(request, reply));
        }
    }

    /// A hook's decision is logged like a rule's, so only the user's is known to have been asked
    /// for.
    fn decision(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let Some(call) = event.call(out) else { return };
        let approved =
            !matches!(&*event.attributes.text("decision"), "denied" | "abort" | "timed_out");
        if event.attributes.text("source").eq_ignore_ascii_case("user") {
            let outcome = if approved { Outcome::Completed } else { Outcome::Rejected };
            let asked = wait(&DIALECT, call.key()).until(event.at).ended(outcome);
            out.fact(event.thread.session, asked.note("decided by", Some("you")));
        }
        let mut call = call.starting(event.at).start_estimated();
        if !approved {
            call = call.until(event.at).ended(Outcome::Rejected);
        }
        out.fact(event.thread.session, call);
    }

    fn result(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let Some(call) = event.call(out) else { return };
        let attributes = event.attributes;
        let progress = self.progress_of(event.thread);
        progress.last_result = Some(event.at);
        let arguments = attributes.str("arguments");
        let invocation =
            progress.jobs.invocation(call.name(), arguments.as_deref().unwrap_or_default());
        let input = arguments.map(|arguments| {
            let headline = invocation.headline.as_deref().unwrap_or(&arguments);
            out.text_headed(Field::Input, &arguments, headline)
        });
        let text = attributes.text("output");
        let output = Output::of(&text);
        let printed = out.text_headed(Field::Output, &text, &output.printed);
        let printed = event.cut_if("output_truncated", printed);
        let mut call = call.starting(event.start()).with(input).with([printed]);
        match progress.jobs.judge(call.key(), &invocation, &output) {
            Verdict::StillRunning => {}
            Verdict::SawEnd(job) => {
                out.mention(event.thread.session, job.fact(&DIALECT, event.at));
                call = call.until(event.at).ended(Outcome::Completed);
            }
            Verdict::Ended(mut outcome) => {
                // What `success` says of a command that exits with 1 differs between versions.
                if output.exit_code.is_none() && attributes.bool("success") == Some(false) {
                    outcome = outcome.max(Outcome::Failed);
                }
                call = call.until(event.at).ended(outcome);
            }
        }
        if is_nested(call.id()) {
            self.nested.add(event.thread, &call);
        } else if call.name() == SCRIPT {
            self.nested.claim(event.thread, &call, out);
        }
        if let Some(wait) = question(&call) {
            out.fact(event.thread.session, wait);
        }
        out.fact(event.thread.session, call);
    }
}

impl Event<'_> {
    fn start(&self) -> Time {
        self.at - Duration::from_millis(self.attributes.u64("duration_ms").unwrap_or(0))
    }

    fn request(&self, key: Key) -> Fact {
        self.thread.request(&DIALECT, key, None).named(self.attributes.text("model"))
    }

    fn failed(&self, request: Fact, out: &mut Sink<'_>) -> Fact {
        let error =
            self.attributes.str("error.message").map(|error| out.text(Field::Error, &error));
        request.until(self.at).ended(Outcome::Failed).with(error)
    }

    fn cut_if(&self, flag: &str, content: Content) -> Content {
        if self.attributes.bool(flag) == Some(true) {
            content.cut(&switches::LOG_LIMIT)
        } else {
            content
        }
    }

    fn call(&self, out: &Sink<'_>) -> Option<Fact> {
        let id = self.attributes.str("call_id")?;
        let name = self.attributes.text("tool_name");
        let namespace = self.attributes.text("tool_namespace");
        Some(call(out.tools(), &DIALECT, &id, &name, &namespace).under(self.thread.parent(None)))
    }
}

fn spawned(
    child: &str,
    parent: Thread,
    call: Option<Key>,
    at: Time,
    threads: &mut Threads,
    out: &mut Sink<'_>,
) {
    let agent = threads.spawn(&DIALECT, &ThreadId::new(child), parent.session, out);
    out.fact(parent.session, agent.under(call).under(parent.parent(None)).starting(at));
}

fn switched_on(thread: Thread, switch: &'static Switch, out: &mut Sink<'_>) {
    out.about(thread.session, About { switches_on: [switch].into(), ..About::default() });
}
