//! Where Gemini CLI is installed.

use std::path::PathBuf;

use crate::api::Places;
use crate::api::wiring::Installation;

pub const AGENT: &str = "gemini-cli";
pub const TITLE: &str = "Gemini CLI";

/// Its variable stands in for the home folder, and not for `.gemini`.
pub const INSTALLATION: Installation = Installation {
    program: "gemini",
    folder_variable: "GEMINI_CLI_HOME",
    usual_folder: "",
    settings_file: ".gemini/settings.json",
};

/// `~/.gemini`.
pub fn folder(places: &Places) -> Option<PathBuf> {
    Some(INSTALLATION.folder(places)?.join(".gemini"))
}
