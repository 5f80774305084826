//! Makes sure that one run of Claude Code will call our hook before each tool call.

use std::ffi::{OsStr, OsString};

use serde_json::{Value, json};

use super::program::{Version, find_program};
use super::settings_flag::SettingsFlag;
use super::variables::TELEMETRY;
use super::{hooks, settings};
use crate::agents::claude_code::installation::INSTALLATION;
use crate::api::wiring::{
    Addition, Probe, Program, Settings, WiringError, first_flag, refuse_unreadable,
};

/// Flags that can switch hooks off.
const SKIP_HOOKS: [&str; 3] = ["--bare", "--safe-mode", "--managed-settings"];
/// Flags and subcommands with which the calls are made by another process, or on another machine.
const RUN_ELSEWHERE: [&str; 12] = [
    "--bg",
    "--background",
    "--cloud",
    "--desktop",
    "--environment",
    "--remote",
    "agents",
    "attach",
    "remote-control",
    "respawn",
    "serve",
    "ultrareview",
];
/// The keys in settings that run a program, or connect somewhere, as soon as Claude Code starts.
const ACT_AT_START: [&str; 5] =
    ["env", "apiKeyHelper", settings::HEADERS_HELPER, "enabledPlugins", "extraKnownMarketplaces"];

/// The hooks to add to `--settings`, or why they would not run.
///
/// They are added even after `setup`, since this run may not load the settings file that `setup`
/// wrote. Claude Code runs identical hooks only once.
pub fn ensure_hooks(name: &OsStr, args: &[OsString]) -> Result<Vec<Addition>, WiringError> {
    let mut args = args.to_vec();
    let flag = SettingsFlag::take_from(&mut args)?;
    let program = find_program(name)?;
    check_arguments(&args)?;
    check_settings(flag.document())?;
    if !runs_a_hook(&program, flag.document())? {
        return Err(WiringError::refused(
            "Claude Code ran no hook in a trial start. A policy may forbid hooks, or it may reject \
             your --settings",
        ));
    }
    Ok(hooks::additions(Version::of(name).unwrap_or(hooks::BASELINE))?)
}

fn check_arguments(args: &[OsString]) -> Result<(), WiringError> {
    if let Some(flag) = first_flag(args, &SKIP_HOOKS) {
        return Err(WiringError::refused(format!("{flag} can switch Claude Code's hooks off")));
    }
    if let Some(flag) = first_flag(args, &RUN_ELSEWHERE) {
        let why = format!("with `{flag}`, Claude Code's calls are made elsewhere");
        return Err(WiringError::refused(why));
    }
    Ok(())
}

fn check_settings(flag: Option<&Value>) -> Result<(), WiringError> {
    let mut settings = settings::read(flag);
    add_settings_at_repository_root(&mut settings)?;
    refuse_unreadable(&settings)?;
    // `disableAllHooks` counts even when another file overrides it, since `--setting-sources` can
    // leave that file out.
    let disabled =
        settings.entries.iter().find(|setting| setting.name == hooks::DISABLED && setting.is_on());
    if let Some(setting) = disabled.or(hooks::switched_off_by(&settings)) {
        let why = format!("{} switches Claude Code's hooks off", setting.described());
        return Err(WiringError::refused(why));
    }
    Ok(())
}

/// A session that starts in a subfolder, or in a new worktree, can get the settings at the
/// repository's root.
fn add_settings_at_repository_root(settings: &mut Settings) -> Result<(), WiringError> {
    let here = std::env::current_dir()?;
    if let Some(root) = here.ancestors().find(|folder| folder.join(".git").exists()) {
        for name in settings::PROJECT_FILES {
            settings.read(&root.join(name), settings::add_from_project);
        }
    }
    Ok(())
}

/// Starts Claude Code with no prompt and an empty config folder, and reports whether a hook ran.
/// This catches what the settings files do not show: a policy in a macOS profile, or a `--settings`
/// that this version rejects.
fn runs_a_hook(program: &Program, user_settings: Option<&Value>) -> Result<bool, WiringError> {
    let folder = tempfile::tempdir()?;
    let folder_variable = INSTALLATION.folder_variable;
    // The trial hook only creates the file `hook-ran`.
    let entry = hooks::entry(&format!(r#": > "${folder_variable}/hook-ran""#));
    let mut document = match user_settings {
        Some(settings) => without_startup_actions(settings),
        None => json!({}),
    };
    Addition::element("hooks", "SessionStart", entry).add_to(&mut document)?;
    let file = folder.path().join("trial.json");
    std::fs::write(&file, document.to_string())?;

    let mut command = program.command();
    command.arg("--settings").arg(&file).args(["--setting-sources", "", "--strict-mcp-config"]);
    command.args(["-p", "--verbose"]);
    command.args(["--input-format", "stream-json", "--output-format", "stream-json"]);
    command.current_dir(folder.path()).env(folder_variable, folder.path());
    // Nothing can listen on port 0, so the trial reaches no provider.
    command.env("ANTHROPIC_BASE_URL", "http://127.0.0.1:0").env("ANTHROPIC_API_KEY", "none");
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env(TELEMETRY, "0");
    Probe::start(&mut command)?.finish();
    Ok(folder.path().join("hook-ran").exists())
}

/// The user's `--settings` without the keys that run a program or connect at the start. The rest is
/// kept, so that Claude Code still rejects it if it is invalid.
fn without_startup_actions(user_settings: &Value) -> Value {
    let mut document = user_settings.clone();
    if let Some(keys) = document.as_object_mut() {
        for key in ACT_AT_START {
            keys.remove(key);
        }
    }
    if let Some(events) = document.get_mut("hooks").and_then(Value::as_object_mut) {
        for event in ["SessionStart", "SessionEnd"] {
            events.remove(event);
        }
    }
    document
}
