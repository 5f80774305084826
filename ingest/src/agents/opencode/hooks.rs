//! What `plugin.ts` gives `spanwatch hook`, and takes from it.
//!
//! The plugin holds a call only at a breakpoint. For a prompt it runs the hook beside OpenCode's own
//! dialog, and sends the reply to OpenCode's API.

use serde_json::{Value, json};
use spanwatch_model::control::{Question, Reply};
use spanwatch_model::{Author, Outcome};

use crate::api::hooks::{Abilities, Call, Decision, Event, Hook, HookProtocol};
use crate::api::{is_plain_name, tools};
use crate::formats::run::is_counter;
use crate::wire::json::{Object, Raw};

pub struct OpenCodeHooks;

impl HookProtocol for OpenCodeHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        Some(Hook {
            cwd: payload.get("cwd").str(),
            turn: payload.get("turn").str(),
            subagent: payload.get("subagent").str(),
            ..Hook::new(payload.get("session").str()?, event(payload))
        })
    }

    fn reply(&self, payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        if payload.get("event").is("call") {
            return stop_reply(decision);
        }
        let request = payload.get("request").object();
        if payload.get("version").u64() != Some(1) {
            return Some(json!({"body": permission_body("decision", decision)?}));
        }
        let id = request.get("id").str().filter(|id| is_plain_name(id))?;
        if !request.has("questions") {
            let body = permission_body("reply", decision)?;
            return Some(json!({"url": format!("/permission/{id}/reply"), "body": body}));
        }
        match decision {
            Decision::Replies(replies) => {
                let answers: Vec<&[String]> = replies.iter().map(Reply::words).collect();
                Some(json!({"url": format!("/question/{id}/reply"), "body": {"answers": answers}}))
            }
            Decision::Deny(_) => Some(json!({"url": format!("/question/{id}/reject")})),
            _ => None,
        }
    }

    fn abilities(&self, payload: &Object<'_>) -> Abilities {
        if payload.get("event").is("call") {
            return Abilities { can_edit: true, ..Abilities::default() };
        }
        let request = payload.get("request").object();
        Abilities {
            for_session: grant(&request),
            questions: questions(request.get("questions")),
            shows_dialog: true,
            ..Abilities::default()
        }
    }

    /// Version 2 runs them in its server, whose environment is that of whoever started it.
    fn runs_in_terminal(&self) -> bool {
        false
    }
}

fn event<'a>(payload: &Object<'a>) -> Event<'a> {
    let name = payload.get("event").text();
    match &*name {
        // The database has the text.
        "prompt" => Event::Prompt { text: Raw::default(), author: Author::Person },
        "call" => Event::BeforeCall(call(payload)),
        "ask" => Event::PermissionRequest(call(payload)),
        "answered" => {
            let is_rejected = payload.get("rejected").is_true();
            let outcome = if is_rejected { Outcome::Rejected } else { Outcome::Completed };
            Event::DialogClosed { call: Some(call(payload)), outcome: Some(outcome) }
        }
        "idle" => Event::TurnEnd { outcome: Outcome::Completed, open_prompts_were_refused: false },
        _ => Event::Unknown(name),
    }
}

fn call<'a>(payload: &Object<'a>) -> Call<'a> {
    // An id that the model may use again would make one call of two.
    let id = payload.get("id").str().filter(|id| !is_counter(id)).unwrap_or_default();
    Call { id, tool: payload.get("tool").text(), input: payload.get("input") }
}

/// A plugin cannot grant a call, so OpenCode may still ask about one that is allowed.
fn stop_reply(decision: &Decision) -> Option<Value> {
    match decision {
        Decision::Allow => None,
        Decision::AllowEdited(input) => Some(json!({"input": input})),
        Decision::Deny(reason) | Decision::Ask(reason) => Some(json!({"deny": reason})),
        Decision::AllowForSession | Decision::Replies(_) => Some(json!({"deny": Decision::MISFIT})),
    }
}

/// The two versions differ only in the name of the member that holds the verdict.
fn permission_body(member: &str, decision: &Decision) -> Option<Value> {
    match decision {
        Decision::Allow => Some(json!({member: "once"})),
        Decision::AllowForSession => Some(json!({member: "always"})),
        Decision::Deny(reason) => Some(json!({member: "reject", "message": reason})),
        Decision::AllowEdited(_) | Decision::Replies(_) | Decision::Ask(_) => None,
    }
}

/// Only version 1 has `always`, and keeps it in memory. Version 2 would save it for the project.
fn grant(request: &Object<'_>) -> Option<String> {
    let patterns: Vec<_> = request.get("always").items().into_iter().map(Raw::text).collect();
    if patterns.is_empty() {
        return None;
    }
    let permission = request.get("permission").text();
    Some(format!("allow {permission} {}, until OpenCode exits", patterns.join(", ")))
}

fn questions(list: Raw<'_>) -> Vec<Question> {
    let mut questions = tools::questions(list);
    for (question, item) in questions.iter_mut().zip(list.items()) {
        question.takes_several = item.get("multiple").is_true();
        question.takes_text = item.get("custom").bool() != Some(false);
    }
    questions
}
