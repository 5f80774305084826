//! Reasons, common to several agents, for which `run --break` cannot be sure of its hooks.

use std::ffi::OsString;

use super::error::WiringError;
use super::launch::first_flag;
use super::settings::Settings;

/// With one of `flags`, the agent runs elsewhere or under settings that were not checked.
pub fn refuse_flags(agent: &str, args: &[OsString], flags: &[&str]) -> Result<(), WiringError> {
    let Some(flag) = first_flag(args, flags) else { return Ok(()) };
    Err(WiringError::refused(format!("with `{flag}`, it cannot be known which hooks {agent} runs")))
}

pub fn refuse_unreadable(settings: &Settings) -> Result<(), WiringError> {
    let Some(why) = settings.unreadable.first() else { return Ok(()) };
    Err(WiringError::refused(format!("{why}, and that file may switch hooks off")))
}
