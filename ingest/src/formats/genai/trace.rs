//! A trace as a turn, and the session that it belongs to.

use std::borrow::Cow;

use spanwatch_model::{About, Fact, Hint, Key, Kind, Observation, Rank, Ranked, Role, Time};

use super::dialect::NO_ROOT_YET;
use super::values::label;
use crate::api::Sink;
use crate::api::process::{Identity, LAUNCH_ATTRIBUTE};
use crate::wire::otlp::{Attributes, Scope, Span};

/// The root's id comes first: a subagent can have a conversation of its own inside it.
const SESSION_KEYS: [&str; 16] = [
    "pydantic_ai.root_conversation_id",
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "langsmith.metadata.thread_id",
    "langsmith.metadata.session_id",
    "langsmith.metadata.conversation_id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
    "traceloop.association.properties.conversation_id",
    "ai.telemetry.metadata.sessionId",
    "ai.telemetry.metadata.conversationId",
    "ai.telemetry.metadata.threadId",
    "ai.settings.context.sessionId",
    "mastra.metadata.threadId",
];
/// An id with this many letters and digits in a row, dashes aside, was made at random.
const RANDOM_ID: usize = 20;

/// Who names a producer's sessions.
#[derive(Clone, Copy)]
pub enum SessionIds {
    /// An agent, whose other channels have the same id.
    OfAgent,
    /// An application, which may count from 1 as another one does.
    OfApplication,
}

/// Claims a trace as part of a conversation. `start` is known only when its root has come.
pub fn open_trace(scope: &Scope, trace: Key, start: Option<Time>, out: &mut Sink<'_>) {
    if let Some(value) = scope.resource.str(LAUNCH_ATTRIBUTE)
        && let Some(process) = Identity::from_attribute(&value)
    {
        out.launched(trace, process);
    }
    let has_root = start.is_some();
    if !out.is_new(trace.and("turn")) && !has_root {
        return;
    }
    let turn = Fact::new(Kind::Turn, &NO_ROOT_YET, trace).starting(start).hint(Hint::Trace);
    out.mention(trace, if has_root { turn } else { turn.hint(Hint::Implied) });
    // A tool server's spans are in the same trace, but the process that holds the root is the
    // agent.
    let rank = if has_root { Rank::Mentioned } else { Rank::Fallback };
    let agent = Ranked::new(rank, Some(service(scope).unwrap_or("opentelemetry".into())));
    out.about(trace, About { agent, ..About::default() });
}

/// When a span began, if it is its trace's root.
pub fn root_start(span: &Span) -> Option<Time> {
    if span.parent().is_none() { span.start() } else { None }
}

/// Gives the whole trace the session id that this span has, if it has one.
pub fn join_session(scope: &Scope, span: &Span, ids: SessionIds, out: &mut Sink<'_>) {
    let Some(id) = label(&span.attributes, &SESSION_KEYS) else { return };
    let session = match ids {
        SessionIds::OfApplication if !is_random(&id) => scope.service.and(&id),
        _ => Key::new(Role::Session, &id),
    };
    out.observe(span.trace(), Observation::SameSession(session));
    let rank = if span.parent().is_some() { Rank::Stated } else { Rank::Own };
    let agent = Ranked::new(Rank::Fallback, service(scope));
    out.about(span.trace(), About { id: Ranked::new(rank, Some(id)), agent, ..About::default() });
}

/// Two services that have the same random id, such as a UUID, share a conversation.
fn is_random(id: &str) -> bool {
    id.split(|c: char| !(c.is_ascii_alphanumeric() || c == '-')).any(|run| {
        let size = run.bytes().filter(u8::is_ascii_alphanumeric).count();
        let is_hex = run.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let has_digits = run.bytes().any(|byte| byte.is_ascii_digit());
        size >= RANDOM_ID && has_digits && (is_hex || !run.contains('-'))
    })
}

/// The SDKs name a service `unknown_service` or `unknown_service:node` by default.
fn service(scope: &Scope) -> Option<Cow<'_, str>> {
    scope.resource.str("service.name").filter(|name| !name.starts_with("unknown_service"))
}
