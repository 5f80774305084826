//! What LangChain and LangGraph put in a span, whichever convention carries it: agents, wrapped
//! results and interrupts.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use spanwatch_model::{Fact, Hint, Key, Outcome, Role, WaitReason};

use crate::formats::genai::pauses;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::values::{items, member, string};
use crate::wire::otlp::{Exception, Span};

/// The nodes and runnables that the library itself puts around a model or a tool.
const WRAPPERS: [&str; 9] = [
    "model",
    "model_request",
    "tools",
    "agent",
    "call_model",
    "should_continue",
    "tools_condition",
    "Prompt",
    "__start__",
];

/// What a chain is. `agent` is the name that its metadata gives the agent it belongs to.
pub fn chain(span: &Span, agent: Option<&str>) -> Operation {
    let name = span.name();
    let is_wrapper = WRAPPERS.contains(&&*name)
        || ["Runnable", "ChannelWrite", "Branch<"].iter().any(|start| name.starts_with(start))
        || ["PromptTemplate", "OutputParser", ".wrap_tool_call", ".wrap_model_call"]
            .iter()
            .any(|end| name.ends_with(end));
    if span.parent().is_none()
        || agent == Some(&name)
        || matches!(&*name, "LangGraph" | "AgentExecutor")
    {
        Operation::Agent
    } else if is_wrapper {
        Operation::Bookkeeping
    } else {
        Operation::Other
    }
}

/// Unwraps a tool's result, and reads an interrupt as a pause. `thread` is the id of the graph's
/// thread.
pub fn amend(mut step: Step, span: &Span, thread: Option<&str>) -> Step {
    if step.operation == Operation::Tool {
        unwrap_tool_message(&mut step);
    }
    // The traces before and after a pause have only their thread in common.
    let thread = thread.map(|thread| Key::new(Role::Record, thread).and("paused"));
    add_pauses(&mut step, span, thread);
    if step.operation == Operation::Agent {
        add_answers(&mut step, span, thread);
    }
    step
}

/// A tool's output can be a whole `ToolMessage`, with the call's id and status.
fn unwrap_tool_message(step: &mut Step) {
    let Some(output) = &step.output else { return };
    let mut message = member(output, &["data", "output", "kwargs"]).unwrap_or(output);
    // A handoff returns a command, which ends its update of the history with the result.
    if let Some(last) = items(member(message, &["update/messages"])).last() {
        message = member(last, &["data", "kwargs"]).unwrap_or(last);
    }
    if message.get("tool_call_id").is_none() {
        return;
    }
    if let Some(id) = string(message, &["tool_call_id"]) {
        step.id = id.to_owned();
    }
    if message["status"] == "error" {
        step.error.get_or_insert_default();
    }
    step.output = message.get("content").cloned();
}

/// A graph stops to ask by raising an exception, which names each of its interrupts.
fn add_pauses(step: &mut Step, span: &Span, thread: Option<Key>) {
    let Some(exception) = interrupt(span) else { return };
    step.error = None;
    let mut keys: Vec<Key> = INTERRUPT_ID
        .captures_iter(&exception)
        .map(|found| Key::new(Role::Wait, &found[1]))
        .collect();
    if keys.is_empty() {
        keys.push(span.trace().as_role(Role::Wait));
    }
    for key in keys {
        let pause = pauses::pause(step.dialect, key).starting(span.end());
        step.pauses.push(pause.under(span.key()).under(span.trace()).under(thread));
    }
}

/// A graph is resumed with an answer for each interrupt's id, or with one bare answer.
fn add_answers(step: &mut Step, span: &Span, thread: Option<Key>) {
    let Some(input) = &step.input else { return };
    let Some(resume) = member(input, &["resume", "input/resume"]) else { return };
    let answer = |key: Key, value: &Value| {
        let wait =
            pauses::pause(step.dialect, key).under(span.trace()).under(thread).until(span.start());
        match is_approval(value) {
            Some(approved) => {
                wait.ended(pauses::verdict(approved)).waiting_for(WaitReason::Permission)
            }
            None => wait.ended(Outcome::Completed).waiting_for(WaitReason::Question),
        }
    };
    let by_id = resume.as_object().into_iter().flatten().filter(|(id, _)| is_interrupt_id(id));
    let mut answers: Vec<Fact> =
        by_id.map(|(id, value)| answer(Key::new(Role::Wait, id), value)).collect();
    if answers.is_empty() {
        answers.push(answer(span.key().as_role(Role::Wait), resume).hint(Hint::AnswersLatestPause));
    }
    step.hint = Some(Hint::Resumes);
    step.extras.extend(answers);
}

static INTERRUPT_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"id['"]?[=:] ?['"]([0-9a-f]{32})['"]"#).expect("the pattern is valid")
});

fn is_interrupt_id(key: &str) -> bool {
    key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The text of the exception with which a graph stops to ask.
fn interrupt(span: &Span) -> Option<String> {
    let Exception { class, message, .. } = span.exception()?;
    let is_interrupt = ["GraphInterrupt", "NodeInterrupt"].iter().any(|name| {
        class.ends_with(name) || message.strip_prefix(name).is_some_and(|it| it.starts_with('('))
    });
    is_interrupt.then(|| message.into_owned())
}

/// The answer is whatever the application chose. None unless it is plainly a yes or a no.
fn is_approval(answer: &Value) -> Option<bool> {
    let decision = items(answer.get("decisions")).first().unwrap_or(answer);
    match member(decision, &["type", "approved"]).unwrap_or(decision) {
        Value::Bool(approved) => Some(*approved),
        Value::String(word) if matches!(word.as_str(), "approve" | "accept" | "edit") => Some(true),
        Value::String(word) if matches!(word.as_str(), "reject" | "deny") => Some(false),
        _ => None,
    }
}
