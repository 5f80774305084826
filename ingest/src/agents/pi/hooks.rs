//! pi's own events, as `extension.ts` passes them to `spanwatch hook`. It adds the `session`, the
//! `root` that this is a subagent of, and `cwd`, `isIdle` and `pid`.

use std::time::Duration;

use serde_json::{Value, json};
use spanwatch_model::{Author, Outcome};

use super::read::outcome_of_error;
use crate::api::Places;
use crate::api::hooks::{Abilities, Call, CallResult, Decision, Event, Hook, HookProtocol};
use crate::wire::json::{Object, Raw};

/// Set where only `-e` has brought the extension. A subagent is another pi, which does not inherit
/// that flag.
pub const NO_SUBAGENTS: &str = "SPANWATCH_PI_NO_SUBAGENTS";

const UNANSWERABLE: &str = "pi takes no answer to an extension's dialog";
const UNSTOPPABLE: &str = "A breakpoint can stop a subagent only after `spanwatch setup pi`.";

pub struct PiHooks;

impl HookProtocol for PiHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        let own = payload.get("session").str()?;
        match payload.get("root").str() {
            Some(root) if root != own => {
                Some(Hook { subagent: Some(own), ..Hook::new(root, subagents_event(payload)) })
            }
            _ => Some(Hook { cwd: payload.get("cwd").str(), ..Hook::new(own, event(payload)) }),
        }
    }

    fn reply(&self, _payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        match decision {
            Decision::Allow => None,
            Decision::AllowEdited(input) => Some(json!({"input": input})),
            Decision::Deny(reason) | Decision::Ask(reason) => Some(json!({"deny": reason})),
            Decision::AllowForSession | Decision::Replies(_) => {
                Some(json!({"deny": Decision::MISFIT}))
            }
        }
    }

    fn result<'a>(&self, payload: &Object<'a>, input: Raw<'_>) -> CallResult<'a> {
        let content = payload.get("result").get("content");
        let first = content.items().into_iter().next().unwrap_or_default();
        let outcome = if payload.get("isError").is_true() {
            outcome_of_error(&input.get("command").text(), content)
        } else {
            Outcome::Completed
        };
        let duration = payload.get("durationMs").u64().map(Duration::from_millis);
        CallResult { outcome, output: first.get("text"), duration, ..CallResult::default() }
    }

    fn abilities(&self, _payload: &Object<'_>) -> Abilities {
        Abilities { can_edit: true, ..Abilities::default() }
    }

    /// Subagents come from extensions, so their tools have no fixed name.
    fn refusal(&self, call: &Call<'_>, environment: &Places) -> Option<&'static str> {
        let tool = call.tool.to_lowercase();
        let may_delegate = tool == "task" || tool.contains("agent") || tool.contains("delegate");
        if may_delegate && environment.variables.contains_key(NO_SUBAGENTS) {
            Some(UNSTOPPABLE)
        } else {
            None
        }
    }

    fn runs_session(&self, payload: &Object<'_>, pid: i64) -> bool {
        payload.get("pid").i64() == Some(pid)
    }
}

fn event<'a>(payload: &Object<'a>) -> Event<'a> {
    let name = payload.get("type").text();
    match &*name {
        "before_agent_start" => {
            Event::Prompt { text: payload.get("prompt"), author: Author::Person }
        }
        // Another extension may ask about the call before `tool_call` reaches ours.
        "tool_execution_start" => Event::CallAnnounced(call(payload)),
        "tool_call" => Event::BeforeCall(call(payload)),
        "tool_execution_end" => Event::AfterCall(call(payload)),
        // A menu that is opened between turns holds nothing up.
        "ui_prompt_start" if payload.get("isIdle").is_true() => Event::Ignored,
        // It names no call. They are asked about one after the other, so it means the latest.
        "ui_prompt_start" => Event::DialogOpened {
            call: Some(Call { id: "".into(), tool: "".into(), input: Raw::default() }),
            title: payload.get("title"),
            why_not: UNANSWERABLE,
        },
        "ui_prompt_end" => Event::DialogClosed { outcome: None },
        "agent_settled" => {
            let is_aborted = payload.get("aborted").is_true();
            let outcome = if is_aborted { Outcome::Unfinished } else { Outcome::Completed };
            Event::TurnEnd { outcome, open_prompts_were_refused: false }
        }
        "session_shutdown" if payload.get("reason").is("reload") => Event::Ignored,
        "session_shutdown" => Event::SessionEnd,
        _ => Event::Unknown(name),
    }
}

fn subagents_event<'a>(payload: &Object<'a>) -> Event<'a> {
    match event(payload) {
        Event::Prompt { text, .. } => {
            // pi's example extension puts this word before the task.
            let text = text.text();
            let task = text.strip_prefix("Task: ").unwrap_or(&text);
            Event::SubagentStart { task: Some(task.to_owned()) }
        }
        Event::TurnEnd { .. } => Event::SubagentEnd,
        Event::SessionEnd => Event::Ignored,
        other => other,
    }
}

fn call<'a>(payload: &Object<'a>) -> Call<'a> {
    Call {
        id: payload.get("toolCallId").text(),
        tool: payload.get("toolName").text(),
        input: payload.get("input").or(payload.get("args")),
    }
}
