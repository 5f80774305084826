//! pi's name, and where its files are.

use crate::api::wiring::Installation;

pub const AGENT: &str = "pi";

/// `setup` edits no settings. The one file that it writes is our extension.
pub const INSTALLATION: Installation = Installation {
    program: "pi",
    folder_variable: "PI_CODING_AGENT_DIR",
    usual_folder: ".pi/agent",
    settings_file: "extensions/spanwatch.ts",
};
