//! Subagents. Their events are in their session's file.

use spanwatch_model::{Field, Key, Kind, Lifetime, Note, Observation, Outcome, Role};

use super::calls::Calls;
use super::event::Event;
use crate::agents::copilot_cli::read::keys;
use crate::api::Sink;

pub fn start(calls: &Calls, event: &Event<'_>, out: &mut Sink<'_>) {
    let is_in_background = event.get("executionMode").is("background");
    let subagent = event
        .fact(Kind::Subagent, key(event))
        .with_id(event.line.agent_id.text())
        .under(calls.key(&event.get("toolCallId").text()))
        .named(event.get("agentName").text())
        .starting(event.at)
        .lasting(if is_in_background { Lifetime::Background } else { Lifetime::WithParent })
        .note(Note::Task, event.get("agentDescription").str());
    out.fact(event.session, subagent);
    // Hooks can give its id as their session's.
    if let Some(id) = event.line.agent_id.str() {
        out.observe(event.session, Observation::SameSession(keys::session(&id)));
    }
}

pub fn give_task(event: &Event<'_>, out: &mut Sink<'_>) {
    let task = out.json(Field::Prompt, event.get("content"));
    // A subagent can be written to again, and slots keep the messages in order.
    let slot = (event.at.millis() / 1000) as u32;
    let task = task.map(|task| task.in_slot(slot).at(Some(event.at)));
    out.fact(event.session, event.fact(Kind::Subagent, key(event)).with(task));
}

pub fn end(event: &Event<'_>, out: &mut Sink<'_>) {
    let outcome = if event.line.kind.is("subagent.failed") {
        Outcome::Failed
    } else if event.get("cancelled").is_true() {
        Outcome::Unfinished
    } else {
        Outcome::Completed
    };
    let error = out.json(Field::Error, event.get("error"));
    let subagent = event.fact(Kind::Subagent, key(event)).until(event.at);
    out.fact(event.session, subagent.ended(outcome).with(error));
}

fn key(event: &Event<'_>) -> Key {
    event.agent.unwrap_or_else(|| Key::new(Role::Agent, &*event.get("toolCallId").text()))
}
