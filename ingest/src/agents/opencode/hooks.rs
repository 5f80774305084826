//! OpenCode's own events, as `plugin.ts` passes them to `spanwatch hook`: a `type` and its `data`.
//! It adds the `call` that they are about, the `root` session, and `version`, `cwd` and `pid`.
//!
//! The plugin holds a call only at a breakpoint. For a prompt it runs the hook beside OpenCode's own
//! dialog, and sends the reply's `answer` to OpenCode's API.

use serde_json::{Value, json};
use spanwatch_model::Outcome;
use spanwatch_model::control::{Question, Reply};

use crate::api::hooks::{Abilities, Call, Decision, Event, Hook, HookProtocol};
use crate::api::{is_plain_name, tools};
use crate::wire::json::{Object, Raw};

const BEFORE_CALL: &str = "execute.before";

pub struct OpenCodeHooks;

impl HookProtocol for OpenCodeHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        let root = payload.get("root").str()?;
        let data = payload.get("data").object();
        let own = data.get("sessionID").or(payload.get("call").get("sessionID")).str();
        Some(Hook {
            cwd: payload.get("cwd").str(),
            subagent: own.filter(|own| *own != root),
            dialog: data.get("requestID").or(data.get("id")).str(),
            ..Hook::new(root, event(payload, &data))
        })
    }

    fn reply(&self, payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        if payload.get("type").is(BEFORE_CALL) {
            return stop_reply(decision);
        }
        let request = payload.get("data").object();
        let answer = match payload.get("version").u64() {
            Some(1) => answer_of_version_1(&request, decision)?,
            _ => answer_of_version_2(&request, decision)?,
        };
        Some(json!({"answer": answer}))
    }

    fn abilities(&self, payload: &Object<'_>) -> Abilities {
        if payload.get("type").is(BEFORE_CALL) {
            return Abilities { can_edit: true, ..Abilities::default() };
        }
        let request = payload.get("data").object();
        Abilities {
            for_session: grant(&request),
            questions: questions(request.get("questions")),
            shows_dialog: true,
            ..Abilities::default()
        }
    }

    fn runs_session(&self, payload: &Object<'_>, pid: i64) -> bool {
        payload.get("pid").i64() == Some(pid)
    }

    /// Version 2 runs them in its server, whose environment is that of whoever started it.
    fn runs_in_terminal(&self) -> bool {
        false
    }
}

fn event<'a>(payload: &Object<'a>, data: &Object<'a>) -> Event<'a> {
    let closed = |outcome| Event::DialogClosed { outcome: Some(outcome) };
    let name = payload.get("type").text();
    match &*name {
        BEFORE_CALL => Event::BeforeCall(call(payload)),
        "permission.asked" | "question.asked" if payload.has("call") => {
            Event::PermissionRequest(call(payload))
        }
        "permission.asked" | "question.asked" => Event::DialogOpened {
            call: None,
            title: data.get("permission").or(data.get("action")),
            why_not: "OpenCode does not say which call it is about",
        },
        "permission.replied" if data.get("reply").is("reject") => closed(Outcome::Rejected),
        "permission.replied" | "question.replied" => closed(Outcome::Completed),
        "question.rejected" => closed(Outcome::Rejected),
        // The database has the turns. These only show that the session has the plugin.
        "chat.message" | "session.execution.started" => Event::Ignored,
        "session.idle"
        | "session.execution.succeeded"
        | "session.execution.failed"
        | "session.execution.interrupted" => Event::Idle,
        _ => Event::Unknown(name),
    }
}

fn call<'a>(payload: &Object<'a>) -> Call<'a> {
    let call = payload.get("call").object();
    Call { id: call.get("id").text(), tool: call.get("tool").text(), input: call.get("input") }
}

/// A request to its HTTP API.
fn answer_of_version_1(request: &Object<'_>, decision: &Decision) -> Option<Value> {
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

/// The argument of `permission.reply`.
fn answer_of_version_2(request: &Object<'_>, decision: &Decision) -> Option<Value> {
    let mut answer = permission_body("decision", decision)?;
    answer["sessionID"] = json!(request.get("sessionID").str()?);
    answer["requestID"] = json!(request.get("id").str()?);
    Some(answer)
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
