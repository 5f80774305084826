//! Where an agent's program and settings are.

use std::path::PathBuf;

use super::error::WiringError;
use crate::api::places::Places;

#[derive(Clone, Copy)]
pub struct Installation {
    /// The name by which `run` knows the agent's command, and the word after `setup`.
    pub program: &'static str,
    /// The variable that moves the agent's folder.
    pub folder_variable: &'static str,
    /// Where that folder is otherwise, within the home folder.
    pub usual_folder: &'static str,
    /// The user's own settings in that folder, which `setup` edits. TOML if the name ends in
    /// `.toml`, and else JSON.
    pub settings_file: &'static str,
}

impl Installation {
    pub fn folder(&self, places: &Places) -> Option<PathBuf> {
        places.folder(self.folder_variable, self.usual_folder)
    }

    /// The absolute path of the user's own settings.
    pub fn user_file(&self) -> Result<PathBuf, WiringError> {
        let folder = self.folder(&Places::of_this_process()).ok_or(WiringError::NoHome)?;
        Ok(std::path::absolute(folder.join(self.settings_file))?)
    }
}

/// A folder of settings that an administrator has made. `SPANWATCH_SYSTEM_ROOT` stands in for `/`.
pub fn system_folder(path: &str) -> PathBuf {
    std::env::var_os("SPANWATCH_SYSTEM_ROOT").map_or("/".into(), PathBuf::from).join(path)
}
