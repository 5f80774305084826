//! The `tool_call` log event. It has no call id, and comes when all of a reply's calls have ended.

use serde_json::Value;
use spanwatch_model::{Content, Fact, Field, Key, Kind, Outcome, Role, ToolClass, WaitReason};

use super::event::{DIALECT, Event};
use super::threads::Thread;
use crate::agents::gemini_cli::read::remedies::{NO_OUTPUT, NOT_LOGGED};
use crate::api::{Sink, tools};
use crate::formats::session_file::{asked_about, execution_of};
use crate::wire::json::Raw;
use crate::wire::otlp::Attributes;

pub fn read(event: &Event<'_>, thread: &mut Thread, out: &mut Sink<'_>) {
    let attributes = event.attributes;
    let key = event.key(Role::Tool);
    // The duration runs from the reply, through any wait, to the call's own end.
    let start = thread.reply.map_or(event.at - event.duration(), |(_, replied)| replied);
    let end = event.at.min(start + event.duration());
    let call = Fact::new(Kind::Tool, &DIALECT, key)
        .under(thread.reply.map(|(request, _)| request))
        .under(thread.parent)
        .starting(start)
        .until(end);
    let mut call = out.tools().named(call, &attributes.text("function_name"));

    // Other channels have the arguments on one line, and equal text helps to pair them.
    let arguments = attributes.str("function_args");
    let arguments = arguments.and_then(|json| serde_json::from_str::<Value>(&json).ok());
    call = call.with([match &arguments {
        Some(arguments) => tools::input(&arguments.to_string(), out),
        None => Content::withheld(Field::Input, &NOT_LOGGED),
    }]);
    let metadata = attributes.text("metadata");
    let metadata = Raw::of(&metadata).object();
    if let Some(id) = metadata.get("agentId").str() {
        let subagent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, &*id));
        out.mention(event.session, subagent.with_id(&id).under(key));
    }

    let was_denied = attributes.is("decision", "reject");
    let is_question = call.class() == Some(ToolClass::Question) && attributes.has("decision");
    if was_denied || is_question {
        let reason = if is_question { WaitReason::Question } else { WaitReason::Permission };
        let wait = asked_about(key, reason, &DIALECT).starting(start).start_estimated().until(end);
        let outcome = if was_denied { Some(Outcome::Rejected) } else { None };
        out.mention(event.session, wait.ended(outcome));
    }
    let error = attributes.str("error").map(|error| out.text(Field::Error, &error));
    if was_denied || attributes.is("error_type", "policy_violation") {
        return out.fact(event.session, call.ended(Outcome::Rejected).with(error));
    }
    // With no decision, it never got as far as running.
    if error.is_some() && !attributes.has("decision") {
        return out.fact(event.session, call.ended(Outcome::Failed).with(error));
    }

    let exit_code = metadata.get("exitCode").i64().unwrap_or(0);
    let command = arguments.as_ref().and_then(|arguments| arguments["command"].as_str());
    let may_have_found_nothing = tools::found_nothing(command.unwrap_or_default(), exit_code, "");
    let failure = if error.is_some() || (exit_code != 0 && !may_have_found_nothing) {
        Some(Outcome::Failed)
    } else if attributes.bool("success") == Some(false) {
        // A command that is interrupted goes on for a while after this.
        call = call.end_estimated();
        Some(Outcome::Unfinished)
    } else {
        None
    };
    // This record may be paired with a sibling of its call. So a failure is only the execution's,
    // and a channel with ids decides for the call.
    if let Some(outcome) = failure {
        let execution = execution_of(key, &DIALECT).until(end).ended(outcome);
        out.mention(event.session, execution.with(error.clone()));
    }
    if arguments.is_some() {
        call = call.with(error);
    }
    out.fact(event.session, call.with([Content::withheld(Field::Output, &NO_OUTPUT)]));
}
