//! Claude Code's OTLP: which records are its own, and whose session each belongs to.

mod attributes;
mod logs;
mod metrics;
mod spans;

use spanwatch_model::{About, Key, Observation, Rank, Ranked};

use self::attributes::switched_on;
use self::logs::Version;
use super::nodes::{AGENT, session_key};
use super::switches;
use crate::api::{Producer, Sink};
use crate::wire::otlp::{Attributes, KeyValue, LogRecord, Metric, Scope, Span};

const PREFIX: &str = "claude_code.";

struct Telemetry;

pub fn telemetry() -> Box<dyn Producer> {
    Box::new(Telemetry)
}

fn is_ours(scope: &Scope) -> bool {
    scope.name.starts_with("com.anthropic.claude_code")
}

impl Producer for Telemetry {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        let name = span.name();
        if !is_ours(scope) && !name.starts_with(PREFIX) {
            return false;
        }
        let kind = name.strip_prefix(PREFIX).unwrap_or(&name);
        let session = session(scope, &span.attributes, Some(span.trace()), out);
        switched_on(session, &[&switches::TRACES_BETA, &switches::TRACES_EXPORTER], out);
        spans::read(kind, span, session, out);
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        if !is_ours(scope) && !log.body().is_some_and(|body| body.text().starts_with(PREFIX)) {
            return false;
        }
        let session = session(scope, &log.attributes, log.trace(), out);
        switched_on(session, &[&switches::LOGS_EXPORTER], out);
        logs::read(log, session, Version::of(&scope.resource.text("service.version")), out);
        true
    }

    fn metric(&mut self, scope: &Scope, metric: &Metric, out: &mut Sink<'_>) -> bool {
        let Some(name) = metric.name.strip_prefix(PREFIX.as_bytes()) else { return false };
        if let Some(sum) = &metric.sum {
            // Without an id a point cannot be told from the same tokens in a session's spans.
            for point in sum.data_points.iter().filter(|point| point.attributes.has("session.id")) {
                metrics::read(name, sum, point, session(scope, &point.attributes, None, out), out);
            }
        }
        true
    }
}

/// `OTEL_METRICS_INCLUDE_SESSION_ID=false` leaves the id only on spans, which then tie the logs to
/// it by their trace.
fn session(scope: &Scope, attributes: &[KeyValue], trace: Option<Key>, out: &mut Sink<'_>) -> Key {
    let own_id = attributes.str("session.id");
    let id = own_id.clone().or_else(|| attributes.str("gen_ai.conversation.id"));
    let session = id.as_deref().map(session_key).or(trace).unwrap_or(scope.process);
    if own_id.is_none()
        && let Some(trace) = trace
    {
        out.observe(session, Observation::SameSession(trace));
    }
    if out.is_new(session) {
        let version = Ranked::new(Rank::Mentioned, scope.resource.str("service.version"));
        out.about(
            session,
            About {
                version,
                settings_file: Some(&switches::SETTINGS),
                ..About::new(AGENT, &id.unwrap_or_default())
            },
        );
    }
    session
}
