//! Gemini CLI's hooks. They can hold, change and deny a call, but cannot answer its dialog.

use std::path::Path;

use serde_json::{Value, json};
use spanwatch_model::Outcome;

use super::read::NO_ANSWERS;
use super::read::results::ShellOutput;
use crate::api::hooks::{
    Abilities, Call, CallResult, Decision, Event, Hook, HookProtocol, Recognition,
};
use crate::api::process;
use crate::wire::json::{Object, Raw};

/// No other agent has these.
const OWN_EVENTS: [&str; 8] = [
    "BeforeAgent",
    "AfterAgent",
    "BeforeModel",
    "AfterModel",
    "BeforeToolSelection",
    "BeforeTool",
    "AfterTool",
    "PreCompress",
];

/// The names of the script that Node runs: npm's link, and the file that it leads to.
const SCRIPTS: [&str; 2] = ["gemini", "gemini.js"];

const KEEPS_ARGUMENTS: &str =
    "The user removed an argument from this call, which Gemini CLI would still have used.";

pub struct GeminiHooks;

impl HookProtocol for GeminiHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        let hook = Hook::new(payload.get("session_id").str()?, event(payload));
        Some(Hook { cwd: payload.get("cwd").str(), ..hook })
    }

    fn reply(&self, payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        let reason = match decision {
            // Its dialog comes after an `allow` all the same.
            Decision::Allow => return None,
            Decision::AllowEdited(input) if drops_an_argument(payload, input) => KEEPS_ARGUMENTS,
            Decision::AllowEdited(input) => {
                let output = json!({"hookEventName": "BeforeTool", "tool_input": input});
                return Some(json!({"hookSpecificOutput": output}));
            }
            Decision::Deny(reason) | Decision::Ask(reason) => reason,
            Decision::AllowForSession | Decision::Replies(_) => Decision::MISFIT,
        };
        Some(json!({"decision": "deny", "reason": reason}))
    }

    fn result<'a>(&self, payload: &Object<'a>, input: Raw<'_>) -> CallResult<'a> {
        let response = payload.get("tool_response").object();
        let error = response.get("error").get("message").or(response.get("error"));
        let outcome = if error.exists() {
            Outcome::Failed
        } else if let Some(command) = input.get("command").str() {
            ShellOutput::of(&response.get("llmContent").text()).outcome(&command)
        } else {
            Outcome::Completed
        };
        // What the model gets is wrapped, and in a terminal a command's display is a grid of cells.
        let display = response.get("returnDisplay");
        let output = if display.str().is_some() { display } else { Raw::default() };
        CallResult { outcome, output, error, ..CallResult::default() }
    }

    fn abilities(&self, _payload: &Object<'_>) -> Abilities {
        // `ask` would turn a policy's denial into a dialog, and older versions run the call.
        Abilities { can_edit: true, can_ask: false, ..Abilities::default() }
    }

    /// The command that `setup` writes replaces its shell. Another may run below one, which ends
    /// with the hook.
    fn runs_session(&self, _payload: &Object<'_>, pid: i64) -> bool {
        let is_script = |word: &String| SCRIPTS.iter().any(|name| Path::new(word).ends_with(name));
        process::command_line(pid).iter().any(is_script)
    }

    fn recognises(&self, payload: &Object<'_>) -> Recognition {
        let is_own = OWN_EVENTS.contains(&&*payload.get("hook_event_name").text())
            || payload.get("transcript_path").text().contains("/chats/session-");
        if is_own { Recognition::Certain } else { Recognition::No }
    }
}

fn event<'a>(payload: &Object<'a>) -> Event<'a> {
    let call = || Call {
        id: "".into(),
        tool: payload.get("tool_name").text(),
        input: payload.get("tool_input"),
    };
    let name = payload.get("hook_event_name").text();
    match &*name {
        "BeforeTool" => Event::BeforeCall(call()),
        "AfterTool" => Event::AfterCall(call()),
        "Notification" if payload.get("notification_type").is("ToolPermission") => {
            let details = payload.get("details");
            let tool = tool_of_dialog(&details.get("type").text());
            Event::DialogOpened {
                call: Some(Call { id: "".into(), tool: tool.into(), input: details }),
                title: Raw::default(),
                why_not: NO_ANSWERS,
            }
        }
        // The chat file opens the turn, but only once a model is chosen, which is too late for the
        // two to be joined by their times. So this only shows that the turn before is over.
        "BeforeAgent" => {
            Event::TurnEnd { outcome: Outcome::Unfinished, open_prompts_were_refused: false }
        }
        "SessionEnd" => Event::SessionEnd,
        "SessionStart" | "Notification" => Event::Ignored,
        own if OWN_EVENTS.contains(&own) => Event::Ignored,
        _ => Event::Unknown(name),
    }
}

/// A dialog names only the kind of call that it is about.
fn tool_of_dialog(kind: &str) -> &'static str {
    match kind {
        "exec" => "run_shell_command",
        "edit" => "replace",
        "ask_user" => "ask_user",
        "mcp" => "mcp",
        _ => "",
    }
}

/// Gemini CLI lays an edited input over the old one.
fn drops_an_argument(payload: &Object<'_>, edited: &Value) -> bool {
    payload.get("tool_input").object().0.iter().any(|(name, _)| edited.get(&**name).is_none())
}
