//! OpenCode's settings, as far as they bear on our plugin. They may have comments.

use std::path::PathBuf;

use serde_json::Value;

use crate::agents::opencode::installation::config_folder;
use crate::api::Places;
use crate::api::wiring::{SettingsFile, Syntax, WiringError};

/// Holds settings that are merged over those of the files.
pub const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
/// As `plugin.ts` gives it.
const PLUGIN_ID: &str = "spanwatch.hook";

/// What the user has in [`INLINE`].
pub fn inline() -> Result<Value, WiringError> {
    Syntax::Jsonc
        .parse(&std::env::var(INLINE).unwrap_or_default())
        .map_err(|cause| WiringError::Unparsable { name: INLINE.into(), cause })
}

/// What keeps our plugin from being loaded, to start a sentence.
pub fn obstacle() -> Option<String> {
    let is_pure = std::env::var("OPENCODE_PURE").unwrap_or_default().to_lowercase();
    if matches!(is_pure.as_str(), "1" | "true") {
        return Some("OPENCODE_PURE switches plugins off".into());
    }
    if inline().is_ok_and(|settings| removes_plugin(&settings)) {
        return Some(format!("`plugins` in {INLINE} switches spanwatch's plugin off"));
    }
    // A file that cannot be parsed switches nothing off.
    let mut readable = files().into_iter().flat_map(|it| SettingsFile::read_as(&it, Syntax::Jsonc));
    let file = readable.find(|file| removes_plugin(&file.value))?;
    Some(format!("`plugins` in {} switches spanwatch's plugin off", file.name()))
}

/// The user's, and those of this folder and of each above it.
fn files() -> Vec<PathBuf> {
    let places = Places::of_this_process();
    let mut folders = Vec::from_iter(config_folder(&places));
    for folder in places.cwd.iter().flat_map(|cwd| cwd.ancestors()) {
        folders.push(folder.to_owned());
        folders.push(folder.join(".opencode"));
    }
    let mut files = Vec::from_iter(places.variables.get("OPENCODE_CONFIG").cloned());
    for folder in folders {
        files.push(folder.join("opencode.json"));
        files.push(folder.join("opencode.jsonc"));
    }
    files
}

/// In version 2, `-ID` and `-START*` in the list of plugins take those out.
fn removes_plugin(settings: &Value) -> bool {
    let entries = settings["plugins"].as_array().into_iter().flatten();
    let mut removed = entries.filter_map(|entry| entry.as_str()?.strip_prefix('-'));
    removed.any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => PLUGIN_ID.starts_with(start),
        None => pattern == PLUGIN_ID,
    })
}
