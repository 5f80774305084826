//! pi has no telemetry. `run` and `setup` only give it our extension.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

use super::hooks::NO_SUBAGENTS;
use super::installation::INSTALLATION;
use crate::api::wiring::{
    Addition, Edit, Expected, Export, Finding, Hooks, Host, Installation, Launch, OwnFile, Plan,
    Program, Settings, SettingsFile, Setup, Wiring, WiringError, checks, first_flag, hooks,
};

const EXTENSION: &str = include_str!("extension.ts");
/// Its present name, and the one that it had up to 0.73.
const PACKAGES: [&str; 2] = ["@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent"];
/// These start no session, and are known only as the first argument.
const SUBCOMMANDS: [&str; 8] =
    ["install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"];
/// With these, the extension that `setup` wrote is not loaded.
const OWN_EXTENSIONS: [&str; 3] = ["-ne", "--no-extensions", "--agent-dir"];

pub struct PiWiring;

impl Wiring for PiWiring {
    fn installation(&self) -> Installation {
        INSTALLATION
    }

    fn user_file(&self) -> Result<SettingsFile, WiringError> {
        SettingsFile::read_unparsed(&INSTALLATION.user_file()?)
    }

    fn settings(&self) -> Settings {
        Settings::default()
    }

    fn exports(&self, _settings: &Settings) -> Vec<Export> {
        Vec::new()
    }

    fn run(&self, launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
        if launch.args.first().is_some_and(|first| SUBCOMMANDS.iter().any(|name| first == name)) {
            return Ok(());
        }
        let extension = extension()?;
        if extension.is_in_place() && first_flag(&launch.args, &OWN_EXTENSIONS).is_none() {
            return Ok(());
        }
        if matches!(launch.hooks, Hooks::Required(_)) && !extension.is_in_place() {
            launch.variables.push((NO_SUBAGENTS.into(), "1".into()));
        }
        let path = host.private_text("pi-", ".ts", &extension.text)?;
        launch.args.splice(..0, ["-e".into(), path.into()]);
        Ok(())
    }

    /// No flag or setting keeps pi from loading what `-e` names.
    fn ensure_hooks(
        &self,
        program: &OsStr,
        _args: &[OsString],
    ) -> Result<Vec<Addition>, WiringError> {
        let [present, former] = PACKAGES;
        Program::find(program, "pi", present).or_else(|_| Program::find(program, "pi", former))?;
        Ok(Vec::new())
    }

    fn setup_wires_otlp(&self) -> bool {
        false
    }

    fn setup(&self, _setup: Setup<'_>) -> Result<Plan, WiringError> {
        Ok(Plan {
            edits: vec![Edit::WriteOwn(extension()?)],
            next_step: Some("A pi that is running loads it with /reload."),
            ..Plan::default()
        })
    }

    fn undo(&self, file: SettingsFile, _written: &[Addition]) -> Vec<Edit> {
        vec![Edit::RemoveOwn(file.path)]
    }

    fn check(&self, _: &Settings, _: &Expected, _: Option<SocketAddr>) -> Vec<Finding> {
        vec![match extension() {
            Ok(extension) => checks::own_file(INSTALLATION.program, &extension),
            Err(error) => Finding::problem("unreadable_settings", format!("{error}.")),
        }]
    }
}

fn extension() -> Result<OwnFile, WiringError> {
    Ok(OwnFile { path: INSTALLATION.user_file()?, text: hooks::script(EXTENSION)? })
}
