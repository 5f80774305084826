//! What `run` adds for OpenCode.
//!
//! Version 2 attaches to a background server that others share and that outlives the run, so
//! nothing of ours may go into its environment. It needs the plugin only for a breakpoint, and then
//! gets a server of its own.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::config;
use crate::api::wiring::{Hooks, Host, Launch, OwnFile, Probe, Program, WiringError, first_flag};

const STANDALONE: &str = "--standalone";

#[derive(Clone, Copy, PartialEq)]
enum Version {
    One,
    Two,
}

pub fn wire(launch: &mut Launch, plugin: &OwnFile, host: &mut dyn Host) -> Result<(), WiringError> {
    let is_required = matches!(launch.hooks, Hooks::Required(_));
    let is_set_up = plugin.is_in_place();
    if is_set_up && !is_required {
        return Ok(());
    }
    let version = match version_of(&launch.program) {
        Ok(version) => version,
        Err(error) if is_required => return Err(error),
        Err(error) => {
            log::debug!("OpenCode is started as it is: {error}");
            return Ok(());
        }
    };
    if version == Version::Two && first_flag(&launch.args, &[STANDALONE]).is_none() {
        if !is_required {
            return Ok(());
        }
        launch.args.insert(0, STANDALONE.into());
    }
    if is_set_up {
        return Ok(());
    }
    let file = host.private_text("opencode-", "/server.ts", &plugin.text)?;
    let (list, path) = match version {
        Version::One => ("plugin", file.as_path()),
        Version::Two => ("plugins", file.parent().expect("the file is in a folder")),
    };
    launch.variables.push((config::INLINE.into(), inline_settings_with(list, path)?));
    Ok(())
}

pub fn ensure_plugin(program: &OsStr, args: &[OsString]) -> Result<(), WiringError> {
    if first_flag(args, &["--pure"]).is_some() {
        return Err(WiringError::refused("--pure switches plugins off"));
    }
    if first_flag(args, &["attach", "--attach", "--server"]).is_some() {
        return Err(WiringError::refused("its calls are made by a server that is running already"));
    }
    if let Some(why) = config::obstacle() {
        return Err(WiringError::refused(why));
    }
    config::inline()?;
    find(program)?;
    Ok(())
}

/// The user's inline settings, with one more plugin.
fn inline_settings_with(list: &str, plugin: &Path) -> Result<String, WiringError> {
    let mut settings = config::inline()?;
    if settings[list].is_null() {
        settings[list] = serde_json::json!([]);
    }
    let Some(plugins) = settings[list].as_array_mut() else {
        return Err(WiringError::UnexpectedShape { name: config::INLINE.into() });
    };
    plugins.push(plugin.to_string_lossy().into());
    Ok(settings.to_string())
}

fn find(program: &OsStr) -> Result<Program, WiringError> {
    Program::find(program, "OpenCode", "opencode-ai")
        .or_else(|_| Program::find(program, "OpenCode", "@opencode/cli"))
}

/// Asking for it starts no server.
fn version_of(program: &OsStr) -> Result<Version, WiringError> {
    let mut probe = Probe::start(find(program)?.command().arg("--version"))?;
    // Version 1 prints `1.19.5`, and version 2 `opencode v2.2.5`.
    let line = probe.read_line().unwrap_or_default();
    let number = line.trim_start_matches(|c: char| !c.is_ascii_digit());
    match number.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(1) => Ok(Version::One),
        Some(2..) => Ok(Version::Two),
        _ => Err(WiringError::refused("OpenCode does not say which version it is")),
    }
}
