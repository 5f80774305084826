//! Permission dialogs. One is up from `permission.requested` to `permission.completed`.

use rustc_hash::FxHashMap;
use spanwatch_model::{Hint, Key, Kind, Note, Outcome, Role, Time};

use super::calls::Calls;
use super::event::Event;
use crate::api::Sink;
use crate::formats::session_file::execution_of;
use crate::wire::json::Raw;

#[derive(Default)]
pub struct Permissions {
    /// By the key of the wait.
    pending: FxHashMap<Key, Pending>,
    /// When each permission hook that still runs began.
    hooks: FxHashMap<String, Time>,
    /// When the one began that ended last. What a hook has decided is written right after it.
    last_hook_began: Option<Time>,
}

struct Pending {
    call_id: Option<String>,
    is_resolved_by_hook: bool,
}

impl Permissions {
    pub fn hook_started(&mut self, event: &Event<'_>) {
        if event.get("hookType").is("permissionRequest") {
            self.hooks.insert(event.get("hookInvocationId").text().into_owned(), event.at);
        }
    }

    pub fn hook_ended(&mut self, event: &Event<'_>) {
        if let Some(began) = self.hooks.remove(&*event.get("hookInvocationId").text()) {
            self.last_hook_began = Some(began);
        }
    }

    pub fn request(&mut self, calls: &Calls, event: &Event<'_>, out: &mut Sink<'_>) {
        let request = event.get("permissionRequest").object();
        let call_id = request.get("toolCallId").str().map(String::from);
        let is_resolved_by_hook = event.get("resolvedByHook").is_true();
        let hook_began = self.last_hook_began.take().filter(|_| is_resolved_by_hook);
        let mut wait = event
            .node(Kind::Wait, wait_key(event))
            .under(call_id.as_deref().map(|id| calls.key(id)))
            .starting(hook_began.unwrap_or(event.at))
            .asked();
        if !matches!(&*request.get("kind").text(), "shell" | "write") {
            let why = "Copilot's hook is held only for commands and edits";
            wait = wait.note(Note::Unanswerable, Some(why));
        }
        out.fact(event.session, wait);
        self.pending.insert(wait_key(event), Pending { call_id, is_resolved_by_hook });
    }

    pub fn complete(&mut self, calls: &mut Calls, event: &Event<'_>, out: &mut Sink<'_>) {
        let Some(pending) = self.pending.remove(&wait_key(event)) else { return };
        let result = event.get("result").get("kind").text();
        let outcome =
            if result.starts_with("approved") { Outcome::Completed } else { Outcome::Rejected };
        let decided_by = if pending.is_resolved_by_hook {
            Some("a hook")
        } else {
            decider(event.get("decisionSource"))
        };
        let source = event.get("decisionSource");
        let is_by_rule = is_denial_by_rule(&result)
            || (source.exists() && !source.is("human_response") && !pending.is_resolved_by_hook);
        let wait = event
            .fact(Kind::Wait, wait_key(event))
            .until(event.at)
            .ended(outcome)
            .hint(is_by_rule.then_some(Hint::Unasked))
            .note("decided by", decided_by);
        out.fact(event.session, wait);

        let Some(id) = pending.call_id else { return };
        if outcome == Outcome::Completed {
            let execution = execution_of(calls.key(&id), event.dialect).starting(event.at);
            out.mention(event.session, execution);
        } else if result == "cancelled" {
            // After Esc, no event ends the call.
            let call = event.fact(Kind::Tool, calls.end(&id)).until(event.at);
            out.mention(event.session, call.ended(outcome));
        }
    }
}

/// Such a request is written like any other, though it was put to nobody.
pub fn is_denial_by_rule(result: &str) -> bool {
    ["denied-by-rules", "denied-no-approval-rule", "denied-by-content-exclusion"]
        .iter()
        .any(|start| result.starts_with(start))
}

fn wait_key(event: &Event<'_>) -> Key {
    Key::new(Role::Wait, &*event.get("requestId").text())
}

fn decider(source: Raw<'_>) -> Option<&'static str> {
    match &*source.text() {
        "human_response" => Some("you"),
        "assisted_approval" => Some("a model, in assisted mode"),
        "host_policy" | "authorization_carry_forward" => Some("a rule"),
        "unattended_fallback" => Some("nobody, so it was denied"),
        _ => None,
    }
}
