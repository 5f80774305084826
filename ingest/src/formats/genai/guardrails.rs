//! Guardrails. The OpenAI Agents SDK reports one that trips as an error of the span around it.

use spanwatch_model::{Content, Dialect, Fact, Field, Key, Kind, Outcome, Role};

use super::values::{from_python, string};
use crate::wire::otlp::Span;

pub const TRIPPED: &str = "The guardrail was tripped.";

/// What a guardrail's span and the error around it both know: that outer span, and the name.
pub fn key(outer: Key, name: &str) -> Key {
    outer.as_role(Role::Record).and("guardrail").and(name)
}

/// The failure of the guardrail that a span's error names.
pub fn tripped_in(span: &Span, dialect: &'static Dialect) -> Option<Fact> {
    let message = span.status_message();
    let details = from_python(message.strip_prefix("Guardrail tripwire triggered: ")?)?;
    let name = string(&details, &["guardrail"])?;
    let guardrail = Fact::new(Kind::Other, dialect, key(span.key(), name))
        .under(span.key())
        .under(span.trace())
        .named(title(name))
        .ended(Outcome::Failed);
    Some(guardrail.with([Content::inline(Field::Error, TRIPPED)]))
}

pub fn title(name: &str) -> String {
    format!("guardrail {name}")
}
