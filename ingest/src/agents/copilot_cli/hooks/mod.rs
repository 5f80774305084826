//! Copilot CLI's hooks. Most payloads do not name their event, and none has a call's id.

mod questions;
mod read_only;
mod rules;

use serde_json::{Value, json};
use spanwatch_model::Outcome;
use spanwatch_model::control::Question;

use self::rules::Rules;
use super::read::shell_output::ShellOutput;
use crate::api::hooks::{
    Abilities, Call, CallResult, Caller, Decision, Event, Hook, HookProtocol, Recognition,
};
use crate::wire::json::{Object, Raw};

pub struct CopilotHooks;

impl HookProtocol for CopilotHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        // Within a subagent, `sessionId` is the subagent's own id, but for a permission request.
        let subagent = payload.get("agentId").str();
        let mut session = payload.get("sessionId").str()?;
        if subagent.as_ref() == Some(&session) {
            session = payload.get("parentAgentId").str().unwrap_or(session);
        }
        Some(Hook {
            cwd: payload.get("cwd").str(),
            subagent,
            subagent_name: payload.get("agentType").str(),
            ..Hook::new(session, event(payload))
        })
    }

    fn reply(&self, payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        if is_permission_request(payload) {
            return match decision {
                Decision::Allow => Some(json!({"behavior": "allow"})),
                Decision::Deny(reason) => Some(json!({"behavior": "deny", "message": reason})),
                _ => None,
            };
        }
        // An `allow` here would beat the user's own deny rules, so the call is only let go.
        let reason = match decision {
            Decision::Allow => return None,
            Decision::AllowEdited(input) => return Some(json!({"modifiedArgs": input})),
            Decision::Deny(reason) | Decision::Ask(reason) => reason,
            Decision::Replies(replies) => &questions::reason(&questions_in(payload), replies),
            Decision::AllowForSession => Decision::MISFIT,
        };
        Some(json!({"permissionDecision": "deny", "permissionDecisionReason": reason}))
    }

    fn result<'a>(&self, payload: &Object<'a>, input: Raw<'_>) -> CallResult<'a> {
        let output = payload.get("toolResult").get("textResultForLlm");
        let error = payload.get("error");
        let outcome = if error.exists() {
            Outcome::Failed
        } else {
            ShellOutput::of(&output.text()).outcome(&input.get("command").text())
        };
        CallResult { outcome, output, error, ..CallResult::default() }
    }

    fn abilities(&self, payload: &Object<'_>) -> Abilities {
        Abilities {
            can_edit: !payload.get("toolArgs").object().0.is_empty(),
            // The payload does not say whether there is a terminal to ask in.
            can_ask: false,
            questions: questions_in(payload),
            ..Abilities::default()
        }
    }

    fn would_ask(&self, payload: &Object<'_>, caller: &Caller) -> bool {
        let rules =
            || Rules::of(&payload.get("sessionId").text(), &payload.get("cwd").text(), caller);
        match &*payload.get("toolName").text() {
            questions::TOOL => rules::shows_questions(&payload.get("sessionId").text(), caller),
            "edit" => rules().is_some_and(|rules| rules.ask_about_edits()),
            "bash" => {
                let script = payload.get("toolInput").get("command").text();
                let mut commands = (caller.commands_in)(&script);
                commands.retain(|words| !read_only::may_be(words));
                !commands.is_empty() && rules().is_some_and(|rules| rules.ask_about_any(&commands))
            }
            // Whether an MCP tool or a URL needs approval depends on what a hook cannot see.
            _ => false,
        }
    }

    fn recognises(&self, payload: &Object<'_>) -> Recognition {
        let is_own = ["sessionId", "timestamp", "cwd"].iter().all(|member| payload.has(member));
        if is_own { Recognition::Certain } else { Recognition::No }
    }
}

fn event<'a>(payload: &Object<'a>) -> Event<'a> {
    if is_permission_request(payload) {
        Event::PermissionRequest(call(payload, "toolInput"))
    } else if payload.has("toolName") {
        let call = call(payload, "toolArgs");
        if payload.has("toolResult") || payload.has("error") {
            Event::AfterCall(call)
        } else if questions_in(payload).is_empty() {
            Event::BeforeCall(call)
        } else {
            Event::BeforeQuestions(call)
        }
    } else if payload.has("prompt") {
        // The events file opens the turn, and a prompt here has no id to join it by. It only shows
        // that the turn before is over.
        Event::TurnEnd { outcome: Outcome::Unfinished, open_prompts_were_refused: false }
    } else {
        Event::Ignored
    }
}

fn questions_in(payload: &Object<'_>) -> Vec<Question> {
    if !payload.get("toolName").is(questions::TOOL) {
        return Vec::new();
    }
    questions::of(&Raw::of(&call(payload, "toolArgs").input_json()).object())
}

fn is_permission_request(payload: &Object<'_>) -> bool {
    payload.get("hookName").is("permissionRequest")
}

fn call<'a>(payload: &Object<'a>, input: &str) -> Call<'a> {
    Call { id: "".into(), tool: payload.get("toolName").text(), input: payload.get(input) }
}
