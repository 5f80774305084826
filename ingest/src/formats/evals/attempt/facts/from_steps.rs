//! The facts of a round's steps: what was said, called and returned, at estimated times.

use spanwatch_model::{
    Fact, Field, Hint, Key, Kind, Outcome, Precision, Purpose, Role, Time, ToolClass,
};

use super::context::{Context, STEPS, content, span_key, step_key};
use super::waits;
use crate::api::Sink;
use crate::formats::evals::attempt::attempt_log::{StepId, StepKind};
use crate::formats::evals::attempt::spans::SpanKind;
use crate::formats::evals::attempt::step_times::{self, TICK};

pub(super) fn emit(context: &Context<'_>, round: usize, turn: Key, out: &mut Sink<'_>) {
    let window = &context.windows[round];
    let is_main_request = |&span: &usize| {
        context.log.spans[span].kind == SpanKind::Model && context.subagent_above(span).is_none()
    };
    let mut walk = Walk {
        context,
        turn,
        request_spans: window.spans.clone().filter(is_main_request).collect(),
        inferred: InferredRequest::NoneYet,
        reached: window.start,
    };
    let times = step_times::in_round(round, context.log, &context.calls, window);
    for (step, time) in times.into_iter().enumerate() {
        let id = StepId { round, step };
        if let Some(fact) = walk.step(id, time, out) {
            context.emit(fact, context.log.step(id).record, out);
        }
    }
}

/// A pass over one round's steps, in their order.
struct Walk<'a> {
    context: &'a Context<'a>,
    turn: Key,
    /// The spans of the main agent's requests in this round.
    request_spans: Vec<usize>,
    inferred: InferredRequest,
    /// How far the steps so far have come. A step that has no time of its own is put here.
    reached: Time,
}

/// In a round without spans, a request is known only by what it said.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InferredRequest {
    NoneYet,
    Open(Key),
    /// A result has come since.
    Over,
}

impl Walk<'_> {
    fn step(&mut self, id: StepId, time: Time, out: &mut Sink<'_>) -> Option<Fact> {
        let kind = &self.context.log.step(id).kind;
        let request = match kind {
            // Only words show that the model was asked again.
            StepKind::Call { .. } if self.inferred == InferredRequest::Over => None,
            StepKind::Reply | StepKind::Thinking | StepKind::Call { .. } => {
                Some(self.request(id, time, out))
            }
            _ => None,
        };
        // One tick for an inferred request, and one for the step itself.
        self.reached = self.reached + TICK + TICK;
        match kind {
            StepKind::Reply => Some(self.words(id, Field::Reply, request?, out)),
            StepKind::Thinking => Some(self.words(id, Field::Thinking, request?, out)),
            StepKind::Call { class, .. } => {
                self.reached = self.reached.max(time);
                Some(self.call(id, *class, out)?.under(request).starting(time))
            }
            StepKind::Result { outcome, .. } => {
                self.reached = self.reached.max(time);
                if let InferredRequest::Open(_) = self.inferred {
                    self.inferred = InferredRequest::Over;
                }
                Some(self.result(id, out)?.ended(*outcome).until(time))
            }
            StepKind::Ask { about, options } => {
                Some(waits::wait(self.context, id, about, options.as_deref(), out).under(self.turn))
            }
            StepKind::Error => Some(self.error(id, time, out)),
            StepKind::Compaction => {
                Some(self.row(id, "compaction", Field::Output, out).made_for(Purpose::Compaction))
            }
            StepKind::Other(name) => Some(self.row(id, name, Field::Output, out)),
        }
    }

    /// The request that a step came from: the latest whose span had begun, or else one inferred.
    fn request(&mut self, id: StepId, time: Time, out: &mut Sink<'_>) -> Key {
        let spans = &self.context.log.spans;
        let begun = self.request_spans.partition_point(|&span| spans[span].start < time);
        if let Some(&span) = self.request_spans.get(begun.saturating_sub(1)) {
            self.reached = self.reached.max(spans[span].start);
            return span_key(Role::Request, span);
        }
        if let InferredRequest::Open(key) = self.inferred {
            return key;
        }
        let key = step_key(Role::Request, id);
        self.inferred = InferredRequest::Open(key);
        // It began when the last result came.
        let request = Fact::new(Kind::Request, &STEPS, key)
            .under(self.turn)
            .named(self.context.evaluation.attempt.model.as_deref().unwrap_or_default())
            .starting(self.reached + TICK)
            .until(time)
            .ended(Outcome::Completed)
            .timed(Precision::Estimated)
            .hint(Hint::Untimed);
        self.context.emit(request, self.context.log.step(id).record, out);
        key
    }

    fn words(&self, id: StepId, field: Field, request: Key, out: &mut Sink<'_>) -> Fact {
        let words = content(field, self.context.log.step(id).text, out);
        Fact::new(Kind::Request, &STEPS, request)
            .under(self.turn)
            .with(words.map(|words| words.in_slot(id.step as u32)))
    }

    fn call(&self, id: StepId, class: Option<ToolClass>, out: &mut Sink<'_>) -> Option<Fact> {
        let step = self.context.log.step(id);
        let call = self.context.calls.of_step(id)?;
        let key = step_key(Role::Tool, id);
        let fact = Fact::new(Kind::Tool, &STEPS, key).with_id(call.id).under(self.turn);
        let mut fact = out.tools().named(fact, call.name);
        if call.starts_subagent {
            fact = fact.classed(ToolClass::Subagent);
            let subagent = Fact::new(Kind::Subagent, &STEPS, key.as_role(Role::Agent));
            self.context.emit(subagent.under(key).named(call.name), step.record, out);
        } else if class.is_some() {
            fact = fact.classed(class);
        }
        if call.span.is_none() && !call.was_asked_about {
            fact = fact.hint(Hint::Untimed);
        }
        if call.is_span_guessed {
            fact = fact.note("span found", Some("by name or order, not by id"));
        }
        Some(fact.with(content(Field::Input, step.text, out)).start_estimated())
    }

    fn result(&self, id: StepId, out: &mut Sink<'_>) -> Option<Fact> {
        let Some(call) = self.context.calls.of_step(id) else {
            out.damaged("a tool result has no call");
            return None;
        };
        let output = content(Field::Output, self.context.log.step(id).text, out);
        let fact = Fact::new(Kind::Tool, &STEPS, step_key(Role::Tool, call.made_at));
        Some(fact.with(output).end_estimated())
    }

    /// Adapters report harmless warnings as errors too, so one counts as a failure only if its
    /// round failed.
    fn error(&self, id: StepId, time: Time, out: &mut Sink<'_>) -> Fact {
        if self.context.outcome_of(id.round) != Outcome::Failed {
            return self.row(id, "warning", Field::Output, out);
        }
        let at = self.reached.max(time);
        self.row(id, "error", Field::Error, out).starting(at).until(at).ended(Outcome::Failed)
    }

    /// A step that is no request, call or wait.
    fn row(&self, id: StepId, name: &str, field: Field, out: &mut Sink<'_>) -> Fact {
        Fact::new(Kind::Other, &STEPS, step_key(Role::Record, id))
            .under(self.turn)
            .named(name)
            .with(content(field, self.context.log.step(id).text, out))
            .starting(self.reached)
            .until(self.reached)
            .ended(Outcome::Completed)
            .timed(Precision::Estimated)
    }
}
