//! Codex's spans. About one in a hundred is a turn, a request or a call. Those name their thread and turn themselves, so
//! nothing has to be kept of the rest, not even their place in the trace.

use std::borrow::Cow;
use std::time::Duration;

use spanwatch_model::{
    Channel, Counted, Dialect, Fact, Field, Flags, Key, Kind, Outcome, Role, Time, Tokens, ToolClass,
};

use super::{NestedCalls, Purpose, Thread, Threads, remember};
use crate::formats::codex::{SCRIPT, call, is_nested, session_key, subagent, switches};
use crate::otlp::{Attributes, Scope, Span};
use crate::sink::Sink;

static DIALECT: Dialect = Dialect {
    name: "Codex spans",
    channel: Channel::Spans,
    // No span has an error status.
    counts: Counted::all().difference(Counted::ERRORS),
    expects: &[(Channel::Logs, Field::Input, &switches::LOGS_OFF)],
};

/// The span with a request's tokens ends within this time of the request's own.
const TOGETHER: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Spans {
    /// Token counts that wait for their request, by trace and end.
    counts: Vec<(Key, Time, Tokens)>,
    nested: NestedCalls,
    /// Calls that started a subagent: the trace, which the subagent shares, and the caller's thread and turn.
    spawns: Vec<(Key, Thread, Option<Key>)>,
    /// The thread of each recent trace of an older version, whose spans do not name it.
    owners: Vec<(Key, String)>,
    latest_main: Option<Key>,
}

impl Spans {
    /// Returns whether the span was of any use.
    pub fn read(&mut self, scope: &Scope, span: &Span, threads: &mut Threads, out: &mut Sink<'_>) -> bool {
        let attributes = &span.attributes[..];
        let read = match &*span.name() {
            "session_task.turn" | "run_task" => Spans::turn,
            "codex.sampling" => Spans::request,
            "handle_responses" => return self.hold_counts(span).is_some(),
            "thread/start" => return self.thread_started(span, threads, out).is_some(),
            "stream_request" | "dispatch_tool_call" => {
                self.note_owner(span);
                return false;
            }
            _ if attributes.has("call_id") && (attributes.has("codex.tool.phase") || attributes.has("aborted")) => {
                Spans::tool
            }
            _ => return false,
        };
        let Some(id) = self.thread_id(span) else { return false };
        self.find_subagent(&id, span, threads, out);
        let thread = threads.active(&id, scope, out);
        if thread.purpose == Purpose::Main {
            self.latest_main = Some(thread.session);
        }
        let Some(fact) = read(self, span, thread, out) else { return false };
        // Older versions put each command's environment, API keys included, in events. Such a span has no raw view.
        if span.events.iter().all(|event| event.attributes.text("event.name").starts_with("codex.")) {
            out.fact(thread.session, fact);
        } else {
            out.mention(thread.session, fact);
        }
        true
    }

    fn thread_id<'a>(&self, span: &'a Span) -> Option<Cow<'a, str>> {
        // `thread.id` is first the system's thread, a number, and on some spans comes again as Codex's.
        let own = span.attributes.str("thread.id").filter(|id| id.contains('-'));
        let of_trace = || Some(self.owners.iter().rfind(|(trace, _)| *trace == span.trace())?.1.clone().into());
        span.attributes.str("conversation.id").or(own).or_else(of_trace)
    }

    fn note_owner(&mut self, span: &Span) {
        let is_known = self.owners.last().is_some_and(|(trace, _)| *trace == span.trace());
        if let Some(id) = thread_in_events(span).filter(|_| !is_known) {
            remember(&mut self.owners, (span.trace(), id.into()));
        }
    }

    fn thread_started(&mut self, span: &Span, threads: &mut Threads, out: &mut Sink<'_>) -> Option<()> {
        let thread = session_key(&thread_in_events(span)?);
        if !span.attributes.text("rpc.request_id").starts_with("temporary-structured") {
            self.latest_main = Some(thread);
        } else if threads.purpose(thread) == Purpose::Main {
            threads.adopt(thread, Purpose::Title, self.latest_main?, out);
        }
        Some(())
    }

    /// A second thread in the trace of a call that starts subagents is one of them.
    fn find_subagent(&self, id: &str, span: &Span, threads: &mut Threads, out: &mut Sink<'_>) {
        let in_trace = || self.spawns.iter().filter(|(trace, ..)| *trace == span.trace());
        let Some(&(_, parent, turn)) = in_trace().next_back() else { return };
        let is_caller = in_trace().any(|(_, caller, _)| caller.session == session_key(id));
        if !is_caller && threads.purpose(session_key(id)) == Purpose::Main {
            let agent = threads.spawn(&DIALECT, id, parent.session, out);
            out.mention(parent.session, agent.under(parent.parent(turn)));
        }
    }

    fn turn(&mut self, span: &Span, thread: Thread, _: &mut Sink<'_>) -> Option<Fact> {
        let fact = match thread.purpose {
            Purpose::Title => return None,
            Purpose::Subagent => subagent(&DIALECT, &self.thread_id(span)?),
            // A log event's turn is paired by the time of its prompt, which comes after any slow start-up.
            Purpose::Main => Fact::new(Kind::Turn, &DIALECT, turn_of(span).unwrap_or(span.key()))
                .id(span.attributes.text("turn.id"))
                .flagged(Flags::START_ESTIMATED),
        };
        Some(fact.from(span.start()).until(span.end()))
    }

    fn hold_counts(&mut self, span: &Span) -> Option<()> {
        let count = |name| span.attributes.u64(name);
        let tokens = Tokens::from_inclusive(
            Some(count("gen_ai.usage.input_tokens")?),
            count("gen_ai.usage.output_tokens"),
            count("gen_ai.usage.cache_read.input_tokens"),
            count("gen_ai.usage.cache_write.input_tokens"),
        );
        remember(&mut self.counts, (span.trace(), span.end()?, tokens));
        Some(())
    }

    /// One with no tokens was cut short, and nothing here says whether by an error or by the user.
    fn request(&mut self, span: &Span, thread: Thread, _: &mut Sink<'_>) -> Option<Fact> {
        let end = span.end()?;
        let held = self.counts.iter().enumerate().filter(|(_, (trace, ..))| *trace == span.trace());
        let (distance, nearest) = held.map(|(index, (_, at, _))| (at.distance(end), index)).min()?;
        let (.., tokens) = (distance <= TOGETHER).then(|| self.counts.remove(nearest))?;
        let request = thread.request(&DIALECT, span.key(), turn_of(span)).from(span.start()).until(end);
        Some(request.ended(Outcome::Completed).used(Some(tokens.into())))
    }

    fn tool(&mut self, span: &Span, thread: Thread, out: &mut Sink<'_>) -> Option<Fact> {
        // The span's own `tool_name` has the namespace glued on.
        let plain = span.event("codex.tool_result_ready").unwrap_or(&span.attributes);
        let (name, namespace) = (plain.text("tool_name"), plain.text("tool_namespace"));
        let aborted = span.attributes.bool("aborted") == Some(true);
        let call = call(&DIALECT, &span.attributes.text("call_id"), &name, &namespace)
            .under(thread.parent(turn_of(span)))
            .from(span.start())
            .until(span.end())
            .ended(if aborted { Outcome::Unfinished } else { Outcome::Completed });
        if is_nested(&call.id) {
            self.nested.add(thread, &call);
        } else if name == SCRIPT {
            self.nested.claim(thread, &call, out);
        } else if call.class == Some(ToolClass::Subagent) {
            remember(&mut self.spawns, (span.trace(), thread, turn_of(span)));
        }
        Some(call)
    }
}

fn turn_of(span: &Span) -> Option<Key> {
    span.attributes.key(Role::Turn, "turn.id")
}

fn thread_in_events(span: &Span) -> Option<Cow<'_, str>> {
    span.events.iter().find_map(|event| event.attributes.str("conversation.id"))
}
