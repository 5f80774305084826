//! Parrot's hook. It gets `{"chat", "on", "id", "tool", "args"}`, and prints `{"go": BOOL}`.

use serde_json::{Value, json};
use spanwatch_ingest::api::hooks::{Call, Decision, Event, Hook, HookProtocol};
use spanwatch_ingest::wire::json::Object;

pub const EVENTS: [&str; 2] = ["before", "ask"];

pub struct ParrotHooks;

impl HookProtocol for ParrotHooks {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        let call = Call {
            id: payload.get("id").text(),
            tool: payload.get("tool").text(),
            input: payload.get("args"),
        };
        let name = payload.get("on").text();
        let event = match &*name {
            "before" => Event::BeforeCall(call),
            "ask" => Event::PermissionRequest(call),
            _ => Event::Unknown(name),
        };
        Some(Hook::new(payload.get("chat").str()?, event))
    }

    fn reply(&self, _payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        Some(json!({"go": *decision == Decision::Allow}))
    }
}
