//! Codex's OTLP. Subagents and the hidden request for a title are threads like any other there, so
//! this first works out what each thread is.

mod logs;
mod spans;
mod threads;
mod titles;

use serde::{Deserialize, Serialize};

use self::threads::Threads;
use super::nodes::AGENT;
use crate::api::{Notes, Producer, Sink};
use crate::wire::otlp::{Attributes, LogRecord, Scope, Span};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Telemetry {
    threads: Threads,
    logs: logs::Logs,
    spans: spans::Spans,
}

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
            out.pass_over("Codex's internal spans, which are hidden");
        }
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        let name = log.name();
        let is_used = match name.strip_prefix("codex.") {
            Some(event) => self.logs.read(event, scope, log, &mut self.threads, out),
            None if is_ours(scope) => false,
            None => return false,
        };
        if !is_used {
            out.pass_over("Codex's internal log events, which are hidden");
        }
        true
    }

    fn write_notes(&self, notes: &mut Notes) {
        notes.put(AGENT, self);
    }

    fn read_notes(&mut self, notes: &Notes) {
        *self = notes.get(AGENT);
    }
}
