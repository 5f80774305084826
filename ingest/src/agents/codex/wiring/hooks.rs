//! Codex's hooks: their events, their file, and what switches them off.
//!
//! Codex ignores an event that it does not know (seen in 0.77, 0.130 and 0.177). It keeps the
//! user's trust in a hook under the hook's position in its list, so no entry may move. It asks for
//! a review whenever a hook's command changes.

use std::io;

use serde_json::{Value, json};

use crate::api::wiring::{Addition, Setting, Settings, hooks};

pub const FILE: &str = "hooks.json";
/// The second is the older name.
pub const FEATURES: [&str; 2] = ["features.hooks", "features.codex_hooks"];
pub const MANAGED_ONLY: &str = "allow_managed_hooks_only";
pub const EVENTS: [&str; 7] = [
    "UserPromptSubmit",
    "PreModelRequest",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "Interrupt",
];

pub fn additions() -> io::Result<Vec<Addition>> {
    let command = hooks::command()?;
    Ok(EVENTS.iter().map(|event| hooks::on(event, entry(&command))).collect())
}

/// One element of the list under `hooks.<Event>`.
pub fn entry(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command}]})
}

/// An entry that runs nothing, and keeps those after it in their places.
pub fn placeholder() -> Value {
    json!({"hooks": []})
}

/// The setting in force that keeps our hooks from running.
pub fn switched_off_by(settings: &Settings) -> Option<&Setting> {
    if settings.is_on(MANAGED_ONLY) && !settings.has_managed_hook {
        return settings.get(MANAGED_ONLY);
    }
    let feature =
        settings.entries.iter().rfind(|setting| FEATURES.contains(&setting.name.as_str()))?;
    if feature.is_off() { Some(feature) } else { None }
}
