//! How agents are wired to the viewer. `doctor` checks it, `run` arranges it for one process, and
//! `setup` for good. All three read the agents' settings through this module.

pub mod change;
pub mod check;
pub mod claude;
pub mod codex;
pub mod edit;
pub mod endpoint;
pub mod file;
pub mod listener;
pub mod otel;
pub mod program;
pub mod proxy;
pub mod receipt;
pub mod settings;

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use self::edit::Addition;
use self::endpoint::Export;
use self::file::SettingsFile;
use self::settings::{Setting, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
}

impl Agent {
    /// The agent whose name this program has.
    pub fn named(program: &OsStr) -> Option<Agent> {
        let name = Path::new(program).file_name()?;
        [Agent::Claude, Agent::Codex].into_iter().find(|agent| name == agent.program())
    }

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

    fn npm_package(self) -> &'static str {
        match self {
            Agent::Claude => "@anthropic-ai/claude-code",
            Agent::Codex => "@openai/codex",
        }
    }

    /// The user's own settings, which `setup` edits.
    pub fn user_file(self) -> Result<PathBuf> {
        let (variable, usual, name) = match self {
            Agent::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Agent::Codex => ("CODEX_HOME", ".codex", "config.toml"),
        };
        let folder = spanwatch_ingest::api::Places::of_this_process()
            .folder(variable, usual)
            .context("there is no home folder")?;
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
            // Codex has a metrics exporter that does not send to us, and the variable for all
            // signals would reach it.
            Agent::Codex => {
                codex::EXPORTERS.map(|(signal, _)| otel::own_name(signal, "HEADERS")).into()
            }
        }
    }

    pub fn exports(self, settings: &Settings) -> Vec<Export> {
        match self {
            Agent::Claude => otel::exports(settings),
            Agent::Codex => codex::exports(settings),
        }
    }

    /// Whether an export for this address would go to a proxy.
    fn is_proxied(self, settings: &Settings, address: SocketAddr) -> bool {
        match self {
            Agent::Claude => claude::telemetry::is_proxied(settings, address),
            Agent::Codex => codex::is_proxied(settings, address),
        }
    }

    /// The OTLP settings that `setup` writes, and their address, if this file shows that it wrote
    /// them.
    fn recognise_telemetry(self, file: &SettingsFile) -> Option<(SocketAddr, Vec<Addition>)> {
        match self {
            Agent::Claude => claude::telemetry::recognise(&file.value),
            Agent::Codex => codex::lasting::recognise(file),
        }
    }

    fn hook_entry(self, command: &str) -> Value {
        match self {
            Agent::Claude => claude::hooks::entry(command),
            Agent::Codex => codex::hooks::entry(command),
        }
    }

    /// What takes the place of a hook that is removed, if those after it must not move.
    fn hook_placeholder(self) -> Option<Value> {
        match self {
            Agent::Claude => None,
            Agent::Codex => Some(codex::hooks::placeholder()),
        }
    }

    fn hooks_switched_off_by(self, settings: &Settings) -> Option<&Setting> {
        match self {
            Agent::Claude => claude::hooks::switched_off_by(settings),
            Agent::Codex => codex::hooks::switched_off_by(settings),
        }
    }
}

/// A folder of settings that an administrator has made. `SPANWATCH_SYSTEM_ROOT` stands in for `/`.
fn system_folder(path: &str) -> PathBuf {
    std::env::var_os("SPANWATCH_SYSTEM_ROOT").map_or("/".into(), PathBuf::from).join(path)
}

/// A path with the home folder as `~`.
pub fn shown(path: &Path) -> String {
    let within = std::env::home_dir()
        .and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    within.as_deref().unwrap_or(path).display().to_string()
}
