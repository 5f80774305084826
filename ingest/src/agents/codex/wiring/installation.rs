//! Codex's program and folder.

use std::ffi::OsStr;

use crate::api::wiring::{Installation, Program, WiringError};

pub const INSTALLATION: Installation = Installation {
    program: "codex",
    folder_variable: "CODEX_HOME",
    usual_folder: ".codex",
    settings_file: "config.toml",
};

pub fn find_program(name: &OsStr) -> Result<Program, WiringError> {
    Program::find(name, "Codex", "@openai/codex")
}
