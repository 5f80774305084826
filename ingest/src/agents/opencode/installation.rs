//! OpenCode's name, and where its files are.

use std::path::{Path, PathBuf};

use crate::api::Places;

pub const AGENT: &str = "opencode";

/// The usual database, and those of other release channels: `opencode-beta.db`.
pub fn databases(places: &Places) -> Vec<PathBuf> {
    let Some(data) = places.folder("XDG_DATA_HOME", ".local/share") else { return Vec::new() };
    let folder = data.join(AGENT);
    let mut databases = vec![folder.join("opencode.db")];
    databases.extend(files_named(&folder, "opencode-", ".db"));
    // It is a file's name in that folder, or an absolute path.
    if let Some(moved) = places.variables.get("OPENCODE_DB")
        && !matches!(moved.to_str(), Some("" | ":memory:"))
    {
        databases.push(folder.join(moved));
    }
    databases
}

/// Where version 2's background server registers.
pub fn state_folder(places: &Places) -> Option<PathBuf> {
    Some(places.folder("XDG_STATE_HOME", ".local/state")?.join(AGENT))
}

pub fn config_folder(places: &Places) -> Option<PathBuf> {
    match places.variables.get("OPENCODE_CONFIG_DIR") {
        Some(moved) if !moved.as_os_str().is_empty() => Some(moved.clone()),
        _ => Some(places.folder("XDG_CONFIG_HOME", ".config")?.join(AGENT)),
    }
}

/// In order of name.
pub fn files_named(folder: &Path, start: &str, end: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name.to_str().is_some_and(|name| name.starts_with(start) && name.ends_with(end)) {
            files.push(entry.path());
        }
    }
    files.sort();
    files
}
