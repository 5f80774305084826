//! Texts that need no state to be read: thinking, agents' messages, and the user's shell commands.

use spanwatch_model::{Author, Content, Field, Kind};

use super::context::Context;
use super::line::{Payload, parts, texts};
use crate::agents::codex::read::{output, switches};
use crate::api::Sink;

pub fn thinking(payload: &Payload<'_>, out: &mut Sink<'_>) -> Vec<Content> {
    let mut all = parts(payload.summary);
    all.extend(parts(payload.content));
    if all.is_empty() {
        return vec![Content::withheld(Field::Thinking, &switches::THINKING)];
    }
    texts(Field::Thinking, &all, out)
}

/// A task for this subagent, or a report from another.
pub fn from_agent(payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
    let Some(text) = parts(payload.content).first().map(|part| part.text) else { return };
    let whole = text.text();
    let (heading, body) = whole.split_once("Payload:\n").unwrap_or(("", &whole));
    // A task's own text is encrypted. The call that started the subagent has it.
    if body.is_empty() && heading.contains("NEW_TASK") {
        return;
    }
    let message = context
        .remark(Kind::Prompt, out)
        .with(out.json_headed(Field::Prompt, text, body))
        .written_by(Author::Agent)
        .note("from", payload.author.str());
    out.fact(context.session, message);
}

/// A subagent can be given more tasks, which add up.
pub fn later_task(task: Content, context: Context) -> Content {
    let slot = ((context.at.millis() / 100) as u32).wrapping_add(task.slot());
    task.in_slot(slot)
}

pub fn user_shell(typed: &str, payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
    let shell = context
        .remark(Kind::Other, out)
        .named("your shell")
        .starting(payload.started_at_ms.time())
        .ended(output::of_status(&payload.item.status.text()))
        .with([out.text(Field::Input, typed)])
        .with(out.json(Field::Output, payload.item.aggregated_output));
    out.fact(context.session, shell);
}
