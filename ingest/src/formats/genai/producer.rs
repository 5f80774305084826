//! Hands each span to the first convention that knows it.

use super::conventions::{
    adk, ai_sdk, autogen, langfuse, langsmith, mlflow, openinference, openllmetry, semconv,
};
use super::log_events::LogEvents;
use super::step::Step;
use super::{exported, scores, trace};
use crate::api::{Producer, Sink};
use crate::wire::otlp::{LogRecord, Scope, Span};

/// A span can follow two conventions, and the vendor's says more, so the semantic conventions come
/// last.
const CONVENTIONS: [fn(&Scope, &Span) -> Option<Step>; 8] = [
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
    log_events: LogEvents,
}

pub fn telemetry() -> Box<dyn Producer> {
    Box::<Telemetry>::default()
}

impl Producer for Telemetry {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if exported::read(scope, span, out) || autogen::read(scope, span, out) {
            return true;
        }
        let Some(step) = CONVENTIONS.iter().find_map(|read| read(scope, span)) else {
            // An application often puts the session's id on its own span only.
            trace::join_session(scope, span, out);
            return false;
        };
        step.emit(scope, span, out);
        scores::on_span(scope, span, out);
        self.log_events.span_ended(scope, span, out);
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        scores::in_log(scope, log, out) || self.log_events.read(scope, log, out)
    }
}
