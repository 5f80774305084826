//! What Claude Code's spans, log events and metrics have in common.

use std::borrow::Cow;

use spanwatch_model::{
    About, Content, Cost, Field, Key, Observation, Rank, Ranked, Remedy, Switch, Tokens, ToolClass,
    Usage,
};

use super::{AGENT, logs, metrics, session_key, spans, switches};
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
        let Some(kind) = name.strip_prefix(PREFIX).or(is_ours(scope).then_some(&name)) else {
            return false;
        };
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
        let version = scope.resource.text("service.version");
        logs::read(log, session, version.starts_with("2.0.") || version.starts_with("1."), out);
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
    if let Some(trace) = trace.filter(|_| own_id.is_none()) {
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

/// No record lists the switches, so each is known only by what it lets through.
pub fn switched_on(session: Key, switches: &[&'static Switch], out: &mut Sink<'_>) {
    if out.is_new(session.and(switches[0].setting)) {
        out.about(
            session,
            About { switches_on: switches.iter().copied().collect(), ..About::default() },
        );
    }
}

pub fn usage(attributes: &[KeyValue]) -> Usage {
    let small = |key| attributes.u64(key).and_then(|number| number.try_into().ok());
    Usage {
        tokens: Tokens {
            input: attributes.u64("input_tokens"),
            output: attributes.u64("output_tokens"),
            cache_read: attributes.u64("cache_read_tokens"),
            cache_write: attributes.u64("cache_creation_tokens"),
        },
        cost: attributes.f64("cost_usd").and_then(Cost::from_usd),
        cache_write_1h: small("cache_creation_1h_tokens"),
        context_window: small("context_window_size"),
        first_token_ms: small("ttft_ms"),
    }
}

/// A prompt or a reply, which are the two things that show a marker when they are redacted.
pub fn marked_text(
    field: Field,
    text: Option<Cow<'_, str>>,
    length: Option<u64>,
    out: &mut Sink<'_>,
) -> Content {
    let remedy = if field == Field::Prompt { &switches::PROMPT } else { &switches::REPLY };
    match text.filter(|text| text != "<REDACTED>") {
        Some(text) => limited_text(field, &text, out),
        None if length == Some(0) => return Content::inline(field, ""),
        None => Content::withheld(field, remedy),
    }
    .of_size(length)
}

pub fn limited_text(field: Field, text: &str, out: &mut Sink<'_>) -> Content {
    let content = out.text(field, text);
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    if last_line.contains("[TRUNCATED - Content exceeds") {
        content.cut(&switches::CONTENT_LIMIT)
    } else {
        content
    }
}

/// Why a call that succeeded has no output.
pub fn missing_output(class: Option<ToolClass>) -> &'static Remedy {
    match class {
        Some(ToolClass::Subagent | ToolClass::Question) => &switches::OUTPUT_NEVER_SENT,
        Some(ToolClass::FileEdit | ToolClass::FileWrite) => &switches::EDIT_OUTPUT,
        _ => &switches::OUTPUT,
    }
}
