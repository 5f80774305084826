//! What each thread in Codex's telemetry is, and the calls that wait for their thread's script.

use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use spanwatch_model::{
    About, Dialect, Fact, Key, Kind, Note, Observation, Purpose, Rank, Ranked, Role, Time,
};

use crate::agents::codex::read::nodes::{AGENT, remember, session_key, subagent};
use crate::api::{Latest, Sink};
use crate::wire::otlp::{Attributes, Scope};

/// A call in a script can be dated a little before the script, whose times are in whole
/// milliseconds.
const ROUNDING: Duration = Duration::from_millis(5);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Threads {
    /// A thread that is not here is taken for a main one.
    pub kinds: Latest<ThreadKind>,
    /// Title threads that spans have marked, and whose session is not known yet.
    pub ownerless_titles: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ThreadKind {
    Main,
    Subagent,
    Title,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ThreadId {
    pub session: Key,
    /// Empty for a thread that is known only from notes.
    #[serde(skip)]
    pub text: CompactString,
}

#[derive(Clone, Copy)]
pub struct Thread {
    pub session: Key,
    pub kind: ThreadKind,
}

/// Calls that a script made. Each ends, and is reported, before the script that it belongs to.
#[derive(Default, Serialize, Deserialize)]
pub struct NestedCalls(Vec<NestedCall>);

#[derive(Serialize, Deserialize)]
struct NestedCall {
    session: Key,
    key: Key,
    start: Time,
}

impl Threads {
    pub fn kind(&self, session: Key) -> ThreadKind {
        self.kinds.get(session).copied().unwrap_or(ThreadKind::Main)
    }

    /// A thread in which something is happening. A main thread names its session.
    pub fn active(&mut self, thread: &ThreadId, scope: &Scope, out: &mut Sink<'_>) -> Thread {
        let session = thread.session;
        let kind = self.kinds.get_mut(session).map_or(ThreadKind::Main, |kind| *kind);
        if kind == ThreadKind::Main && out.is_new(session) {
            // A rollout knows better, should this be a subagent whose start was missed.
            let id = Ranked::new(Rank::Fallback, Some(&thread.text));
            let version = Ranked::new(Rank::Fallback, scope.resource.str("service.version"));
            out.about(session, About { id, version, ..About::new(AGENT, "") });
        }
        Thread { session, kind }
    }

    pub fn adopt(&mut self, thread: Key, kind: ThreadKind, owner: Key, out: &mut Sink<'_>) {
        self.kinds.insert(thread, kind);
        self.ownerless_titles.retain(|&title| title != thread);
        out.observe(thread, Observation::SameSession(owner));
    }

    pub fn give_titles_to(&mut self, owner: Key, out: &mut Sink<'_>) {
        for title in self.ownerless_titles.drain(..) {
            out.observe(title, Observation::SameSession(owner));
        }
    }

    /// Returns the fact that the subagent exists.
    pub fn spawn(
        &mut self,
        dialect: &'static Dialect,
        id: &ThreadId,
        parent: Key,
        out: &mut Sink<'_>,
    ) -> Fact {
        self.adopt(id.session, ThreadKind::Subagent, parent, out);
        subagent(dialect, &id.text)
    }
}

impl ThreadId {
    pub fn new(text: &str) -> ThreadId {
        ThreadId { session: session_key(text), text: text.into() }
    }
}

impl Thread {
    /// What its requests and calls go under, given its turn.
    pub fn parent(self, turn: Option<Key>) -> Option<Key> {
        match self.kind {
            ThreadKind::Main => turn,
            ThreadKind::Subagent => Some(self.session.as_role(Role::Agent)),
            ThreadKind::Title => None,
        }
    }

    pub fn request(self, dialect: &'static Dialect, key: Key, turn: Option<Key>) -> Fact {
        let request = Fact::new(Kind::Request, dialect, key).under(self.parent(turn));
        if self.kind == ThreadKind::Title {
            return request.made_for(Purpose::Side).note(Note::Purpose, Some("title"));
        }
        request
    }
}

impl NestedCalls {
    pub fn add(&mut self, thread: Thread, call: &Fact) {
        let start = call.start().unwrap_or(Time::MAX);
        remember(&mut self.0, NestedCall { session: thread.session, key: call.key(), start });
    }

    /// Puts under a script the calls that its thread began while it ran.
    pub fn claim(&mut self, thread: Thread, script: &Fact, out: &mut Sink<'_>) {
        let is_inside = |call: &mut NestedCall| {
            call.session == thread.session && Some(call.start + ROUNDING) >= script.start()
        };
        for call in self.0.extract_if(.., is_inside) {
            let nested = Fact::new(Kind::Tool, script.dialect(), call.key).under(script.key());
            out.mention(call.session, nested);
        }
    }
}
