//! Where Codex is installed.

use crate::api::wiring::Installation;

pub const INSTALLATION: Installation = Installation {
    program: "codex",
    folder_variable: "CODEX_HOME",
    usual_folder: ".codex",
    settings_file: "config.toml",
};
