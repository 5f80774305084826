//! Gemini CLI's OTLP. Its log events tell the story, and its spans add calls' ids and run times.

mod calls;
mod event;
mod logs;
mod requests;
mod spans;
mod threads;

use spanwatch_model::{About, Key, Switch};

use self::threads::Threads;
use super::nodes::session_key;
use crate::agents::gemini_cli::installation::AGENT;
use crate::api::{Notes, Producer, Sink};
use crate::wire::otlp::{Attributes, KeyValue, LogRecord, Metric, Scope, Span};

const NAME: &str = "gemini-cli";

#[derive(Default)]
struct Telemetry {
    threads: Threads,
}

pub fn telemetry() -> Box<dyn Producer> {
    Box::<Telemetry>::default()
}

/// Its HTTP requests are instrumented too. Our own exports have its service name, and are not meant.
fn is_ours(scope: &Scope) -> bool {
    scope.name == NAME
        || (scope.resource.is("service.name", NAME) && scope.name.starts_with("@opentelemetry/"))
}

impl Producer for Telemetry {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if !is_ours(scope) {
            return false;
        }
        spans::read(scope, span, out);
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        let name = log.name();
        match name.strip_prefix("gemini_cli.") {
            Some(event) => logs::read(event, scope, log, &mut self.threads, out),
            // The others repeat each request in the GenAI conventions.
            None => return is_ours(scope),
        }
        true
    }

    /// They repeat the log events.
    fn metric(&mut self, scope: &Scope, _metric: &Metric, _out: &mut Sink<'_>) -> bool {
        is_ours(scope)
    }

    fn write_notes(&self, notes: &mut Notes) {
        notes.put(AGENT, &self.threads);
    }

    fn read_notes(&mut self, notes: &Notes) {
        self.threads = notes.get(AGENT);
    }
}

fn session(scope: &Scope, attributes: &[KeyValue], out: &mut Sink<'_>) -> Key {
    let id = attributes.str("session.id").or_else(|| attributes.str("gen_ai.conversation.id"));
    let id = id.or_else(|| scope.resource.str("session.id"));
    let session = id.as_deref().map_or(scope.process, session_key);
    if out.is_new(session) {
        out.about(session, About::new(AGENT, &id.unwrap_or_default()));
    }
    session
}

/// No record lists the switches, so each is known only by what it lets through.
fn switched_on(session: Key, switch: &'static Switch, out: &mut Sink<'_>) {
    if out.is_new(session.and(switch.setting)) {
        out.about(session, About { switches_on: [switch].into(), ..About::default() });
    }
}
