//! What `extension.ts` gives `spanwatch hook`, and takes from it.

use std::time::Duration;

use serde_json::{Value, json};
use spanwatch_model::{Author, Outcome};

use super::read::outcome_of_run;
use crate::api::hooks::{Abilities, Call, CallResult, Decision, Event, Hook, HookProtocol};
use crate::formats::run::is_counter;
use crate::wire::json::Object;

const UNANSWERABLE: &str = "pi takes no answer to an extension's dialog";

pub struct PiHooks;

impl HookProtocol for PiHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        Some(Hook {
            cwd: payload.get("cwd").str(),
            subagent: payload.get("subagent").str(),
            ..Hook::new(payload.get("session").str()?, event(payload))
        })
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

    fn result<'a>(&self, payload: &Object<'a>) -> CallResult<'a> {
        let duration = payload.get("durationMs").u64().map(Duration::from_millis);
        let outcome = outcome_of_run(&payload.get("input").get("command").text(), payload);
        let first = payload.get("content").items().into_iter().next().unwrap_or_default();
        CallResult { outcome, output: first.get("text"), duration, ..CallResult::default() }
    }

    fn abilities(&self, _payload: &Object<'_>) -> Abilities {
        Abilities { can_edit: true, ..Abilities::default() }
    }
}

fn event<'a>(payload: &Object<'a>) -> Event<'a> {
    let is_subagent = payload.has("subagent");
    let name = payload.get("event").text();
    match &*name {
        "prompt" if is_subagent => Event::SubagentStart,
        "idle" if is_subagent => Event::SubagentEnd,
        "exit" if is_subagent => Event::Ignored,
        "prompt" => Event::Prompt { text: payload.get("prompt"), author: Author::Person },
        "call" => Event::BeforeCall(call(payload)),
        "result" => Event::AfterCall(call(payload)),
        "dialog" => Event::DialogOpened {
            call: payload.has("tool").then(|| call(payload)),
            title: payload.get("title"),
            why_not: UNANSWERABLE,
        },
        "dialog closed" => Event::DialogClosed { call: None, outcome: None },
        "idle" => {
            let outcome = if payload.get("aborted").is_true() {
                Outcome::Unfinished
            } else if payload.get("failed").is_true() {
                Outcome::Failed
            } else {
                Outcome::Completed
            };
            Event::TurnEnd { outcome, open_prompts_were_refused: false }
        }
        "exit" => Event::SessionEnd,
        _ => Event::Unknown(name),
    }
}

fn call<'a>(payload: &Object<'a>) -> Call<'a> {
    // An id that the model may use again would make one call of two.
    let id = payload.get("id").str().filter(|id| !is_counter(id)).unwrap_or_default();
    Call { id, tool: payload.get("tool").text(), input: payload.get("input") }
}
