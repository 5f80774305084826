//! How Codex is pointed at the viewer: by exporters and hooks in its config. It ignores the
//! `OTEL_*` endpoints.

mod arguments;
mod breakpoints;
mod check;
mod dotenv;
mod hooks;
mod program;
mod run;
mod settings;
mod setup;
mod telemetry;

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

use crate::agents::codex::installation::INSTALLATION;
use crate::api::wiring::{
    Addition, Edit, Expected, Export, Finding, Host, Installation, Launch, Plan, Recognised,
    Settings, SettingsFile, Setup, Wiring, WiringError,
};

pub struct CodexWiring;

impl Wiring for CodexWiring {
    fn installation(&self) -> Installation {
        INSTALLATION
    }

    fn settings(&self) -> Settings {
        settings::read(None, &[])
    }

    fn exports(&self, settings: &Settings) -> Vec<Export> {
        telemetry::exports(settings)
    }

    fn header_variables(&self, _settings: &Settings) -> Vec<String> {
        telemetry::header_variables()
    }

    fn run(&self, launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
        run::wire(launch, host);
        Ok(())
    }

    fn ensure_hooks(
        &self,
        program: &OsStr,
        args: &[OsString],
    ) -> Result<Vec<Addition>, WiringError> {
        breakpoints::ensure_hooks(program, args)
    }

    fn setup(&self, setup: Setup<'_>) -> Result<Plan, WiringError> {
        setup::plan(setup)
    }

    fn undo(&self, file: SettingsFile, written: &[Addition]) -> Vec<Edit> {
        setup::undo(file, written)
    }

    fn recognise(&self, file: &SettingsFile) -> Recognised {
        setup::recognise(file)
    }

    fn check(
        &self,
        settings: &Settings,
        expected: &Expected,
        from_setup: Option<SocketAddr>,
    ) -> Vec<Finding> {
        check::findings(settings, expected, from_setup)
    }
}
