//! Our hooks, in a file of their own. `setup` puts it in the user's `hooks` folder, and `run` in a
//! plugin that only that run loads.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agents::copilot_cli::installation::{AGENT, INSTALLATION};
use crate::api::wiring::{
    BLANK_SEAL, Host, Launch, OwnFile, Setting, Settings, WiringError, first_flag, hooks,
};

/// Each keeps our hooks from running.
pub const SWITCHES: [&str; 2] = ["disableAllHooks", "allowManagedHooksOnly"];
pub const PLUGIN_FLAG: &str = "--plugin-dir";
pub const PLUGIN_MANIFEST: &str = "plugin.json";
pub const PLUGIN_HOOKS: &str = "hooks.json";

/// The events file has all that the others would say.
const EVENTS: [&str; 5] =
    ["userPromptSubmitted", "preToolUse", "permissionRequest", "postToolUse", "postToolUseFailure"];

pub fn own_file() -> Result<OwnFile, WiringError> {
    let mut document = document()?;
    document["description"] = json!(format!("Written by `spanwatch setup copilot`. {BLANK_SEAL}"));
    Ok(OwnFile { path: path_beside(&INSTALLATION.user_file()?), text: format!("{document:#}\n") })
}

pub fn path_beside(settings: &Path) -> PathBuf {
    settings.with_file_name("hooks").join("spanwatch.json")
}

/// Copilot would run both, so the plugin is left out after `setup`.
pub fn add_to(launch: &mut Launch, host: &dyn Host) -> Result<(), WiringError> {
    let has_other_folder = first_flag(&launch.args, &["--config-dir"]).is_some();
    if own_file()?.is_in_place() && !has_other_folder {
        return Ok(());
    }
    // Copilot makes a data folder for each path that it has loaded a plugin from.
    let write = |name: &str, document: Value| {
        host.lasting_text(&format!("copilot-plugin/{name}"), &document.to_string())
    };
    write(PLUGIN_HOOKS, document()?)?;
    let mut plugin = write(PLUGIN_MANIFEST, manifest())?;
    plugin.pop();
    launch.args.splice(..0, [PLUGIN_FLAG.into(), plugin.into()]);
    Ok(())
}

pub fn manifest() -> Value {
    json!({"name": "spanwatch", "hooks": PLUGIN_HOOKS})
}

pub fn running(command: &str, events: &[&str]) -> Value {
    let mut document = json!({"version": 1, "hooks": {}});
    for event in events {
        document["hooks"][event] =
            json!([{"type": "command", "bash": command, "timeoutSec": hooks::TIMEOUT.as_secs()}]);
    }
    document
}

pub fn switched_off_by(settings: &Settings) -> Option<&Setting> {
    settings.get(SWITCHES.into_iter().find(|name| settings.is_on(name))?)
}

fn document() -> io::Result<Value> {
    Ok(running(&hooks::guarded_command_for(AGENT)?, &EVENTS))
}
