//! Claude Code's hooks: which events each version accepts, and what switches hooks off.
//!
//! For one event that it does not know, 2.1.100 drops the whole settings file, deny rules included.
//! Later versions warn.

use std::io;

use serde_json::{Value, json};

use super::program::Version;
use super::variables::HOOKS_OFF;
use crate::api::wiring::{Addition, Setting, Settings, hooks};

pub const DISABLED: &str = "disableAllHooks";
/// Only managed settings can set these two, and hooks in managed settings still run.
pub const MANAGED_ONLY: &str = "allowManagedHooksOnly";
pub const PLUGINS_ONLY: &str = "strictPluginOnlyCustomization";

/// What a file is written for when any version may read it, as an editor's or an SDK's own copy of
/// Claude Code does. It is the oldest that was seen to accept `PermissionRequest`, without which no
/// prompt can be answered.
pub const BASELINE: Version = Version(2, 0, 54);
const ANY: Version = Version(0, 0, 0);

/// Each with the oldest version that was seen to accept it.
const EVENTS: [(&str, Version); 12] = [
    ("SessionStart", ANY),
    ("SessionEnd", ANY),
    ("UserPromptSubmit", ANY),
    ("PreToolUse", ANY),
    ("PermissionRequest", BASELINE),
    ("PostToolUse", ANY),
    ("PostToolUseFailure", Version(2, 1, 100)),
    ("SubagentStart", BASELINE),
    ("SubagentStop", ANY),
    ("Stop", ANY),
    ("StopFailure", Version(2, 1, 100)),
    ("Interrupt", Version(2, 1, 358)),
];

/// A hook for each event that this version accepts.
pub fn additions(version: Version) -> io::Result<Vec<Addition>> {
    let command = hooks::command()?;
    let accepted = EVENTS.iter().filter(|(_, since)| *since <= version);
    Ok(accepted.map(|(event, _)| hooks::on(event, entry(&command))).collect())
}

/// Those of our events that this version may not know.
pub fn events_after(version: Version) -> Vec<&'static str> {
    EVENTS.iter().filter(|(_, since)| *since > version).map(|(event, _)| *event).collect()
}

/// One element of the list under `hooks.<Event>`.
pub fn entry(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command, "timeout": hooks::TIMEOUT.as_secs()}]})
}

/// The setting in force that keeps our hooks from running.
pub fn switched_off_by(settings: &Settings) -> Option<&Setting> {
    let mut names = vec![DISABLED];
    names.extend(HOOKS_OFF);
    if !settings.has_managed_hook {
        names.extend([MANAGED_ONLY, PLUGINS_ONLY]);
    }
    settings.get(names.into_iter().find(|name| settings.is_on(name))?)
}
