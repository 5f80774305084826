//! Where Claude Code is installed.

use crate::api::wiring::Installation;

pub const INSTALLATION: Installation = Installation {
    program: "claude",
    folder_variable: "CLAUDE_CONFIG_DIR",
    usual_folder: ".claude",
    settings_file: "settings.json",
};
