//! Makes sure that one run of Gemini CLI will call our hook before each tool call.

use std::ffi::{OsStr, OsString};

use super::hooks::{self, BEFORE_CALL, NPM_PACKAGE};
use super::settings::SANDBOX;
use super::trust;
use crate::agents::gemini_cli::installation::{INSTALLATION, TITLE};
use crate::api::wiring::{Program, Settings, WiringError, checks, refuse_flags, refuse_unreadable};

/// With these, it runs where the viewer's socket is out of reach, or in a folder that was not
/// checked.
const RUN_ELSEWHERE: [&str; 6] =
    ["--acp", "--experimental-acp", "--sandbox", "--worktree", "-s", "-w"];

pub fn check(name: &OsStr, args: &[OsString], settings: &Settings) -> Result<(), WiringError> {
    Program::find(name, TITLE, NPM_PACKAGE)?;
    refuse_flags(TITLE, args, &RUN_ELSEWHERE)?;
    refuse_unreadable(settings)?;
    match obstacle(settings) {
        Some(why) => Err(WiringError::refused(why)),
        None => Ok(()),
    }
}

fn obstacle(settings: &Settings) -> Option<String> {
    if let Some(sandbox) = settings.get(SANDBOX).filter(|sandbox| !sandbox.is_off()) {
        return Some(format!("{}, and a hook cannot leave the sandbox", sandbox.described()));
    }
    if !settings.has_hook(BEFORE_CALL) {
        let setup = checks::setup_command(INSTALLATION.program);
        return Some(format!(
            "{TITLE} takes hooks only from its settings, so `{setup}` comes first"
        ));
    }
    if let Some(why) = hooks::switched_off(settings) {
        return Some(format!("{why}, so {TITLE} would not run the hook"));
    }
    if !trust::is_trusted_here(settings) {
        return Some(format!("{TITLE} runs no hook in a folder that it does not trust"));
    }
    None
}
