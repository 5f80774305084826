//! `run` and `setup` only give OpenCode our plugin. They turn on no telemetry, which would add a
//! thousand spans a turn and nothing that the database lacks.

mod config;
mod run;

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::PathBuf;

use super::installation::config_folder;
use crate::api::Places;
use crate::api::wiring::{
    Addition, Edit, Expected, Export, Finding, Host, Installation, Launch, OwnFile, Plan, Settings,
    SettingsFile, Setup, Wiring, WiringError, checks, hooks,
};

const PLUGIN: &str = include_str!("../plugin.ts");
const PLUGIN_FILE: &str = "plugins/spanwatch.ts";

/// `setup` edits no settings. The one file that it writes is our plugin.
const INSTALLATION: Installation = Installation {
    program: "opencode",
    folder_variable: "OPENCODE_CONFIG_DIR",
    usual_folder: ".config/opencode",
    settings_file: PLUGIN_FILE,
};

pub struct OpenCodeWiring;

impl Wiring for OpenCodeWiring {
    fn installation(&self) -> Installation {
        INSTALLATION
    }

    fn user_file(&self) -> Result<SettingsFile, WiringError> {
        SettingsFile::read_unparsed(&plugin_path()?)
    }

    fn settings(&self) -> Settings {
        Settings::default()
    }

    fn exports(&self, _settings: &Settings) -> Vec<Export> {
        Vec::new()
    }

    fn run(&self, launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
        run::wire(launch, &plugin()?, host)
    }

    fn ensure_hooks(
        &self,
        program: &OsStr,
        args: &[OsString],
    ) -> Result<Vec<Addition>, WiringError> {
        run::ensure_plugin(program, args)?;
        Ok(Vec::new())
    }

    fn setup_wires_otlp(&self) -> bool {
        false
    }

    fn setup(&self, _setup: Setup<'_>) -> Result<Plan, WiringError> {
        Ok(Plan {
            edits: vec![Edit::WriteOwn(plugin()?)],
            notes: Vec::from_iter(config::obstacle().map(|why| format!("{why}."))),
            next_step: Some("OpenCode 1 loads it at its next start."),
        })
    }

    fn undo(&self, file: SettingsFile, _written: &[Addition]) -> Vec<Edit> {
        vec![Edit::RemoveOwn(file.path)]
    }

    fn check(&self, _: &Settings, _: &Expected, _: Option<SocketAddr>) -> Vec<Finding> {
        if let Some(why) = config::obstacle() {
            return vec![Finding::problem("hooks_off", format!("{why}, so no breakpoint stops."))];
        }
        vec![match plugin() {
            Ok(plugin) => checks::own_file(INSTALLATION.program, &plugin),
            Err(error) => Finding::problem("unreadable_settings", format!("{error}.")),
        }]
    }
}

fn plugin() -> Result<OwnFile, WiringError> {
    Ok(OwnFile { path: plugin_path()?, text: hooks::script(PLUGIN)? })
}

/// Two variables can move the folder, which is one more than [`Installation`] knows.
fn plugin_path() -> Result<PathBuf, WiringError> {
    let folder = config_folder(&Places::of_this_process()).ok_or(WiringError::NoHome)?;
    Ok(std::path::absolute(folder.join(PLUGIN_FILE))?)
}
