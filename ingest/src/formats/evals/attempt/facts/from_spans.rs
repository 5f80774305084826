//! The facts of spans: measured times for what the steps list, and whole nodes for what they do
//! not, such as a subagent's work.

use spanwatch_model::{Fact, Field, Key, Kind, Outcome, Role, ToolClass, Usage};

use super::context::{Context, SPANS, content, span_key, step_key};
use crate::api::Sink;
use crate::formats::evals::attempt::attempt_log::Text;
use crate::formats::evals::attempt::spans::{Span, SpanKind};

pub(super) fn emit(
    context: &Context<'_>,
    index: usize,
    round: usize,
    turn: Key,
    out: &mut Sink<'_>,
) {
    let spans = &context.log.spans;
    let span = &spans[index];
    let call = context.calls.of_span(index);
    let key = call_key(context, index);
    // The steps are the main agent's, so a span that one of them claims is no subagent's work.
    let above = if call.is_some() { None } else { context.subagent_above(index) };
    let owner = above.map(|above| call_key(context, above).as_role(Role::Agent));
    let node = |kind, key| timed(kind, key, span).named(&span.name).under(owner).under(turn);

    if span.kind == SpanKind::Model {
        let mut request = node(Kind::Request, span_key(Role::Request, index));
        if context.trusts_span_tokens {
            request = request.used(Usage::from(span.tokens));
        }
        context.emit(request, span.record, out);
        return;
    }

    let mut is_call = span.kind == SpanKind::Tool;
    if context.is_subagent(index) {
        // The call that started it is the span around it, or else this span is both.
        let starter = match span.parent {
            Some(parent) if call.is_none() && spans[parent].kind == SpanKind::Tool => parent,
            _ => index,
        };
        is_call = starter == index;
        let subagent = node(Kind::Subagent, key.as_role(Role::Agent));
        context.emit(subagent.under(call_key(context, starter)), span.record, out);
    }

    if let Some(call) = call {
        if call.was_asked_about {
            // The call began before its wait, and the span covers only what came after.
            context.emit(Fact::new(Kind::Tool, &SPANS, key).until(span.end), span.record, out);
            let execution = timed(Kind::Execution, key.as_role(Role::Execution), span);
            context.emit(execution.under(key), span.record, out);
        } else {
            context.emit(timed(Kind::Tool, key, span), span.record, out);
        }
        return;
    }

    // Steps list all of the main agent's calls, even those that found no span, unless the round
    // lost its steps.
    let is_unlisted = owner.is_some() || context.log.rounds[round].steps.is_empty();
    if is_call && is_unlisted {
        let call = unlisted_call(node(Kind::Tool, key), span, out);
        context.emit(call, span.record, out);
    }
}

/// The key of the call that a span is.
fn call_key(context: &Context<'_>, span: usize) -> Key {
    match context.calls.of_span(span) {
        Some(call) => step_key(Role::Tool, call.made_at),
        None => span_key(Role::Tool, span),
    }
}

fn timed(kind: Kind, key: Key, span: &Span<'_>) -> Fact {
    let outcome = if span.failed { Outcome::Failed } else { Outcome::Completed };
    Fact::new(kind, &SPANS, key).starting(span.start).until(span.end).ended(outcome)
}

/// Adds what a step would have said of a call.
fn unlisted_call(call: Fact, span: &Span<'_>, out: &mut Sink<'_>) -> Fact {
    let id = span.call_id.as_deref().unwrap_or(&span.id);
    let mut call = out.tools().named(call.with_id(id), &span.name);
    if call.class().is_none() && span.kind == SpanKind::Agent {
        call = call.classed(ToolClass::Subagent);
    }
    let input = content(Field::Input, Text::whole(span.input), out);
    let output = content(Field::Output, Text::whole(span.output), out);
    call.with(input).with(output)
}
