//! Codex's spans. About one in a hundred is a turn, a request or a call. Those name their thread
//! and turn themselves, so nothing has to be kept of the rest, not even their place in the trace.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwatch_model::{
    Channel, Counted, Dialect, Fact, Field, Key, Kind, Outcome, Role, Time, Tokens, ToolClass,
};

use super::threads::{NestedCalls, Thread, ThreadId, ThreadKind, Threads};
use crate::agents::codex::read::nodes::{SCRIPT, call, is_nested, remember, subagent_with_key};
use crate::agents::codex::read::switches;
use crate::api::{Latest, Sink};
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

static DIALECT: Dialect = Dialect {
    name: "Codex spans",
    channel: Channel::Spans,
    // No span has an error status.
    counts: Counted::all().difference(Counted::ERRORS),
    expects: &[(Channel::Logs, Field::Input, &switches::LOGS_OFF)],
};

/// The span with a request's tokens ends within this time of the request's own.
const TOGETHER: Duration = Duration::from_millis(250);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spans {
    /// Token counts that wait for their request.
    counts: Vec<Counts>,
    nested: NestedCalls,
    /// Traces in which a subagent was started. It shares the trace.
    spawns: Vec<Key>,
    /// The first thread to ask the model in each recent trace. An older version's spans do not name
    /// it themselves.
    owners: Vec<(Key, ThreadId)>,
    /// The model that each thread last asked, which a request's own span does not say.
    models: Latest<String>,
}

#[derive(Serialize, Deserialize)]
struct Counts {
    trace: Key,
    end: Time,
    tokens: Tokens,
}

impl Spans {
    /// Returns whether the span was of any use.
    pub fn read(
        &mut self,
        scope: &Scope,
        span: &Span,
        threads: &mut Threads,
        out: &mut Sink<'_>,
    ) -> bool {
        let attributes = &span.attributes[..];
        let read = match &*span.name() {
            "session_task.turn" | "run_task" => Spans::turn,
            "codex.sampling" => Spans::request,
            "handle_responses" => return self.hold_counts(span).is_some(),
            "thread/start" => return thread_started(span, threads).is_some(),
            "stream_request"
            | "endpoint_session.stream_encoded_json_with"
            | "dispatch_tool_call" => {
                self.note_sender(span);
                return false;
            }
            // The call's own span can be held back for as long as its subagent lives.
            name if name.starts_with("agent.spawn") => {
                remember(&mut self.spawns, span.trace());
                return false;
            }
            _ => {
                let is_call = attributes.has("call_id")
                    && (attributes.has("codex.tool.phase") || attributes.has("aborted"));
                if !is_call {
                    return false;
                }
                Spans::tool
            }
        };
        let Some(id) = self.thread_id(span) else { return false };
        self.note_owner(span, &id);
        self.find_subagent(&id, span, threads, out);
        let thread = threads.active(&id, scope, out);
        if thread.kind == ThreadKind::Main {
            // A title is asked for just after the prompt, so the next thread to do something is the
            // one that it names.
            threads.give_titles_to(thread.session, out);
        }
        let Some(fact) = read(self, span, thread, out) else { return false };
        // Older versions put each command's environment, API keys included, in events. Such a span
        // has no raw view.
        if span.events.iter().all(|event| event.attributes.text("event.name").starts_with("codex."))
        {
            out.fact(thread.session, fact);
        } else {
            out.mention(thread.session, fact);
        }
        true
    }

    fn thread_id(&self, span: &Span) -> Option<ThreadId> {
        // `thread.id` is first the system's thread, a number, and on some spans comes again as
        // Codex's.
        let own = span.attributes.str("thread.id").filter(|id| id.contains('-'));
        match span.attributes.str("conversation.id").or(own) {
            Some(id) => Some(ThreadId::new(&id)),
            None => self.owner(span).cloned(),
        }
    }

    fn owner(&self, span: &Span) -> Option<&ThreadId> {
        let own = span.trace();
        self.owners.iter().rfind(|(trace, _)| *trace == own).map(|(_, id)| id)
    }

    fn note_owner(&mut self, span: &Span, id: &ThreadId) {
        if self.owner(span).is_none() {
            remember(&mut self.owners, (span.trace(), id.clone()));
        }
    }

    fn note_sender(&mut self, span: &Span) {
        let Some(event) = event_with_thread(span) else { return };
        let id = ThreadId::new(&event.text("conversation.id"));
        self.note_owner(span, &id);
        self.models.insert(id.session, event.text("model").into());
    }

    /// A second thread in a trace that starts subagents is one of them, unless a client started it.
    fn find_subagent(&self, id: &ThreadId, span: &Span, threads: &mut Threads, out: &mut Sink<'_>) {
        let is_unknown =
            self.spawns.contains(&span.trace()) && threads.kinds.get(id.session).is_none();
        if is_unknown
            && let Some(owner) = self.owner(span)
            && owner.session != id.session
        {
            let parent = owner.session;
            let agent = threads.spawn(&DIALECT, id, parent, out);
            out.mention(parent, agent);
        }
    }

    fn turn(&mut self, span: &Span, thread: Thread, _: &mut Sink<'_>) -> Option<Fact> {
        let fact = match thread.kind {
            ThreadKind::Title => return None,
            ThreadKind::Subagent => {
                let key = thread.session.as_role(Role::Agent);
                subagent_with_key(&DIALECT, key).with_id(self.thread_id(span)?.text)
            }
            // A log event's turn is paired by the time of its prompt, which comes after any slow
            // start-up.
            ThreadKind::Main => {
                Fact::new(Kind::Turn, &DIALECT, turn_of(span).unwrap_or(span.key()))
                    .with_id(span.attributes.text("turn.id"))
                    .start_estimated()
            }
        };
        Some(fact.starting(span.start()).until(span.end()))
    }

    fn hold_counts(&mut self, span: &Span) -> Option<()> {
        let count = |name| span.attributes.u64(name);
        let tokens = Tokens::from_inclusive(
            Some(count("gen_ai.usage.input_tokens")?),
            count("gen_ai.usage.output_tokens"),
            count("gen_ai.usage.cache_read.input_tokens"),
            count("gen_ai.usage.cache_write.input_tokens"),
        );
        remember(&mut self.counts, Counts { trace: span.trace(), end: span.end()?, tokens });
        Some(())
    }

    /// One with no tokens was cut short, and nothing here says whether by an error or by the user.
    fn request(&mut self, span: &Span, thread: Thread, _: &mut Sink<'_>) -> Option<Fact> {
        let end = span.end()?;
        let held = self.counts.iter().enumerate().filter(|(_, held)| held.trace == span.trace());
        let (distance, nearest) =
            held.map(|(index, held)| (held.end.distance(end), index)).min()?;
        if distance > TOGETHER {
            return None;
        }
        let tokens = self.counts.remove(nearest).tokens;
        let request =
            thread.request(&DIALECT, span.key(), turn_of(span)).starting(span.start()).until(end);
        let model = self.models.get(thread.session).map_or("", String::as_str);
        Some(request.named(model).ended(Outcome::Completed).used(Some(tokens.into())))
    }

    fn tool(&mut self, span: &Span, thread: Thread, out: &mut Sink<'_>) -> Option<Fact> {
        // The span's own `tool_name` has the namespace glued on.
        let plain = span.event("codex.tool_result_ready").unwrap_or(&span.attributes);
        let (name, namespace) = (plain.text("tool_name"), plain.text("tool_namespace"));
        let aborted = span.attributes.bool("aborted") == Some(true);
        let call = call(out.tools(), &DIALECT, &span.attributes.text("call_id"), &name, &namespace)
            .under(thread.parent(turn_of(span)))
            .starting(span.start())
            .until(span.end())
            .ended(if aborted { Outcome::Unfinished } else { Outcome::Completed });
        if is_nested(call.id()) {
            self.nested.add(thread, &call);
        } else if name == SCRIPT {
            self.nested.claim(thread, &call, out);
        } else if call.class() == Some(ToolClass::Subagent) {
            remember(&mut self.spawns, span.trace());
        }
        Some(call)
    }
}

fn turn_of(span: &Span) -> Option<Key> {
    span.attributes.key(Role::Turn, "turn.id")
}

fn thread_started(span: &Span, threads: &mut Threads) -> Option<()> {
    let thread = event_with_thread(span)?.key(Role::Session, "conversation.id")?;
    if threads.kinds.get(thread).is_none() {
        if span.attributes.text("rpc.request_id").starts_with("temporary-structured") {
            threads.kinds.insert(thread, ThreadKind::Title);
            threads.ownerless_titles.push(thread);
        } else {
            threads.kinds.insert(thread, ThreadKind::Main);
        }
    }
    Some(())
}

fn event_with_thread(span: &Span) -> Option<&[KeyValue]> {
    span.events.iter().map(|event| &event.attributes[..]).find(|event| event.has("conversation.id"))
}
