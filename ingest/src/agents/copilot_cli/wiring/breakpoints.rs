//! Makes sure that one run of Copilot CLI will call our hook before each tool call.

use std::ffi::{OsStr, OsString};
use std::fs;

use super::hooks::{self, PLUGIN_FLAG, PLUGIN_HOOKS, PLUGIN_MANIFEST, SWITCHES};
use crate::agents::copilot_cli::installation::{INSTALLATION, TITLE};
use crate::api::wiring::{Probe, Program, Settings, WiringError, refuse_flags, refuse_unreadable};

/// With these, the calls are made by another process or machine, or under settings that were not
/// checked.
const RUN_ELSEWHERE: [&str; 10] = [
    "--acp",
    "--cloud",
    "--config-dir",
    "--connect",
    "--environment-host",
    "--headless",
    "--server",
    "--worktree",
    "-C",
    "app",
];

pub fn check(name: &OsStr, args: &[OsString], settings: &Settings) -> Result<(), WiringError> {
    let program = Program::find(name, TITLE, "@github/copilot")?;
    refuse_flags(TITLE, args, &RUN_ELSEWHERE)?;
    refuse_unreadable(settings)?;
    // A switch counts even where another file overrides it, since that one may not be trusted.
    let mut entries = settings.entries.iter();
    if let Some(switch) = entries.find(|it| SWITCHES.contains(&it.name.as_str()) && it.is_on()) {
        let why = format!("{} switches {TITLE}'s hooks off", switch.described());
        return Err(WiringError::refused(why));
    }
    if !runs_a_hook(&program)? {
        let why = format!("{TITLE} ran no hook in a trial start. A policy may forbid hooks");
        return Err(WiringError::refused(why));
    }
    Ok(())
}

/// Starts Copilot offline, in an empty folder and with a plugin whose hook takes the prompt. This
/// catches a policy that is in no file, and a version without plugins.
fn runs_a_hook(program: &Program) -> Result<bool, WiringError> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let variable = INSTALLATION.folder_variable;
    let hook =
        format!(r#": > "${variable}/hook-ran"; echo '{{"handled":true,"responseContent":"."}}'"#);
    let plugin = folder.join("plugin");
    fs::create_dir(&plugin)?;
    fs::write(plugin.join(PLUGIN_MANIFEST), hooks::manifest().to_string())?;
    fs::write(
        plugin.join(PLUGIN_HOOKS),
        hooks::running(&hook, &["userPromptSubmitted"]).to_string(),
    )?;

    let mut command = program.command();
    command.arg(PLUGIN_FLAG).arg(&plugin).args(["--prompt", "."]).current_dir(folder);
    for (name, _) in std::env::vars_os() {
        let starts = ["OTEL_", "COPILOT_OTEL_", "COPILOT_PROVIDER_"];
        if starts.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    command.env(variable, folder).env("COPILOT_OFFLINE", "true").env("COPILOT_MODEL", "none");
    // Nothing can listen on port 0, so the trial reaches no provider.
    command.env("COPILOT_PROVIDER_BASE_URL", "http://127.0.0.1:0");
    Probe::start(&mut command)?.finish();
    Ok(folder.join("hook-ran").exists())
}
