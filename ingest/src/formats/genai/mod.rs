//! The OpenTelemetry dialects of agent frameworks and model clients.
//!
//! Each dialect's module reads a span into a [`Step`], and [`Step::emit`] turns any step into
//! facts. A producer that builds on a dialect can read a step with it, amend that, and emit it.

mod adk;
mod ai_sdk;
mod autogen;
pub mod conversation;
mod events;
mod exported;
mod langchain;
mod langfuse;
mod langsmith;
pub mod messages;
mod mlflow;
mod openinference;
mod openllmetry;
mod pauses;
pub mod semconv;
pub mod step;
pub mod usage;
pub mod values;

use spanwatch_model::{Channel, Counted, Dialect};

use crate::api::{Producer, Sink};
use crate::wire::otlp::{LogRecord, Scope, Span};
use step::Step;

/// A span can carry two vocabularies, and the vendor's says more, so the semantic conventions come
/// last.
const DIALECTS: [fn(&Scope, &Span) -> Option<Step>; 8] = [
    ai_sdk::read,
    openinference::read,
    langsmith::read,
    langfuse::read,
    mlflow::read,
    adk::read,
    openllmetry::read,
    semconv::read,
];

#[derive(Default)]
struct Telemetry {
    events: events::Events,
}

pub fn telemetry() -> Box<dyn Producer> {
    Box::<Telemetry>::default()
}

/// A span as the first dialect that knows it reads it.
pub fn read(scope: &Scope, span: &Span) -> Option<Step> {
    DIALECTS.iter().find_map(|read| read(scope, span))
}

impl Producer for Telemetry {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if exported::read(scope, span, out) || autogen::read(scope, span, out) {
            return true;
        }
        let Some(step) = read(scope, span) else {
            // An application often puts the session's id on its own span only.
            step::join_session(scope, span, out);
            return false;
        };
        step.emit(scope, span, out);
        self.events.span_ended(scope, span, out);
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        self.events.read(scope, log, out)
    }
}

const fn dialect(name: &'static str, channel: Channel) -> Dialect {
    Dialect { name, channel, counts: Counted::all(), expects: &[] }
}
