//! Thinking, what agents and hooks tell the model, and the user's shell commands.

use spanwatch_model::{Author, Content, Fact, Field, Kind, Outcome};

use super::context::Context;
use super::ends::End;
use super::line::{Payload, parts, texts};
use super::subagents::Subagents;
use crate::agents::codex::read::{prompt, switches};
use crate::api::Sink;
use crate::wire::json::Raw;

pub fn thinking(payload: &Payload<'_>, out: &mut Sink<'_>) -> Vec<Content> {
    let mut all = parts(payload.summary);
    all.extend(parts(payload.content));
    if all.is_empty() {
        return vec![Content::withheld(Field::Thinking, &switches::THINKING)];
    }
    texts(Field::Thinking, &all, out)
}

/// A task for this subagent, or a message or report from another.
pub fn from_agent(
    payload: &Payload<'_>,
    subagents: &mut Subagents,
    context: Context,
    out: &mut Sink<'_>,
) {
    let text = parts(payload.content).first().map(|part| part.text).unwrap_or_default();
    let whole = text.text();
    let (heading, body) = whole.split_once("Payload:\n").unwrap_or(("", &whole));
    // A task's own text is encrypted. The call that started the subagent has it.
    if body.is_empty() && heading.contains("NEW_TASK") {
        return;
    }
    let author = payload.author.text();
    if heading.contains("FINAL_ANSWER") {
        subagents.reported(&author, Outcome::Completed, body, context, out);
    }
    let said = if body.is_empty() {
        Some(Content::withheld(Field::Prompt, &switches::AGENT_MESSAGE))
    } else {
        out.json_headed(Field::Prompt, text, body)
    };
    out.fact(context.session, not_typed(context, out).with(said).note("from", Some(author)));
}

/// Reads a message with the `user` role if it is a subagent's report, as older versions write one.
pub fn notification(
    payload: &Payload<'_>,
    subagents: &mut Subagents,
    context: Context,
    out: &mut Sink<'_>,
) {
    const TAG: &str = "subagent_notification";
    if !payload.content.json().is_some_and(|json| json.contains(TAG)) {
        return;
    }
    for part in parts(payload.content) {
        let text = part.text.text();
        let Some(json) = prompt::enclosed(&text, TAG) else { continue };
        let report = Raw::of(json).object();
        let agent = report.get("agent_path").or(report.get("agent_id")).text();
        let status = report.get("status");
        subagents.status(&agent, status, context, out);
        let headline = status.get("completed").or(status.get("errored")).or(status).text();
        let said = out.json_headed(Field::Prompt, part.text, &headline);
        out.fact(context.session, not_typed(context, out).with(said).note("from", Some(agent)));
    }
}

/// The parts of a message that Codex added to the conversation itself.
pub fn additions(item: &Payload<'_>, context: Context, out: &mut Sink<'_>) -> Vec<Content> {
    const INSTRUCTIONS: [&str; 2] = ["# AGENTS.md instructions", "<user_instructions>"];
    let is_developers = item.role.is("developer");
    if !is_developers && !item.role.is("user") {
        return Vec::new();
    }
    let mut added = Vec::new();
    for (part, index) in parts(item.content).iter().zip(0..) {
        let text = part.text.text();
        let piece = if INSTRUCTIONS.iter().any(|start| text.starts_with(start)) {
            out.json_headed(Field::Context, part.text, "AGENTS.md")
        } else if is_developers || text.starts_with("<environment_context>") {
            out.json(Field::Reminder, part.text)
        } else {
            None
        };
        // The line is longer than it has parts, so no two lines share a slot.
        let slot = (out.offset() as u32).wrapping_add(index);
        added.extend(piece.map(|piece| piece.at(Some(context.at)).in_slot(slot)));
    }
    added
}

/// What a hook told the model, to keep the turn going.
pub fn from_hook(item: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
    let said = texts(Field::Prompt, &parts(item.fragments), out);
    out.fact(context.session, not_typed(context, out).with(said).note("from", Some("a hook")));
}

/// A subagent can be given more tasks, which add up.
pub fn later_task(task: Content, context: Context) -> Content {
    let slot = ((context.at.millis() / 100) as u32).wrapping_add(task.slot());
    task.in_slot(slot)
}

pub fn user_shell(end: &End<'_>, context: Context, out: &mut Sink<'_>) {
    let shell = context
        .remark(Kind::Other, out)
        .named("your shell")
        .starting(end.start(context.at))
        .ended(end.outcome)
        .with(end.input(out))
        .with(end.printed(out));
    out.fact(context.session, shell);
}

fn not_typed(context: Context, out: &Sink<'_>) -> Fact {
    context.remark(Kind::Prompt, out).written_by(Author::Agent)
}
