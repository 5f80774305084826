//! Codex's OTLP. Subagents and the hidden request for a title are threads like any other there, so
//! this first works out what each thread is.

mod logs;
mod spans;

use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Dialect, Fact, Key, Kind, Note, Observation, Purpose, Rank, Ranked, Role, Time,
};

use super::{AGENT, session_key, subagent};
use crate::api::{Producer, Sink};
use crate::wire::otlp::{Attributes, LogRecord, Scope, Span};

/// A call in a script can be dated a little before the script, whose times are in whole
/// milliseconds.
const ROUNDING: Duration = Duration::from_millis(5);
/// How many things wait for a later record, at most. Whatever waited longest is then forgotten.
const MOST_WAITING: usize = 256;

#[derive(Default)]
struct Telemetry {
    threads: Threads,
    logs: logs::Logs,
    spans: spans::Spans,
}

#[derive(Default)]
struct Threads {
    /// A thread that is not here is taken for a main one.
    purposes: FxHashMap<Key, ThreadKind>,
    /// Title threads that spans have marked, and whose session is not known yet.
    ownerless_titles: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq)]
enum ThreadKind {
    Main,
    Subagent,
    Title,
}

#[derive(Clone, Copy)]
struct Thread {
    session: Key,
    purpose: ThreadKind,
}

/// Calls that a script made. Each ends, and is reported, before the script that it belongs to.
#[derive(Default)]
struct NestedCalls(Vec<(Key, Key, Time)>);

pub fn telemetry() -> Box<dyn Producer> {
    Box::<Telemetry>::default()
}

/// The service is named after whatever embeds Codex: `codex_exec`, `codex_cli_rs`,
/// `codex-app-server` and others.
fn is_ours(scope: &Scope) -> bool {
    let is_codex =
        |name: &str| name.get(..AGENT.len()).is_some_and(|start| start.eq_ignore_ascii_case(AGENT));
    scope.resource.is("telemetry.sdk.language", "rust")
        && (is_codex(&scope.name) || is_codex(&scope.resource.text("service.name")))
}

impl Producer for Telemetry {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if !is_ours(scope) {
            return false;
        }
        if !self.spans.read(scope, span, &mut self.threads, out) {
            out.skip("Codex's internal spans, which are hidden".into(), false);
        }
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        let name = log.name();
        let event = name.strip_prefix("codex.");
        event
            .into_iter()
            .for_each(|event| self.logs.read(event, scope, log, &mut self.threads, out));
        event.is_some() || is_ours(scope)
    }
}

impl Threads {
    fn purpose(&self, session: Key) -> ThreadKind {
        self.purposes.get(&session).copied().unwrap_or(ThreadKind::Main)
    }

    /// A thread in which something is happening. A main thread names its session.
    fn active(&self, id: &str, scope: &Scope, out: &mut Sink<'_>) -> Thread {
        let session = session_key(id);
        let purpose = self.purpose(session);
        if purpose == ThreadKind::Main && out.is_new(session) {
            // A rollout knows better, should this be a subagent whose start was missed.
            let (id, version) = (
                Ranked::new(Rank::Fallback, Some(id)),
                Ranked::new(Rank::Fallback, scope.resource.str("service.version")),
            );
            out.about(session, About { id, version, ..About::new(AGENT, "") });
        }
        Thread { session, purpose }
    }

    fn adopt(&mut self, thread: Key, purpose: ThreadKind, owner: Key, out: &mut Sink<'_>) {
        self.purposes.insert(thread, purpose);
        self.ownerless_titles.retain(|&title| title != thread);
        out.observe(thread, Observation::SameSession(owner));
    }

    fn give_titles_to(&mut self, owner: Key, out: &mut Sink<'_>) {
        self.ownerless_titles
            .drain(..)
            .for_each(|title| out.observe(title, Observation::SameSession(owner)));
    }

    /// Returns the fact that the subagent exists.
    fn spawn(
        &mut self,
        dialect: &'static Dialect,
        id: &str,
        parent: Key,
        out: &mut Sink<'_>,
    ) -> Fact {
        self.adopt(session_key(id), ThreadKind::Subagent, parent, out);
        subagent(dialect, id)
    }
}

impl Thread {
    /// What its requests and calls go under, given its turn.
    fn parent(self, turn: Option<Key>) -> Option<Key> {
        match self.purpose {
            ThreadKind::Main => turn,
            ThreadKind::Subagent => Some(self.session.as_role(Role::Agent)),
            ThreadKind::Title => None,
        }
    }

    fn request(self, dialect: &'static Dialect, key: Key, turn: Option<Key>) -> Fact {
        let request = Fact::new(Kind::Request, dialect, key).under(self.parent(turn));
        let is_title = self.purpose == ThreadKind::Title;
        request
            .made_for(if is_title { Purpose::Side } else { Purpose::Conversation })
            .note(Note::Purpose, is_title.then_some("title"))
    }
}

impl NestedCalls {
    fn add(&mut self, thread: Thread, call: &Fact) {
        remember(&mut self.0, (thread.session, call.key(), call.start().unwrap_or(Time::MAX)));
    }

    /// Puts under a script the calls that its thread began while it ran.
    fn claim(&mut self, thread: Thread, script: &Fact, out: &mut Sink<'_>) {
        let is_inside = |(session, _, start): &mut (Key, Key, Time)| {
            *session == thread.session && Some(*start + ROUNDING) >= script.start()
        };
        for (session, call, _) in self.0.extract_if(.., is_inside) {
            out.mention(session, Fact::new(Kind::Tool, script.dialect(), call).under(script.key()));
        }
    }
}

fn remember<T>(waiting: &mut Vec<T>, item: T) {
    waiting.drain(..waiting.len().saturating_sub(MOST_WAITING - 1));
    waiting.push(item);
}
