//! Hands each span to the first convention that knows it.

use spanwatch_model::Time;

use super::conventions::{
    adk, ai_sdk, autogen, haystack, langfuse, langsmith, litellm, mastra, mlflow, openinference,
    openllmetry, semconv,
};
use super::log_events::LogEvents;
use super::step::Step;
use super::trace::{self, SessionIds};
use super::{exported, guardrails, scores, switches};
use crate::api::{Producer, Sink};
use crate::wire::otlp::{LogRecord, Scope, Span};

/// A span can follow two conventions, and the vendor's says more, so the semantic conventions come
/// last.
const CONVENTIONS: [fn(&Scope, &Span) -> Option<Step>; 11] = [
    ai_sdk::read,
    openinference::read,
    langsmith::read,
    langfuse::read,
    mlflow::read,
    adk::read,
    haystack::read,
    mastra::read,
    litellm::read,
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

pub(super) fn step(scope: &Scope, span: &Span) -> Option<Step> {
    CONVENTIONS.iter().find_map(|read| read(scope, span))
}

impl Producer for Telemetry {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        if exported::read(scope, span, out) || autogen::read(scope, span, out) {
            return true;
        }
        let Some(mut step) = step(scope, span) else {
            // An application often puts the session's id on its own span only.
            trace::join_session(scope, span, SessionIds::OfApplication, out);
            return false;
        };
        step.session_ids = SessionIds::OfApplication;
        step.no_usage.get_or_insert_with(|| switches::for_usage(scope, &span.attributes));
        step.extras.extend(guardrails::tripped_in(span, step.dialect));
        step.emit(scope, span, out);
        scores::on_span(scope, span, out);
        self.log_events.span_ended(scope, span, out);
        true
    }

    fn log(&mut self, scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) -> bool {
        scores::in_log(scope, log, out) || self.log_events.read(scope, log, out)
    }

    fn is_midway(&self, now: Time) -> bool {
        self.log_events.awaits_a_reply(now)
    }
}
