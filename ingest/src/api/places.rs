//! Where agents keep their files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What decides where the agents keep their files. It is passed in, so that no agent reads the
/// environment.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub home: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub variables: BTreeMap<String, PathBuf>,
}

/// A folder in which an agent keeps sessions. Only the newest ones and those that change are read.
pub struct Home {
    pub folder: PathBuf,
    /// Where the sessions of the current directory are, if the agent sorts them that way.
    pub local: Option<PathBuf>,
    /// Whether a file is worth a look.
    pub holds: fn(&Path) -> bool,
    /// Read every file, however old.
    pub whole: bool,
}

impl Places {
    pub fn of_this_process() -> Places {
        let mut variables = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            if let Ok(name) = name.into_string() {
                variables.insert(name, value.into());
            }
        }
        Places { home: std::env::home_dir(), cwd: std::env::current_dir().ok(), variables }
    }

    /// The folder that a variable names, or else the usual one in the home folder.
    pub fn folder(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let named = self.variables.get(variable).filter(|path| !path.as_os_str().is_empty());
        named.cloned().or_else(|| Some(self.home.as_ref()?.join(usual)))
    }
}
