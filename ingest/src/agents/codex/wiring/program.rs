//! Codex's program.

use std::ffi::OsStr;

use crate::api::wiring::{Program, WiringError};

pub fn find_program(name: &OsStr) -> Result<Program, WiringError> {
    Program::find(name, "Codex", "@openai/codex")
}
