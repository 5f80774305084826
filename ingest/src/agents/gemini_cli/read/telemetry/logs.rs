//! Log events: which are read, and those for prompts, compactions and subagents.

use spanwatch_model::{Author, Content, Fact, Field, Hint, Key, Kind, Outcome, Role};

use super::event::{DIALECT, Event};
use super::threads::{Phase, Thread, Threads};
use super::{calls, requests, session, switched_on};
use crate::agents::gemini_cli::read::remedies::{LOG_PROMPTS, NOT_LOGGED};
use crate::api::Sink;
use crate::formats::session_file::compaction;
use crate::wire::otlp::{Attributes, LogRecord, Scope};

type Read = fn(&Event<'_>, &mut Thread, &mut Sink<'_>);

pub fn read(name: &str, scope: &Scope, log: &LogRecord, threads: &mut Threads, out: &mut Sink<'_>) {
    let attributes = &log.attributes[..];
    let read: Read = match name {
        "user_prompt" => prompt,
        "api_request" => requests::begin,
        "api_response" => requests::complete,
        "api_error" => requests::fail,
        "tool_call" => calls::read,
        "slash_command" if attributes.is("command", "compress") => compress_command,
        "chat_compression" => compression,
        "agent.start" => start_subagent,
        "agent.finish" => finish_subagent,
        // Dozens of others count settings, start-up times and the like.
        _ => return,
    };
    let session = session(scope, attributes, out);
    let event = Event { log, attributes, session, at: log.time().unwrap_or(out.arrived) };
    read(&event, threads.of_prompt(session, &attributes.text("prompt_id")), out);
    if name == "agent.finish" {
        threads.forget(subagent_key(&event));
    }
}

fn prompt(event: &Event<'_>, thread: &mut Thread, out: &mut Sink<'_>) {
    let text = match event.attributes.str("prompt") {
        Some(text) => {
            switched_on(event.session, &LOG_PROMPTS, out);
            out.text(Field::Prompt, &text)
        }
        None => {
            let length = event.attributes.u64("prompt_length");
            Content::withheld(Field::Prompt, &NOT_LOGGED).of_size(length)
        }
    };
    // Its first request settles the start, which is when the chat file has the prompt too.
    let turn = begin_turn(event, thread, Phase::Preparing).start_estimated();
    out.fact(event.session, turn.with([text]));
}

fn compress_command(event: &Event<'_>, thread: &mut Thread, out: &mut Sink<'_>) {
    let turn = begin_turn(event, thread, Phase::Command).written_by(Author::Command);
    out.fact(event.session, turn.with([Content::inline(Field::Prompt, "/compress")]));
}

fn begin_turn(event: &Event<'_>, thread: &mut Thread, phase: Phase) -> Fact {
    let key = event.key(Role::Turn);
    *thread = Thread { parent: Some(key), phase, ..Thread::default() };
    Fact::new(Kind::Turn, &DIALECT, key).starting(event.at)
}

fn compression(event: &Event<'_>, thread: &mut Thread, out: &mut Sink<'_>) {
    let sizes = event.attributes.u64("tokens_before").zip(event.attributes.u64("tokens_after"));
    let node = compaction(&DIALECT, event.key(Role::Record), sizes)
        .under(thread.parent)
        .starting(event.at)
        .start_estimated()
        .until(event.at)
        .hint((thread.phase != Phase::Command).then_some(Hint::Automatic));
    out.fact(event.session, node);
}

fn start_subagent(event: &Event<'_>, _: &mut Thread, out: &mut Sink<'_>) {
    out.fact(event.session, subagent(event).starting(event.at));
}

fn finish_subagent(event: &Event<'_>, _: &mut Thread, out: &mut Sink<'_>) {
    let reason = event.attributes.text("terminate_reason");
    let outcome = match &*reason {
        "GOAL" => Outcome::Completed,
        "ABORTED" => Outcome::Unfinished,
        _ => Outcome::Failed,
    };
    let subagent = subagent(event).until(event.at).ended(outcome);
    out.fact(event.session, subagent.note("ended by", Some(reason)));
}

fn subagent(event: &Event<'_>) -> Fact {
    Fact::new(Kind::Subagent, &DIALECT, subagent_key(event))
        .with_id(event.attributes.text("agent_id"))
        .named(event.attributes.text("agent_name"))
}

fn subagent_key(event: &Event<'_>) -> Key {
    Key::new(Role::Agent, &*event.attributes.text("agent_id"))
}
