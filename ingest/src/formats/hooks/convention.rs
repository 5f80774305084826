//! The payloads and replies that several agents share: `PreToolUse` in, `hookSpecificOutput` out.
//! Each of those agents starts from these functions, and adds what is its own.

use std::time::Duration;

use serde_json::{Value, json};
use spanwatch_model::{Author, Outcome};

use crate::api::hooks::{Call, CallResult, Decision, Event, Hook};
use crate::wire::json::Object;

const BEFORE_CALL: &str = "PreToolUse";
const PERMISSION_REQUEST: &str = "PermissionRequest";

pub fn fits(payload: &Object<'_>) -> bool {
    payload.has("hook_event_name") && payload.has("session_id")
}

/// Leaves out the turn, whose member each agent names differently.
pub fn read<'a>(payload: &Object<'a>) -> Option<Hook<'a>> {
    if !fits(payload) {
        return None;
    }
    Some(Hook {
        cwd: payload.get("cwd").str(),
        subagent: payload.get("agent_id").str(),
        subagent_name: payload.get("agent_type").str(),
        ..Hook::new(payload.get("session_id").text(), event(payload))
    })
}

fn event<'a>(payload: &Object<'a>) -> Event<'a> {
    let call = || Call {
        id: payload.get("tool_use_id").text(),
        tool: payload.get("tool_name").text(),
        input: payload.get("tool_input"),
    };
    let turn_end = |outcome| Event::TurnEnd {
        outcome,
        open_prompts_were_refused: payload.get("reason").is("permission_denied"),
    };
    let name = payload.get("hook_event_name").text();
    match &*name {
        "UserPromptSubmit" => Event::Prompt { text: payload.get("prompt"), author: Author::Person },
        BEFORE_CALL => Event::BeforeCall(call()),
        PERMISSION_REQUEST => Event::PermissionRequest(call()),
        "PostToolUse" | "PostToolUseFailure" => Event::AfterCall(call()),
        "PreModelRequest" => Event::BeforeRequest,
        "Stop" => turn_end(Outcome::Completed),
        "StopFailure" => turn_end(Outcome::Failed),
        "Interrupt" => turn_end(Outcome::Unfinished),
        "SubagentStart" => Event::SubagentStart { task: None },
        "SubagentStop" => Event::SubagentEnd,
        "SessionEnd" => Event::SessionEnd,
        // Other channels say all that these do.
        "SessionStart" | "Notification" | "PostToolBatch" | "PostModelRequest" | "PreCompact"
        | "PostCompact" | "PermissionDenied" => Event::Ignored,
        _ => Event::Unknown(name),
    }
}

pub fn result<'a>(payload: &Object<'a>) -> CallResult<'a> {
    let error = payload.get("error");
    let outcome = if payload.get("is_interrupt").is_true() {
        Outcome::Unfinished
    } else if error.exists() {
        Outcome::Failed
    } else {
        Outcome::Completed
    };
    CallResult {
        outcome,
        output: payload.get("tool_response"),
        error,
        duration: payload.get("duration_ms").u64().map(Duration::from_millis),
        subagent: None,
    }
}

pub fn is_before_call(payload: &Object<'_>) -> bool {
    payload.get("hook_event_name").is(BEFORE_CALL)
}

/// The reply for a call that a breakpoint has stopped.
pub fn stop_reply(decision: &Decision) -> Value {
    let refusal = |verdict: &str, reason: &str| {
        json!({
            "permissionDecision": verdict,
            "permissionDecisionReason": reason,
        })
    };
    let output = match decision {
        Decision::Allow => json!({"permissionDecision": "allow"}),
        Decision::AllowEdited(input) => {
            json!({"permissionDecision": "allow", "updatedInput": input})
        }
        Decision::Ask(reason) => refusal("ask", reason),
        Decision::Deny(reason) => refusal("deny", reason),
        Decision::AllowForSession | Decision::Replies(_) => refusal("deny", Decision::MISFIT),
    };
    reply(BEFORE_CALL, output)
}

/// The reply that allows a permission request. `more` is an object of further members.
pub fn allow(more: Value) -> Value {
    let mut decision = json!({"behavior": "allow"});
    if let Value::Object(members) = more {
        for (name, value) in members {
            decision[name] = value;
        }
    }
    reply(PERMISSION_REQUEST, json!({"decision": decision}))
}

/// The reply that denies a permission request.
pub fn deny(reason: &str) -> Value {
    reply(PERMISSION_REQUEST, json!({"decision": {"behavior": "deny", "message": reason}}))
}

fn reply(event: &str, mut output: Value) -> Value {
    output["hookEventName"] = json!(event);
    json!({"hookSpecificOutput": output})
}
