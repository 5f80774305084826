//! Codex's hooks: their events, their file, and what switches them off.
//!
//! Codex ignores an event that it does not know (seen in 0.77, 0.130 and 0.177). It keeps the
//! user's trust in a hook under the hook's position in its list, so no entry may move.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::hooks::wiring;
use crate::setup::Agent;
use crate::setup::edit::Addition;
use crate::setup::file::SettingsFile;
use crate::setup::settings::{Setting, Settings};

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

pub fn additions(command: &str) -> Vec<Addition> {
    EVENTS.map(|event| Addition::element(["hooks", event], entry(command))).into()
}

/// One element of the list under `hooks.<Event>`.
pub fn entry(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command}]})
}

/// An entry that runs nothing, and keeps those after it in their places.
pub fn placeholder() -> Value {
    json!({"hooks": []})
}

/// Where `setup` puts hooks: beside those that are there, since Codex warns when both of its files
/// have some.
pub fn file(config: &SettingsFile) -> Result<PathBuf> {
    let path = Agent::Codex.user_file()?.with_file_name(FILE);
    let Ok(separate) = SettingsFile::read(&path) else { return Ok(config.path.clone()) };
    let separate = Addition::hooks_in(&separate.value);
    let has_ours = separate.iter().any(|hook| wiring::command_of(&hook.value).is_some());
    let has_all = !separate.is_empty() && Addition::hooks_in(&config.value).is_empty();
    Ok(if has_ours || has_all { path } else { config.path.clone() })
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
