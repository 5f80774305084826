//! Where Copilot CLI keeps its sessions and settings.

use std::path::{Path, PathBuf};

use crate::api::Places;
use crate::api::wiring::{Installation, system_folder};

pub const AGENT: &str = "copilot-cli";
pub const TITLE: &str = "Copilot CLI";

pub const INSTALLATION: Installation = Installation {
    program: "copilot",
    folder_variable: "COPILOT_HOME",
    usual_folder: ".copilot",
    settings_file: "settings.json",
};

/// In each session's folder.
pub const EVENTS_FILE: &str = "events.jsonl";

/// Older versions keep the user's settings in `config.json`.
const USER_SETTINGS: [&str; 2] = ["config.json", INSTALLATION.settings_file];
const PROJECT_SETTINGS: [&str; 4] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
];
const MANAGED_SETTINGS: [&str; 2] = [
    "etc/github-copilot/managed-settings.json",
    "Library/Application Support/GitHubCopilot/managed-settings.json",
];

/// It has a folder for each session, named by its id.
pub fn sessions_folder(places: &Places) -> Option<PathBuf> {
    Some(INSTALLATION.folder(places)?.join("session-state"))
}

/// Those that have a say in a session in `cwd`, weakest first. They may have comments.
pub fn settings_files(places: &Places, cwd: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if let Some(folder) = INSTALLATION.folder(places) {
        files.extend(USER_SETTINGS.map(|name| folder.join(name)));
    }
    let project = cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd);
    if Some(project) != places.home.as_deref() {
        files.extend(PROJECT_SETTINGS.map(|name| project.join(name)));
    }
    files.extend(MANAGED_SETTINGS.map(system_folder));
    files
}
