//! What Claude Code's hooks add to the convention: questions, grants for the session, and modes.

use serde_json::{Value, json};
use spanwatch_model::control::{Question, Reply};
use spanwatch_model::{Author, Lifetime, Outcome};

use crate::api::hooks::{
    Abilities, CallResult, Decision, Event, Hook, HookProtocol, Recognition, StartedSubagent,
};
use crate::api::{Places, tools};
use crate::formats::hooks::{convention, json_object};
use crate::wire::json::{Object, Raw};

/// The modes in which `ask` is known to bring up a dialog.
const ASKING_MODES: [&str; 4] = ["default", "acceptEdits", "plan", "auto"];

pub struct ClaudeCodeHooks;

/// One of the agent's own suggestions for what to allow from now on.
struct Grant {
    update: Value,
    words: String,
}

impl HookProtocol for ClaudeCodeHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        let mut hook = convention::read(payload)?;
        hook.turn = payload.get("prompt_id").str();
        match &mut hook.event {
            Event::Prompt { text, author } if is_task_report(*text) => *author = Author::Agent,
            // No hook fires for a call that the user refused.
            Event::TurnEnd { outcome: Outcome::Completed, open_prompts_were_refused } => {
                *open_prompts_were_refused = true;
            }
            _ => {}
        }
        Some(hook)
    }

    fn reply(&self, payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        if convention::is_before_call(payload) {
            return Some(convention::stop_reply(decision));
        }
        let mut more = match decision {
            Decision::Ask(_) => return None,
            Decision::Deny(reason) => return Some(convention::deny(reason)),
            Decision::Allow => json!({}),
            Decision::AllowForSession => {
                let updates: Value = grants(payload).into_iter().map(|it| it.update).collect();
                json!({"updatedPermissions": updates})
            }
            Decision::AllowEdited(input) => json!({"updatedInput": input}),
            Decision::Replies(replies) => json!({"updatedInput": answered(payload, replies)?}),
        };
        // A plan is allowed only together with an input.
        if payload.get("tool_name").is("ExitPlanMode") && more.get("updatedInput").is_none() {
            more["updatedInput"] = input(payload)?;
        }
        Some(convention::allow(more))
    }

    fn result<'a>(&self, payload: &Object<'a>, _input: Raw<'_>) -> CallResult<'a> {
        let mut result = convention::result(payload);
        let response = result.output.object();
        if response.get("stderr").is("") {
            result.output = response.get("stdout");
        }
        if let Some(id) = response.get("agentId").str() {
            let is_async = response.get("isAsync").is_true();
            let lifetime = if is_async { Lifetime::Background } else { Lifetime::WithParent };
            result.subagent = Some(StartedSubagent { id, lifetime });
        }
        result
    }

    fn abilities(&self, payload: &Object<'_>) -> Abilities {
        let grants: Vec<String> = grants(payload).into_iter().map(|grant| grant.words).collect();
        Abilities {
            can_edit: true,
            can_ask: ASKING_MODES.contains(&&*payload.get("permission_mode").text()),
            for_session: if grants.is_empty() { None } else { Some(grants.join("; ")) },
            questions: questions(payload),
            // A subagent in the background shows none, and the payload does not say where it runs.
            shows_dialog: !payload.get("agent_id").exists(),
        }
    }

    /// Its payloads have no mark of their own.
    fn recognises(&self, payload: &Object<'_>) -> Recognition {
        if convention::fits(payload) { Recognition::Possible } else { Recognition::No }
    }

    fn is_scripted(&self, environment: &Places) -> bool {
        let entry = environment.variables.get("CLAUDE_CODE_ENTRYPOINT");
        entry.is_some_and(|entry| entry.to_string_lossy().starts_with("sdk"))
    }
}

/// The end of a background task reaches the model as a prompt.
fn is_task_report(prompt: Raw<'_>) -> bool {
    prompt.json().is_some_and(|json| json.starts_with("\"<task-notification>"))
}

fn input(payload: &Object<'_>) -> Option<Value> {
    json_object(payload.get("tool_input").json().unwrap_or("{}"))
}

fn questions(payload: &Object<'_>) -> Vec<Question> {
    tools::questions(payload.get("tool_input").get("questions"))
}

/// The call's input, with each reply filed under its question's text.
fn answered(payload: &Object<'_>, replies: &[Reply]) -> Option<Value> {
    let mut answers = json!({});
    for (question, reply) in questions(payload).into_iter().zip(replies) {
        answers[question.text] = reply.words().join(", ").into();
    }
    let mut input = input(payload)?;
    input["answers"] = answers;
    Some(input)
}

fn grants(payload: &Object<'_>) -> Vec<Grant> {
    payload.get("permission_suggestions").items().into_iter().filter_map(grant).collect()
}

/// None for a suggestion that cannot be put in words, since the user could not see what it grants.
fn grant(suggestion: Raw<'_>) -> Option<Grant> {
    let words = match &*suggestion.get("type").text() {
        "addRules" if suggestion.get("behavior").is("allow") => {
            let rules: Vec<_> = suggestion.get("rules").items().into_iter().map(rule).collect();
            format!("allow {}", rules.join(", "))
        }
        "addDirectories" => {
            let folders = suggestion.get("directories").items();
            let folders: Vec<_> = folders.into_iter().map(Raw::text).collect();
            format!("work in {}", folders.join(", "))
        }
        "setMode" if suggestion.get("mode").is("acceptEdits") => "accept all edits".to_owned(),
        _ => return None,
    };
    let mut update = json_object(suggestion.json()?)?;
    // It lasts for the session, even where the agent would save it to a settings file.
    update["destination"] = json!("session");
    Some(Grant { update, words })
}

fn rule(rule: Raw<'_>) -> String {
    let tool = rule.get("toolName").text();
    match rule.get("ruleContent").str() {
        Some(content) => format!("{tool}({content})"),
        None => tool.into_owned(),
    }
}
