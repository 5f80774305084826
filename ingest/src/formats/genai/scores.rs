//! Evaluation results, in a log record or a span's event.

use spanwatch_model::{Channel, Dialect, Fact, Field, Key, Kind, Outcome, Role, Time};

use super::dialect::dialect;
use crate::api::Sink;
use crate::formats::plain;
use crate::wire::otlp::{Attributes, KeyValue, LogRecord, Scope, Span, time};

static DIALECT: Dialect = dialect("GenAI evaluation event 1.38+", Channel::Logs);

const EVENT: &str = "gen_ai.evaluation.result";

/// Returns whether the record is a score.
pub fn in_log(scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
    if log.name() != EVENT {
        return false;
    }
    let score = score(log.key(), &log.attributes, log.time().unwrap_or(out.arrived), out);
    if let Some((trace, span)) = log.trace().zip(log.span()) {
        plain::add(scope, trace, score.under(span).under(trace), out);
    } else {
        let trace = log.key().as_role(Role::Trace);
        plain::add(scope, trace, score.under(trace), out);
    }
    true
}

pub fn on_span(scope: &Scope, span: &Span, out: &mut Sink<'_>) {
    for (position, event) in span.events.iter().enumerate() {
        if event.name == EVENT {
            let key = span.key().as_role(Role::Record).and(position.to_le_bytes());
            let at = time(event.time_unix_nano).unwrap_or(out.arrived);
            let score = score(key, &event.attributes, at, out);
            plain::add(scope, span.trace(), score.under(span.key()).under(span.trace()), out);
        }
    }
}

fn score(key: Key, attributes: &[KeyValue], at: Time, out: &mut Sink<'_>) -> Fact {
    let name = attributes.text("gen_ai.evaluation.name");
    let value = attributes.text("gen_ai.evaluation.score.value");
    let label = attributes.text("gen_ai.evaluation.score.label");
    let explanation =
        attributes.str("gen_ai.evaluation.explanation").map(|text| out.text(Field::Output, &text));
    let outcome = if attributes.has("error.type") { Outcome::Failed } else { Outcome::Completed };
    let title = format!("evaluation {name}: {}", format!("{value} {label}").trim());
    Fact::new(Kind::Other, &DIALECT, key)
        .named(title)
        .starting(at)
        .until(at)
        .ended(outcome)
        .with(explanation)
}
