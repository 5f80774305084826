//! Codex's hooks follow the convention, but take fewer replies.

use serde_json::{Value, json};

use crate::api::hooks::{Abilities, CallResult, Decision, Event, Hook, HookProtocol, Recognition};
use crate::formats::hooks::convention;
use crate::wire::json::{Object, Raw};

pub struct CodexHooks;

impl HookProtocol for CodexHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        let mut hook = convention::read(payload)?;
        // A subagent's turns are its own, and are not shown.
        if hook.subagent.is_none() {
            hook.turn = payload.get("turn_id").str();
        }
        if matches!(hook.event, Event::SubagentStart { .. } | Event::SubagentEnd) {
            hook.event = Event::Ignored;
        }
        Some(hook)
    }

    fn reply(&self, payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        if convention::is_before_call(payload) {
            // A hook may allow a call only in order to change it.
            if *decision == Decision::Allow {
                return None;
            }
            return Some(convention::stop_reply(decision));
        }
        match decision {
            Decision::Allow => Some(convention::allow(json!({}))),
            Decision::Deny(reason) => Some(convention::deny(reason)),
            _ => None,
        }
    }

    fn result<'a>(&self, payload: &Object<'a>, _input: Raw<'_>) -> CallResult<'a> {
        convention::result(payload)
    }

    fn abilities(&self, payload: &Object<'_>) -> Abilities {
        Abilities {
            // It refuses a changed input in the reply to a permission request.
            can_edit: convention::is_before_call(payload),
            // It takes `ask` for a mistake, and runs the call.
            can_ask: false,
            ..Abilities::default()
        }
    }

    fn recognises(&self, payload: &Object<'_>) -> Recognition {
        let transcript = payload.get("transcript_path").text();
        let file_name = transcript.rsplit('/').next().unwrap_or_default();
        if payload.has("turn_id") || file_name.starts_with("rollout-") {
            Recognition::Certain
        } else {
            Recognition::No
        }
    }

    /// They can be run by its daemon, whose environment says nothing about the session's terminal.
    fn runs_in_terminal(&self) -> bool {
        false
    }
}
