//! Whether Gemini CLI trusts the working folder. In any other it runs no hook, not even the user's.

use std::path::{Path, PathBuf};

use super::settings::FOLDER_TRUST;
use crate::agents::gemini_cli::installation;
use crate::api::Places;
use crate::api::wiring::{Settings, SettingsFile, Syntax};

pub fn is_trusted_here(settings: &Settings) -> bool {
    let places = Places::of_this_process();
    let variable = |name: &str| places.variables.get(name).and_then(|value| value.to_str());
    let stated = variable("GEMINI_CLI_TRUST_WORKSPACE");
    if variable("GEMINI_RESTRICTED_MODE") == Some("true") || stated == Some("false") {
        return false;
    }
    stated == Some("true")
        || settings.get(FOLDER_TRUST).is_some_and(|switch| switch.is_off())
        || nearest_rule(&places).is_some_and(|level| level.starts_with("TRUST_"))
}

/// The level of the longest rule in `trustedFolders.json` that covers the working folder.
fn nearest_rule(places: &Places) -> Option<String> {
    let path = match places.variables.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") {
        Some(path) => path.clone(),
        None => installation::folder(places)?.join("trustedFolders.json"),
    };
    let rules = SettingsFile::read_as(&path, Syntax::Jsonc).ok()?.value;
    let cwd = real(places.cwd.as_ref()?);
    let covering = rules.as_object()?.iter().filter(|(folder, level)| {
        let folder = Path::new(folder);
        let covered = if *level == "TRUST_PARENT" { folder.parent() } else { Some(folder) };
        covered.is_some_and(|covered| cwd.starts_with(real(covered)))
    });
    let (_, level) = covering.max_by_key(|(folder, _)| folder.len())?;
    Some(level.as_str()?.to_owned())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
