//! How agents are wired to the viewer. `doctor` checks it, `run` arranges it for one process, and `setup` for good.
//! All three read the agents' settings through this module.

pub mod check;
pub mod claude;
pub mod codex;
pub mod edit;
pub mod endpoint;
pub mod file;
pub mod listener;
pub mod otel;
pub mod receipt;
pub mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::endpoint::Export;
use self::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Agent::Claude => "Claude Code",
            Agent::Codex => "Codex",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Agent::Claude => "claude",
            Agent::Codex => "codex",
        }
    }

    /// The user's own settings, which `setup` edits.
    pub fn user_file(self) -> Result<PathBuf> {
        let (variable, usual, name) = match self {
            Agent::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Agent::Codex => ("CODEX_HOME", ".codex", "config.toml"),
        };
        let folder = crate::engine::places().folder(variable, usual).context("there is no home folder")?;
        Ok(std::path::absolute(folder.join(name))?)
    }

    /// What applies when the agent is started here with no flags.
    pub fn settings(self) -> Settings {
        match self {
            Agent::Claude => claude::settings(None),
            Agent::Codex => codex::settings(None, &[]),
        }
    }

    /// Where our token has to go.
    pub fn header_variables(self, settings: &Settings) -> Vec<String> {
        match self {
            Agent::Claude => otel::header_variables(settings),
            // Codex has a metrics exporter that does not send to us, and the variable for all signals would reach it.
            Agent::Codex => codex::EXPORTERS.map(|(signal, _)| otel::own_name(signal, "HEADERS")).into(),
        }
    }

    pub fn exports(self, settings: &Settings) -> Vec<Export> {
        match self {
            Agent::Claude => otel::exports(settings),
            Agent::Codex => codex::exports(settings),
        }
    }
}

/// A folder of settings that an administrator has made. `SPANWATCH_SYSTEM_ROOT` stands in for `/`.
fn system_folder(path: &str) -> PathBuf {
    std::env::var_os("SPANWATCH_SYSTEM_ROOT").map_or("/".into(), PathBuf::from).join(path)
}

/// A path with the home folder as `~`.
pub fn shown(path: &Path) -> String {
    let within = std::env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    within.as_deref().unwrap_or(path).display().to_string()
}
