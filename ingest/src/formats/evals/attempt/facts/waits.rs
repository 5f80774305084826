//! A prompt for a person. Its wait is the gap between the round that asked and the one that
//! answers.

use spanwatch_model::{Fact, Field, Hint, Kind, Outcome, Precision, Role, ToolClass, WaitReason};

use super::context::{Context, STEPS, content, step_key};
use crate::api::Sink;
use crate::formats::evals::attempt::attempt_log::{StepId, Subject};

pub(super) fn wait(
    context: &Context<'_>,
    id: StepId,
    about: &Subject<'_>,
    options: Option<&str>,
    out: &mut Sink<'_>,
) -> Fact {
    let call = context.calls.of_step(id);
    let is_question = match call {
        Some(call) => out.tools().class(call.name) == Some(ToolClass::Question),
        None => !matches!(about, Subject::Tool(_)),
    };
    let prompt = context.log.step(id).text.and_then(|text| out.json(Field::Input, text.value));
    let mut wait = Fact::new(Kind::Wait, &STEPS, step_key(Role::Wait, id))
        .under(call.map(|call| step_key(Role::Tool, call.made_at)))
        .with(prompt)
        .note("options", options)
        .asked()
        .waiting_for(if is_question { WaitReason::Question } else { WaitReason::Permission });

    let asking = &context.windows[id.round];
    let next_round = id.round + 1;
    if !context.log.is_answer(next_round) {
        return wait.starting(asking.worked_until);
    }
    let answering = &context.windows[next_round];
    if !(asking.is_measured && answering.is_measured) {
        wait = wait.timed(Precision::Estimated).hint(Hint::Untimed);
    }
    // Option ids are the agent's own, so only the call's result says whether the answer was a yes.
    let was_refused = call.is_some_and(|call| call.was_refused());
    if !is_question && call.is_none_or(|call| call.result.is_none() && call.span.is_none()) {
        wait = wait.hint(Hint::AnswerUnseen);
    }
    wait.with(content(Field::Output, context.log.rounds[next_round].message, out))
        .starting(asking.end)
        .until(answering.start)
        .ended(if was_refused { Outcome::Rejected } else { Outcome::Completed })
}
