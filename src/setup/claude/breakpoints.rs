//! Makes sure that one run of Claude Code will call our hook before each tool call.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::hooks;
use super::hooks::Version;
use crate::hooks::wiring;
use crate::setup::edit::Addition;
use crate::setup::file::Format;
use crate::setup::program::{Probe, Program};
use crate::setup::settings::Settings;
use crate::setup::{Agent, edit};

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

/// The hooks to add to `--settings`, or why they would not run. `flag` is the user's own
/// `--settings`.
///
/// They are added even after `setup`, since the file that it wrote may not be read. Claude Code
/// runs equal hooks once.
pub fn wire(name: &OsStr, args: &[OsString], flag: Option<&Value>) -> Result<Vec<Addition>> {
    let program = Program::find(Agent::Claude, name)?;
    check_arguments(args)?;
    check_settings(flag)?;
    ensure!(
        runs_a_hook(&program, flag)?,
        "Claude Code ran no hook in a trial start. A policy may forbid hooks, or it may reject your --settings"
    );
    Ok(hooks::additions(&wiring::command()?, Version::of(name).unwrap_or(hooks::BASELINE)))
}

fn check_arguments(args: &[OsString]) -> Result<()> {
    for word in args.iter().take_while(|word| *word != "--") {
        let word = word.to_string_lossy();
        let name = word.split('=').next().unwrap_or_default();
        ensure!(!SKIP_HOOKS.contains(&name), "{name} can switch Claude Code's hooks off");
        ensure!(
            !RUN_ELSEWHERE.contains(&name),
            "with `{name}`, Claude Code's calls are made elsewhere"
        );
    }
    Ok(())
}

fn check_settings(flag: Option<&Value>) -> Result<()> {
    let mut settings = super::settings(flag);
    add_repository_root(&mut settings)?;
    if let Some(why) = settings.unreadable.first() {
        bail!("{why}, and that file may switch hooks off");
    }
    // Even one that is overridden counts, since `--setting-sources` can leave out the file that
    // overrides it.
    let disabled =
        settings.entries.iter().find(|setting| setting.name == hooks::DISABLED && setting.is_on());
    if let Some(setting) = disabled.or(hooks::switched_off_by(&settings)) {
        bail!("{} switches Claude Code's hooks off", setting.described());
    }
    Ok(())
}

/// A session that starts in a subfolder, or in a new worktree, can get the settings at the
/// repository's root.
fn add_repository_root(settings: &mut Settings) -> Result<()> {
    let here = std::env::current_dir()?;
    if let Some(root) = here.ancestors().find(|folder| folder.join(".git").exists()) {
        for name in super::PROJECT_FILES {
            settings.read(&root.join(name), super::add_from_project);
        }
    }
    Ok(())
}

/// Starts Claude Code with no prompt, and sees whether a hook runs. That shows what no file does: a
/// policy in a macOS profile, or a `--settings` that this version rejects. It gets an empty folder
/// in place of the user's own.
fn runs_a_hook(program: &Program, flag: Option<&Value>) -> Result<bool> {
    let folder = tempfile::tempdir()?;
    let hook = Addition::element(
        ["hooks", "SessionStart"],
        hooks::entry(r#": > "$CLAUDE_CONFIG_DIR/hook-ran""#),
    );
    let document = flag.map_or(json!({}), without_effects);
    let file = folder.path().join("trial.json");
    std::fs::write(&file, edit::add(Format::Json, &document.to_string(), &hook)?)?;

    let mut command = program.command();
    command.arg("--settings").arg(&file).args(["--setting-sources", "", "--strict-mcp-config"]);
    command.args([
        "-p",
        "--verbose",
        "--input-format",
        "stream-json",
        "--output-format",
        "stream-json",
    ]);
    command.current_dir(folder.path()).env("CLAUDE_CONFIG_DIR", folder.path());
    // Nothing can listen on port 0, so the trial reaches no provider.
    command.env("ANTHROPIC_BASE_URL", "http://127.0.0.1:0").env("ANTHROPIC_API_KEY", "none");
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env(super::TELEMETRY, "0");
    Probe::start(&mut command)?.finish();
    Ok(folder.path().join("hook-ran").exists())
}

/// The user's `--settings`, as valid or invalid as it was, without what would run or connect at the
/// start.
fn without_effects(flag: &Value) -> Value {
    let mut document = flag.clone();
    if let Some(keys) = document.as_object_mut() {
        for key in
            ["env", "apiKeyHelper", "otelHeadersHelper", "enabledPlugins", "extraKnownMarketplaces"]
        {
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
