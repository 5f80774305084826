//! An attempt's turns, each with the facts of its steps and its spans.

use spanwatch_model::{Evaluation, Fact, Field, Hint, Key, Kind, Outcome, Precision, Role};

use super::context::{Context, STEPS, content, step_key};
use super::{from_spans, from_steps};
use crate::api::Sink;
use crate::formats::evals::attempt::attempt_log::{AttemptLog, StepId};
use crate::formats::evals::attempt::{spans, windows};
use crate::storage::bodies::Position;

/// Emits the facts of all that happened in an attempt.
pub fn emit(mut log: AttemptLog<'_>, evaluation: &Evaluation, out: &mut Sink<'_>) {
    spans::prepare(&mut log.spans);
    let windows = windows::of_rounds(&mut log, &evaluation.attempt);
    let context = Context::new(&log, &windows, evaluation, out);

    // The steps' text then stays in their file, and is not copied to the spool.
    let text = log.steps_file.map_or("", |file| &file.text);
    let position = context.steps_file.map(|file| Position { source: file.source, offset: 0 });
    out.within(text.as_bytes(), position, |out| emit_rounds(&context, out));
}

fn emit_rounds(context: &Context<'_>, out: &mut Sink<'_>) {
    let mut first_of_turn = 0;
    for (round, window) in context.windows.iter().enumerate() {
        if !context.log.is_answer(round) {
            first_of_turn = round;
        }
        let turn = step_key(Role::Turn, StepId { round: first_of_turn, step: 0 });
        emit_turn(context, round, turn, out);
        from_steps::emit(context, round, turn, out);
        for span in window.spans.clone() {
            from_spans::emit(context, span, round, turn, out);
        }
    }
}

/// A round that is an answer only moves the end of its turn.
fn emit_turn(context: &Context<'_>, index: usize, key: Key, out: &mut Sink<'_>) {
    let round = &context.log.rounds[index];
    let window = &context.windows[index];
    let outcome = context.outcome_of(index);
    let mut turn = Fact::new(Kind::Turn, &STEPS, key).until(window.worked_until).ended(outcome);
    if !context.log.is_answer(index) {
        turn = turn.starting(window.start).with(content(Field::Prompt, round.message, out));
    }
    if context.is_last(index)
        && outcome == Outcome::Failed
        && let Some(error) = &context.evaluation.error
    {
        turn = turn.with([out.text(Field::Error, error)]);
    }
    if !window.is_measured {
        turn = turn.timed(Precision::Estimated);
        // The attempt's duration says something about a turn only if that is its only one.
        if context.log.rounds.len() > 1 || context.evaluation.attempt.duration.is_none() {
            turn = turn.hint(Hint::Untimed);
        }
    }
    context.emit(turn, round.record, out);
}
