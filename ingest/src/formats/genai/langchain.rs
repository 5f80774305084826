//! What LangChain and LangGraph put in a span, whichever dialect carries it: agents, wrapped
//! results and interrupts.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use spanwatch_model::{Hint, Key, Outcome, Role, WaitReason};

use super::pauses;
use super::step::{Operation, Step};
use super::values::{items, member, string};
use crate::wire::otlp::{Attributes, Span};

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
    let wrapped = step.output.as_ref().filter(|_| step.operation == Operation::Tool);
    let message =
        wrapped.and_then(|output| member(output, &["data", "output", "kwargs"]).or(Some(output)));
    if let Some(message) = message.filter(|message| message.get("tool_call_id").is_some()).cloned()
    {
        step.id = string(&message, &["tool_call_id"]).map_or(step.id, str::to_owned);
        step.output = message.get("content").cloned();
        step.error = step.error.or((message["status"] == "error").then(String::new));
    }
    // The traces before and after a pause have only their thread in common.
    let thread = thread.map(|thread| Key::new(Role::Record, thread).and("paused"));
    if let Some(interrupt) = interrupt(span) {
        step.error = None;
        let ids: Vec<&str> = INTERRUPT_ID
            .captures_iter(&interrupt)
            .filter_map(|found| Some(found.get(1)?.as_str()))
            .collect();
        let unnamed = ids.is_empty().then(|| span.trace().as_role(Role::Wait));
        for key in ids.iter().map(|id| Key::new(Role::Wait, id)).chain(unnamed) {
            let pause = pauses::pause(step.dialect, key)
                .under(span.key())
                .under(span.trace())
                .under(thread);
            step.pauses.push(pause.starting(span.end()));
        }
    }
    let resume =
        step.input.as_ref().and_then(|input| member(input, &["resume", "input/resume"])).cloned();
    if let Some(resume) = resume.filter(|_| step.operation == Operation::Agent) {
        step.hint = Some(Hint::Resumes);
        let by_id = resume.as_object().into_iter().flatten().filter(|(id, _)| is_interrupt_id(id));
        let mut answers: Vec<_> =
            by_id.map(|(id, value)| (Key::new(Role::Wait, id), value, None)).collect();
        if answers.is_empty() {
            answers.push((span.key().as_role(Role::Wait), &resume, Some(Hint::AnswersLatestPause)));
        }
        for (key, value, hint) in answers {
            let approved = is_approval(value);
            let answer = pauses::pause(step.dialect, key)
                .under(span.trace())
                .under(thread)
                .until(span.start());
            let answer =
                answer.ended(approved.map_or(Outcome::Completed, pauses::verdict)).hint(hint);
            step.extras.push(answer.waiting_for(if approved.is_none() {
                WaitReason::Question
            } else {
                WaitReason::Permission
            }));
        }
    }
    step
}

static INTERRUPT_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"id['"]?[=:] ?['"]([0-9a-f]{32})['"]"#).expect("the pattern is valid")
});

fn is_interrupt_id(key: &str) -> bool {
    key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The text of the exception with which a graph stops to ask.
fn interrupt(span: &Span) -> Option<String> {
    let exception = span.event("exception")?;
    let message = exception.text("exception.message");
    let is_interrupt = exception.text("exception.type").ends_with("GraphInterrupt")
        || message.starts_with("GraphInterrupt(");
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
